"""Each built-in kernel once, on shapes that end inside a slice and inside a block.

The kernels have no bounds checks, so CI also runs this file under Oclgrind.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from model_builders import compute_relative_error, make_random, save_onnx_operator
from onnx.reference import ReferenceEvaluator

import tensorlab as tl
from tensorlab.models import builtin_kernels

SHAPE = (2, 6, 3, 5)
WINDOW = {"pads": [1, 2, 0, 1], "strides": [1, 2]}
POOL = {"kernel_shape": [2, 3], **WINDOW}
POSITIVE = np.abs(make_random(6))

# By kernel: the operator, the shapes of its inputs, its constants and its attributes.
CASES = {
    "conv2d": ("Conv", [SHAPE], [make_random(9, 6, 2, 3), make_random(9)], WINDOW),
    "depthwise_conv2d": ("Conv", [SHAPE], [make_random(6, 1, 3, 3)], {"group": 6, **WINDOW}),
    "grouped_conv2d": ("Conv", [SHAPE], [make_random(9, 2, 2, 3)], {"group": 3, **WINDOW}),
    "transposed_conv2d": ("ConvTranspose", [SHAPE], [make_random(6, 5, 2, 3)], WINDOW),
    "fully_connected": ("MatMul", [(3, 6)], [make_random(6, 5)], {}),
    "max_pool2d": ("MaxPool", [SHAPE], [], POOL),
    "average_pool2d": ("AveragePool", [SHAPE], [], POOL),
    "mean": ("ReduceMean", [SHAPE], [[1, 3]], {}),
    "softmax": ("Softmax", [SHAPE], [], {"axis": 1}),
    "add": ("Add", [SHAPE, (6, 1, 1)], [], {}),
    "sub": ("Sub", [(5,), SHAPE], [], {}),
    "mul": ("Mul", [SHAPE], [np.float32(3)], {}),
    "div": ("Div", [SHAPE], [POSITIVE[:5] + 1], {}),
    "maximum": ("Max", [SHAPE, SHAPE], [], {}),
    "minimum": ("Min", [SHAPE, SHAPE], [], {}),
    "prelu": ("PRelu", [SHAPE], [make_random(6, 1, 1)], {}),
    "clip": ("Relu", [SHAPE], [], {}),
    "leaky_relu": ("LeakyRelu", [SHAPE], [], {"alpha": 0.25}),
    "sigmoid": ("Sigmoid", [SHAPE], [], {}),
    "tanh": ("Tanh", [SHAPE], [], {}),
    "hard_swish": ("HardSwish", [SHAPE], [], {}),
    "hard_sigmoid": ("HardSigmoid", [SHAPE], [], {}),
    "batch_norm": ("BatchNormalization", [SHAPE], [POSITIVE, -POSITIVE, POSITIVE, POSITIVE], {}),
    # The reference evaluator is right only if the batch is as large as the channel count.
    "local_response_norm": ("LRN", [(6, 6, 2, 3)], [], {"size": 3, "alpha": 0.5}),
    "reshape": ("Slice", [SHAPE], [[4, 1], [0, 4], [1, 3], [-1, 2]], {}),
    "concat": ("Concat", [SHAPE, (2, 3, 3, 5)], [], {"axis": 1}),
    "pad": ("Pad", [SHAPE], [[1, 1, 2, 0, 0, 6, 0, 1]], {}),
    "gather": ("Pad", [SHAPE], [[0, 1, 2, 0, 1, 2, 0, 1]], {"mode": "reflect"}),
    "resize_bilinear": ("Resize", [SHAPE], [None, None, [2, 6, 7, 4]], {"mode": "linear"}),
    "depth_to_space": ("DepthToSpace", [(2, 20, 2, 3)], [], {"blocksize": 2}),
    "quantize": ("QuantizeLinear", [SHAPE], [np.float32(0.02), np.int8(3)], {}),
    "copy": ("DequantizeLinear", [np.int8([[-128, 5, 127]])], [np.float32(0.5), np.int8(3)], {}),
}

# Enough input slices that a GPU splits each sum, and a count that the parts do not divide.
LONG_SUMS = {
    "conv2d": ("Conv", [(2, 45, 3, 5)], [make_random(9, 45, 2, 3), make_random(9)], WINDOW),
    "fully_connected": ("MatMul", [(3, 150)], [make_random(150, 9)], {}),
    "softmax": ("Softmax", [(2, 171, 1, 2)], [], {"axis": 1}),
}


def compute_kernel_error(directory, case):
    operator, shapes, constants, attributes = case
    arrays = [
        make_random(*shape, seed=seed) if isinstance(shape, tuple) else shape
        for seed, shape in enumerate(shapes)
    ]
    path, inputs = save_onnx_operator(
        directory / "m.onnx", operator, arrays, constants, **attributes
    )
    (expected,) = ReferenceEvaluator(onnx.load(path)).run(None, inputs)
    return compute_relative_error(tl.load_model(path).run(inputs).outputs["y0"], expected)


def test_every_kernel_file_has_a_case():
    paths = (Path(builtin_kernels.__file__).parent / "layers").glob("*.cl")
    assert {path.stem for path in paths} == {*CASES, "common"}


@pytest.mark.parametrize("kernel", CASES)
def test_kernel_matches_the_onnx_reference(tmp_path, kernel):
    assert compute_kernel_error(tmp_path, CASES[kernel]) < 1e-5


@pytest.mark.parametrize("kernel", ["depthwise_conv2d", *LONG_SUMS])
def test_tuning_for_the_other_kind_of_device(tmp_path, monkeypatch, kernel):
    choose_tuning = builtin_kernels.choose_tuning

    def choose_other_tuning(step, precision, profile):
        other_profile = replace(profile, is_gpu=not profile.is_gpu, compute_units=64)
        return choose_tuning(step, precision, other_profile)

    monkeypatch.setattr(builtin_kernels, "choose_tuning", choose_other_tuning)
    assert compute_kernel_error(tmp_path, (CASES | LONG_SUMS)[kernel]) < 1e-5
