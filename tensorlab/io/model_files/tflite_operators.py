"""Translate TensorFlow Lite operators into layer definitions."""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import tflite

from ...layout.axes import Shape
from ...layout.dtypes import Array
from . import definitions, spatial
from .definitions import Definition, Operands, require_supported
from .graph import ModelTensor, UnsupportedError
from .spatial import Window
from .tflite_constants import read_integers

Activation = tflite.ActivationFunctionType
ACTIVATION_RANGES = {
    Activation.RELU: (0.0, math.inf),
    Activation.RELU_N1_TO_1: (-1.0, 1.0),
    Activation.RELU6: (0.0, 6.0),
}
EMPTY_TABLE = bytes([4, 0, 4, 0, 4, 0, 0, 0])  # A vtable with no fields, then a table that uses it.


@dataclass(frozen=True)
class Operator(Operands):
    """One entry of the file's operator list."""

    name: str
    options_table: Any
    custom_options: bytes
    output_shapes: list[Shape]

    def read_options(self, options_class: Any) -> Any:
        """Return the options, which have the schema's defaults if the file omits them."""
        options = options_class()
        if self.options_table:
            options.Init(self.options_table.Bytes, self.options_table.Pos)
        else:
            options.Init(EMPTY_TABLE, 4)
        return options


def fuse_activation(definition: Definition, options: Any) -> Definition:
    code = options.FusedActivationFunction()
    if code == Activation.NONE:
        return definition
    require_supported(code in (*ACTIVATION_RANGES, Activation.TANH), f"fused activation {code}")
    activation = ACTIVATION_RANGES.get(code, "tanh")
    return replace(definition, attributes=definition.attributes | {"activation": activation})


def read_window(source: ModelTensor, options: Any, size: Shape, dilation: Shape = (1, 1)) -> Window:
    window = Window(size, (options.StrideH(), options.StrideW()), dilation)
    return window.pad_to_same(source) if options.Padding() == tflite.Padding.SAME else window


def convert_convolution(operator: Operator) -> Definition:
    weights = operator[1].get_real_values()
    if operator.name == "CONV_2D":
        options = operator.read_options(tflite.Conv2DOptions)
    else:
        options = operator.read_options(tflite.DepthwiseConv2DOptions)
        weights = weights.transpose(3, 1, 2, 0)
    dilation = options.DilationHFactor(), options.DilationWFactor()
    window = read_window(operator[0], options, weights.shape[1:3], dilation)
    definition = spatial.define_convolution(operator[0], weights, operator.get_optional(2), window)
    return fuse_activation(definition, options)


def convert_transposed_convolution(operator: Operator) -> Definition:
    options = operator.read_options(tflite.TransposeConvOptions)
    shape, weights = tuple(operator[0].get_integers()), operator[1].get_real_values()
    window = read_window(replace(operator[2], shape=shape), options, weights.shape[1:3])
    definition = spatial.define_transposed_convolution(
        operator[2], weights, operator.get_optional(3), window, shape[1:3]
    )
    return fuse_activation(definition, options)


def convert_mediapipe_transposed_convolution(operator: Operator) -> Definition:
    padding, stride_x, stride_y = struct.unpack_from("<3i", operator.custom_options)
    weights = operator[1].get_real_values()
    window = Window(weights.shape[1:3], (stride_y, stride_x))
    # When windows do not overlap, every padding mode gives the same result.
    require_supported(window.kernel_size == window.stride, f"padding {padding} with {window}")
    height, width = spatial.get_image_size(operator[0])
    size = height * stride_y, width * stride_x
    return spatial.define_transposed_convolution(operator[0], weights, operator[2], window, size)


def convert_pooling(layer_type: str, operator: Operator) -> Definition:
    options = operator.read_options(tflite.Pool2DOptions)
    window = read_window(operator[0], options, (options.FilterHeight(), options.FilterWidth()))
    return fuse_activation(spatial.define_pooling(layer_type, operator[0], window), options)


def convert_fully_connected(operator: Operator) -> Definition:
    options = operator.read_options(tflite.FullyConnectedOptions)
    require_supported(options.WeightsFormat() == 0, "a shuffled weights format")
    weights = operator[1].get_real_values()
    bias = definitions.get_bias_values(operator.get_optional(2), len(weights))
    definition = definitions.define_fully_connected(
        operator[0], weights, bias, keeps_rank=options.KeepNumDims()
    )
    return fuse_activation(definition, options)


def convert_binary(layer_type: str, options_class: Any, operator: Operator) -> Definition:
    definition = definitions.define_elementwise(layer_type, [operator[0], operator[1]])
    if options_class is None:
        return definition
    return fuse_activation(definition, operator.read_options(options_class))


def convert_concatenation(operator: Operator) -> Definition:
    options = operator.read_options(tflite.ConcatenationOptions)
    definition = definitions.define_concat(operator.get_operands(), options.Axis())
    return fuse_activation(definition, options)


def convert_reshape(operator: Operator) -> Definition:
    shape_tensor = operator.get_optional(1)
    if shape_tensor and shape_tensor.rank == 1:
        return definitions.define_reshape(operator[0], shape_tensor.get_integers())
    shape = read_integers(operator.read_options(tflite.ReshapeOptions).NewShapeAsNumpy())
    return definitions.define_reshape(operator[0], shape or operator.output_shapes[0])


def convert_pad(operator: Operator) -> Definition:
    sides, mode = operator[1].get_integers(), "constant"
    if operator.name == "MIRROR_PAD":
        mode = "symmetric" if operator.read_options(tflite.MirrorPadOptions).Mode() else "reflect"
    value = operator[2].get_real_values().item() if operator.get_optional(2) else 0.0
    return definitions.define_pad(operator[0], sides[::2], sides[1::2], mode, value)


def read_strided_slice(operator: Operator) -> tuple[list[slice], list[int]]:
    """Return a slice for each axis, and the axes that are dropped."""
    options = operator.read_options(tflite.StridedSliceOptions)
    is_plain = not (options.EllipsisMask() or options.NewAxisMask() or options.Offset())
    require_supported(is_plain, "ellipsis_mask, new_axis_mask or offset")
    slices, dropped_axes = [slice(None)] * operator[0].rank, []
    bounds = zip(*(operator[index].get_integers() for index in (1, 2, 3)), strict=True)
    for axis, (begin, end, stride) in enumerate(bounds):
        start = None if options.BeginMask() >> axis & 1 else begin
        stop = None if options.EndMask() >> axis & 1 else end
        slices[axis] = slice(start, stop, stride)
        if options.ShrinkAxisMask() >> axis & 1:
            slices[axis] = slice(start, (start or 0) + 1 or None)
            dropped_axes.append(axis)
    return slices, dropped_axes


def convert_slice(operator: Operator) -> Definition:
    bounds = zip(operator[1].get_integers(), operator[2].get_integers(), strict=True)
    slices = [slice(begin, None if size == -1 else begin + size) for begin, size in bounds]
    return definitions.define_slice(operator[0], slices)


def convert_resize(operator: Operator) -> Definition:
    is_bilinear = operator.name == "RESIZE_BILINEAR"
    options = operator.read_options(
        tflite.ResizeBilinearOptions if is_bilinear else tflite.ResizeNearestNeighborOptions
    )
    size = tuple(operator[1].get_integers())
    spatial.check_resized_size(size)
    scales = [
        np.float32((old - 1) / (new - 1) if options.AlignCorners() and new > 1 else old / new)
        for old, new in zip(spatial.get_image_size(operator[0]), size, strict=True)
    ]
    center = 0.5 if options.HalfPixelCenters() else 0.0
    if is_bilinear:
        offsets = [center * float(scale) - center for scale in scales]
        return spatial.define_bilinear_resize(operator[0], size, list(map(float, scales)), offsets)
    rounding = 0.5 if options.AlignCorners() else 0.0
    rows, columns = (
        np.floor((np.arange(count, dtype=np.float32) + center) * scale + rounding)
        for count, scale in zip(size, scales, strict=True)
    )
    return spatial.define_nearest_resize(operator[0], rows, columns)


def convert_reduction(layer_type: str, operator: Operator) -> Definition:
    keeps_rank = operator.read_options(tflite.ReducerOptions).KeepDims()
    axes = operator[1].get_integers()
    return definitions.define_reduction(layer_type, operator[0], axes, keeps_rank=keeps_rank)


def convert_unary(layer_type: str, operator: Operator) -> Definition:
    return definitions.define_unary(layer_type, operator[0])


CONVERTERS: dict[str, Callable[[Operator], Definition]] = {
    "CONV_2D": convert_convolution,
    "DEPTHWISE_CONV_2D": convert_convolution,
    "TRANSPOSE_CONV": convert_transposed_convolution,
    "Convolution2DTransposeBias": convert_mediapipe_transposed_convolution,
    "FULLY_CONNECTED": convert_fully_connected,
    "MAX_POOL_2D": partial(convert_pooling, "max_pool2d"),
    "AVERAGE_POOL_2D": partial(convert_pooling, "average_pool2d"),
    "ADD": partial(convert_binary, "add", tflite.AddOptions),
    "SUB": partial(convert_binary, "sub", tflite.SubOptions),
    "MUL": partial(convert_binary, "mul", tflite.MulOptions),
    "DIV": partial(convert_binary, "div", tflite.DivOptions),
    "MAXIMUM": partial(convert_binary, "maximum", None),
    "MINIMUM": partial(convert_binary, "minimum", None),
    "PRELU": partial(convert_binary, "prelu", None),
    "RELU": lambda op: definitions.define_clip(op[0], 0),
    "RELU6": lambda op: definitions.define_clip(op[0], 0, 6),
    "RELU_N1_TO_1": lambda op: definitions.define_clip(op[0], -1, 1),
    "RELU_0_TO_1": lambda op: definitions.define_clip(op[0], 0, 1),
    "LEAKY_RELU": lambda op: definitions.define_unary(
        "leaky_relu", op[0], alpha=op.read_options(tflite.LeakyReluOptions).Alpha()
    ),
    "LOGISTIC": partial(convert_unary, "sigmoid"),
    "TANH": partial(convert_unary, "tanh"),
    "HARD_SWISH": partial(convert_unary, "hard_swish"),
    "SOFTMAX": lambda op: definitions.define_softmax(
        op[0], [-1], op.read_options(tflite.SoftmaxOptions).Beta()
    ),
    "MEAN": partial(convert_reduction, "mean"),
    "CONCATENATION": convert_concatenation,
    "RESHAPE": convert_reshape,
    "SQUEEZE": lambda op: definitions.define_squeeze(
        op[0], read_integers(op.read_options(tflite.SqueezeOptions).SqueezeDimsAsNumpy())
    ),
    "EXPAND_DIMS": lambda op: definitions.define_unsqueeze(op[0], op[1].get_integers()),
    "TRANSPOSE": lambda op: definitions.define_transpose(op[0], op[1].get_integers()),
    "PAD": convert_pad,
    "PADV2": convert_pad,
    "MIRROR_PAD": convert_pad,
    "STRIDED_SLICE": lambda op: definitions.define_slice(op[0], *read_strided_slice(op)),
    "SLICE": convert_slice,
    "RESIZE_BILINEAR": convert_resize,
    "RESIZE_NEAREST_NEIGHBOR": convert_resize,
    "DEPTH_TO_SPACE": lambda op: spatial.define_depth_to_space(
        op[0], op.read_options(tflite.DepthToSpaceOptions).BlockSize()
    ),
    "QUANTIZE": partial(convert_unary, "quantize"),
    "DEQUANTIZE": partial(convert_unary, "dequantize"),
}


def define_layers(operator: Operator) -> list[Definition]:
    """Return a definition for each output of `operator`."""
    if operator.name == "SPLIT":
        axis, count = operator[0].get_integers()[0], len(operator.output_shapes)
        sizes = [operator[1].get_shape()[axis] // count] * count
        return definitions.define_split(operator[1], axis, sizes)
    if operator.name not in CONVERTERS:
        raise UnsupportedError("the operator has no kernel")
    return [CONVERTERS[operator.name](operator)]


def fold_operator(operator: Operator) -> Array | None:
    """Return the output of an operator that only unpacks weights or computes a shape."""
    if operator.name == "SHAPE":
        return np.array(operator[0].get_shape(), np.int32)
    if not all(tensor and tensor.values is not None for tensor in operator.operands):
        return None
    match operator.name:
        case "DENSIFY":
            return operator[0].get_values()
        case "DEQUANTIZE":
            return operator[0].get_real_values()
        case "STRIDED_SLICE":
            slices, dropped_axes = read_strided_slice(operator)
            return operator[0].get_values()[tuple(slices)].squeeze(tuple(dropped_axes))
        case "PACK" if operator[0].rank == 0:
            return np.stack([tensor.get_values() for tensor in operator.get_operands()])
    return None
