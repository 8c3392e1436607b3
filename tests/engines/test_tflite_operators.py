"""Single TensorFlow Lite operators with generated shapes and options, against LiteRT."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from model_builders import (
    TfliteOperator,
    TfliteTensor,
    compute_relative_error,
    make_random,
    make_tflite_constant,
    save_tflite,
)
from reference_engines import run_litert

import tensorlab as tl

EXAMPLES = settings(max_examples=40)
SAME, VALID = 0, 1
shapes = st.lists(st.integers(1, 7), min_size=1, max_size=4).map(tuple)
images = st.tuples(st.integers(1, 2), st.integers(1, 11), st.integers(1, 11), st.integers(1, 9))
pairs = st.tuples(st.integers(1, 4), st.integers(1, 4))
windows = st.fixed_dictionaries(
    {
        "Padding": st.sampled_from([SAME, VALID]),
        "StrideH": st.integers(1, 3),
        "StrideW": st.integers(1, 3),
        "FusedActivationFunction": st.integers(0, 3),
    }
)


@pytest.fixture(scope="module")
def check_operator(tmp_path_factory):
    path = tmp_path_factory.mktemp("tflite") / "operator.tflite"

    def check(name, operands, options=None, **fields):
        """An operand is the shape of an input, an array of weights or a list of integers."""
        tensors, inputs = {"y": TfliteTensor(())}, {}
        for index, operand in enumerate(operands):
            if isinstance(operand, tuple):
                tensors[f"x{index}"] = TfliteTensor(operand)
                inputs[f"x{index}"] = make_random(*operand, seed=index)
            else:
                values = np.int32(operand) if isinstance(operand, list) else operand
                tensors[f"x{index}"] = make_tflite_constant(values)
        operator = TfliteOperator(name, " ".join(list(tensors)[1:]), "y", options, fields)
        save_tflite(path, tensors, [operator])
        actual = tl.load_model(path).run(inputs).outputs["y"]
        assert compute_relative_error(actual, run_litert(path, inputs)["y"]) < 2e-5

    return check


def assume_window_fits(shape, size, window, dilation=(1, 1)):
    fits = all((size[axis] - 1) * dilation[axis] < shape[1 + axis] for axis in range(2))
    assume(fits or window["Padding"] == SAME)


@settings(max_examples=60)
@given(images, pairs, pairs, windows, st.integers(1, 11), st.integers(1, 2))
def test_convolutions(check_operator, shape, size, dilation, window, output_count, multiplier):
    assume_window_fits(shape, size, window, dilation)
    fields = {**window, "DilationHFactor": dilation[0], "DilationWFactor": dilation[1]}
    operands = [shape, make_random(output_count, *size, shape[3]), make_random(output_count)]
    check_operator("CONV_2D", operands, "Conv2DOptions", **fields)
    count = shape[3] * multiplier
    operands = [shape, make_random(1, *size, count), make_random(count)]
    fields["DepthMultiplier"] = multiplier
    check_operator("DEPTHWISE_CONV_2D", operands, "DepthwiseConv2DOptions", **fields)


@EXAMPLES
@given(images, pairs, windows)
def test_transposed_convolution(check_operator, shape, size, window):
    strides = window["StrideH"], window["StrideW"]
    output_size = [
        count * stride + (0 if window["Padding"] == SAME else max(side - stride, 0))
        for count, stride, side in zip(shape[1:3], strides, size, strict=True)
    ]
    weights = make_random(5, *size, shape[3])
    operands = [[shape[0], *output_size, 5], weights, shape, make_random(5)]
    check_operator("TRANSPOSE_CONV", operands, "TransposeConvOptions", **window)


@EXAMPLES
@given(images, pairs, windows, st.sampled_from(["MAX_POOL_2D", "AVERAGE_POOL_2D"]))
def test_pooling(check_operator, shape, size, window, name):
    assume_window_fits(shape, size, window)
    fields = {**window, "FilterHeight": size[0], "FilterWidth": size[1]}
    check_operator(name, [shape], "Pool2DOptions", **fields)


@EXAMPLES
@given(shapes, st.sampled_from(["Add", "Sub", "Mul", "Div"]), st.integers(0, 3), st.data())
def test_broadcasting(check_operator, shape, name, activation, data):
    other = tuple(size if data.draw(st.booleans()) else 1 for size in shape)
    other = other[data.draw(st.integers(0, len(shape) - 1)) :]
    operands = [make_random(*other) if data.draw(st.booleans()) else other, shape]
    check_operator(name.upper(), operands, f"{name}Options", FusedActivationFunction=activation)
    check_operator("PRELU", [shape, make_random(*other)])


@settings(max_examples=60)
@given(shapes, st.data())
def test_strided_slice(check_operator, shape, data):
    masks = {name: data.draw(st.integers(0, 2 ** len(shape) - 1)) for name in ("Begin", "End")}
    begins = [data.draw(st.integers(-size, size - 1)) for size in shape]
    strides = [data.draw(st.sampled_from([1, 2, -1])) for _ in shape]
    ends = [
        begin % size + data.draw(st.integers(1, 4)) if stride > 0 else begin % size - size - 2
        for begin, size, stride in zip(begins, shape, strides, strict=True)
    ]
    dropped = data.draw(st.integers(0, 1)) if strides[0] > 0 else 0
    fields = {"BeginMask": masks["Begin"], "EndMask": masks["End"], "ShrinkAxisMask": dropped}
    check_operator("STRIDED_SLICE", [shape, begins, ends, strides], "StridedSliceOptions", **fields)


@settings(max_examples=60)
@given(images, st.integers(1, 20), st.integers(1, 20), st.sampled_from([0, 1, 2]))
def test_resize(check_operator, shape, height, width, mode):
    fields = {"AlignCorners": mode == 1, "HalfPixelCenters": mode == 2}
    operands = [shape, [height, width]]
    check_operator("RESIZE_BILINEAR", operands, "ResizeBilinearOptions", **fields)
    check_operator("RESIZE_NEAREST_NEIGHBOR", operands, "ResizeNearestNeighborOptions", **fields)


@EXAMPLES
@given(shapes, st.booleans(), st.data())
def test_operators_on_any_rank(check_operator, shape, keeps_rank, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    sides = [[data.draw(st.integers(0, size - 1)), size - 1] for size in shape]
    check_operator("MEAN", [shape, [axis, 0]], "ReducerOptions", KeepDims=keeps_rank)
    check_operator("CONCATENATION", [shape, shape, shape], "ConcatenationOptions", Axis=axis)
    check_operator("SOFTMAX", [shape], "SoftmaxOptions", Beta=0.7)
    check_operator("PAD", [shape, sides])
    check_operator("MIRROR_PAD", [shape, sides], "MirrorPadOptions", Mode=int(keeps_rank))
    check_operator("RESHAPE", [shape, [-1, shape[0]]])
    check_operator("EXPAND_DIMS", [shape, [axis]])
    check_operator("TRANSPOSE", [shape, data.draw(st.permutations(range(len(shape))))])
    operands = [shape, make_random(6, shape[-1]), make_random(6)]
    check_operator("FULLY_CONNECTED", operands, "FullyConnectedOptions", KeepNumDims=keeps_rank)


def test_other_operators(check_operator):
    shape = (2, 3, 5, 12)
    for name in ("RELU", "RELU6", "RELU_N1_TO_1", "LOGISTIC", "TANH", "HARD_SWISH"):
        check_operator(name, [shape])
    check_operator("LEAKY_RELU", [shape], "LeakyReluOptions", Alpha=0.2)
    check_operator("DEPTH_TO_SPACE", [shape], "DepthToSpaceOptions", BlockSize=2)
    check_operator("MAXIMUM", [shape, (12,)])
    check_operator("MINIMUM", [shape, (12,)])
    check_operator("PADV2", [shape, [[0, 0], [1, 0], [0, 2], [3, 0]], np.array(2.5, np.float32)])
    check_operator("SQUEEZE", [(2, 1, 5, 1)], "SqueezeOptions")
    check_operator("SPLIT", [np.array(-1, np.int32), shape], "SplitOptions", NumSplits=1)
    check_operator("SLICE", [shape, [1, 0, 2, 3], [1, -1, 2, 6]])


def test_int8_layers_are_within_one_step_of_integer_arithmetic(tmp_path):
    generator = np.random.default_rng(0)
    scales = np.linspace(0.004, 0.01, 6)

    def make_weights(shape, axis):
        values = generator.integers(-127, 128, shape, np.int8)
        return make_tflite_constant(values, scale=scales, axis=axis)

    def make_bias(input_scale):
        values = generator.integers(-999, 999, 6, np.int32)
        return make_tflite_constant(values, scale=scales * input_scale)

    tensors = {
        "image": TfliteTensor((1, 9, 9, 3)),
        "x": TfliteTensor((1, 9, 9, 3), "int8", scale=0.02, zero_point=-5),
        "w1": make_weights((6, 3, 3, 3), axis=0),
        "b1": make_bias(0.02),
        "conv": TfliteTensor((1, 9, 9, 6), "int8", scale=6 / 255, zero_point=-128),
        "w2": make_weights((1, 3, 3, 6), axis=3),
        "b2": make_bias(6 / 255),
        "depthwise": TfliteTensor((1, 9, 9, 6), "int8", scale=0.05, zero_point=9),
        "sum": TfliteTensor((1, 9, 9, 6), "int8", scale=0.06, zero_point=-20),
        "y": TfliteTensor((1, 9, 9, 6)),
    }
    window = {"StrideH": 1, "StrideW": 1}
    relu6, depthwise = window | {"FusedActivationFunction": 3}, window | {"DepthMultiplier": 1}
    operators = [
        TfliteOperator("QUANTIZE", "image", "x"),
        TfliteOperator("CONV_2D", "x w1 b1", "conv", "Conv2DOptions", relu6),
        TfliteOperator(
            "DEPTHWISE_CONV_2D", "conv w2 b2", "depthwise", "DepthwiseConv2DOptions", depthwise
        ),
        TfliteOperator("ADD", "conv depthwise", "sum", "AddOptions"),
        TfliteOperator("DEQUANTIZE", "sum", "y"),
    ]
    path = save_tflite(tmp_path / "int8.tflite", tensors, operators)
    inputs = {"image": make_random(1, 9, 9, 3)}
    run, expected = tl.load_model(path).run(inputs), run_litert(path, inputs)
    for name in ("x", "conv", "depthwise", "sum"):
        assert run.tensors[name].dtype == np.int8
        steps = np.abs(run.tensors[name].astype(int) - expected[name])
        assert steps.max() <= 1 and steps.mean() < 0.05, name
    assert np.abs(run.outputs["y"] - expected["y"]).max() < 0.061
    assert np.array_equal(run.real_tensors["sum"], run.outputs["y"])
