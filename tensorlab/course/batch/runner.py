"""Run the cells of one notebook against a deadline, and keep none of their output."""

import math
import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat.v4 import new_code_cell, new_notebook

from ...errors import Error
from ..execution import LocalClient
from ..progress_file import PATH_VARIABLE

SETUP_TIMEOUT = 120


class _SilentClient(LocalClient):
    def output(self, *arguments: Any, **options: Any) -> None:
        """Discard the output, which an endless loop would otherwise pile up."""


def format_hook_call(function_name: str, *paths: Path) -> str:
    """Return the source of a cell that calls a function of kernel_hooks."""
    arguments = ", ".join(repr(str(path.resolve())) for path in paths)
    return (
        "from tensorlab.course.batch import kernel_hooks as _kernel_hooks\n"
        f"_kernel_hooks.{function_name}({arguments})"
    )


def run_cells(
    sources: Sequence[str], directory: Path, scratch: Path, timeout: float, setup: str = ""
) -> list[str]:
    """Run `setup`, then `sources` for `timeout` seconds in all. Return the problems that occur.

    As in Jupyter, a cell that raises an exception does not stop the next one.
    """
    cells = [new_code_cell(source) for source in (setup, *sources)]
    client = _SilentClient(
        new_notebook(cells=cells), timeout=SETUP_TIMEOUT, shutdown_kernel="immediate"
    )
    environment = os.environ | {PATH_VARIABLE: str(scratch / "progress.json")}
    streams = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    problems = []
    with client.setup_kernel(cwd=str(directory), env=environment, **streams):
        try:
            client.execute_cell(cells[0], 0)
        except CellExecutionError as error:
            raise Error(f"The exercises cannot be loaded: {error.ename}: {error.evalue}") from error
        deadline = time.monotonic() + timeout
        for number, cell in enumerate(cells[1:], start=1):
            try:
                if (remaining := deadline - time.monotonic()) <= 0:
                    raise CellTimeoutError
                client.timeout = math.ceil(remaining)
                client.execute_cell(cell, number)
            except CellExecutionError as error:
                problems.append(f"code cell {number} raised {error.ename}: {error.evalue[:100]}")
            except CellTimeoutError:
                return [*problems, f"timeout after {timeout:g} s in code cell {number}"]
            except DeadKernelError:
                return [*problems, f"the kernel died in code cell {number}"]
    return problems
