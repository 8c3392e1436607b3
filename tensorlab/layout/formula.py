"""An index map as lines of Python, for a learner to read and run."""

from collections.abc import Sequence
from typing import NamedTuple

from .axes import AXES
from .descriptor import TensorDescriptor
from .index_map import Dimension


class Term(NamedTuple):
    """One dimension in a formula: its index, and the factor that precedes the index."""

    index_name: str
    size_name: str
    size: int


def formula(descriptor: TensorDescriptor) -> list[str]:
    """Return lines of Python that compute where the element (b, h, w, d, c) is stored.

    >>> tl.formula(tl.TensorDescriptor((2, 3, 7, 5), "float32", "texture_2d"))
    ['B, S = 2, 2', 's, lane = c // 4, c % 4', 'x, y = w*B + b, h*S + s']
    >>> tl.formula(tl.TensorDescriptor((8, 5), "float32", "litert_i4o4"))
    ['SI = 2', 'si, ii = i // 4, i % 4', 'so, lane = o // 4, o % 4', 'texel = (so*SI + si)*4 + ii']
    """
    storage = descriptor.storage_spec
    constants: dict[str, int] = {}
    coordinates = [
        _format_coordinate(descriptor, dimensions, constants)
        for dimensions in descriptor.coordinate_dimensions
    ]
    lines = []
    if constants:
        names = sorted(constants, key=lambda name: _rank_constant(descriptor, name))
        lines.append(f"{', '.join(names)} = {', '.join(str(constants[name]) for name in names)}")
        if any(descriptor.padding):
            lines[0] += "  # border included"
    lines += [f"{axis.lower()} += {size}" for axis, size in descriptor.origin.items() if size]
    for axis in storage.blocks:
        index = descriptor.get_axis_name(axis).lower() if axis in descriptor.axes else None
        if index is None and descriptor.padded_sizes[axis] > 1:
            index = axis.lower()
        block_size = descriptor.index_map.axis_strides[axis].block_size
        targets = f"{_name_block(descriptor, axis).lower()}, {_name_inner(descriptor, axis)}"
        values = f"{index} // {block_size}, {index} % {block_size}" if index else "0, 0"
        lines.append(f"{targets} = {values}")
    if len(coordinates) > 1:
        target = ", ".join("xyz"[: len(coordinates)])
    else:
        target = "texel" if storage.blocks or storage.is_image else "offset"
    return [*lines, f"{target} = {', '.join(coordinates)}"]


def _name_block(descriptor: TensorDescriptor, axis: str) -> str:
    """Return S for the blocks of the only blocked axis, or SO, SI and so on for several."""
    has_one_block = len(descriptor.storage_spec.blocks) == 1
    return "S" if has_one_block else f"S{descriptor.get_axis_name(axis)}"


def _name_inner(descriptor: TensorDescriptor, axis: str) -> str:
    """Return the name of the index within a block."""
    if axis == descriptor.lane_axis:
        return "lane"
    return f"i{descriptor.get_axis_name(axis).lower()}"


def _rank_constant(descriptor: TensorDescriptor, name: str) -> int:
    letter = descriptor.get_axis_name(descriptor.lane_axis) if name == "S" else name[-1]
    letters = [descriptor.get_axis_name(axis) for axis in AXES]
    return len(AXES) if name.endswith("PITCH") else letters.index(letter)


def _format_coordinate(
    descriptor: TensorDescriptor, dimensions: Sequence[Dimension], constants: dict[str, int]
) -> str:
    """Return the expression for one texel coordinate, and add the sizes it uses to `constants`."""
    storage = descriptor.storage_spec
    summands = []  # Each aligned axis ends one.
    terms: list[Term] = []
    seen_axes = set()
    for dimension in descriptor.index_map.dimensions:
        axis = dimension.axis
        is_inner = axis in seen_axes
        seen_axes.add(axis)
        if not any(dimension is member for member in dimensions):
            continue
        if is_inner:
            terms.append(Term(_name_inner(descriptor, axis), str(dimension.size), dimension.size))
        elif axis in storage.blocks:
            name = _name_block(descriptor, axis)
            terms.append(Term(name.lower(), name, dimension.size))
        elif axis in descriptor.axes or dimension.size > 1:
            name = descriptor.get_axis_name(axis)
            terms.append(Term(name.lower(), name, dimension.size))
        is_aligned = axis == storage.aligned_axis or (axis == "B" and storage.batch_align)
        if is_aligned and terms and not is_inner:
            pitch_name = "PITCH" if axis == storage.aligned_axis else "BATCH_PITCH"
            constants[pitch_name] = dimension.stride // descriptor.lanes
            summands.append(f"{_parenthesize(_nest_terms(terms, constants))}*{pitch_name}")
            terms = []
    return " + ".join([*summands, _nest_terms(terms, constants)])


def _nest_terms(terms: Sequence[Term], constants: dict[str, int]) -> str:
    if not terms:
        return "0"
    expression = terms[0].index_name
    for term in terms[1:]:
        expression = f"{_parenthesize(expression)}*{term.size_name} + {term.index_name}"
        if term.size_name.isidentifier():
            constants[term.size_name] = term.size
    return expression


def _parenthesize(expression: str) -> str:
    return f"({expression})" if "+" in expression else expression
