import functools
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from reference_networks import load_network, load_photo, plant_fault, run_float, run_int8

import tensorlab as tl

RUNNERS = {
    "F32_F16": functools.partial(run_float, storage=np.float16),
    "F16": functools.partial(run_float, storage=np.float16, accumulator=np.float16),
    "bfloat16": functools.partial(run_float, storage=ml_dtypes.bfloat16),
    "int8_per_channel": run_int8,
    "int8_per_tensor": functools.partial(run_int8, per_channel=False),
}


@functools.cache
def run_reference():
    layers, image = load_network("mobilenet"), load_photo(64, 2)
    return layers, image, run_float(layers, image)


@pytest.mark.parametrize("arithmetic", RUNNERS)
def test_growing_noise_is_no_divergence(arithmetic):
    layers, image, expected = run_reference()
    result = tl.compare_layers(RUNNERS[arithmetic](layers, image), expected)
    assert len(result) == 52
    assert not any(result.values())
    assert result.first_divergence is None
    assert repr(result).startswith("No fault: 52 of 52 layers differ")


@pytest.mark.parametrize("arithmetic", ["F16", "bfloat16", "int8_per_tensor"])
@pytest.mark.parametrize(
    ("index", "fault"), [(0, "no_bias"), (10, "padding"), (21, "no_activation")]
)
def test_planted_fault_is_the_first_divergence(arithmetic, index, fault):
    layers, image, expected = run_reference()
    actual = RUNNERS[arithmetic](plant_fault(layers[: index + 3], index, fault), image)
    assert tl.compare_layers(actual, expected).first_divergence == layers[index].name


def test_five_percent_error_at_one_edge_of_a_half_precision_layer():
    layers, image, expected = run_reference()
    actual = RUNNERS["F16"](layers, image)
    actual[layers[7].name][:, :, -1] *= 1.05
    assert tl.compare_layers(actual, expected).first_divergence == layers[7].name


def test_sudden_noise_is_a_fault_unless_a_quantizer_explains_it():
    layers, image, expected = run_reference()
    actual, name = RUNNERS["F32_F16"](layers[:3], image), layers[1].name
    values = expected[name]
    noise = np.random.default_rng(0).normal(0, 0.03 * values.std(), values.shape)
    assert tl.compare_layers(actual | {name: values + noise}, expected).first_divergence == name
    step = values.max() / 50
    quantized = np.rint(values / step) * step
    assert tl.compare_layers(actual | {name: quantized}, expected).first_divergence is None


def test_two_int8_runs_that_round_a_few_values_differently():
    layers, image, _ = run_reference()
    is_rounded_up = np.random.default_rng(0).random(image.shape) < 0.005
    one_step = np.ptp(image) / 255
    actual = run_int8(layers, image + is_rounded_up * one_step)
    result = tl.compare_layers(actual, run_int8(layers, image))
    assert not any(result.values())
    assert result.first_divergence is None


def test_zeroed_slice_of_an_int8_layer():
    layers, image, expected = run_reference()
    actual = run_int8(plant_fault(layers[:22], 20, "last_slice"), image, per_channel=False)
    assert tl.compare_layers(actual, expected).first_divergence == layers[20].name


def generate_run(*names):
    generator = np.random.default_rng(0)
    return {name: generator.normal(size=(1, 5, 6, 4)).astype(np.float32) for name in names}


def test_unmatched_names_are_listed_and_do_not_pass():
    expected = generate_run("a", "b", "c")
    result = tl.compare_layers(
        {"z": expected["b"], "c": expected["c"], "a": expected["a"]}, expected
    )
    assert list(result) == ["a", "c"]
    assert (result.only_in_actual, result.only_in_expected) == (("z",), ("b",))
    assert (bool(result), result.first_divergence) == (False, None)
    assert tl.compare_layers(expected, expected)


def test_directory_of_raw_dumps_with_engine_file_names(tmp_path):
    expected = generate_run("/stem/Conv_output_0", "block/relu:0", "head")
    (tmp_path / "Result_0").mkdir()
    names = "_stem_Conv_output_0.raw", "block_relu.raw", "head.raw"
    for name, array, sign in zip(names, expected.values(), (1, -1, -1), strict=True):
        (sign * array).transpose(0, 3, 1, 2).astype(np.float16).tofile(tmp_path / "Result_0" / name)
    result = tl.compare_layers(tmp_path, expected, actual_channels_first=True)
    assert list(result) == list(expected)
    assert result.first_divergence == "block/relu:0"


def test_order_of_files_that_record_none(tmp_path):
    expected = generate_run("stem", "conv2", "conv10")
    actual = expected | {"conv2": -expected["conv2"], "conv10": -expected["conv10"]}
    paths = tmp_path / "actual.safetensors", tmp_path / "expected.safetensors"
    for run, path in zip((actual, expected), paths, strict=True):
        safetensors.numpy.save_file(run, path)
    result = tl.compare_layers(*paths)
    assert (list(result), result.first_divergence) == (["conv2", "conv10", "stem"], "conv2")
    assert "sorted by name" in repr(result)
    assert list(tl.compare_layers(*paths, order=expected)) == list(expected)
    assert list(tl.compare_layers(actual, paths[1])) == list(expected)
    with pytest.raises(tl.Error, match=r"`order` must list.*lacks conv10, conv2"):
        tl.compare_layers(*paths, order=["stem"])


def test_nan_shape_and_tolerance():
    expected = generate_run("a", "b", "c")
    with_nan = expected["b"].copy()
    with_nan[0, 0, 0, 0] = np.nan
    for array, reason in (with_nan, "NaN"), (expected["b"][:, 1:], "shapes differ"):
        result = tl.compare_layers(expected | {"b": array}, expected)
        assert result.first_divergence == "b"
        assert reason in result.divergence.reason
    shifted = expected | {"b": expected["b"] + 0.25}
    assert tl.compare_layers(shifted, expected).first_divergence == "b"
    assert tl.compare_layers(shifted, expected, atol=0.3).first_divergence is None


def test_unreadable_layer_is_listed(tmp_path):
    expected = generate_run("a", "b")
    np.save(tmp_path / "a.npy", expected["a"])
    (tmp_path / "b.npy").touch()
    result = tl.compare_layers(tmp_path, expected)
    assert not result
    assert "The file is empty" in result.unreadable["b"]


def test_bad_arguments(tmp_path):
    np.save(tmp_path / "one.npy", [1])
    with pytest.raises(
        tl.Error, match=r"No tensor name occurs in both runs\. actual has a; expected has b"
    ):
        tl.compare_layers({"a": [1]}, {"b": [1]})
    with pytest.raises(tl.Error, match=r"`expected` must be a mapping.*got list"):
        tl.compare_layers({"a": [1]}, [1])
    with pytest.raises(tl.Error, match="It holds one array"):
        tl.compare_layers(tmp_path / "one.npy", {"a": [1]})


def test_no_extra_or_driver_is_imported():
    script = (
        "import sys, tensorlab as tl; print(tl.compare_layers({'a': [1.0]}, {'a': [2.0]}));"
        "assert not {'onnx', 'tflite', 'pyopencl'} & set(sys.modules)"
    )
    assert "a fault begins at a" in subprocess.check_output(
        [sys.executable, "-c", script], text=True
    )
