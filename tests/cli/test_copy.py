import subprocess
import sys
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


def run_copy(directory, setup="pass"):
    program = f"{setup}; import sys; from tensorlab.cli import main; sys.exit(main())"
    command = [sys.executable, "-B", "-c", program, "copy", directory]
    return subprocess.run(command, capture_output=True, text=True)


def test_copy_keeps_existing_notebooks(tmp_path):
    (tmp_path / "00_tour.ipynb").write_text("mine")
    assert f"Copied {len(NOTEBOOKS) - 1} notebooks" in run_copy(tmp_path).stdout
    assert (tmp_path / "00_tour.ipynb").read_text() == "mine"
    assert all((tmp_path / path.name).read_bytes() == path.read_bytes() for path in NOTEBOOKS[1:])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a file size limit")
def test_copy_that_fails_midway_leaves_no_partial_file(tmp_path):
    limit = max(path.stat().st_size for path in NOTEBOOKS) - 1
    setup = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    result = run_copy(tmp_path, setup)
    assert result.returncode == 2
    assert "File too large" in result.stderr
    for path in tmp_path.glob("*.*"):
        assert path.read_bytes() == NOTEBOOKS[0].with_name(path.name).read_bytes()

    assert run_copy(tmp_path).returncode == 0
    assert all((tmp_path / path.name).read_bytes() == path.read_bytes() for path in NOTEBOOKS)
