"""The Python side of the viewer widget. tests/browser/test_viewer*.py has the browser's side."""

import gc
import weakref

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.view.widget import Viewer


def send_request(viewer, **request):
    replies = []
    viewer.send = lambda content, buffers=(): replies.append(content)
    message = {"id": "1", "version": viewer._content["version"], **request}
    viewer._handle_message(viewer, message, [])
    return replies[0]


def test_the_selection_is_shared_with_the_picture():
    viewer = Viewer(tl.show(np.zeros((2, 3)), at=(0, 1)))
    changes = []
    viewer.observe(lambda change: changes.append(change.new), "selection")
    viewer.selection = np.array([1, 2])
    viewer.picture.selection = [1, 0]
    with pytest.raises(tl.Error, match=r"\(2, 0\) is not inside"):
        viewer.selection = (2, 0)
    viewer.picture = tl.show(np.zeros(4), at=(3,))
    viewer.selection = None
    assert changes == [(1, 2), (1, 0), (3,), None]


def test_stepping_visits_mismatches_beyond_the_listed_ones():
    actual = np.zeros((600, 1000), "int8")
    actual[:2] = actual[599, 7] = 1
    report = tl.validate(actual, 0)
    viewer = Viewer(tl.show(report))

    def step_from(row, column, direction):
        current = {"panel": 1, "index": {"B": 0, "H": 0, "W": row, "D": 0, "C": column}}
        reply = send_request(viewer, type="find_mismatch", current=current, direction=direction)
        return tuple(reply["result"]["value"]["index"][axis] for axis in "WC")

    assert step_from(1, 999, 1) == step_from(0, 0, -1) == (599, 7)
    assert step_from(599, 7, 1) == (0, 0)
    assert step_from(599, 7, -1) == (1, 999)


def test_a_replaced_picture_is_freed_and_its_requests_are_refused():
    viewer = Viewer(tl.show(np.zeros(3)))
    scene, version = weakref.ref(viewer.picture.scene), viewer._content["version"]
    viewer.picture = tl.show(np.ones(3))
    gc.collect()
    assert scene() is None
    assert "has been replaced" in send_request(viewer, type="draw_svg", version=version)["error"]
