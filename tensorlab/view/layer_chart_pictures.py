"""The picture of a layer comparison: its verdict, its chart and one layer."""

from ..models.layer_comparison import LayerComparison
from .layer_chart import draw_layer_chart
from .picture import Picture
from .registry import build_picture
from .show import show


class LayerComparisonPicture(Picture):
    """In a notebook, it displays as a chart in which a click opens any layer."""

    def __init__(self, layers: LayerComparison, name: str | None, detail: Picture) -> None:
        super().__init__(
            [*layers.format_summary(), *(["", *detail.lines] if name else [])],
            draw_layer_chart(layers),
            layers.format_table(),
            scene=detail.scene,
            footer=detail.footer,
        )
        self.layers = layers

    def display(self, text: str | None = None) -> None:
        from IPython import get_ipython
        from IPython.display import display

        if hasattr(get_ipython(), "kernel"):
            from .layer_chart_browser import LayerBrowser

            display(LayerBrowser(self.layers))
        else:
            super().display(text)


@build_picture.register
def draw_layer_comparison(layers: LayerComparison) -> Picture:
    name = layers.first_divergence
    return LayerComparisonPicture(layers, name, draw_layer(layers, name) if name else Picture())


def draw_layer(layers: LayerComparison, name: str) -> Picture:
    """Return the picture of one layer's report, and say whose error it shows."""
    report = layers[name]
    picture = show(report)
    names = list(layers)
    fault_index = names.index(layers.divergence.name) if layers.divergence else len(names)
    if names.index(name) > fault_index and report.error_class == "fault":
        note = f"This layer runs after the fault in {names[fault_index]}. Fix that one first."
    elif names.index(name) < fault_index and not report and report.error_class == "fault":
        note = "The noise of the earlier layers explains an error of this size."
    else:
        return picture
    return picture.replace_lines([picture.lines[0], note, *picture.lines[1:]])
