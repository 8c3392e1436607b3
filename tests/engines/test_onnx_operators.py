"""Single ONNX operators with generated shapes and attributes, against onnxruntime."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from model_builders import compute_relative_error, make_random, save_onnx_operator
from reference_engines import run_onnxruntime

import tensorlab as tl

EXAMPLES = settings(max_examples=40)
shapes = st.lists(st.integers(1, 7), min_size=1, max_size=5).map(tuple)
images = st.tuples(st.integers(1, 2), st.integers(1, 9), st.integers(1, 11), st.integers(1, 11))


def draw_integers(data, low, high, count=2):
    return data.draw(st.lists(st.integers(low, high), min_size=count, max_size=count))


def draw_axes(data, rank):
    return data.draw(st.lists(st.integers(0, rank - 1), min_size=1, unique=True))


@pytest.fixture(scope="module")
def check_operator(tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "operator.onnx"

    def check(operator, input_shapes, constants=(), **attributes):
        arrays = [make_random(*shape, seed=seed) for seed, shape in enumerate(input_shapes)]
        _, inputs = save_onnx_operator(path, operator, arrays, constants, **attributes)
        expected = run_onnxruntime(path, inputs)
        for name, array in tl.load_model(path).run(inputs).outputs.items():
            assert compute_relative_error(array, expected[name]) < 2e-5

    return check


def draw_window(data, shape):
    size, dilations = draw_integers(data, 1, 4), draw_integers(data, 1, 2)
    pads = [data.draw(st.integers(0, size[index % 2] - 1)) for index in range(4)]
    for axis in range(2):
        assume((size[axis] - 1) * dilations[axis] < shape[2 + axis] + pads[axis] + pads[2 + axis])
    strides = draw_integers(data, 1, 3)
    return {"kernel_shape": size, "dilations": dilations, "pads": pads, "strides": strides}


@settings(max_examples=100)
@given(images, st.data())
def test_convolution(check_operator, shape, data):
    window = draw_window(data, shape)
    group = data.draw(st.sampled_from([n for n in range(1, 10) if shape[1] % n == 0]))
    output_count = group * data.draw(st.integers(1, 11 if group == 1 else 3))
    weights = make_random(output_count, shape[1] // group, *window["kernel_shape"])
    check_operator("Conv", [shape], [weights, make_random(output_count)], group=group, **window)


@EXAMPLES
@given(images, st.sampled_from(["SAME_UPPER", "SAME_LOWER"]), st.integers(1, 2), st.data())
def test_convolution_with_automatic_padding(check_operator, shape, auto_pad, rank, data):
    weights = make_random(5, shape[1], *draw_integers(data, 2, 4, rank))
    strides = draw_integers(data, 1, 2, rank)
    check_operator("Conv", [shape[: 2 + rank]], [weights], auto_pad=auto_pad, strides=strides)


@EXAMPLES
@given(images, st.data())
def test_transposed_convolution(check_operator, shape, data):
    window = draw_window(data, shape)
    assume(min(shape[2:]) > 3)
    weights = make_random(shape[1], 6, *window["kernel_shape"])
    extra = [data.draw(st.integers(0, stride - 1)) for stride in window["strides"]]
    constants = [weights, make_random(6)]
    check_operator("ConvTranspose", [shape], constants, output_padding=extra, **window)


@settings(max_examples=100)
@given(images, st.sampled_from(["MaxPool", "AveragePool"]), st.integers(0, 1), st.data())
def test_pooling(check_operator, shape, operator, ceil_mode, data):
    window = draw_window(data, shape)
    assume(min(shape[2:]) > 1)  # A dilated window could otherwise hold nothing but padding.
    if operator == "AveragePool":
        window["count_include_pad"] = data.draw(st.integers(0, 1))
    check_operator(operator, [shape], ceil_mode=ceil_mode, **window)


@settings(max_examples=80)
@given(shapes, st.sampled_from(["Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu"]), st.data())
def test_broadcasting(check_operator, shape, operator, data):
    other = [size if data.draw(st.booleans()) else 1 for size in shape]
    other = other[data.draw(st.integers(0, len(shape))) :]
    if data.draw(st.booleans()):
        check_operator(operator, [shape], [make_random(*other, seed=5)])
    else:
        check_operator(operator, [shape, other] if operator == "PRelu" else [other, shape])


@EXAMPLES
@given(shapes, st.data())
def test_reshape_and_transpose(check_operator, shape, data):
    check_operator("Transpose", [shape], perm=data.draw(st.permutations(range(len(shape)))))
    check_operator("Reshape", [shape], [[*data.draw(st.permutations(shape))[2:], -1]])
    check_operator("Flatten", [shape], axis=data.draw(st.integers(-len(shape), len(shape))))


@EXAMPLES
@given(shapes, st.data())
def test_slice(check_operator, shape, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    start, end = draw_integers(data, -8, 8)
    step = data.draw(st.sampled_from([1, 2, 3, -1, -2]))
    assume(range(shape[axis])[start:end:step])
    check_operator("Slice", [shape], [[start], [end], [axis], [step]])


@EXAMPLES
@given(shapes, st.lists(st.integers(1, 8), min_size=1, max_size=4), st.data())
def test_concat_and_split(check_operator, shape, sizes, data):
    axis = data.draw(st.integers(0, len(shape) - 1))
    *parts, whole = [(*shape[:axis], size, *shape[axis + 1 :]) for size in (*sizes, sum(sizes))]
    check_operator("Concat", parts, axis=axis)
    check_operator("Split", [whole], [sizes], axis=axis, output_count=len(sizes))


@EXAMPLES
@given(shapes, st.sampled_from(["constant", "edge", "reflect"]), st.data())
def test_pad(check_operator, shape, mode, data):
    limits = [size - 1 if mode == "reflect" else 5 for size in shape * 2]
    pads = [data.draw(st.integers(0, limit)) for limit in limits]
    check_operator("Pad", [shape], [pads, np.float32(1.5)], mode=mode)


@EXAMPLES
@given(shapes, st.integers(0, 1), st.sampled_from([11, 19]), st.data())
def test_mean_and_softmax(check_operator, shape, keepdims, opset, data):
    axes = draw_axes(data, len(shape))
    check_operator("ReduceMean", [shape], [axes], keepdims=keepdims)
    check_operator("Softmax", [shape], axis=axes[0], opset=opset)


@settings(max_examples=100)
@given(
    images,
    st.sampled_from(["linear", "nearest"]),
    st.sampled_from(["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]),
    st.sampled_from(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
    st.data(),
)
def test_resize(check_operator, shape, mode, transform, rounding, data):
    if transform == "align_corners" or data.draw(st.booleans()):
        constants = [None, None, [*shape[:2], *draw_integers(data, 1, 20)]]
    else:
        constants = [None, np.float32([1, 1, 2, data.draw(st.sampled_from([1.5, 2, 3.3]))])]
    attributes = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    check_operator("Resize", [shape], constants, mode=mode, **attributes)


@EXAMPLES
@given(st.integers(1, 5), st.integers(1, 13), st.integers(1, 13), st.booleans())
def test_matrix_products(check_operator, row_count, input_count, output_count, transposes):
    weights = make_random(input_count, output_count)
    constants = [weights.T if transposes else weights, make_random(output_count)]
    attributes = {"transB": int(transposes), "alpha": 0.5, "beta": 2.0}
    check_operator("Gemm", [(row_count, input_count)], constants, **attributes)
    check_operator("MatMul", [(2, row_count, input_count)], [weights])


@pytest.mark.parametrize(
    ("operator", "constants", "attributes"),
    [
        *((name, [], {}) for name in ("Relu", "Sigmoid", "Tanh", "HardSwish", "HardSigmoid")),
        *((name, [], {}) for name in ("GlobalAveragePool", "GlobalMaxPool", "Dropout", "Squeeze")),
        ("LeakyRelu", [], {"alpha": 0.3}),
        ("Clip", [None, np.float32(0.5)], {}),
        ("Clip", [], {"min": -0.5, "max": 0.25, "opset": 9}),
        ("LRN", [], {"size": 5, "alpha": 0.3}),
        ("DepthToSpace", [], {"blocksize": 3, "mode": "DCR"}),
        ("DepthToSpace", [], {"blocksize": 3, "mode": "CRD"}),
        ("Upsample", [np.float32([1, 1, 2, 3])], {"opset": 9}),
        ("Unsqueeze", [[-2]], {}),
        ("BatchNormalization", [np.abs(make_random(18, seed=seed)) for seed in range(4)], {}),
        ("QuantizeLinear", [np.float32(0.01), np.int8(3)], {}),
    ],
)
def test_other_operators(check_operator, operator, constants, attributes):
    check_operator(operator, [(2, 18, 1, 5)], constants, **attributes)
