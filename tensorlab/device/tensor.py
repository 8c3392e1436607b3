"""A tensor in device memory."""

import weakref
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ..comparison.comparison import ComparableTensor, Comparison
from ..errors import Error
from ..layout.axes import parse_sides
from ..layout.catalog import get_storage
from ..layout.descriptor import TensorDescriptor, get_cached_descriptor
from ..layout.dtypes import Array, as_array, parse_dtype
from ..layout.packing import coerce_array, coerce_raw, include_border
from ..layout.storage import Storage
from .compare import can_compare, compare_on_device
from .compiler import render_template
from .copy import enqueue_copy
from .environment import Environment, shared_environment
from .memory import Memory
from .region import get_bits_type
from .transfers import expose_array


class Tensor(ComparableTensor):
    """A tensor that owns a real OpenCL buffer or image. `tl.upload` is the usual way to get one.

    The constructor takes values that are in storage order already, padding included.

    >>> d = tl.TensorDescriptor((2, 3), "int8", "texture_2d")
    >>> t = tl.Tensor(d, raw=[1, 2, 3, 99, 4, 5, 6, 99])
    >>> t.download().tolist()
    [[1, 2, 3], [4, 5, 6]]
    >>> t.to("nchw").raw().tolist()
    [1, 4, 2, 5, 3, 6]
    """

    memory: Memory
    _is_snapshot = False
    _snapshot: "weakref.ref[Self] | None" = None

    def __init__(
        self, descriptor: TensorDescriptor, raw: object, env: Environment | None = None
    ) -> None:
        values = coerce_raw(raw, descriptor)
        self.descriptor = descriptor
        self.memory = Tensor.allocate(descriptor, shared_environment(env)).memory
        with self.env.lock_and_synchronize():
            self.memory.write(values)

    @classmethod
    def allocate(cls, descriptor: TensorDescriptor, env: Environment) -> Self:
        """Return a tensor with uninitialized memory, for a kernel to overwrite."""
        env.require(descriptor)
        with env.lock_and_synchronize():
            return cls.wrap(Memory(env, descriptor))

    @classmethod
    def wrap(cls, memory: Memory) -> Self:
        """Return a tensor that owns `memory`."""
        tensor = cls.__new__(cls)
        tensor.descriptor = memory.descriptor
        tensor.memory = memory
        return tensor

    @property
    def env(self) -> Environment:
        return self.memory.env

    def write(self, array: object) -> None:
        """Replace the contents with `array`, and set all padding to zero."""
        with self.env.lock_and_synchronize():
            values = np.require(coerce_array(array, self.descriptor), requirements=["ALIGNED"])
            self.prepare_write()
            with expose_array(self.env, values) as buffer:
                enqueue_copy(Memory(self.env, self.descriptor.plain, buffer), self.memory)
            self.filled_border = Tensor.filled_border

    def download(self) -> Array:
        """Return a new NumPy array with the shape that was uploaded."""
        with self.env.lock_and_synchronize():
            values = np.empty(self.shape, self.descriptor.stored_dtype)
            with expose_array(self.env, values, write=True) as buffer:
                enqueue_copy(self.memory, Memory(self.env, self.descriptor.plain, buffer))
        return values.astype(self.dtype, copy=False)

    def raw(self) -> Array:
        """Return what device memory holds, in the form of `tl.pack`."""
        with self.env.lock_and_synchronize():
            return self.memory.read()

    def read_offsets(self, offsets: Array) -> Array:
        """Return `self.raw()[offsets]`, transferring only those values."""
        offsets = np.asarray(offsets)
        values = np.empty(offsets.shape, self.descriptor.stored_dtype)
        if not offsets.size:
            return values
        if offsets.min() < 0 or offsets.max() >= self.descriptor.scalar_count:
            raise Error(
                f"`offsets` must be from 0 to {self.descriptor.scalar_count - 1}; "
                f"got {offsets.min()} to {offsets.max()}."
            )
        source = render_template("read_offsets.cl", bits_type=get_bits_type(self.dtype))
        with (
            self.env.lock_and_synchronize(),
            self.memory.as_buffer(read=True, write=False) as buffer,
            expose_array(self.env, np.ascontiguousarray(offsets, np.int32)) as offsets_buffer,
            expose_array(self.env, values.reshape(-1), write=True) as values_buffer,
        ):
            arguments = [buffer, offsets_buffer, values_buffer, np.uint32(offsets.size)]
            self.env.enqueue_linear(source, arguments, offsets.size)
        return values

    def to(self, storage: str | Storage) -> "Tensor":
        """Return a copy in another storage, made on the device, with the same border."""
        with self.env.lock_and_synchronize():
            copy = Tensor.allocate(self.descriptor.stored_as(storage), self.env)
            source, target = self.memory, copy.memory
            if any(self.descriptor.padding):
                source = source.view(include_border(self.descriptor))
                target = target.view(include_border(copy.descriptor))
            enqueue_copy(source, target)
            copy.filled_border = self.filled_border
        return copy

    def snapshot(self) -> Self:
        """Return a read-only tensor that shares this memory until this tensor is next written."""
        if self._is_snapshot:
            return self
        snapshot = self._snapshot() if self._snapshot else None
        if snapshot is None:
            snapshot = self.wrap(self.memory)
            snapshot.filled_border = self.filled_border
            snapshot._is_snapshot = True
            self._snapshot = weakref.ref(snapshot)
        return snapshot

    def prepare_write(self) -> None:
        """Give a live snapshot its own copy. Call this, under the lock, before writing in place."""
        if self._is_snapshot:
            raise Error("This tensor is a read-only snapshot. Copy it with `.to(storage)` first.")
        if snapshot := self._snapshot and self._snapshot():
            snapshot.memory = self.memory.clone()
        self._snapshot = None

    def compare_in_place(self, comparison: Comparison) -> Comparison | None:
        other = comparison.expected_source
        is_on_device = isinstance(other, Tensor) and other.env is self.env
        if is_on_device and can_compare(self.env.info, self.dtype, other.dtype):
            return compare_on_device(comparison)
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.descriptor, self.raw()), {"filled_border": self.filled_border}


def upload(
    array: object,
    storage: str | Storage = "buffer",
    *,
    dtype: DTypeLike | None = None,
    layout: str | None = None,
    padding: int | Sequence[int] = 0,
    env: Environment | None = None,
) -> Tensor:
    """Copy an array, whose axes `layout` names, into device memory in the given storage.

    >>> t = tl.upload([[1, 2, 3], [4, 5, 6]], "texture_2d", dtype="int8")
    >>> t.raw()
    array([1, 2, 3, 0, 4, 5, 6, 0], dtype=int8)
    >>> tl.upload([[1, 2, 3], [4, 5, 6]], dtype="int8", layout="CW").raw()
    array([1, 4, 0, 0, 2, 5, 0, 0, 3, 6, 0, 0], dtype=int8)
    """
    if layout is None and isinstance(array, Tensor):
        layout = array.descriptor.layout
    values = as_array(array)
    descriptor = get_cached_descriptor(
        values.shape,
        parse_dtype(values.dtype if dtype is None else dtype),
        get_storage(storage),
        None if layout is None else str(layout),
        parse_sides("padding", padding),
    )
    env = shared_environment(env)
    with env.lock_and_synchronize():
        tensor = Tensor.allocate(descriptor, env)
        tensor.write(values)
    return tensor
