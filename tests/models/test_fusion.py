"""Residual sums that are fused into a convolution, and those that must not be."""

import numpy as np
import onnx
import pytest
from model_builders import compute_relative_error, make_node, make_random, save_onnx
from onnx.reference import ReferenceEvaluator

import tensorlab as tl

INPUTS = {"image": make_random(2, 3, 5, 7), "side": make_random(2, 10, 5, 7, seed=1)}
CONSTANTS = {
    "weights": make_random(10, 3, 1, 1),
    "table": make_random(2, 10, 5, 7, seed=2),
    "column": make_random(10, 1, 1),
    "scale": np.abs(make_random(10)),
    "after": np.int64([0, 0, 0, 0, 0, 7, 0, 0]),
    "before": np.int64([0, 7, 0, 0, 0, 0, 0, 0]),
    "one": np.float32(1),
}
CONVOLUTION = ("Conv", "image weights", "conv")
PADDED_SUM = ("Add", "conv padded", "sum")

# The nodes after the convolution, and the layers that are fused into it.
CASES = {
    "either order": ([("Add", "side conv", "sum"), ("Relu", "sum", "relu")], {"sum", "relu"}),
    "constant": ([("Add", "conv table", "sum")], {"sum"}),
    "broadcast": ([("Add", "conv column", "sum")], set()),
    "itself": ([("Add", "conv conv", "sum")], set()),
    "after an activation": ([("Relu", "conv", "relu"), ("Add", "relu side", "sum")], {"relu"}),
    "second sum": ([("Add", "conv side", "sum"), ("Add", "sum table", "total")], {"sum"}),
    "normalized": (
        [("Add", "conv side", "sum"), ("BatchNormalization", "sum scale scale scale scale", "y")],
        {"sum"},
    ),
    "zeros after": ([("Pad", "image after", "padded"), PADDED_SUM], {"sum", "padded"}),
    "zeros before": ([("Pad", "image before", "padded"), PADDED_SUM], {"sum"}),
    "ones after": ([("Pad", "image after one", "padded"), PADDED_SUM], {"sum"}),
}


def load_case(directory, name):
    nodes = [make_node(*node) for node in (CONVOLUTION, *CASES[name][0])]
    path = save_onnx(directory / "m.onnx", nodes, INPUTS, CONSTANTS)
    expected = ReferenceEvaluator(onnx.load(path)).run(None, INPUTS, intermediate=True)
    return tl.load_model(path), expected


@pytest.mark.parametrize("name", CASES)
def test_every_tensor_matches_the_reference(tmp_path, name):
    model, expected = load_case(tmp_path, name)
    run = model.run({name: INPUTS[name] for name in model.inputs})
    assert run.fused_into == dict.fromkeys(CASES[name][1], "conv")
    for tensor_name, array in run.tensors.items():
        assert compute_relative_error(array, expected[tensor_name]) < 1e-5, tensor_name


def test_a_sum_is_not_fused_into_the_users_kernel(tmp_path):
    model, _ = load_case(tmp_path, "constant")
    ones = tl.Operation("dst_write(b, y, x, d, s, 1);", ["src", "weights", "bias"])
    run = model.run({name: INPUTS[name] for name in model.inputs}, kernels={"conv2d": ones})
    np.testing.assert_array_equal(run.outputs["sum"], CONSTANTS["table"] + 1)
