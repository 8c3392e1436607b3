"""Lesson 13: half and int8."""

import numpy as np

from ...layout.dtypes import Array
from ...validation.validate import validate
from ..cases import TENSORLAB
from ..definition import Exercise
from ..network.quantization import choose_quantization, dequantize, quantize

LESSON = "13_half_and_int8"

# Pairs of a scale and a zero point.
QUANTIZATIONS = ((1.0, 0), (0.5, 3), (6 / 255, -128), (0.37, 127), (0.02, -41))
# No zero point of these ranges is a tie, so any rule for ties gives the same result.
RANGES = ((0.0, 255.0), (0.0, 6.0), (-1.0, 3.0), (-1.0, 6.0), (2.0, 5.0), (-9.0, -0.5), (0.1, 0.4))


def _build_noise_cases() -> list[tuple[Array, Array]]:
    generator = np.random.default_rng(13)
    cases = [(np.array([11.0, -9.0]), np.array([10.0, -10.0]))]
    for shape, noise_level in ((5,), 0.5), ((3, 4), 0.01), ((2, 3, 4, 5), 3.0):
        expected = generator.normal(1, 1, shape)
        cases.append((expected + generator.normal(noise_level, noise_level, shape), expected))
    return cases


def _build_real_value_cases() -> list[tuple[Array, float, int]]:
    """Return values on both sides of each integer and of the limits, and none near a tie."""
    steps = np.add.outer(np.arange(-300, 301), [-0.4, 0, 0.4])
    small_case = (np.array([0.2, 0.9, -1.7, 3.0], np.float32), 1.0, 0)
    saturating_case = (np.array([-500, -64.2, 61.9, 500], np.float32), 0.5, 3)
    large_cases = [
        ((steps * scale).astype(np.float32), scale, zero) for scale, zero in QUANTIZATIONS
    ]
    return [small_case, saturating_case, *large_cases]


def _build_weight_cases() -> list[Array]:
    generator = np.random.default_rng(13)
    shapes = ((1, 1, 1, 2), (2, 1, 1, 3), (3, 3, 3, 3), (9, 2, 3, 5))
    return [generator.normal(size=shape).astype(np.float32) for shape in shapes]


EXERCISES = [
    Exercise(
        "snr_db",
        "`actual` and `expected` are float arrays that differ. Return the SNR in decibels.",
        lambda actual, expected: float(validate(actual, expected).snr_db),
        cases=_build_noise_cases,
        rtol=1e-4,
        forbidden=TENSORLAB,
        hints=[
            "The noise is `actual - expected`. The signal is `expected`.",
            "Divide the two sums of squares, and take `10 * np.log10` of that.",
        ],
        worked="""
            def snr_db(actual, expected):
                noise = actual - expected
                return 10 * np.log10(np.sum(expected**2) / np.sum(noise**2))
        """,
    ),
    Exercise(
        "choose_quantization",
        "Return the `(scale, zero_point)` that spreads the integers -128 to 127 over the range "
        "from `low` to `high`. If 0 is outside the range, first widen the range to reach it. "
        "Round the zero point to the nearest integer.",
        lambda low, high: tuple(choose_quantization(low, high)),
        cases=RANGES,
        rtol=1e-6,
        forbidden=TENSORLAB,
        hints=[
            "256 integers have 255 steps between them.",
            "`low` must become -128. Solve `low = (-128 - zero_point) * scale`.",
        ],
        worked="""
            def choose_quantization(low, high):
                low, high = min(low, 0), max(high, 0)
                scale = (high - low) / 255
                return scale, round(-128 - low / scale)
        """,
    ),
    Exercise(
        "quantize",
        "Return the int8 array whose real values are nearest to the float array `values`. "
        "Values outside the range saturate.",
        quantize,
        cases=_build_real_value_cases,
        forbidden=TENSORLAB,
        hints=[
            "Solve `real = (q - zero_point) * scale` for q, and round with `np.round`.",
            "`astype(np.int8)` does not saturate. Call `np.clip` before it.",
        ],
        worked="""
            def quantize(values, scale, zero_point):
                return np.clip(np.round(values / scale) + zero_point, -128, 127).astype(np.int8)
        """,
    ),
    Exercise(
        "dequantize",
        "`integers` is an int8 array. Return its real values.",
        dequantize,
        cases=lambda: [
            (integers, *quantization)
            for integers in (
                np.array([-128, -1, 0, 127], np.int8),
                np.arange(-128, 128, dtype=np.int8),
            )
            for quantization in QUANTIZATIONS
        ],
        rtol=1e-4,
        forbidden=TENSORLAB,
        hints=[
            "The formula is `(q - zero_point) * scale`.",
            "In int8, `127 - (-128)` wraps around to -1. Convert to a float type first.",
        ],
        worked="""
            def dequantize(integers, scale, zero_point):
                return (integers.astype(np.float32) - zero_point) * scale
        """,
    ),
    Exercise(
        "filter_scales",
        "`weights` has the shape `(O, H, W, I)`, and will be stored as -127 to 127 with the zero "
        "point 0. Return an `(O,)` array: for each filter, the smallest scale at which none of "
        "its weights saturates.",
        lambda weights: np.array([max(each.max(), -each.min()) / 127 for each in weights]),
        cases=_build_weight_cases,
        rtol=1e-5,
        hints=[
            "The weight that is furthest from 0, of either sign, must become 127 or -127.",
            "`.max(axis=(1, 2, 3))` gives one value for each filter.",
        ],
        worked="""
            def filter_scales(weights):
                return np.abs(weights).max(axis=(1, 2, 3)) / 127
        """,
    ),
]
