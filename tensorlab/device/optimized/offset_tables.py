"""A copy for medium sizes, where compiling a kernel for the shape would cost more than it saves."""

import functools
import math
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from ...layout.axes import AXES
from ...layout.descriptor import TensorDescriptor
from ...layout.dtypes import Array
from ..compiler import render_template
from ..environment import Environment, Event
from ..memory import Memory, expose_for_copy
from ..region import Box, get_bits_type, get_ranges

MIN_COLUMN_COUNT = 512


class OffsetTables(NamedTuple):
    rows: cl.Buffer
    columns: cl.Buffer
    row_count: int
    column_count: int


@functools.lru_cache(64)
def build_offset_tables(
    env: Environment,
    source: TensorDescriptor,
    target: TensorDescriptor,
    source_box: Box,
    target_box: Box,
) -> OffsetTables | None:
    """Return the tables, or None if one would be longer than the profile allows."""
    read_ranges, write_ranges = get_ranges(source, source_box), get_ranges(target, target_box)

    def get_smallest_stride(axis: str) -> int:
        return min(each.index_map.axis_strides[axis].compute_offset(1) for each in (source, target))

    def count_entries(axes: list[str]) -> int:
        return math.prod(len(write_ranges[axis]) for axis in axes)

    def build_table(axes: list[str]) -> Array:
        table = np.zeros((1, 2), np.int32)
        for axis in axes:
            steps = np.arange(len(write_ranges[axis]))
            read_indices = (
                source.origin[axis] + read_ranges[axis].start + steps % len(read_ranges[axis])
            )
            write_indices = target.origin[axis] + write_ranges[axis].start + steps
            offsets = [
                source.index_map.axis_strides[axis].compute_offset(read_indices),
                target.index_map.axis_strides[axis].compute_offset(write_indices),
            ]
            table = (np.stack(offsets, axis=1)[:, None] + table).reshape(-1, 2)
        return table[np.argsort(table[:, 1])].astype(np.int32)  # Writes become sequential.

    # The columns are the axes that are fastest in either memory, so that a row stays in cache.
    row_axes = sorted(AXES, key=get_smallest_stride)
    column_axes: list[str] = []
    while row_axes and count_entries(column_axes) < MIN_COLUMN_COUNT:
        column_axes.append(row_axes.pop(0))
    row_count, column_count = count_entries(row_axes), count_entries(column_axes)
    if max(row_count, column_count) > env.info.max_offset_table_length:
        return None
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    rows, columns = (
        cl.Buffer(env.context, flags, hostbuf=build_table(axes)) for axes in (row_axes, column_axes)
    )
    return OffsetTables(rows, columns, row_count, column_count)


def enqueue_table_copy(
    tables: OffsetTables, source: Memory, target: Memory, is_partial: bool
) -> Event:
    env = target.env
    bits_type = get_bits_type(target.descriptor.dtype)
    kernel = env.compile_kernel(render_template("optimized/offset_tables.cl", bits_type=bits_type))
    group_size = min(env.info.work_group_size, kernel.max_work_group_size)
    with expose_for_copy(source, target, is_partial) as buffers:
        arguments = [*buffers, tables.rows, tables.columns, np.uint32(tables.column_count)]
        return env.enqueue_kernel(
            kernel, arguments, (tables.row_count * group_size,), (group_size,)
        )
