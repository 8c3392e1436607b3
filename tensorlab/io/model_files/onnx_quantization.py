"""Rewrite ONNX's integer operators as float operators on tensors that carry a quantization.

That is how a .tflite file describes them, so the rest of the code has one form to handle.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import onnx

from ...layout.dtypes import DType
from .builder import COPYING_TYPES, GraphBuilder
from .definitions import Definition, require_supported
from .graph import ModelTensor, Quantization
from .onnx_node import Node


class IntegerOperator(NamedTuple):
    """The positions of an operator's inputs. A tensor is followed by its scale and zero point."""

    float_operator: str
    tensors: tuple[int, ...]
    output_scale: int
    bias: int | None = None


INTEGER_OPERATORS = {
    "QLinearConv": IntegerOperator("Conv", (0, 3), output_scale=6, bias=8),
    "QLinearMatMul": IntegerOperator("MatMul", (0, 3), output_scale=6),
    "com.microsoft.QGemm": IntegerOperator("Gemm", (0, 3), output_scale=7, bias=6),
    "com.microsoft.QLinearAdd": IntegerOperator("Add", (0, 3), output_scale=6),
    "com.microsoft.QLinearMul": IntegerOperator("Mul", (0, 3), output_scale=6),
    "com.microsoft.QLinearSigmoid": IntegerOperator("Sigmoid", (0,), output_scale=3),
    "com.microsoft.QLinearAveragePool": IntegerOperator("AveragePool", (0,), output_scale=3),
    "com.microsoft.QLinearGlobalAveragePool": IntegerOperator("GlobalAveragePool", (0,), 3),
    "com.microsoft.QLinearSoftmax": IntegerOperator("Softmax", (0,), output_scale=3),
}


def read_quantization(node: Node, scale_index: int, default_axis: int = 1) -> Quantization:
    """Read the scale at input `scale_index` and the zero point that follows it."""
    require_supported(not node.attributes.get("block_size"), "blocked quantization of activations")
    scale = node[scale_index].get_real_values().reshape(-1)
    zero_tensor = node.get_optional(scale_index + 1)
    zero_point = zero_tensor.get_values().reshape(-1) if zero_tensor else np.zeros(1)
    axis = node.attributes.get("axis", default_axis)
    return Quantization(scale, zero_point.astype(np.int64), axis, rounds_half_to_even=True)


def attach_quantization(
    builder: GraphBuilder, tensor: ModelTensor, quantization: Quantization
) -> ModelTensor:
    """ONNX gives a quantization with each use of a tensor. The device needs one for all uses."""
    if tensor.values is None and tensor.quantization:
        is_same = np.array_equal(tensor.quantization.scale, quantization.scale)
        is_same &= np.array_equal(tensor.quantization.zero_point, quantization.zero_point)
        require_supported(is_same, f"a second quantization of {tensor.name!r}")
    elif tensor.values is None:
        runnable = (layer for layer in builder.layers.values() if not layer.unsupported_reason)
        is_used = any(tensor.name in (*layer.inputs, *layer.outputs) for layer in runnable)
        require_supported(not is_used, f"dequantizing the plain integers {tensor.name!r}")
    elif tensor.quantization and tensor.quantization is not quantization:
        # A constant that is shared between two scales gets a second name.
        name = f"{tensor.name}#{len(builder.tensors)}"
        return builder.add_constant(name, tensor.values, quantization)
    builder.tensors[tensor.name] = replace(tensor, quantization=quantization)
    return builder.tensors[tensor.name]


def rewrite_as_float(builder: GraphBuilder, node: Node) -> Node:
    """Return the equivalent of `node` on real values."""
    if node.operator == "DequantizeLinear":
        source = attach_quantization(builder, node[0], read_quantization(node, 1))
        return replace(node, operands=[source])
    if node.operator not in INTEGER_OPERATORS:
        return node
    positions = INTEGER_OPERATORS[node.operator]
    require_supported(not node.attributes.get("channels_last"), "channels_last=1")
    has_outputs_first = positions.float_operator == "Conv" or node.attributes.get("transB")
    axis = 0 if has_outputs_first else -1
    operands: list[ModelTensor | None] = [
        attach_quantization(builder, node[index], read_quantization(node, index + 1, axis))
        for index in positions.tensors
    ]
    if positions.bias and (bias := node.get_optional(positions.bias)):
        scale = np.ravel(node[1].get_real_values() * node[4].get_real_values())
        scale *= node.attributes.get("alpha", 1.0)
        operands.append(replace(bias, quantization=Quantization(scale, np.zeros(1), axis=-1)))
    opset = node.attributes.get("opset", node.opset)
    return replace(node, operator=positions.float_operator, operands=operands, opset=opset)


def get_output_type(node: Node, definition: Definition) -> tuple[DType, Quantization | None]:
    """Return the dtype and quantization of the output of `node`, as the file gives the node."""
    source = definition.inputs[0]
    if node.operator in INTEGER_OPERATORS:
        index = INTEGER_OPERATORS[node.operator].output_scale
        if node.get_optional(index) is None:
            return np.dtype("float32"), None
        return (node.get_optional(index + 1) or source).dtype, read_quantization(node, index)
    match node.operator:
        case "QuantizeLinear":
            code = node.attributes.get("output_dtype") or onnx.TensorProto.UINT8
            default = onnx.helper.tensor_dtype_to_np_dtype(code)
            return node[2].dtype if node.get_optional(2) else default, read_quantization(node, 1)
        case "DequantizeLinear":
            return node[1].dtype, None
        case "Cast":
            return onnx.helper.tensor_dtype_to_np_dtype(node.attributes["to"]), None
    return source.dtype, source.quantization if definition.type in COPYING_TYPES else None
