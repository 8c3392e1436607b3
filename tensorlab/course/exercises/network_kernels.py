"""Lesson 16: the kernels that run MobileNetV2."""

from collections.abc import Callable
from typing import Any

from ...kernels.operation import Operation
from ...layout.axes import Shape
from ...layout.dtypes import Array
from ..definition import Exercise
from ..network.convolutions import build_sweep, compute_output_size, convolve, convolve_depthwise

LESSON = "16_capstone"

# A model run passes these to a kernel that declares them.
WINDOW_PARAMETERS = {"stride_y": 1, "stride_x": 1, "pad_top": 0, "pad_left": 0}
# In each setting the four values differ, so that none can stand in for another.
FIRST_SETTING = {"stride_y": 2, "stride_x": 3, "pad_top": 1, "pad_left": 0}
SECOND_SETTING: dict[str, Any] = {"stride_y": 1, "stride_x": 2, "pad_top": 0, "pad_left": 3}

# Each row has the shapes of src and of the weights.
CONVOLUTION_SHAPES = (
    ((1, 2, 1, 4), (4, 1, 1, 4)),
    ((1, 3, 4, 3), (2, 3, 3, 3)),
    ((1, 4, 6, 5), (6, 3, 2, 5)),
    ((2, 7, 9, 9), (5, 2, 4, 9)),
)


def _compute_plane_shape(src: Shape, weights: Shape, **window: int) -> Shape:
    height = compute_output_size(src[1], weights[1], window["stride_y"], window["pad_top"])
    width = compute_output_size(src[2], weights[2], window["stride_x"], window["pad_left"])
    return src[0], height, width


def _define_convolution(name: str, task: str, is_depthwise: bool, **fields: Any) -> Exercise:
    """Return an exercise that is checked in both settings of the strides and paddings."""
    convolve_windows: Callable[..., Array] = convolve_depthwise if is_depthwise else convolve

    def compute_reference(src: Array, weights: Array, bias: Array, **window: int) -> Array:
        stride = window["stride_y"], window["stride_x"]
        padding = window["pad_top"], window["pad_left"]
        return convolve_windows(src, weights, stride, padding) + bias

    def compute_shape(src: Shape, weights: Shape, bias: Shape, **window: int) -> Shape:
        return *_compute_plane_shape(src, weights, **window), *bias

    shapes = [
        [src, (1, *weights[1:]), src[3:]] if is_depthwise else [src, weights, weights[:1]]
        for src, weights in CONVOLUTION_SHAPES
    ]
    sweep = build_sweep(shapes, is_depthwise)

    def check_second_setting(operation: Operation) -> str | None:
        if operation.check(compute_reference, **(sweep | SECOND_SETTING)):
            return None
        return (
            f"only with {_format_setting(FIRST_SETTING)}. It is wrong with "
            f"{_format_setting(SECOND_SETTING)}. Use all four parameters."
        )

    return Exercise(
        name,
        f"{task} The check starts with {_format_setting(FIRST_SETTING)}.",
        compute_reference,
        kernel={
            "inputs": ["src", "weights", "bias"],
            "shape": compute_shape,
            "parameters": WINDOW_PARAMETERS,
            "outside": {"src": "zero"},
        },
        sweep={**sweep, **FIRST_SETTING},
        requirements=[check_second_setting],
        **fields,
    )


def _format_setting(setting: dict[str, int]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in setting.items())


EXERCISES = [
    Exercise(
        "add",
        "The inputs `p` and `q` have the same shape. Write their sum.",
        lambda p, q: p + q,
        kernel={"inputs": ["p", "q"]},
        sweep={"storages": ["buffer"]},
        hints=[
            "Each input has its own accessors: `p_read` and `q_read`.",
            "Read the work item's own texel from both.",
        ],
        worked="dst_write(b, y, x, d, s, p_read(b, y, x, d, s) + q_read(b, y, x, d, s));",
    ),
    Exercise(
        "global_average_pool",
        "`dst` has the shape `(B, 1, 1, C)`. Write the mean of each channel over all the pixels "
        "of `src`.",
        lambda src: src.mean(axis=(1, 2), keepdims=True, dtype="float64"),
        kernel={"shape": lambda src: (src[0], 1, 1, src[3])},
        # Dividing each term, or multiplying by a reciprocal, rounds differently.
        sweep={"storages": ["buffer"], "atol": 1e-3},
        rtol=1e-5,
        hints=[
            "`y` and `x` are always 0 here. Loop over `src_height()` rows and `src_width()` "
            "columns with variables of your own.",
            "Add the texels of slice `s` in a `float4`, and divide by the number of pixels.",
        ],
        worked="""
            float4 sum = 0;
            for (int row = 0; row < src_height(); row++)
                for (int column = 0; column < src_width(); column++)
                    sum += src_read(b, row, column, d, s);
            dst_write(b, 0, 0, d, s, sum / (src_height() * src_width()));
        """,
    ),
    _define_convolution(
        "depthwise_conv2d",
        "Write a depthwise convolution with a bias, for any window, stride and padding. "
        "`weights` has the shape `(1, H, W, C)`, and `bias` `(C,)`.",
        is_depthwise=True,
        hints=[
            "Start from `repair_depthwise` of lesson 15. Loop to `weights_height()` and "
            "`weights_width()`.",
            "The input's row is `y * stride_y + ky - pad_top`, and its column is alike.",
        ],
        worked="""
            float4 sum = bias_read(0, 0, 0, 0, s);
            for (int ky = 0; ky < weights_height(); ky++)
                for (int kx = 0; kx < weights_width(); kx++) {
                    int row = y * stride_y + ky - pad_top;
                    int column = x * stride_x + kx - pad_left;
                    sum += src_read(b, row, column, d, s) * weights_read(0, ky, kx, 0, s);
                }
            dst_write(b, y, x, d, s, sum);
        """,
    ),
    _define_convolution(
        "conv2d",
        "Write a convolution with a bias, for any window, stride and padding. "
        "`weights` has the shape `(O, H, W, I)`, and `bias` `(O,)`.",
        is_depthwise=False,
        hints=[
            "Start from `convolution_3x3` of lesson 11. The rows and columns are those of your "
            "`depthwise_conv2d`.",
            "Start the sum at `bias_read(0, 0, 0, 0, s)`, so that the bias is added once.",
        ],
        worked="""
            float4 sum = bias_read(0, 0, 0, 0, s);
            for (int ky = 0; ky < weights_height(); ky++)
                for (int kx = 0; kx < weights_width(); kx++) {
                    int row = y * stride_y + ky - pad_top;
                    int column = x * stride_x + kx - pad_left;
                    for (int i = 0; i < src_slices(); i++) {
                        float4 v = src_read(b, row, column, d, i);
                        sum = accumulate_block(sum, weights_block(s, ky, kx, 0, i), v);
                    }
                }
            dst_write(b, y, x, d, s, sum);
        """,
    ),
]
