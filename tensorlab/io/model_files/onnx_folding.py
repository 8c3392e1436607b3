"""Evaluate ONNX nodes that only prepare weights or compute shapes."""

from collections.abc import Callable

import numpy as np
import onnx

from ...layout.dtypes import Array
from .onnx_node import Node
from .onnx_quantization import read_quantization

# Each takes time in proportion to its output, whose size is checked first.
FOLDED_OPERATORS = frozenset(
    (
        *("Add", "Sub", "Mul", "Div", "Mod", "Neg", "Pow", "Sqrt", "Reciprocal", "Floor", "Ceil"),
        *("Min", "Max", "Equal", "Less", "Greater", "Not", "And", "Or", "Where", "ReduceProd"),
        *("Cast", "CastLike", "Concat", "Expand", "Flatten", "Gather", "Range", "Reshape"),
        *("Slice", "Squeeze", "Tile", "Transpose", "Unsqueeze", "Trilu"),
        *("QuantizeLinear", "DequantizeLinear"),
    )
)
CONSTANT_ATTRIBUTES = {
    "value": None,
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def fold_node(
    proto: onnx.NodeProto, node: Node, reserve_output: Callable[[], bool]
) -> Array | None:
    """Return the node's constant output, or None if it must run as a layer.

    `reserve_output` checks the output's size, and returns False if that is unknown.
    """
    attributes = node.attributes
    if node.operator == "Shape":
        axes = slice(attributes.get("start"), attributes.get("end"))
        return np.array(node[0].get_shape()[axes], np.int64)
    if any(tensor and tensor.values is None for tensor in node.operands):
        return None
    if node.operator == "Constant":
        for name in attributes.keys() & CONSTANT_ATTRIBUTES.keys():
            return np.asarray(attributes[name], CONSTANT_ATTRIBUTES[name])
    if node.operator == "Identity":
        return node[0].get_values()
    if node.operator == "ConstantOfShape" and reserve_output():
        value = attributes.get("value", np.float32(0))
        return np.broadcast_to(value.reshape(()), node[0].get_integers())
    if node.operator not in FOLDED_OPERATORS or not reserve_output():
        return None
    if node.operator == "DequantizeLinear" and not attributes.get("block_size"):
        return read_quantization(node, 1).dequantize(node[0].get_values())
    from onnx.reference import ReferenceEvaluator  # Slow to import, and most models never need it.

    feeds = {tensor.name: tensor.get_values() for tensor in node.operands if tensor}
    # The reference implementation of the quantization operators starts at opset 19.
    opset = max(node.opset, 19) if node.operator == "QuantizeLinear" else node.opset
    values = [onnx.helper.make_empty_tensor_value_info(name) for name in (*feeds, *node.outputs)]
    graph = onnx.helper.make_graph([proto], "constant", values[:-1], values[-1:])
    (output,) = ReferenceEvaluator(graph, opsets={"": opset}).run(None, feeds)
    return np.asarray(output)
