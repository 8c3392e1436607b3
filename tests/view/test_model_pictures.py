from xml.etree import ElementTree

import numpy as np
import pytest
from model_builders import make_node, save_onnx

import tensorlab as tl
from tensorlab.view.model_inspector import ModelInspector

INJECTED_NAME = "</title><script>alert(1)</script>"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    nodes = [make_node("Tanh", "x", INJECTED_NAME), make_node("Add", f"x {INJECTED_NAME}", "y")]
    return tl.load_model(
        save_onnx(tmp_path_factory.mktemp("view") / "m.onnx", nodes, {"x": (2, 6)})
    )


def test_memory_chart_has_a_box_for_each_tensor_as_wide_as_its_lifetime(model):
    picture = tl.show(model.plan_memory())
    boxes = ElementTree.fromstring(picture.svg).findall(f".//{SVG}rect[@data-row]")
    assert [box.find(f"{SVG}title").text.split("\n")[0] for box in boxes] == list(model.tensors)
    assert [float(box.get("width")) for box in boxes] == [840, 840, 420]
    assert len({box.get("y") for box in boxes}) == 3
    assert INJECTED_NAME not in picture.html


def test_selection_shows_the_tensor_and_deselection_restores_the_chart(model):
    run = model.run(np.ones((2, 6)), storage="texture_2d")
    for subject in (run, model.plan_memory(dtype="float32")):
        inspector = ModelInspector(subject, tl.show(subject))
        assert [row.tensor_name for row in inspector.table.content["rows"]] == list(model.tensors)
        inspector.table.selection = "y"
        assert inspector.viewer.picture.scene.panels[-1].descriptor == run.get_descriptor("y")
        inspector.table.selection = None
        assert inspector.viewer.picture is inspector.overview
