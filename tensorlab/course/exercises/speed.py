"""Lesson 12: making a kernel fast. The kernels are judged on counted reads, never on time."""

import itertools
from collections.abc import Mapping

import numpy as np

from ...kernels.operation import Operation
from ...layout.axes import Shape
from ...layout.dtypes import Array
from ..definition import Exercise
from ..kernel_grader import Requirement
from ..network.convolutions import build_sweep, convolve, extract_windows
from .convolution import KERNEL_ARGUMENTS

LESSON = "12_making_it_fast"

TEXEL_BYTES, WEIGHT_BLOCK_BYTES, WEIGHT_BLOCK_FLOPS = 16, 64, 32

# Widths below, at and above those of a block and of a work group.
ROW_SHAPES = ((1, 1, 4, 1), (1, 1, 8, 1), (1, 2, 3, 3), (1, 2, 16, 2), (2, 3, 19, 5))
POINTWISE_SHAPES = (
    [(1, 1, 4, 4), (8, 1, 1, 4)],
    [(1, 2, 3, 3), (2, 1, 1, 3)],
    [(2, 3, 9, 9), (18, 1, 1, 9)],
)


def _sum_row_windows(src: Array) -> Array:
    return extract_windows(src, size=(1, 3), stride=(1, 1), padding=(0, 1)).sum(axis=(-2, -1))


def _compute_intensity(column_count: int, slice_count: int) -> float:
    read_bytes = column_count * TEXEL_BYTES + slice_count * WEIGHT_BLOCK_BYTES
    return column_count * slice_count * WEIGHT_BLOCK_FLOPS / read_bytes


def _limit_reads(
    shapes: Mapping[str, Shape], limits: Mapping[str, int], advice: str
) -> Requirement:
    """Require that all work items together read at most `limits` values of inputs of `shapes`."""

    def check_read_counts(operation: Operation) -> str | None:
        inputs = [np.ones(shape, np.float32) for shape in shapes.values()]
        read_counts = operation.trace_reads(*inputs).read_counts
        for name, limit in limits.items():
            if (count := int(read_counts[name].sum())) > limit:
                return (
                    f"it reads {count:,} values of {name} when that has the shape {shapes[name]}, "
                    f"and {limit:,} are enough. {advice}"
                )
        return None

    return check_read_counts


EXERCISES = [
    Exercise(
        "count_flops",
        "A convolution writes `H`×`W` pixels, and its weights have the OHWI shape `weight_shape`. "
        "Return its number of FLOPs, without the bias.",
        lambda H, W, weight_shape: 2 * H * W * np.empty(weight_shape).size,
        cases=[
            (*plane, weight_shape)
            for plane in ((1, 1), (2, 3), (9, 7))
            for weight_shape in ((1, 1, 1, 1), (5, 1, 1, 7), (6, 3, 3, 7), (32, 2, 5, 3))
        ],
        hints=[
            "Each output pixel uses each weight once.",
            "Using a weight takes one multiplication and one addition.",
        ],
        worked="""
            def count_flops(H, W, weight_shape):
                O, window_height, window_width, I = weight_shape
                return 2 * H * W * O * window_height * window_width * I
        """,
    ),
    Exercise(
        "block_intensity",
        "A work item of a float32 pointwise convolution has a block of `column_count` columns by "
        "`slice_count` output slices. For each input slice, it reads each texel and each weight "
        "block that it needs once. Return its FLOPs per byte read.",
        _compute_intensity,
        cases=list(itertools.product((1, 2, 4, 7), (1, 2, 3))),
        rtol=1e-6,
        hints=[
            "It needs one texel of 16 bytes for each column, and one weight block of 64 bytes for "
            "each output slice.",
            "Each pair of a texel and a weight block takes 16 multiplications and 16 additions.",
        ],
        worked="""
            def block_intensity(column_count, slice_count):
                return 32 * column_count * slice_count / (16 * column_count + 64 * slice_count)
        """,
    ),
    Exercise(
        "roofline_seconds",
        "A kernel does `flops` FLOPs and reads `nbytes` bytes. The device does at most `peak` "
        "FLOPs per second and reads at most `bandwidth` bytes per second, both at once. Return "
        "the shortest possible time.",
        lambda flops, nbytes, peak, bandwidth: flops / min(peak, flops / nbytes * bandwidth),
        cases=list(itertools.product((100, 9000), (40, 7000), (50, 800), (10, 300))),
        rtol=1e-6,
        hints=[
            "Find the time of the arithmetic alone, and that of the reads alone.",
            "They overlap, so the kernel ends when the slower of the two does.",
        ],
        worked="""
            def roofline_seconds(flops, nbytes, peak, bandwidth):
                return max(flops / peak, nbytes / bandwidth)
        """,
    ),
    Exercise(
        "blocked_row_sum",
        "Write the sum of each texel and its left and right neighbours. The block is four "
        "columns, `x` to `x + 3`, and a work item may read at most 6 texels. A read outside "
        "`src` gives zero, and a write past the edge is dropped.",
        _sum_row_windows,
        kernel={"block": {"x": 4}, "outside": "zero"},
        sweep={"shapes": ROW_SHAPES, "storages": ["buffer"]},
        requirements=[
            _limit_reads(
                {"src": (1, 1, 16, 4)},
                {"src": 4 * 6 * 4},  # Work items, texels and lanes.
                "Read each of a block's six texels once, and keep it in a variable.",
            )
        ],
        hints=[
            "The four windows together cover the columns `x - 1` to `x + 4`.",
            "Read them into `float4 texels[6]` in one loop, and write the four sums in another.",
        ],
        worked="""
            float4 texels[6];
            for (int j = 0; j < 6; j++)
                texels[j] = src_read(b, y, x + j - 1, d, s);
            for (int j = 0; j < 4; j++)
                dst_write(b, y, x + j, d, s, texels[j] + texels[j + 1] + texels[j + 2]);
        """,
    ),
    Exercise(
        "shared_row_sum",
        "Compute the same sum with one texel for each work item, in work groups of eight "
        "columns. A whole group may read at most 10 texels of `src`. A read outside gives zero.",
        _sum_row_windows,
        kernel={"block": {"x": 1}, "work_group": (8, 1, 1), "outside": "zero"},
        sweep={"shapes": ROW_SHAPES, "storages": ["buffer"]},
        requirements=[
            _limit_reads(
                {"src": (1, 1, 32, 4)},
                {"src": 4 * 10 * 4},  # Work groups, texels and lanes.
                "Let each group copy its ten texels to local memory once.",
            )
        ],
        hints=[
            "Declare `local float4 row[10];`. With `int id = get_local_id(0);`, the group's first "
            "column is `x - id`, so `row[j]` should hold the column `x - id + j - 1`.",
            "Every work item fills `row[id]`, and those with `id < 2` also fill `row[id + 8]`. "
            "Then comes the barrier, and then the sum of three entries.",
        ],
        worked="""
            local float4 row[10];
            int id = get_local_id(0);
            row[id] = src_read(b, y, x - 1, d, s);
            if (id < 2) row[id + 8] = src_read(b, y, x + 7, d, s);
            barrier(CLK_LOCAL_MEM_FENCE);
            dst_write(b, y, x, d, s, row[id] + row[id + 1] + row[id + 2]);
        """,
    ),
    Exercise(
        "blocked_pointwise",
        "Write a pointwise convolution whose block is four columns by two output slices, `s` and "
        "`s + 1`. A work item may read each texel and each weight block once. A read outside "
        "either input gives zero, and a write past the edge is dropped.",
        convolve,
        kernel={**KERNEL_ARGUMENTS, "block": {"x": 4, "s": 2}, "outside": "zero"},
        sweep=build_sweep(POINTWISE_SHAPES),
        requirements=[
            _limit_reads(
                {"src": (1, 1, 8, 8), "weights": (16, 1, 1, 8)},
                # Work items, input slices, reads for each of them, and values in one read.
                {"src": 4 * 2 * 4 * 4, "weights": 4 * 2 * 2 * 16},
                "Use each texel for both slices, and each weight block for all four columns.",
            )
        ],
        hints=[
            "Start from the lesson's blocked kernel. You need a second array of four sums.",
            "For each input slice, read two weight blocks. Then, for each column, read one texel "
            "into a variable and use it twice.",
        ],
        worked="""
            float4 first[4] = {0}, second[4] = {0};
            for (int i = 0; i < src_slices(); i++) {
                float16 first_block = weights_block(s, 0, 0, 0, i);
                float16 second_block = weights_block(s + 1, 0, 0, 0, i);
                for (int j = 0; j < 4; j++) {
                    float4 v = src_read(b, y, x + j, d, i);
                    first[j] = accumulate_block(first[j], first_block, v);
                    second[j] = accumulate_block(second[j], second_block, v);
                }
            }
            for (int j = 0; j < 4; j++) {
                dst_write(b, y, x + j, d, s, first[j]);
                dst_write(b, y, x + j, d, s + 1, second[j]);
            }
        """,
    ),
]
