import subprocess
import sys

import pytest

LIST_REQUESTS = "performance.getEntriesByType('resource').map(entry => entry.name)"


def test_learner_sees_their_own_line_and_keeps_progress_after_a_restart(page):
    page.create_notebook(
        "import tensorlab as tl",
        "def sliced_bytes(H, W, C, itemsize):\n    sizes = [H]\n    return sizes[1]\n"
        "tl.exercise('sliced_bytes').check(sliced_bytes)",
        "tl.exercise('slice_and_lane').check(lambda c: divmod(c, 4))",
        "import tensorlab as tl\ntl.show_progress()",
    )
    page.run_cells(3)
    page.wait_for_text("PASSED: slice_and_lane")
    assert "Line 3, in sliced_bytes:\n  return sizes[1]" in page.get_text(".tl-feedback")

    page.restart_kernel()
    page.run_cells(1)
    page.wait_for_text("✓\N{NO-BREAK SPACE}slice_and_lane")
    page.driver.find_element("link text", "2. Slices of four").click()
    page.wait_for_text("What does it do with six channels?", ".jp-MarkdownOutput")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    program = "from tensorlab.cli import main; main()"
    subprocess.run([sys.executable, "-c", program, "export"], cwd=directory, check=True)
    return directory / "site"


def test_exported_viewer_works_from_a_file(file_page, site):
    file_page.driver.get((site / "index.html").as_uri())
    file_page.driver.find_element("link text", "6. Tile").click()
    inspector_text = file_page.click_cell(0, H=1, W=2, C=4)
    assert "(h=1, w=2, c=4)" in inspector_text
    assert "expected 17" in inspector_text


def test_exported_pages_fit_a_phone_and_load_nothing(file_page, site):
    metrics = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    file_page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        for path in sorted(site.glob("*.html")):
            file_page.driver.get(path.as_uri())
            if "<tensorlab-scene" in path.read_text(encoding="utf-8"):
                file_page.find(".tl-viewer")
            assert file_page.evaluate("document.documentElement.scrollWidth") <= 375, path.name
            requests = file_page.evaluate(LIST_REQUESTS)
            assert [url for url in requests if not url.startswith(("blob:", "data:"))] == []
    finally:
        file_page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
