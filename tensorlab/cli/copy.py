"""`tensorlab copy`: copy the course to a directory."""

import argparse
from pathlib import Path
from typing import Any

DEFAULT_DIRECTORY = Path("tensorlab-course")


def add_parser(subparsers: Any) -> None:
    description = "Copy the course's notebooks to a directory. Existing files are kept."
    parser = subparsers.add_parser("copy", help=description, description=description)
    parser.add_argument(
        "directory", nargs="?", type=Path, default=DEFAULT_DIRECTORY, help="default: %(default)s"
    )
    parser.set_defaults(run=run_copy)


def run_copy(options: argparse.Namespace) -> int:
    copy_and_report(options.directory)
    return 0


def copy_and_report(directory: Path) -> None:
    """Copy the missing course files to `directory`, and print how many notebooks that was."""
    from ..course.notebooks import copy_course

    copied_count, kept_count = (
        sum(path.suffix == ".ipynb" for path in paths) for paths in copy_course(directory)
    )
    print(f"Copied {copied_count} notebooks to {directory}; kept {kept_count}.", flush=True)
