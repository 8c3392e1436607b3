"""The viewer in a saved page, with no kernel."""

import io

import numpy as np
import oracle
import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

import tensorlab as tl


@pytest.fixture
def open_picture(file_page, tmp_path):
    def open_in_browser(picture):
        picture.save(tmp_path / "picture.html")
        file_page.driver.get_log("browser")
        file_page.driver.get((tmp_path / "picture.html").as_uri())
        file_page.wait_until_painted()
        return file_page

    yield open_in_browser
    assert not file_page.driver.get_log("browser")


def show_texture(**options):
    return tl.show(tl.upload(tl.sample((2, 2, 3, 5), "float16"), "texture_2d"), **options)


def read_pixels(page, panel):
    canvas = page.evaluate_viewer("viewer.views[arguments[0]].canvas", panel)
    return np.asarray(Image.open(io.BytesIO(canvas.screenshot_as_png)).convert("RGB"), int)


def get_scale(page):
    return page.evaluate_viewer("viewer.views[0].camera.scale")


def test_hover_outlines_the_element_in_each_panel_and_gives_its_address(open_picture):
    page = open_picture(show_texture())
    before = [read_pixels(page, panel) for panel in (0, 1)]
    assert page.hover_cell(1, B=1, H=1, W=2, C=4).splitlines() == [
        "(b=1, h=1, w=2, c=4) value 60 bits 0x5380 = 0 10100 1110000000",
        "texture_2d slice 1 lane 0 texel (5, 3) offset 92 byte 184",
        "s = 4 // 4 = 1 lane = 4 % 4 = 0 x = 2*2 + 1 = 5 y = 1*2 + 1 = 3 "
        "offset = 3*24 + 5*4 + 0 = 92",
    ]
    for panel in (0, 1):
        changed_y, changed_x = np.nonzero((read_pixels(page, panel) != before[panel]).any(axis=2))
        _, x, y = page.locate_cell(panel, B=1, H=1, W=2, C=4)
        np.testing.assert_allclose([changed_x.mean(), changed_y.mean()], [x, y], atol=3)
    assert page.hover_cell(1, C=6).startswith("padding (b=0, h=0, w=0, c=6) value 0")


@pytest.mark.parametrize(
    ("storage", "shape", "layout"),
    [
        ("litert_i4o4", (6, 3, 3, 5), "OHWI"),
        ("executorch_width", (5, 30, 40), "CHW"),
        ("ncnn_planar", (3, 3, 5), "HWC"),
        ("buffer", (3, 50, 9), "BWC"),
    ],
)
def test_going_to_an_index_or_an_offset_agrees_with_the_oracle(
    open_picture, storage, shape, layout
):
    array = tl.sample(shape, "int32")
    memory = oracle.packed(array, storage, layout)
    page = open_picture(tl.show(tl.upload(array, storage, layout=layout)))
    index = tuple(size - 2 for size in shape)
    page.type_text(".tl-address", str(index))
    text = page.get_inspector_text()
    assert f"value {array[index]} " in text
    assert f"offset {memory.tolist().index(array[index])} " in text
    page.choose("[aria-label='Kind of address']", "Go to offset")
    for offset in (9, memory.size - 1):
        page.type_text(".tl-address", str(offset))
        assert f"value {memory[offset]} " in page.get_inspector_text()
    page.type_text(".tl-address", str(memory.size))
    page.wait_for_text(f"The offset {memory.size} is outside {storage}", "[role=alert]")


def test_the_keyboard_selects_zooms_and_steps_through_mismatches(open_picture):
    expected = tl.photo().astype("float32")
    actual = expected.copy()
    actual[5, 6, 1] += 1
    actual[70, 9, 2] += 50
    actual[90, 100, 0] += 2
    page = open_picture(tl.show(tl.validate(actual, expected)))
    canvas, home_scale = page.find(".tl-canvas"), get_scale(page)
    for keys, start in [
        ("n", "(h=70, w=9, c=2)"),
        ("nn", "(h=5, w=6, c=1)"),
        ("p", "(h=90, w=100, c=0)"),
        ("w", "(h=70, w=9, c=2)"),
        (Keys.RIGHT + Keys.DOWN, "(h=71, w=10, c=0)"),
    ]:
        canvas.send_keys(keys)
        assert page.get_inspector_text().startswith(start)
    assert len(page.find_all(".tl-minimap")) == 3
    canvas.send_keys("0", Keys.ESCAPE)
    assert page.get_inspector_text().startswith("Hover over")
    assert get_scale(page) == home_scale
    assert not page.find_all(".tl-minimap")


def test_each_control_has_an_accessible_name(open_picture):
    page = open_picture(tl.show(tl.validate(tl.upload(tl.photo()[::-1]), tl.photo())))
    controls = page.find_all(".tl-viewer :is(button, input, select, [tabindex])")
    assert len(controls) > 15
    assert all(len(control.accessible_name) > 3 for control in controls)


def test_the_wheel_scrolls_the_page_until_an_image_is_clicked(open_picture):
    page = open_picture(tl.show(tl.photo()))
    page.evaluate("document.body.style.height = '4000px'")
    canvas, home_scale = page.find(".tl-canvas"), get_scale(page)
    origin = ScrollOrigin.from_viewport(200, 250)
    ActionChains(page.driver).scroll_from_origin(origin, 0, 40).perform()
    page.wait_until(lambda: page.evaluate("scrollY") == 40)
    assert get_scale(page) == home_scale

    ActionChains(page.driver).move_to_element_with_offset(canvas, -400, 0).click().perform()
    actions = ActionChains(page.driver)
    for _ in range(5):
        actions.scroll_from_origin(origin, 0, -100)
    actions.perform()
    page.wait_until(lambda: get_scale(page) > 5 * home_scale)
    assert page.evaluate("scrollY") == 40
    y = page.evaluate_viewer("viewer.views[0].camera.y")
    ActionChains(page.driver).drag_and_drop_by_offset(canvas, 0, 50).perform()
    assert page.evaluate_viewer("viewer.views[0].camera.y") == pytest.approx(
        y - 50 / get_scale(page)
    )


def test_two_fingers_zoom(open_picture):
    page = open_picture(tl.show(tl.photo()))
    home_scale = get_scale(page)
    for event, distance in [("touchStart", 20), ("touchMove", 40), ("touchMove", 80)]:
        points = [{"x": 200 + sign * distance, "y": 250} for sign in (-1, 1)]
        page.driver.execute_cdp_cmd(
            "Input.dispatchTouchEvent", {"type": event, "touchPoints": points}
        )
    page.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_until(lambda: get_scale(page) == pytest.approx(4 * home_scale))


def test_pixels_follow_the_lane_and_the_value_range(open_picture):
    page = open_picture(tl.show(np.broadcast_to(np.uint8([200, 100, 0]), (50, 50, 3))))

    def read_center_pixel():
        _, x, y = page.locate_cell(0, H=25, W=25)
        return read_pixels(page, 0)[round(y), round(x)].tolist()

    assert read_center_pixel() == [200, 100, 0]
    page.type_text("[aria-label^=Maximum]", "200")
    assert read_center_pixel() == [255, 128, 0]
    page.choose("[aria-label^='Displayed channel']", "channel 2")
    assert read_center_pixel() == [0x1B, 0x1F, 0x4B]


def test_a_source_of_tile_lights_its_copies(open_picture):
    source = tl.sample((1, 2, 4), "int8")
    page = open_picture(tl.show(np.tile(source, (1, 3, 2)), source=source))
    assert "copied from (h=0, w=1, c=1)" in page.hover_cell(1, W=3, C=5)
    page.hover_cell(0, W=1, C=1)
    assert page.evaluate_viewer("viewer.views[1].findPositions(viewer.hover).length") == 6


def test_the_animation_fills_the_storage_and_ends(open_picture):
    page = open_picture(show_texture())
    before = read_pixels(page, 1)
    page.click("Animate the cells into storage order")
    page.find(".tl-overlay")
    assert (read_pixels(page, 1) != before).any()
    page.wait_until(lambda: not page.find_all(".tl-overlay"))
    np.testing.assert_array_equal(read_pixels(page, 1), before)


def test_a_narrow_window_stacks_the_panels_at_full_size(open_picture):
    page = open_picture(show_texture())
    page.evaluate("document.body.style.width = '300px'")
    page.wait_until(lambda: page.evaluate_viewer("viewer.width") == 300)
    page.wait_until_painted()
    first, second = (panel.rect for panel in page.find_all(".tl-panel"))
    assert second["y"] >= first["y"] + first["height"]
    assert page.evaluate("document.body.scrollWidth") == 300
    assert get_scale(page) == 1


def test_the_buttons_save_files_and_copy_python(open_picture, tmp_path):
    page = open_picture(show_texture(at=(1, 0, 2, 4)))
    behavior = {"behavior": "allow", "downloadPath": str(tmp_path)}
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", behavior)
    page.click("Save PNG")
    page.wait_until((tmp_path / "tensor.png").exists)
    assert len(Image.open(tmp_path / "tensor.png").getcolors(10**6)) > 100
    page.click("Save SVG")
    page.wait_until((tmp_path / "tensor.svg").exists)
    assert "texel (5, 1)" in (tmp_path / "tensor.svg").read_text()

    page.evaluate("navigator.clipboard.writeText = (text) => { window.copied = text }")
    page.click("Copy Python")
    names = {}
    exec(page.wait_until(lambda: page.evaluate("window.copied")), names)
    assert names["d"].locate(*names["index"]).texel == (5, 1)


def test_titles_stay_text(open_picture):
    page = open_picture(tl.show({"<i>title</i>": np.uint64([2**64 - 1])}))
    assert "<i>title</i> 18446744073709551615 bits 0xffffffffffffffff" in page.hover_cell(0)
    assert not page.find_all(".tl-viewer i")


def test_each_of_many_scattered_mismatches_has_a_pixel(open_picture):
    actual = np.zeros((900, 900), "int8")
    actual[7::90, 11::90] = 1
    page = open_picture(tl.show(tl.validate(actual, 0)))
    page.evaluate_viewer("viewer.select(null)")
    page.wait_until_painted()
    red, green, _ = np.moveaxis(read_pixels(page, 2)[20:, 20:], 2, 0)  # Without the rulers.
    assert 81 <= np.count_nonzero(red > green + 100) <= 400


def test_the_step_slider_reveals_a_trace(open_picture):
    body = "dst_write(b, y, x, d, s, src_read(b, y, x + 1, d, s) + src_read(b, y, x, d, s));"
    trace = tl.Operation(body, outside="zero").trace_reads(tl.sample((1, 4, 1)), at=(0, 1, 0))
    page = open_picture(tl.show(trace))
    page.find("[aria-label=Step]").send_keys(Keys.HOME, Keys.RIGHT)
    for column, is_lit in [(2, True), (1, False)]:
        _, x, y = page.locate_cell(0, W=column)
        red, _, blue = read_pixels(page, 0)[round(y), round(x) - 10]
        assert (blue > red + 50) == is_lit
