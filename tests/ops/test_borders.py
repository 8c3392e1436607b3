import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl


@settings(max_examples=200)
@given(st.data(), oracle.storages, oracle.dtypes, oracle.paddings, st.booleans())
def test_fill_border_equals_np_pad(each_env, data, storage, dtype, padding, replicate):
    shape, layout = data.draw(oracle.tensors(storage))
    a = oracle.random_bits(shape, dtype)
    size = tuple(data.draw(st.integers(0, side)) for side in padding)
    expected = oracle.ringed(a, size, layout, mode="edge")
    value = oracle.random_bits(expected.shape[-1:], dtype, seed=1)
    mode = "replicate" if replicate else "constant"
    t = tl.upload(a, storage, layout=layout, padding=padding, env=each_env)
    tl.fill_border(t, mode, value=value, size=size)

    if not replicate:
        expected[oracle.ringed(np.ones(shape, bool), size, layout)[..., 0] == 0] = value
    rest = np.subtract(padding, size)
    oracle.same_bits(t.raw(), oracle.packed(expected, storage, padding=rest))
    oracle.same_bits(t.to("buffer").raw(), oracle.packed(expected, "buffer", padding=rest))
    assert bool(tl.validate_border(t, mode, value=value, size=size)) == any(size)
    assert tl.validate_padding(t, padding)


def test_validate_border_on_a_channels_first_array():
    padded = np.pad(tl.sample((1, 2, 3, 4)), [(0, 0), (0, 0), (1, 1), (1, 1)], "edge")
    assert tl.validate_border(padded, "replicate", size=1, layout="NCHW")
    padded[0, 1, 0, 5] = -1
    report = tl.validate_border(padded, "replicate", size=1, layout="NCHW")
    assert report.first == [((0, 1, -1, 4), -1, 16)]


def corrupt(t, offset):
    raw = t.raw()
    raw[offset] += 1
    return tl.Tensor(t.descriptor, raw)


def test_validate_border_finds_a_wrong_corner():
    t = tl.upload(tl.sample((2, 3, 5)), "texture_2d", padding=(1, 2, 1, 1))
    assert tl.validate_border(t, "constant")
    assert not tl.validate_border(t, "constant", value=1)
    assert not tl.validate_border(t, "replicate")
    bad = corrupt(tl.fill_border(t, "replicate"), 2)
    report = tl.validate_border(bad, "replicate")
    assert (report.mismatches, report.compared) == (1, (4 * 6 - 2 * 3) * 5)
    assert report.first == list(report.all_mismatches()) == [((-1, -1, 2), 4, 3)]
    assert tl.validate_border(bad, "undefined")


def test_validate_border_on_arrays():
    padded = np.pad(tl.sample((2, 3, 2)), [(1, 0), (2, 2), (0, 0)], constant_values=7)
    assert tl.validate_border(padded, "constant", value=7, size=(1, 2, 0, 2))
    assert not tl.validate_border(padded, "constant", value=7, size=(1, 2, 1, 2))
    with pytest.raises(tl.Error, match="size="):
        tl.validate_border(padded, "constant")


@pytest.mark.parametrize("storage", ["buffer", "texture_2d", "ncnn_planar", "executorch_width"])
def test_validate_padding_finds_every_stray_write(storage):
    t = tl.upload(tl.sample((2, 2, 3), "int16"), storage, padding=(1, 0, 0, 1))
    is_padding = t.raw() == 0
    assert tl.validate_padding(t).compared == is_padding.sum()
    assert [not tl.validate_padding(corrupt(t, n)) for n in range(is_padding.size)] == list(
        is_padding
    )
    assert not tl.validate_padding(t, (1, 0, 0, 2))


def test_errors_leave_the_tensor_unchanged():
    t = tl.upload(tl.sample((2, 3, 5), "uint8"), padding=1)
    before = t.raw()
    for check in tl.fill_border, tl.validate_border:
        for mode, options, message in (
            ("replicate", {"size": 2}, "does not fit in the padding"),
            ("mirror", {}, "Unknown border mode"),
            ("constant", {"value": 300}, "300"),
            ("constant", {"value": [1, 2]}, "each of 5 channels"),
        ):
            with pytest.raises(tl.Error, match=message):
                check(t, mode, **options)
    oracle.same_bits(t.raw(), before)
