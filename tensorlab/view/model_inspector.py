"""A plan or a run as a widget: its chart, its layer table, and a viewer of the selected tensor."""

from pathlib import Path

import anywidget
import ipywidgets
import traitlets

from ..models.plan import MemoryPlan
from ..models.run import Run
from .drawing import build_svg_document
from .model_rows import build_plan_table, build_run_table
from .picture import Picture
from .show import show
from .widget import Viewer

STATIC_DIRECTORY = Path(__file__).parent / "static" / "models"


class LayerTableWidget(anywidget.AnyWidget):
    """`selection` is the name of the selected tensor, or None."""

    _esm = (STATIC_DIRECTORY / "model_table.js").read_text(encoding="utf-8")
    _css = (STATIC_DIRECTORY / "model_table.css").read_text(encoding="utf-8")
    content = traitlets.Dict().tag(sync=True)
    selection = traitlets.Unicode(None, allow_none=True).tag(sync=True)


class ModelInspector(ipywidgets.VBox):  # type: ignore[misc]
    """What a notebook shows for a plan or a run."""

    def __init__(self, subject: MemoryPlan | Run, overview: Picture) -> None:
        self.subject, self.overview = subject, overview
        if isinstance(subject, Run):
            table, target = build_run_table(subject), "device memory"
        else:
            table, target = build_plan_table(subject), "layout"
        assert self.overview.drawing is not None
        content = {
            "lines": list(self.overview.lines),
            "chart": build_svg_document(self.overview.drawing, "", is_standalone=False),
            "hint": f"Click a heading to sort, and a row or a box to see that tensor's {target}.",
            "columns": table.columns,
            "rows": table.rows,
        }
        self.table = LayerTableWidget(content=content)
        self.table.observe(lambda _: self._show_selection(), "selection")
        # The notebook saves the viewer's picture, so it holds the overview while it is hidden.
        self.viewer = Viewer(self.overview)
        self.viewer.layout.display = "none"
        super().__init__([self.table, self.viewer])

    def _show_selection(self) -> None:
        name = self.table.selection
        self.viewer.picture = self.overview if name is None else self._draw_tensor(name)
        self.viewer.layout.display = "none" if name is None else None

    def _draw_tensor(self, name: str) -> Picture:
        if isinstance(self.subject, Run):
            picture = show(self.subject.device_tensors[name])
        elif name in self.subject.tensors:
            picture = show(self.subject.tensors[name].descriptor)
        else:
            picture = Picture([f"It has no layout: {self.subject.unplanned[name]}."])
        return picture.replace_lines([name, *picture.lines])
