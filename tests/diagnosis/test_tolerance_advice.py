import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as array_strategies
from reference_networks import load_network, load_photo, run_float

import tensorlab as tl
from tensorlab.diagnosis.tolerance_advice import suggest_tolerance


def assert_tightest(actual, expected):
    tolerance = suggest_tolerance(actual, expected)
    assert tl.validate(actual, expected, **tolerance)
    for name, value in tolerance.items():
        if value:
            assert not tl.validate(actual, expected, **tolerance | {name: value / 2})
            assert float(f"{value:.0e}") == value
    return tolerance


def test_softmax_cast_to_half_needs_an_atol_for_subnormals():
    logits = np.exp(4 * np.random.default_rng(0).normal(size=(4, 1000)))
    expected = (logits / logits.sum(1, keepdims=True)).astype(np.float32)
    actual = expected.astype(np.float16)
    assert not tl.validate(actual, expected, rtol=1e-3)
    assert assert_tightest(actual, expected) == {"atol": 3e-8, "rtol": 5e-4}


def test_advice_passes_at_every_layer_of_a_half_precision_network():
    layers, image = load_network("resnet"), load_photo(32)
    expected = run_float(layers, image)
    for name, actual in run_float(layers, image, np.float16).items():
        tolerance = assert_tightest(actual, expected[name])
        np.testing.assert_allclose(actual, expected[name], **tolerance)


def test_uniform_quantization_gives_half_a_step():
    expected = np.random.default_rng(0).normal(size=200_000)
    assert assert_tightest(np.rint(expected / 0.04) * 0.04, expected) == {"atol": 0.02, "rtol": 0}


@pytest.mark.parametrize(
    ("actual", "expected", "atol"),
    [
        (np.uint8([0, 200]), np.uint8([13, 199]), 13),
        (np.int64([2**62 + 1]), np.int64([2**62]), 1),
        (np.uint64([2**64 - 1]), np.int64([-1]), 2**64),
        (np.array([True]), np.array([False]), 1),
        (np.float32([np.nan, np.inf, 1]), np.float32([np.nan, np.inf, 1]), 0),
        (np.zeros(0), np.zeros(0), 0),
    ],
)
def test_exact_cases(actual, expected, atol):
    assert suggest_tolerance(actual, expected) == {"atol": atol, "rtol": 0}


def test_nan_against_a_number_is_an_error_unless_it_is_deselected():
    actual, expected = np.array([[0.25, np.nan]]), np.array([[0.0, 2.0]])
    with pytest.raises(tl.Error, match=r"at \(0, 1\), `actual` is nan and `expected` is 2.0"):
        suggest_tolerance(actual, expected)
    selection = np.array([[True, False]])
    assert suggest_tolerance(actual, expected, selection) == {"atol": 0.3, "rtol": 0}


FINITE_ARRAYS = st.sampled_from(["f2", "f4", "f8", "i1", "i8", "u8"]).flatmap(
    lambda dtype: array_strategies.arrays(
        dtype, 5, elements={"allow_nan": False, "allow_infinity": False}
    )
)


@settings(max_examples=150)
@given(FINITE_ARRAYS, FINITE_ARRAYS)
def test_advice_passes_for_any_finite_arrays(actual, expected):
    assert tl.validate(actual, expected, **suggest_tolerance(actual, expected))
