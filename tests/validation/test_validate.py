import dataclasses
import itertools
import math
import tracemalloc
from fractions import Fraction

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tensorlab as tl

INTEGERS = st.sampled_from([f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)])


def list_mismatch_indices(report):
    return [mismatch.index[0] for mismatch in report.all_mismatches()]


@settings(max_examples=400)
@given(st.data(), INTEGERS, INTEGERS, st.booleans(), st.sampled_from([0, 0.5, 2]))
def test_integers_against_python_integers(data, first, second, wrap, rtol):
    actual, expected = (data.draw(hnp.arrays(dtype, 6)) for dtype in (first, second))
    expected = expected >> 12 << 12 if rtol and expected.itemsize == 8 else expected
    distances = [abs(a - e) for a, e in zip(actual.tolist(), expected.tolist(), strict=True)]
    if wrap:
        modulus = 256**actual.itemsize
        distances = [min(distance % modulus, -distance % modulus) for distance in distances]
    atol = (
        0 if rtol else max(data.draw(st.sampled_from(distances)) - data.draw(st.integers(0, 1)), 0)
    )
    allowed = [atol + Fraction(rtol) * abs(e) for e in expected.tolist()]
    report = tl.validate(actual, expected, atol=atol, rtol=rtol, wrap=wrap)
    assert list_mismatch_indices(report) == [n for n in range(6) if distances[n] > allowed[n]]
    assert report.max_abs_error == pytest.approx(max(distances))


@settings(max_examples=300)
@given(
    st.data(),
    st.sampled_from(["f2", "f4", "f8"]),
    st.sampled_from([0, 0.1, 50]),
    st.sampled_from([0, 0.5]),
)
def test_floats_against_isclose(data, dtype, atol, rtol):
    actual, expected = (data.draw(hnp.arrays(dtype, 8)) for _ in range(2))
    wide = np.result_type(dtype, "f4")
    with np.errstate(all="ignore"):
        close = np.isclose(actual.astype(wide), expected.astype(wide), rtol, atol, equal_nan=True)
    assert list_mismatch_indices(tl.validate(actual, expected, atol=atol, rtol=rtol)) == list(
        np.flatnonzero(~close)
    )


@pytest.mark.parametrize(
    ("actual", "expected", "options", "passes"),
    [
        ([1e-9], [2e-9], {}, False),
        ([np.nan], [np.nan], {}, True),
        ([np.nan], [np.inf], {"atol": np.inf}, False),
        ([1.0], [np.inf], {"rtol": 1}, False),
        ([np.inf], [-np.inf], {"atol": np.inf}, False),
        ([-0.0], [0.0], {}, True),
        ([-0.0], [0.0], {"bits": True}, False),
        ([2**53 + 1], [2**53], {}, False),
        ([2**53 + 1], [2.0**53], {}, False),
        ([2**53 + 1], [2.0**53], {"atol": 1}, True),
        (np.uint64([2**64 - 1]), [-1], {"atol": 5}, False),
        (np.uint8([100]), np.uint8([155]), {"atol": 1, "wrap": True}, False),
        (np.uint8([255]), np.uint8([0]), {"atol": 1, "wrap": True}, True),
        (np.uint8([255]), np.uint8([0]), {"atol": 1}, False),
        (np.uint8([44]), 300, {}, False),
        (np.float32([0.1]), 0.1, {}, True),
        (np.float16([np.inf]), 1e10, {}, False),
        (np.float16([2048]), 2049, {}, False),
        (np.float16([60000]), np.float16([-60000]), {"atol": 130000}, True),
        (np.array([1.5], ">f2"), np.float16([1.5]), {"atol": 0.1}, True),
        ([True, False], [True, True], {}, False),
        ([True, False], [True, True], {"atol": 1}, True),
        (np.ones((3, 1)), np.ones((1, 3)), {}, False),
        (np.ones(3), np.ones(1), {}, False),
        (3, 3, {}, True),
        ([], [], {}, False),
        ([1], [1], {"mask": [False]}, False),
        ([1], [1], {"region": np.s_[1:]}, False),
        (np.arange(100) < 29, False, {"max_mismatch_fraction": 0.29}, True),
        (np.arange(100) < 30, False, {"max_mismatch_fraction": 0.29}, False),
        ([1, 0, 0, 0], 0, {"max_mismatch_fraction": 0.25, "mask": [1, 1, 1, 0]}, False),
    ],
)
def test_rules(actual, expected, options, passes):
    report = tl.validate(actual, expected, **options)
    assert bool(report) is passes
    assert str(report).startswith("PASSED" if passes else "FAILED")


def test_region_and_mask_over_many_blocks():
    expected = tl.sample((3, 300, 400, 3), "int32")
    wrong = oracle.random_bits(expected.shape, bool)
    mask = oracle.random_bits((1, 300, 400, 1), bool, seed=1)
    chosen = np.zeros(expected.shape, bool)
    chosen[1:, ..., 5:-5:2, :] = True
    chosen &= mask
    report = tl.validate(expected + wrong, expected, region=np.s_[1:, ..., 5:-5:2, :], mask=mask)
    assert (report.compared, report.mismatches) == (chosen.sum(), (chosen & wrong).sum())
    assert [list(m.index) for m in report.first] == np.argwhere(chosen & wrong)[:5].tolist()


def test_worst_errors():
    expected = np.float32([1, 1000, -1e-45])
    actual = np.float32([1.5, 1002, 1e-45])
    report = tl.validate(actual, expected)
    assert (report.max_abs_error, report.max_rel_error, report.max_ulp_error) == (2, 2, 2**22)
    assert tl.validate(actual[2:], expected[2:]).max_ulp_error == 2
    assert tl.validate([np.nan], [1.0]).max_abs_error == math.inf


def test_require_raises_with_the_diagnosis():
    expected = tl.sample((2, 3, 7, 5))
    with pytest.raises(
        AssertionError, match=r"(?s)168 of 210 .* 80%.*channel_order.*\(0, 0, 0, 0\)"
    ):
        tl.validate(tl.upload(expected[..., ::-1]), expected).require()


@pytest.mark.parametrize("shape", [(2, 3, 5), (1, 224, 224, 32)])
@pytest.mark.parametrize("atol", [0, 2])
@pytest.mark.parametrize("on_device", [False, True])
def test_a_report_never_changes(shape, atol, on_device):
    expected = np.rint(tl.sample(shape, pattern="random"))
    actual, mask = expected + 1, np.ones(shape, bool)
    operands = [tl.upload(array) if on_device else array for array in (actual, expected)]
    report = tl.validate(*operands, atol=atol, mask=mask)
    first_value = expected.flat[0]
    actual += 499
    expected[...] = mask[...] = 0
    if on_device:
        operands[0].write(actual)
        operands[1].write(expected)
    assert (report.max_abs_error, report.rms_error, report.compared) == (1, 1, actual.size)
    expected_first = [] if atol else [((0,) * len(shape), first_value + 1, first_value)]
    assert list(itertools.islice(report.all_mismatches(), 1)) == expected_first
    report.first.clear()
    assert report.first[:1] == expected_first
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.passed = True
    with pytest.raises(ValueError, match="read-only"):
        report.comparison.actual[...] = 0


def test_masked_arrays_hide_their_data():
    actual = np.ma.array([1.0, 99, 3, np.nan, 6], mask=[0, 1, 0, 1, 0])
    expected = np.ma.array([1.0, 2, -7, 4, 5], mask=[0, 0, 1, 0, 0])
    report = tl.validate(actual, expected)
    assert (report.compared, report.first, report.max_abs_error) == (2, [((4,), 6, 5)], 1)
    assert tl.validate(actual, expected, region=np.s_[:4])
    assert tl.validate([actual[:4]] * 2, [expected[:4]] * 2).compared == 2
    assert not tl.validate(actual, np.ma.masked)
    assert tl.validate_labels(np.ma.array([1, 2], mask=[0, 1]), [1, 3]).compared == 1


def test_a_mask_of_indices_is_an_error():
    with pytest.raises(tl.Error, match="only 0 and 1; got 2"):
        tl.validate([9, 1, 2], [0, 1, 2], mask=[0, 1, 2])
    assert tl.validate([9, 1, 2], [0, 1, 2], mask=[0, 1.0, 1])


@pytest.mark.parametrize(
    ("actual", "expected", "options", "text"),
    [
        (
            np.float32([0.1]),
            [0.1],
            {},
            "actual 0.10000000149011612 (float32), expected 0.1 (float64)",
        ),
        (np.float16([65504]), [65500], {}, "actual 65504.0 (float16), expected 65500 (int64)"),
        (np.float32([np.nan]), -np.float32([np.nan]), {"bits": True}, "nan (0x7fc00000), expected"),
    ],
)
def test_a_mismatch_shows_the_difference(actual, expected, options, text):
    assert text in str(tl.validate(actual, expected, **options))
    assert "actual 1, expected '1'" in str(tl.validate_labels([1], ["1"]))


def test_metrics_against_their_definitions():
    rng = np.random.default_rng(0)
    expected = rng.normal(size=(3, 200, 300))
    actual = expected + rng.normal(0.01, 0.1, expected.shape)
    report = tl.validate(actual, expected, region=np.s_[1:, ::2])
    a, e = actual[1:, ::2].ravel(), expected[1:, ::2].ravel()
    assert report.cosine_similarity == pytest.approx(a @ e / np.linalg.norm(a) / np.linalg.norm(e))
    assert report.snr_db == pytest.approx(20 * np.log10(np.linalg.norm(e) / np.linalg.norm(a - e)))
    assert report.rms_error == pytest.approx(np.sqrt(np.mean((a - e) ** 2)))
    worst_index = report.comparison.statistics.worst_index
    assert abs(actual - expected)[worst_index] == np.abs(a - e).max()
    assert tl.validate(actual, expected, **tl.validate(actual, expected).suggest_tolerance())
    assert (tl.validate(a, a).snr_db, tl.validate(a, a).error_class) == (math.inf, "none")
    assert tl.validate([1, np.nan], [1, 2]).snr_db == -math.inf


@pytest.mark.parametrize(
    ("layout", "phrase"), [("NCHW", "channel 2"), ("OIHW", "input channel 2"), (None, "row 2")]
)
def test_messages_use_the_layouts_axes(layout, phrase):
    expected = tl.sample((2, 6, 12, 16), pattern="random")
    actual = expected.copy()
    actual[:, 2] += 1
    assert tl.validate(actual, expected, layout=layout).clusters == [f"only in {phrase}"]


def test_a_broadcast_view_is_not_expanded():
    view = np.broadcast_to(np.float32(1), (4096, 4096))
    assert tl.validate(view, 1).comparison.actual.strides == (0, 0)


def test_memory_is_bounded_when_everything_mismatches():
    actual, expected = np.zeros((2048, 2048, 4), "f4"), np.ones((2048, 2048, 4), "f4")
    tracemalloc.start()
    report = tl.validate(actual, expected, rtol=1e-3)
    assert (report.mismatches, report.max_abs_error) == (actual.size, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * actual.nbytes + actual.size + (32 << 20)  # Two snapshots and a mask.


@pytest.mark.parametrize(
    ("where", "message"),
    [
        (np.s_[..., 2], "only in channel 2"),
        (np.s_[..., 4:], "only in the last slice"),
        (np.s_[:, :, 3::4], "only in every fourth column, from 3"),
        (np.s_[:, 5:9], "only from row 5 to 8"),
        (
            np.pad(np.zeros((2, 10, 14), bool), [(0, 0), (1, 1), (1, 1)], constant_values=1),
            "border",
        ),
    ],
)
def test_clusters_are_described(where, message):
    expected = tl.sample((2, 12, 16, 6), pattern="random")
    actual = expected.copy()
    actual[where] *= 1.5
    report = tl.validate(actual, expected)
    assert len(report.clusters) == 1
    assert message in str(report)


def test_labels():
    assert tl.validate_labels(["cat", 3], ["cat", 3])
    assert tl.validate_labels(tl.upload([1, 2]), [1, 2])
    assert tl.validate_labels([1, 2, 3], [1, 2, 4]).first == [((2,), 3, 4)]
    assert not tl.validate_labels([1], ["1"])
    assert not tl.validate_labels([1, 2], [1, 2, 3])
    assert not tl.validate_labels([], [])


@pytest.mark.parametrize(
    "options",
    [
        {"atol": -1},
        {"rtol": np.nan},
        {"atol": "1"},
        {"max_mismatch_fraction": 2},
        {"wrap": True},
        {"mask": [True, False]},
        {"region": np.s_[:, :, :]},
        {"region": "all"},
    ],
)
def test_bad_options(options):
    with pytest.raises(tl.Error, match=next(iter(options))):
        tl.validate(np.ones((2, 2)), 1, **options)


def test_sample_patterns():
    wave = [256 * math.sin(2 * math.pi * i / 8) for i in range(9)]
    assert tl.sample(9, "uint8", "sine").tolist() == [int(v) % 256 for v in wave]
    assert tl.sample(9, "uint32", "sine").tolist() == [int(v * 2**32) % 2**32 for v in wave]
    assert tl.sample(1, "float32", "sine").tolist() == [0]
    with pytest.raises(tl.Error, match=r"`seed` .* got -1"):
        tl.sample(9, pattern="random", seed=-1)
    assert np.ptp(tl.sample(9999, "uint8", "random")) == 255
    assert 99 < np.abs(tl.sample(9999, "float16", "random")).max() <= 100
    seeded = [tl.sample(9, "int64", "random", seed).tolist() for seed in (1, 1, 2)]
    assert seeded[0] == seeded[1] != seeded[2]


def test_the_percentage_is_100_only_if_every_value_differs():
    assert "3,999 of 4,000 values differ, 99.9%" in tl.validate(np.arange(4000), 0).headline
