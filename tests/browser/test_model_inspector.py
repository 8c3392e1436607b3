from model_builders import make_node, make_random, save_onnx

INJECTED_NAME = "<img/src=x/onerror=alert(1)>"


def list_column(page, number):
    return page.get_text(f".tl-model tbody td:nth-child({number})").split("\n")


def test_table_sorts_filters_and_opens_device_memory(page, tmp_path):
    nodes = [
        make_node("Conv", "image weights", "wide"),
        make_node("MaxPool", "wide", "pooled", kernel_shape=[2, 2], strides=[2, 2]),
        make_node("Tanh", "pooled", INJECTED_NAME),
    ]
    constants = {"weights": make_random(6, 3, 1, 1)}
    path = save_onnx(tmp_path / "model.onnx", nodes, {"image": (1, 3, 4, 6)}, constants)
    page.create_notebook(
        f"import numpy as np, tensorlab as tl\nmodel = tl.load_model({str(path)!r})\n"
        "run = model.run(np.ones((1, 3, 4, 6)), storage='texture_2d')\nrun"
    )
    page.run_cells(1)
    page.wait_for_text("4 of 4 tensors")
    assert list_column(page, 2) == ["image", "wide", "pooled", INJECTED_NAME]
    assert not page.find_all(".tl-model img, .tl-viewer")

    page.find(".tl-model th:nth-child(7) button").click()
    assert list_column(page, 7) == ["768 B", "384 B", "192 B", "192 B"]
    page.find(".tl-model input").send_keys("max_pool")
    assert list_column(page, 2) == ["pooled"]

    page.find(".tl-model tbody tr").click()
    page.wait_for_text("(1, 6, 2, 3)")
    expected = page.run_python("print(f\"{run.tensors['pooled'][0, 4, 1, 2]:.3f}\"[:-1])").strip()
    assert expected in page.hover_cell(1, H=1, W=2, C=4).replace("−", "-")

    page.find(".tl-model [data-row='1']").click()
    page.wait_for_text("(1, 6, 4, 6)")

    page.save_notebook()
    page.restart_kernel()
    page.wait_for_text("Run this cell")
