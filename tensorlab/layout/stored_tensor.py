"""A descriptor together with its memory, wherever that memory is."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from ..display import Displayable
from ..errors import Error
from .axes import Shape
from .catalog import PLAIN
from .chunking import Chunk, map_in_parallel, split_into_chunks
from .descriptor import TensorDescriptor
from .dtypes import Array, DType, as_array
from .packing import coerce_raw, unpack

COPY_CHUNK_SIZE = 1 << 20


class StoredTensor(Displayable, ABC):
    """What validation and pictures need from a tensor. `tl.Tensor` implements it on a device."""

    descriptor: TensorDescriptor
    filled_border: Shape = (0, 0, 0, 0)  # The part of the border that `fill_border` has written.

    @abstractmethod
    def raw(self) -> Array:
        """Return the contents of memory, in the form of `tl.pack`."""

    @abstractmethod
    def download(self) -> Array:
        """Return the elements as a new NumPy array."""

    @abstractmethod
    def read_offsets(self, offsets: Array) -> Array:
        """Return `self.raw()[offsets]`, transferring only those values."""

    @abstractmethod
    def snapshot(self) -> Self:
        """Return a tensor with the current contents, which later writes do not affect."""

    @property
    def shape(self) -> Shape:
        return self.descriptor.shape

    @property
    def dtype(self) -> DType:
        return self.descriptor.dtype

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise Error("A stored tensor becomes an array only by a copy. Remove `copy=False`.")
        return np.asarray(self.download(), dtype)

    def __repr__(self) -> str:
        return repr(self.descriptor).replace("TensorDescriptor", type(self).__name__, 1)


class HostTensor(StoredTensor):
    """A read-only copy of `memory`, which is in storage order."""

    def __init__(self, descriptor: TensorDescriptor, memory: object) -> None:
        self.descriptor = descriptor
        self._memory = copy_read_only(coerce_raw(memory, descriptor))

    def raw(self) -> Array:
        return self._memory

    def download(self) -> Array:
        return unpack(self._memory, self.descriptor)

    def read_offsets(self, offsets: Array) -> Array:
        return self._memory[offsets]

    def snapshot(self) -> Self:
        return self


def as_stored_tensor(data: object, layout: str | None = None) -> StoredTensor:
    """Return `data` if it is a stored tensor, or else a copy of it with the axes `layout`."""
    if isinstance(data, StoredTensor):
        return data
    array = np.atleast_1d(as_array(data))
    return HostTensor(TensorDescriptor(array.shape, array.dtype, PLAIN, layout), array)


def remove_broadcasting(array: Array) -> Array:
    """Return a view in which each axis that only repeats one value has size 1."""
    return array[(..., *(slice(None) if stride else slice(1) for stride in array.strides))]


def copy_read_only(array: Array) -> Array:
    """Return a copy that cannot change, in native byte order. A broadcast view stays one."""
    source = remove_broadcasting(array)
    copy = np.empty(source.shape, source.dtype.newbyteorder("="))

    def copy_chunk(chunk: Chunk) -> None:
        copy[chunk] = source[chunk]

    map_in_parallel(copy_chunk, split_into_chunks(source.shape, COPY_CHUNK_SIZE))
    copy.flags.writeable = False
    return copy if copy.shape == array.shape else np.broadcast_to(copy, array.shape)
