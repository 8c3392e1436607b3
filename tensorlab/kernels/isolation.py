"""Run a kernel in the worker process, on copies of its tensors.

`Operation.check` always does. A direct call does if the kernel could crash, which would take the
caller's variables with it, or if it prints, since a driver writes past a notebook's `sys.stdout`.
"""

import contextlib
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from ..device.discovery import devices
from ..device.environment import Environment, shared_environment
from ..device.tensor import Tensor
from ..errors import Error
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from .analysis import analyze_kernel
from .definition import KernelDefinition
from .guards import MAX_PRINT_COUNT
from .request import KernelRequest
from .runner import get_runner
from .worker import Worker, WorkerCrash, WorkerFailure

# The loop guard enforces an operation's own timeout. The worker is killed this much later.
COMPILE_TIMEOUT = 60

_worker = Worker()  # Shared, since starting a process and a driver takes about a second.
_worker_lock = threading.Lock()


class TensorData(NamedTuple):
    descriptor: TensorDescriptor
    raw: Array | None  # None for a new output.


class WorkerResult(NamedTuple):
    outputs: list[Array]  # The memory of each tensor after the inputs.
    printed: str
    error: Error | None


def needs_isolation(definition: KernelDefinition) -> bool:
    analysis = analyze_kernel(definition.body, definition.preamble)
    return (analysis.can_crash or analysis.uses_printf) and not definition.is_trusted


def run_safely(request: KernelRequest, tensors: Sequence[Tensor], parameter_data: bytes) -> None:
    """Run `request` to its end, in this process unless it needs isolation."""
    env = tensors[0].env
    if not needs_isolation(request.definition):
        _run_in_process(request, tensors, parameter_data)
        return
    new_outputs = range(request.input_count, len(request.descriptors))
    data = [
        TensorData(
            tensor.descriptor,
            None if request.zeroes_unwritten and index in new_outputs else tensor.raw(),
        )
        for index, tensor in enumerate(tensors)
    ]
    result = run_in_worker(request, data, parameter_data, env)
    print(result.printed, end="")
    if result.error:
        raise result.error
    with env.lock_and_synchronize():
        for tensor, raw in zip(tensors[request.input_count :], result.outputs, strict=True):
            tensor.memory.write(raw)


def run_in_worker(
    request: KernelRequest, data: Sequence[TensorData], parameter_data: bytes, env: Environment
) -> WorkerResult:
    """Return the result of one run. A crash or a timeout is its `error`."""
    definition = request.definition
    timeout = definition.timeout + COMPILE_TIMEOUT
    arguments = request, data, parameter_data, devices().index(env.device)
    result: WorkerResult
    with _worker_lock:
        try:
            if _worker.is_running:
                # An earlier kernel may have corrupted this process, so only a new one is proof.
                with contextlib.suppress(WorkerCrash):
                    result = _worker.call(timeout, _run_request, *arguments)
            if not _worker.is_running:
                result = _worker.call(timeout, _run_request, *arguments)
        except WorkerFailure as failure:
            return WorkerResult([], "", Error(f"The kernel {failure}"))
        if result.error and analyze_kernel(definition.body, definition.preamble).can_crash:
            _worker.kill()  # After an invalid access, a GPU's context refuses all further work.
    return result


def _run_in_process(
    request: KernelRequest, tensors: Sequence[Tensor], parameter_data: bytes
) -> None:
    env = tensors[0].env
    with env.lock_and_synchronize():
        get_runner(request, env).enqueue(tensors, parameter_data)


def _run_request(
    request: KernelRequest, data: Sequence[TensorData], parameter_data: bytes, device_index: int
) -> WorkerResult:
    """The worker's side."""
    env = shared_environment(devices()[device_index])
    outputs, error = [], None
    with _capture_standard_output() as output_file:
        try:
            tensors = [
                Tensor.allocate(descriptor, env) if raw is None else Tensor(descriptor, raw, env)
                for descriptor, raw in data
            ]
            _run_in_process(request, tensors, parameter_data)
            outputs = [tensor.raw() for tensor in tensors[request.input_count :]]
        except Error as caught:
            error = caught
        output_file.seek(0)
        printed = output_file.read().decode(errors="replace")
    if printed.count("\n") >= MAX_PRINT_COUNT:
        printed += f"(Only the first {MAX_PRINT_COUNT:,} calls of printf are shown.)\n"
    return WorkerResult(outputs, printed, error)


@contextlib.contextmanager
def _capture_standard_output() -> Iterator[IO[bytes]]:
    """Redirect file descriptor 1, to which a driver writes, to a temporary file."""
    original = os.dup(1)
    with tempfile.TemporaryFile() as output_file:
        os.dup2(output_file.fileno(), 1)
        try:
            yield output_file
        finally:
            os.dup2(original, 1)
            os.close(original)
