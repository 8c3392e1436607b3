"""The comparison kernels against the host's rules."""

import dataclasses

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl

SPECIAL_VALUES = [np.nan, np.inf, -np.inf, -0.0, 0, 3e38, -3e38, 1e-42, 6e-8, 65504, 1000, 0.001]
TOLERANCES = [{}, {"atol": 1}, {"rtol": 0.5}, {"atol": 0.25, "rtol": 0.1}, {"atol": 1e39}]
TOLERANCES += [{"rtol": np.inf}]


def generate_pair(shape, actual_dtype, expected_dtype, seed):
    """Mostly equal values, with small errors, arbitrary bit patterns and special values."""
    rng = np.random.default_rng(seed)
    base = rng.integers(0, 100, shape) / 4
    arrays = []
    for dtype in actual_dtype, expected_dtype:
        with np.errstate(all="ignore"):
            array = (base + (rng.random(shape) < 0.1) * rng.integers(0, 9, shape) / 4).astype(dtype)
            special = rng.choice(SPECIAL_VALUES, shape).astype(dtype)
        choice = rng.integers(0, 20 if seed % 2 else 2000, shape)
        array = np.where(choice == 0, oracle.random_bits(shape, dtype, seed), array)
        arrays.append(np.where(choice == 1, special, array))
    return arrays


def upload_with_poison(array, storage, layout, padding, env, poison):
    raw = oracle.packed(array, storage, layout, padding).copy()
    raw[oracle.packed(np.ones_like(array), storage, layout, padding) == 0] = poison
    return tl.Tensor(
        tl.TensorDescriptor(array.shape, array.dtype, storage, layout, padding), raw, env
    )


def assert_same_report(device_report, host_report):
    assert type(device_report.comparison).__name__ == "DeviceComparison"
    assert device_report.headline == host_report.headline
    assert device_report.format_mismatches() == host_report.format_mismatches()
    device, host = device_report.comparison, host_report.comparison
    np.testing.assert_array_equal(device.mismatch_mask, host.mismatch_mask)
    for name, value in dataclasses.asdict(host.statistics).items():
        if name == "worst_index":
            assert device.statistics.worst_index == value
        else:
            np.testing.assert_allclose(
                getattr(device.statistics, name), value, 1e-9, 1e-9, err_msg=name
            )


@pytest.mark.parametrize(
    ("actual_dtype", "expected_dtype", "mode"),
    [
        ("float32", "float32", {}),
        ("float16", "float32", {}),
        ("float16", "float16", {"bits": True}),
        ("int32", "uint32", {}),
        ("uint8", "int16", {"wrap": True}),
        ("float32", "int32", {}),
        ("bool", "float16", {}),
    ],
    ids=str,
)
@settings(max_examples=25)
@given(st.data(), oracle.storages, oracle.storages, oracle.paddings, st.integers(0, 10**6))
def test_device_and_host_agree(
    each_env, actual_dtype, expected_dtype, mode, data, first, second, padding, seed
):
    second = data.draw(st.sampled_from([first, second]))
    shape, layout = data.draw(oracle.tensors(first, second))
    actual, expected = generate_pair(shape, actual_dtype, expected_dtype, seed)
    options = mode | ({} if "bits" in mode else data.draw(st.sampled_from(TOLERANCES)))
    if seed % 5 == 0:
        options["mask"] = oracle.random_bits((1, *shape[1:]), bool, seed)
        options["region"] = np.s_[::2]
    device_report = tl.validate(
        upload_with_poison(actual, first, layout, padding, each_env, 1),
        upload_with_poison(expected, second, layout, padding, each_env, 0),
        **options,
    )
    assert_same_report(device_report, tl.validate(actual, expected, layout=layout, **options))


@pytest.mark.parametrize(("first", "second"), [("texture_2d",) * 2, ("buffer", "texture_3d")])
@pytest.mark.parametrize("channel_count", [3, 8])
def test_large_tensors_are_not_downloaded(monkeypatch, first, second, channel_count):
    actual, expected = generate_pair((1, 301, 403, channel_count), "float32", "float32", 0)
    tensors = tl.upload(actual, first), tl.upload(expected, second)
    monkeypatch.delattr(tl.Tensor, "download")
    monkeypatch.delattr(tl.Tensor, "raw")
    assert_same_report(tl.validate(*tensors, rtol=0.1), tl.validate(actual, expected, rtol=0.1))


@pytest.mark.parametrize("storage", ["buffer", "texture_2d", "texture_3d", "texture_array"])
@pytest.mark.parametrize("shape", [(2, 9, 7, 8), (1, 41, 3, 5), (1, 5, 37, 3)])
@pytest.mark.parametrize("group_size", [4, 64])
def test_the_gpu_code_path_on_any_device(monkeypatch, gpu_like_env, storage, shape, group_size):
    profile = dataclasses.replace(gpu_like_env.info, work_group_size=group_size)
    monkeypatch.setattr(gpu_like_env, "info", profile)
    actual, expected = generate_pair(shape, "float16", "float16", 1)
    tensors = (
        upload_with_poison(array, storage, "BHWC", (0, 0, 0, 0), gpu_like_env, poison)
        for array, poison in ((actual, 7), (expected, 0))
    )
    assert_same_report(tl.validate(*tensors, atol=1), tl.validate(actual, expected, atol=1))


def test_float64_and_differing_layouts():
    actual, expected = generate_pair((5, 5, 5), "float64", "float64", 1)
    tensors = tl.upload(actual, layout="CHW"), tl.upload(expected, layout="HWC")
    assert_same_report(tl.validate(*tensors, rtol=0.5), tl.validate(actual, expected, rtol=0.5))


def test_64_bit_integers_are_exact():
    assert tl.validate(tl.upload([2**53 + 1]), tl.upload([2**53])).max_abs_error == 1
