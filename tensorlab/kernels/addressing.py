"""An index map as OpenCL C expressions.

Lower-case letters are indices: b, h, w, d and c, with c = 4*s + lane, and b = 4*o in a block of
weights. Capitals are sizes, which a kernel reads from its `Sizes`, so one program fits any shape.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..device.images import IMAGE_KINDS
from ..layout.axes import AXES
from ..layout.descriptor import TensorDescriptor
from ..layout.index_map import Dimension, ceil_div

SHAPE_FIELDS = ("batch", "height", "width", "depth", "channels")
PITCH_FIELDS = ("PITCH", "OUTER_PITCH")  # A storage can align two axes.
FORMULA_FIELDS = (*AXES, "S", *PITCH_FIELDS)
BORDER_FIELDS = ("top", "right", "bottom", "left")
SIZE_FIELDS = (*SHAPE_FIELDS, *BORDER_FIELDS, *FORMULA_FIELDS)


class Expression(NamedTuple):
    text: str

    @property
    def declarations(self) -> list[str]:
        """The C statements that define the sizes in `text`."""
        names = [name for name in FORMULA_FIELDS if re.search(rf"\b{name}\b", self.text)]
        initializers = ", ".join(f"{name} = n.{name}" for name in names)
        return [f"const int {initializers};"] if names else []


class Addressing(NamedTuple):
    """Where a tensor's values are: an index into a buffer, or the coordinate of an image."""

    scalar: Expression  # Of one value. In an image, of its texel.
    lane: str  # Of that value within an image's texel.
    vector_axis: str | None  # "C" or "B", if four values along that axis can be loaded at once.
    vector: Expression | None  # Of those four values.
    stores_whole_blocks: bool  # Whether memory has room for B and C rounded up to multiples of 4.


class _Term(NamedTuple):
    variable: str
    size: str
    axis: str


def build_addressing(descriptor: TensorDescriptor, is_image: bool) -> Addressing:
    """Return the address expressions of `descriptor`, as an image or as a buffer.

    >>> d = tl.TensorDescriptor((2, 3, 7, 5), "float32", "texture_2d")
    >>> build_addressing(d, is_image=True).vector.text
    '(int2)((w*B + b)*D + d, h*S + s)'
    >>> build_addressing(d, is_image=False).scalar.text
    '((((h*S + s)*W + w)*B + b)*D + d)*4 + lane'
    """
    dimensions = descriptor.index_map.dimensions
    vector_axis = find_vector_axis(descriptor)
    scalar_terms = _list_terms(dimensions, vector_axis=None)
    vector_terms = _list_terms(dimensions, vector_axis)
    if is_image:
        scalar = _format_coordinate(descriptor, scalar_terms)
        vector = _format_coordinate(descriptor, vector_terms)
    else:
        pitches = _find_pitched_dimensions(dimensions)
        scalar = _format_offset(scalar_terms, pitches, unit=1)
        vector = _format_offset(vector_terms, pitches, unit=4)
    block_sizes = descriptor.index_map.axis_strides
    return Addressing(
        scalar=Expression(scalar),
        lane=scalar_terms[-1].variable if descriptor.lanes > 1 else "0",
        vector_axis=vector_axis,
        vector=Expression(vector) if vector_axis else None,
        stores_whole_blocks=all(block_sizes[axis].block_size % 4 == 0 for axis in "BC"),
    )


def find_vector_axis(descriptor: TensorDescriptor) -> str | None:
    """Return "C" or "B" if four values along it are adjacent and aligned in memory."""
    fastest = descriptor.index_map.dimensions[-1]
    if descriptor.storage_spec.is_image and descriptor.lanes != 4:
        return None
    is_aligned = all(each.stride % 4 == 0 for each in descriptor.index_map.dimensions[:-1])
    is_vector = fastest.size % 4 == 0 and fastest.stride == 1 and is_aligned
    return fastest.axis if is_vector and fastest.axis in "BC" else None


def list_sizes(descriptor: TensorDescriptor) -> tuple[int, ...]:
    """Return the values of SIZE_FIELDS."""
    dimensions = descriptor.index_map.dimensions
    sizes = dict.fromkeys(FORMULA_FIELDS, 1)
    for dimension in reversed(dimensions):  # An axis's slowest dimension comes last, and stays.
        sizes[dimension.axis] = dimension.size
    is_blocked = "C" in descriptor.storage_spec.blocks
    sizes["S"] = sizes["C"] if is_blocked else ceil_div(sizes["C"], 4)
    for name, position in _find_pitched_dimensions(dimensions).items():
        sizes[name] = dimensions[position].stride
    return (*descriptor.sizes.values(), *descriptor.padding, *sizes.values())


def _list_terms(dimensions: Sequence[Dimension], vector_axis: str | None) -> list[_Term]:
    """Return a term for each dimension. With `vector_axis`, the fastest one counts in fours."""
    terms = []
    for position, dimension in enumerate(dimensions):
        axis, divisor, size, _ = dimension
        is_inner = any(other.axis == axis for other in dimensions[:position])
        is_blocked = sum(other.axis == axis for other in dimensions) > 1
        counts_vectors = vector_axis is not None and position == len(dimensions) - 1
        if counts_vectors:
            divisor, size = 4, size // 4
        index = axis.lower()
        if divisor % 4 == 0 and axis in ("C", vector_axis):
            index, divisor = "s" if axis == "C" else "o", divisor // 4
        if divisor > 1:
            index = f"{index} / {divisor}"

        if is_inner:
            if size > 1 or not counts_vectors:
                index = "lane" if (index, size) == ("c", 4) else f"{index} % {size}"
                terms.append(_Term(index, str(size), axis))
        elif axis == "C" and (is_blocked or counts_vectors):
            terms.append(_Term(index, "S", axis))
        else:
            terms.append(_Term(index, f"({axis} / 4)" if counts_vectors else axis, axis))
    return terms


def _format_coordinate(descriptor: TensorDescriptor, terms: Sequence[_Term]) -> str:
    coordinates: list[str] = []
    for dimensions in reversed(descriptor.coordinate_dimensions):
        coordinates.insert(0, _nest_terms(terms[: len(dimensions)]))
        terms = terms[len(dimensions) :]
    return IMAGE_KINDS[descriptor.storage_spec.memory].coordinate.format(*coordinates)


def _find_pitched_dimensions(dimensions: Sequence[Dimension]) -> dict[str, int]:
    """Name the stride of each dimension after whose steps alignment leaves a gap."""
    positions = [
        position
        for position, (outer, inner) in enumerate(itertools.pairwise(dimensions))
        if outer.stride != inner.size * inner.stride
    ]
    return dict(zip(PITCH_FIELDS, reversed(positions), strict=False))


def _format_offset(terms: Sequence[_Term], pitches: dict[str, int], unit: int) -> str:
    """Return an index into a buffer whose elements are `unit` scalars."""
    summands, start = [], 0
    for name, position in reversed(pitches.items()):
        pitch = name if unit == 1 else f"({name} / {unit})"
        summands.append(f"{_parenthesize(_nest_terms(terms[start : position + 1]))}*{pitch}")
        start = position + 1
    return " + ".join([*summands, _nest_terms(terms[start:])])


def _nest_terms(terms: Sequence[_Term]) -> str:
    text = terms[0].variable if terms else "0"
    for term in terms[1:]:
        text = f"{_parenthesize(text)}*{term.size} + {term.variable}"
    return text


def _parenthesize(text: str) -> str:
    return text if text.isidentifier() else f"({text})"
