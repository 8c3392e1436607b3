import numpy as np
import pytest
from PIL import Image

import tensorlab as tl
from tensorlab.io.file_comparison import ArraySource, compare_files, parse_shape

EXPECTED = np.random.default_rng(0).normal(size=(1, 24, 40, 3)).astype(np.float32)
NCHW = np.ascontiguousarray(EXPECTED.transpose(0, 3, 1, 2))


@pytest.fixture
def save(tmp_path):
    def save_source(name, array, truncate=None, **options):
        path = tmp_path / name
        if name.endswith(".npy"):
            np.save(path, array)
        elif name.endswith(".npz"):
            (np.savez_compressed if "compressed" in name else np.savez)(path, array)
        elif name.endswith(".txt"):
            np.savetxt(path, array.reshape(-1, array.shape[-1]), "%.9g", "\t", "\t\n")
        elif name.endswith(".png"):
            Image.fromarray(array).save(path)
        else:
            array.tofile(path)
        path.write_bytes(path.read_bytes()[:truncate])
        return ArraySource(path, **options)

    return save_source


@pytest.mark.parametrize("actual_name", ["a.bin", "a.txt", "a.npy"])
@pytest.mark.parametrize("expected_name", ["e.npy", "e.npz"])
@pytest.mark.parametrize("is_actual_first", [False, True])
@pytest.mark.parametrize("is_expected_first", [False, True])
def test_channels_first_in_any_combination(
    save, actual_name, expected_name, is_actual_first, is_expected_first
):
    first = save(actual_name, NCHW if is_actual_first else EXPECTED, channels_first=is_actual_first)
    second = save(
        expected_name, NCHW if is_expected_first else EXPECTED, channels_first=is_expected_first
    )
    for report in compare_files(first, second), compare_files(second, first):
        assert (report.passed, report.compared) == (True, 2880)


def test_inferred_dtype_and_shape_are_reported(save):
    report = compare_files(
        save("a.raw", EXPECTED.astype(">f2")), save("e.npy", EXPECTED), rtol=1e-3, atol=1e-7
    )
    assert report.passed
    assert report.message.splitlines() == [
        "actual: These bytes match as big-endian float16 (inferred).",
        "actual: Inferred the shape (1, 24, 40, 3).",
    ]


@pytest.mark.parametrize("dtype", ["float16", "int32", "uint8", "float64", "bfloat16", ">f4"])
@pytest.mark.parametrize("shape", [None, EXPECTED.shape])
def test_wrong_dtype_fails_and_names_the_right_one(save, dtype, shape):
    report = compare_files(
        save("a.bin", EXPECTED, dtype=dtype, shape=shape), save("e.npy", EXPECTED)
    )
    assert not report.passed
    assert repr(report).count("These bytes match as float32") == 1


@pytest.mark.parametrize(
    ("name", "truncate"),
    [("a.bin", 8192), ("a.bin", 8193), ("a.npy", 8192 + 128), ("a.npz", 8192 + 187)],
)
def test_truncated_file(save, name, truncate):
    truncated, whole = save(name, EXPECTED, truncate), save("e.npy", EXPECTED)
    for report in compare_files(truncated, whole), compare_files(whole, truncated):
        assert not report.passed
        assert repr(report).count("Cut short: 2,048 values match, 832 are missing") == 1


def test_truncated_compressed_text_and_half_precision_files(save):
    expected = save("e.npy", EXPECTED)
    for actual in (
        save("compressed.npz", EXPECTED, 5000),
        save("a.txt", EXPECTED, 20000),
        save("a.bin", EXPECTED.astype(np.float16), 4096),
    ):
        assert "Cut short: " in repr(compare_files(actual, expected))


def test_equally_truncated_files_and_stray_bytes_do_not_pass(save):
    report = compare_files(save("a.npy", EXPECTED, 5000), save("e.npy", EXPECTED, 5000))
    assert not report.passed
    assert "cut short" in report.message
    data = np.frombuffer(EXPECTED.tobytes() + b"\x01", np.uint8)
    report = compare_files(save("a.bin", data), save("e.npy", EXPECTED))
    assert not report.passed
    assert "11,521 bytes are not whole 4-byte float32 values" in report.message


def test_image_against_a_batch_of_one(save):
    pixels = tl.photo(12, 16)
    report = compare_files(save("a.png", pixels), save("e.npy", pixels[None]))
    assert report.passed
    assert "The values are equal; only the batch axis differs" in report.message
    channels_first = save("e.npy", pixels.transpose(2, 0, 1)[None], channels_first=True)
    assert compare_files(save("a.png", pixels, channels_first=True), channels_first)
    assert compare_files(save("a.png", pixels), save("e.raw", pixels))
    assert not compare_files(save("a.png", 255 - pixels), save("e.npy", pixels[None]))


def test_shapes_that_really_differ_fail(save):
    matrix = np.arange(12.5, 24).reshape(3, 4)
    for actual in save("a.txt", matrix), save("a.npy", matrix):
        assert "shapes differ" in compare_files(actual, save("e.npy", matrix.reshape(4, 3))).message
    assert not compare_files(save("a.npy", np.ones(5)), save("e.npy", np.float64(1)))


def test_two_raw_dumps_need_one_dtype(save):
    with pytest.raises(tl.Error, match=r"expected: A raw dump \(11,520 bytes\).*Pass dtype="):
        compare_files(save("a.bin", EXPECTED), save("e.bin", EXPECTED))
    assert compare_files(save("a.bin", EXPECTED), save("e.bin", EXPECTED, dtype="f4"))
    assert compare_files(save("a.bin", EXPECTED, dtype="f4"), save("e.bin", EXPECTED))


def test_bad_shape_text():
    with pytest.raises(tl.Error, match="Write the shape as 1, 224, 224, 3; got '1,-1'"):
        parse_shape("1,-1")
