"""Turn two index maps into the loops of gather.cl."""

import functools
import math
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np

from ...layout.axes import AXES
from ...layout.catalog import PLAIN
from ...layout.descriptor import TensorDescriptor
from ...layout.index_map import round_up
from ..region import Box
from .blocking import VECTOR_SIZE, Addressing, Axis, share_reads, split_into_blocks

MIN_STREAMING_BYTES = 1 << 24  # A larger output would only evict a CPU's cache.


class Plan(NamedTuple):
    struct: bytes
    group_count: int
    group_size: int
    value_count: int
    writes_whole_texels: bool


@functools.lru_cache(256)
def build_plan(
    source: TensorDescriptor,
    target: TensorDescriptor,
    source_box: Box,
    target_box: Box,
    group_size: int,
    is_gpu: bool,
) -> Plan:
    named_axes = {name: _build_axis(name, source, target, source_box, target_box) for name in AXES}
    images = [each for each in (source, target) if is_gpu and len(each.extent) > 1]
    row_axes = [_find_row_axis(image, named_axes) for image in images]

    # Values move in vectors along the lanes of either side, or else along the target's last axis.
    readable_count = 0
    if target.lanes > 1 or source.lanes > 1:
        lane_axis = target.lane_axis if target.lanes > 1 else source.lane_axis
        vector_axis = named_axes[lane_axis]
        axes = _merge_axes(list(named_axes.values()), kept_axes=[vector_axis, *row_axes])
        if lane_axis == source.lane_axis:
            readable_count = source.slices * source.lanes
    else:
        axes = _merge_axes(list(named_axes.values()), kept_axes=row_axes)
        vector_axis = min(axes, key=lambda axis: (axis.span == 1, axis.target.block_stride))
    vector_axis.step = VECTOR_SIZE
    value_count = math.prod(axis.span for axis in axes)

    axes.sort(key=lambda axis: (axis.step_count == 1, axis.target.compute_offset(axis.step)))
    share_reads(axes, target.dtype.itemsize, is_gpu)
    row_axis = row_axes[-1] if row_axes else None
    is_sequential = split_into_blocks(axes, row_axis, source, target, group_size)
    is_large = value_count * target.dtype.itemsize >= MIN_STREAMING_BYTES
    is_streaming = is_sequential and is_large and target.dtype.itemsize > 1

    # A vector may read spare lanes, but may not cross a repeat or pass the end of a dense axis.
    repeats = vector_axis.period < vector_axis.count
    is_split = vector_axis.lead % VECTOR_SIZE or (repeats and vector_axis.period % VECTOR_SIZE)
    reads_adjacent = vector_axis.source.is_adjacent and not is_split
    writes_adjacent = vector_axis.target.is_adjacent
    if repeats or not readable_count:
        limit = vector_axis.lead + vector_axis.count
    else:
        limit = vector_axis.lead + readable_count - vector_axis.source.start

    def describe_side(
        descriptor: TensorDescriptor, is_adjacent: bool, is_target: bool
    ) -> list[int]:
        is_user_array = not is_gpu and descriptor.storage_spec == PLAIN  # It may start anywhere.
        alignment = 1
        if is_adjacent and not is_user_array:
            alignment = min(_find_alignment(axis, is_target) for axis in axes)
        if not is_gpu and alignment < VECTOR_SIZE:
            alignment = 1  # A CPU moves an unaligned vector in one instruction.
        return [is_adjacent, alignment, limit, *(*descriptor.extent, 1)[:2]]

    fields: list[Any] = [
        *(np.hstack(astuple(axis)) for axis in (*axes, vector_axis)),
        describe_side(source, reads_adjacent, is_target=False),
        describe_side(target, writes_adjacent, is_target=True),
        math.prod(axis.copies for axis in axes),
        is_streaming,
    ]
    has_whole_vectors = vector_axis.span % VECTOR_SIZE == 0
    return Plan(
        struct=np.hstack(fields).astype(np.int32).tobytes(),
        group_count=math.prod(axis.groups for axis in axes),
        group_size=math.prod(axis.threads for axis in axes),
        value_count=value_count,
        writes_whole_texels=target.lanes == VECTOR_SIZE and writes_adjacent and has_whole_vectors,
    )


def _build_axis(
    name: str, source: TensorDescriptor, target: TensorDescriptor, source_box: Box, target_box: Box
) -> Axis:
    def describe_addressing(descriptor: TensorDescriptor, start: int) -> Addressing:
        block_size, block_stride, inner_stride = descriptor.index_map.axis_strides[name]
        return Addressing(start, (block_size - 1).bit_length(), block_stride, inner_stride)

    read_range = dict(source_box).get(name, range(source.sizes[name]))
    write_range = dict(target_box).get(name, range(target.sizes[name]))
    if name in dict(target_box):
        start, lead = target.origin[name] + write_range.start, 0
        stop = start + len(write_range)
    else:  # The border is written too, as zero.
        start, lead, stop = 0, target.origin[name], target.padded_sizes[name]
    if stop == target.padded_sizes[name]:  # So are the spare lanes.
        stop = round_up(stop, target.index_map.axis_strides[name].block_size)
    return Axis(
        span=stop - start,
        lead=lead,
        count=len(write_range),
        period=len(read_range),
        source=describe_addressing(source, source.origin[name] + read_range.start),
        target=describe_addressing(target, start),
    )


def _find_row_axis(image: TensorDescriptor, named_axes: dict[str, Axis]) -> Axis:
    """Return the fastest axis that moves along the y coordinate of `image`."""
    names = image.storage_spec.coordinate_axes[1][::-1]
    block_sizes = {name: image.index_map.axis_strides[name].block_size for name in names}
    return named_axes[max(names, key=lambda name: named_axes[name].span > block_sizes[name])]


def _merge_axes(axes: list[Axis], kept_axes: list[Axis]) -> list[Axis]:
    """Join axes that are consecutive in both memories, so that short rows form long runs."""

    def can_merge(axis: Axis) -> bool:
        is_offset = any(side.start or side.shift for side in (axis.source, axis.target))
        return axis not in kept_axes and axis.span == axis.count > 1 and not is_offset

    axes = sorted(axes, key=lambda axis: axis.target.block_stride)
    for inner in axes:
        for position, outer in enumerate(axes):
            is_consecutive = (
                outer.source.block_stride == inner.source.block_stride * inner.span
                and outer.target.block_stride == inner.target.block_stride * inner.span
                and inner.period == inner.count
            )
            if outer is not inner and is_consecutive and can_merge(inner) and can_merge(outer):
                inner.period *= outer.period
                inner.span = inner.count = inner.count * outer.count
                axes[position] = Axis(span=1, lead=0, count=1, period=1)
    return axes


def _find_alignment(axis: Axis, is_target: bool) -> int:
    """Return the largest of 1, 2 and VECTOR_SIZE that divides every offset along `axis`."""
    addressing = axis.target if is_target else axis.source
    offsets = [addressing.compute_offset(addressing.start)]
    if axis.span > axis.step:
        offsets.append(addressing.compute_offset(axis.step))
    if is_target:
        offsets.append(axis.copy_stride)
    return math.gcd(VECTOR_SIZE, *offsets)
