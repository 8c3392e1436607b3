"""A form: two files in; the report, the diagnosis and the viewer out. It needs no driver."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import ipywidgets

from ..errors import Error
from ..io.dump import OptionError
from ..io.file_comparison import ArraySource, parse_shape
from ..io.formats import DIRECTORY, RAW, TEXT, detect_format, list_keys, translate_read_errors
from ..io.raw import DTYPE_NAMES, RawDtype
from ..models.layer_comparison import LayerComparison, compare_sources
from ..validation.report import Report
from .controls import create_control
from .debugger_upload import FileField
from .layer_chart_browser import LayerDetail, LayerSelector
from .live import Live
from .picture import Picture
from .show import show

SIDES = ("actual", "expected")
LABEL_WIDTH = "80px"
INSTRUCTIONS = (
    "Give both files: raw dumps, .npy, .npz, .safetensors, .pb, text, images or directories."
)
ADVICE = {
    ("set", "dtype"): "Choose its dtype from the menu.",
    ("clear", "dtype"): 'Set its dtype to "automatic".',
    ("set", "key"): "Choose one in its key field.",
    ("clear", "shape"): "Correct its shape field, or empty it.",
}
DTYPE_OPTIONS = [
    ("automatic", ""),
    *((name, name) for name in (*DTYPE_NAMES, "bool")),
    *(
        (f"big-endian {name}", f">{name}")
        for name in DTYPE_NAMES
        if RawDtype.parse(name).dtype.itemsize > 1
    ),
]


class Debugger(Live):
    """What `tl.debug` returns. `report` is that of the picture on show.

    For two runs of a network, `layers` is their comparison, and `report` the selected layer's.
    """

    def __init__(self, initial: dict[str, Any]) -> None:
        self.report = Report(False)
        self.layers: LayerComparison | None = None
        self._has_only_layer_changed = False
        self._selector = LayerSelector()
        self._tolerance_button = ipywidgets.Button(layout={"width": "auto", "display": "none"})
        self._tolerance_button.on_click(lambda _: self.set(**self.report.suggest_tolerance()))
        self._tolerance_button.add_class("tl-suggested-tolerance")
        controls: dict[str, ipywidgets.Widget] = {}
        rows = []
        for side in SIDES:
            field, options = FileField(side, self.refresh), _create_option_controls(side)
            controls |= {side: field, **options}
            indent = ipywidgets.Box(layout={"width": LABEL_WIDTH})
            rows += [[field], [indent, *options.values()]]
        tolerances = {
            name: create_control(ipywidgets.FloatText, name, 140) for name in ("atol", "rtol")
        }
        controls |= {**tolerances, "layer": self._selector}
        label = ipywidgets.HTML("<b>tolerance</b>", layout={"width": LABEL_WIDTH})
        rows += [[label, *tolerances.values(), self._tolerance_button], [self._selector]]
        super().__init__(self._draw_result, controls, rows, initial)

    def assign_values(self, values: Mapping[str, Any]) -> None:
        """Accept paths, dtypes and shapes as `tl.load` does, beside the text of the controls."""
        super().assign_values({name: _format_value(name, value) for name, value in values.items()})

    def adjust_controls(self, changed: Collection[str]) -> None:
        self._has_only_layer_changed = set(changed) == {"layer"}
        for side in SIDES:
            if side in changed and f"{side}_key" not in changed:
                self.controls[f"{side}_key"].value = ""  # It named an array of the previous file.

    def refresh(self) -> None:
        """Read both files again, and compare them."""
        self._has_picture = False  # An error replaces the picture, so that no old verdict stays.
        self.viewer.add_class("tl-stale")
        self.show_notice("Comparing…")
        try:
            super().refresh()
        finally:
            self.viewer.remove_class("tl-stale")
            self.show_notice("")

    def _draw_result(self, **state: Any) -> Picture:
        has_only_layer_changed, self._has_only_layer_changed = self._has_only_layer_changed, False
        self.report = Report(False)
        self._tolerance_button.layout.display = "none"
        if self.layers is None or not has_only_layer_changed:
            self.layers = None
            try:
                result = self._compare_files(state)
                self.layers = result if isinstance(result, LayerComparison) else None
            finally:
                self._selector.show_layers(self.layers)
            if isinstance(result, str):
                return Picture([result])
            if isinstance(result, Report):
                self.report = result
                self._offer_tolerance()
                return show(result)
        assert self.layers is not None
        picture = LayerDetail(self.layers, self._selector.value)
        self.report = self.layers[self._selector.value]
        return picture

    def _compare_files(self, state: dict[str, Any]) -> Report | LayerComparison | str:
        """Return the comparison, or a text that says what it is waiting for."""
        actual, expected = (self._get_source(side, state) for side in SIDES)
        if actual is None or expected is None:
            uploads = [self.controls[side].upload for side in SIDES]
            names = [upload.name for upload in uploads if upload and not upload.is_complete]
            return f"Uploading {' and '.join(names)}…" if names else INSTRUCTIONS
        try:
            return compare_sources(actual, expected, atol=state["atol"], rtol=state["rtol"])
        except OptionError as error:
            raise Error(error.format_message(ADVICE[error.action, error.option])) from error

    def _get_source(self, side: str, state: dict[str, Any]) -> ArraySource | None:
        """Return a file with its options, and enable only the controls that apply to it."""
        try:
            path = self.controls[side].get_path()
            if path is None:
                return None
            with translate_read_errors(path):
                file_format = detect_format(path)
            keys = list_keys(path)
            shape = parse_shape(state[f"{side}_shape"])
        except Error as error:
            raise Error(f"{side}: {error}") from error
        self.controls[f"{side}_dtype"].disabled = file_format not in (RAW, TEXT, DIRECTORY)
        self.controls[f"{side}_key"].disabled = not keys
        self.controls[f"{side}_key"].options = keys
        return ArraySource(
            path,
            dtype=state[f"{side}_dtype"] or None,
            shape=shape,
            key=state[f"{side}_key"] or None,
            channels_first=state[f"{side}_channels_first"],
        )

    def _offer_tolerance(self) -> None:
        if self.report or self.report.error_class not in ("rounding", "quantization"):
            return
        description = "Allow this noise: atol {atol:g}, rtol {rtol:g}"
        self._tolerance_button.description = description.format(**self.report.suggest_tolerance())
        self._tolerance_button.layout.display = None


def _format_value(name: str, value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if name.endswith("_shape") and isinstance(value, tuple | list):
        return ", ".join(map(str, value))
    if name.endswith("_dtype") and not (isinstance(value, str) and value == ""):
        raw_dtype = RawDtype.parse(value)
        return f">{raw_dtype.dtype}" if raw_dtype.is_big_endian else raw_dtype.dtype.name
    return value


def _create_option_controls(side: str) -> dict[str, ipywidgets.Widget]:
    def create_field(widget_class: Any, label: str, width: int, placeholder: str) -> Any:
        return create_control(
            widget_class, label, width, placeholder=placeholder, continuous_update=False
        )

    return {
        f"{side}_dtype": create_control(ipywidgets.Dropdown, "dtype", 175, options=DTYPE_OPTIONS),
        f"{side}_shape": create_field(ipywidgets.Text, "shape", 170, "automatic"),
        f"{side}_key": create_field(ipywidgets.Combobox, "key", 190, "array in an archive"),
        f"{side}_channels_first": create_control(
            ipywidgets.Checkbox, "channels first", 120, indent=False
        ),
    }


def debug(
    actual: str | os.PathLike[str] = "", expected: str | os.PathLike[str] = "", **initial: Any
) -> Debugger:
    """Return a form that compares two files, given by path or upload, and says why they differ.

    Other arguments fill in the form, such as `actual_dtype="float16"` or `rtol=1e-3`.

    >>> tl.debug()
    Give both files: raw dumps, .npy, .npz, .safetensors, .pb, text, images or directories.
    """
    for side, path in zip(SIDES, (actual, expected), strict=True):
        if not isinstance(path, str | os.PathLike):
            raise Error(
                f"`{side}` must be a path; got {type(path).__name__}. "
                "For arrays, display tl.validate(actual, expected)."
            )
    return Debugger({"actual": actual, "expected": expected} | initial)
