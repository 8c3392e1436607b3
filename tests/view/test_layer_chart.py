from xml.etree import ElementTree

import numpy as np

import tensorlab as tl
from tensorlab.view.layer_chart_browser import LayerBrowser

VALUES = np.random.default_rng(0).normal(size=(1, 6, 8, 4)).astype(np.float32)
ACTUAL = {
    "exact": VALUES,
    "<b>half</b>": VALUES.astype(np.float16),
    "fault": 1.1 * VALUES,
    "nan": VALUES * np.nan,
    "shape": VALUES[:, 1:],
}


def compare_example():
    return tl.compare_layers(ACTUAL, dict.fromkeys(ACTUAL, VALUES))


def test_larger_errors_are_higher_on_the_chart():
    root = ElementTree.fromstring(tl.show(compare_example()).svg)
    points = root.find(".//{*}polyline").get("points").split()
    exact, half, fault, nan, shape = (float(point.split(",")[1]) for point in points)
    assert exact > half > fault > nan == shape
    titles = [group[0].text for group in root.findall(".//{*}g[@class='tl-layer-column']")]
    assert titles[1].startswith("<b>half</b>: SNR 7")
    assert titles[2].startswith("fault: SNR 20.0 dB")
    labels = {
        text.text: float(text.get("y")) for text in root.findall(".//{*}text") if text.get("y")
    }
    assert abs(labels["10%"] - fault) < 5


def test_each_layer_opens_with_its_report():
    browser = LayerBrowser(compare_example())
    assert browser.picture.lines[0].startswith("FAILED: fault: 192 of 192 values differ")
    for name in ACTUAL:
        browser.set(layer=name)
        assert browser.error == ""
        assert name in browser.picture.lines[0]
    assert browser.picture.lines[1].startswith("This layer runs after the fault in fault")
    assert "a fault begins at fault, layer 3 of 5" in browser.picture.html
