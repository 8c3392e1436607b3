import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl

GOLDEN = json.loads(Path(__file__).with_name("tflite_packing.json").read_text())["cases"]


@pytest.mark.parametrize("case", GOLDEN, ids=lambda case: f"{case['storage']}{case['shape']}")
def test_pack_matches_tflite(case):
    d = tl.TensorDescriptor(case["shape"], "int32", case["storage"])
    raw = tl.pack(np.arange(1, d.size + 1).reshape(d.shape), d)
    assert list(d.extent) == case["extent"]
    assert hashlib.sha256(raw.astype("<i4")).hexdigest() == case["sha256"]


def test_the_oracle_covers_every_storage():
    assert [*oracle.ORDERS, *oracle.WEIGHT_ADDRESSES] == list(tl.STORAGES)


@settings(max_examples=400)
@given(st.data(), oracle.storages, oracle.dtypes, oracle.paddings)
def test_pack_and_unpack_match_the_oracle(data, storage, dtype, padding):
    shape, layout = data.draw(oracle.tensors(storage))
    a = oracle.random_bits(shape, dtype)
    d = tl.TensorDescriptor(shape, dtype, storage, layout, padding)
    expected = oracle.packed(a, storage, layout, padding)
    oracle.same_bits(tl.pack(a, d), expected)
    oracle.same_bits(tl.unpack(expected, d), a)
    assert d.nbytes == expected.nbytes == np.prod(d.extent) * d.lanes * a.itemsize


@pytest.mark.parametrize(
    "storage", ["buffer", "texture_2d", "nchw", "executorch_width", "litert_i4o4"]
)
@pytest.mark.parametrize(
    "shape", [(3, 301, 211, 7), (1, 2, 400_001, 3), (900, 9, 7, 30), (1_300_003,)]
)
def test_packing_across_many_blocks(storage, shape):
    a = oracle.random_bits(shape, "float32")
    d = tl.TensorDescriptor(shape, a.dtype, storage, padding=(1, 0, 0, 1))
    expected = oracle.packed(a, storage, padding=d.padding)
    oracle.same_bits(tl.pack(a, d), expected)
    oracle.same_bits(tl.unpack(expected, d), a)


@settings(max_examples=300)
@given(st.data(), oracle.storages, oracle.paddings)
def test_addresses_and_formula_agree_with_the_oracle(data, storage, padding):
    shape, layout = data.draw(oracle.tensors(storage))
    d = tl.TensorDescriptor(shape, "int32", storage, layout, padding)
    numbers = np.arange(1, d.size + 1, dtype="int32").reshape(shape)
    raw = oracle.packed(numbers, storage, layout, padding)
    for offset in np.random.default_rng(0).integers(raw.size, size=40):
        index = d.element_at(offset)
        assert (0 if index is None else numbers[index]) == raw[offset]
        if index is None:
            continue
        at = d.locate(*index)
        assert at.offset == offset
        assert raw.reshape(*d.extent[::-1], -1)[(*at.texel[::-1], at.lane)] == numbers[index]
        names = dict.fromkeys("bhwdc", 0) | dict(zip(d.layout.lower(), index, strict=True))
        exec("\n".join(tl.formula(d)), names)
        found = [names[name] for name in ("offset", "texel", "x", "y", "z") if name in names]
        assert (*found, names.get("lane", 0)) == (*at.texel, at.lane)


@pytest.mark.parametrize(
    ("storage", "extent"),
    [
        ("mnn_image", (14, 6)),
        ("executorch_channels", (7, 3, 4)),
        ("executorch_width", (2, 3, 10)),
        ("executorch_height", (7, 1, 10)),
        ("mps_image", (7, 3, 4)),
    ],
)
def test_other_engines_extents(storage, extent):
    assert tl.TensorDescriptor((2, 3, 7, 5), "float32", storage).extent == extent


def test_layout_and_letter_case():
    a = oracle.random_bits((2, 3, 4, 5), "int16")
    d = tl.TensorDescriptor(a.shape, np.int16, "TEXTURE_3D", layout="hwdc")
    assert d.extent == (3, 2, 8)
    oracle.same_bits(tl.pack(a, d), oracle.packed(a, "texture_3d", "HWDC"))


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (((2, 0),), "at least 1"),
        (((2, -3),), r"\(2, -3\)"),
        (((2, 1.5),), "only integers"),
        (((),), "1 to 5 axes"),
        (((1,) * 6,), "has 6"),
        ((3, "complex64"), "complex64"),
        ((3, object), "not supported"),
        ((3, "flot32"), "flot32"),
        ((3, "float32", "textur_2d"), "Did you mean 'texture_2d'"),
        ((3, "float64", "texture_2d"), "dtype='float32'"),
        ((5, "float32", "single_texture_2d"), "would work: buffer"),
        (((1, 1, 5), "float32", "ncnn_pack4"), "4 to divide C"),
        (((1, 1, 1, 2, 4), "float32", "nchw"), "no D axis"),
        (((2, 3), "float32", "buffer", "HWC"), "names 3 axes"),
        (((2, 3), "float32", "buffer", "NB"), "each at most once; got 'NB'"),
        (((2, 3), "float32", "buffer", "XC"), "got 'XC'"),
        (((2, 3, 3, 4), "float32", "litert_depthwise"), "no O axis.* has O = 2"),
        (((2, 3), "float32", "buffer", None, (1, 2)), "top, right, bottom, left"),
        (((10**9, 10**9, 10**9),), "at most 2,147,483,647"),
    ],
)
def test_bad_descriptors_are_refused(arguments, says):
    with pytest.raises(tl.Error, match=says):
        tl.TensorDescriptor(*arguments)


MATRIX = tl.TensorDescriptor((2, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MATRIX.locate(2, 0), r"\(2, 0\) is not inside the WC shape"),
        (lambda: MATRIX.locate(-1, 0), "`index`.* at least 0"),
        (lambda: MATRIX.locate(0), "not inside"),
        (lambda: MATRIX.element_at(8), "from 0 to 7; got 8"),
        (lambda: MATRIX.element_at(-1), "from 0 to 7; got -1"),
        (lambda: tl.pack(np.zeros((3, 2)), MATRIX), r"shape \(3, 2\)"),
        (lambda: tl.pack(np.zeros((2, 3)), "buffer"), "must be a tl.TensorDescriptor"),
        (lambda: tl.unpack(np.zeros(6), MATRIX), "holds 8 values, but `raw` has 6"),
        (lambda: tl.pack(np.ma.masked_equal(np.eye(2, 3), 1), MATRIX), "2 masked value"),
        (lambda: tl.Limits(image_2d=(1, 2, 3)), "`image_2d` takes at most 2"),
        (lambda: tl.Limits(layers=-1), "`layers`"),
    ],
)
def test_invalid_arguments(call, message):
    with pytest.raises(tl.Error, match=message):
        call()


def test_layouts_name_the_arrays_own_axes():
    assert tl.TensorDescriptor((8, 197, 768), "float16", "texture_2d", "BWC").extent == (1576, 192)
    assert tl.TensorDescriptor(10, "float16", "texture_2d", "B").extent == (10, 1)
    nchw = tl.TensorDescriptor((2, 5, 3, 7), "int8", "texture_2d", "NCHW")
    assert nchw == nchw.replace(layout="bchw")
    assert nchw.locate(1, 4, 2, 6) == nchw.replace(shape=(2, 3, 7, 5), layout="BHWC").locate(
        1, 2, 6, 4
    )


@pytest.mark.parametrize(
    "blocking", [{"cut": ("I", "O"), "lanes": [8, 8]}, {"cut": "IO", "lanes": 8}]
)
def test_a_storage_with_two_blocked_axes(blocking):
    weights = oracle.random_bits((11, 3, 2, 9), "int16")
    storage = tl.Storage("mine", "buffer", "OIHW", **blocking)
    raw = tl.pack(weights, tl.TensorDescriptor(weights.shape, weights.dtype, storage))
    oracle.same_bits(raw, oracle.pack_weights(weights, "onednn_oihw8i8o"))


def test_weight_formula_and_extent():
    descriptor = tl.TensorDescriptor((6, 3, 3, 5), "float16", "mnn_filter_image")
    assert (descriptor.layout, descriptor.extent) == ("OHWI", (8, 18))
    assert tl.formula(descriptor)[-1] == "x, y = si*4 + ii, (so*H + h)*W + w"


def test_each_side_of_a_3d_image_has_its_own_limit():
    limits = tl.Limits(image_3d=(16384, 16384, 2048))
    assert limits.problem(tl.TensorDescriptor((4000, 4000, 4), "int8", "texture_3d")) is None
    assert "depth of 2,049" in limits.problem(tl.TensorDescriptor(8196, "int8", "texture_3d"))


def test_the_largest_tensor_has_exact_addresses():
    d = tl.TensorDescriptor((2**29 - 1, 3), "uint8")
    assert d.locate(2**29 - 2, 2).offset == 2**31 - 6
    assert d.element_at(2**31 - 6) == (2**29 - 2, 2)


@pytest.mark.parametrize(
    "row",
    [
        {"memory": "disk"},
        {"order": "BHW"},
        {"order": "BSHH"},
        {"order": "BS HW"},
        {"order": "BSHWC"},
        {"order": "S); evil("},
        {"lanes": 3},
        {"cut": "Q"},
        {"cut": ("O", "I"), "lanes": (4, 4, 4)},
        {"cut": ("O", "B")},
        {"cut": 3},
        {"order": None},
        {"align": ("Z", 16)},
        {"memory": "image_buffer", "lanes": 8},
    ],
)
def test_bad_storage_rows_are_refused(row):
    with pytest.raises(tl.Error, match="In a storage"):
        tl.Storage(**{"name": "mine", "memory": "buffer", "order": "BSHW"} | row)


def test_built_in_rows_cannot_be_replaced():
    with pytest.raises(tl.Error, match="built-in"):
        tl.define_storage(tl.Storage("Buffer", "buffer", "BSHW"))


def test_import_loads_no_driver_and_no_plotting():
    code = (
        "import sys, tensorlab as tl; tl.validate([1], [1]); tl.TensorDescriptor((2, 3));"
        "assert not {'pyopencl', 'matplotlib', 'ipywidgets', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
