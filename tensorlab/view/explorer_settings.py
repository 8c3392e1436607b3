"""The values that the user chose, and the temporary ones that a choice brings with it."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np

from ..errors import Error
from ..layout.axes import AXES, DEFAULT_LAYOUTS, to_canonical_axes
from ..layout.catalog import get_storage
from ..layout.dtypes import Array
from .explorer_faults import EXAMPLE_VALUES, FAULT_OPTIONS, inject_fault
from .explorer_state import NONE, PHOTO, USER_ARRAY, Menus, Values, build_state

PHOTO_SHAPE_VALUES = {"layout": "BHWC", "B": 1, "H": 96, "W": 128, "C": 3}
WEIGHT_LETTERS = str.maketrans("BC", "OI")


@dataclasses.dataclass(frozen=True, eq=False)
class Settings:
    """The value of each control, in layers: defaults, the user's choices, then suggestions.

    A suggestion, such as dtype int32 for the fault "int_through_float", lasts until the control
    that made it changes or the user overrides it. It never overwrites what the user chose.
    """

    defaults: Values
    array: Array | None
    menus: Menus
    choices: Values = dataclasses.field(default_factory=dict)
    array_layout: str = ""  # The last layout with which `array` was shown.
    suggestions: Mapping[str, Values] = dataclasses.field(default_factory=dict)  # By control.

    def get_values(self) -> dict[str, Any]:
        values = {**self.defaults, **self.choices}
        for suggestion in self.suggestions.values():
            values |= suggestion
        return values | self._get_array_sizes(values)

    def choose(self, choices: Values) -> Self:
        """Return the settings after the user has made `choices`."""
        suggestions: dict[str, Values] = {
            source: _omit(suggestion, choices)
            for source, suggestion in self.suggestions.items()
            if source not in choices
        }
        settings = dataclasses.replace(
            self, choices={**self.choices, **choices}, suggestions=suggestions
        )
        for source, suggest in (
            ("data", Settings._suggest_for_data),
            ("storage", Settings._suggest_for_storage),
            ("fault", Settings._suggest_for_fault),
        ):
            if source in choices:
                suggestion = _omit(suggest(settings, choices), choices)
                if settings._is_in_menus(suggestion):
                    suggestions = {**settings.suggestions, source: suggestion}
                    settings = dataclasses.replace(settings, suggestions=suggestions)
        values = settings.get_values()
        is_array_shown = values["data"] == USER_ARRAY
        if is_array_shown and self.array is not None and len(values["layout"]) == self.array.ndim:
            return dataclasses.replace(settings, array_layout=values["layout"])
        return settings

    def _get_array_sizes(self, values: Values) -> dict[str, int]:
        if self.array is None or values["data"] != USER_ARRAY:
            return {}
        return dict(zip(to_canonical_axes(values["layout"]), self.array.shape, strict=False))

    def _is_in_menus(self, values: Values) -> bool:
        return all(value in self.menus.get(name, [value]) for name, value in values.items())

    def _suggest_for_data(self, new_choices: Values) -> Values:
        values = self.get_values()
        if values["data"] == USER_ARRAY and self.array is not None:
            return {"layout": self.array_layout or DEFAULT_LAYOUTS[self.array.ndim]}
        if values["data"] != PHOTO:
            return {}
        suggestion: dict[str, Any] = {}
        if self.choices.keys().isdisjoint(["layout", *AXES]):
            suggestion |= PHOTO_SHAPE_VALUES
        if "dtype" not in self.choices:
            suggestion["dtype"] = "uint8"
        return suggestion

    def _suggest_for_storage(self, new_choices: Values) -> Values:
        values = self.get_values()
        if get_storage(values["storage"]).is_weights and "B" in values["layout"]:
            return {"layout": values["layout"].translate(WEIGHT_LETTERS)}
        return {}

    def _suggest_for_fault(self, new_choices: Values) -> Values:
        """Return the smallest change with which the fault shows."""
        values = self.get_values()
        if values["fault"] == NONE or values["data"] == USER_ARRAY:
            return {}
        option = FAULT_OPTIONS[values["fault"]]
        required = {} if values["data"] == PHOTO else option.unambiguous_values
        example = {"layout": "BHWC", **EXAMPLE_VALUES, **option.values}
        for changes in {}, option.values, example:
            candidate = _omit({**changes, **required}, new_choices)
            if self._is_in_menus(candidate) and self._has_visible_fault({**values, **candidate}):
                return {name: value for name, value in candidate.items() if values[name] != value}
        return {}

    def _has_visible_fault(self, values: Values) -> bool:
        try:
            state = build_state(values, self.array, self.menus)
        except Error:
            return False
        return inject_fault(state, np.tile(state.create_data(), state.reps)) is not None


def _omit(values: Values, names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}
