"""The explorer's controls, and their arrangement in rows and groups."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import ipywidgets

from ..device.discovery import devices
from ..device.environment import shared_environment
from ..errors import parse_choice
from ..layout.axes import AXES, to_canonical_axes
from .controls import Group, create_control, create_group_bar, create_row
from .drawing import escape
from .explorer_faults import FAULT_OPTIONS
from .explorer_options import to_canonical_name
from .explorer_state import NONE, USER_ARRAY, Values, get_output_size
from .palette import AXIS_COLORS

DEFAULT_SIZES = {"B": 2, "H": 2, "W": 3, "D": 2, "C": 5}  # The picture fits on one screen.
TILE_NAMES = [f"tile_{axis}" for axis in AXES]
INDEX_NAMES = [f"at_{axis}" for axis in AXES]
# What `controls=` accepts beside the names of single controls.
CONTROL_SETS = {
    "store": ["dtype", "storage", "beside", "device"],
    "shape": ["layout", *AXES, "data"],
    "fault": ["fault", "atol", "rtol"],
    "tile": TILE_NAMES,
    "border": ["border", "ring"],
    "look": ["pinned", *INDEX_NAMES],
    "preset": ["preset"],
}
MAIN_ROWS = (["dtype", "storage", "beside", "preset"], ["layout", *AXES, "data"])
GROUPS = {
    "Fault": ["fault"],
    "Tolerance": ["atol", "rtol"],
    "Tile": TILE_NAMES,
    "Border": ["border", "ring"],
    "Select": ["pinned", *INDEX_NAMES],
    "Device": ["device"],
}
TOOLTIPS = {
    "preset": "A typical tensor",
    "storage": "How the tensor is arranged in device memory",
    "beside": "A second storage to draw",
    "layout": "The array's axes: batch, height, width, depth, channels; O and I for weights",
    "data": "The values of the tensor",
    "fault": "A bug to inject. Other controls change if they would hide it",
    "atol": "The absolute error that still passes",
    "rtol": "The error that still passes, relative to the expected value",
    "ring": "The width of the border",
    "pinned": "Select one element. A click in the picture does the same",
}


def parse_control_names(entries: Iterable[str]) -> set[str]:
    """Return the controls that `entries` name, singly or in sets."""
    known = [*CONTROL_SETS, *(name for names in CONTROL_SETS.values() for name in names)]
    entries = [entries] if isinstance(entries, str) else entries
    parsed = [parse_choice("control", to_canonical_name(entry), known) for entry in entries]
    return {name for entry in parsed for name in CONTROL_SETS.get(entry, [entry])}


def _create_controls(options: Mapping[str, list[str]]) -> dict[str, Any]:
    menu_widths = {"dtype": 130, "storage": 215, "beside": 205, "preset": 215}
    menu_widths |= {"layout": 130, "data": 135, "border": 150}
    controls = {
        name: create_control(ipywidgets.Dropdown, name, width, options=options[name])
        for name, width in menu_widths.items()
    }
    for name, default in ("storage", "texture_2d"), ("layout", "BHWC"):
        if default in options[name]:
            controls[name].value = default
    faults = [(_get_fault_label(kind), kind) for kind in options["fault"]]
    controls["fault"] = create_control(ipywidgets.Dropdown, "inject", 300, options=faults)
    device_options = [(device.name, index) for index, device in enumerate(devices())]
    controls["device"] = create_control(ipywidgets.Dropdown, "run on", 400, options=device_options)
    controls["device"].value = devices().index(shared_environment().device)
    controls["atol"] = create_control(ipywidgets.FloatText, "atol", 130, step=0.01)
    controls["rtol"] = create_control(ipywidgets.FloatText, "rtol", 130, step=0.001)
    controls["ring"] = create_control(ipywidgets.IntText, "width", 105, value=1)
    controls["pinned"] = create_control(ipywidgets.Checkbox, "look at", 70, indent=False)
    for axis, size in DEFAULT_SIZES.items():
        controls[axis] = create_control(ipywidgets.IntText, axis, 76, value=size)
        controls[f"tile_{axis}"] = create_control(ipywidgets.IntText, f"{axis} ×", 84, value=1)
        controls[f"at_{axis}"] = create_control(ipywidgets.IntSlider, axis.lower(), 140)
        controls[f"at_{axis}"].style.handle_color = AXIS_COLORS[axis]
    for name, tooltip in TOOLTIPS.items():
        controls[name].tooltip = tooltip
    return controls


def _get_fault_label(kind: str) -> str:
    return NONE if kind == NONE else FAULT_OPTIONS[kind].label


class ExplorerForm:
    """Holds every control, and shows those in `visible_names` that apply to the layout."""

    def __init__(
        self, options: Mapping[str, list[str]], visible_names: Collection[str], has_any_layout: bool
    ) -> None:
        self.controls = _create_controls(options)
        self.layout_input = create_control(
            ipywidgets.Text, "", 62, placeholder="other…", continuous_update=False
        )
        self.layout_input.tooltip = "Type the axes in any order, such as CWH, then press Enter"
        self.layout_input.add_class("tl-other-layout")
        self._has_any_layout = has_any_layout
        self._visible_names = visible_names
        self._layout = ""
        self._code_view = ipywidgets.HTML().add_class("tl-code-view")

        # A lesson that picks a few controls wants them in view.
        is_lesson = any(name not in visible_names for name in self.controls)
        self._main_rows = [(create_row(), names) for names in MAIN_ROWS]
        self._groups = {
            title: Group(title, [], is_open=is_lesson)
            for title, names in GROUPS.items()
            if any(name in visible_names for name in names)
        }
        code_group = Group("Python", [self._code_view])
        self.rows = [row for row, _ in self._main_rows]
        self.rows.append(create_group_bar([*self._groups.values(), code_group]))

    def offer_layout(self, layout: str) -> None:
        """Add `layout` to its menu, if it is not there."""
        menu = self.controls["layout"]
        if layout not in menu.options:
            value = menu.value
            menu.options = [*menu.options, layout]
            menu.value = value

    def show_code(self, code: str) -> None:
        self._code_view.value = f"<pre class='tl-code'>{escape(code)}</pre>"

    def update(self, values: Values) -> None:
        """Make the labels, ranges and visible controls agree with `values`."""
        if values["layout"] != self._layout:
            self._layout = values["layout"]
            self._arrange_controls()
        for axis in AXES:
            self.controls[axis].disabled = values["data"] == USER_ARRAY
            self.controls[f"at_{axis}"].max = get_output_size(values, axis) - 1
        self.controls["ring"].disabled = values["border"] == NONE

    def update_summaries(self, values: Values) -> None:
        """Write the non-default values of each group on its button."""
        axes = dict(zip(to_canonical_axes(self._layout), self._layout, strict=True))
        multiples = {name: values[f"tile_{axis}"] for axis, name in axes.items()}
        summaries = {
            "Tolerance": ", ".join(f"{n}={values[n]:g}" for n in GROUPS["Tolerance"] if values[n]),
            "Tile": ", ".join(f"{name} × {n}" for name, n in multiples.items() if n != 1),
        }
        if values["fault"] != NONE:
            summaries["Fault"] = _get_fault_label(values["fault"])
        if values["border"] != NONE:
            summaries["Border"] = f"{values['border']}, {values['ring']}"
        if (device := devices()[values["device"]]) != shared_environment().device:
            summaries["Device"] = device.name
        for title, group in self._groups.items():
            group.set_summary(summaries.get(title, ""))

    def _arrange_controls(self) -> None:
        for axis, name in zip(to_canonical_axes(self._layout), self._layout, strict=True):
            self.controls[axis].description = name
            self.controls[f"tile_{axis}"].description = f"{name} ×"
            self.controls[f"at_{axis}"].description = name.lower()
        for row, names in self._main_rows:
            row.children = self._list_widgets(names)
        for title, group in self._groups.items():
            group.row.children = [group.label, *self._list_widgets(GROUPS[title])]

    def _list_widgets(self, names: list[str]) -> list[ipywidgets.Widget]:
        """Return the visible controls among `names`, with the axes in the order of the layout."""
        axes = iter(to_canonical_axes(self._layout))
        widgets = []
        for name in names:
            if name[-1] in AXES:  # The next axis of the layout takes this position.
                name = name[:-1] + next(axes, "?")
            if name in self._visible_names:
                widgets.append(self.controls[name])
                if name == "layout" and self._has_any_layout:
                    widgets.append(self.layout_input)
        return widgets
