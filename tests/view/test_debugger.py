import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import tensorlab as tl

EXPECTED = np.random.default_rng(0).normal(size=(1, 24, 40, 3)).astype(np.float32)


@pytest.fixture(autouse=True)
def save_reference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("expected.npy", EXPECTED)
    EXPECTED.tofile("same.bin")


def send_message(form, side, *buffers, **message):
    """Deliver a message as the browser's file field sends it."""
    form.controls[side]._handle_custom_msg(message, buffers)


def test_two_files_are_enough():
    form = tl.debug("same.bin", "expected.npy")
    assert form.report.passed
    assert "These bytes match as float32" in repr(form)
    assert tl.debug("expected.npy", "same.bin").report.passed


def test_enter_reads_an_overwritten_file_again():
    form = tl.debug("same.bin", "expected.npy")
    EXPECTED[..., ::-1].tofile("same.bin")
    send_message(form, "actual", type="submit", value="same.bin")
    assert repr(form).startswith("FAILED")


def test_error_leaves_no_old_verdict():
    form = tl.debug("same.bin", "expected.npy")
    form.set(actual="absent.bin")
    assert form.error.startswith("actual: Cannot load absent.bin: There is no file")
    assert not form.report
    assert "PASSED" not in form.picture.html


def test_both_channels_first_with_no_shape():
    np.save("nchw.npy", EXPECTED.transpose(0, 3, 1, 2))
    EXPECTED.transpose(0, 3, 1, 2).tofile("nchw.bin")
    form = tl.debug(
        "nchw.bin", "nchw.npy", actual_channels_first=True, expected_channels_first=True
    )
    assert form.report.passed


def test_wrong_dtype_preset():
    form = tl.debug(
        "same.bin", "expected.npy", actual_dtype=np.float16, actual_shape=EXPECTED.shape
    )
    assert not form.report
    assert "These bytes match as float32" in repr(form)
    form.set(actual="expected.npy")
    assert form.report.passed
    assert form.controls["actual_dtype"].disabled


def test_image_against_a_batch():
    Image.fromarray(tl.photo(8, 12)).save("photo.png")
    np.save("photo.npy", tl.photo(8, 12)[None])
    assert "only the batch axis differs" in repr(tl.debug("photo.png", "photo.npy"))


def test_key_does_not_outlive_its_file():
    np.savez("two.npz", x=EXPECTED, y=-EXPECTED)
    np.savez("one.npz", z=EXPECTED)
    form = tl.debug("two.npz", "expected.npy")
    assert form.error == "actual: It holds 2 arrays: x, y. Choose one in its key field."
    form.set(actual_key="x")
    assert form.report.passed
    form.set(actual="one.npz")
    assert (form.error, form.report.passed) == ("", True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"expected": "same.bin"}, "does not say what it holds. Choose its dtype from the menu."),
        ({"actual_shape": "2, 3"}, "Correct its shape field, or empty it."),
        ({"expected_shape": "two"}, "expected: Write the shape as 1, 224, 224, 3; got 'two'."),
    ],
)
def test_messages_name_controls(values, message):
    form = tl.debug("same.bin", "expected.npy")
    form.set(**values)
    assert form.error.endswith(message)


def test_upload_in_chunks():
    form, content = tl.debug("same.bin", "expected.npy"), (-EXPECTED).tobytes()
    send_message(form, "actual", type="start", id="1", name="same.bin", size=len(content))
    send_message(form, "actual", content[:5000], type="chunk", id="1")
    assert (repr(form), form.report.passed) == ("Uploading same.bin…", False)
    send_message(form, "actual", content[5000:], type="chunk", id="1")
    assert form.report.mismatches == EXPECTED.size

    uploaded_path = form.controls["actual"].get_path()
    form.set(actual="./same.bin")
    assert form.report.passed
    assert not uploaded_path.exists()


def test_failed_uploads():
    form = tl.debug("same.bin", "expected.npy")
    send_message(form, "actual", type="start", id="1", name="huge.bin", size=5 << 30)
    assert "the limit for an upload is 4,096 MiB" in form.error
    send_message(form, "actual", type="start", id="2", name="a.bin", size=100)
    send_message(form, "actual", bytes(100), type="chunk", id="1")  # Of the replaced upload.
    assert repr(form) == "Uploading a.bin…"
    send_message(form, "actual", type="fail", id="2", reason="NotReadableError")
    assert form.error == "actual: The upload of a.bin failed. NotReadableError"


def test_two_archives_are_compared_by_layer():
    np.savez("cpu.npz", conv=EXPECTED, relu=EXPECTED.clip(0))
    np.savez("gpu.npz", conv=EXPECTED.astype(np.float16), relu=EXPECTED)
    form = tl.debug("gpu.npz", "cpu.npz")
    assert (form.layers.first_divergence, form.report.subject) == ("relu", "relu")
    layers = form.layers
    form.set(layer="conv")
    assert form.layers is layers
    assert form.report.error_class == "rounding"
    form.set(actual_key="conv")
    assert (form.layers, form.report.error_class) == (None, "rounding")


def test_array_argument_is_an_error():
    with pytest.raises(tl.Error, match="`actual` must be a path; got ndarray"):
        tl.debug(EXPECTED, "expected.npy")


def test_no_driver_is_needed_and_names_stay_text(tmp_path):
    script = "import tensorlab as tl; print(tl.debug('<b>&.bin', 'expected.npy').picture.html)"
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    command = [sys.executable, "-c", script + "; print(tl.debug('same.bin', 'expected.npy'))"]
    output = subprocess.check_output(command, env=environment, text=True)
    assert "&lt;b&gt;&amp;.bin" in output
    assert "PASSED: all 2,880 values match" in output
