import asyncio
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import oracle
import pytest

import tensorlab as tl
from tensorlab.diagnosis.faults import FAULTS
from tensorlab.view import explorer as explorer_module
from tensorlab.view.explorer_faults import FAULT_OPTIONS
from tensorlab.view.explorer_options import PRESETS


def change_control(explorer, name, value):
    """Change one control as the browser does."""
    explorer.controls[name].value = value


def change_random_control(explorer, rng):
    menus = ["dtype", "storage", "beside", "layout", "data", "fault", "border"]
    limits = {"B": 2, "H": 4, "W": 5, "D": 2, "C": 8, "tile_C": 2, "ring": 2, "at_W": 3}
    name = rng.choice([*menus, *limits])
    control = explorer.controls[name]
    if name in limits:
        control.value = rng.randint(1, limits[name])
    else:  # Half of the time the first option, which keeps most states valid.
        control.index = rng.randrange(len(control.options)) * rng.randrange(2)


def get_shape(explorer):
    return explorer.report.descriptor.shape


def assert_code_reproduces_picture(explorer, array=None):
    assert not explorer.error
    setup, _, last_line = explorer.code.rpartition("\n")
    namespace = {"array": array}
    exec(setup, namespace)
    is_equal = eval(last_line, namespace).svg == explorer.picture.svg
    assert is_equal, explorer.code


# The Python on display.


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"layout": "HWDC", "storage": "TEXTURE_3D", "beside": "buffer", "dtype": np.int8},
        {"tile": (2, 2), "fault": "shift", "atol": 2.0, "at_W": 3},
        {"border": "replicate", "ring": 2, "data": "sine", "storage": "mnn_image"},
        {"border": "constant", "tile_W": 2, "fault": "flip", "beside": "nchw"},
        {"border": "constant", "fault": "sign", "rtol": float("inf")},
        {"shape": (3, 2, 4), "layout": "CWH", "fault": "layout"},
        {"shape": (5, 1, 2, 3), "storage": "litert_o4i4", "beside": "oihw", "at": (4, 0, 1, 2)},
        {"beside": "litert_i4o4"},
        {"fault": "batch", "B": 1},
        {"fault": "rotation", "pinned": True},
        {"fault": "layout", "menus": {"fault": ["layout"], "storage": ["nchw", "nhwc"]}},
        {"data": "photo", "shape": (2, 4, 5, 3)},
        {"data": "photo", "shape": (5, 6, 7), "layout": "CHW", "dtype": "int8"},
        {"data": "photo", "shape": 4, "dtype": "bool"},
    ],
    ids=str,
)
def test_code_reproduces_picture(values):
    assert_code_reproduces_picture(tl.explore(**values))


@pytest.mark.parametrize("preset", PRESETS)
def test_preset_passes_and_turns_custom_when_changed(preset):
    explorer = tl.explore(tile_W=2, border="constant")
    change_control(explorer, "preset", preset)
    assert explorer.report.passed
    assert explorer.controls["preset"].value == preset
    assert explorer.report.descriptor == tl.explore(preset=preset).report.descriptor
    assert_code_reproduces_picture(explorer)
    change_control(explorer, "C", 2)
    assert explorer.controls["preset"].value == "custom"


def test_code_reproduces_picture_after_random_changes():
    rng, explorer, checked_count = random.Random(1), tl.explore(), 0
    for _ in range(60):
        change_random_control(explorer, rng)
        assert "Error(" not in explorer.error
        if not explorer.error:
            assert_code_reproduces_picture(explorer)
            checked_count += 1
    assert checked_count > 30


# Faults.


def test_menu_offers_every_fault():
    assert {kind for _, kind in tl.explore().controls["fault"].options} == {"none", *FAULTS}


@pytest.mark.parametrize("kind", FAULTS)
def test_fault_is_diagnosed_and_removing_it_restores_the_settings(kind):
    explorer = tl.explore()
    code = explorer.code
    change_control(explorer, "fault", kind)
    assert not explorer.report.passed
    assert explorer.report.findings[0].kind == kind
    assert_code_reproduces_picture(explorer)
    change_control(explorer, "fault", "none")
    assert explorer.code == code


@pytest.mark.parametrize(
    "initial",
    [
        {"shape": (1, 1, 1), "dtype": "bool"},
        {"shape": (2, 8), "dtype": "int8", "storage": "onednn_8c"},
        {"shape": (1, 3, 2, 2), "layout": "BCHW", "storage": "nchw"},
    ],
    ids=str,
)
def test_every_fault_shows_from_other_settings(initial):
    async def choose_each_fault():  # In an event loop, so that no change waits for a diagnosis.
        explorer = tl.explore(**initial)
        for kind in FAULTS:
            change_control(explorer, "fault", kind)
            assert not explorer.error, kind
            assert not explorer.report.passed, kind

    asyncio.run(choose_each_fault())


def test_fault_that_vanishes_says_why():
    explorer = tl.explore(fault="batch")
    change_control(explorer, "B", 1)
    assert explorer.report.passed
    assert "It needs B &gt; 1, with batches that differ; now B = 1." in explorer.picture.html


@pytest.mark.parametrize("array", [np.zeros(1, "u1"), np.ones((1, 2, 2, 4), "f2"), tl.photo(6, 8)])
def test_fault_in_users_array_fails_or_says_why_not(array):
    explorer = tl.explore(array)
    for kind, option in FAULT_OPTIONS.items():
        explorer.set(fault=kind)
        assert not explorer.error, kind
        assert (option.requirement in repr(explorer)) == explorer.report.passed, kind


def test_fault_within_tolerance_says_so():
    explorer = tl.explore(fault="half_rounding", rtol=0.001)
    assert explorer.report.passed
    assert "every error is within the tolerance" in repr(explorer)


def test_in_a_kernel_the_cause_follows_the_last_of_quick_changes():
    async def change_and_wait():
        explorer = tl.explore(fault="unwritten")
        reports = []
        for width in 4, 5:
            change_control(explorer, "W", width)
            reports.append(explorer.report)
        assert explorer.viewer.picture.lines[0].startswith("FAILED: 20 of 100")
        assert "Cause" not in repr(explorer.viewer)
        explorer.selection = (0, 1, 2, 3)
        await asyncio.sleep(2 * explorer_module.DIAGNOSIS_DELAY_SECONDS)
        assert "Cause: unwritten" in repr(explorer.viewer)
        assert ["_findings" in vars(report) for report in reports] == [False, True]
        assert explorer.selection == (0, 1, 2, 3)
        change_control(explorer, "W", 6)
        assert_code_reproduces_picture(explorer)  # Reading `picture` does not wait.

    asyncio.run(change_and_wait())


# Suggested values.


def test_photo_keeps_the_typed_shape_and_dtype():
    explorer = tl.explore()
    for name, value in {"H": 20, "W": 30, "dtype": "float16", "data": "photo"}.items():
        change_control(explorer, name, value)
    actual = explorer.report.comparison.actual
    assert (actual.shape, actual.dtype) == ((2, 20, 30, 5), np.float16)
    np.testing.assert_array_equal(actual[1], tl.photo(20, 30)[..., [0, 1, 2, 0, 1]])


def test_photo_has_its_own_shape_if_none_was_typed():
    actual = tl.explore(data="photo").report.comparison.actual
    np.testing.assert_array_equal(actual, tl.photo()[None], strict=True)


@pytest.mark.parametrize("order", [("fault", "data"), ("data", "fault")])
def test_suggestions_are_undone_in_any_order(order):
    explorer = tl.explore()
    code = explorer.code
    change_control(explorer, "fault", "int_through_float")
    change_control(explorer, "data", "photo")
    for name in order:
        change_control(explorer, name, {"fault": "none", "data": "index"}[name])
    assert explorer.code == code


def test_users_change_outlasts_a_suggestion():
    explorer = tl.explore(fault="int_through_float")
    change_control(explorer, "dtype", "int16")
    change_control(explorer, "fault", "none")
    assert explorer.report.descriptor.dtype == np.int16


# Layouts and storages.


@pytest.mark.parametrize(
    ("layout", "storage"),
    [("NCHW", "texture_2d"), ("cwbh", "nchw4"), ("OIHW", "litert_i4o4"), ("HWIO", "oihw")],
)
def test_memory_matches_the_oracle_in_any_layout(layout, storage):
    array = tl.sample((2, 5, 3, 6), "int16")
    explorer = tl.explore(array, layout=layout, storage=storage)
    expected = oracle.packed(array, storage, layout.upper().replace("N", "B"))
    np.testing.assert_array_equal(explorer.report.tensor.raw(), expected.ravel())


def test_weight_storage_names_its_axes_o_and_i():
    explorer = tl.explore()
    change_control(explorer, "storage", "litert_i4o4")
    assert [explorer.controls[axis].description for axis in "BC"] == ["O", "I"]
    explorer.set(O=6, I=3, at_O=5)
    assert (get_shape(explorer), explorer.selection) == ((6, 2, 3, 3), (5, 0, 0, 0))
    change_control(explorer, "storage", "buffer")
    assert explorer.report.descriptor.layout == "BHWC"


def test_shape_keeps_a_chosen_layout_of_the_same_rank():
    explorer = tl.explore(layout="BCHW")
    explorer.set(shape=(1, 3, 2, 2))
    assert explorer.report.descriptor.layout == "BCHW"
    explorer.set(shape=(2, 3))
    assert explorer.report.descriptor.layout == "WC"


@pytest.mark.parametrize("layout", ["C", "WC", "HW", "BC", "CHW"])
def test_wide_border_with_a_selection_in_any_layout(layout):
    explorer = tl.explore(layout=layout, border="constant", ring=6, pinned=True)
    assert explorer.report.passed
    assert explorer.selection == (0,) * len(layout)
    assert_code_reproduces_picture(explorer)


# Selection.


def test_selection_beyond_the_default_shape():
    initial = tl.explore(shape=(1, 224, 224, 3), at_H=150, at_W=201)
    later = tl.explore()
    later.set(shape=(1, 224, 224, 3), at_H=150, at_W=201)
    assert initial.selection == later.selection == (0, 150, 201, 0)
    assert later.code.endswith("at=(0, 150, 201, 0))")
    later.set(H=100, tile_C=2, at_C=5)
    assert later.selection == (0, 99, 201, 5)


def test_selection_makes_no_round_trip(monkeypatch):
    explorer = tl.explore(fault="unwritten")
    picture = explorer.picture
    monkeypatch.delattr(explorer_module, "run_state")
    change_control(explorer, "at_W", 2)
    assert explorer.selection == (0, 0, 2, 0)
    assert_code_reproduces_picture(explorer)
    explorer.selection = (1, 1, 2, 4)
    assert [explorer.controls[f"at_{axis}"].value for axis in "BHWC"] == [1, 1, 2, 4]
    assert_code_reproduces_picture(explorer)
    change_control(explorer, "pinned", False)
    assert_code_reproduces_picture(explorer)
    assert explorer.picture is picture


# Lessons.


def test_menus_restrict_options_presets_and_causes():
    menus = {"storage": ["nhwc", "NCHW"], "fault": ["shift", "layout"], "dtype": [np.int8]}
    explorer = tl.explore(menus=menus, storage="nchw", fault="layout")
    controls = explorer.controls
    assert controls["storage"].options == ("nhwc", "nchw")
    assert controls["beside"].options == ("none", "nhwc", "nchw")
    assert controls["preset"].options == ("custom",)
    assert [kind for _, kind in controls["fault"].options] == ["none", "shift", "layout"]
    assert {finding.kinds for finding in explorer.report.findings} == {("layout",)}
    untaught = [name for name in tl.STORAGES if name not in ("nhwc", "nchw")]
    assert not any(name in " ".join(explorer.picture.lines) for name in untaught)
    with pytest.raises(tl.Error, match="Unknown storage 'buffer'"):
        explorer.set(storage="buffer")


def list_descendants(widget):
    children = getattr(widget, "children", ())
    return [widget, *(each for child in children for each in list_descendants(child))]


def test_controls_selects_what_is_shown():
    explorer = tl.explore(shape=(1, 2, 3), controls=["C", "tile"])
    shown = list_descendants(explorer)
    names = {name for name, control in explorer.controls.items() if control in shown}
    assert names == {"C", "tile_H", "tile_W", "tile_C"}


# The user's array.


@pytest.mark.parametrize("array", [[[0.1, 2], [3, 4]], tl.photo(9, 8)[::-1], np.ones(5, ">i2"), 7])
def test_users_array_is_shown_unchanged(array):
    explorer = tl.explore(array)
    assert explorer.report.passed
    np.testing.assert_array_equal(explorer.report.comparison.actual, array)
    assert_code_reproduces_picture(explorer, array)


def test_users_tensor_keeps_its_storage_and_layout():
    tensor = tl.upload(tl.sample((3, 2, 4)), "texture_3d", layout="CHW")
    assert tl.explore(tensor).report.descriptor == tensor.descriptor


def test_users_array_returns_after_other_data():
    array = tl.sample((3, 2, 4), "int16", "random")
    explorer = tl.explore(array, layout="CHW")
    explorer.set(data="index", shape=(2, 2))
    change_control(explorer, "data", "your array")
    assert explorer.report.descriptor.layout == "CHW"
    explorer.set(dtype="int32")
    np.testing.assert_array_equal(explorer.report.comparison.actual, array)
    assert_code_reproduces_picture(explorer, array)


def test_users_array_is_never_narrowed_or_reshaped_silently():
    explorer = tl.explore(np.int32([1, 300]))
    with pytest.raises(tl.Error, match="`C` is 2 in your array"):
        explorer.set(C=3)
    explorer.set(dtype="int8")
    assert "300 at (1,) does not fit int8" in explorer.error


# Invalid values.


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"H": 0}, "at least 1"),
        ({"tile_H": -1}, "at least 1"),
        ({"dtype": "float64"}, "no 64-bit"),
        ({"storage": "single_texture_2d"}, "at most 4 channels"),
        ({"beside": "litert_depthwise"}, "has no B axis"),
        ({"H": 10**12}, "at most"),
        ({"H": 2000, "W": 2000}, "The explorer takes at most"),
        ({"H": 10**4, "W": 10**3}, "The explorer takes at most"),
        ({"tile_W": 10**6}, "The explorer takes at most"),
        ({"border": "constant", "ring": 3000}, "The explorer takes at most"),
        ({"border": "constant", "ring": -1}, "at least 0; got -1"),
        ({"atol": -1}, "`atol`"),
        ({"atol": float("nan")}, "`atol`"),
    ],
    ids=str,
)
def test_invalid_state_keeps_the_last_picture(change, message):
    explorer = tl.explore()
    picture, code = explorer.picture, explorer.code
    previous = {name: explorer.controls[name].value for name in change}
    explorer.set(**change)
    assert message in explorer.error
    assert (explorer.picture, explorer.code) == (picture, code)
    explorer.set(**previous)
    assert (explorer.error, explorer.code) == ("", code)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"colour": 1}, "Unknown control 'colour'"),
        ({"storage": "textur_2d"}, "Did you mean 'texture_2d'"),
        ({"layout": "HWX"}, "`layout` must consist of"),
        ({"layout": "HW", "shape": (1, 2, 3)}, "names 2 axes"),
        ({"H": 2.5}, "`H` must be of type int; got 2.5"),
        ({"at_H": 3}, "`at_H` must be an integer from 0 to 1; got 3"),
        ({"at_D": 1}, "`at_D` must be an integer from 0 to 0"),
        ({"at": (0, 0)}, "one index for each axis of BHWC"),
        ({"tile": (1,) * 5}, "at most 4 multiples"),
        ({"device": 99}, "`device` cannot be 99"),
        ({"pinned": "yes"}, "`pinned` must be of type bool"),
    ],
    ids=str,
)
def test_invalid_argument_raises_and_changes_nothing(change, message):
    explorer = tl.explore()
    values, code = explorer.get_values(), explorer.code
    with pytest.raises(tl.Error, match=message):
        explorer.set(dtype="int8", **change)
    explorer.set()
    assert (explorer.get_values(), explorer.code) == (values, code)


def test_invalid_initial_state_is_in_the_saved_output():
    explorer = tl.explore(H=0)
    assert not explorer.report.passed
    assert "at least 1" in explorer.picture.html
    explorer.set(H=1)
    assert explorer.report.passed


# Long use.


async def measure_memory_over_changes(change_count):
    """Change controls in an event loop, as a kernel does, and return the MiB after each change."""
    rng, explorer, sizes, drawn_count = random.Random(0), tl.explore(), [], 0
    for step in range(change_count):
        change_random_control(explorer, rng)
        assert "Error(" not in explorer.error, (explorer.error, explorer.get_values())
        drawn_count += not explorer.error
        if step % 25 == 0:
            assert explorer.picture.lines  # This runs the diagnosis.
        await asyncio.sleep(0)
        page_count = int(Path("/proc/self/statm").read_text().split()[1])
        sizes.append(page_count * os.sysconf("SC_PAGE_SIZE") >> 20)
    assert drawn_count > change_count / 2
    return sizes


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_two_thousand_changes_leave_memory_flat(tmp_path):
    script = (
        f"import asyncio, runpy, sys; sys.path = {sys.path!r}\n"
        f"measure = runpy.run_path({__file__!r})['measure_memory_over_changes']\n"
        "print(*asyncio.run(measure(2000)))"
    )
    # With an empty kernel cache, the compiler is loaded at the start, not at the first miss.
    env = os.environ | dict.fromkeys(["POCL_CACHE_DIR", "XDG_CACHE_HOME"], str(tmp_path))
    output = subprocess.check_output([sys.executable, "-c", script], env=env, timeout=500)
    sizes = [int(size) for size in output.split()]
    assert sizes[-1] - sizes[700] < 40, sizes[::200]


def test_callbacks_race_with_a_cell():
    explorer, array, verdicts = tl.explore(), tl.sample((2, 9, 8, 7)), []

    def change_repeatedly(name):
        for step in range(30):
            change_control(explorer, name, step % 4 + 1)
            verdicts.append(explorer.report.passed and not explorer.error)

    threads = [threading.Thread(target=change_repeatedly, args=[name]) for name in "WC"]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        tiled = tl.tile(tl.upload(array, "texture_2d"), (1, 2, 1, 2))
        np.testing.assert_array_equal(tiled.download(), np.tile(array, (1, 2, 1, 2)))
    assert verdicts == [True] * 60
    assert get_shape(explorer) == (2, 2, 2, 2)
