"""The onnx package's own operator tests. Each gives its recorded outputs, or is refused."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import tensorlab as tl
from tensorlab.io.model_files.onnx_operators import CONVERTERS
from tensorlab.io.model_files.onnx_quantization import INTEGER_OPERATORS

DATA_DIRECTORY = Path(onnx.__file__).parent / "backend/test/data"
# These recordings wrap where the specification, onnxruntime and tensorlab saturate.
WRONG_RECORDINGS = "test_qlinearmatmul_2D_int8"


def load_tensors(directory, prefix):
    count = len(list(directory.glob(f"test_data_set_0/{prefix}_*.pb")))
    return [onnx.load_tensor(directory / f"test_data_set_0/{prefix}_{i}.pb") for i in range(count)]


def save_with_constants(directory, path):
    """Make every input but the first a constant, and return the first."""
    proto = onnx.load(directory / "model.onnx")
    first, *others = load_tensors(directory, "input")
    for value, tensor in zip(proto.graph.input[1:], others, strict=True):
        tensor.name = value.name
        proto.graph.initializer.append(tensor)
    onnx.save(proto, path)
    return numpy_helper.to_array(first)


def is_candidate(directory):
    graph = onnx.load(directory / "model.onnx").graph
    values = (*graph.input, *graph.output)
    return (
        not directory.name.startswith(WRONG_RECORDINGS)
        and all(node.op_type in (*CONVERTERS, *INTEGER_OPERATORS, "Split") for node in graph.node)
        and all(value.type.HasField("tensor_type") for value in values)
    )


def test_supported_cases_give_the_recorded_outputs(tmp_path):
    path, passed, failed = tmp_path / "model.onnx", [], []
    for directory in filter(is_candidate, sorted((DATA_DIRECTORY / "node").iterdir())):
        array = save_with_constants(directory, path)
        model = tl.load_model(path)
        model.plan_memory()
        if any(layer.unsupported_reason for layer in model.layers):
            continue
        outputs = model.run(array).outputs
        for name, tensor in zip(model.outputs, load_tensors(directory, "output"), strict=True):
            actual, expected = outputs[name], numpy_helper.to_array(tensor)
            is_equal = (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            is_equal = is_equal and np.allclose(actual, expected, 2e-3, 1e-5, equal_nan=True)
            (passed if is_equal else failed).append(directory.name)
    assert failed == []
    assert len(passed) > 220
