import dataclasses
import re

import numpy as np
import oracle
import pytest
from fault_cases import (
    CASES,
    CHANNELS_FIRST,
    DISTINCT,
    NORMAL,
    PICTURE,
    RANDOM,
    REVERSIBLE_CASES,
    RGB,
    assign,
    compute_softmax,
    create_normal,
    pad_last_axis,
    round_toward_zero,
)

import tensorlab as tl


def run_code(finding, array):
    namespace = {}
    exec(finding.code, namespace)
    return namespace["repair"](array)


@pytest.mark.parametrize("name", CASES)
def test_first_finding_names_and_repairs_the_fault(name):
    case = CASES[name]
    actual = case.add_fault(case.expected)
    finding = tl.diagnose(actual, case.expected)[0]
    assert finding.kinds == tuple(case.kinds.split())
    assert finding.parameters.items() >= (case.parameters or {}).items()
    assert finding.mismatch_count == 0

    repaired = finding.repair(actual)
    assert (repaired.shape, repaired.dtype) == (case.expected.shape, case.expected.dtype)
    np.testing.assert_array_equal(run_code(finding, actual), repaired, strict=True)
    np.testing.assert_array_equal(finding.repair(actual.ravel()), repaired)
    if name in REVERSIBLE_CASES:
        other = np.roll(case.expected, 1, axis=case.expected.ndim // 2 - 1)
        np.testing.assert_allclose(finding.repair(case.add_fault(other)), other, atol=0.02)


def test_pitch_under_half_accumulation():
    inputs, weights = create_normal(1, 12, 16), create_normal(16, 200, seed=1)
    total = np.zeros((1, 12, 200), "f2")
    for term in range(16):
        total += inputs[..., term, None].astype("f2") * weights[term].astype("f2")
    for dump in pad_last_axis(total, 24).ravel(), pad_last_axis(total, 24).ravel()[: total.size]:
        finding = tl.diagnose(dump, inputs @ weights)[0]
        assert (finding.kinds, finding.parameters["stride"]) == (("stride",), 224)
        assert "rounding noise" in str(finding)


@pytest.mark.parametrize("disturbance", ["noise", "outlier", "second fault"])
@pytest.mark.parametrize(
    "name", ["mnn_image", "odd pitch", "BGR planes", "shifted down", "last slice"]
)
def test_released_kinds_survive_a_disturbance(name, disturbance):
    case = CASES[name]
    actual = case.add_fault(case.expected).copy()
    if disturbance == "noise":
        actual *= 1 + 3e-7 * create_normal(*actual.shape, seed=2)
    elif disturbance == "outlier":
        actual.flat[np.flatnonzero(actual)[30]] = 1e4
    else:
        actual *= 2
    finding = tl.diagnose(actual, case.expected)[0]
    assert set(finding.kinds) == {
        case.kinds,
        *(["affine"] if disturbance == "second fault" else []),
    }
    assert finding.mismatch_count == (disturbance == "outlier")


@pytest.mark.parametrize("rounded", [RANDOM.astype("f2").astype("f4"), round_toward_zero(RANDOM)])
@pytest.mark.parametrize("rtol", [0, 1e-2])
def test_half_rounding_joins_the_chain(rounded, rtol):
    (finding,) = tl.diagnose(oracle.packed(rounded, "mnn_image"), RANDOM, rtol=rtol)
    assert (finding.kind, finding.kinds) == ("layout", ("layout", "half_rounding"))
    assert ("To accept that error" in str(finding)) == (rtol == 0)


def test_tolerance_advice_passes_on_a_softmax_in_half():
    expected = compute_softmax(6 * create_normal(4, 1000))
    (finding,) = tl.diagnose(expected.astype("f2"), expected, rtol=1e-3)
    advice = {
        name: float(value) for name, value in re.findall(r"(\w+)=([-\de.]*\d)", finding.message)
    }
    assert advice["atol"] < 1e-6
    assert tl.validate(expected.astype("f2"), expected, **advice)


@pytest.mark.parametrize("storage", ["buffer", "mnn_image", "ncnn_planar"])
def test_padding_may_hold_anything(storage):
    dump = oracle.packed(DISTINCT[:1], storage)
    dump[dump == 0] = np.arange(np.sum(dump == 0)) + 0.5
    findings = tl.diagnose(dump, DISTINCT[:1])
    assert storage in str(findings)
    np.testing.assert_array_equal(findings[0].repair(dump), DISTINCT[:1])


def test_unrelated_alpha_is_not_storage():
    rgba = np.concatenate([RGB, tl.sample((1, 6, 8, 1), "uint8", "random", 5)], -1)
    for actual in rgba, rgba.ravel():
        assert [finding.kinds for finding in tl.diagnose(actual, RGB)] == [("size",)]


def test_zeros_are_not_half_rounding():
    (finding,) = tl.diagnose(np.zeros(4, "f4"), [0.001, 0.002, 0.5, 0.003], atol=1e-2)
    assert finding.kinds == ("unwritten",)


def test_equal_explanations_are_alternatives():
    expected = tl.sample((2, 3, 7, 8), pattern="distinct")
    actual = tl.unpack(
        oracle.packed(expected, "texture_2d"), tl.TensorDescriptor(expected.shape, storage="nchw4")
    )
    assert "layout" in [finding.kind for finding in tl.diagnose(actual, expected)]
    findings = tl.diagnose(RGB.transpose(0, 3, 1, 2).ravel(), RGB)
    assert [finding.kind for finding in findings] == ["axis_order", "layout"]
    assert findings[1].parameters["written"] == "nchw"


def test_messages_use_the_axes_of_layout():
    expected = create_normal(6, 5, 2, 7)
    (finding,) = tl.diagnose(expected[::-1], expected, layout="WCNH")
    assert (finding.layout, finding.parameters["axis"]) == ("WCBH", "W")
    finding = tl.diagnose(assign(expected, np.s_[:, 4], 0), expected, layout="WCNH")[0]
    assert "from c = 4 on" in finding.message


def test_channels_first_is_inferred():
    finding = tl.diagnose(CHANNELS_FIRST[:, :, ::-1], CHANNELS_FIRST)[0]
    assert (finding.layout, finding.parameters["axis"]) == ("BCHW", "H")
    planes = create_normal(1, 6, 9, 11)  # Nothing in its shape or values tells the layout.
    finding = tl.diagnose(oracle.packed(planes.transpose(0, 2, 3, 1), "nchw4"), planes)[0]
    assert (finding.layout, finding.kinds) == ("BCHW", ("layout",))


WEIGHT_STORAGES = [name for name, storage in tl.STORAGES.items() if storage.is_weights]


@pytest.mark.parametrize("storage", [name for name in WEIGHT_STORAGES if name != "ohwi"])
def test_weight_storages(storage):
    weights = create_normal(1 if "depthwise" in storage else 10, 3, 2, 13)
    dump = oracle.pack_weights(weights, storage)
    findings = tl.diagnose(dump, weights, layout="OHWI")
    assert storage in str(findings)
    np.testing.assert_array_equal(findings[0].repair(dump), weights)


def test_activations_are_not_given_weight_storages():
    for storage in "nchw", "buffer":
        text = str(tl.diagnose(oracle.packed(NORMAL, storage), NORMAL))
        assert storage in text
        assert not any(name in text for name in WEIGHT_STORAGES)


def test_kinds_and_storages_limit_the_search():
    dump = oracle.packed(DISTINCT[:1], "mnn_buffer")
    (finding,) = tl.diagnose(dump, DISTINCT[:1], kinds=["layout"], storages=["nchw4", "texture_2d"])
    assert (
        finding.message
        == "This is raw nchw4 storage, read as plain data. Unpack it with tl.unpack."
    )
    assert tl.diagnose(dump, DISTINCT[:1], kinds=["flip", "affine"]) == []
    with pytest.raises(tl.Error, match="Unknown fault 'flop'"):
        tl.diagnose(dump, DISTINCT[:1], kinds=["flop"])


def test_finding_is_an_immutable_snapshot():
    expected = PICTURE.copy()
    actual = expected[::-1].copy()
    (finding,) = tl.diagnose(actual, expected)
    actual[:], expected[:] = 0, 0
    np.testing.assert_array_equal(finding.repair(finding.actual), PICTURE)
    np.testing.assert_array_equal(finding.expected, PICTURE)
    with pytest.raises(ValueError, match="read-only"):
        finding.actual[0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        finding.actual = actual
    with pytest.raises(tl.Error, match="has 3 values, but this finding repairs arrays of 2,304"):
        finding.repair([1, 2, 3])


def test_size_messages():
    expected = create_normal(1, 24, 40, 3)
    finding = tl.diagnose(expected.ravel()[:2048], expected)[0]
    assert finding.message.startswith("Cut short: 2,048 values match, 832 are missing.")
    assert (
        finding.summary == "That explains all 2,880 values exactly. 832 of them cannot be restored."
    )
    assert "only the batch axis differs" in tl.diagnose(expected[0], expected)[0].message
    assert tl.diagnose(expected.ravel(), expected) == []


def test_saturation_inside_a_dot_product_has_no_invented_cause():
    generator = np.random.default_rng(0)
    inputs, weights = generator.integers(0, 256, (40, 32)), generator.integers(-128, 128, (32, 24))
    pairs = (inputs[:, :, None] * weights).reshape(40, 16, 2, 24).sum(2)
    assert tl.diagnose(pairs.clip(-32768, 32767).sum(1), pairs.sum(1)) == []


def test_no_finding_on_equal_unrelated_or_noisy_arrays():
    generator = np.random.default_rng(1)
    for seed in range(60):
        shape = generator.integers(1, 7, generator.integers(1, 5)).tolist()
        shape[-1] += 3
        dtype = generator.choice(oracle.DTYPES[:-1])
        expected = tl.sample(shape, dtype, "random", seed)
        unrelated = tl.sample(shape, dtype, "random", seed + 5000)
        noisy = expected + generator.normal(0, 0.5, shape)
        assert tl.diagnose([expected, unrelated, noisy][seed % 3], expected) == [], seed


def test_huge_broadcast_view_is_refused():
    huge = np.broadcast_to(np.float32(1), (10**5, 10**5, 3))
    with pytest.raises(tl.Error, match="`actual` has 30,000,000,000 values"):
        tl.diagnose(huge, NORMAL)


def test_a_slightly_blurred_flat_coloured_picture_is_resampled_not_a_channel_mix():
    expected = tl.photo()[None]
    wide = expected.astype(np.float32)
    right = np.concatenate([wide[:, :, 1:], wide[:, :, -1:]], axis=2)
    actual = np.rint(0.7 * wide + 0.3 * right).astype(np.uint8)
    assert [finding.kinds for finding in tl.diagnose(actual, expected)] == [("resampled",)]


@pytest.mark.parametrize(
    ("actual", "kinds"),
    [([1, 2, 0, 0], ["unwritten"]), ([1, 2, 3, 0], []), ([1, 0, 0, 0], []), ([1, 5, 0, 0], [])],
)
def test_zeros_after_an_exact_start_of_a_few_values(actual, kinds):
    assert [finding.kind for finding in tl.diagnose(actual, [1, 2, 3, 4])] == kinds
