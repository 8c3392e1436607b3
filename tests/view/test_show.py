"""What `tl.show` draws for each kind of subject, read back from the saved SVG and PNG."""

import base64
import dataclasses
import re
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import tensorlab as tl
from tensorlab.view.drawing import draw_caption
from tensorlab.view.palette import FAILURE_COLOR
from tensorlab.view.regions import CellFlag
from tensorlab.view.registry import build_picture
from tensorlab.view.scene import Highlight, Panel, Scene

SVG = "{http://www.w3.org/2000/svg}"
MARKUP_TEXT = "<b>&\"'$x^$</svg><script>"


def list_texts(picture):
    return ["".join(text.itertext()) for text in ET.fromstring(picture.svg).iter(f"{SVG}text")]


def list_cell_labels(picture):
    """Return the labels of each table in the SVG."""
    groups = ET.fromstring(picture.svg).iterfind(f".//{SVG}g[@class='cells']")
    tables = [[text.text for text in group.iter(f"{SVG}text")] for group in groups]
    return [labels for labels in tables if labels]


def list_titles(picture):
    return [panel.title for panel in picture.scene.panels]


def list_mismatch_values(view):
    return view.overview.values[view.overview.flags & CellFlag.MISMATCH != 0].tolist()


def test_a_tensor_is_drawn_from_device_memory():
    tensor = tl.Tensor(tl.TensorDescriptor((1, 3), "int8"), raw=[1, 2, 3, 77])
    assert list_cell_labels(tl.show(tensor)) == [["1", "2", "3"], ["1", "2", "3", "77"]]


@pytest.mark.parametrize("shape", [(2, 3), (300, 300)])
def test_a_picture_does_not_change_with_its_source(shape):
    array = np.full(shape, 7, "int16")
    tensor = tl.upload(array)
    pictures = [tl.show(array), tl.show(tensor), tl.show(tl.validate(array, 6))]
    array[:] = 9
    tensor.write(array)
    for picture in pictures:
        labels = {label for table in list_cell_labels(picture) for label in table}
        assert "7" in labels
        assert "9" not in labels


def test_only_the_region_in_view_is_read_from_the_device(monkeypatch):
    tensor = tl.upload(np.ones((1, 1024, 1024, 8), "uint8"), "texture_2d")
    read_counts = []
    read_offsets = tl.Tensor.read_offsets

    def count_reads(self, offsets):
        read_counts.append(offsets.size)
        return read_offsets(self, offsets)

    monkeypatch.setattr(tl.Tensor, "read_offsets", count_reads)
    monkeypatch.delattr(tl.Tensor, "raw")
    monkeypatch.delattr(tl.Tensor, "download")
    assert "<img" in tl.show(tensor).html
    assert 0 < sum(read_counts) < tensor.descriptor.size / 20


def test_one_tensor_in_two_storages_has_one_logical_panel():
    tensor = tl.upload(tl.sample((2, 3, 5)))
    assert list_titles(tl.show(tensor, tensor.to("nchw"))) == ["tensor", "buffer", "nchw"]
    other = tl.upload(tl.sample((2, 3, 5)) + 1, "nchw")
    assert list_titles(tl.show(tensor, other)) == ["tensor", "buffer", "tensor", "nchw"]


def test_mismatches_are_marked_in_each_view_and_only_where_compared():
    expected = tl.sample((2, 3, 5))
    actual = expected.copy()
    actual[1, 2, 4], actual[0, 0, 0] = -1, -2
    tensor = tl.upload(actual, "texture_3d")
    picture = tl.show(tl.validate(tensor, expected, region=np.s_[1:]), tensor)
    assert list_titles(picture) == ["expected", "actual", "error", "texture_3d"]
    assert list(map(list_mismatch_values, picture.scene.views)) == [[], [-1], [31], [-1]]
    assert picture.selection == (1, 2, 4)
    assert "not compared" in list_texts(picture)


def test_a_wrong_border_and_wrong_padding_are_marked():
    image = np.pad(tl.sample((2, 2, 1)), [(1, 1), (1, 1), (0, 0)])
    image[0, 3] = 5
    picture = tl.show(tl.validate_border(image, "constant", size=1))
    assert "(h=-1, w=2, c=0): expected 0.0, actual 5.0 (mismatch)" in list_texts(picture)
    descriptor = tl.TensorDescriptor((2, 3), "int8", "buffer")
    picture = tl.show(tl.validate_padding([1, 2, 3, 0, 4, 5, 6, 9], descriptor=descriptor))
    assert list_mismatch_values(picture.scene.views[1]) == [9]
    assert "buffer: slice 0, lane 3, texel 1, offset 7, byte 7" in list_texts(picture)


def test_layout_wc_with_a_border():
    tensor = tl.fill_border(tl.upload(tl.sample((3, 2)), padding=6), "constant", value=6)
    picture = tl.show(tl.validate_border(tensor, "constant", value=6), tensor, at=(1, 1))
    offset = ((6 * 15) + 6 + 1) * 4 + 1
    assert any(f"offset {offset}," in text for text in list_texts(picture))
    assert picture.selection == (1, 1)


def test_layout_names_the_axes_of_an_array():
    array = tl.sample((1, 3, 40, 50), "uint8", "random")
    (axes,) = tl.show(array, layout="NCHW").figure.axes
    np.testing.assert_array_equal(axes.images[0].get_array(), array[0].transpose(1, 2, 0))


@pytest.mark.parametrize("shape", [(1, 1000, 2500, 4), (10_000_000,), (3, 9, 9, 9, 30)])
def test_a_single_mismatch_is_ringed_in_the_overview(shape):
    expected = np.zeros(shape, "uint8")
    actual, index = expected.copy(), tuple(size * 2 // 3 for size in shape)
    actual[index] = 1
    picture = tl.show(dataclasses.replace(tl.validate(actual, expected), diagnoser=None))
    assert picture.selection == index
    assert picture.svg.count("class='mismatch'") == 2  # In `actual` and in `error`.


def test_labels_tell_large_and_close_values_apart():
    picture = tl.show(tl.sample((1, 224, 224, 3)), at=(0, 200, 100, 1))
    (labels,) = list_cell_labels(picture)
    assert str((200 * 224 + 100) * 3 + 2) in labels
    assert len(set(labels)) == len(labels)
    integers = np.int32([2**24 + 1, 2**30 + 1])
    expected, actual, _ = list_cell_labels(tl.show(tl.validate(np.float32(integers), integers)))
    assert (expected, actual) == (["16777217", "1073741825"], ["16777216", "1073741824"])
    values = np.float32([0.1, 0.7])
    expected, actual, _ = list_cell_labels(tl.show(tl.validate(np.nextafter(values, 1), values)))
    assert not set(expected) & set(actual)


@pytest.mark.parametrize("shape", [(2, 3, 5), (224, 224, 3)])
def test_a_png_has_the_outline_and_the_address(shape, tmp_path):
    tensor = tl.upload(np.zeros(shape, "int8"), "texture_2d")
    picture = tl.show(tensor, at=(1, 2, 2))
    offset = tensor.descriptor.locate(1, 2, 2).offset
    assert any(text.endswith(f"offset {offset}, byte {offset}") for text in list_texts(picture))
    picture.save(tmp_path / "picture.png")
    pixels = np.asarray(Image.open(tmp_path / "picture.png").convert("L"))

    def find_outlines(element, x, y):
        for child in element:
            if translation := re.match(r"translate\((\d+) (\d+)\)", child.get("transform", "")):
                yield from find_outlines(child, x + int(translation[1]), y + int(translation[2]))
            elif child.tag == f"{SVG}rect" and child.get("class") == "selected":
                yield x + int(child.get("x")), y + int(child.get("y"))

    outlines = list(find_outlines(ET.fromstring(picture.svg), 6, 6))
    assert len(outlines) == 2
    assert all((pixels[2 * y, 2 * x + 6 : 2 * x + 40] < 60).all() for x, y in outlines)


def test_formulas_can_be_hidden():
    descriptor = tl.TensorDescriptor((2, 3, 5), "int8", "texture_2d")
    assert "// 4" in tl.show(descriptor, at=(1, 2, 4)).svg
    assert "// 4" not in tl.show(descriptor, at=(1, 2, 4), formulas=False).svg


def test_tile_selects_the_source_of_an_output():
    source = tl.upload(tl.sample((1, 2, 4), "int8"), "texture_2d")
    picture = tl.show(tl.tile(source, (1, 2, 2)), source=source, at=(0, 3, 5))
    assert "(h=0, w=3, c=5): source 6, value 6" in list_texts(picture)
    assert picture.svg.count("class='selected'") == 4


def test_a_finding_shows_the_array_before_and_after_its_repair():
    photo = tl.photo()
    picture = tl.show(tl.diagnose(photo[..., ::-1], photo)[0])
    assert list_titles(picture) == ["expected", "actual", "repaired"]
    images = [view.overview.values for view in picture.scene.views]
    np.testing.assert_array_equal(images, [photo, photo[..., ::-1], photo])


def test_a_trace_numbers_its_accesses_and_counts_reuse():
    body = "dst_write(b, y, x, d, s, src_read(b, y, x + 1, d, s) + src_read(b, y, x, d, s));"
    trace = tl.Operation(body, outside="zero").trace_reads(tl.sample((1, 4, 1)), at=(0, 1, 0))
    reads, writes, reuse = list_cell_labels(tl.show(trace))
    assert (reads, writes, reuse) == (["2", "1"], ["3"], ["1", "2", "2", "2"])


def test_a_large_panel_is_cropped_to_its_highlights():
    descriptor = tl.TensorDescriptor((500, 500, 8), "int8", "nchw")
    highlights = {descriptor.locate(300, 400, c).offset: Highlight("abcd"[c]) for c in range(4)}
    scene = Scene([Panel("reads", descriptor, is_storage=True, highlights=highlights)])
    assert list_cell_labels(tl.Picture(scene=scene)) == [list("abcd")]


def test_a_descriptor_of_any_size_is_drawn_without_memory():
    picture = tl.show(tl.TensorDescriptor((30_000, 17_000, 3), "int8"), at=(29_999, 16_999, 2))
    assert "offset 2039999998" in picture.svg


@pytest.mark.parametrize(
    "array",
    [
        np.float32([np.nan, np.inf, -np.inf]),
        np.float64([-1.7e308, 1.7e308, 5e-324]),
        np.uint64([2**64 - 1, 0, 1]),
        np.array([True, False, True]),
        np.array([1, 2, 3], ">i2"),
    ],
)
@pytest.mark.parametrize("has_cells", [True, False])
@pytest.mark.filterwarnings("error")
def test_extreme_values_are_drawn(array, has_cells):
    picture = tl.show(array, tl.validate(array, array[[1, 2, 0]]), cells=has_cells)
    assert "<tensorlab-scene" in picture.html
    if has_cells:
        labels = list_cell_labels(picture)[0]
        np.testing.assert_allclose(list(map(float, labels)), array.astype(float), rtol=0.02)


@pytest.mark.parametrize(
    ("shape", "count"), [((300, 300, 3), 1), ((300, 300, 3), 8), ((6, 6, 8), 8), ((70, 70, 4), 1)]
)
def test_a_saved_output_of_noise_is_under_a_megabyte(shape, count):
    arrays = [tl.sample(shape, pattern="random", seed=seed) for seed in range(count)]
    assert len(tl.show(*(tl.upload(array, "texture_2d") for array in arrays)).html) < 1_000_000


def test_saved_html_is_deterministic_and_loads_nothing():
    html = tl.show(tl.photo()).html
    assert html == tl.show(tl.photo()).html
    assert not re.search("https?:", html)


@pytest.mark.parametrize("has_cells", [True, False])
def test_titles_and_messages_stay_text(has_cells):
    subjects = {MARKUP_TEXT + "\0": tl.sample((2, 2, 3))}, tl.validate_labels([MARKUP_TEXT], ["a"])
    picture = tl.show(*subjects, cells=has_cells)
    assert MARKUP_TEXT + "\ufffd" in list_texts(picture)
    assert not re.search("<b>|<script>", picture.html)
    ET.fromstring(base64.b64decode(re.search("svg\\+xml;base64,([^']*)", picture.html)[1]))


def test_a_registered_type_draws_itself():
    class Plan:
        pass

    figure = Figure((2, 1), facecolor=FAILURE_COLOR)
    build_picture.register(Plan, lambda _: tl.Picture(["plan"], draw_caption("bars"), [], figure))
    assert tl.show(Plan()).figure is figure
    picture = tl.show(Plan(), np.int8([5]))
    assert {"plan", "bars", "5"} <= set(list_texts(picture))
    assert "<image" in picture.svg


def test_saving(tmp_path):
    picture = tl.show(tl.validate(tl.photo()[::-1], tl.photo()))
    for name in ("a.svg", "a.html", "a.PNG"):
        picture.save(tmp_path / name)
    assert "FAILED" in "".join(ET.parse(tmp_path / "a.svg").getroot().itertext())
    assert "FAILED" in (tmp_path / "a.html").read_text()
    assert (np.asarray(Image.open(tmp_path / "a.PNG"))[..., :3] == (255, 215, 40)).all(-1).any()
    with pytest.raises(tl.Error, match="file type"):
        picture.save(tmp_path / "a.npy")
    with pytest.raises(tl.Error, match=r"Cannot save .*No such file"):
        picture.save(tmp_path / "missing/a.svg")


def test_bad_arguments():
    with pytest.raises(tl.Error, match="1 to 8 objects; got 0"):
        tl.show()
    with pytest.raises(tl.Error, match=r"\(2, 0\) is not inside"):
        tl.show(np.zeros((2, 2)), at=(2, 0))
    with pytest.raises(tl.Error, match="shows no tensor"):
        tl.Picture(["text"]).selection = (0,)


def test_pictures_need_no_ipython_matplotlib_or_driver():
    code = (
        "import sys; sys.modules.update(IPython=None, matplotlib=None, pyopencl=None)\n"
        "import tensorlab as tl; picture = tl.show(tl.photo()); print(picture.svg, picture.html)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.startswith("<svg"), result.stderr


def test_a_finding_marks_the_values_that_its_repair_cannot_restore():
    expected = tl.sample((3, 4, 2))
    actual = expected.copy()
    actual[2] = 0
    repaired = tl.show(tl.diagnose(actual, expected)[0]).scene.views[2]
    assert list_mismatch_values(repaired) == [0] * 8
