"""What one panel shows: a tensor in logical or in storage order, and how its cells are marked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..layout.axes import AXES
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from ..layout.formula import formula
from .levels import get_axis_letter
from .mismatches import Mismatches
from .palette import AXIS_COLORS, CHANNEL_COLORS

MEMORY_NAMES = {
    "buffer": "buffer",
    "image_buffer": "1D image",
    "image_2d": "2D image",
    "image_3d": "3D image",
    "image_array": "image array",
}


class Highlight(NamedTuple):
    """A lit cell. `label` replaces its value; `color` is "#rrggbb".

    If the highlights have steps, the viewer gets a slider that reveals them in that order.
    """

    label: str
    color: str = CHANNEL_COLORS[2]
    step: int = 0


@dataclass(frozen=True, eq=False)
class Panel:
    """One view of one tensor.

    >>> print(Panel("weights", tl.TensorDescriptor((2, 3), "int8")))
    weights: int8, WC (2, 3)
    """

    title: str
    descriptor: TensorDescriptor
    # Returns the values at offsets of `descriptor`. Without it, the elements count from 1.
    read_values: Callable[[Array], Array] | None = None
    is_storage: bool = False
    value_name: str = ""  # In the inspector. Views of the same values have the same name.
    role: Literal["value", "expected", "error", "heat"] = "value"
    mismatches: Mismatches | None = None
    highlights: Mapping[int, Highlight] | None = None  # By offset. All other cells fade.
    has_formula: bool = True
    is_source: bool = False  # Tile's input, which is linked to its copies.
    starts_row: bool = False

    @property
    def link_key(self) -> tuple[int, ...]:
        """Panels with equal keys show the same indices, and are selected together."""
        return tuple(self.descriptor.sizes.values())

    def get_value_name(self) -> str:
        return self.value_name or ("value" if self.read_values else "number")

    def format_summary(self) -> str:
        descriptor = self.descriptor
        if self.role == "error":
            return "|actual − expected|"
        if self.role == "heat":
            return "reads of each element by all work items"
        if not self.is_storage:
            return f"{descriptor.dtype}, {descriptor.layout} {descriptor.shape}"
        extent = " × ".join(f"{side:,}" for side in descriptor.extent)
        unit = "texel" if descriptor.lanes > 1 else "value"
        if descriptor.extent != (1,):
            unit += "s"
        return (
            f"{MEMORY_NAMES[descriptor.storage_spec.memory]} of {extent} {unit}, "
            f"{descriptor.nbytes:,} bytes, {descriptor.waste:.0%} padding"
        )

    def list_formula_lines(self) -> list[str]:
        return formula(self.descriptor) if self.is_storage and self.has_formula else []

    def get_word_colors(self) -> dict[str, str]:
        """Return the axis colour of each lower-case name that a formula can contain."""
        colors = dict.fromkeys(["s", "lane"], AXIS_COLORS[self.descriptor.lane_axis])
        for axis in AXES:
            letter = get_axis_letter(self.descriptor, axis)
            colors |= dict.fromkeys([letter, f"s{letter}", f"i{letter}"], AXIS_COLORS[axis])
        return colors

    def __str__(self) -> str:
        return f"{self.title}: {'; '.join([self.format_summary(), *self.list_formula_lines()])}"
