import contextlib
import sys

import pytest
from jupyterlab.labapp import LabApp

from tensorlab.cli import main


@pytest.mark.parametrize(
    ("arguments", "directory", "jupyter_options"),
    [
        ("", "tensorlab-course", ""),
        ("lab --port 8890", "tensorlab-course", "--port 8890"),
        ("lab week1 --port 8890", "week1", "--port 8890"),
        ("lab --port=8890 week1", "week1", "--port=8890"),
        ("lab --no-browser week1 --ip 127.0.0.1", "week1", "--no-browser --ip 127.0.0.1"),
        ("lab --ServerApp.base_url /x", "tensorlab-course", "--ServerApp.base_url /x"),
    ],
)
def test_options_go_to_jupyterlab(arguments, directory, jupyter_options, tmp_path, monkeypatch):
    launches = []
    monkeypatch.setattr(LabApp, "launch_instance", launches.append)
    monkeypatch.setattr(sys, "argv", ["tensorlab", *arguments.split()])
    monkeypatch.chdir(tmp_path)
    with contextlib.suppress(SystemExit):
        main()
    assert launches == [["00_tour.ipynb", *jupyter_options.split()]]
    assert [path.name for path in tmp_path.iterdir()] == [directory]
    assert (tmp_path / directory / "00_tour.ipynb").is_file()
