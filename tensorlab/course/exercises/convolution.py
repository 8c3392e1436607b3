"""Lesson 11: convolution, and the layout of its weights."""

import itertools

import numpy as np

from ...layout.axes import Shape
from ...layout.descriptor import TensorDescriptor
from ...layout.dtypes import Array
from ...layout.packing import pack
from ...validation.sample_data import sample
from ...view.picture import Picture
from ..cases import TENSORLAB, show_without_formulas
from ..definition import Exercise
from ..network.convolutions import SOURCE_SHAPES, build_sweep, compute_output_size, convolve

LESSON = "11_convolution"

WEIGHT_SHAPES = ((4, 1, 1, 4), (1, 1, 1, 1), (8, 1, 1, 8), (3, 1, 2, 5), (2, 3, 1, 2), (9, 2, 3, 6))
FILTER_COUNTS = (4, 2, 6, 5)  # One for each of SOURCE_SHAPES.


def _describe_weights(*shape: int) -> TensorDescriptor:
    return TensorDescriptor(shape, "int32", "litert_i4o4", "OHWI")


def _locate_weight(o: int, h: int, w: int, i: int, shape: Shape) -> int:
    return int(_describe_weights(*shape).compute_offsets({"B": o, "H": h, "W": w, "D": 0, "C": i}))


def _draw_weight(o: int, h: int, w: int, i: int, shape: Shape) -> Picture:
    return show_without_formulas(_describe_weights(*shape), at=(o, h, w, i))


def _build_window_cases() -> list[tuple[Array, Array, Array]]:
    return [
        (
            sample(shape[1:], "int32", "distinct", seed=1),
            sample(shape, "int32", "distinct", seed=2),
            sample(shape[:1], "int32", "distinct", seed=3),
        )
        for shape in ((1, 1, 1, 2), (2, 1, 2, 1), (3, 3, 3, 3), (5, 2, 3, 4))
    ]


def _list_input_shapes(window: int) -> list[list[Shape]]:
    return [
        [src, (filter_count, window, window, src[3])]
        for src, filter_count in zip(SOURCE_SHAPES, FILTER_COUNTS, strict=True)
    ]


KERNEL_ARGUMENTS = {
    "inputs": ["src", "weights"],
    "shape": lambda src, weights: (*src[:3], weights[0]),
}

EXERCISES = [
    Exercise(
        "convolve_window",
        "`window` has the shape `(H, W, I)`, `weights` `(O, H, W, I)` and `bias` `(O,)`. "
        "Return the O channels of the output pixel.",
        lambda window, weights, bias: np.einsum("hwi,ohwi->o", window, weights) + bias,
        cases=_build_window_cases,
        hints=[
            "`window * weights` multiplies the window by every filter at once.",
            "`.sum(axis=(1, 2, 3))` leaves only axis 0.",
        ],
        worked="""
            def convolve_window(window, weights, bias):
                return (window * weights).sum(axis=(1, 2, 3)) + bias
        """,
    ),
    Exercise(
        "output_size",
        "A row has `size` pixels, and a border of `padding` zeros at each end. A window of "
        "`window` pixels starts at the first cell and moves by `stride`. Return at how many "
        "positions it fits.",
        compute_output_size,
        cases=list(itertools.product((5, 6, 7, 224), (1, 2, 3, 5), (1, 2, 3), (0, 1, 2))),
        hints=[
            "With its border, the row has `size + 2 * padding` cells.",
            "Count the moves that fit after the first position, and then add that position.",
        ],
        worked="""
            def output_size(size, window, stride, padding):
                return (size + 2 * padding - window) // stride + 1
        """,
    ),
    Exercise(
        "weight_offset",
        "Weights whose `shape` is `(O, H, W, I)` are in `litert_i4o4`: output slice, h, w, "
        "input slice, input lane, output lane. Return the offset of `(o, h, w, i)`.",
        _locate_weight,
        cases=lambda: [(*index, shape) for shape in WEIGHT_SHAPES for index in np.ndindex(shape)],
        draw=_draw_weight,
        forbidden=TENSORLAB,
        hints=[
            "First find the number of the weight block, from `o // 4`, `h`, `w` and `i // 4`. "
            "There are `(I + 3) // 4` input slices.",
            "A block has 16 values: one run of four output lanes for each input lane.",
        ],
        worked="""
            def weight_offset(o, h, w, i, shape):
                O, H, W, I = shape
                input_slices = (I + 3) // 4
                block = ((o // 4 * H + h) * W + w) * input_slices + i // 4
                return block * 16 + i % 4 * 4 + o % 4
        """,
    ),
    Exercise(
        "pack_weights",
        "`weights` has the shape `(O, H, W, I)`. Without `tl.pack`, return its flat memory in "
        "`litert_i4o4`, with zeros in the spare lanes of both O and I.",
        lambda weights: pack(weights, _describe_weights(*weights.shape)),
        cases=lambda: [sample(shape, "int32", "distinct") for shape in WEIGHT_SHAPES],
        stored_as=lambda weights: _describe_weights(*weights.shape),
        forbidden=TENSORLAB,
        hints=[
            "As in `pack_slices`: pad, reshape, transpose and ravel. Now two axes are cut.",
            "After the reshape, the axes are output slice, output lane, h, w, input slice and "
            "input lane.",
        ],
        worked="""
            def pack_weights(weights):
                O, H, W, I = weights.shape
                padded = np.pad(weights, [(0, -O % 4), (0, 0), (0, 0), (0, -I % 4)])
                blocks = padded.reshape(len(padded) // 4, 4, H, W, -1, 4)
                return blocks.transpose(0, 2, 3, 4, 5, 1).ravel()
        """,
    ),
    Exercise(
        "pointwise",
        "Write a pointwise convolution, without a bias. `weights` has the shape `(O, 1, 1, I)`, "
        "and `dst` has O channels. Spare lanes hold zero.",
        convolve,
        kernel=KERNEL_ARGUMENTS,
        sweep=build_sweep(_list_input_shapes(window=1)),
        hints=[
            "`s` is the output slice. Loop over the input slices, `i` from 0 to `src_slices()`.",
            "Start with `float4 sum = 0;`. In the loop, pass `weights_block(s, 0, 0, 0, i)` and "
            "slice `i` of the pixel to `accumulate_block`.",
        ],
        worked="""
            float4 sum = 0;
            for (int i = 0; i < src_slices(); i++)
                sum = accumulate_block(sum, weights_block(s, 0, 0, 0, i), src_read(b, y, x, d, i));
            dst_write(b, y, x, d, s, sum);
        """,
    ),
    Exercise(
        "convolution_3x3",
        "Now `weights` has the shape `(O, 3, 3, I)`. Centre the window on `(y, x)`. "
        "A read outside `src` gives zero, so you need no `if`.",
        lambda src, weights: convolve(src, weights, padding=(1, 1)),
        kernel={**KERNEL_ARGUMENTS, "outside": {"src": "zero"}},
        sweep=build_sweep(_list_input_shapes(window=3)),
        hints=[
            "Put two more loops around that of `pointwise`: `ky` and `kx`, each from 0 to 2.",
            "The weights at `(ky, kx)` belong to the pixel at `(y + ky - 1, x + kx - 1)`.",
        ],
        worked="""
            float4 sum = 0;
            for (int ky = 0; ky < 3; ky++)
                for (int kx = 0; kx < 3; kx++)
                    for (int i = 0; i < src_slices(); i++) {
                        float4 v = src_read(b, y + ky - 1, x + kx - 1, d, i);
                        sum = accumulate_block(sum, weights_block(s, ky, kx, 0, i), v);
                    }
            dst_write(b, y, x, d, s, sum);
        """,
    ),
]
