"""Turn each type of layer into steps."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..io.model_files.graph import Graph, Layer, ModelTensor
from ..layout.axes import AXES
from ..layout.dtypes import Array
from .steps import (
    NO_ACTIVATION,
    LayerLowering,
    Operand,
    Step,
    compute_strides,
    describe_tensor,
    get_reshape_parameters,
    make_constant,
)


def lower_layer(graph: Graph, layer: Layer) -> list[Step]:
    """Return the steps of `layer`, the last of which writes its output."""
    lowering = LayerLowering(graph, layer)
    result = LOWERINGS.get(layer.type, lower_unary)(lowering)
    is_clipped = any("low" in step.parameters for step in lowering.steps)
    if layer.attributes.get("activation") == "tanh":
        result = lowering.add_step("tanh", [result], result.shape)
    elif "activation" in layer.attributes and not is_clipped:
        result = lowering.add_step("clip", [result], result.shape, **lowering.get_activation())
    if lowering.output.quantization and layer.type != "quantize":
        parameters = get_quantize_parameters(lowering.output)
        result = lowering.add_step("quantize", [result], result.shape, **parameters)
    lowering.add_reshape(result, lowering.shape)
    *steps, last = lowering.steps
    return [*steps, replace(last, output=describe_tensor(graph, lowering.output))]


def get_quantize_parameters(tensor: ModelTensor) -> dict[str, Any]:
    assert tensor.quantization is not None
    zero_point, limits = tensor.quantization.zero_point.item(), np.iinfo(tensor.dtype)
    return {
        "scale": tensor.quantization.scale.item(),
        "min_steps": float(limits.min - zero_point),
        "max_steps": float(limits.max - zero_point),
        "rounds_half_to_even": int(tensor.quantization.rounds_half_to_even),
    }


def get_window_parameters(layer: Layer) -> dict[str, int]:
    names = {
        "kernel_size": ("kernel_height", "kernel_width"),
        "stride": ("stride_y", "stride_x"),
        "dilation": ("dilation_y", "dilation_x"),
        "padding_before": ("pad_top", "pad_left"),
        "padding_after": ("pad_bottom", "pad_right"),
    }
    return {
        name: value
        for attribute, pair in names.items()
        for name, value in zip(pair, layer.attributes[attribute], strict=True)
    }


def lower_unary(lowering: LayerLowering) -> Operand:
    layer = lowering.layer
    kernel = {"relu": "clip", "dequantize": "copy"}.get(layer.type, layer.type)
    inputs = [*lowering.inputs, *(make_constant(v, "C") for v in layer.weights.values())]
    parameters = layer.attributes
    if layer.type == "quantize":
        parameters = get_quantize_parameters(lowering.output)
    return lowering.add_main_step(kernel, inputs, lowering.shape, **parameters)


def lower_elementwise(lowering: LayerLowering) -> Operand:
    """Combine two operands at a time, after giving each the output's rank."""
    rank, kernel = len(lowering.shape), lowering.layer.type
    result, *others = (
        lowering.add_reshape(operand, (1,) * (rank - len(operand.shape)) + operand.shape)
        for operand in lowering.inputs
    )
    for index, other in enumerate(others, 1):
        activation = lowering.get_activation() if index == len(others) else NO_ACTIVATION
        parameters = activation if kernel == "add" else {}
        result = lowering.add_main_step(kernel, [result, other], lowering.shape, **parameters)
    return result


def lower_convolution(lowering: LayerLowering) -> Operand:
    layer, source, shape = lowering.layer, lowering.inputs[0], lowering.shape
    values = layer.weights["weights"]
    parameters: dict[str, Any] = dict(lowering.get_activation())
    if layer.type == "fully_connected":
        output_count, input_count = len(values), values.shape[3]
        row_count = math.prod(source.shape) // input_count
        source = lowering.add_reshape(source, (row_count, input_count))
        shape = (row_count, output_count)
    else:
        parameters |= get_window_parameters(layer)
    if layer.type == "conv2d":
        parameters["has_padding"] = int(parameters["pad_left"] + parameters["pad_right"] > 0)
    if layer.type == "depthwise_conv2d":
        weights = make_constant(values.swapaxes(0, 3), "OHWI", "litert_depthwise")
    elif layer.type == "grouped_conv2d":
        weights = make_constant(values.swapaxes(0, 3), "BHWC", "nchw4")
    else:
        weights = make_constant(values, "OHWI", "litert_i4o4")
    inputs = [source, weights, make_constant(layer.weights["bias"], "C"), *lowering.inputs[1:]]
    return lowering.add_main_step(layer.type, inputs, shape, **parameters)


def lower_pooling(lowering: LayerLowering) -> Operand:
    layer = lowering.layer
    parameters = get_window_parameters(layer)
    if layer.type == "average_pool2d":
        parameters["counts_padding"] = int(layer.attributes.get("counts_padding", False))
    return lowering.add_main_step(layer.type, lowering.inputs, lowering.shape, **parameters)


def lower_mean(lowering: LayerLowering) -> Operand:
    axes, sizes = lowering.layer.attributes["axes"], enumerate(lowering.inputs[0].shape)
    shape = tuple(1 if axis in axes else size for axis, size in sizes)
    return lowering.add_main_step("mean", lowering.inputs, shape)


def lower_softmax(lowering: LayerLowering) -> Operand:
    attributes, source = lowering.layer.attributes, lowering.inputs[0]
    sizes = [size if axis in attributes["axes"] else 1 for axis, size in enumerate(source.shape)]
    parameters = {"counts": source.order_by_axis(sizes, 1), "beta": attributes["beta"]}
    return lowering.add_main_step("softmax", [source], lowering.shape, **parameters)


def lower_reshape(lowering: LayerLowering) -> Operand:
    """Reshape, transpose and slice differ only in how they walk the source's flat index."""
    attributes, source = lowering.layer.attributes, lowering.inputs[0]
    strides, shape, start = compute_strides(source.shape), lowering.shape, 0
    if "permutation" in attributes:
        steps = [strides[axis] for axis in attributes["permutation"]]
    elif attributes.get("ranges"):
        axes = list(zip(attributes["ranges"], strides, strict=True))
        shape = tuple(len(indices) for indices, _ in axes)
        start = sum(indices.start * stride for indices, stride in axes)
        steps = [indices.step * stride if len(indices) > 1 else 0 for indices, stride in axes]
    else:
        steps = compute_strides(shape)
    parameters = get_reshape_parameters(source, lowering.make_temporary(shape), steps, start)
    return lowering.add_main_step("reshape", [source], shape, **parameters)


def lower_concat(lowering: LayerLowering) -> Operand:
    axis = lowering.layer.attributes["axis"]
    result, *others = lowering.inputs
    for other in others:
        starts, shape = [0] * len(result.shape), list(result.shape)
        starts[axis] = result.shape[axis]
        shape[axis] += other.shape[axis]
        result = lowering.add_main_step(
            "concat", [result, other], tuple(shape), starts=result.order_by_axis(starts, 0)
        )
    return result


def add_gather(lowering: LayerLowering, indices_by_axis: Mapping[str, Array]) -> Operand:
    table = np.tile(np.arange(max(lowering.shape), dtype=np.int32), (len(AXES), 1))
    for axis, indices in indices_by_axis.items():
        table[AXES.index(axis), : len(indices)] = indices
    inputs = [lowering.inputs[0], make_constant(table, "BC")]
    return lowering.add_main_step("gather", inputs, lowering.shape)


def lower_pad(lowering: LayerLowering) -> Operand:
    attributes, source = lowering.layer.attributes, lowering.inputs[0]
    if attributes["mode"] == "constant":
        before, value = source.order_by_axis(attributes["before"], 0), attributes["value"]
        return lowering.add_main_step("pad", [source], lowering.shape, before=before, value=value)
    axes = zip(source.layout, source.shape, attributes["before"], attributes["after"], strict=True)
    indices = {
        axis: np.pad(np.arange(size), (before, after), attributes["mode"])
        for axis, size, before, after in axes
    }
    return add_gather(lowering, indices)


def lower_nearest_resize(lowering: LayerLowering) -> Operand:
    tables = lowering.layer.weights
    return add_gather(lowering, {"H": tables["rows"], "W": tables["columns"]})


def lower_bilinear_resize(lowering: LayerLowering) -> Operand:
    parameters = {
        f"{name}_{axis}": value
        for name in ("scale", "offset")
        for axis, value in zip("yx", lowering.layer.attributes[name], strict=True)
    }
    return lowering.add_main_step("resize_bilinear", lowering.inputs, lowering.shape, **parameters)


LOWERINGS: dict[str, Callable[[LayerLowering], Operand]] = {
    **dict.fromkeys(("add", "sub", "mul", "div", "maximum", "minimum", "prelu"), lower_elementwise),
    **dict.fromkeys(("conv2d", "depthwise_conv2d", "grouped_conv2d"), lower_convolution),
    **dict.fromkeys(("transposed_conv2d", "fully_connected"), lower_convolution),
    **dict.fromkeys(("max_pool2d", "average_pool2d"), lower_pooling),
    **dict.fromkeys(("reshape", "transpose", "slice"), lower_reshape),
    "mean": lower_mean,
    "softmax": lower_softmax,
    "concat": lower_concat,
    "pad": lower_pad,
    "resize_nearest": lower_nearest_resize,
    "resize_bilinear": lower_bilinear_resize,
}
