"""Run the given notebooks, or all of them, and save them with their outputs."""

import os
import sys
import tempfile
from pathlib import Path

import nbformat

from tensorlab.course.execution import execute_notebook
from tensorlab.course.notebooks import list_notebooks, read_notebook
from tensorlab.course.progress_file import PATH_VARIABLE
from tensorlab.view.bundle import remove_viewer_script

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "notebooks"


def execute_and_save(path: Path) -> None:
    notebook = read_notebook(path)
    with tempfile.TemporaryDirectory() as scratch:
        execute_notebook(notebook, path, os.environ | {PATH_VARIABLE: f"{scratch}/progress.json"})
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            # Jupyter runs no script in a notebook that someone else executed.
            if "text/html" in output.get("data", {}):
                output.data["text/html"] = remove_viewer_script(output.data["text/html"])
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    nbformat.write(notebook, path)
    print(f"{path}: {path.stat().st_size // 1000} kB", flush=True)


if __name__ == "__main__":
    for notebook_path in [*map(Path, sys.argv[1:])] or list_notebooks(NOTEBOOK_DIRECTORY):
        execute_and_save(notebook_path)
