"""Lesson 8: tolerances, distances and spare lanes."""

import itertools

import numpy as np

from ...layout.dtypes import Array
from ..cases import TENSORLAB, build_magnitude_cases
from ..definition import Exercise

LESSON = "08_validation"

FINITE_VALUES = [1.0, 1.125, 2.0, -2.0, -2.5, 100.0, 112.0, 0.0, 2.0**-30]
SPECIAL_VALUES = [1.0, 2.0, 0.0, -0.0, np.nan, np.inf, -np.inf]
TOLERANCES = [(0.125, 0), (0, 0.5), (0.25, 0.125), (0, 0), (0.25, 0.1), (0.0625, 0.03125)]


def _compute_circular_distance(a: Array, b: Array) -> Array:
    distance = np.abs(a.astype(int) - b)
    return np.minimum(distance, 256 - distance)


EXERCISES = [
    Exercise(
        "is_close",
        "Return whether the float `actual` passes against `expected`, by the rule of "
        "`tl.validate`. NaN matches only NaN, and an infinity only itself.",
        lambda actual, expected, atol, rtol: np.isclose(
            actual, expected, rtol, atol, equal_nan=True
        ),
        cases=[
            (*pair, atol, rtol)
            for values in (FINITE_VALUES, SPECIAL_VALUES)
            for atol, rtol in TOLERANCES
            for pair in itertools.product(values, repeat=2)
        ],
        forbidden=TENSORLAB,
        hints=[
            "The rule is `abs(actual - expected) <= atol + rtol * abs(expected)`.",
            "Handle the values that are not `np.isfinite` first: an infinite `expected` would "
            "allow any error.",
        ],
        worked="""
            def is_close(actual, expected, atol, rtol):
                if np.isnan(expected):
                    return np.isnan(actual)
                if np.isinf(expected):
                    return actual == expected
                return abs(actual - expected) <= atol + rtol * abs(expected)
        """,
    ),
    Exercise(
        "circular_distance",
        "`a` and `b` are uint8 arrays. Return the distance between each pair when values wrap "
        "around, so that 255 is 1 away from 0.",
        _compute_circular_distance,
        cases=[
            (np.array(a, np.uint8), np.array(b, np.uint8))
            for a, b in (
                ([5, 3], [3, 5]),
                ([255, 0, 100], [0, 255, 155]),
                ([128, 200, 7], [0, 10, 7]),
                ([[127, 129, 0], [0, 0, 1]], [[0, 0, 127], [128, 129, 255]]),
            )
        ],
        forbidden=TENSORLAB,
        hints=[
            "You can count up from `a` to `b`, or down. Take the smaller count.",
            "uint8 subtraction already wraps around: `a - b` is one of the two counts.",
        ],
        worked="""
            def circular_distance(a, b):
                return np.minimum(a - b, b - a)  # Both wrap modulo 256.
        """,
    ),
    Exercise(
        "ulp_distance",
        "`a` and `b` are arrays of positive float32 values. Return how many ULPs apart each "
        "pair is.",
        lambda a, b: np.abs(a.view(np.uint32).astype(np.int64) - b.view(np.uint32)),
        cases=[
            (np.array(a, np.float32), np.array(b, np.float32))
            for a, b in (
                ([1, 1 + 2**-23], [1 + 2**-22, 1]),
                ([1000, 1 - 2**-24, 0.001], [1000.001, 1 + 2**-23, 0.002]),
                ([[3, 1e-40], [0.75, 1e30]], [[3, 2e-40], [12.000001, 1e-30]]),
            )
        ],
        forbidden=TENSORLAB,
        hints=[
            "The next larger float has the next larger bit pattern.",
            "View both as `np.int32` and subtract.",
        ],
        worked="""
            def ulp_distance(a, b):
                return np.abs(a.view(np.int32) - b.view(np.int32))  # One ULP adds 1 to the bits.
        """,
    ),
    Exercise(
        "channel_max",
        "`dst` has one channel. Write the largest of each pixel's channels into it, "
        "whatever the spare lanes hold.",
        lambda a: a.max(axis=-1, keepdims=True),
        kernel={"shape": lambda src: (*src[:-1], 1)},
        cases=build_magnitude_cases(),
        hints=[
            "Loop over the channels with `src_at(b, y, x, d, c)`, which never reads a spare lane.",
            "Start from channel 0, not from a constant: every channel may be far below 0.",
        ],
        worked="""
            float largest = src_at(b, y, x, d, 0);
            for (int c = 1; c < src_channels(); c++)
                largest = fmax(largest, src_at(b, y, x, d, c));
            dst_write(b, y, x, d, s, (float4)(largest));  // dst_write zeroes the spare lanes.
        """,
    ),
]
