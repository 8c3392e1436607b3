import gc
import pickle

import huggingface_hub
import numpy as np
import onnx
import pytest
from model_builders import (
    TfliteOperator,
    TfliteTensor,
    compute_relative_error,
    make_node,
    save_onnx,
    save_onnx_operator,
    save_tflite,
)

import tensorlab as tl
from tensorlab.layout.catalog import TFLITE_STORAGES
from tensorlab.models import example


@pytest.mark.parametrize("storage", TFLITE_STORAGES)
def test_every_storage_gives_the_reference_output(network, storage):
    run = network.model.run(network.image, storage=storage)
    assert compute_relative_error(run.outputs["pooled"], network.expected["pooled"]) < 1e-5
    tensor = run.device_tensors["projected"]
    fallback = "image_buffer" if storage == "single_texture_2d" else storage
    assert tensor.descriptor.storage == fallback
    assert np.array_equal(tensor.raw(), tl.pack(run.tensors["projected"], tensor.descriptor))


def test_tensors_that_fusion_skips_are_still_available(network):
    run = network.model.run(network.image)
    assert run.fused_into == {"normalized": "stem", "clipped": "stem", "rectified": "sum"}
    assert list(run.tensors) == ["image", *(layer.name for layer in network.model.layers)]
    for name, array in run.tensors.items():
        assert compute_relative_error(array, network.expected[name]) < 1e-5, name
    timed = {name for name, seconds in run.layer_seconds.items() if seconds > 0}
    assert timed == {"stem", "filtered", "sum", "projected", "pooled"}


def test_results_do_not_change_when_the_model_runs_again(network):
    model, image, expected = network
    run = model.run(image)
    mapping = model.run(image).tensors
    device_tensor = model.run(image).device_tensors["projected"]
    model.run(image).tensors["stem"][:] = 0
    run.outputs["pooled"][:] = 0
    gc.collect()
    for _ in range(3):
        assert compute_relative_error(model.run(-image).tensors["stem"], expected["stem"]) > 0.5
    assert run.layer_seconds
    assert compute_relative_error(run.outputs["pooled"], expected["pooled"]) < 1e-5
    assert compute_relative_error(mapping["stem"], expected["stem"]) < 1e-5
    assert compute_relative_error(device_tensor.download(), expected["projected"]) < 1e-5


@pytest.mark.parametrize(
    ("precision", "expected"), [("F32", 4096), ("F32_F16", 4096), ("F16", 2048)]
)
def test_only_f16_accumulates_in_half(tmp_path, precision, expected):
    ones = np.ones((1, 4096), np.float32)
    path, inputs = save_onnx_operator(tmp_path / "sum.onnx", "MatMul", [ones], [ones.T])
    assert tl.load_model(path).run(inputs, precision=precision).outputs["y0"].item() == expected


def test_compare_layers_finds_the_first_overflow_in_half(tmp_path):
    nodes = [make_node("Mul", f"t{index} gain", f"t{index + 1}") for index in range(4)]
    path = save_onnx(tmp_path / "gain.onnx", nodes, {"t0": (1, 8)}, {"gain": np.float32(64)})
    model, values = tl.load_model(path), np.arange(8.0)
    half = model.run(values, precision="F16")
    assert tl.compare_layers(half.tensors, model.run(values).tensors).first_divergence == "t3"
    assert np.isinf(half.tensors["t3"][0, 1:]).all()


def test_ties_round_as_each_format_defines(tmp_path):
    values = np.float32([[0.25, 0.75, -0.25, 1.25, 99, -99]])
    constants = [np.float32(0.5), np.int8(1)]
    path, _ = save_onnx_operator(tmp_path / "q.onnx", "QuantizeLinear", [values], constants)
    assert tl.load_model(path).run(values).outputs["y0"].tolist() == [[1, 3, 1, 3, 127, -128]]
    tensors = {
        "x": TfliteTensor((1, 6)),
        "y": TfliteTensor((1, 6), "int8", scale=0.5, zero_point=1),
    }
    path = save_tflite(tmp_path / "q.tflite", tensors, [TfliteOperator("QUANTIZE", "x", "y")])
    assert tl.load_model(path).run(values).outputs["y"].tolist() == [[2, 3, 0, 4, 127, -128]]


def test_quantized_input_is_integers_or_real_values(tmp_path):
    tensors = {"x": TfliteTensor((2,), "uint8", scale=0.5, zero_point=10), "y": TfliteTensor((2,))}
    operators = [TfliteOperator("DEQUANTIZE", "x", "y")]
    model = tl.load_model(save_tflite(tmp_path / "q.tflite", tensors, operators))
    assert model.run(np.uint8([0, 13])).outputs["y"].tolist() == [-5, 1.5]
    assert model.run([-7.0, 1.6]).outputs["y"].tolist() == [-5, 1.5]
    with pytest.raises(tl.Error, match=r"300.*uint8"):
        model.run([0, 300])


def test_model_can_be_pickled_after_a_run(network):
    expected = network.model.run(network.image).outputs["pooled"]
    copy = pickle.loads(pickle.dumps(network.model))
    assert np.array_equal(copy.run(network.image).outputs["pooled"], expected)


def test_casts_of_bytes_and_halves(tmp_path):
    nodes = [
        make_node("Cast", "pixels", "halves", to=onnx.TensorProto.FLOAT16),
        make_node("Mul", "halves gain", "scaled"),
        make_node("Cast", "scaled", "y", to=onnx.TensorProto.FLOAT),
    ]
    inputs = {"pixels": np.uint8([[0, 3, 255]])}
    path = save_onnx(tmp_path / "cast.onnx", nodes, inputs, {"gain": np.float16(0.5)})
    run = tl.load_model(path).run(inputs)
    assert [a.dtype.name for a in run.tensors.values()] == [
        "uint8",
        "float16",
        "float16",
        "float32",
    ]
    assert run.outputs["y"].tolist() == [[0, 1.5, 127.5]]


def test_bad_arguments_are_explained(network):
    model, image, _ = network
    with pytest.raises(tl.Error, match=r"shape \(2, 3, 9, 7\) \(BCHW\); got \(2, 9, 7, 3\)"):
        model.run(image.transpose(0, 2, 3, 1))
    with pytest.raises(tl.Error, match="must be float32; got uint8"):
        model.run(np.zeros(image.shape, np.uint8))
    with pytest.raises(tl.Error, match=r"takes the inputs \['image'\]; got \['x'\]"):
        model.run({"x": image})
    with pytest.raises(tl.Error, match=r"takes the inputs \['image'\]; got 2 arrays"):
        model.run(image, image)
    with pytest.raises(tl.Error, match="F32, F32_F16, F16"):
        model.run(image, precision="half")


def test_example_explains_a_failed_download(monkeypatch):
    def fail_download(*arguments):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail_download)
    with pytest.raises(tl.Error, match=r"timm/mobilenetv2_100.*network connection.*no route"):
        example.load_mobilenet_v2()


def test_a_terminal_shows_the_first_compile_and_then_erases_it(network, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    model = pickle.loads(pickle.dumps(network.model))
    model.run(network.image)
    _, *updates, blank, end = capsys.readouterr().err.split("\r")
    assert updates == [f"Compiling network.onnx: {percent}%" for percent in (20, 40, 60, 80)]
    assert (blank, end) == (" " * len("Compiling network.onnx: 100%"), "")
    model.run(network.image)
    assert not capsys.readouterr().err
