"""Faults in how a tensor is laid out in flat memory."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...errors import Error, parse_choice
from ...layout.axes import Shape
from ...layout.catalog import PLAIN, STORAGES, get_storage
from ...layout.descriptor import TensorDescriptor
from ...layout.dtypes import Array
from ...layout.index_map import ceil_div
from ...layout.storage import Storage
from ..program import Program
from ..tensor_info import TensorInfo
from .base import IndexFault, require_range


def get_descriptor(info: TensorInfo, storage: str, itemsize: int | None) -> TensorDescriptor:
    return _create_descriptor(info, get_storage(storage), itemsize or info.dtype.itemsize)


@functools.lru_cache(512)
def _create_descriptor(info: TensorInfo, storage: Storage, itemsize: int) -> TensorDescriptor:
    # Only alignment depends on the item size, and textures refuse 8-byte items.
    dtype = f"u{itemsize}" if storage.align else "u1"
    return TensorDescriptor(info.shape, dtype, storage, info.layout)


def compute_storage_offsets(descriptor: TensorDescriptor, offsets: Any, info: TensorInfo) -> Any:
    """Convert offsets in the plain array to offsets in the memory of `descriptor`."""
    index = info.compute_indices(offsets)
    return descriptor.index_map.compute_offsets(index) if index else offsets


def compute_plain_offsets(descriptor: TensorDescriptor, offsets: Any, info: TensorInfo) -> Any:
    """Convert offsets in the memory of `descriptor` to the plain array's, with -1 for padding."""
    index, is_element = descriptor.compute_indices(offsets)
    plain = sum(index[axis] * info.get_step(axis) for axis in info.axes)
    return np.where(is_element & (offsets >= 0) & (offsets < descriptor.scalar_count), plain, -1)


def group_storages(info: TensorInfo, itemsize: int, names: list[str]) -> list[list[str]]:
    """Group the storages that hold this tensor at equal offsets, omitting plain C order."""
    return _group_storages(info, itemsize, tuple(map(get_storage, names)))


@functools.lru_cache(64)
def _group_storages(
    info: TensorInfo, itemsize: int, storages: tuple[Storage, ...]
) -> list[list[str]]:

    def list_offsets(descriptor: TensorDescriptor) -> tuple[int, ...]:
        # An offset is a sum over the axes, and blocks are powers of 2, so these determine it.
        strides = descriptor.index_map.axis_strides
        offsets = (
            strides[axis].compute_offset(1 << power)
            for axis, size in zip(info.axes, info.shape, strict=True)
            for power in range((size - 1).bit_length())
        )
        return descriptor.scalar_count, *offsets

    plain = TensorDescriptor(info.shape, "u1", PLAIN, info.layout).plain
    groups: dict[tuple[int, ...], list[str]] = {list_offsets(plain): []}
    for descriptor in plain.list_compatible(storages):
        if descriptor.storage_spec.align:
            descriptor = _create_descriptor(info, descriptor.storage_spec, itemsize)
        groups.setdefault(list_offsets(descriptor), []).append(descriptor.storage)
    return list(groups.values())[1:]


@dataclass(frozen=True)
class Layout(IndexFault):
    """A tensor is written in one storage and read in another. None is plain C order."""

    kind = "layout"
    written: str | None = "buffer"
    read: str | None = None
    itemsize: int | None = None  # Of the stored values, on which alignment depends.

    def get_complexity(self, info: TensorInfo) -> float:
        storages = [get_storage(name) for name in (self.written, self.read) if name]
        if any(storage.is_weights for storage in storages):
            return (7 if info.is_weights else 16) + 3 * (len(storages) - 1)
        return 9 + bool(self.read) + 3 * (len(storages) - 1)

    def count_memory_values(self, info: TensorInfo) -> int:
        if not self.written:
            return info.size
        return get_descriptor(info, self.written, self.itemsize).scalar_count

    def get_output(self, info: TensorInfo) -> TensorInfo:
        return info if self.read else info.flatten(self.count_memory_values(info))

    def apply(self, array: Array, info: TensorInfo) -> Array:
        program = Program(info.shape)
        if self.written:
            program.pack(get_descriptor(info, self.written, self.itemsize))
        self._apply_to_memory(program, info)
        if self.read:
            program.unpack(get_descriptor(info, self.read, self.itemsize))
        program.resize(info.shape)
        return program.run(array)

    def locate(self, offsets: Array, info: TensorInfo) -> Array:
        if self.written:
            written = get_descriptor(info, self.written, self.itemsize)
            offsets = compute_storage_offsets(written, offsets, info)
        offsets = self._locate_in_memory(offsets, info)
        if self.read:
            read = get_descriptor(info, self.read, self.itemsize)
            offsets = compute_plain_offsets(read, offsets, info)
        return offsets

    def undo(self, program: Program, info: TensorInfo) -> None:
        if self.read:
            program.pack(get_descriptor(info, self.read, self.itemsize))
        self._undo_in_memory(program, info)
        if self.written:
            program.unpack(get_descriptor(info, self.written, self.itemsize))
        program.resize(info.shape)

    # `Stride` overrides these three, which act between the writer and the reader.

    def _apply_to_memory(self, program: Program, info: TensorInfo) -> None:
        pass

    def _locate_in_memory(self, offsets: Array, info: TensorInfo) -> Array:
        return offsets

    def _undo_in_memory(self, program: Program, info: TensorInfo) -> None:
        pass

    def describe(self, info: TensorInfo) -> str:
        written, read = self.written, self.read
        if not read:
            text = f"This is raw {written} storage, read as plain data. Unpack it with tl.unpack."
        elif not written:
            text = f"Plain data was read as {read} storage. Pack it first, as tl.pack does."
        else:
            text = f"It was written as {written} but read as {read}. Use one layout on both sides."
        return text

    def describe_aliases(self, info: TensorInfo, storages: list[str]) -> str:
        """Name the other `storages` that the data fits equally well."""
        sentences = []
        for first, *others in group_storages(info, self.itemsize or 1, storages):
            others = [name for name in others if info.is_weights or not STORAGES[name].is_weights]
            if others and first in (self.written, self.read):
                sentences.append(f" (For this shape, {first} is the same as {', '.join(others)}.)")
        return "".join(sentences)


@dataclass(frozen=True)
class Stride(Layout):
    kind = "stride"
    written: str | None = None
    axis: str = "H"
    stride: int | None = None  # In values. By default 4 more than the correct stride.
    by: str = "writer"

    def get_complexity(self, info: TensorInfo) -> float:
        if self.written:
            return 15
        # Padded rows are more common than a storage that happens to give the same offsets.
        return (10 if self.pads_channels(info) else 8.5) + 2 * (self.by == "reader")

    def pads_channels(self, info: TensorInfo) -> bool:
        is_pixel_step = info.axes[-1] == "C" and info.get_step(self.axis) == info.channel_count
        return is_pixel_step and not self.written and len(info.shape) > 2

    def count_fitted_bits(self, bits_per_value: float) -> float:
        return math.log2(self.stride or 1)

    def get_correct_stride(self, info: TensorInfo) -> int:
        if not self.written:
            return info.get_step(self.axis)
        axis = info.axes[info.find_axis(self.axis)]
        return get_descriptor(info, self.written, self.itemsize).strides[axis]

    def count_rows(self, info: TensorInfo) -> int:
        return ceil_div(self.count_memory_values(info), self.get_correct_stride(info))

    def _get_strides(self, info: TensorInfo) -> tuple[int, int]:
        """Return the writer's stride and the reader's."""
        correct = self.get_correct_stride(info)
        wrong = correct + 4 if self.stride is None else self.stride
        is_writer = parse_choice("by", self.by, ("writer", "reader")) == "writer"
        return (wrong, correct) if is_writer else (correct, wrong)

    def get_output(self, info: TensorInfo) -> TensorInfo:
        if self.read or self.by == "reader":
            return super().get_output(info)
        return info.flatten(self.count_rows(info) * self._get_strides(info)[0])

    def _apply_to_memory(self, program: Program, info: TensorInfo) -> None:
        if self.stride is not None:
            require_range("stride", self.stride, 1, 2**31 - 1)
        writer, reader = self._get_strides(info)
        correct, count = self.get_correct_stride(info), self.count_memory_values(info)
        output_stride, input_stride = (writer, correct) if writer != correct else (correct, reader)

        def move_rows(memory: Array) -> Array:
            row, column = np.divmod(np.arange(count), output_stride)
            sources = row * input_stride + column
            moved = memory.reshape(-1).take(sources, mode="clip")
            moved[(column >= correct) | (sources >= count)] = 0
            return moved

        program.add("move_rows(x)", move_rows, (count,))

    def _locate_in_memory(self, offsets: Array, info: TensorInfo) -> Array:
        writer, reader = self._get_strides(info)
        row = offsets // reader
        column = offsets - row * reader
        return np.where(
            (column < writer) & (row < self.count_rows(info)), row * writer + column, -1
        )

    def _undo_in_memory(self, program: Program, info: TensorInfo) -> None:
        writer, reader = self._get_strides(info)
        # Rows past the end of the faulty memory, or of the tensor, hold nothing.
        row_count = min(
            ceil_div(math.prod(program.shape), writer),
            ceil_div(self.count_memory_values(info), reader),
            self.count_rows(info),
        )
        program.resize([row_count, writer])
        program.crop_or_pad([row_count, reader])

    def describe(self, info: TensorInfo) -> str:
        writer, reader = self._get_strides(info)
        subject, step = "Each", self.axis
        if self.written:
            subject = f"In {self.written} storage, each"
            dimensions = get_descriptor(info, self.written, self.itemsize).index_map.dimensions
            axis = info.axes[info.find_axis(self.axis)]
            if any(each.axis == axis and each.divisor > 1 for each in dimensions):
                step = "slice"
        return (
            f"{subject} {step} step was written with a stride of {writer} values but read with "
            f"a stride of {reader}. Use the same stride on both sides."
        )


@dataclass(frozen=True)
class AxisOrder(IndexFault):
    kind = "axis_order"
    order: str | None = None  # Such as "BCHW". By default H and W are exchanged.
    # "transposed": the result is in that order. "misread": the input was taken to be in it.
    # "reshaped": the result has the shape of that order, and no value moved.
    how: str = "transposed"

    def get_complexity(self, info: TensorInfo) -> float:
        return 8 if self.how == "transposed" else 8.25

    def _get_permutation(self, info: TensorInfo) -> list[int]:
        order = self.order or info.layout.replace("HW", "WH")
        permutation = [info.find_axis(axis) for axis in order]
        if sorted(permutation) != list(range(len(info.shape))):
            raise Error(f"`order` must name each axis of {info.layout} once; got {order!r}.")
        return permutation

    def _get_transposition(self, info: TensorInfo) -> tuple[Shape, list[int]]:
        """Return the shape that the memory is viewed in, and the transposition of that view."""
        permutation = self._get_permutation(info)
        how = parse_choice("how", self.how, ("transposed", "misread", "reshaped"))
        if how == "misread":
            return tuple(info.shape[axis] for axis in permutation), np.argsort(permutation).tolist()
        return info.shape, permutation if how == "transposed" else sorted(permutation)

    def apply(self, array: Array, info: TensorInfo) -> Array:
        shape, permutation = self._get_transposition(info)
        return array.reshape(shape).transpose(permutation).reshape(info.shape)

    def locate(self, offsets: Array, info: TensorInfo) -> Array:
        shape, permutation = self._get_transposition(info)
        index, result = replace(info, shape=shape).compute_indices(offsets), np.zeros_like(offsets)
        for axis in permutation:
            if shape[axis] > 1:
                result = result * shape[axis] + index[info.axes[axis]]
        return result

    def undo(self, program: Program, info: TensorInfo) -> None:
        shape, permutation = self._get_transposition(info)
        program.resize([shape[axis] for axis in permutation])
        program.transpose(np.argsort(permutation).tolist())
        program.reshape(info.shape)

    def describe(self, info: TensorInfo) -> str:
        permutation = self._get_permutation(info)
        if self.how == "misread":
            return (
                f"{info.layout} data was read as if its axes were in the order {self.order}. "
                f"Transpose it by {tuple(permutation)} before that step."
            )
        if self.how == "reshaped":
            return f"The data was reshaped to {self.order}, and no value moved. Use transpose."
        shape = tuple(info.shape[axis] for axis in permutation)
        return (
            f"The axes are in the order {self.order}, not {info.layout}. Give it the shape "
            f"{shape} and transpose by {tuple(np.argsort(permutation).tolist())}."
        )
