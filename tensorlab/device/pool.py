"""Reuse released memory objects, because creating one takes longer than filling it."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import pyopencl as cl
import pyopencl.tools

MAX_IDLE_COUNT = 32


class ImageObjects(NamedTuple):
    image: cl.Image
    buffer: cl.Buffer | None  # The memory of a 1D image.
    nbytes: int


class Pool:
    """Holds at most `max_bytes` and MAX_IDLE_COUNT idle objects; past either, it frees them all."""

    def __init__(self, queue: cl.CommandQueue, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        allocator = pyopencl.tools.ImmediateAllocator(queue)
        self._buffers = pyopencl.tools.MemoryPool(allocator, leading_bits_in_bin_id=8)
        self._images: dict[Hashable, ImageObjects] = {}  # pyopencl pools only buffers.

    @property
    def nbytes(self) -> int:
        """The size of the idle objects."""
        image_bytes = sum(objects.nbytes for objects in list(self._images.values()))
        return image_bytes + self._buffers.managed_bytes - self._buffers.active_bytes

    def allocate_buffer(self, nbytes: int) -> Any:
        """Return a buffer that goes back to the pool when its last reference is dropped."""
        return self._buffers.allocate(nbytes)

    def acquire_image(self, key: Hashable) -> ImageObjects | None:
        return self._images.pop(key, None)

    def release_image(self, key: Hashable, objects: ImageObjects) -> None:
        self._images[key] = objects

    def enforce_limits(self) -> None:
        idle_count = self._buffers.held_blocks + len(self._images)
        if idle_count > MAX_IDLE_COUNT or self.nbytes > self.max_bytes:
            self.clear()

    def clear(self) -> None:
        """Free every idle object."""
        self._buffers.free_held()
        self._images.clear()
