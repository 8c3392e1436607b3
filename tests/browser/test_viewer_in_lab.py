"""The viewer in JupyterLab, with and without its kernel."""

import io
import json
import urllib.error
import urllib.request

import numpy as np
import pytest
from PIL import Image

LARGE_REPORT = """
import dataclasses, numpy as np, tensorlab as tl
expected = np.resize(np.arange(251, dtype="uint8"), (1, 1000, 1250, 8))
actual = expected.copy()
actual[0, 777, 1001, 5] = 255
report = tl.validate(tl.upload(actual, "texture_2d"), expected)
picture = tl.show(dataclasses.replace(report, diagnoser=None))
picture.selection = None
picture
"""
CONTROLS = """
import tensorlab as tl
player = tl.play(lambda storage: tl.upload(tl.sample((2, 3, 5)), storage), storage=["nhwc", "nchw"])
player
"""


def test_the_server_requires_its_token(server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        opener.open(f"{server['url']}api/contents")


def test_one_mismatch_in_ten_million_can_be_seen_clicked_and_inspected(page):
    page.create_notebook(LARGE_REPORT)
    page.run_cells(1)
    page.find(".tl-connected .tl-viewer")
    for panel in (1, 2, 3):
        canvas, x, y = page.locate_cell(panel, H=777, W=1001, C=5)
        pixels = np.asarray(Image.open(io.BytesIO(canvas.screenshot_as_png)).convert("RGB"), int)
        nearby = pixels[round(y) - 12 : round(y) + 12, round(x) - 12 : round(x) + 12]
        assert (np.abs(nearby - (224, 50, 63)).sum(axis=2) < 40).sum() > 20

    page.click_cell(2, H=775, W=1005, C=5)
    expected = ((777 * 1250 + 1001) * 8 + 5) % 251
    page.wait_for_text(f"expected {expected} ", ".tl-inspector")
    page.wait_for_text("actual 255", ".tl-inspector")
    assert "texel (1001, 1555)" in page.get_inspector_text()
    page.wait_until(lambda: page.run_python("print(picture.selection)") == "(0, 777, 1001, 5)")

    page.run_python("picture.selection = (0, 999, 3, 6)")
    page.wait_for_text(f"actual {((999 * 1250 + 3) * 8 + 6) % 251} ", ".tl-inspector")
    page.type_text("[aria-label='Displayed slice of texture_2d']", "1")
    page.wait_until(lambda: page.evaluate_viewer("viewer.views[3].model.grid.rows.count") == 1000)
    page.click("Worst mismatch")
    assert "texel (1002, 1555)" in page.hover_cell(3, H=777, W=1002, C=4)


def test_pictures_survive_save_restart_and_reload(page):
    path = page.create_notebook("import tensorlab as tl; tl.show(tl.photo(700, 900))", CONTROLS)
    page.run_cells(2)
    page.choose(".tl-storage select", "nchw")
    page.wait_for_text("nchw", ".tl-panel-title")
    page.click_cell(1, H=1, W=2, C=4)
    assert "Run this cell" not in page.get_text()

    def has_saved_the_selection():
        page.save_notebook()
        output = json.loads(path.read_text())["cells"][1]["outputs"][1]
        return page.run_python("print(player.picture.html)") in "".join(output["data"]["text/html"])

    page.wait_until(lambda: page.run_python("print(player.picture.selection)") == "(1, 2, 4)")
    page.wait_until(has_saved_the_selection)
    assert path.stat().st_size < 500_000
    for lose_kernel in (page.restart_kernel, lambda: page.open_notebook(path.name)):
        lose_kernel()
        page.wait_for_text("Run this cell to get the controls")
        assert "nchw offset 29" in page.get_inspector_text()
        assert "value 2 " in page.hover_cell(0, C=1)
        assert page.find("img.tl-still").get_property("naturalWidth") > 400
        assert not page.find_all(".tl-storage")
        assert "model not found" not in page.get_text()

    untrusted = path.with_stem("untrusted")
    untrusted.write_text(path.read_text().replace("tl.photo(700, 900)", "tl.photo(701, 900)"))
    page.shut_down_kernel()
    page.open_notebook(untrusted.name)
    page.wait_until(lambda: len(page.find_all("img.tl-still")) == 2)
    assert "widget" not in page.get_text(".jp-OutputArea")


def test_the_canvas_follows_the_theme_and_a_cleared_output_frees_its_tensor(page):
    page.create_notebook(
        "import gc, weakref, tensorlab as tl\n"
        "picture = tl.show(tl.sample((2, 3))); reference = weakref.ref(picture)\n"
        "picture.display(); del picture"
    )
    page.run_cells(1)
    page.find(".tl-connected .tl-viewer")

    def measure_text_brightness():
        canvas, x, y = page.locate_cell(0)
        pixels = np.asarray(Image.open(io.BytesIO(canvas.screenshot_as_png)).convert("L"), int)
        cell = pixels[round(y) - 6 : round(y) + 6, round(x) - 6 : round(x) + 6]
        return cell.mean() - np.median(cell)

    assert measure_text_brightness() < -5
    page.set_theme("Dark")
    page.wait_until(lambda: measure_text_brightness() > 5)
    page.set_theme("Light")
    page.run_command("notebook:clear-all-cell-outputs")
    page.wait_until(lambda: page.run_python("gc.collect(); print(reference())") == "None")
