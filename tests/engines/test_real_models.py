"""Every intermediate tensor of trained models, against the engine that they were made for."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import reference_networks
from model_builders import compute_relative_error
from onnxruntime import quantization
from PIL import Image
from reference_engines import get_mediapipe_model_path, run_litert, run_onnxruntime

import tensorlab as tl
from tensorlab.models import example

LIGHT_DIRECTORY = Path(onnx.__file__).parent / "backend/test/data/light"


def make_tflite_inputs(model):
    _, height, width, _ = model.tensors[model.inputs[0]].shape
    photo = Image.fromarray(example.load_photo()).resize((width, height))
    return {model.inputs[0]: np.asarray(photo, np.float32)[None] / 255}


def assert_all_tensors_match(run, expected, tolerance=1e-3):
    errors = {
        name: compute_relative_error(array, expected[name]) for name, array in run.tensors.items()
    }
    assert len(errors) == len(run.model.layers) + len(run.model.inputs)
    assert {name: error for name, error in errors.items() if not error < tolerance} == {}


@pytest.mark.parametrize(
    ("name", "storage"),
    [
        ("face_detection_short_range", "texture_2d"),
        ("hand_landmark_lite", "buffer"),
        ("face_detection_full_range_sparse", "buffer"),
        ("hand_recrop", "buffer"),
        ("palm_detection_lite", "buffer"),
    ],
)
def test_tflite_tensors_match_litert(name, storage):
    path = get_mediapipe_model_path(name)
    model = tl.load_model(path)
    inputs = make_tflite_inputs(model)
    assert_all_tensors_match(model.run(inputs, storage=storage), run_litert(path, inputs))


def test_custom_operators_plan_but_do_not_run():
    model = tl.load_model(get_mediapipe_model_path("face_landmark_with_attention"))
    plan = model.plan_memory("mali_g610")
    assert plan.tensors.keys() == model.tensors.keys()
    with pytest.raises(tl.Error, match=r"cannot run: 11 \(Landmarks2TransformMatrix"):
        model.run(make_tflite_inputs(model))


def test_every_graph_of_the_onnx_package_has_the_shapes_that_onnx_infers():
    paths = sorted(LIGHT_DIRECTORY.glob("*.onnx"))
    assert len(paths) == 9
    for path in paths:
        model = tl.load_model(path)
        assert not any(layer.unsupported_reason for layer in model.layers)
        inferred = onnx.shape_inference.infer_shapes(onnx.load(path), data_prop=True).graph
        expected = {
            value.name: tuple(size.dim_value for size in value.type.tensor_type.shape.dim)
            for value in (*inferred.input, *inferred.value_info, *inferred.output)
        }
        assert all(tensor.shape == expected[name] for name, tensor in model.tensors.items())


@pytest.fixture(scope="module")
def mobilenet():
    return example.load_mobilenet_v2()


@pytest.fixture(scope="module")
def inputs():
    return {"image": example.prepare_image(example.load_photo())}


def test_mobilenet_tensors_match_onnxruntime(mobilenet, inputs):
    run = mobilenet.run(inputs)
    assert_all_tensors_match(run, run_onnxruntime(example.get_mobilenet_v2_path(), inputs))
    assert example.get_top_labels(run)[0].label == "military uniform"


def test_example_graph_matches_a_numpy_mobilenet(mobilenet, inputs):
    tensors = reference_networks.run_float(
        reference_networks.load_network("mobilenet"), inputs["image"]
    )
    actual = mobilenet.run(inputs).tensors["conv_head.relu6"]
    assert compute_relative_error(actual, tensors["conv_head"]) < 1e-3


def test_half_sums_lose_more_accuracy_than_half_storage(mobilenet, inputs):
    logits = {
        precision: mobilenet.run(inputs, precision=precision).outputs["logits"]
        for precision in ("F32", "F32_F16", "F16")
    }
    errors = [compute_relative_error(logits[name], logits["F32"]) for name in ("F32_F16", "F16")]
    assert 1e-4 < errors[0] < errors[1] < 0.1


class CalibrationData(quantization.CalibrationDataReader):
    def __init__(self, image):
        self.feeds = iter([{"image": image}, {"image": image[..., ::-1].copy()}])

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.parametrize("quantization_format", ["QDQ", "QOperator"])
def test_int8_mobilenet_tensors_match_onnxruntime(tmp_path, inputs, quantization_format):
    path = tmp_path / "int8.onnx"
    quantization.quantize_static(
        example.get_mobilenet_v2_path(),
        path,
        CalibrationData(inputs["image"]),
        quant_format=quantization.QuantFormat[quantization_format],
        per_channel=True,
    )
    expected = run_onnxruntime(path, inputs)
    run = tl.load_model(path, {"image": inputs["image"].shape}).run(inputs)
    assert example.get_top_labels(run)[0].label == "military uniform"

    # A sum that is within rounding error of a tie can go either way, and later layers amplify
    # that. So cut the graph at each integer tensor, and give each part the engine's own input.
    integers = [name for name, array in run.tensors.items() if array.dtype == np.int8]
    assert len(integers) > 60
    proto = onnx.load(path)
    for node in proto.graph.node:
        node.input[:] = [f"{name}.given" if name in integers else name for name in node.input]
    given = {f"{name}.given": expected[name] for name in integers}
    proto.graph.input.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT8, array.shape)
        for name, array in given.items()
    )
    onnx.save(proto, path)
    run = tl.load_model(path, {"image": inputs["image"].shape}).run(inputs | given)
    for name, array in run.tensors.items():
        if name in integers:
            steps = np.abs(array.astype(int) - expected[name])
            assert steps.max() <= 1 and steps.mean() < 0.01, name
        elif name not in given:
            assert compute_relative_error(array, expected[name]) < 1e-3, name
