import nbformat
import pytest
from selenium.webdriver import Keys

NOTEBOOK = "jupyterapp.shell.currentWidget.content"
EXPLORE = "import tensorlab as tl\nexplorer = tl.explore()\nexplorer"
PLAY = "tl.play(lambda C=5: tl.TensorDescriptor((2, C), 'int8'), C=[5, 9])"
CORRUPT_DOWNLOADS = """
import tensorlab as tl
download = tl.Tensor.download
def corrupt(tensor):
    values = download(tensor)
    if tensor.descriptor.storage == "texture_3d" and tensor.dtype == "int16":
        values.flat[0] += 1
    return values
tl.Tensor.download = corrupt
tl.run_matrix()
"""
SLOW_DOWNLOADS = """
import time, tensorlab as tl
download = tl.Tensor.download
tl.Tensor.download = lambda tensor: time.sleep(0.2) or download(tensor)
tl.run_matrix()
"""


@pytest.fixture
def explorer(page):
    page.create_notebook(EXPLORE)
    page.run_command("notebook:run-cell")
    page.wait_for_text("PASSED: float32 (2, 2, 3, 5) through texture_2d", ".tl-widget")
    return page


def set_viewport(page, width, height):
    inner_width, inner_height = page.evaluate("[innerWidth, innerHeight]")
    size = page.driver.get_window_size()
    page.driver.set_window_size(
        width + size["width"] - inner_width, height + size["height"] - inner_height
    )
    page.wait_until(lambda: page.evaluate("[innerWidth, innerHeight]") == [width, height])


def get_box(page, element):
    return page.evaluate("arguments[0].getBoundingClientRect().toJSON()", element)


def reload_notebook(page):
    page.driver.refresh()
    page.wait_until_idle()


def test_first_screen_needs_no_scrolling_and_a_narrow_window_wraps(explorer):
    set_viewport(explorer, 1280, 800)
    explorer.evaluate("jupyterapp.shell.expandLeft()")
    explorer.wait_until_painted()
    assert not explorer.find_all(".tl-group-row")
    notebook = explorer.find(".jp-WindowedPanel-outer")
    for element in explorer.find_all(".tl-widget :is(select, input, .tl-canvas)"):
        assert get_box(explorer, element)["bottom"] <= get_box(explorer, notebook)["bottom"]
    last_canvas = explorer.find_all(".tl-canvas")[-1]
    inspector = explorer.find(".tl-inspector")
    assert get_box(explorer, last_canvas)["bottom"] <= get_box(explorer, inspector)["top"]

    explorer.evaluate("jupyterapp.shell.collapseLeft()")
    set_viewport(explorer, 520, 800)
    for group in "fault", "select", "device", "python":
        explorer.find(f".tl-open-{group}").send_keys(Keys.SPACE)
    explorer.wait_until(lambda: len(explorer.find_all(".tl-group-row")) == 4)
    widget = explorer.find(".tl-widget")
    explorer.wait_until(
        lambda: widget.get_property("scrollWidth") <= widget.get_property("clientWidth") <= 520
    )


def test_controls_drive_the_picture(explorer):
    explorer.choose(".tl-dtype select", "int16")
    explorer.choose(".tl-storage select", "texture_3d")
    explorer.type_text(".tl-W input", "4")
    explorer.wait_for_text("PASSED: int16 (2, 2, 4, 5) through texture_3d: all 80 values match")
    inspector_text = explorer.hover_cell(0, B=1, H=1, W=2, C=4)
    assert "75" in inspector_text
    assert "(5, 1, 1)" in inspector_text
    explorer.find(".tl-open-python").click()
    explorer.wait_for_text("tl.sample((2, 2, 4, 5), 'int16', 'index')", ".tl-code")

    explorer.find(".tl-open-fault").click()
    explorer.choose(".tl-fault select", "first batch repeated")
    explorer.wait_for_text("FAILED: 40 of 80 values differ")
    explorer.wait_for_text("Cause: batch")
    explorer.type_text(".tl-B input", "1")
    explorer.wait_for_text("changes nothing here. It needs B > 1")
    explorer.choose(".tl-fault select", "none")

    explorer.type_text(".tl-H input", "99999999")
    explorer.wait_for_text("at most", ".tl-error")
    assert float(explorer.find(".tl-widget .tl-picture").value_of_css_property("opacity")) < 0.5
    explorer.type_text(".tl-H input", "40")
    explorer.choose(".tl-data select", "photo")
    explorer.wait_for_text("tl.photo(40, 4)", ".tl-code")
    explorer.wait_for_text("PASSED: int16 (1, 40, 4, 5)")
    assert not explorer.find_all(".tl-error")

    explorer.type_text(".tl-other-layout input", "cwh")
    explorer.wait_for_text("int16, CWH (5, 4, 40)")
    explorer.choose(".tl-preset select", "convolution weights")
    explorer.wait_for_text("PASSED: float16 (6, 1, 2, 5) through litert_i4o4")
    assert explorer.get_text(".tl-B") == "O"


def test_click_slider_and_python_share_one_selection(explorer):
    explorer.run_python("first_report = explorer.report")
    explorer.find(".tl-open-select").click()
    explorer.click_cell(1, B=1, H=1, W=1, C=4)
    explorer.wait_for_text("4", ".tl-at_C .widget-readout")
    explorer.find(".tl-at_W .noUi-handle").send_keys(Keys.ARROW_RIGHT)
    explorer.wait_until(lambda: explorer.run_python("print(explorer.selection)") == "(1, 1, 2, 4)")
    explorer.wait_until(lambda: "(b=1, h=1, w=2, c=4)" in explorer.get_inspector_text())
    assert explorer.run_python("print(explorer.report is first_report)") == "True"

    explorer.run_python("explorer.set(shape=(1, 224, 224, 3), at_H=150, at_W=201, at_C=0)")
    explorer.wait_until(lambda: "h=150, w=201" in explorer.get_inspector_text())
    explorer.wait_for_text("201", ".tl-at_W .widget-readout")
    assert explorer.run_python("print(explorer.selection)") == "(0, 150, 201, 0)"


def test_pictures_survive_save_restart_and_reload(page):
    path = page.create_notebook(
        EXPLORE, PLAY, CORRUPT_DOWNLOADS, "tl.compare((8, 8, 8), access='W')"
    )
    page.run_cells(2)
    page.wait_for_text("int8, WC (2, 5)", ".tl-widget")
    page.choose(".tl-dtype select", "int16")
    page.choose(".tl-C select", "9")
    page.wait_for_text("int8, WC (2, 9)", ".tl-widget")
    page.evaluate(f"{NOTEBOOK}.activeCellIndex = 2")
    page.run_cells(2)
    texts = [
        "PASSED: int16 (2, 2, 3, 5)",
        "int8, WC (2, 9)",
        "FAILED: 616 of 630 round trips are exact",
        "The failures are in texture_3d, with int16.",
        "Limits of this device",
    ]
    page.wait_until(lambda: page.evaluate(f"{NOTEBOOK}.widgets[3].model.executionCount"))
    page.wait_until_idle()
    page.save_notebook()
    page.wait_until(lambda: all(text in path.read_text() for text in texts))
    for cell in nbformat.read(path, 4).cells:
        assert len(str(cell.outputs)) < 1_000_000

    page.restart_kernel()
    for step in lambda: None, lambda: reload_notebook(page):
        step()
        for cell_number, text in zip([0, 1, 2, 2, 3], texts, strict=True):
            page.evaluate(f"{NOTEBOOK}.scrollToItem({cell_number}, 'start')")
            page.wait_for_text(text)
            if cell_number < 2:
                page.wait_for_text("Run this cell to get the controls")
            assert not page.find_all(".tl-widget select")
            assert "Error displaying widget" not in page.get_text(".jp-OutputArea")
            assert "Running" not in page.get_text(".jp-OutputArea")


def test_interrupted_matrix_keeps_its_grid(page):
    page.create_notebook(SLOW_DOWNLOADS)
    page.run_cells(1)
    page.wait_until(lambda: len(page.find_all(".tl-inline g > rect[fill='#189a50']")) > 3)
    assert "Running" in page.get_text(".jp-OutputArea")
    page.run_command("notebook:interrupt-kernel")
    page.wait_for_text("Interrupted: ")
    assert len(page.find_all(".tl-picture svg")) == 1
    assert len(page.find_all(".tl-picture svg g:has(> title)")) == 630
    assert "Traceback" not in page.get_text(".jp-OutputArea")
