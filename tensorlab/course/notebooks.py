"""Find, read and copy notebooks."""

import os
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from ..errors import Error
from .atomic_write import write_atomically
from .curriculum import BUILTIN_NOTEBOOK_DIRECTORY


def list_notebooks(directory: Path, pattern: str = "*.ipynb") -> list[Path]:
    """Return the notebooks that match `pattern` and are not hidden, with "2_x" before "10_x"."""

    def get_sort_key(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path).casefold())

    paths = [path for path in directory.glob(pattern) if not _is_hidden(path, directory)]
    return sorted(paths, key=get_sort_key)


def _is_hidden(path: Path, directory: Path) -> bool:
    parts = path.relative_to(directory).parts
    return any(part.startswith(".") or part in ("__pycache__", "__MACOSX") for part in parts)


def find_course_directory(directory: Path) -> Path | None:
    """Return `directory` if it has notebooks, or else its only subdirectory that has any."""
    if list_notebooks(directory):
        return directory
    candidates = sorted({path.parent for path in list_notebooks(directory, "*/*.ipynb")})
    if len(candidates) > 1:
        names = ", ".join(path.name for path in candidates)
        raise Error(f"Several subdirectories have notebooks: {names}. Choose one with --source.")
    return candidates[0] if candidates else None


def read_notebook(path: Path) -> NotebookNode:
    """Read a notebook as format version 4, or raise an Error that names the file."""
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, TypeError, KeyError, nbformat.ValidationError) as error:
        raise Error(f"{path} is not a valid notebook: {error}") from error


def list_code(notebook: NotebookNode) -> list[str]:
    """Return the source of each code cell."""
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def get_notebook_title(notebook: NotebookNode, default: str) -> str:
    """Return the first level-1 heading of `notebook`, or `default` if it has none."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and (heading := re.search(r"(?m)^# +(.+)", cell.source)):
            return heading[1].strip()
    return default


def copy_course(output_directory: Path) -> tuple[list[Path], list[Path]]:
    """Copy the built-in course files that `output_directory` lacks; return (copied, kept)."""
    output_directory.mkdir(parents=True, exist_ok=True)
    copied, kept = [], []
    for source in sorted(BUILTIN_NOTEBOOK_DIRECTORY.rglob("*")):
        if source.is_dir() or _is_hidden(source, BUILTIN_NOTEBOOK_DIRECTORY):
            continue
        target = output_directory / source.relative_to(BUILTIN_NOTEBOOK_DIRECTORY)
        if os.path.lexists(target):
            kept.append(target)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, source.read_bytes())
            copied.append(target)
    return copied, kept
