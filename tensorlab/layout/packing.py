"""Move an array into storage order and back, on the host."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..errors import Error
from .axes import AXES
from .descriptor import TensorDescriptor
from .dtypes import Array, as_array, convert, view_as_bits
from .optimized_copy import copy_views


class Segment(NamedTuple):
    """Indices along one axis that form `block_count` equal parts of consecutive blocks."""

    start: int
    block_count: int
    inner_count: int


def pack(array: object, descriptor: TensorDescriptor) -> Array:
    """Return the flat array that memory holds for `array`, with zero in all padding.

    >>> d = tl.TensorDescriptor((2, 3), "int8", "buffer")
    >>> tl.pack([[1, 2, 3], [4, 5, 6]], d)
    array([1, 2, 3, 0, 4, 5, 6, 0], dtype=int8)
    """
    values = coerce_array(array, descriptor)
    raw = np.zeros(descriptor.scalar_count, descriptor.stored_dtype)
    copy_views(
        sources=list(_view_elements(values, descriptor.plain, descriptor)),
        targets=list(_view_elements(raw, descriptor, descriptor)),
    )
    return raw


def unpack(raw: object, descriptor: TensorDescriptor) -> Array:
    """Return the tensor that the storage-order array `raw` holds.

    >>> tl.unpack([1, 2, 3, 0, 4, 5, 6, 0], tl.TensorDescriptor((2, 3), "int8", "buffer"))
    array([[1, 2, 3],
           [4, 5, 6]], dtype=int8)
    """
    memory = coerce_raw(raw, descriptor)
    values = np.empty(descriptor.shape, descriptor.stored_dtype)
    copy_views(
        sources=list(_view_elements(memory, descriptor, descriptor)),
        targets=list(_view_elements(values, descriptor.plain, descriptor)),
    )
    return values.astype(descriptor.dtype, copy=False)


def include_border(descriptor: TensorDescriptor) -> TensorDescriptor:
    """Return a BHWDC descriptor of the same memory in which the border counts as elements."""
    shape = tuple(descriptor.padded_sizes.values())
    storage = descriptor.resolved_storage
    return descriptor.replace(shape=shape, layout=AXES, padding=0, storage=storage)


def coerce_array(array: object, descriptor: TensorDescriptor) -> Array:
    """Return `array` with the descriptor's dtype, in C order."""
    _check_descriptor(descriptor)
    values = as_array(array)
    if values.shape != descriptor.shape:
        raise Error(f"The array has the shape {values.shape}, but its descriptor is {descriptor}.")
    return np.ascontiguousarray(convert(values, descriptor.dtype))


def coerce_raw(raw: object, descriptor: TensorDescriptor) -> Array:
    """Return `raw` as the flat array that the descriptor's memory would hold."""
    _check_descriptor(descriptor)
    memory = as_array(raw)
    if memory.size != descriptor.scalar_count:
        raise Error(
            f"{descriptor} holds {descriptor.scalar_count} values, but `raw` has {memory.size}."
        )
    return np.ascontiguousarray(convert(memory, descriptor.stored_dtype)).reshape(-1)


def _check_descriptor(descriptor: object) -> None:
    if not isinstance(descriptor, TensorDescriptor):
        raise Error(f"`descriptor` must be a tl.TensorDescriptor; got {descriptor!r}.")


def _split_axis(descriptor: TensorDescriptor, axis: str) -> list[Segment]:
    """Split an axis into a partial first block, the full blocks and a partial last block."""
    block_size = descriptor.index_map.axis_strides[axis].block_size
    size = descriptor.sizes[axis]
    head_count = min(-descriptor.origin[axis] % block_size, size)
    block_count, tail_count = divmod(size - head_count, block_size)
    segments = [
        Segment(0, 1, head_count),
        Segment(head_count, block_count, block_size),
        Segment(size - tail_count, 1, tail_count),
    ]
    return [segment for segment in segments if segment.block_count and segment.inner_count]


def _view_elements(
    memory: Array, descriptor: TensorDescriptor, blocked: TensorDescriptor
) -> Iterator[Array]:
    """Yield strided views that cover the elements of `memory`, split as `blocked` splits them.

    A view has the axes B, H, W, D and C, which count blocks, then one for each blocked axis.
    """

    bits = view_as_bits(memory)
    axis_strides = descriptor.index_map.axis_strides
    for combination in itertools.product(*(_split_axis(blocked, axis) for axis in AXES)):
        segments = dict(zip(AXES, combination, strict=True))
        shape, strides = [], []
        for axis, segment in segments.items():
            shape.append(segment.block_count)
            strides.append(axis_strides[axis].compute_offset(segment.inner_count) * bits.itemsize)
        for axis in blocked.storage_spec.blocks:
            shape.append(segments[axis].inner_count)
            strides.append(axis_strides[axis].compute_offset(1) * bits.itemsize)
        offset = descriptor.compute_offsets({axis: each.start for axis, each in segments.items()})
        yield np.ndarray(shape, bits.dtype, bits, offset * bits.itemsize, strides)
