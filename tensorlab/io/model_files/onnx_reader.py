"""Read an .onnx file into a graph."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from ...errors import Error
from ...layout.axes import Shape
from ...layout.dtypes import Array, DType
from .builder import (
    MAX_LAYER_COUNT,
    MAX_TENSOR_COUNT,
    GraphBuilder,
    check_count,
    resolve_input_shapes,
)
from .definitions import require_supported
from .graph import Graph, UnsupportedError
from .onnx_folding import fold_node
from .onnx_node import Node
from .onnx_operators import define_layers
from .onnx_quantization import (
    attach_quantization,
    get_output_type,
    read_quantization,
    rewrite_as_float,
)

MAX_SHAPE_DATA_SIZE = 64  # Shape inference reads the values of constants up to this size.


def read_onnx(path: Path, input_shapes: Mapping[str, Sequence[int]]) -> Graph:
    try:
        model = onnx.load_model_from_string(path.read_bytes())
        return OnnxReader(path, model).read_graph(input_shapes)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise Error(str(error)) from error


class OnnxReader:
    """Reads nodes in order, so that shapes that are computed from other shapes become constants."""

    def __init__(self, path: Path, model: onnx.ModelProto) -> None:
        self.directory, self.graph = path.parent, model.graph
        check_count("nodes", len(self.graph.node), MAX_LAYER_COUNT)
        check_count("initializers", len(self.graph.initializer), MAX_TENSOR_COUNT)
        self.builder = GraphBuilder(path.name, "onnx")
        self.opsets = {
            normalize_domain(entry.domain): entry.version for entry in model.opset_import
        }
        if not self.opsets:
            raise Error("It has no opset_import, so it is truncated or not an ONNX model.")
        self.declared_types = {
            value.name: value.type for value in (*self.graph.value_info, *self.graph.output)
        }

    def read_graph(self, input_shapes: Mapping[str, Sequence[int]]) -> Graph:
        for initializer in self.graph.initializer:
            self.builder.add_constant(initializer.name, self._read_values(initializer))
        inputs = {v.name: v.type for v in self.graph.input if v.name not in self.builder.tensors}
        declared = {name: read_sizes(value_type) for name, value_type in inputs.items()}
        for name, shape in resolve_input_shapes(declared, input_shapes).items():
            self.builder.add_tensor(name, shape, read_dtype(inputs[name]))
        for proto in self.graph.node:
            self._read_node(proto)
        return self.builder.build_graph(list(inputs), [value.name for value in self.graph.output])

    def _read_values(self, tensor: onnx.TensorProto) -> Array:
        self.builder.reserve_weights(tensor.name, tuple(tensor.dims))
        # onnx refuses external data that is outside this directory, or behind a link.
        return numpy_helper.to_array(tensor, str(self.directory))

    def _read_node(self, proto: onnx.NodeProto) -> None:
        domain = normalize_domain(proto.domain)
        attributes = {
            attribute.name: self._read_values(attribute.t)
            if attribute.type == onnx.AttributeProto.TENSOR
            else helper.get_attribute_value(attribute)
            for attribute in proto.attribute
        }
        node = Node(
            operator=f"{domain}.{proto.op_type}" if domain else proto.op_type,
            operands=[self.builder.get_tensor(name) if name else None for name in proto.input],
            attributes=attributes,
            outputs=[name for name in proto.output if name],
            opset=self.opsets.get("", 0),
        )
        name = proto.name or next(iter(node.outputs), node.operator)
        try:
            if not self._fold_node(proto, node):
                self._add_layers(name, node)
        except UnsupportedError as error:
            for output, value_type in self._infer_types(proto, node).items():
                self.builder.add_tensor(output, read_shape(value_type), read_dtype(value_type))
            captured = [n for n in list_subgraph_inputs(proto) if n in self.builder.tensors]
            inputs = [*filter(None, proto.input), *captured]
            self.builder.add_unsupported_layer(
                name, node.operator, inputs, node.outputs, str(error)
            )
        except ValueError as error:
            raise Error(f"In the {node.operator} layer {name!r}: {error}") from error

    def _fold_node(self, proto: onnx.NodeProto, node: Node) -> bool:
        """Evaluate a node whose output does not depend on the model's inputs."""

        def reserve_output() -> bool:
            shape = read_shape(self._infer_types(proto, node)[node.outputs[0]])
            if shape is not None:
                self.builder.reserve_weights(node.outputs[0], shape)
            return shape is not None

        values = fold_node(proto, node, reserve_output)
        if values is None:
            return False
        self.builder.add_constant(node.outputs[0], values)
        if node.operator == "DequantizeLinear" and not node.attributes.get("block_size"):
            attach_quantization(self.builder, node[0], read_quantization(node, 1))
        return True

    def _add_layers(self, name: str, node: Node) -> None:
        definitions = define_layers(rewrite_as_float(self.builder, node))
        used_outputs = node.outputs[:1] if node.operator == "Dropout" else node.outputs
        require_supported(len(definitions) == len(used_outputs), f"the output {node.outputs[-1]!r}")
        for output_name, definition in zip(used_outputs, definitions, strict=True):
            dtype, quantization = get_output_type(node, definition)
            output = self.builder.add_tensor(output_name, definition.shape, dtype, quantization)
            self.builder.add_layer(name, node.operator, definition, output)
        if len(used_outputs) < len(node.outputs):  # At inference, Dropout's mask is all true.
            self.builder.add_constant(node.outputs[1], np.broadcast_to(True, node[0].get_shape()))

    def _infer_types(self, proto: onnx.NodeProto, node: Node) -> dict[str, onnx.TypeProto]:
        """Return the type of each output: from onnx's inference, else as the file declares it."""
        types = {name: self.declared_types.get(name, onnx.TypeProto()) for name in node.outputs}
        operands = [tensor for tensor in node.operands if tensor]
        domain = normalize_domain(proto.domain)
        if any(tensor.dtype.hasobject for tensor in operands):
            return types
        input_types = {
            tensor.name: helper.make_tensor_type_proto(
                helper.np_dtype_to_tensor_dtype(tensor.dtype), tensor.shape
            )
            for tensor in operands
        }
        input_data = {
            tensor.name: numpy_helper.from_array(tensor.values)
            for tensor in operands
            if tensor.values is not None and tensor.size <= MAX_SHAPE_DATA_SIZE
        }
        opset_imports = [helper.make_opsetid(*entry) for entry in self.opsets.items()]
        try:
            schema = onnx.defs.get_schema(proto.op_type, self.opsets.get(domain, 1), domain)
            inferred = onnx.shape_inference.infer_node_outputs(
                schema, proto, input_types, input_data, opset_imports=opset_imports
            )
        except (
            onnx.defs.SchemaError,
            onnx.shape_inference.InferenceError,
            onnx.checker.ValidationError,
        ):
            return types
        for name in types.keys() & inferred.keys():
            if read_shape(inferred[name]) is not None or read_shape(types[name]) is None:
                types[name] = inferred[name]
        return types


def normalize_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def read_dtype(value_type: onnx.TypeProto) -> DType:
    """Sequences, maps and outputs of unknown operators have no numeric dtype."""
    code = value_type.tensor_type.elem_type
    return helper.tensor_dtype_to_np_dtype(code) if code else np.dtype(object)


def read_sizes(value_type: onnx.TypeProto) -> list[int | str] | None:
    """Return a size or, where it is dynamic, a name for each axis."""
    if not value_type.tensor_type.HasField("shape"):
        return None
    return [
        size.dim_value
        if size.HasField("dim_value") and size.dim_value >= 0
        else size.dim_param or "?"
        for size in value_type.tensor_type.shape.dim
    ]


def read_shape(value_type: onnx.TypeProto) -> Shape | None:
    sizes = read_sizes(value_type)
    if sizes is None or any(isinstance(size, str) for size in sizes):
        return None
    return tuple(map(int, sizes))


def list_subgraph_inputs(proto: onnx.NodeProto) -> Iterator[str]:
    """Yield the names that the bodies of If, Loop and Scan read. They stay alive until then."""
    for attribute in proto.attribute:
        for inner in attribute.g.node:
            yield from inner.input
            yield from list_subgraph_inputs(inner)
