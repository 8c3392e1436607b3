"""Grids and regions, against the NumPy oracle of each storage."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.layout.stored_tensor import HostTensor
from tensorlab.view.arrangement import build_image_grid
from tensorlab.view.geometry import Position
from tensorlab.view.labels import format_labels
from tensorlab.view.levels import list_equations
from tensorlab.view.regions import CellFlag, PanelView
from tensorlab.view.subjects import PanelList
from tensorlab.view.windows import apply_choices, list_choosers


@st.composite
def stored_arrays(draw):
    """An array of the numbers from 1, and a tensor whose memory the oracle has packed."""
    storage = draw(oracle.storages)
    shape, layout = draw(oracle.tensors(storage))
    padding = draw(oracle.paddings)
    array = tl.sample(shape, "int32")
    descriptor = tl.TensorDescriptor(shape, "int32", storage, layout, padding)
    return array, HostTensor(descriptor, oracle.packed(array, storage, layout, padding))


def read_cells(view):
    """Return the position, value and flags of each cell that exists."""
    region = view.read_whole_grid()
    exists = region.flags & CellFlag.ABSENT == 0
    return Position(*np.nonzero(exists)), region.values[exists], region.flags[exists]


def evaluate_quantity(view, quantity, position):
    return np.broadcast_to(view.grid.evaluate_quantity(quantity, position), position.row.shape)


@settings(max_examples=150)
@given(stored_arrays(), st.booleans())
def test_each_cell_has_the_value_of_its_index_and_offset(case, has_cells):
    array, tensor = case
    descriptor = tensor.descriptor
    logical, storage = tl.show(tensor, cells=has_cells).scene.views
    for view in (logical, storage):
        position, values, flags = read_cells(view)
        index = view.compute_index(position)
        is_element = flags == 0
        elements = [
            np.broadcast_to(index[axis], flags.shape)[is_element] for axis in descriptor.axes
        ]
        np.testing.assert_array_equal(values[is_element], array[tuple(elements)])
        np.testing.assert_array_equal(np.sort(values[is_element]), array.ravel())
        assert not values[~is_element].any()
    offsets = evaluate_quantity(storage, "offset", position)
    np.testing.assert_array_equal(values, tensor.raw()[offsets])
    assert np.unique(offsets).size == offsets.size
    if not descriptor.storage.startswith("ncnn"):  # Its gaps between batches are not drawn.
        assert offsets.size == descriptor.scalar_count


@settings(max_examples=100)
@given(stored_arrays(), st.data())
def test_the_inspector_equations_give_the_offset_of_the_element(case, data):
    array, tensor = case
    index = tuple(data.draw(st.integers(0, size - 1)) for size in array.shape)
    scene = tl.show(tensor, at=index).scene
    view = scene.views[1]
    position = scene.find_target(view)
    for _, quantity, template in list_equations(tensor.descriptor):
        text = template
        for axis, value in scene.target.axis_index.items():
            text = text.replace(f"{{index.{axis}}}", str(value))
        names = [part.split("}")[0] for part in text.split("{")[1:]]
        text = text.format(**{name: view.grid.evaluate_quantity(name, position) for name in names})
        result = eval(text)
        assert result == view.grid.evaluate_quantity(quantity, position)
    assert tensor.raw()[result] == array[index]


@settings(max_examples=100)
@given(stored_arrays(), st.data())
def test_a_coarse_region_flags_exactly_the_blocks_with_a_mismatch(case, data):
    array, tensor = case
    expected = array.copy()
    wrong_values = data.draw(st.lists(st.integers(1, array.size), min_size=1, max_size=3))
    expected[np.isin(array, wrong_values)] = -1
    report = tl.validate(array, expected, layout=tensor.descriptor.layout)
    panel_list = PanelList()
    panel_list.add_report(report, ())
    panel_list.add_tensor("", tensor)
    _, actual, _, storage = panel_list.panels
    for panel in (actual, storage):
        choices = {
            chooser.label: data.draw(st.integers(0, chooser.option_count - 1))
            for chooser in list_choosers(panel)
            if data.draw(st.booleans())
        }
        grid = build_image_grid(panel.descriptor, panel.is_storage, apply_choices(panel, choices))
        view = PanelView(panel, grid)
        whole = view.read_whole_grid()
        is_wrong = np.isin(whole.values, wrong_values) & (whole.flags & CellFlag.ABSENT == 0)
        np.testing.assert_array_equal(whole.flags & CellFlag.MISMATCH != 0, is_wrong)
        coarse = view.read_region(range(0, grid.rows.count, 3), range(0, grid.columns.count, 2))
        flagged = np.argwhere(coarse.flags[..., 0] & CellFlag.NEAR_MISMATCH)
        expected_blocks = {(row // 3, column // 2) for row, column, _ in np.argwhere(is_wrong)}
        assert set(map(tuple, flagged)) == expected_blocks


@pytest.mark.parametrize(
    ("storage", "choices", "channels"),
    [("texture_2d", {"slice": 2}, [8, 9]), ("texture_array", {"layer": 1}, [4, 5, 6, 7])],
)
def test_a_choice_restricts_a_panel_to_its_slice_or_layer(storage, choices, channels):
    array = tl.sample((30, 40, 10), "int32")
    panel = tl.show(tl.upload(array, storage)).scene.panels[1]
    grid = build_image_grid(panel.descriptor, True, apply_choices(panel, choices))
    values = PanelView(panel, grid).read_whole_grid().values
    np.testing.assert_array_equal(values[..., : len(channels)], array[..., channels])


def test_a_texel_is_drawn_at_its_coordinates():
    view = tl.show(tl.TensorDescriptor((2, 3, 4, 5), "int8", "texture_2d")).scene.views[1]
    offsets = view.grid.evaluate_quantity("offset", Position(*np.indices((6, 8, 4))))
    np.testing.assert_array_equal(offsets.ravel(), range(192))


@given(st.lists(st.floats(width=32), min_size=1, max_size=20))
def test_labels_tell_values_apart(numbers):
    values = np.float32(numbers)
    labels = format_labels(values)
    assert len(set(labels)) == len({str(value) for value in values})
    np.testing.assert_allclose([float(label) for label in labels], values, rtol=0.006)
