"""The explorer: controls for a tensor and its storage, above what the device really holds."""

import asyncio
import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..errors import Error
from ..layout.axes import AXES, Shape, to_canonical_axes
from ..layout.catalog import PLAIN, STORAGES
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import BUFFER_ONLY_DTYPES, Array, as_array
from ..layout.stored_tensor import StoredTensor
from ..validation.report import Report
from .explorer_form import CONTROL_SETS, INDEX_NAMES, ExplorerForm, parse_control_names
from .explorer_options import CUSTOM, PRESETS, list_options, parse_menus, parse_values
from .explorer_run import ExplorerResult, run_state
from .explorer_script import format_script
from .explorer_settings import Settings
from .explorer_state import PHOTO, USER_ARRAY, Menus, Values, build_state, get_output_size
from .live import Live
from .picture import Picture

SELECTION_NAMES = ("pinned", *INDEX_NAMES)
MIN_RECOGNIZABLE_PHOTO_SIZE = 12
DIAGNOSIS_DELAY_SECONDS = 0.15


class Explorer(Live):
    """What `tl.explore` returns. `report` and `code` belong to the picture on display."""

    def __init__(
        self, array: Array | None, visible_names: set[str], menus: Menus, initial: Values
    ) -> None:
        self.report = Report(False)
        self.code = ""
        self._options = list_options(menus, has_array=array is not None)
        self._form = ExplorerForm(self._options, visible_names, "layout" not in menus)
        defaults = {
            name: control.value
            for name, control in self._form.controls.items()
            if name not in (*SELECTION_NAMES, "preset")
        }
        self._settings = Settings(defaults, array, menus)
        self._result: ExplorerResult | None = None
        self._drawn_values: Values | None = None  # The settings behind `_result`.
        # A diagnosis can take a second, so after a control changes it waits for a pause.
        self._event_loop: asyncio.AbstractEventLoop | None = None  # Set during such a change.
        self._diagnosis_timer: asyncio.TimerHandle | None = None
        super().__init__(self._run, self._form.controls, self._form.rows, initial)
        self.viewer.observe(self._handle_selection, "selection")
        self._form.layout_input.observe(self._handle_typed_layout, "value")

    @property
    def picture(self) -> Picture:
        """The picture on display, with its diagnosis."""
        self._add_diagnosis()
        return self.viewer.picture

    def apply_values(self, values: Values) -> None:
        previous_values = self._settings.get_values()
        values = parse_values(values, previous_values, self._options)
        selection = {name: values.pop(name) for name in SELECTION_NAMES if name in values}
        preset = values.pop("preset", self.controls["preset"].value)
        self._assign_settings(values)  # The widgets check the types.
        settings = self._settings.choose({name: self.controls[name].value for name in values})
        new_values = settings.get_values()
        _check_array_sizes(values, new_values)
        _check_index(selection, new_values)
        if selection:
            self.assign_values({"pinned": selection.pop("pinned", True)})

        self._settings = settings
        self._assign_settings(
            {name: value for name, value in new_values.items() if value != previous_values[name]}
        )
        self._form.update(new_values)
        self._form.update_summaries(new_values)
        is_preset = PRESETS.get(preset, {}).items() <= new_values.items()
        self.assign_values({**selection, "preset": preset if is_preset else CUSTOM})
        self.show_notice(_describe_settings(settings))

    def refresh(self) -> None:
        """Draw the picture. If only the selection has changed, nothing runs on the device."""
        with self._pause_updates():
            values = self._settings.get_values()
            if self.error or values != self._drawn_values:
                super().refresh()
                if self.error:
                    return
                self._drawn_values = values
            self._select(self._get_index())
            self._update_code()

    def _assign_settings(self, values: Values) -> None:
        if "layout" in values:
            self._form.offer_layout(values["layout"])
        self.assign_values(values)

    def _run(self, **control_values: Any) -> Picture:
        settings = self._settings
        result = run_state(build_state(settings.get_values(), settings.array, settings.menus))
        loop = self._event_loop if result.report.diagnoser and not result.report.passed else None
        picture = (result.omit_diagnosis() if loop else result).draw(self._get_index())
        self._result, self.report = result, result.report
        self._cancel_diagnosis()
        if loop:
            self._diagnosis_timer = loop.call_later(DIAGNOSIS_DELAY_SECONDS, self._add_diagnosis)
        return picture

    def _add_diagnosis(self) -> None:
        """Complete the text of the picture, if its diagnosis is pending."""
        with self._pause_updates():
            if self._diagnosis_timer is not None and self._result is not None:
                lines = self._result.draw(None).lines
                self.viewer.picture = self.viewer.picture.replace_lines(lines)
                self._cancel_diagnosis()

    def _cancel_diagnosis(self) -> None:
        if self._diagnosis_timer is not None:
            self._diagnosis_timer.cancel()
            self._diagnosis_timer = None

    def _handle_change(self, name: str) -> None:
        with self._lock:
            if self._is_paused:
                return
            with contextlib.suppress(RuntimeError):  # Outside a kernel, no event loop runs.
                self._event_loop = asyncio.get_running_loop()
            try:
                super()._handle_change(name)
            finally:
                self._event_loop = None

    def _get_index(self) -> Shape | None:
        if not self.controls["pinned"].value:
            return None
        axes = to_canonical_axes(self._settings.get_values()["layout"])
        return tuple(self.controls[f"at_{axis}"].value for axis in axes)

    def _select(self, index: Shape | None) -> None:
        """Select `index`, or else the first mismatch, as `tl.show` does."""
        if index is None and self.report.first and not self.report.memory_descriptor:
            index = self.report.first[0].index
        if index != self.viewer.selection:
            self.viewer.selection = index

    def _update_code(self) -> None:
        assert self._result is not None
        self.code = format_script(self._result, self._get_index())
        self.viewer.code = self.code
        self._form.show_code(self.code)

    def _handle_selection(self, change: Any) -> None:
        """Follow a click in the picture with the index controls and the code."""
        with self._lock:
            if self._is_paused or self.error or self._result is None:
                return
            output, index = self._result.state.output, self.viewer.selection
            values: dict[str, Any] = {"pinned": False}
            if index is not None and _is_inside(index, output.shape):
                pairs = zip(output.axes, index, strict=True)
                values = {"pinned": True} | {f"at_{axis}": value for axis, value in pairs}
            self.assign_values(values)
            self._update_code()

    def _handle_typed_layout(self, change: Any) -> None:
        if layout := change["new"].strip():
            try:
                self.set(layout=layout)
            except Error as error:
                self.show_notice(f"⚠ {error}")
            self._form.layout_input.value = ""


def _is_inside(index: Shape, shape: Shape) -> bool:
    has_same_rank = len(index) == len(shape)
    return has_same_rank and all(value < size for value, size in zip(index, shape, strict=True))


def _check_array_sizes(choices: Values, values: Values) -> None:
    for axis in AXES:
        if values["data"] == USER_ARRAY and choices.get(axis, values[axis]) != values[axis]:
            raise Error(
                f"`{axis}` is {values[axis]} in your array, so it cannot be {choices[axis]}. "
                "Choose other `data` to change the shape."
            )


def _check_index(selection: Values, values: Values) -> None:
    for axis in AXES:
        index = selection.get(f"at_{axis}", 0)
        size = get_output_size(values, axis)
        if not isinstance(index, int | np.integer) or not 0 <= index < size:
            raise Error(f"`at_{axis}` must be an integer from 0 to {size - 1}; got {index!r}.")


def _describe_settings(settings: Settings) -> str:
    """Explain what the explorer changed by itself, or what the user may want to change."""
    values = settings.get_values()
    if suggestion := settings.suggestions.get("fault"):
        changes = ", ".join(f"{name} = {value}" for name, value in suggestion.items())
        return f"Changed so that this fault shows: {changes}."
    if values["data"] == PHOTO and min(values["H"], values["W"]) < MIN_RECOGNIZABLE_PHOTO_SIZE:
        return "The photo is sampled at your shape. Increase H and W to recognize it."
    return ""


def _describe_array(data: object, array: Array, initial: Values) -> dict[str, Any]:
    """Return the initial values that follow from the user's array or tensor."""
    descriptor = TensorDescriptor(array.shape, array.dtype, PLAIN)  # Checks the rank and sizes.
    values: dict[str, Any] = {"dtype": descriptor.dtype.name, "shape": array.shape}
    if descriptor.dtype.name in BUFFER_ONLY_DTYPES:
        values["storage"] = "buffer"
    if isinstance(data, StoredTensor):
        values["layout"] = data.descriptor.layout
        if data.descriptor.storage in STORAGES:
            values["storage"] = data.descriptor.storage
    return {} if "preset" in initial else values


def explore(
    array: object = None,
    *,
    controls: Iterable[str] = tuple(CONTROL_SETS),
    menus: Mapping[str, Iterable[Any]] | None = None,
    **initial: Any,
) -> Explorer:
    """Pick a dtype, storage and shape, and see the round trip through a real device.

    `array` is your own data. `controls` names the controls to show, singly or in the sets
    "store", "shape", "fault", "tile", "border" and "look". `menus` restricts the options of a
    menu, such as {"storage": ["nhwc", "buffer"]}. Other arguments are initial values.

    >>> explorer = tl.explore(shape=(2, 3, 5), storage="buffer")
    >>> explorer.set(fault="unwritten")
    >>> explorer.report.mismatches
    6
    """
    values = None
    if array is not None:
        values = np.array(as_array(array), ndmin=1)  # A copy: the user may change the array.
        initial = _describe_array(array, values, initial) | initial
    return Explorer(values, parse_control_names(controls), parse_menus(menus), initial)
