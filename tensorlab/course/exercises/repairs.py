"""Lesson 10: repair the faults that the diagnosis found."""

import numpy as np

from ...layout.descriptor import TensorDescriptor
from ...layout.dtypes import Array
from ...layout.packing import unpack
from ...validation.sample_data import sample
from ..cases import BHWC_SHAPES, HWC_SHAPES, build_dump_cases, build_tensor_cases
from ..definition import Exercise

LESSON = "10_bug_hunt"


def _drop_row_padding(dump: Array, H: int, W: int, C: int) -> Array:
    return np.array([row[: W * C] for row in np.split(dump, H)]).reshape(H, W, C)


def _pad_rows(array: Array, count: int, value: int) -> Array:
    rows = array.reshape(len(array), -1)
    return np.pad(rows, [(0, 0), (0, count)], constant_values=value).ravel()


EXERCISES = [
    Exercise(
        "repair_dump",
        "`dump` is the flat output of mystery 1's engine, MNN, for any shape. Return the "
        "`(B, H, W, C)` tensor. You may use tensorlab.",
        lambda dump, B, H, W, C: unpack(
            dump, TensorDescriptor((B, H, W, C), dump.dtype, "mnn_buffer")
        ),
        cases=build_dump_cases(BHWC_SHAPES, "mnn_buffer"),
        hints=[
            "Many storages agree when B = 1 and C ≤ 4. Only one is right for every shape.",
            "`tl.unpack(dump, tl.TensorDescriptor(shape, dump.dtype, storage))`",
        ],
        worked="""
            def repair_dump(dump, B, H, W, C):
                return tl.unpack(dump, tl.TensorDescriptor((B, H, W, C), dump.dtype, "mnn_buffer"))
        """,
    ),
    Exercise(
        "repair_mosaic",
        "`actual` has the shape `(H, W, C)` and mystery 2's fault. Return the correct tensor.",
        lambda actual: np.moveaxis(actual.reshape(np.roll(actual.shape, 1)), 0, 2),
        cases=build_tensor_cases(HWC_SHAPES),
        hints=[
            "No value is lost. The memory is still in the order c, h, w.",
            "`reshape` to `(C, H, W)`, and then `transpose`.",
        ],
        worked="""
            def repair_mosaic(actual):
                H, W, C = actual.shape
                return actual.reshape(C, H, W).transpose(1, 2, 0)
        """,
    ),
    Exercise(
        "repair_rows",
        "`dump` is flat, and each of its `H` rows is padded at the end to the same unknown length. "
        "The padding may hold any value. Return the `(H, W, C)` tensor.",
        _drop_row_padding,
        cases=[
            (_pad_rows(array, count, value), *array.shape)
            for (array,) in build_tensor_cases(HWC_SHAPES)
            for count, value in ((1, 0), (0, 0), (6, 99))
        ],
        hints=[
            "The row stride is the size of the dump divided by H.",
            "`dump.reshape(H, -1)` has one padded row in each line. Slice it, then reshape.",
        ],
        worked="""
            def repair_rows(dump, H, W, C):
                return dump.reshape(H, -1)[:, : W * C].reshape(H, W, C)
        """,
    ),
    Exercise(
        "repair_camera",
        "`frame` is an `(H, W, 4)` int8 array with both of mystery 4's faults. "
        "Return `(H, W, 3)` RGB values from 0 to 255.",
        lambda frame: frame[..., [2, 1, 0]].astype(int) % 256,
        cases=[
            np.array([[[0, -1, -128, -1], [127, 1, -127, 0]]], np.int8),
            *(sample((*shape, 4), "int8", "random") for shape in ((3, 2), (4, 7))),
        ],
        hints=[
            "`frame.view(np.uint8)` reads the same bytes as unsigned.",
            "The channels are blue, green, red and alpha.",
        ],
        worked="""
            def repair_camera(frame):
                return frame.view(np.uint8)[..., [2, 1, 0]]
        """,
    ),
    Exercise(
        "repair_kernel",
        "This kernel should subtract the sum of a pixel's channels from each of them. It passed "
        "its author's test on the shape `(1, 8, 8, 4)`, but it has three bugs. Fix them.",
        lambda a: a - a.sum(axis=-1, keepdims=True),
        kernel={},
        hints=[
            "What does `src_channels() / 4` give for 3 channels, or for 5?",
            "One bug needs B > 1, and one needs spare lanes that are not zero. A loop over "
            "`src_at` reads no spare lane.",
        ],
        worked="""
            float sum = 0;
            for (int c = 0; c < src_channels(); c++)  // Every channel, and no spare lane.
                sum += src_at(b, y, x, d, c);  // This image, not image 0.
            dst_write(b, y, x, d, s, src_read(b, y, x, d, s) - sum);
        """,
    ),
]
