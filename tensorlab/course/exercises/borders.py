"""Lesson 7: borders and valid regions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...layout.axes import Shape
from ...layout.descriptor import TensorDescriptor
from ...layout.dtypes import Array
from ..cases import TENSORLAB, build_magnitude_cases, show_without_formulas
from ..definition import Exercise

LESSON = "07_borders"

PADDINGS = [(1, 1, 1, 1), (0, 2, 1, 3), (2, 0, 3, 1), (0, 3, 4, 0), (3, 1, 0, 2)]


def _describe_plane(H: int, W: int, padding: Shape) -> TensorDescriptor:
    return TensorDescriptor((H, W, 1), "float32", "nhwc", padding=padding)


def _compute_valid_region(H: int, W: int, reach: Shape) -> Array:
    up, right, down, left = reach
    is_inside = np.pad(np.ones((H, W), bool), [(up, down), (left, right)])
    return sliding_window_view(is_inside, (up + 1 + down, left + 1 + right)).all(axis=(2, 3))


def _gather_row_windows(a: Array) -> Array:
    """Return each value with its left and right neighbours on a new axis; the edges repeat."""
    padded = np.pad(a, [(0, 0), (0, 0), (1, 1), (0, 0)], "edge")
    return sliding_window_view(padded, 3, axis=2)


EXERCISES = [
    Exercise(
        "ring_offset",
        "One `H`×`W` plane is stored row by row inside a border of `padding = (top, right, "
        "bottom, left)`. Return the offset of `(h, w)`.",
        lambda h, w, H, W, padding: _describe_plane(H, W, padding).locate(h, w, 0).offset,
        cases=[
            (*index, *shape, padding)
            for shape in ((1, 2), (3, 2), (2, 5))
            for padding in PADDINGS
            for index in np.ndindex(shape)
        ],
        draw=lambda h, w, *plane: show_without_formulas(_describe_plane(*plane), at=(h, w, 0)),
        forbidden=TENSORLAB,
        hints=["A stored row is longer than W.", "Move h down by `top` and w right by `left`."],
        worked="""
            def ring_offset(h, w, H, W, padding):
                top, right, bottom, left = padding
                stride = left + W + right
                return (top + h) * stride + left + w
        """,
    ),
    Exercise(
        "valid_region",
        "A kernel reads up to `reach = (up, right, down, left)` cells away from each position of "
        "an `H`×`W` plane with no border. Return an `(H, W)` bool array that is true where all "
        "its reads are inside the plane.",
        _compute_valid_region,
        cases=[(*shape, reach) for shape in ((3, 4), (6, 7), (2, 2), (8, 5)) for reach in PADDINGS],
        stored_as=lambda H, W, reach: TensorDescriptor((H, W), layout="HW").plain,
        forbidden=TENSORLAB,
        hints=[
            "Row h is valid if `h >= up` and `h + down < H`.",
            "`mask[up:-down]` is empty when `down` is 0.",
        ],
        worked="""
            def valid_region(H, W, reach):
                up, right, down, left = reach
                h, w = np.indices((H, W))
                return (h >= up) & (h + down < H) & (w >= left) & (w + right < W)
        """,
    ),
    Exercise(
        "sum_of_three",
        "`src` has a filled border one cell wide. Write the sum of each texel and its left and "
        "right neighbours. You need no `if`.",
        lambda a: _gather_row_windows(a).sum(axis=-1),
        kernel={},
        sweep={"padding": 1, "border": "replicate"},
        hints=[
            "With a border, `x - 1` may be -1 and `x + 1` may be `src_width()`.",
            "Add three calls of `src_read`.",
        ],
        worked="""
            float4 sum = src_read(b, y, x - 1, d, s) + src_read(b, y, x, d, s);
            dst_write(b, y, x, d, s, sum + src_read(b, y, x + 1, d, s));
        """,
    ),
    Exercise(
        "max_of_three",
        'There is no border, and the operation has `outside="zero"`, so a read outside `src` gives '
        "0. Write the largest of each texel and those of its left and right neighbours that exist.",
        lambda a: _gather_row_windows(a).max(axis=-1),
        kernel={"outside": "zero"},
        cases=build_magnitude_cases(),
        hints=[
            "What is the maximum at the edge, if every value is negative?",
            "`clamp(x - 1, 0, src_width() - 1)` reads the edge twice, which does not change a "
            "maximum.",
        ],
        worked="""
            float4 largest = src_read(b, y, x, d, s);
            largest = fmax(largest, src_read(b, y, max(x - 1, 0), d, s));
            largest = fmax(largest, src_read(b, y, min(x + 1, src_width() - 1), d, s));
            dst_write(b, y, x, d, s, largest);
        """,
    ),
]
