"""Lesson 15: finding a fault layer by layer."""

import numpy as np

from ...layout.dtypes import Array
from ...validation.sample_data import sample
from ..cases import BHWC_SHAPES
from ..definition import Exercise
from ..network.convolutions import SOURCE_SHAPES, build_sweep, convolve_depthwise
from ..network.graphs import NamedLayer, build_networks
from ..network.planted_faults import DEPTHWISE_INPUTS

LESSON = "15_noise_or_bug"

SNR_LISTS = (
    [70, 30],
    [70, 68, 20, 15],
    [70, 30, 28, 25, 2],
    [60, 55, 75, 54, 40],  # The step from 75 to 54 is the largest, but is only 1 below 55.
    [50, 70, 45, 35],
    [72, 66, 69, 61, 80, 60, 48, 47],
    [70, 62, 54, 46, 36, 28, 20],
    [20, 18, 25, -3, 4, -6],
    [60, 50, 49, 40],
)


def _find_largest_drop(snrs: list[int]) -> int:
    return int(np.argmax(np.minimum.accumulate(snrs)[:-1] - snrs[1:])) + 1


def _find_origins(layers: list[NamedLayer], wrong: set[str]) -> set[str]:
    return wrong - {output for inputs, output in layers if wrong.intersection(inputs)}


def _build_origin_cases() -> list[tuple[list[NamedLayer], set[str]]]:
    generator = np.random.default_rng(15)
    return [
        (layers, {output for _, output in layers if generator.random() < fraction})
        for layers in build_networks()
        for fraction in (1, 0.7, 0.4, 0)
    ]


def _build_error_cases() -> list[tuple[Array, Array]]:
    return [
        (sample(shape, "float32", "distinct", seed=1), sample(shape, "float32", "distinct", seed=2))
        for shape in BHWC_SHAPES
    ]


EXERCISES = [
    Exercise(
        "largest_drop",
        "`snrs` lists each layer's SNR, in order. Return the index of the layer whose SNR is "
        "furthest below the lowest SNR of all the layers before it. Layer 0 is never the answer.",
        _find_largest_drop,
        cases=SNR_LISTS,
        hints=[
            "The drop at `index` is `min(snrs[:index]) - snrs[index]`.",
            "`max(indices, key=function)` returns the index for which the function is largest.",
        ],
        worked="""
            def largest_drop(snrs):
                return max(range(1, len(snrs)), key=lambda index: min(snrs[:index]) - snrs[index])
        """,
    ),
    Exercise(
        "find_origins",
        "`layers` lists `(inputs, output)` names as in lesson 14, and `wrong` is the set of "
        "tensors that have more than noise in them. Return the set of wrong outputs whose layer "
        "read only right inputs.",
        _find_origins,
        cases=_build_origin_cases,
        hints=[
            "A layer that reads a wrong input may have a right kernel, so leave it out.",
            "`any(name in wrong for name in inputs)` tells whether a layer does.",
        ],
        worked="""
            def find_origins(layers, wrong):
                return {
                    output
                    for inputs, output in layers
                    if output in wrong and not any(name in wrong for name in inputs)
                }
        """,
    ),
    Exercise(
        "channel_errors",
        "`actual` and `expected` have the shape `(B, C, H, W)`, as a run's tensors do. Return a "
        "`(C,)` array: the largest absolute error in each channel.",
        lambda actual, expected: np.array(
            [np.abs(error).max() for error in np.moveaxis(actual - expected, 1, 0)]
        ),
        cases=_build_error_cases,
        hints=[
            "An error may have either sign, so take `np.abs` first.",
            "Give `max` every axis except that of the channels.",
        ],
        worked="""
            def channel_errors(actual, expected):
                return np.abs(actual - expected).max(axis=(0, 2, 3))
        """,
    ),
    Exercise(
        "repair_depthwise",
        "This is build 4's kernel: a depthwise 3×3 convolution with a bias. `weights` has the "
        "shape `(1, 3, 3, C)`, and a read outside `src` gives zero. Repair the bug that made "
        "the step, and a second one that the photograph could not show.",
        lambda src, weights, bias: convolve_depthwise(src, weights, padding=(1, 1)) + bias,
        kernel={"inputs": DEPTHWISE_INPUTS, "outside": {"src": "zero"}},
        sweep=build_sweep(
            [[src, (1, 3, 3, src[3]), src[3:]] for src in SOURCE_SHAPES], is_depthwise=True
        ),
        hints=[
            "An accessor takes the row before the column.",
            "The photograph is a batch of one.",
        ],
        worked="""
            float4 sum = bias_read(0, 0, 0, 0, s);
            for (int ky = 0; ky < 3; ky++)
                for (int kx = 0; kx < 3; kx++) {
                    float4 v = src_read(b, y + ky - 1, x + kx - 1, d, s);
                    sum += v * weights_read(0, ky, kx, 0, s);
                }
            dst_write(b, y, x, d, s, sum);
        """,
    ),
]
