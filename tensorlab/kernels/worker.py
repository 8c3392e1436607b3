"""Run untested code in a child process, which can crash or be killed without harm to the caller."""

import contextlib
import io
import os
import pickle
import threading
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import cloudpickle
import loky
import psutil

from ..errors import Error

START_TIMEOUT = 60
MAX_PRINTED_LENGTH = 600
CHILD_ENVIRONMENT = {
    "PYTHONUNBUFFERED": "1",  # Also unbuffers C's stdout, for a kernel's printf.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # loky would restart a child that loads a compiler.
}


class WorkerFailure(Exception):
    """A call did not return. The message completes a sentence such as "The kernel ..."."""

    def __init__(self, message: str, error: Error | None = None) -> None:
        super().__init__(message)
        self.error = error  # Set if the call raised a tl.Error.


class WorkerCrash(WorkerFailure):
    """The child process died during a call."""


class Worker:
    """A child process that starts at the first call, and again after a crash or a timeout.

    >>> with Worker() as worker:
    ...     worker.call(10, divmod, 7, 2)
    (3, 1)
    """

    def __init__(self) -> None:
        self.printed = ""  # The start of what the last call wrote to sys.stdout.
        self._executor: loky.ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.kill()

    @property
    def is_running(self) -> bool:
        return self._executor is not None

    def kill(self) -> None:
        """End the child process, whatever it is running."""
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(kill_workers=True)

    def call(self, timeout: float, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(*arguments)`, or raise WorkerFailure within `timeout` seconds."""
        self.printed = ""
        try:
            request = cloudpickle.dumps((function, arguments))
        except (TypeError, pickle.PicklingError) as error:
            raise WorkerFailure(f"uses an object that cannot be pickled: {error}.") from None
        try:
            future = self._get_executor().submit(_execute_request, request)
            reply: _Reply = future.result(min(timeout, threading.TIMEOUT_MAX))
        except TimeoutError:
            self.kill()
            raise WorkerFailure(
                f"did not finish in {timeout:g} s. Look for a loop that never ends."
            ) from None
        except loky.BrokenProcessPool:
            self.kill()
            raise WorkerCrash(
                "crashed its process. Look for a stray pointer or array index."
            ) from None
        except BaseException:  # Such as KeyboardInterrupt.
            self.kill()
            raise
        self.printed = reply.printed
        if reply.exception_text:
            raise WorkerFailure(f"raised {reply.exception_text}", reply.error)
        return pickle.loads(reply.pickled_result)

    def _get_executor(self) -> loky.ProcessPoolExecutor:
        if self._executor is None:
            self._executor = loky.ProcessPoolExecutor(
                max_workers=1,
                initializer=_initialize_child,
                initargs=(os.getpid(),),
                env=CHILD_ENVIRONMENT,
            )
            self._executor.submit(int).result(START_TIMEOUT)  # Not part of the caller's timeout.
        return self._executor


class _Reply(NamedTuple):
    printed: str
    pickled_result: bytes = b""
    exception_text: str = ""
    error: Error | None = None


class _BoundedOutput(io.StringIO):
    """Discards text beyond MAX_PRINTED_LENGTH, since an endless loop may print."""

    def write(self, text: str) -> int:
        super().write(text[: max(MAX_PRINTED_LENGTH - self.tell(), 0)])
        return len(text)


def _initialize_child(parent_pid: int) -> None:
    """Detach from the terminal, and exit with the parent even during an endless call."""
    null_device = os.open(os.devnull, os.O_RDWR)
    for file_descriptor in 0, 1, 2:
        os.dup2(null_device, file_descriptor)

    def exit_with_parent() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.status() != psutil.STATUS_ZOMBIE:
                with contextlib.suppress(psutil.TimeoutExpired):
                    parent.wait(timeout=1)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def _execute_request(request: bytes) -> _Reply:
    with contextlib.redirect_stdout(_BoundedOutput()) as output:
        try:
            function, arguments = pickle.loads(request)
            pickled_result = cloudpickle.dumps(function(*arguments))
        except BaseException as error:  # SystemExit is a failure of the call too.
            return _Reply(
                output.getvalue(),
                exception_text=traceback.format_exception_only(error)[-1].strip(),
                error=error if isinstance(error, Error) else None,
            )
    return _Reply(output.getvalue(), pickled_result)
