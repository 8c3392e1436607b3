"""Move bytes between NumPy arrays and buffers."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pyopencl as cl

from ..layout.dtypes import Array
from .environment import Environment
from .optimized import pinned
from .optimized.mapping import wrap_array


def write_buffer(env: Environment, buffer: Any, array: Array) -> None:
    """Copy the contiguous `array` to the start of `buffer`."""
    if pinned.is_faster(env, array.nbytes):
        pinned.write_buffer(env, buffer, array)
    else:
        cl.enqueue_copy(env.queue, buffer, array)


def read_buffer(env: Environment, buffer: Any, array: Array) -> None:
    """Fill the contiguous `array` from the start of `buffer`, after the enqueued work is done."""
    if pinned.is_faster(env, array.nbytes):
        pinned.read_buffer(env, buffer, array)
    else:
        cl.enqueue_copy(env.queue, array, buffer)


@contextlib.contextmanager
def expose_array(env: Environment, array: Array, *, write: bool = False) -> Iterator[Any]:
    """Yield a buffer through which kernels read `array`, or overwrite it if `write`."""
    if not env.info.is_gpu:
        with wrap_array(env, array, write) as buffer:
            yield buffer
        return
    buffer = env.pool.allocate_buffer(array.nbytes)
    if not write:
        write_buffer(env, buffer, array)
    yield buffer
    if write:
        read_buffer(env, buffer, array)
