import numpy as np
import onnx
import pytest
from model_builders import (
    TfliteOperator,
    TfliteTensor,
    make_node,
    make_random,
    make_tflite_constant,
    save_onnx,
    save_onnx_operator,
    save_tflite,
)

import tensorlab as tl

FILTERS = make_random(6, 3, 3, 2)


def save_tflite_convolution(path, output_shape=(1, 4, 5, 6), signature=None, filters=FILTERS):
    tensors = {
        "image": TfliteTensor((1, 8, 9, 2), signature=signature),
        "half_filters": make_tflite_constant(filters.astype(np.float16)),
        "filters": TfliteTensor(filters.shape),
        "features": TfliteTensor(output_shape),
        "boxes": TfliteTensor((1, 10, 4)),
    }
    fields = {"StrideH": 2, "StrideW": 2, "FusedActivationFunction": 3}
    operators = [
        TfliteOperator("DEQUANTIZE", "half_filters", "filters"),
        TfliteOperator("CONV_2D", "image filters", "features", "Conv2DOptions", fields),
        TfliteOperator("DecodeBoxes", "features image", "boxes"),
    ]
    return save_tflite(path / "model.tflite", tensors, operators)


def save_onnx_convolution(path, shape=(1, 2, 8, 9)):
    nodes = [
        make_node("Conv", "image filters", "features", strides=[2, 2], auto_pad="SAME_UPPER"),
        make_node("Shape", "features", "batch", end=1),
        make_node("Concat", "batch rest", "shape", axis=0),
        make_node("Reshape", "features shape", "rows"),
    ]
    constants = {"filters": FILTERS.transpose(0, 3, 1, 2), "rest": [-1]}
    return save_onnx(path / "model.onnx", nodes, {"image": shape}, constants)


def test_both_formats_give_the_same_layer(tmp_path):
    models = map(
        tl.load_model, [save_tflite_convolution(tmp_path), save_onnx_convolution(tmp_path)]
    )
    for model, layout in zip(models, ["BHWC", "BCHW"], strict=True):
        layer = model.layers[0]
        assert (layer.type, layer.inputs, layer.outputs) == ("conv2d", ("image",), ("features",))
        assert layer.attributes["padding_before"] == (0, 1)
        assert layer.attributes["padding_after"] == (1, 1)
        np.testing.assert_allclose(layer.weights["weights"], FILTERS, rtol=1e-3)
        assert model.tensors["features"].layout == layout
        assert model.tensors["features"].sizes == {"B": 1, "H": 4, "W": 5, "D": 1, "C": 6}


def test_unknown_operator_opens_and_extends_lifetimes(tmp_path):
    model = tl.load_model(save_tflite_convolution(tmp_path))
    assert [layer.unsupported_reason for layer in model.layers] == [
        None,
        "the operator has no kernel",
    ]
    lifetimes = {name: tensor.lifetime for name, tensor in model.tensors.items()}
    assert lifetimes == {"image": (0, 1), "features": (0, 1), "boxes": (1, 1)}
    assert model.plan_memory().tensors["boxes"].descriptor.layout == "BWC"


def test_shape_of_unknown_onnx_operator_is_inferred_or_reported_as_unknown(tmp_path):
    nodes = [
        make_node("ArgMax", "x", "indices", axis=1),
        make_node("Warp", "x", "warped", domain="custom"),
        make_node("Relu", "warped", "y"),
    ]
    model = tl.load_model(save_onnx(tmp_path / "model.onnx", nodes, {"x": (2, 7, 3)}))
    assert model.tensors["indices"].shape == (2, 1, 3)
    plan = model.plan_memory()
    assert plan.tensors["indices"].descriptor.dtype == np.int32
    assert list(plan.unplanned) == ["warped", "y"]
    assert "left out of the totals: 2. First, 'warped': the shape of 'warped' is" in repr(plan)


def test_tensor_that_a_subgraph_reads_stays_alive(tmp_path):
    output = onnx.helper.make_tensor_value_info("inner", onnx.TensorProto.FLOAT, [4])
    branch = onnx.helper.make_graph([make_node("Neg", "first", "inner")], "branch", [], [output])
    nodes = [
        make_node("Relu", "x", "first"),
        make_node("Tanh", "x", "second"),
        make_node("If", "flag", "y", then_branch=branch, else_branch=branch),
    ]
    path = save_onnx(tmp_path / "model.onnx", nodes, {"x": (4,), "flag": np.array(True)})
    assert tl.load_model(path).tensors["first"].lifetime == (0, 2)


def test_dynamic_sizes_come_from_input_shapes(tmp_path):
    path = save_onnx_convolution(tmp_path, ("batch", 2, "height", "width"))
    model = tl.load_model(path, {"image": (3, 2, 20, 10)})
    assert [layer.type for layer in model.layers] == ["conv2d", "reshape"]
    assert model.tensors["rows"].shape == (3, 6 * 10 * 5)
    with pytest.raises(tl.Error, match=r"'image' is dynamic: \(batch, 2, height, width\). Pass"):
        tl.load_model(path)
    with pytest.raises(tl.Error, match=r"is \(1, 3, 8, 8\), but the file declares \(batch, 2,"):
        tl.load_model(path, {"image": (1, 3, 8, 8)})
    with pytest.raises(tl.Error, match="Did you mean 'image'"):
        tl.load_model(path, {"images": (1, 2, 8, 8)})

    path = save_tflite_convolution(tmp_path, signature=(-1, -1, -1, 2))
    model = tl.load_model(path, {"image": (2, 20, 10, 2)})
    assert model.tensors["features"].shape == (2, 10, 5, 6)
    assert model.tensors["boxes"].shape is None


def test_dynamic_batch_defaults_to_one(tmp_path):
    model = tl.load_model(save_onnx_convolution(tmp_path, ("batch", 2, 8, 9)))
    assert model.tensors["rows"].shape == (1, 120)


def test_int4_weights_are_unpacked_and_dequantized(tmp_path):
    packed = np.uint8([0x21, 0xF8, 0x07])
    tensors = {
        "x": TfliteTensor((1, 3)),
        "weights": TfliteTensor((2, 3), "int4", packed, scale=[0.5, 2]),
        "y": TfliteTensor((1, 2)),
    }
    operators = [TfliteOperator("FULLY_CONNECTED", "x weights", "y")]
    model = tl.load_model(save_tflite(tmp_path / "model.tflite", tensors, operators))
    assert model.weights["weights"].values.tolist() == [[1, 2, -8], [-1, 7, 0]]
    assert model.layers[0].weights["weights"].ravel().tolist() == [0.5, 1, -4, -2, 14, 0]


@pytest.mark.parametrize(
    ("operator", "shape", "constants", "attributes", "reason"),
    [
        ("Resize", (1, 1, 4, 4), [None, None, [1, 1, 8, 8]], {"mode": "cubic"}, "mode='cubic'"),
        ("Resize", (1, 1, 4, 4), [None, None, [1, 1, 2, 2]], {"antialias": 1}, "antialias"),
        ("Gemm", (3, 3), [make_random(3, 3)], {"transA": 1}, "transA=1"),
        ("Conv", (1, 1, 4, 4, 4), [make_random(1, 1, 2, 2, 2)], {}, "an input of rank 5"),
        ("Relu", (4,), [], {"threshold": 1.0}, "the attribute 'threshold'"),
        ("Pad", (4,), [[1, 1]], {"mode": "wrap"}, "mode='wrap'"),
        ("Cast", (4,), [], {"to": onnx.TensorProto.INT32}, "a cast of float32"),
        ("MaxPool", (1, 1, 4), [], {"kernel_shape": [2], "output_count": 2}, "the output 'y1'"),
        ("Relu", (1, 2, 1, 2, 1, 2), [], {}, r"shape \(1, 2, 1, 2, 1, 2\)"),
    ],
)
def test_unsupported_attribute_plans_but_does_not_run(
    tmp_path, operator, shape, constants, attributes, reason
):
    path, inputs = save_onnx_operator(
        tmp_path / "model.onnx", operator, [make_random(*shape)], constants, **attributes
    )
    model = tl.load_model(path)
    assert "x0" in model.plan_memory().tensors
    with pytest.raises(tl.Error, match=rf"\({operator}\). First, 'y0': .*{reason}"):
        model.run(inputs)


def test_inconsistent_shapes_name_the_layer(tmp_path):
    with pytest.raises(tl.Error, match=r"CONV_2D layer 'features'.*inputs give \(1, 4, 5, 6\)"):
        tl.load_model(save_tflite_convolution(tmp_path, output_shape=(1, 9, 9, 6)))
    with pytest.raises(tl.Error, match=r"does not match OHWI weights \(6, 3, 3, 5\)"):
        tl.load_model(save_tflite_convolution(tmp_path, filters=make_random(6, 3, 3, 5)))


@pytest.mark.parametrize("save_model", [save_tflite_convolution, save_onnx_convolution])
def test_damaged_file_is_an_error_or_a_model_that_plans(tmp_path, save_model):
    path = save_model(tmp_path)
    original, generator = path.read_bytes(), np.random.default_rng(0)
    for length in range(0, len(original) - 20, 23):
        path.write_bytes(original[:length])
        with pytest.raises(tl.Error, match=f"Cannot load '{path.name}'"):
            tl.load_model(path)
    error_count = 0
    for _ in range(300):
        damaged = bytearray(original)
        damaged[generator.integers(len(damaged))] = generator.integers(256)
        path.write_bytes(damaged)
        try:
            model = tl.load_model(path)
        except tl.Error as error:
            assert str(error).startswith(f"Cannot load '{path.name}'")
            error_count += 1
        else:
            assert path.name in repr(model.plan_memory())
    assert error_count > 30


def test_sizes_past_the_limits_are_refused(tmp_path):
    with pytest.raises(
        tl.Error, match=r"elements in the tensor 'image'; the limit is 2,147,483,647"
    ):
        tl.load_model(save_onnx_convolution(tmp_path, (1, 2, 10**5, 10**5)))
    nodes = [make_node("Expand", "one shape", "large"), make_node("Add", "x large", "y")]
    constants = {"one": np.float32(1), "shape": [40_000, 40_000]}
    with pytest.raises(tl.Error, match="With 'large', the constants exceed 1,073,741,824 values"):
        tl.load_model(save_onnx(tmp_path / "model.onnx", nodes, {"x": (1,)}, constants))


def test_external_data_must_be_in_the_model_directory(tmp_path):
    (directory := tmp_path / "model").mkdir()
    path = save_onnx_convolution(directory)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="data", size_threshold=99)
    assert np.array_equal(tl.load_model(path).layers[0].weights["weights"], FILTERS)

    outside = (directory / "data").rename(tmp_path / "data")
    for location in ("../data", str(outside)):
        proto = onnx.load(path, load_external_data=False)
        proto.graph.initializer[0].external_data[0].value = location
        path.write_bytes(proto.SerializeToString())
        with pytest.raises(tl.Error, match=r"outside|relative path"):
            tl.load_model(path)


def test_wrong_paths_are_explained(tmp_path):
    with pytest.raises(tl.Error, match=r"absent.onnx' does not exist"):
        tl.load_model(tmp_path / "absent.onnx")
    (tmp_path / "model.pt").touch()
    with pytest.raises(tl.Error, match=r"must end in .tflite or .onnx; got 'model.pt'"):
        tl.load_model(tmp_path / "model.pt")
