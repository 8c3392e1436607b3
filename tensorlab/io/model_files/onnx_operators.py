"""Translate ONNX operators into layer definitions."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx

from ...errors import Error
from . import definitions, onnx_spatial, spatial
from .definitions import Definition, normalize_axis, require_supported
from .graph import UnsupportedError
from .onnx_node import Node

MIN_OPSET = 7  # Earlier opsets broadcast by other rules.

# What the converters read, and what cannot affect a supported result. A later opset may add more.
KNOWN_ATTRIBUTES = frozenset(
    (
        *("auto_pad", "ceil_mode", "count_include_pad", "dilations", "group", "kernel_shape"),
        *("output_padding", "output_shape", "pads", "storage_order", "strides", "blocksize"),
        *("antialias", "coordinate_transformation_mode", "cubic_coeff_a", "exclude_outside"),
        *("extrapolation_value", "keep_aspect_ratio_policy", "mode", "nearest_mode", "scales"),
        *("alpha", "beta", "bias", "size", "min", "max", "value", "transA", "transB"),
        *("epsilon", "momentum", "spatial", "training_mode", "ratio", "seed"),
        *("allowzero", "axes", "axis", "ends", "keepdims", "noop_with_empty_axes", "num_outputs"),
        *("perm", "split", "starts", "to", "saturate", "round_mode"),
        *("block_size", "output_dtype", "channels_last", "opset"),
    )
)


def convert_gemm(node: Node) -> Definition:
    require_supported(not node.attributes.get("transA"), "transA=1")
    weights = node[1].get_real_values()
    if not node.attributes.get("transB"):
        weights = weights.T
    if (alpha := node.attributes.get("alpha", 1.0)) != 1:
        weights = weights * np.float32(alpha)
    if addend := node.get_optional(2):
        is_row = math.prod(addend.get_shape()[:-1]) == 1
        require_supported(is_row, f"a bias of shape {addend.shape}")
    beta = np.float32(node.attributes.get("beta", 1))
    bias = definitions.get_bias_values(addend, len(weights)) * beta
    return definitions.define_fully_connected(node[0], weights, bias, keeps_rank=True)


def convert_matmul(node: Node) -> Definition:
    require_supported(node[1].rank == 2, f"a second operand of shape {node[1].shape}")
    weights = node[1].get_real_values().T
    bias = definitions.get_bias_values(None, len(weights))
    return definitions.define_fully_connected(node[0], weights, bias, keeps_rank=True)


def convert_batch_normalization(node: Node) -> Definition:
    require_supported(not node.attributes.get("training_mode"), "training_mode=1")
    require_supported(node.attributes.get("spatial", 1), "spatial=0")
    gamma, beta, mean, variance = (node[index].get_real_values() for index in range(1, 5))
    scale = gamma / np.sqrt(variance + np.float32(node.attributes.get("epsilon", 1e-5)))
    weights = {"scale": scale, "bias": beta - mean * scale}
    if weights["bias"].shape != (node[0].sizes["C"],) or scale.shape != weights["bias"].shape:
        raise Error(f"The input shape {node[0].shape} does not match the scale {scale.shape}.")
    return Definition("batch_norm", [node[0]], node[0].get_shape(), weights=weights)


def convert_softmax(node: Node) -> Definition:
    if node.opset >= 13:
        return definitions.define_softmax(node[0], [node.attributes.get("axis", -1)])
    first_axis = normalize_axis(node.attributes.get("axis", 1), node[0].rank)
    return definitions.define_softmax(node[0], range(first_axis, node[0].rank))


def convert_reduce_mean(node: Node) -> Definition:
    axes = node.get_integers("axes", 1)
    if not axes and not node.attributes.get("noop_with_empty_axes"):
        axes = list(range(node[0].rank))
    keeps_rank = bool(node.attributes.get("keepdims", 1))
    return definitions.define_reduction("mean", node[0], axes, keeps_rank=keeps_rank)


def convert_reshape(node: Node) -> Definition:
    shape = node[1].get_integers()
    if not node.attributes.get("allowzero"):
        shape = [size or node[0].get_shape()[axis] for axis, size in enumerate(shape)]
    return definitions.define_reshape(node[0], shape)


def convert_flatten(node: Node) -> Definition:
    leading_sizes = node[0].get_shape()[: node.attributes.get("axis", 1)]
    return definitions.define_reshape(node[0], [math.prod(leading_sizes), -1])


def convert_identity(node: Node) -> Definition:
    return definitions.define_reshape(node[0], node[0].get_shape())


def convert_dropout(node: Node) -> Definition:
    require_supported(not node.get_float("training_mode", 2, 0), "training_mode=1")
    return convert_identity(node)


def convert_cast(node: Node) -> Definition:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(node.attributes["to"])
    is_supported = dtype.name in ("float32", "float16") and not node[0].quantization
    require_supported(is_supported, f"a cast of {node[0].dtype} to {dtype}")
    return convert_identity(node)


def convert_pad(node: Node) -> Definition:
    pads, rank = node.get_integers("pads", 1), node[0].rank
    axes = node.get_integers("axes", 3) or range(rank)
    before, after = [0] * rank, [0] * rank
    for axis, first, last in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        before[axis], after[axis] = first, last
    mode, value = node.get_text("mode", "constant"), node.get_float("value", 2, 0)
    return definitions.define_pad(node[0], before, after, mode, value)


def convert_slice(node: Node) -> Definition:
    starts, ends = node.get_integers("starts", 1), node.get_integers("ends", 2)
    axes = node.get_integers("axes", 3) or range(len(starts))
    steps = node.get_integers("steps", 4) or [1] * len(starts)
    slices = [slice(None)] * node[0].rank
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # With a negative step, ONNX clamps the start to index 0 where Python gives nothing.
        slices[axis] = slice(max(start, -node[0].get_shape()[axis]), end, step)
    return definitions.define_slice(node[0], slices)


def convert_split(node: Node) -> list[Definition]:
    axis, count = node.attributes.get("axis", 0), len(node.outputs)
    total = node[0].get_shape()[axis]
    size = math.ceil(total / count)
    sizes = node.get_integers("split", 1) or [*[size] * (count - 1), total - size * (count - 1)]
    return definitions.define_split(node[0], axis, sizes)


def convert_elementwise(layer_type: str, node: Node) -> Definition:
    return definitions.define_elementwise(layer_type, node.get_operands())


def convert_unary(layer_type: str, node: Node, **defaults: float) -> Definition:
    attributes = {name: node.attributes.get(name, value) for name, value in defaults.items()}
    return definitions.define_unary(layer_type, node[0], **attributes)


CONVERTERS: dict[str, Callable[[Node], Definition]] = {
    "Conv": onnx_spatial.convert_convolution,
    "ConvTranspose": onnx_spatial.convert_transposed_convolution,
    "MaxPool": partial(onnx_spatial.convert_pooling, "max_pool2d"),
    "AveragePool": partial(onnx_spatial.convert_pooling, "average_pool2d"),
    "GlobalMaxPool": onnx_spatial.convert_global_max_pooling,
    "GlobalAveragePool": lambda node: definitions.define_reduction(
        "mean", node[0], range(2, node[0].rank), keeps_rank=True
    ),
    "Resize": onnx_spatial.convert_resize,
    "Upsample": onnx_spatial.convert_resize,
    "DepthToSpace": lambda node: spatial.define_depth_to_space(
        node[0], node.attributes["blocksize"], channels_first=node.get_text("mode", "") == "CRD"
    ),
    "Gemm": convert_gemm,
    "MatMul": convert_matmul,
    "BatchNormalization": convert_batch_normalization,
    "LRN": partial(convert_unary, "local_response_norm", size=1, alpha=1e-4, beta=0.75, bias=1.0),
    "Add": partial(convert_elementwise, "add"),
    "Sum": partial(convert_elementwise, "add"),
    "Sub": partial(convert_elementwise, "sub"),
    "Mul": partial(convert_elementwise, "mul"),
    "Div": partial(convert_elementwise, "div"),
    "Max": partial(convert_elementwise, "maximum"),
    "Min": partial(convert_elementwise, "minimum"),
    "PRelu": partial(convert_elementwise, "prelu"),
    "Relu": lambda node: definitions.define_clip(node[0], 0),
    "Clip": lambda node: definitions.define_clip(
        node[0], node.get_float("min", 1, -math.inf), node.get_float("max", 2, math.inf)
    ),
    "LeakyRelu": partial(convert_unary, "leaky_relu", alpha=0.01),
    "Sigmoid": partial(convert_unary, "sigmoid"),
    "Tanh": partial(convert_unary, "tanh"),
    "HardSwish": partial(convert_unary, "hard_swish"),
    "HardSigmoid": partial(convert_unary, "hard_sigmoid", alpha=0.2, beta=0.5),
    "Softmax": convert_softmax,
    "ReduceMean": convert_reduce_mean,
    "Concat": lambda node: definitions.define_concat(node.get_operands(), node.attributes["axis"]),
    "Reshape": convert_reshape,
    "Flatten": convert_flatten,
    "Squeeze": lambda node: definitions.define_squeeze(node[0], node.get_integers("axes", 1)),
    "Unsqueeze": lambda node: definitions.define_unsqueeze(node[0], node.get_integers("axes", 1)),
    "Identity": convert_identity,
    "Dropout": convert_dropout,
    "Cast": convert_cast,
    "Transpose": lambda node: definitions.define_transpose(
        node[0], node.attributes.get("perm", range(node[0].rank)[::-1])
    ),
    "Pad": convert_pad,
    "Slice": convert_slice,
    "QuantizeLinear": partial(convert_unary, "quantize"),
    "DequantizeLinear": partial(convert_unary, "dequantize"),
}


def define_layers(node: Node) -> list[Definition]:
    """Return a definition for each output of `node`."""
    if node.operator not in (*CONVERTERS, "Split"):
        raise UnsupportedError("the operator has no kernel")
    require_supported(node.opset >= MIN_OPSET, f"opset {node.opset}")
    for name in node.attributes:
        require_supported(name in KNOWN_ATTRIBUTES, f"the attribute {name!r}")
    if node.operator == "Split":
        return convert_split(node)
    return [CONVERTERS[node.operator](node)]
