"""Read a .tflite file into a graph."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tflite

from ...errors import Error
from ...layout.axes import Shape
from .builder import (
    MAX_LAYER_COUNT,
    MAX_TENSOR_COUNT,
    GraphBuilder,
    check_count,
    resolve_input_shapes,
)
from .graph import Graph, ModelTensor, UnsupportedError
from .tflite_constants import (
    decode_values,
    read_buffer,
    read_dtype,
    read_integers,
    read_quantization,
    read_vector,
)
from .tflite_operators import Operator, define_layers, fold_operator


def read_tflite(path: Path, input_shapes: Mapping[str, Sequence[int]]) -> Graph:
    file_bytes = path.read_bytes()
    if file_bytes[4:8] != b"TFL3":
        raise Error("It lacks the TFL3 identifier of a TensorFlow Lite file.")
    return TfliteReader(path.name, file_bytes).read_graph(input_shapes)


class TfliteReader:
    """Reads the first subgraph. The others are the bodies of control flow operators."""

    def __init__(self, name: str, file_bytes: bytes) -> None:
        self.file_bytes = file_bytes
        self.model = tflite.Model.GetRootAs(file_bytes)
        self.subgraph = self.model.Subgraphs(0)
        check_count("tensors", self.subgraph.TensorsLength(), MAX_TENSOR_COUNT)
        check_count("operators", self.subgraph.OperatorsLength(), MAX_LAYER_COUNT)
        self.builder = GraphBuilder(name, "tflite")
        self.tables = [self.subgraph.Tensors(i) for i in range(self.subgraph.TensorsLength())]
        self.names = make_tensor_names(self.tables)
        self.unsupported_tensors: dict[str, str] = {}  # The reason, by name.
        self.is_resized = False

    def read_graph(self, input_shapes: Mapping[str, Sequence[int]]) -> Graph:
        input_indices = read_integers(self.subgraph.InputsAsNumpy())
        declared = {self.names[i]: self._read_signature(i) for i in input_indices}
        shapes = resolve_input_shapes(declared, input_shapes)
        for index in input_indices:
            self._add_activation(index, shapes[self.names[index]])
            self.is_resized |= shapes[self.names[index]] != self._read_shape(index)
        for index in range(self.subgraph.OperatorsLength()):
            self._read_operator(self.subgraph.Operators(index))
        output_indices = read_integers(self.subgraph.OutputsAsNumpy())
        outputs = [self._get_tensor(index).name for index in output_indices]
        return self.builder.build_graph(list(shapes), outputs)

    def _read_shape(self, index: int) -> Shape:
        return read_integers(self.tables[index].ShapeAsNumpy())

    def _read_signature(self, index: int) -> list[int | str]:
        sizes = read_integers(self.tables[index].ShapeSignatureAsNumpy()) or self._read_shape(index)
        return ["?" if size == -1 else size for size in sizes]

    def _add_activation(self, index: int, shape: Shape | None) -> ModelTensor:
        table = self.tables[index]
        return self.builder.add_tensor(
            self.names[index], shape, read_dtype(table), read_quantization(table)
        )

    def _get_tensor(self, index: int) -> ModelTensor:
        """Return a tensor, decoding it on first use if it is a constant."""
        name, table = self.names[index], self.tables[index]
        if name in self.builder.tensors:
            return self.builder.tensors[name]
        shape = self._read_shape(index)
        if reason := find_unsupported_feature(table):
            self.unsupported_tensors[name] = reason
            return self._add_activation(index, shape)
        data = read_buffer(self.model, table, self.file_bytes)
        if data.size or 0 in shape or table.Sparsity():
            self.builder.reserve_weights(name, shape)
            values = decode_values(table, data, shape)
            self.builder.add_constant(name, values, read_quantization(table))
        return self.builder.get_tensor(name)

    def _read_operator(self, table: Any) -> None:
        if not table.OpcodeIndex() < self.model.OperatorCodesLength():
            raise Error(f"The operator code index {table.OpcodeIndex()} is out of range.")
        code = self.model.OperatorCodes(table.OpcodeIndex())
        number = code.BuiltinCode()
        builtin_name = tflite.utils.BUILTIN_OPCODE2NAME.get(number, f"BUILTIN_{number}")
        input_indices = read_integers(table.InputsAsNumpy())
        operator = Operator(
            name=code.CustomCode().decode() if builtin_name == "CUSTOM" else builtin_name,
            operands=[None if index == -1 else self._get_tensor(index) for index in input_indices],
            options_table=table.BuiltinOptions(),
            custom_options=read_vector(table.CustomOptionsAsNumpy()).tobytes(),
            output_shapes=[self._read_shape(i) for i in read_integers(table.OutputsAsNumpy())],
        )
        output_indices = read_integers(table.OutputsAsNumpy())
        name = self.names[output_indices[0]] if output_indices else operator.name
        try:
            self._add_layers(operator, output_indices)
        except UnsupportedError as error:
            for index in output_indices:
                self._add_activation(index, None if self.is_resized else self._read_shape(index))
            inputs = [tensor.name for tensor in operator.operands if tensor]
            outputs = [self.names[index] for index in output_indices]
            self.builder.add_unsupported_layer(name, operator.name, inputs, outputs, str(error))
        except ValueError as error:
            raise Error(f"In the {operator.name} layer {name!r}: {error}") from error

    def _add_layers(self, operator: Operator, output_indices: Sequence[int]) -> None:
        for tensor in operator.operands:
            if tensor and (reason := self.unsupported_tensors.get(tensor.name)):
                raise UnsupportedError(f"the input {tensor.name!r} {reason}")
        if (values := fold_operator(operator)) is not None:
            index = output_indices[0]
            self.builder.add_constant(
                self.names[index], values, read_quantization(self.tables[index])
            )
            return
        for index, definition in zip(output_indices, define_layers(operator), strict=True):
            is_static = not self.is_resized and "?" not in self._read_signature(index)
            if is_static and self._read_shape(index) not in (definition.shape, ()):
                raise Error(
                    f"The file declares the output shape {self._read_shape(index)}, "
                    f"but the inputs give {definition.shape}."
                )
            output = self._add_activation(index, definition.shape)
            self.builder.add_layer(output.name, operator.name, definition, output)


def find_unsupported_feature(table: Any) -> str | None:
    if table.IsVariable():
        return "is a variable"
    if read_dtype(table).hasobject:
        return f"has the unsupported type {table.Type()}"
    if table.Quantization() and table.Quantization().DetailsType():
        return "has blockwise or custom quantization"
    return None


def make_tensor_names(tables: Sequence[Any]) -> dict[int, str]:
    """Return a unique name for each tensor index. A file may repeat names or omit them."""
    indices: dict[str, int] = {}
    for index, table in enumerate(tables):
        name = (table.Name() or b"").decode(errors="replace")
        while not name or name in indices:
            name = f"{name}#{index}"
        indices[name] = index
    return {index: name for name, index in indices.items()}
