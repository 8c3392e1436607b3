"""Write small .onnx and .tflite files for tests."""

from typing import NamedTuple

import flatbuffers
import numpy as np
import onnx
import tflite
from onnx import helper, numpy_helper


def make_random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def compute_relative_error(actual, expected):
    """Return the largest error as a fraction of the largest expected magnitude."""
    assert actual.shape == expected.shape
    error = np.abs(actual.astype(np.float64) - expected).max()
    return error / max(np.abs(expected.astype(np.float64)).max(), 1e-20)


def make_node(operator, inputs, output, **attributes):
    return helper.make_node(operator, inputs.split(), output.split(), **attributes)


def save_onnx(path, nodes, inputs, constants=None, outputs=None, opset=19):
    """`inputs` maps names to arrays or to float32 shapes. The last node gives the outputs."""
    input_values = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        if isinstance(x, np.ndarray)
        else helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x)
        for name, x in inputs.items()
    ]
    graph = helper.make_graph(
        nodes,
        "test",
        input_values,
        [helper.make_empty_tensor_value_info(name) for name in outputs or nodes[-1].output],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("custom", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return path


def save_onnx_operator(
    path, operator, inputs, constants=(), opset=19, output_count=1, **attributes
):
    """Save one node. Return the path and the inputs by name. A constant of None is omitted."""
    feeds = {f"x{index}": array for index, array in enumerate(inputs)}
    names = ["" if value is None else f"c{index}" for index, value in enumerate(constants)]
    outputs = [f"y{index}" for index in range(output_count)]
    node = helper.make_node(operator, [*feeds, *names], outputs, **attributes)
    values = {name: value for name, value in zip(names, constants, strict=True) if name}
    return save_onnx(path, [node], feeds, values, opset=opset), feeds


class TfliteTensor(NamedTuple):
    shape: tuple
    dtype: str = "float32"
    values: np.ndarray | None = None
    scale: object = None
    zero_point: int = 0
    axis: int = 0
    signature: tuple | None = None


class TfliteOperator(NamedTuple):
    """`options` is the name of an options table, and `fields` are its fields."""

    name: str
    inputs: str
    outputs: str
    options: str | None = None
    fields: dict | None = None


def make_tflite_constant(values, **quantization):
    values = np.asarray(values)
    return TfliteTensor(values.shape, values.dtype.name, values, **quantization)


class TfliteWriter:
    def __init__(self):
        self.builder = flatbuffers.Builder()

    def add_vector(self, values, dtype="int32"):
        return self.builder.CreateNumpyVector(np.ravel(values).astype(dtype))

    def add_table(self, table, **fields):
        getattr(tflite, f"{table}Start")(self.builder)
        for name, value in fields.items():
            getattr(tflite, f"{table}Add{name}")(self.builder, value)
        return self.builder.EndObject()

    def add_tables(self, offsets):
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return self.builder.EndVector()

    def add_tensor(self, name, tensor, buffer_index):
        fields = {"Name": self.builder.CreateString(name), "Shape": self.add_vector(tensor.shape)}
        if tensor.signature:
            fields["ShapeSignature"] = self.add_vector(tensor.signature)
        if tensor.scale is not None:
            fields["Quantization"] = self.add_table(
                "QuantizationParameters",
                Scale=self.add_vector(tensor.scale, "float32"),
                ZeroPoint=self.add_vector([tensor.zero_point] * np.size(tensor.scale), "int64"),
                QuantizedDimension=tensor.axis,
            )
        type_code = getattr(tflite.TensorType, tensor.dtype.upper())
        return self.add_table("Tensor", Type=type_code, Buffer=buffer_index, **fields)

    def add_buffer(self, values):
        if values is None:
            return self.add_table("Buffer")
        self.builder.Prep(16, values.nbytes)
        return self.add_table("Buffer", Data=self.builder.CreateByteVector(values.tobytes()))

    def add_operator(self, index, operator, names):
        fields = {}
        if operator.options:
            fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, operator.options)
            fields["BuiltinOptions"] = self.add_table(operator.options, **operator.fields or {})
        inputs = self.add_vector([names.index(name) for name in operator.inputs.split()])
        outputs = self.add_vector([names.index(name) for name in operator.outputs.split()])
        return self.add_table(
            "Operator", OpcodeIndex=index, Inputs=inputs, Outputs=outputs, **fields
        )

    def add_operator_code(self, name):
        code = getattr(tflite.BuiltinOperator, name, tflite.BuiltinOperator.CUSTOM)
        fields = {} if name.isupper() else {"CustomCode": self.builder.CreateString(name)}
        return self.add_table(
            "OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=min(code, 127), **fields
        )


def save_tflite(path, tensors, operators):
    """The inputs are the tensors that nothing defines. The last operator gives the outputs."""
    writer, names = TfliteWriter(), list(tensors)
    produced = {name for operator in operators for name in operator.outputs.split()}
    inputs = [name for name in names if name not in produced and tensors[name].values is None]
    subgraph = writer.add_table(
        "SubGraph",
        Tensors=writer.add_tables(
            [writer.add_tensor(name, tensors[name], i + 1) for i, name in enumerate(names)]
        ),
        Operators=writer.add_tables(
            [writer.add_operator(i, operator, names) for i, operator in enumerate(operators)]
        ),
        Inputs=writer.add_vector([names.index(name) for name in inputs]),
        Outputs=writer.add_vector([names.index(name) for name in operators[-1].outputs.split()]),
    )
    buffers = [None, *(tensor.values for tensor in tensors.values())]
    model = writer.add_table(
        "Model",
        Version=3,
        OperatorCodes=writer.add_tables([writer.add_operator_code(op.name) for op in operators]),
        Subgraphs=writer.add_tables([subgraph]),
        Buffers=writer.add_tables([writer.add_buffer(values) for values in buffers]),
    )
    writer.builder.Finish(model, b"TFL3")
    path.write_bytes(writer.builder.Output())
    return path
