"""Call a learner's function once. This module runs in the worker process."""

import contextlib
import inspect
import itertools
import pickle
import pkgutil
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, KeysView, Sequence, ValuesView
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from ..layout.stored_tensor import StoredTensor
from ..validation.report import Report

MAX_RESULT_SIZE = 1 << 20
MAX_TRACEBACK_DEPTH = 3
LIBRARY_PATH_PREFIXES = (
    str(Path(__file__).parents[1]),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(np.__file__).parent),
    "<frozen ",
    "numpy/",  # Cython modules have relative file names.
)


class SourceLocation(NamedTuple):
    filename: str
    line_number: int
    function_name: str


@dataclass(frozen=True)
class CallResult:
    """The return value, or else the exception and the learner's frames that led to it."""

    value: Any = None
    exception_text: str = ""
    locations: Sequence[SourceLocation] = ()
    forbidden_call: str = ""


def load_answer(pickled_answer: bytes) -> None:
    """Import the modules that the answer refers to."""
    pickle.loads(pickled_answer)


def call_answer(
    pickled_answer: bytes, case: tuple[Any, ...], forbidden: Sequence[str]
) -> CallResult:
    """Call the answer on `case`. It is unpickled for each call, so it keeps no state."""
    answer = pickle.loads(pickled_answer)
    try:
        with _record_forbidden_calls(forbidden) as forbidden_calls:
            value = answer(*case)
            if isinstance(value, Iterator):
                value = normalize_result(value)  # A generator's body runs only now.
        value = normalize_result(value)
    except BaseException as exception:  # Includes SystemExit from a call to exit().
        return CallResult(
            exception_text=traceback.format_exception_only(exception)[-1].strip(),
            locations=_list_learner_locations(exception),
        )
    if forbidden_calls:
        return CallResult(forbidden_call=forbidden_calls[0])
    return CallResult(value)


def normalize_result(value: Any) -> Any:
    """Convert lazy values and device objects to plain data that can be pickled and compared."""
    if isinstance(value, KeysView):
        value = set(value)
    elif isinstance(value, Iterator | ValuesView | range):
        value = list(itertools.islice(value, MAX_RESULT_SIZE + 1))
    elif isinstance(value, StoredTensor):
        value = value.download()
    elif isinstance(value, Report):
        value = value.passed
    size = len(value) if isinstance(value, list | tuple) else getattr(value, "size", 0)
    if isinstance(size, int) and size > MAX_RESULT_SIZE:
        raise ValueError(f"the result has more than {MAX_RESULT_SIZE:,} values, far too many")
    return value


def _list_learner_locations(exception: BaseException) -> list[SourceLocation]:
    locations = [
        SourceLocation(frame.f_code.co_filename, line_number, frame.f_code.co_name)
        for frame, line_number in traceback.walk_tb(exception.__traceback__)
        if not frame.f_code.co_filename.startswith(LIBRARY_PATH_PREFIXES)
    ]
    return locations[-MAX_TRACEBACK_DEPTH:]


def resolve_forbidden(name: str) -> str | CodeType | Callable[..., Any]:
    """Return what identifies calls to `name`: a package's name, Python code or a C function."""
    target = inspect.unwrap(pkgutil.resolve_name(name))
    if inspect.ismodule(target):
        return name
    if inspect.isfunction(target):
        return target.__code__
    if inspect.isbuiltin(target) and target is pkgutil.resolve_name(name):
        return target
    raise ValueError(f"calls to a {type(target).__name__} cannot be detected")


@contextlib.contextmanager
def _record_forbidden_calls(forbidden: Sequence[str]) -> Iterator[list[str]]:
    """Profile the block, so that a forbidden function is found under any alias."""
    names_by_target = {resolve_forbidden(name): name for name in forbidden}
    packages = tuple(f"{target}." for target in names_by_target if isinstance(target, str))
    calls: list[str] = []

    def on_event(frame: FrameType, event: str, argument: Any) -> None:
        if calls:
            return
        if event == "c_call":
            calls.extend(name for target, name in names_by_target.items() if target is argument)
        elif event == "call" and frame.f_code in names_by_target:
            calls.append(names_by_target[frame.f_code])
        elif event == "call":
            module = _get_module_name(frame)
            if f"{module}.".startswith(packages) and module != __name__ and not _is_import(frame):
                calls.append(f"{module.partition('.')[0]}'s {frame.f_code.co_qualname}")

    previous_profiler = sys.getprofile()
    if forbidden:
        sys.setprofile(on_event)
    try:
        yield calls
    finally:
        sys.setprofile(previous_profiler)


def _get_module_name(frame: FrameType) -> str:
    """Return the module whose file holds the running code, or "" for a cell or a doctest."""
    is_in_file = frame.f_code.co_filename == frame.f_globals.get("__file__")
    return frame.f_globals.get("__name__", "") if is_in_file else ""


def _is_import(frame: FrameType) -> bool:
    """Return whether `frame` runs on behalf of a module that the answer is importing."""
    for caller, _ in traceback.walk_stack(frame):
        if caller.f_code is call_answer.__code__:
            return False
        if caller.f_code.co_name == "<module>":
            return True
    return False
