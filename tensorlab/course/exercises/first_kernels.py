"""Lesson 5: first kernels."""

import numpy as np

from ..cases import BHWC_SHAPES, build_magnitude_cases
from ..definition import Exercise

LESSON = "05_a_first_kernel"

EXERCISES = [
    Exercise(
        "relu",
        "Write `src` to `dst`, with every negative value replaced by 0.",
        lambda a: np.maximum(a, 0),
        kernel={},
        cases=build_magnitude_cases(),
        hints=[
            "`fmax` works on all four lanes at once.",
            "`fmax(v, 0.0f)` takes a `float4` and a `float`.",
        ],
        worked="""
            float4 v = src_read(b, y, x, d, s);
            dst_write(b, y, x, d, s, fmax(v, 0.0f));
        """,
    ),
    Exercise(
        "mirror",
        "Flip `src` from left to right, as `a[:, :, ::-1]` does.",
        lambda a: a[:, :, ::-1],
        kernel={},
        hints=[
            "Write the work item's own texel, and read another one.",
            "The last column is `src_width() - 1`.",
        ],
        worked="dst_write(b, y, x, d, s, src_read(b, y, src_width() - 1 - x, d, s));",
    ),
    Exercise(
        "transpose",
        "Exchange H and W. `dst` already has the shape `(B, W, H, C)`.",
        lambda a: a.swapaxes(1, 2),
        kernel={"shape": lambda src: (src[0], src[2], src[1], *src[3:])},
        hints=[
            "`y` and `x` are coordinates in `dst`, so the write stays as it is.",
            "Which texel of `src` belongs at row y, column x?",
        ],
        worked="dst_write(b, y, x, d, s, src_read(b, x, y, d, s));",
    ),
    Exercise(
        "add_bias",
        "A second input, `bias`, has the shape `(C,)`. Read it with `bias_read`, "
        "and add it to every pixel of `src`.",
        lambda a, bias: a + bias,
        kernel={"inputs": ["src", "bias"]},
        sweep={"shapes": [[shape, shape[3:]] for shape in BHWC_SHAPES]},
        hints=[
            "`bias_read` takes the same five coordinates. An axis that a tensor lacks has only "
            "index 0.",
            "The bias is sliced too, so `s` still matters.",
        ],
        worked="dst_write(b, y, x, d, s, src_read(b, y, x, d, s) + bias_read(0, 0, 0, 0, s));",
    ),
]
