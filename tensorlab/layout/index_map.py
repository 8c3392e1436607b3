"""The index map: the one description of addresses, from which all the others are derived."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from .axes import AXES
from .storage import Storage


def ceil_div(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


class Dimension(NamedTuple):
    """One term of an offset: `index[axis] // divisor % size * stride`."""

    axis: str
    divisor: int
    size: int
    stride: int


class AxisStrides(NamedTuple):
    """The dimensions of one axis, together. An axis that is not blocked has blocks of 1."""

    block_size: int
    block_stride: int
    inner_stride: int

    def compute_offset(self, index: Any) -> Any:
        if self.block_size == 1:
            return index * self.block_stride
        block = index // self.block_size
        return block * self.block_stride + (index - block * self.block_size) * self.inner_stride


@dataclass(frozen=True)
class IndexMap:
    """Dimensions from slowest to fastest. A blocked axis has two: its blocks, and within a block.

    Six channels of a 2×3 image, in slices of four:

    >>> index_map = tl.TensorDescriptor((2, 3, 6), "float32", "nchw4").index_map
    >>> print(*index_map.dimensions[1:], sep="\\n")
    Dimension(axis='C', divisor=4, size=2, stride=24)
    Dimension(axis='H', divisor=1, size=2, stride=12)
    Dimension(axis='W', divisor=1, size=3, stride=4)
    Dimension(axis='C', divisor=1, size=4, stride=1)
    >>> index_map.compute_offsets({"H": 1, "W": 0, "C": 5})
    37
    """

    dimensions: tuple[Dimension, ...]

    @cached_property
    def scalar_count(self) -> int:
        slowest = self.dimensions[0]
        return slowest.size * slowest.stride

    @cached_property
    def has_gaps(self) -> bool:
        """Whether alignment leaves offsets that belong to no index."""
        return self.scalar_count > math.prod(dimension.size for dimension in self.dimensions)

    @cached_property
    def axis_strides(self) -> dict[str, AxisStrides]:
        strides: dict[str, AxisStrides] = {}
        for axis, divisor, _, stride in self.dimensions:
            if axis in strides:
                strides[axis] = strides[axis]._replace(inner_stride=stride)
            else:
                strides[axis] = AxisStrides(divisor, stride, 0)
        return {axis: strides.get(axis, AxisStrides(1, 0, 0)) for axis in AXES}

    def compute_offsets(self, index: Mapping[str, Any]) -> Any:
        """Return the offset of `index`, whose values are integers or arrays of them."""
        return sum(self.axis_strides[axis].compute_offset(value) for axis, value in index.items())

    def compute_indices(self, offsets: Any) -> tuple[dict[str, Any], Any]:
        """Return the index at `offsets`, and whether there is one rather than a gap."""
        index: dict[str, Any] = dict.fromkeys(AXES, 0)
        has_index = (offsets >= 0) & (offsets < self.scalar_count)
        for axis, divisor, size, stride in self.dimensions:
            if size == 1 and not self.has_gaps:
                continue
            digit = offsets // stride
            offsets = offsets - digit * stride
            index[axis] = index[axis] + digit * divisor
            if self.has_gaps:
                has_index = has_index & (digit < size)
        return index, has_index


def build_index_map(storage: Storage, sizes: Mapping[str, int], itemsize: int) -> IndexMap:
    """Return the index map of a tensor with these axis `sizes` in `storage`."""
    block_sizes = {axis: size or sizes[axis] for axis, size in storage.blocks.items()}
    dimensions = []
    stride = 1
    for axis, block_size in reversed(block_sizes.items()):
        dimensions.append(Dimension(axis, 1, block_size, stride))
        stride *= block_size
    block_bytes = stride * itemsize
    for axis in reversed(storage.axes):
        if storage.align and axis == storage.aligned_axis:
            stride = round_up(stride, math.lcm(storage.align[1], block_bytes) // itemsize)
        if storage.batch_align and axis == "B" and sizes["B"] > 1:
            stride = round_up(stride, math.lcm(storage.batch_align, block_bytes) // itemsize)
        block_size = block_sizes.get(axis, 1)
        block_count = ceil_div(sizes[axis], block_size)
        dimensions.append(Dimension(axis, block_size, block_count, stride))
        stride *= block_count
    return IndexMap(tuple(reversed(dimensions)))
