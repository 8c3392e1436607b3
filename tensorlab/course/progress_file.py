"""The names of the solved exercises, in a JSON file that survives restarts.

The format is {"format": "tensorlab-progress", "version": 1, "solved": [name, ...]}.
"""

import json
import os
from collections import defaultdict
from pathlib import Path

import filelock

from ..errors import Error
from .atomic_write import write_atomically

FORMAT_NAME = "tensorlab-progress"
FORMAT_VERSION = 1
PATH_VARIABLE = "TENSORLAB_PROGRESS_FILE"
LOCK_TIMEOUT = 5

# Fixed at import, so that os.chdir in a later cell does not start a second file.
_DEFAULT_PATH = Path(".tensorlab-progress.json").absolute()
# Names that could not be saved. They count until this process ends.
_unsaved_names: defaultdict[Path, set[str]] = defaultdict(set)


def get_progress_path() -> Path:
    """Return $TENSORLAB_PROGRESS_FILE, or else a hidden file in the notebook's directory."""
    return Path(os.environ.get(PATH_VARIABLE) or _DEFAULT_PATH)


def read_solved_names(path: Path) -> set[str]:
    """Return the names in the file at `path`, and those that could not be saved to it."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return set(_unsaved_names[path])
    except (OSError, ValueError) as error:
        raise Error(f"Cannot read the progress file {path}: {error}. Delete it.") from error
    match content:
        case {"version": version} if version != FORMAT_VERSION:
            raise Error(
                f"The progress file {path} has format version {version!r}; this tensorlab reads "
                f"version {FORMAT_VERSION}. Upgrade tensorlab, or delete the file."
            )
        case {"version": _, "solved": [*names]} if all(isinstance(name, str) for name in names):
            return set(names) | _unsaved_names[path]
    raise Error(f"The progress file {path} lacks `version` or the list `solved`. Delete it.")


def record_solved(name: str) -> str:
    """Add `name` to the progress file. Return a message if that fails, and "" otherwise."""
    path = get_progress_path()
    try:
        # The lock keeps two notebooks from overwriting each other's updates.
        with filelock.FileLock(f"{path}.lock", timeout=LOCK_TIMEOUT):
            names = sorted(read_solved_names(path) | {name})
            content = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "solved": names}
            write_atomically(path, json.dumps(content, indent=1).encode())
    except (OSError, Error) as error:
        _unsaved_names[path].add(name)
        return f"Your progress was not saved. {error}"
    return ""
