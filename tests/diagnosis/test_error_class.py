import ml_dtypes
import numpy as np
import pytest
from reference_networks import load_network, load_photo, run_float, run_int8

from tensorlab.diagnosis.error_class import classify_error


def generate_expected(kind, seed=0):
    generator = np.random.default_rng(seed)
    if kind == "photo":
        return load_photo(48, seed % 4).transpose(0, 2, 3, 1) * generator.uniform(0.5, 2)
    if kind == "small":
        return generator.normal(size=(2, 3, 7, 5)).astype(np.float32)
    values = generator.normal(size=(1, 20, 24, 8)).astype(np.float32)
    return np.maximum(values, 0) if kind == "relu" else values


def quantize(values, rounding=np.rint, axis=None):
    step = np.abs(values).max(axis, keepdims=True) / 127
    return rounding(values / step) * step


def perturb(values, size):
    return values * (1 + size * np.random.default_rng(1).normal(size=values.shape))


NOISES = {
    "float32": (lambda values: perturb(values, 3e-7).astype(np.float32), "rounding"),
    "half": (lambda values: values.astype(np.float16), "rounding"),
    "half_twice": (lambda values: (values / 3).astype(np.float16) * np.float16(3), "rounding"),
    "half_toward_zero": (
        lambda values: (values.astype("f4").view("u4") & 0xFFFFE000).view("f4"),
        "rounding",
    ),
    "int8": (quantize, "quantization"),
    "int8_floor": (lambda values: quantize(values, np.floor), "quantization"),
    "int8_then_half": (lambda values: quantize(values).astype(np.float16), "quantization"),
}
FAULTS = {
    "channel": np.s_[..., 2],
    "last_row": np.s_[:, -1],
    "first_column": np.s_[:, :, 0],
    "everywhere": np.s_[:],
}
KINDS = ["normal", "relu", "photo"]


@pytest.mark.parametrize("kind", [*KINDS, "small"])
@pytest.mark.parametrize("noise", NOISES)
def test_noise_alone(kind, noise):
    add_noise, error_class = NOISES[noise]
    for seed in range(8):
        expected = generate_expected(kind, seed)
        actual = add_noise(expected)
        assert classify_error(actual, expected, "BHWC") == error_class
        assert classify_error(actual.ravel(), expected.ravel(), "C") == error_class


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("noise", ["float32", "half", "half_twice", "int8"])
@pytest.mark.parametrize("fault", FAULTS)
def test_five_percent_error_under_noise_is_a_fault(kind, noise, fault):
    expected = generate_expected(kind)
    actual = expected.copy()
    actual[FAULTS[fault]] *= 1.05
    assert classify_error(NOISES[noise][0](actual), expected, "BHWC") == "fault"


@pytest.mark.parametrize("noise", ["float32", "half", "int8"])
@pytest.mark.parametrize("kind", KINDS)
def test_other_faults_under_noise(kind, noise):
    expected = generate_expected(kind)
    outlier, edge = expected.copy(), expected.copy()
    outlier[0, 5, 5, 1] += 0.7
    edge[:, 0] += 0.05 * np.abs(expected).max()
    for actual in outlier, edge, np.roll(expected, 1, 2), generate_expected(kind, 1):
        assert classify_error(NOISES[noise][0](actual), expected, "BHWC") == "fault"


def test_dividing_by_256_for_255_is_a_fault():
    pixels = np.random.default_rng(0).integers(256, size=(16, 16, 3))
    assert classify_error((pixels / 256).astype("f2"), pixels / 255, "HWC") == "fault"


def test_per_channel_quantization():
    expected = generate_expected("normal") * np.arange(1, 9)
    assert classify_error(quantize(expected, axis=(0, 1, 2)), expected, "BHWC") == "quantization"


def test_softmax_of_half_logits_is_rounding():
    def compute_softmax(logits):
        powers = np.exp(logits - logits.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)

    for seed in range(20):
        logits = 3 * np.random.default_rng(seed).normal(size=(1 + seed % 3, 1000)).astype("f4")
        actual = compute_softmax(logits.astype(np.float16))
        assert classify_error(actual, compute_softmax(logits), "BC") == "rounding"


def test_segmentation_mask_with_noisy_logits():
    generator = np.random.default_rng(0)
    logits = 2 * (25 - np.hypot(*np.mgrid[-40:40, -60:60]))[..., None]
    noise = 0.01 * generator.standard_t(4, logits.shape)
    expected = (1 / (1 + np.exp(-logits))).astype(np.float32)
    actual = (1 / (1 + np.exp(-logits - noise))).astype(np.float16)
    assert classify_error(actual, expected, "HWC") == "rounding"
    actual[40] *= 0.95
    assert classify_error(actual, expected, "HWC") == "fault"


@pytest.mark.parametrize(
    ("actual", "expected", "error_class"),
    [
        ([1.0, np.nan, np.inf], [1.0, np.nan, np.inf], "none"),
        ([], [], "none"),
        ([1.0, np.nan], [1.0, 2.0], "fault"),
        (np.float16([1, np.inf]), [1.0, 70000.0], "fault"),
        (np.float32([0.1]), [0.1], "rounding"),
        (np.float32(0.1), np.float64(0.1), "rounding"),
        (np.float16([2048, 1]), [2049.0, 1], "rounding"),
        ([1, 2, 3, 4.0], [1, 2, 3, 4.1], "fault"),
        (np.zeros(4, "f4"), [0.001, 0.002, 0.5, 0.003], "fault"),
        ([1e300, 2e300], [1e300, -2e300], "fault"),
        ([1.0, 2.0], [0.0, 0.0], "fault"),
        (np.arange(100) + np.eye(100, dtype=int)[7], np.arange(100), "fault"),
        (np.arange(100.0) + np.eye(100)[7], np.arange(100.0), "fault"),
        (np.uint8([1, 2, 3] * 20), np.uint8([1, 2, 3] * 19 + [1, 2, 2]), "fault"),
        ([True, False], [True, True], "fault"),
    ],
)
def test_small_cases(actual, expected, error_class):
    assert classify_error(np.asarray(actual), np.asarray(expected), "C") == error_class


def test_int8_engines_that_differ_by_one_step():
    generator = np.random.default_rng(0)
    expected = generator.integers(-100, 100, (1, 16, 16, 8), np.int8)
    for probability in 0.002, 0.05, 0.3:
        steps = generator.choice(
            [-1, 0, 1], expected.shape, p=[probability, 1 - 2 * probability, probability]
        )
        assert classify_error((expected + steps).astype("i1"), expected, "BHWC") == "quantization"
    assert classify_error(expected + np.int8(1), expected, "BHWC") == "fault"
    for index in np.s_[0, 3, 3, 3], np.s_[..., 3]:
        actual = expected.copy()
        actual[index] += 5
        assert classify_error(actual, expected, "BHWC") == "fault"
    noisy = expected + steps
    noisy[:, -1] += 5
    assert classify_error(noisy.astype("i1"), expected, "BHWC") == "fault"


def test_selection_excludes_a_fault():
    expected = generate_expected("normal")
    actual, selection = expected.astype(np.float16), np.ones(expected.shape, bool)
    actual[:, 0], selection[:, 0] = np.nan, False
    assert classify_error(actual, expected, "BHWC") == "fault"
    assert classify_error(actual, expected, "BHWC", selection) == "rounding"


@pytest.mark.parametrize("network", ["mobilenet", "resnet"])
@pytest.mark.parametrize("arithmetic", ["F32_F16", "F16", "bfloat16", "int8"])
def test_no_layer_of_a_correct_network_is_a_fault(network, arithmetic):
    layers, image = load_network(network), load_photo(96 if network == "mobilenet" else 48, 1)
    expected = run_float(layers, image)
    if arithmetic == "int8":
        actual = run_int8(layers, image)
    else:
        storage = ml_dtypes.bfloat16 if arithmetic == "bfloat16" else np.float16
        actual = run_float(layers, image, storage, storage if arithmetic == "F16" else np.float32)
    classes = [classify_error(actual[name], expected[name], "BCHW") for name in expected]
    assert set(classes) == {"quantization" if arithmetic == "int8" else "rounding"}
