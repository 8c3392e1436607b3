"""Lesson 9: other engines' layouts, and cache lines."""

import numpy as np

from ...layout.descriptor import TensorDescriptor
from ..cases import (
    BHWC_SHAPES,
    TENSORLAB,
    build_element_cases,
    build_tensor_cases,
    make_descriptor,
    make_element_drawer,
    make_stored_as,
    pack_as,
    show_without_formulas,
)
from ..definition import Exercise

LESSON = "09_other_engines"


def _describe_ncnn_planes(H: int, W: int, itemsize: int) -> TensorDescriptor:
    return TensorDescriptor((H, W, 2), f"i{itemsize}", "ncnn_planar")


EXERCISES = [
    Exercise(
        "nc4hw4_offset",
        "MNN's NC4HW4 has the order slice, b, h, w, lane. Return the offset, in values, of "
        "`(b, h, w, c)`.",
        lambda b, h, w, c, B, H, W, C: (
            make_descriptor("mnn_buffer", B, H, W, C).locate(b, h, w, c).offset
        ),
        cases=build_element_cases(BHWC_SHAPES),
        draw=make_element_drawer("mnn_buffer"),
        forbidden=TENSORLAB,
        hints=[
            "In spite of the name, the batch is inside the slice.",
            "Number the texel first, multiply by 4, and add the lane.",
        ],
        worked="""
            def nc4hw4_offset(b, h, w, c, B, H, W, C):
                texel = ((c // 4 * B + b) * H + h) * W + w
                return texel * 4 + c % 4
        """,
    ),
    Exercise(
        "ncnn_plane",
        "ncnn starts each channel's `H`×`W` plane on a multiple of 16 bytes. Return the stride "
        "from one plane to the next, in values of `itemsize` bytes.",
        lambda H, W, itemsize: _describe_ncnn_planes(H, W, itemsize).strides["C"],
        cases=[
            (*shape, itemsize)
            for shape in ((1, 3), (2, 2), (2, 4), (5, 5), (1, 17), (3, 5), (11, 13))
            for itemsize in (4, 2, 1)
        ],
        draw=lambda *case: show_without_formulas(_describe_ncnn_planes(*case)),
        forbidden=TENSORLAB,
        hints=[
            "Round up in bytes, then convert back to values.",
            "`(n + 15) // 16 * 16` rounds n up to a multiple of 16.",
        ],
        worked="""
            def ncnn_plane(H, W, itemsize):
                plane_bytes = (H * W * itemsize + 15) // 16 * 16
                return plane_bytes // itemsize
        """,
    ),
    Exercise(
        "pack_width",
        "ExecuTorch can put four neighbouring columns in a texel. Without `tl.pack`, return the "
        "flat memory of the `(B, H, W, C)` array `a` in the order b, c, h, slice of W, lane, with "
        "zeros in the spare lanes.",
        lambda a: pack_as(a, "executorch_width"),
        cases=build_tensor_cases([*BHWC_SHAPES[:4], (1, 2, 4, 3), *BHWC_SHAPES[4:]]),
        stored_as=make_stored_as("executorch_width"),
        forbidden=TENSORLAB,
        hints=[
            "This time it is W that needs padding to a multiple of 4.",
            "With the axes in the order b, c, h, w, the lanes are already innermost.",
        ],
        worked="""
            def pack_width(a):
                padded = np.pad(a, [(0, 0), (0, 0), (0, -a.shape[2] % 4), (0, 0)])
                return padded.transpose(0, 3, 1, 2).ravel()
        """,
    ),
    Exercise(
        "cache_lines",
        "A kernel reads the values at `offsets`, an array, in a buffer of `itemsize`-byte values. "
        "Return how many 64-byte cache lines it reads. The buffer starts at the start of a line.",
        lambda offsets, itemsize: len({int(offset) * itemsize >> 6 for offset in offsets}),
        cases=[
            (np.array(offsets), itemsize)
            for offsets in (
                [0, 1, 2],
                [15, 16],
                [0, 100, 1, 101],
                [31, 32, 63, 64, 900],
                [0, 63],
                [0, 64],
                [200, 5, 200, 127, 128],
            )
            for itemsize in (4, 2, 1)
        ],
        forbidden=TENSORLAB,
        hints=[
            "Convert each offset to bytes, and the bytes to a line number.",
            "Count the different numbers, with `set` or `np.unique`.",
        ],
        worked="""
            def cache_lines(offsets, itemsize):
                return len(np.unique(offsets * itemsize // 64))
        """,
    ),
]
