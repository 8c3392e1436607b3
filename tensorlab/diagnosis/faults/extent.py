"""Faults in where the data starts and ends."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...errors import Error, parse_choice, parse_integers
from ...layout.axes import Shape
from ...layout.dtypes import Array
from ..program import Program
from ..tensor_info import TensorInfo
from .base import Fault, IndexFault, require_range


@dataclass(frozen=True)
class Offset(IndexFault):
    kind = "offset"
    by: int = 1  # Positive if the data starts late, negative if its start is skipped.
    fill: str = "zero"  # Or "wrap", as in a ring buffer.

    def get_complexity(self, info: TensorInfo) -> float:
        return 12 if self.fill == "wrap" else 10

    def count_fitted_bits(self, bits_per_value: float) -> float:
        return math.log2(abs(self.by))

    def get_output(self, info: TensorInfo) -> TensorInfo:
        return info.flatten(info.size if self.fill == "wrap" else info.size + self.by)

    def apply(self, array: Array, info: TensorInfo) -> Array:
        require_range("by", self.by, -info.size, info.size)
        flat = np.roll(array.reshape(-1), self.by)
        if parse_choice("fill", self.fill, ("zero", "wrap")) == "zero":
            flat[slice(self.by) if self.by >= 0 else slice(self.by, None)] = 0
        return flat.reshape(info.shape)

    def locate(self, offsets: Array, info: TensorInfo) -> Array:
        if self.fill == "wrap":
            return (offsets + self.by) % info.size
        return np.maximum(offsets + self.by, -1)

    def undo(self, program: Program, info: TensorInfo) -> None:
        count = math.prod(program.shape)
        program.reshape([count])
        if self.fill == "wrap":
            program.add(f"np.roll(x, {-self.by})", lambda x: np.roll(x, -self.by))
        elif self.by > 0:
            program.crop([range(self.by, count)])
        else:
            program.pad([(-self.by, 0)])
        program.resize(info.shape)

    def describe(self, info: TensorInfo) -> str:
        count = f"{abs(self.by):,} value{'s' if abs(self.by) > 1 else ''}"
        direction = "late" if self.by > 0 else "early"
        wrap = ", and wraps around" if self.fill == "wrap" else ""
        return (
            f"The data starts {count} {direction} in flat memory{wrap}. "
            "Check the buffer's base offset, and any header before the data."
        )


@dataclass(frozen=True)
class Size(IndexFault):
    kind = "size"
    # One number cuts or extends flat memory. One for each axis cuts or extends that axis.
    # By default the last quarter of flat memory is missing.
    shape: Shape | None = None

    def get_complexity(self, info: TensorInfo) -> float:
        if len(self.shape or ()) < 2:
            return 3
        return 9.5 if self._adds_one_channel(info) else 10.5

    def _adds_one_channel(self, info: TensorInfo) -> bool:
        return "C" in info.axes and self.shape == info.resize({"C": info.channel_count + 1}).shape

    def get_output(self, info: TensorInfo) -> TensorInfo:
        shape = parse_integers("shape", self.shape or max(info.size * 3 // 4, 1), 1)
        if len(shape) == 1:
            return info.flatten(shape[0])
        if len(shape) != len(info.shape):
            raise Error(f"`shape` must have 1 or {len(info.shape)} sizes; got {self.shape}.")
        return replace(info, shape=shape)

    def apply(self, array: Array, info: TensorInfo) -> Array:
        program, shape = Program(info.shape), self.get_output(info).shape
        if len(shape) == 1:
            program.resize(shape)
        program.crop_or_pad(shape)
        return program.run(array)

    def locate(self, offsets: Array, info: TensorInfo) -> Array:
        output = self.get_output(info)
        if len(output.shape) == 1:
            return np.where(offsets < output.size, offsets, -1)
        result, is_inside = np.zeros_like(offsets), np.ones(offsets.shape, bool)
        for axis, size in zip(info.axes, output.shape, strict=True):
            index = info.compute_index(axis, offsets)
            result = result * size + index
            is_inside &= index < size
        return np.where(is_inside, result, -1)

    def undo(self, program: Program, info: TensorInfo) -> None:
        shape = self.get_output(info).shape
        if len(shape) > 1:
            program.resize(shape)
            program.crop_or_pad(info.shape)
        program.resize(info.shape)

    def describe(self, info: TensorInfo) -> str:
        output = self.get_output(info)
        if len(output.shape) > 1:
            differences = [
                f"{axis} is {size}, not {expected_size}"
                for axis, size, expected_size in zip(
                    info.layout, output.shape, info.shape, strict=True
                )
                if size != expected_size
            ]
            if self._adds_one_channel(info):
                return f"There is an extra channel, such as alpha: {differences[0]}. Drop it."
            return (
                f"The sizes differ ({'; '.join(differences)}), and the shared part matches. "
                "Check the output shape, and any cropping or padding."
            )
        if output.size < info.size:
            missing_count = info.size - output.size
            return (
                f"Cut short: {output.size:,} values match, {missing_count:,} are missing. "
                "Check the byte count of the copy, and that the file was written to its end."
            )
        return (
            f"Too long: the first {info.size:,} values match, and {output.size - info.size:,} more "
            "follow. Check whether a byte count was used as an element count, or read fewer."
        )


@dataclass(frozen=True)
class Reshape(Fault):
    kind = "shape"
    complexity = 0
    shape: Shape | None = None  # By default a batch axis of 1 is dropped, or else added.

    def apply(self, array: Array, info: TensorInfo) -> Array:
        if self.shape:
            return array.reshape(self.shape)
        return array[0] if info.shape[0] == 1 and array.ndim > 1 else array[None]

    def describe(self, info: TensorInfo) -> str:
        shape = self.shape or ()
        if shape == (1, *info.shape) or info.shape == (1, *shape):
            difference = "only the batch axis differs"
        else:
            difference = "only the shape differs"
        return f"The values are equal; {difference}: {shape}, not {info.shape}. Reshape it."
