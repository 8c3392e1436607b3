"""Execute notebooks with nbclient, in a kernel of this Python."""

import logging
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from ..errors import Error

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
CELL_TIMEOUT = 600


class LocalClient(NotebookClient):
    """Ignores the notebook's own kernel name, whose environment may lack tensorlab."""

    def __init__(self, notebook: NotebookNode, **options: Any) -> None:
        super().__init__(notebook, store_widget_state=False, record_timing=False, **options)
        # Callers report timeouts and dead kernels themselves.
        self.log = logging.getLogger(__name__)
        self.log.setLevel(logging.CRITICAL)

    def create_kernel_manager(self) -> AsyncKernelManager:
        self.km = AsyncKernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), transport_encryption="auto"
        )
        return self.km


def execute_notebook(notebook: NotebookNode, path: Path, environment: dict[str, str]) -> None:
    """Replace the outputs of `notebook`, which was read from `path`, with those of a new run."""
    client = LocalClient(notebook, timeout=CELL_TIMEOUT, coalesce_streams=True)
    try:
        client.execute(cwd=str(path.parent), env=environment)
    except CellExecutionError as error:
        raise Error(f"A cell of {path} raised {error.ename}: {error.evalue}") from error
    except (CellTimeoutError, DeadKernelError) as error:
        raise Error(f"{path} did not run to its end: {error}") from error
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            # A widget ends with its kernel. The saved copy of its picture remains.
            output.get("data", {}).pop(WIDGET_MIME_TYPE, None)
