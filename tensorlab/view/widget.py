"""The canvas viewer as a Jupyter widget, and the saved copy that stands in for it."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython import get_ipython
from IPython.display import display, update_display

from ..errors import Error
from ..layout.axes import Shape
from .arrangement import build_image_grid
from .bundle import build_widget_module
from .geometry import Side
from .picture import Picture
from .regions import PanelView
from .saved_html import format_inline_drawing, format_lines
from .scene import Scene
from .serialization import (
    Json,
    parse_target,
    serialize_panel,
    serialize_region,
    serialize_scene,
    serialize_target,
)
from .windows import apply_choices

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"

# A widget cannot outlive its kernel, so it is followed by a second output with a copy of its
# picture. These rules show the widget while its kernel is connected, and the copy otherwise.
SAVED_COPY_STYLE_SHEET = (
    "<style>.jp-OutputArea-child:has(.tl-connected)+*:has(.tl-saved),"
    ":is(.output_area,.output_container,.output):has(.tl-connected)+* .tl-saved,"
    ".jp-OutputArea-child:not(:has(.tl-connected)):has(+* .tl-saved):not(:has(.tl-saved))"
    "{display:none!important}</style>"
)
RUN_CELL_NOTE = "<p class='tl-needs-kernel'><i>Run this cell to get the {}.</i></p>"


class Viewer(anywidget.AnyWidget):
    """Shows a `picture` that can be replaced, with a `selection` that can be set and observed.

    >>> viewer = Viewer(tl.show(tl.TensorDescriptor((2, 3), "int8")))
    >>> viewer.selection = (1, 2)
    >>> viewer.picture.selection
    (1, 2)
    """

    picture = traitlets.Instance(Picture, args=())
    selection: Any = traitlets.Any(None)
    code = traitlets.Unicode().tag(sync=True)  # For the Copy Python button.
    _esm = traitlets.Unicode().tag(sync=True)
    _content = traitlets.Dict().tag(sync=True)
    _target: Any = traitlets.Dict(None, allow_none=True).tag(sync=True)

    def __init__(self, picture: Picture | None = None, closes_with_output: bool = False) -> None:
        """With `closes_with_output`, the widget frees its picture when no output shows it."""
        self.closes_with_output = closes_with_output
        self._version = 0  # Requests about an earlier picture are ignored.
        self._chosen_views: dict[int, tuple[Mapping[str, int], PanelView]] = {}
        self._is_displayed = False
        self._is_saved_copy_stale = False
        self._has_controls = False
        self._saved_text: str | None = None
        self._lock = threading.RLock()  # Jupyter can deliver messages on another thread.
        module, picture = build_widget_module(), picture or Picture()
        super().__init__(_esm=module, picture=picture, layout={"width": "100%"})
        self.on_msg(self._handle_message)

    def display(self, container: ipywidgets.Widget | None = None, text: str | None = None) -> None:
        """Display the viewer, or a `container` of it, and a copy for readers with no kernel."""
        self._has_controls = container is not None
        reference = {
            "model_id": (container or self).model_id,
            "version_major": 2,
            "version_minor": 0,
        }
        display({WIDGET_MIME_TYPE: reference, "text/plain": ""}, raw=True)
        self._saved_text = text
        display(self._build_saved_copy(), raw=True, display_id=self.model_id)
        self._is_displayed = True

    def _ipython_display_(self) -> None:
        self.display()

    def _build_saved_copy(self) -> dict[str, str]:
        html = self.picture.html
        if self._has_controls:
            html = RUN_CELL_NOTE.format("controls") + html
        elif self.picture.scene and "<tensorlab-scene" not in html:
            html += RUN_CELL_NOTE.format("viewer, which zooms to every value")
        return {
            "text/html": f"{SAVED_COPY_STYLE_SHEET}<div class='tl-saved'>{html}</div>",
            "text/plain": self._saved_text or repr(self.picture),
        }

    def _invalidate_saved_copy(self) -> None:
        """Redraw the copy when the running cell ends, or when the browser reports a pause."""
        if self._is_displayed and not self._is_saved_copy_stale and (shell := get_ipython()):
            self._is_saved_copy_stale = True
            shell.events.register("post_run_cell", self._update_saved_copy)

    def _update_saved_copy(self, cell_result: object = None) -> None:
        with self._lock:
            if self._is_saved_copy_stale and (shell := get_ipython()):
                self._is_saved_copy_stale = False
                shell.events.unregister("post_run_cell", self._update_saved_copy)
                if self.comm is not None:
                    update_display(self._build_saved_copy(), raw=True, display_id=self.model_id)

    @traitlets.observe("picture")
    def _show_picture(self, change: Any) -> None:
        with self._lock:
            picture, scene = self.picture, self.picture.scene
            description = " ".join(picture.description)
            content = {
                "version": self._version + 1,
                "header": format_lines(picture.lines, scene)
                + format_inline_drawing(picture.header, description),
                "footer": format_inline_drawing(picture.footer, ""),
                "scene": scene and serialize_scene(scene),
            }
            self._version += 1
            self._chosen_views = {}
            picture.viewer = self
            with self.hold_sync():
                self._content = content
                self.send_selection()
            self._invalidate_saved_copy()
            if _get_verdict(change["old"]) != _get_verdict(picture):
                self._update_saved_copy()  # A save must never catch an outdated verdict.

    def send_selection(self) -> None:
        """Make the widget's selection equal to the picture's."""
        scene = self.picture.scene
        self._target = serialize_target(scene.target) if scene else None
        self.selection = self.picture.selection

    @traitlets.validate("selection")
    def _select_index(self, proposal: Any) -> Shape | None:
        if not _are_equal(proposal["value"], self.picture.selection):
            self.picture.selection = proposal["value"]
        return self.picture.selection

    @traitlets.observe("_target")
    def _select_target(self, change: Any) -> None:
        scene, target = self.picture.scene, parse_target(change["new"])
        # A click can cross with a change of picture.
        if scene and (target is None or target.panel < len(scene.panels)):
            scene.target = target
        self.selection = self.picture.selection
        self._invalidate_saved_copy()

    def _handle_message(self, widget: object, message: Json, buffers: Sequence[bytes]) -> None:
        with self._lock:
            if message["type"] == "update_saved_copy":
                self._update_saved_copy()
            elif message["type"] == "release":
                if self.closes_with_output:
                    self.picture.viewer = None
                    self.close()
            else:
                self._send_reply(message)

    def _send_reply(self, request: Json) -> None:
        try:
            result = self._answer_request(request)
        except Exception as error:  # Raised here, it would go to a log that nobody reads.
            self.send({"id": request["id"], "error": str(error) or repr(error)})
            return
        result, paths, buffers = ipywidgets.widget._remove_buffers({"value": result})
        self.send({"id": request["id"], "result": result, "paths": paths}, buffers)

    def _answer_request(self, request: Json) -> object:
        scene = self.picture.scene
        if request["version"] != self._version or scene is None:
            raise Error("The picture has been replaced.")
        if request["type"] == "draw_svg":
            return self.picture.svg
        if request["type"] == "find_mismatch":
            return _find_mismatch(scene, request)
        view = self._get_view(scene, request["panel"], request["choices"])
        if request["type"] == "choose":
            return serialize_panel(scene, view)
        rows = _parse_samples(view.grid.rows, request["rows"])
        columns = _parse_samples(view.grid.columns, request["columns"])
        return serialize_region(view.read_region(rows, columns))

    def _get_view(self, scene: Scene, number: int, choices: Mapping[str, int]) -> PanelView:
        """Return the panel `number`, restricted to the chosen slice, layer or plane."""
        view = scene.views[number]
        if not choices:
            return view
        if number not in self._chosen_views or self._chosen_views[number][0] != choices:
            panel = view.panel
            grid = build_image_grid(
                panel.descriptor, panel.is_storage, apply_choices(panel, choices)
            )
            self._chosen_views[number] = choices, PanelView(panel, grid, None, view.value_range)
        return self._chosen_views[number][1]

    def __repr__(self) -> str:
        return repr(self.picture)


def _are_equal(index: Any, selection: Shape | None) -> bool:
    return index is selection or (isinstance(index, tuple) and index == selection)


def _parse_samples(side: Side, samples: Mapping[str, int]) -> range:
    stop = samples["start"] + samples["count"] * samples["step"]
    return side.sample_numbers(samples["start"], stop, samples["step"])


def _find_mismatch(scene: Scene, request: Json) -> Json | None:
    number = scene.find_mismatch_panel()
    if number is None or (mismatches := scene.panels[number].mismatches) is None:
        return None
    offset = None
    if target := parse_target(request["current"]):
        index = target.axis_index
        offset = mismatches.descriptor.compute_offsets(index) if index else target.offset
    offset = mismatches.find_adjacent_offset(offset, request["direction"])
    return serialize_target(scene.build_target_at_offset(number, offset))


def _get_verdict(picture: object) -> str:
    """Return the word that starts the text of `picture`, such as PASSED."""
    if isinstance(picture, Picture) and picture.lines:
        return picture.lines[0].partition(":")[0]
    return ""
