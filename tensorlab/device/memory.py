"""The OpenCL objects behind one tensor, and bit-exact copies into and out of them."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from .environment import Environment, Event
from .images import create_image
from .optimized.mapping import map_image
from .pool import ImageObjects
from .transfers import read_buffer, write_buffer


class Memory:
    """A buffer, an image, or a 1D image over a buffer. It returns to the pool when dropped.

    Given `buffer` or `image`, it is a view of them. Use it inside `lock_and_synchronize`.
    """

    def __init__(
        self,
        env: Environment,
        descriptor: TensorDescriptor,
        buffer: Any = None,
        image: Any = None,
    ) -> None:
        self.env = env
        self.descriptor = descriptor
        self.buffer = buffer
        self.image = image
        self._is_view = buffer is not None or image is not None
        if self._is_view:
            return
        if not descriptor.storage_spec.is_image:
            self.buffer = env.pool.allocate_buffer(descriptor.nbytes)
        elif objects := env.pool.acquire_image(self._get_pool_key()):
            self.image, self.buffer, _ = objects
        else:
            if len(descriptor.extent) == 1:
                self.buffer = cl.Buffer(env.context, cl.mem_flags.READ_WRITE, descriptor.nbytes)
            self.image = create_image(env.context, descriptor, self.buffer)

    def __del__(self) -> None:
        if self._is_view:
            return
        if self.image:
            objects = ImageObjects(self.image, self.buffer, self.descriptor.nbytes)
            self.env.pool.release_image(self._get_pool_key(), objects)
        self.buffer = None
        self.env.pool.enforce_limits()

    def _get_pool_key(self) -> tuple[Any, ...]:
        descriptor = self.descriptor
        return descriptor.storage_spec.memory, descriptor.extent, descriptor.lanes, descriptor.dtype

    def view(self, descriptor: TensorDescriptor) -> "Memory":
        """Return the same objects under another descriptor of the same extent."""
        return Memory(self.env, descriptor, self.buffer, self.image)

    def read(self) -> Array:
        """Return the contents, in storage order."""
        raw = np.empty(self.descriptor.scalar_count, self.descriptor.stored_dtype)
        with self.as_buffer(read=True, write=False) as buffer:
            read_buffer(self.env, buffer, raw)
        return raw

    def write(self, raw: Array) -> None:
        """Replace the contents with `raw`, which is contiguous and in storage order."""
        with self.as_buffer(read=False, write=True) as buffer:
            write_buffer(self.env, buffer, raw)

    def clear(self) -> None:
        if self.buffer is None and self.env.info.is_gpu:
            color, extent = np.zeros(4, np.int32), self.descriptor.extent
            cl.enqueue_fill_image(self.env.queue, self.image, color, (0, 0, 0), extent)
            return
        nbytes = self.descriptor.nbytes
        pattern = np.zeros(math.gcd(nbytes, 4), np.uint8)
        with self.as_buffer(read=False, write=True) as buffer:
            cl.enqueue_fill_buffer(self.env.queue, buffer, pattern, 0, nbytes)

    def clone(self) -> "Memory":
        """Return new memory with the same bytes, padding included."""
        clone = Memory(self.env, self.descriptor)
        with (
            self.as_buffer(read=True, write=False) as source,
            clone.as_buffer(read=False, write=True) as target,
        ):
            copy_buffer(self.env, source, target, self.descriptor.nbytes)
        return clone

    def as_buffer(self, *, read: bool, write: bool) -> contextlib.AbstractContextManager[Any]:
        """Expose these bytes as a buffer. That is how bits reach an image unconverted."""
        if self.buffer is not None:
            return contextlib.nullcontext(self.buffer)
        return self._expose_image(read, write)

    @contextlib.contextmanager
    def _expose_image(self, read: bool, write: bool) -> Iterator[Any]:
        env, descriptor = self.env, self.descriptor
        with map_image(env, self.image, descriptor, write) as mapped_buffer:
            if mapped_buffer is not None:
                yield mapped_buffer
                return
        staging = env.pool.allocate_buffer(descriptor.nbytes)
        box: Any = {"offset": 0, "origin": (0, 0, 0), "region": (*descriptor.extent, 1)[:3]}
        if read:
            cl.enqueue_copy(env.queue, staging, self.image, **box)
        yield staging
        if write:
            cl.enqueue_copy(env.queue, self.image, staging, **box)


def copy_buffer(env: Environment, source: Any, target: Any, nbytes: int) -> Event:
    return cl.enqueue_copy(env.queue, target, source, byte_count=nbytes)


class BufferPair(NamedTuple):
    source: Any
    target: Any


@contextlib.contextmanager
def expose_for_copy(source: Memory, target: Memory, is_partial: bool) -> Iterator[BufferPair]:
    """Yield both memories as buffers. Unless `is_partial`, the target's padding is zero."""
    with (
        source.as_buffer(read=True, write=False) as source_buffer,
        target.as_buffer(read=is_partial, write=True) as target_buffer,
    ):
        if target.descriptor.waste and not is_partial:
            Memory(target.env, target.descriptor, target_buffer).clear()
        yield BufferPair(source_buffer, target_buffer)
