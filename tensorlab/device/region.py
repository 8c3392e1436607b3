"""Pass a box of a tensor, and its index map, to a kernel."""

import functools
import math

import numpy as np

from ..layout.axes import AXES
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import DType

# Ranges of indices along some axes, negative in the border. Other axes are taken whole.
Box = tuple[tuple[str, range], ...]


def get_ranges(descriptor: TensorDescriptor, box: Box) -> dict[str, range]:
    return {axis: range(size) for axis, size in descriptor.sizes.items()} | dict(box)


@functools.lru_cache(256)
def encode_region(descriptor: TensorDescriptor, box: Box = (), axis_order: str = AXES) -> bytes:
    """Return the `Region` struct of region.cl."""
    ranges = get_ranges(descriptor, box)
    fields = []
    for axis in axis_order:
        start = descriptor.origin[axis] + ranges[axis].start
        fields.append([start, len(ranges[axis]), *descriptor.index_map.axis_strides[axis]])
    return np.array(fields, np.int32).tobytes()


def get_bits_type(dtype: DType) -> str:
    """Return a C type of the same size. Moving values as that type keeps every bit."""
    return {1: "uchar", 2: "ushort", 4: "uint", 8: "uint2"}[dtype.itemsize]


def count_elements(descriptor: TensorDescriptor, box: Box) -> int:
    return math.prod(map(len, get_ranges(descriptor, box).values())) if box else descriptor.size
