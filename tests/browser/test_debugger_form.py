import json
from pathlib import Path

import numpy as np
from selenium.webdriver import Keys

EXPECTED = np.random.default_rng(0).normal(size=(1, 24, 40, 3)).astype(np.float32)


def open_form(page, directory):
    """Open a form that has passed, and return the notebook's path."""
    np.save(directory / "expected.npy", EXPECTED)
    EXPECTED.tofile(directory / "gpu.bin")
    path = page.create_notebook(
        f"import tensorlab as tl\ntl.debug('{directory}/gpu.bin', '{directory}/expected.npy')"
    )
    page.run_cells(1)
    page.wait_for_text("PASSED: all 2,880 values match", ".tl-widget")
    return path


def upload_file(page, side, path):
    page.driver.find_element("css selector", f".tl-{side} input[type=file]").send_keys(str(path))


def test_paths_uploads_and_suggested_tolerance(page, tmp_path):
    open_form(page, tmp_path)
    EXPECTED.astype(np.float16).tofile(tmp_path / "gpu.bin")
    page.find(".tl-actual input[type=text]").send_keys(Keys.ENTER)
    page.wait_for_text("These bytes match as float16", ".tl-widget")
    assert "PASSED" not in page.get_text(".jp-OutputArea")
    page.find(".tl-suggested-tolerance").click()
    page.wait_for_text("PASSED", ".tl-widget")

    page.type_text(".tl-actual input[type=text]", "absent.bin")
    page.wait_for_text("There is no file", ".tl-widget")
    assert "PASSED" not in page.get_text(".jp-OutputArea")

    path = tmp_path / "<b>&'.npy"
    np.save(path, EXPECTED[..., ::-1])
    upload_file(page, "actual", path)
    page.wait_for_text("channel_order", ".tl-widget")
    np.save(path, EXPECTED)
    upload_file(page, "actual", path)
    page.wait_for_text("PASSED", ".tl-widget")
    assert page.find(".tl-actual input[type=text]").get_property("value") == path.name


def test_upload_of_200_megabytes_shows_progress(page, tmp_path):
    open_form(page, tmp_path)
    large = np.random.default_rng(0).random((1, 1000, 1000, 50), np.float32)
    large.tofile(tmp_path / "large.bin")
    np.save(tmp_path / "large.npy", large)
    page.driver.execute_script("""
        const progress = document.querySelector(".tl-actual progress");
        window.samples = [];
        new MutationObserver(() => samples.push(progress.value))
            .observe(progress, {attributeFilter: ["value"]});""")
    page.type_text(".tl-expected input[type=text]", Keys.BACKSPACE)
    page.wait_for_text("Give both files", ".tl-widget")
    upload_file(page, "actual", tmp_path / "large.bin")
    page.wait_for_text("uploaded, 200,000,000 bytes", ".tl-actual")
    page.type_text(".tl-expected input[type=text]", str(tmp_path / "large.npy"))
    page.wait_for_text("PASSED: all 50,000,000 values match", ".tl-widget")
    samples = page.evaluate("samples")
    assert len(samples) > 40
    assert samples == sorted(samples)
    assert not page.find_all(".tl-actual progress")


def test_last_result_survives_save_restart_and_reload(page, tmp_path):
    path = open_form(page, tmp_path)
    np.save(tmp_path / "bgr.npy", EXPECTED[..., ::-1])
    page.type_text(".tl-actual input[type=text]", str(tmp_path / "bgr.npy"))
    page.wait_for_text("FAILED", ".tl-widget")
    page.wait_until_idle()
    page.save_notebook()
    saved = json.dumps(json.loads(Path(path).read_text())["cells"][0]["outputs"])
    assert "FAILED: 1,920 of 2,880" in saved
    assert "PASSED" not in saved

    page.restart_kernel()
    page.wait_for_text("Run this cell")
    assert not page.find_all(".tl-actual")
    page.open_notebook(path.name)
    page.wait_for_text("FAILED: 1,920 of 2,880")
    page.run_cells(1)
    page.wait_for_text("PASSED", ".tl-widget")


def test_click_on_the_chart_opens_a_layer(page):
    page.create_notebook(
        "import numpy as np, tensorlab as tl\n"
        "x = np.random.default_rng(0).normal(size=(1, 8, 8, 3)).astype('f4')\n"
        "actual = {'stem': x.astype('f2'), 'block': x[..., ::-1], 'head': -x}\n"
        "tl.compare_layers(actual, dict.fromkeys(actual, x))"
    )
    page.run_cells(1)
    page.wait_for_text("a fault begins at block, layer 2 of 3", ".tl-widget")
    page.wait_for_text("channel_order", ".tl-widget")
    page.find_all(".tl-layer-column > rect")[0].click()
    page.wait_for_text("FAILED: stem:", ".tl-widget")
    assert "actual" in page.hover_cell(0, H=1, W=1)
    page.find(".tl-layer-selector").send_keys(Keys.RIGHT, Keys.RIGHT)
    page.wait_for_text("This layer runs after the fault in block", ".tl-widget")
