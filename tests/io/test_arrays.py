import base64
import gzip
import io
import json
import os
import pickle
import sys

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import tensorlab as tl

ARRAY = np.random.default_rng(0).normal(size=(1, 3, 4, 5)).astype(np.float16)
PIXELS = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)


def serialize(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def serialize_onnx(array):
    onnx = pytest.importorskip("onnx")
    return onnx.numpy_helper.from_array(array, "output").SerializeToString()


def assert_identical(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.fixture
def write_file(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("array", [ARRAY, np.asfortranarray(ARRAY), ARRAY.astype(">f2")])
def test_npy_and_npz(write_file, array):
    assert_identical(tl.load(write_file("A b.NPY", serialize(np.save, array))), ARRAY)
    assert_identical(tl.load(write_file("one.npz", serialize(np.savez_compressed, array))), ARRAY)
    path = write_file("two.npz", serialize(np.savez, x=array * 0, y=array))
    assert_identical(tl.load(path, key="y"), ARRAY)
    assert tl.load(path, key="y").flags.writeable


def test_raw_channels_first_dump(write_file):
    path = write_file("a.bin", ARRAY.transpose(0, 3, 1, 2).tobytes())
    assert_identical(tl.load(str(path), dtype="f2", shape=(1, 5, 3, 4), channels_first=True), ARRAY)
    assert_identical(tl.load(path, reference=ARRAY, channels_first=True), ARRAY)
    with path.open("rb") as file:
        assert tl.load(file, dtype=np.float16).shape == (60,)


def test_bfloat16_and_big_endian(write_file):
    expected = np.float32([1, -2.5, 2**100])
    upper_halves = (expected.view(np.uint32) >> 16).astype("<u2")
    for dtype in "bfloat16", ml_dtypes.bfloat16, np.dtype(ml_dtypes.bfloat16):
        assert_identical(
            tl.load(write_file("a.raw", upper_halves.tobytes()), dtype=dtype), expected
        )
    path = write_file("a.raw", upper_halves.astype(">u2").tobytes())
    assert_identical(tl.load(path, dtype=">bfloat16"), expected)
    for dtype in ">f4", ">float32", np.dtype(">f4"):
        path = write_file("a.raw", expected.astype(">f4").tobytes())
        assert_identical(tl.load(path, dtype=dtype), expected)
    narrow = expected.astype(ml_dtypes.bfloat16)
    for content in serialize(np.save, narrow), safetensors.numpy.save({"x": narrow}):
        assert_identical(tl.load(write_file("a.bin", content)), expected)
    assert_identical(tl.load(write_file("a.pb", serialize_onnx(narrow))), expected)


CONTAINERS = {
    "npy": lambda: serialize(np.save, PIXELS),
    "npz": lambda: serialize(np.savez, PIXELS),
    "safetensors": lambda: safetensors.numpy.save({"x": PIXELS}, {"format": "pt"}),
    "pb": lambda: serialize_onnx(PIXELS),
    "bmp": lambda: serialize(Image.fromarray(PIXELS).save, "BMP"),
    "png": lambda: serialize(Image.fromarray(PIXELS).save, "PNG"),
    "tiff": lambda: serialize(Image.fromarray(PIXELS).save, "TIFF"),
    "ppm": lambda: serialize(Image.fromarray(PIXELS).save, "PPM"),
    "webp": lambda: serialize(Image.fromarray(PIXELS).save, "WEBP", lossless=True),
    "txt": lambda: str(PIXELS.tolist()).encode(),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("suffix", [None, "bin", "npy", "jpg", "csv"])
def test_signature_outranks_suffix_and_dtype(write_file, container, suffix):
    path = write_file(f"a.{suffix or container}", CONTAINERS[container]())
    assert_identical(tl.load(path, dtype="uint8"), PIXELS)
    if container != "txt":
        with pytest.raises(tl.Error, match=r"is uint8, not float32.*Leave out dtype="):
            tl.load(path, dtype="float32")


@pytest.mark.parametrize(
    "start", [b"BM", b"P5", b"\x00\x00\x01\x00", b"(\x00\x00\x00", b"\xff\xd8\xff", b"2222", b"{"]
)
def test_raw_dump_that_starts_like_a_signature(write_file, start):
    content = start + PIXELS.tobytes()
    assert tl.load(write_file("a.bin", content), dtype="uint8").tobytes() == content


def test_onnx_values_outside_raw_data(write_file):
    onnx = pytest.importorskip("onnx")
    tensor = onnx.helper.make_tensor("x", onnx.TensorProto.INT64, (2, 2), [1, -2, 3, 2**40])
    path = write_file("output_0.pb", tensor.SerializeToString())
    assert_identical(tl.load(path), np.int64([[1, -2], [3, 2**40]]))
    with pytest.raises(tl.Error, match="not a whole ONNX TensorProto"):
        tl.load(write_file("a.pb", serialize_onnx(PIXELS)[:-9]), dtype="uint8")


def test_pb_without_onnx(write_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(tl.Error, match=r"needs the package 'onnx'.*`models` extra"):
        tl.load(write_file("a.pb", b"\x08\x01\x10\x01J\x04\x00\x00\x80?"), dtype="float32")


def test_polygraphy_json(write_file):
    outputs = {"y": {"values": {"array": base64.b64encode(serialize(np.save, ARRAY)).decode()}}}
    content = json.dumps({"lst": [["runner", [{"outputs": outputs}]]]}, indent=4)
    assert_identical(tl.load(write_file("a.json", content.encode())), ARRAY)


def test_directory(write_file, tmp_path):
    write_file("Result_0/conv.1.raw", ARRAY.tobytes())
    write_file("logits.npy", serialize(np.save, PIXELS))
    write_file(".DS_Store", b"\x00")
    assert_identical(tl.load(tmp_path, key="logits"), PIXELS)
    assert_identical(tl.load(tmp_path, key="Result_0/conv.1", dtype="f2"), ARRAY.ravel())
    with pytest.raises(tl.Error, match=r"2 arrays: Result_0/conv.1, logits\. Pass key="):
        tl.load(tmp_path)


@pytest.mark.parametrize(
    ("mode", "result_mode"), [("L", "L"), ("RGB", "RGB"), ("RGBA", "RGBA"), ("P", "RGB")]
)
@pytest.mark.parametrize("suffix", ["png", "tga", "tiff"])
def test_image_modes(tmp_path, mode, result_mode, suffix):
    image = Image.fromarray(PIXELS).convert(mode)
    image.save(tmp_path / f"a.{suffix}")
    assert_identical(tl.load(tmp_path / f"a.{suffix}"), np.atleast_3d(image.convert(result_mode)))


def test_deep_and_multi_page_images(tmp_path):
    depth = PIXELS[..., :1].astype(np.uint16) * 250
    Image.fromarray(depth[..., 0]).save(tmp_path / "a.png")
    assert_identical(tl.load(tmp_path / "a.png"), depth)
    pages = [Image.fromarray(plane) for plane in ARRAY[0].astype(np.float32)]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    assert_identical(tl.load(tmp_path / "a.tif"), ARRAY[0, ..., None].astype(np.float32))


def test_jpeg_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(tl.photo()).save(tmp_path / "a.jpg", quality=100, subsampling=0, exif=exif)
    tl.validate(tl.load(tmp_path / "a.jpg"), np.rot90(tl.photo(), -1), atol=6).require()


def serialize_npy_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    return serialize(np.lib.format.write_array_header_1_0, header)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.npy", serialize(np.save, ARRAY)[:-20], {}, r"cut short.*60 elements.* 50 elements"),
        ("a.npy", serialize(np.save, ARRAY)[:20], {}, "header is damaged or cut short"),
        ("a.npy", serialize(np.save, np.array([{}])), {}, "pickled"),
        ("a.npy", serialize(np.save, np.array([1j])), {}, "complex128"),
        ("a.npy", serialize_npy_header((10**6, 10**6)), {}, "limit for an array is 4,096 MiB"),
        ("a.npy", b"", {}, "Cannot load a.npy: The file is empty"),
        ("a.npy", bytes(64), {"dtype": "f4"}, "header is damaged"),
        ("a.npz", serialize(np.savez, np.array([{}])), {}, "pickled"),
        ("a.npz", serialize(np.savez, ARRAY, ARRAY), {}, r"2 arrays: arr_0, arr_1\. Pass key="),
        ("a.npz", serialize(np.savez, ARRAY), {"key": "x"}, "no array 'x'.*arr_0"),
        ("a.npz", serialize(np.savez, ARRAY)[:-20], {}, "cut short: the zip directory"),
        ("a.npz", serialize(np.savez, PIXELS)[:500], {}, "cut short.*768 elements"),
        ("a.npz", serialize(np.savez_compressed, PIXELS)[:500], {}, "cut short.*768 elements"),
        ("a.safetensors", CONTAINERS["safetensors"]()[:-1], {}, "damaged or cut short"),
        ("a.png", CONTAINERS["png"]()[:200], {}, "truncated"),
        ("a.png", bytes(64), {"dtype": "u1"}, r"not a valid \.png image"),
        ("a.ppm", b"P6 1 1 65535 abcdef", {}, "16-bit colour"),
        ("a.bin", gzip.compress(bytes(99)), {"dtype": "u1"}, "compressed"),
        ("a.pkl", pickle.dumps(ARRAY), {"dtype": "u1"}, "pickle"),
        ("a.out", "1.5 2.5".encode("utf-16"), {"dtype": "f4"}, "UTF-16.*UTF-8"),
        ("a.bin", bytes(10), {}, "10 bytes.*Pass dtype="),
        ("a.bin", bytes(10), {"dtype": "float32"}, "10 bytes.*4-byte"),
        ("a.bin", bytes(16), {"dtype": "float33"}, "float33"),
        (
            "a.bin",
            bytes(16),
            {"dtype": "f4", "shape": (2, 3)},
            "needs 6 values, but the data has 4",
        ),
        ("a.npy", serialize(np.save, ARRAY), {"shape": (5, 4, 3)}, r"not \(5, 4, 3\)"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_bad_file_gets_an_error_with_its_cause(write_file, name, content, options, message):
    with pytest.raises(tl.Error, match=message):
        tl.load(write_file(name, content), **options)


@pytest.mark.parametrize(("name", "limit"), [("a.bin", "4,096 MiB"), ("a.txt", "512 MiB")])
def test_size_limit(write_file, name, limit):
    path = write_file(name, b"1.5 " * 2000 if name == "a.txt" else b"")
    os.truncate(path, 5 << 30)  # Sparse, so it takes no space.
    with pytest.raises(tl.Error, match=f"5,368,709,120 bytes.*{limit}"):
        tl.load(path, dtype="float32")
    path.unlink()


def test_missing_file(tmp_path):
    with pytest.raises(tl.Error, match=r"absent\.npy: There is no file .*absent"):
        tl.load(tmp_path / "absent.npy")
