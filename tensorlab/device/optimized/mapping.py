"""A CPU device shares the host's memory, so arrays and images need not be copied into buffers."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl

from ...layout.descriptor import TensorDescriptor
from ...layout.dtypes import Array
from ..environment import Environment

BYTE = np.dtype(np.uint8)


@contextlib.contextmanager
def wrap_array(env: Environment, array: Array, write: bool) -> Iterator[cl.Buffer]:
    """Yield a buffer that is the memory of `array`."""
    try:
        with _wrap_memory(env, array, write) as buffer:
            yield buffer
    finally:
        env.queue.finish()  # The array may be freed once this returns.


@contextlib.contextmanager
def _wrap_memory(env: Environment, array: Array, write: bool) -> Iterator[cl.Buffer]:
    access = cl.mem_flags.READ_WRITE if write else cl.mem_flags.READ_ONLY
    buffer = cl.Buffer(env.context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=array)
    yield buffer
    if write:  # Only a map guarantees that the host sees what a kernel wrote.
        mapped, _ = cl.enqueue_map_buffer(
            env.queue, buffer, cl.map_flags.READ, 0, (array.nbytes,), BYTE, is_blocking=False
        )
        mapped.base.release(env.queue)


@contextlib.contextmanager
def map_image(
    env: Environment, image: Any, descriptor: TensorDescriptor, write: bool
) -> Iterator[cl.Buffer | None]:
    """Yield a buffer that is the memory of `image`, or None if the image must be copied."""
    if env.info.is_gpu:
        yield None
        return
    _, height, depth = region = (*descriptor.extent, 1)[:3]
    flags = cl.map_flags.READ | cl.map_flags.WRITE if write else cl.map_flags.READ
    mapped: Any
    mapped, _, row_pitch, slice_pitch = cl.enqueue_map_image(
        env.queue, image, flags, (0, 0, 0), region, (descriptor.nbytes,), BYTE
    )
    is_dense = descriptor.nbytes == row_pitch * height * depth >= slice_pitch * depth
    if not is_dense:
        mapped.base.release(env.queue)
        yield None
        return
    try:
        with _wrap_memory(env, mapped, write) as buffer:
            yield buffer
    finally:
        mapped.base.release(env.queue)  # It follows the kernel in the queue, so no wait is needed.
