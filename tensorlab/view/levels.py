"""Derive the levels of a grid, and the inspector's equations, from a descriptor."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..layout.axes import AXES
from ..layout.descriptor import TensorDescriptor
from ..layout.index_map import Dimension, ceil_div
from .geometry import Level
from .palette import AXIS_COLORS

MAX_DRAWN_GAP = 256  # Scalars. A longer gap would hide a small tensor; the rulers still show it.

Window = Mapping[str, range]  # Indices by axis, counted from the start of the border.


@dataclass
class LevelGroups:
    """Levels by their role. `pages` repeat the `rows` × `columns` image, and may wrap."""

    pages: list[Level] = field(default_factory=list)
    rows: list[Level] = field(default_factory=list)
    columns: list[Level] = field(default_factory=list)
    lanes: list[Level] = field(default_factory=list)
    bounds: dict[str, int] = field(default_factory=dict)
    gap_bounds: dict[str, int] = field(default_factory=dict)


class Equation(NamedTuple):
    """`quantity = template`, where the template has quantities in braces, as in "{w}*2 + {b}"."""

    label: str
    quantity: str
    template: str


def list_visible_axes(descriptor: TensorDescriptor) -> list[str]:
    """Return the layout's axes, then any other axis that has a border."""
    bordered = [axis for axis in AXES if descriptor.padded_sizes[axis] > 1]
    return list(dict.fromkeys([*descriptor.axes, *bordered]))


def get_axis_letter(descriptor: TensorDescriptor, axis: str) -> str:
    return descriptor.get_axis_name(axis).lower()


def list_coordinate_names(descriptor: TensorDescriptor) -> list[str]:
    if len(descriptor.extent) > 1:
        return list("xyz"[: len(descriptor.extent)])
    storage = descriptor.storage_spec
    return ["texel"] if storage.blocks or storage.is_image else ["offset"]


def build_logical_levels(descriptor: TensorDescriptor, has_color_lanes: bool) -> LevelGroups:
    """Group the axes as H×W planes. With `has_color_lanes`, channels are the lanes of a pixel."""
    levels: dict[str, Level] = {}
    for axis in list_visible_axes(descriptor):
        name = get_axis_letter(descriptor, axis)
        size, first = descriptor.padded_sizes[axis], -descriptor.origin[axis]
        levels[axis] = Level(name, size, {name: 1, axis: 1}, AXIS_COLORS[axis], first)
    if len(levels) == 1:
        return LevelGroups(pages=list(levels.values()))

    groups = LevelGroups()
    is_image = "H" in levels and "W" in levels
    row_axis, column_axis = ("H", "W") if is_image else list(levels)[-2:]
    if is_image and levels["H"].size == levels["W"].size == 1 and "C" in levels:
        column_axis = "C"  # A vector of logits, not a sheet of 1×1 planes.
        if levels["C"].size > 16:
            return LevelGroups(pages=list(levels.values()))
    elif is_image and has_color_lanes and descriptor.sizes["C"] in (3, 4):
        groups.lanes = [levels.pop("C")]
    groups.rows, groups.columns = [levels.pop(row_axis)], [levels.pop(column_axis)]
    groups.pages = list(levels.values())
    return groups


def build_storage_levels(descriptor: TensorDescriptor) -> LevelGroups:
    """Group the dimensions as the memory object has them: z, y, x and lanes, or one sequence."""
    coordinates = []
    texel_stride = descriptor.lanes
    for name, size, dimensions in zip(
        list_coordinate_names(descriptor),
        descriptor.extent,
        descriptor.coordinate_dimensions,
        strict=True,
    ):
        coordinates.append(
            [
                _build_level(descriptor, dimension, name, dimension.stride // texel_stride)
                for dimension in dimensions
                if dimension.axis in list_visible_axes(descriptor) or dimension.size > 1
            ]
        )
        texel_stride *= size

    groups = LevelGroups()
    if descriptor.lanes > 1:
        axis = descriptor.lane_axis
        steps = {"lane": 1, axis: 1, "offset": 1}
        groups.lanes = [Level("lane", descriptor.lanes, steps, AXIS_COLORS[axis])]
    if len(coordinates) == 1:
        groups.pages = coordinates[0]
        if descriptor.has_gaps:
            _add_alignment_gaps(descriptor, groups)
    else:
        groups.columns, groups.rows, *layers = coordinates
        groups.pages = layers[0] if layers else []
    return groups


def _get_dimension_name(descriptor: TensorDescriptor, dimension: Dimension) -> str:
    """Return the name that `tl.formula` gives to the dimension's index."""
    letter = get_axis_letter(descriptor, dimension.axis)
    blocks = descriptor.storage_spec.blocks
    if dimension.axis not in blocks:
        return letter
    if len(blocks) == 1:
        return "s"
    return f"s{letter}" if dimension.divisor > 1 else f"i{letter}"


def _build_level(
    descriptor: TensorDescriptor, dimension: Dimension, coordinate: str, coordinate_step: int
) -> Level:
    name = _get_dimension_name(descriptor, dimension)
    steps = {
        name: 1,
        dimension.axis: dimension.divisor,
        "offset": dimension.stride,
        coordinate: coordinate_step,
    }
    is_whole_axis = name == get_axis_letter(descriptor, dimension.axis)
    first = -descriptor.origin[dimension.axis] if is_whole_axis else 0
    return Level(name, dimension.size, steps, AXIS_COLORS[dimension.axis], first)


def _add_alignment_gaps(descriptor: TensorDescriptor, groups: LevelGroups) -> None:
    """Extend each level below an aligned one, so that a short gap has cells too."""
    levels = groups.pages
    pitch = descriptor.scalar_count
    for depth in range(len(levels)):
        level = levels[depth]
        stride = level.steps["offset"]
        if 0 < pitch - level.size * stride <= MAX_DRAWN_GAP:
            offset_in_pitch = f"offset from level {depth}"
            groups.gap_bounds[level.name] = level.size
            groups.bounds[offset_in_pitch] = pitch
            levels[depth] = replace(level, size=ceil_div(pitch, stride))
            levels[depth:] = [
                replace(inner, steps={**inner.steps, offset_in_pitch: inner.steps["offset"]})
                for inner in levels[depth:]
            ]
        pitch = stride
    if 0 < pitch - descriptor.lanes <= MAX_DRAWN_GAP:
        steps = dict.fromkeys([*groups.bounds, "offset"], descriptor.lanes)
        steps |= {"gap": 1, "texel": 1}
        levels.append(Level("gap", pitch // descriptor.lanes, steps))
        groups.gap_bounds["gap"] = 1


def crop_levels(groups: LevelGroups, window: Window) -> LevelGroups:
    """Restrict the levels to the whole texels that hold the indices in `window`."""

    def crop_level(level: Level) -> Level:
        for axis, indices in window.items():
            if axis in level.steps:
                first, last = indices[0] // level.steps[axis], indices[-1] // level.steps[axis]
                if first // level.size == last // level.size:
                    return replace(level, start=first % level.size, size=last - first + 1)
        return level

    return replace(
        groups,
        pages=[crop_level(level) for level in groups.pages],
        rows=[crop_level(level) for level in groups.rows],
        columns=[crop_level(level) for level in groups.columns],
    )


def list_equations(descriptor: TensorDescriptor) -> list[Equation]:
    """Return the steps from an index to its offset. Capitals are indices with the border added.

    >>> list_equations(tl.TensorDescriptor((2, 3, 5), "int8", "texture_2d"))[-2]
    Equation(label='y', quantity='y', template='{h}*2 + {s}')
    """
    groups = build_storage_levels(descriptor)
    levels = [*groups.pages, *groups.rows, *groups.columns, *groups.lanes]
    levels = [level for level in levels if level.name != "gap"]
    equations = [
        Equation(get_axis_letter(descriptor, axis), axis, f"{{index.{axis}}} + {border}")
        for axis, border in descriptor.origin.items()
        if border
    ]
    for level in levels:
        axis = next(axis for axis in AXES if axis in level.steps)
        if level.name != get_axis_letter(descriptor, axis):
            divisor = level.steps[axis]
            operation = f"// {divisor}" if level.name.startswith("s") else f"% {level.size}"
            equations.append(Equation(level.name, level.name, f"{{{axis}}} {operation}"))

    names = list_coordinate_names(descriptor)
    for name in names:
        terms = [(level.name, level.steps[name]) for level in levels if name in level.steps]
        equations.append(Equation(name, name, _format_sum(terms)))
    if names != ["offset"]:
        terms = [("lane", 1)] if descriptor.lanes > 1 else []
        stride = descriptor.lanes
        for name, size in zip(names, descriptor.extent, strict=True):
            terms.insert(0, (name, stride))
            stride *= size
        equations.append(Equation("offset", "offset", _format_sum(terms)))
    return equations


def _format_sum(terms: list[tuple[str, int]]) -> str:
    products = [f"{{{name}}}*{step}" for name, step in terms]
    return " + ".join(products).removesuffix("*1") or "0"
