"""Large transfers to and from a GPU, in chunks through page-locked memory, on several threads.

A driver copies ordinary memory through one such buffer on one thread, far below the bus's speed.
"""

import os
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
import pyopencl as cl

from ...layout.dtypes import Array
from ...layout.index_map import ceil_div, round_up
from ..environment import Environment

MIN_TRANSFER_BYTES = 4 << 20
MAX_CHUNK_BYTES = 8 << 20
PAGE_BYTES = 4096
THREAD_COUNT = min(os.cpu_count() or 1, 12)


class Channel:
    """One thread's queue and page-locked array."""

    def __init__(self, context: cl.Context) -> None:
        self.queue = cl.CommandQueue(context)
        self._buffer = cl.Buffer(context, cl.mem_flags.ALLOC_HOST_PTR, MAX_CHUNK_BYTES)
        flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
        self.pinned, _ = cl.enqueue_map_buffer(
            self.queue, self._buffer, flags, 0, (MAX_CHUNK_BYTES,), np.dtype(np.uint8)
        )

    def write(self, buffer: Any, offset: int, chunk: Array) -> None:
        staging = self.pinned[: chunk.size]
        np.copyto(staging, chunk)
        cl.enqueue_copy(self.queue, buffer, staging, dst_offset=offset)

    def read(self, buffer: Any, offset: int, chunk: Array) -> None:
        staging = self.pinned[: chunk.size]
        cl.enqueue_copy(self.queue, staging, buffer, src_offset=offset)
        np.copyto(chunk, staging)


_executor = ThreadPoolExecutor(THREAD_COUNT, "tensorlab-transfer")
_channels = weakref.WeakKeyDictionary[Environment, list[Channel]]()


def is_faster(env: Environment, nbytes: int) -> bool:
    return env.info.is_gpu and nbytes >= MIN_TRANSFER_BYTES


def write_buffer(env: Environment, buffer: Any, array: Array) -> None:
    _transfer(env, Channel.write, buffer, array)


def read_buffer(env: Environment, buffer: Any, array: Array) -> None:
    _transfer(env, Channel.read, buffer, array)


def _transfer(
    env: Environment, move: Callable[[Channel, Any, int, Array], None], buffer: Any, array: Array
) -> None:
    if env not in _channels:
        _channels[env] = [Channel(env.context) for _ in range(THREAD_COUNT)]
    data = array.reshape(-1).view(np.uint8)
    part_bytes = round_up(ceil_div(data.size, THREAD_COUNT), PAGE_BYTES)

    def move_part(channel: Channel, start: int) -> None:
        stop = min(start + part_bytes, data.size)
        for offset in range(start, stop, MAX_CHUNK_BYTES):
            move(channel, buffer, offset, data[offset : min(offset + MAX_CHUNK_BYTES, stop)])

    env.queue.finish()  # The channels' queues are not ordered with this one.
    parts = zip(_channels[env], range(0, data.size, part_bytes), strict=False)
    futures = [_executor.submit(move_part, channel, start) for channel, start in parts]
    try:
        for future in futures:
            future.result()
    finally:
        wait(futures)  # After an interrupt, no thread may write a buffer that is back in the pool.
