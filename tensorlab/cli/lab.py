"""`tensorlab lab`: copy the course, and open it in JupyterLab."""

import argparse
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ..errors import Error
from .copy import DEFAULT_DIRECTORY, copy_and_report

FIRST_NOTEBOOK = "00_tour.ipynb"


def add_parser(subparsers: Any) -> None:
    description = "Copy the course and open it in JupyterLab. This is the default command."
    parser = subparsers.add_parser(
        "lab",
        help=description,
        description=description,
        epilog="Every other option, such as --port 8890 or --no-browser, goes to JupyterLab.",
    )
    parser.add_argument("directory", nargs="?", help=f"default: {DEFAULT_DIRECTORY}")
    parser.set_defaults(run=run_lab, passthrough=True)


def run_lab(options: argparse.Namespace) -> int:
    from jupyterlab.labapp import LabApp

    directories, jupyter_options = split_arguments(options.arguments, LabApp.flags)
    if len(directories) > 1:
        raise Error(f"lab takes at most one directory; got {directories}.")
    directory = Path(directories[0]) if directories else DEFAULT_DIRECTORY
    copy_and_report(directory)
    os.chdir(directory)
    LabApp.launch_instance([FIRST_NOTEBOOK, *jupyter_options])
    return 0


def split_arguments(
    arguments: Sequence[str], flags: Collection[object]
) -> tuple[list[str], list[str]]:
    """Return (positional arguments, options). An option takes a value unless it is in `flags`.

    >>> split_arguments(["--port", "8890", "--no-browser", "week1"], {"no-browser"})
    (['week1'], ['--port', '8890', '--no-browser'])
    """
    positional, options = [], []
    expects_value = False
    for argument in arguments:
        if argument.startswith("-"):
            options.append(argument)
            expects_value = "=" not in argument and argument.lstrip("-") not in flags
        elif expects_value:
            options.append(argument)
            expects_value = False
        else:
            positional.append(argument)
    return positional, options
