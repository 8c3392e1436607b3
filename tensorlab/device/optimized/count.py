"""Count mismatches at the speed of memory, by bringing both tensors into one index map."""

import contextlib
import dataclasses
from typing import Any

import numpy as np

from ...comparison.tolerance import Tolerance
from ...layout.descriptor import TensorDescriptor
from ...layout.index_map import ceil_div, round_up
from ..compare_values import encode_tolerance, get_template_values
from ..compiler import render_template
from ..copy import enqueue_copy
from ..images import TILE_WIDTH
from ..memory import Memory
from ..transfers import read_buffer
from .gather import can_address_image

COUNTER = TensorDescriptor(1, "uint32", "nhwc")
MAX_VECTOR_WIDTH = 16


def count_mismatches(actual: Memory, expected: Memory, tolerance: Tolerance) -> int | None:
    """Return the mismatch count, or None if compare.cl must do the work."""
    descriptor = actual.descriptor
    is_small = descriptor.size < max(actual.env.info.min_optimized_size, MAX_VECTOR_WIDTH)
    has_wide_bits = tolerance.bits and descriptor.dtype.itemsize == 8
    if is_small or has_wide_bits or descriptor.axes != expected.descriptor.axes:
        return None
    if _have_same_offsets(descriptor, expected.descriptor):
        count = _count_in_memory_order(actual, expected, tolerance)
        if not count or _has_only_spare_lanes(descriptor):
            return count
    if not _has_only_spare_lanes(descriptor):  # Padding may differ too, so leave it behind.
        actual = _copy_to(actual, descriptor.plain)
    return _count_in_memory_order(actual, _copy_to(expected, actual.descriptor), tolerance)


def _have_same_offsets(first: TensorDescriptor, second: TensorDescriptor) -> bool:
    return first.index_map == second.index_map and first.padding == second.padding


def _has_only_spare_lanes(descriptor: TensorDescriptor) -> bool:
    """Return whether memory has no padding but that which count.cl skips."""
    texel_count = descriptor.size // descriptor.sizes[descriptor.lane_axis] * descriptor.slices
    has_border = any(descriptor.padding)
    return not has_border and texel_count * descriptor.lanes == descriptor.scalar_count


def _encode_slicing(descriptor: TensorDescriptor) -> bytes:
    axis = descriptor.lane_axis
    fields = descriptor.sizes[axis], descriptor.slices, descriptor.strides[axis] // descriptor.lanes
    return np.array(fields, np.uint32).tobytes()


def _copy_to(memory: Memory, like: TensorDescriptor) -> Memory:
    """Return a buffer with the values of `memory` at the same offsets as in `like`."""
    storage = like.resolved_storage.as_buffer
    # Alignment depends on the dtype, and `like` has no gaps.
    storage = dataclasses.replace(storage, align=None, batch_align=None)
    copy = Memory(memory.env, like.replace(dtype=memory.descriptor.dtype, storage=storage))
    enqueue_copy(memory, copy)
    return copy


def _count_in_memory_order(actual: Memory, expected: Memory, tolerance: Tolerance) -> int:
    env, descriptor = actual.env, actual.descriptor
    dtypes = [memory.descriptor.stored_dtype for memory in (actual, expected)]
    if tolerance.bits:
        dtypes = [np.dtype(f"u{descriptor.dtype.itemsize}")] * 2
    width, run_length, unroll_count = (4, 8, 8) if env.info.is_gpu else (MAX_VECTOR_WIDTH, 256, 2)
    has_spare_lanes = descriptor.waste > 0 and _has_only_spare_lanes(descriptor)
    with contextlib.ExitStack() as stack:
        objects: list[Any] = []
        image_kinds: list[str | None] = []
        for memory in actual, expected:
            has_same_extent = memory.descriptor.extent == descriptor.extent
            if has_same_extent and not tolerance.bits and can_address_image(memory):
                objects.append(memory.image)
                image_kinds.append(memory.descriptor.storage_spec.memory)
            else:
                objects.append(stack.enter_context(memory.as_buffer(read=True, write=False)))
                image_kinds.append(None)
        source = render_template(
            "optimized/count.cl",
            **get_template_values(dtypes[0], dtypes[1], tolerance),
            actual_image=image_kinds[0],
            expected_image=image_kinds[1],
            width=width,
            run_length=run_length,
            unroll_count=unroll_count,
            masked_lane_count=descriptor.lanes if has_spare_lanes else None,
        )
        kernel = env.compile_kernel(source)
        group_size = min(env.info.work_group_size, kernel.max_work_group_size)
        column_count, height, tile_width = group_size, 1, group_size
        if any(image_kinds):
            column_count, height = descriptor.extent[:2]
            tile_width = min(TILE_WIDTH, column_count, group_size)
        tile_height = group_size // tile_width
        run_count = ceil_div(descriptor.scalar_count // width, column_count * run_length)
        global_size = round_up(column_count, tile_width), round_up(run_count, tile_height)
        counter = Memory(env, COUNTER)
        counter.clear()
        grid = np.array([column_count, height, descriptor.scalar_count], np.uint32).tobytes()
        structs = grid, _encode_slicing(descriptor), encode_tolerance(tolerance)
        arguments = [*objects, *structs, counter.buffer]
        env.enqueue_kernel(kernel, arguments, global_size, (tile_width, tile_height))
        total = np.empty(1, np.uint32)
        read_buffer(env, counter.buffer, total)
    return int(total[0])
