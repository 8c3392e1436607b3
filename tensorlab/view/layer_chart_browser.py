"""The chart of a layer comparison as a control, above the viewer of the selected layer."""

import anywidget
import traitlets

from ..errors import Error
from ..models.layer_comparison import LayerComparison
from .bundle import STATIC_DIRECTORY
from .layer_chart import draw_layer_chart
from .layer_chart_pictures import LayerComparisonPicture, draw_layer
from .live import Live
from .picture import Picture
from .saved_html import format_inline_drawing, format_lines, wrap_picture


class LayerDetail(Picture):
    """One layer. Its saved copy also has the chart, which the selector shows while it is live."""

    def __init__(self, layers: LayerComparison, name: str) -> None:
        if name not in layers:
            raise Error(f"There is no layer {name!r}.")
        detail = draw_layer(layers, name)
        super().__init__(detail.lines, scene=detail.scene, footer=detail.footer)
        self._with_chart = LayerComparisonPicture(layers, name, detail)

    @property
    def html(self) -> str:
        return self._with_chart.html

    def __repr__(self) -> str:
        return repr(self._with_chart)


class LayerSelector(anywidget.AnyWidget):
    """`value` is the name of the selected layer. Without a comparison, it shows nothing."""

    _esm = STATIC_DIRECTORY / "forms/layer_selector.js"
    _css = STATIC_DIRECTORY / "forms/forms.css"
    value = traitlets.Unicode().tag(sync=True)
    names = traitlets.List(traitlets.Unicode()).tag(sync=True)
    markup = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        super().__init__(layout={"width": "100%"})

    def show_layers(self, layers: LayerComparison | None) -> None:
        """Draw the chart, and select the first divergence, or else the layer that differs most."""
        with self.hold_sync():
            self.names = [] if layers is None else list(layers)
            if layers is None:
                self.markup = ""
                return
            chart = draw_layer_chart(layers, is_clickable=True)
            self.markup = wrap_picture(
                format_lines(layers.format_summary(), scene=None)
                + format_inline_drawing(chart, "Error by layer")
            )
            self.value = layers.first_divergence or min(
                layers, key=lambda name: layers[name].snr_db
            )


class LayerBrowser(Live):
    """What a notebook shows for `tl.compare_layers`."""

    def __init__(self, layers: LayerComparison) -> None:
        selector = LayerSelector()
        selector.show_layers(layers)
        super().__init__(
            lambda layer: LayerDetail(layers, layer), {"layer": selector}, [[selector]], {}
        )
