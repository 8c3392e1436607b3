import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tensorlab as tl
from tensorlab.course.progress_file import record_solved


def count_slices(C):
    return -(-C // 4)


def test_progress_survives_a_restart(progress_path):
    assert tl.exercise("slice_count").check(count_slices)
    assert not tl.exercise("slice_and_lane").check(lambda c: (0, 0))
    assert json.loads(progress_path.read_text()) == {
        "format": "tensorlab-progress",
        "version": 1,
        "solved": ["slice_count"],
    }
    command = [sys.executable, "-c", "import tensorlab as tl; print(tl.show_progress())"]
    output = subprocess.check_output(command, text=True)
    assert "2. Slices of four: 1 of 5\n  solved: slice_count\n  open: slice_and_lane" in output


def test_table_links_to_lessons_and_escapes_names():
    tl.define_exercise("<b>", "Return 1.", lambda: 1, cases=[()], lesson="week 2.ipynb")
    page = tl.show_progress()._repr_html_()
    assert "<a href='06_tile.ipynb'>6. Tile</a>" in page
    assert "href='week%202.ipynb'" in page
    assert "&lt;b&gt;" in page


def test_unregistered_exercise_does_not_count_for_a_builtin_of_the_same_name():
    assert tl.Exercise("slice_count", "Return 1.", lambda: 1, cases=[()]).check(lambda: 1)
    assert tl.show_progress().solved == []


def test_unwritable_directory_does_not_break_checking(tmp_path, monkeypatch):
    # Permissions do not stop root, so a file stands in for the directory.
    (tmp_path / "file").touch()
    monkeypatch.setenv("TENSORLAB_PROGRESS_FILE", str(tmp_path / "file" / "progress.json"))
    feedback = tl.exercise("slice_count").check(count_slices)
    assert feedback
    assert "Your progress was not saved" in repr(feedback)
    assert tl.show_progress().solved == ["slice_count"]


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"version": 2, "done": {}}', "format version 2"), ("{", "Cannot read"), ("[]", "lacks")],
)
def test_unreadable_file_is_reported_and_kept(progress_path, content, message):
    progress_path.write_text(content)
    assert message in record_solved("relu")
    assert progress_path.read_text() == content
    with pytest.raises(tl.Error, match=message):
        tl.show_progress()


def test_failed_write_keeps_the_previous_file(progress_path, monkeypatch):
    record_solved("relu")

    def write_half(path, content):
        path.write_text(content[: len(content) // 2].decode())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert "No space left" in record_solved("mirror")
    assert json.loads(progress_path.read_text())["solved"] == ["relu"]


def test_concurrent_updates_are_all_kept(progress_path):
    names = [f"exercise_{index:02}" for index in range(20)]
    with ThreadPoolExecutor(4) as executor:
        assert set(executor.map(record_solved, names)) == {""}
    assert json.loads(progress_path.read_text())["solved"] == names
