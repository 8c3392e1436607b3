"""Divide the axes of a copy among work groups, work items and loops."""

import bisect
import math
from dataclasses import dataclass
from typing import NamedTuple

from ...layout.descriptor import TensorDescriptor
from ...layout.index_map import ceil_div

VECTOR_SIZE = 4
CPU_MAX_COPIES, GPU_MAX_COPIES = 64, 4  # Writes from one read. More slow a GPU down again.
CPU_ITEM_BYTES, GPU_ITEM_BYTES = 1 << 16, 16  # What one work item moves.
MIN_COPY_STRIDE_BYTES = 1024
MAX_UNROLLED_LOOP_COUNT = 8
# A GPU stores an image in tiles, so a block spans several rows, and a work item moves more.
# (reads an image, writes an image): (rows, bytes).
IMAGE_BLOCKS = {(True, False): (8, 64), (False, True): (4, 32), (True, True): (16, 16)}


class Addressing(NamedTuple):
    """One axis in one memory: its first index, log2 of its block size, and its strides."""

    start: int = 0
    shift: int = 0
    block_stride: int = 0
    inner_stride: int = 0

    def compute_offset(self, index: int) -> int:
        block, inner = divmod(index, 1 << self.shift)
        return block * self.block_stride + inner * self.inner_stride

    @property
    def is_adjacent(self) -> bool:
        """Whether the values of each vector, counted from `start`, are adjacent in memory."""
        if self.shift == 0:
            return self.block_stride == 1
        return self.shift >= 2 and self.inner_stride == 1 and self.start % VECTOR_SIZE == 0


@dataclass(eq=False)
class Axis:
    span: int  # Indices to write: `lead` zeros, `count` values, then zeros.
    lead: int
    count: int
    period: int  # The source repeats after this many indices.
    step: int = 1  # VECTOR_SIZE on the one axis along which values move in vectors.
    threads: int = 1  # A block is `threads` adjacent work items, each looping `loops` times.
    loops: int = 1
    groups: int = 1
    copies: int = 1  # A block is read once and written this many times, `copy_stride` apart.
    copy_stride: int = 0
    source: Addressing = Addressing()  # noqa: RUF009
    target: Addressing = Addressing()  # noqa: RUF009

    @property
    def step_count(self) -> int:
        return ceil_div(self.span, self.step)


def share_reads(axes: list[Axis], itemsize: int, is_gpu: bool) -> None:
    """Where the source repeats at a large stride, write several repeats from one read."""
    budget = GPU_MAX_COPIES if is_gpu else CPU_MAX_COPIES
    for axis in reversed(axes):
        if axis.span != axis.count or axis.target.start:
            continue
        unit = math.lcm(axis.period, axis.step, 1 << axis.target.shift)
        for copies in range(budget, 1, -1):
            stride = axis.target.compute_offset(axis.span // copies)
            if axis.span % (unit * copies) == 0 and stride * itemsize >= MIN_COPY_STRIDE_BYTES:
                axis.span = axis.count = axis.span // copies
                axis.copies, axis.copy_stride = copies, stride
                budget //= copies
                break


def split_into_blocks(
    axes: list[Axis],
    row_axis: Axis | None,
    source: TensorDescriptor,
    target: TensorDescriptor,
    group_size: int,
) -> bool:
    """Set `threads`, `loops` and `groups`. Return whether a CPU work item writes sequentially."""
    is_cpu = group_size == 1
    reads_image, writes_image = len(source.extent) > 1, len(target.extent) > 1
    row_count, item_bytes = 1, CPU_ITEM_BYTES if is_cpu else GPU_ITEM_BYTES
    if row_axis:
        row_count, item_bytes = IMAGE_BLOCKS[reads_image, writes_image]
        row_count = min(row_count, row_axis.step_count, group_size)
    if writes_image:  # Otherwise, adjacent work items write adjacent bytes.
        axes.sort(key=lambda axis: axis is not row_axis)
    vectors_per_item = max(item_bytes // (VECTOR_SIZE * target.dtype.itemsize), 1)
    block_shape = _find_block_shape(axes, group_size * vectors_per_item // row_count)
    thread_counts = [1] * len(axes)
    if not is_cpu:
        # Where lanes are stored one by one, scattered writes cost far more than scattered reads.
        follow_reads = target.lanes > 1
        thread_counts = _find_block_shape(axes, group_size // row_count, follow_reads)
    for axis, block_size, thread_count in zip(axes, block_shape, thread_counts, strict=True):
        axis.threads = max(thread_count, row_count) if axis is row_axis else thread_count
        axis.groups = ceil_div(axis.step_count, max(block_size // axis.threads, 1) * axis.threads)
        loop_count = ceil_div(axis.step_count, axis.groups * axis.threads)
        axis.loops = min(loop_count, axis.step_count // axis.threads)
    return is_cpu and _order_cpu_loops(axes)


def _order_cpu_loops(axes: list[Axis]) -> bool:
    """Make the longest loop innermost, unless the loops inside it are short enough to unroll."""
    longest = max(axes, key=lambda axis: axis.loops)
    inner_loop_count = math.prod(axis.loops for axis in axes[: axes.index(longest)])
    if inner_loop_count > MAX_UNROLLED_LOOP_COUNT:
        axes.sort(key=lambda axis: axis is not longest)
        return False
    return longest.target.compute_offset(longest.step) == VECTOR_SIZE * inner_loop_count


def _find_block_shape(axes: list[Axis], max_size: int, follow_reads: bool = True) -> list[int]:
    """Return the largest block of at most `max_size` vectors that is a run in both memories."""

    def count_steps(axis: Axis, addressing: Addressing, distance: int) -> int:
        """Return how many steps along `axis` stay within `distance` scalars."""
        block_size = 1 << addressing.shift
        within_block = min(block_size, distance // (addressing.inner_stride or 1))
        across_blocks = distance // (addressing.block_stride or 1) * block_size
        return min(axis.step_count, max(within_block, across_blocks) // axis.step or 1)

    def get_shape(distance: int) -> list[int]:
        read_distance = distance if follow_reads else 0
        return [
            max(
                count_steps(axis, axis.source, read_distance),
                count_steps(axis, axis.target, distance),
            )
            for axis in axes
        ]

    distances = range(1, 16 * max_size)
    return get_shape(
        bisect.bisect_right(distances, max_size, key=lambda n: math.prod(get_shape(n)))
    )
