"""Which texels and cache lines a small pattern of reads touches."""

import math
from collections.abc import Mapping

import numpy as np

from ..layout.axes import to_canonical_axes
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array

CACHE_LINE_BYTES = 64
WINDOW_PATTERN = "3x3"
RUN_LENGTH = 4


def list_patterns(descriptor: TensorDescriptor) -> list[str]:
    """Return the axes along which there are neighbours to read, and the window if there is an H.

    >>> list_patterns(tl.TensorDescriptor((1, 8, 8, 3)))
    ['H', 'W', 'C', '3x3']
    """
    sizes = zip(descriptor.layout, descriptor.shape, strict=True)
    patterns = [axis for axis, size in sizes if size > 1]
    if "H" in descriptor.axes:
        patterns.append(WINDOW_PATTERN)
    return patterns


def compute_read_offsets(
    descriptor: TensorDescriptor, pattern: str, index: Mapping[str, int]
) -> Array:
    """Return the sorted offsets of four neighbours on an axis, or of a 3×3 window of 4 channels.

    >>> compute_read_offsets(tl.TensorDescriptor((8, 2), "int8", "nhwc"), "W", {"W": 1})
    array([2, 4, 6, 8])
    """
    starts = {axis: index.get(axis, 0) for axis in descriptor.sizes}
    if pattern == WINDOW_PATTERN:
        lengths = {"H": 3, "W": 3, "C": RUN_LENGTH}
        starts["H"] -= 1  # The window is centred on the index.
        starts["W"] -= 1
    else:
        lengths = {to_canonical_axes(pattern): RUN_LENGTH}
    ranges = []
    for axis, size in descriptor.sizes.items():
        length = min(lengths.get(axis, 1), size)
        start = min(max(starts[axis], 0), size - length)
        ranges.append(np.arange(start, start + length))
    offsets = descriptor.compute_offsets(dict(zip(starts, np.ix_(*ranges), strict=True)))
    return np.sort(offsets, axis=None)


def number_cache_lines(descriptor: TensorDescriptor, offsets: Array) -> Array:
    """Return the cache line of each offset, numbered consecutively from 0.

    A buffer's line is 64 adjacent bytes. Vendors do not publish the order of a texture, so its
    line is modelled as the squarest block of texels that fills 64 bytes.

    >>> number_cache_lines(tl.TensorDescriptor(99, "float32"), np.array([0, 15, 16, 80]))
    array([0, 0, 1, 2])
    """
    itemsize = descriptor.dtype.itemsize
    if len(descriptor.extent) == 1:
        lines = offsets * itemsize // CACHE_LINE_BYTES
    else:
        texel_count = CACHE_LINE_BYTES // (descriptor.lanes * itemsize)
        block_height = 2 ** (int(math.log2(texel_count)) // 2)
        block_width = texel_count // block_height
        x, y, *z = np.unravel_index(offsets // descriptor.lanes, descriptor.extent, order="F")
        block = (x // block_width, y // block_height, *z)
        lines = np.ravel_multi_index(block, descriptor.extent, order="F")
    return np.unique(lines, return_inverse=True)[1]
