"""A chain of faults: bytes to values, an index map, a value map, then what is left."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..layout.axes import Shape
from ..layout.dtypes import Array, DType
from .faults.base import DecodingFault, Fault, IndexFault, ValueFault
from .program import Program
from .tensor_info import TensorInfo


class Link(NamedTuple):
    """A fault, and the tensor that it acts on."""

    fault: Fault
    info: TensorInfo


@dataclass(frozen=True)
class Chain:
    """The faults that turn expected into actual. Each tuple is in the order of occurrence."""

    info: TensorInfo  # Of expected.
    decoding: DecodingFault | None = None
    index_faults: tuple[IndexFault, ...] = ()
    value_faults: tuple[ValueFault, ...] = ()
    final_links: tuple[Link, ...] = ()  # Lost values and rounding, which cannot be undone.

    @cached_property
    def index_infos(self) -> list[TensorInfo]:
        """The tensor before each index fault, and after the last."""
        infos = [self.info]
        for fault in self.index_faults:
            infos.append(fault.get_output(infos[-1]))
        return infos

    @cached_property
    def links(self) -> list[Link]:
        decodings = [Link(self.decoding, self.info)] if self.decoding else []
        return [
            *decodings,
            *map(Link, self.index_faults, self.index_infos),
            *(Link(fault, self.info) for fault in self.value_faults),
            *self.final_links,
        ]

    @cached_property
    def complexity(self) -> float:
        return sum(fault.get_complexity(info) for fault, info in self.links)

    def count_fitted_bits(self, bits_per_value: float) -> float:
        return sum(link.fault.count_fitted_bits(bits_per_value) for link in self.links)

    def locate(self, offsets: Array) -> Array:
        """Return where expected's values at flat `offsets` are in actual, or -1 if lost."""
        info = self.info
        for fault in self.index_faults:
            if offsets.min() < 0:
                offsets = np.where(offsets < 0, -1, fault.locate(np.maximum(offsets, 0), info))
            else:
                offsets = fault.locate(offsets, info)
            info = fault.get_output(info)
        return offsets

    def equalize(self, actual: Array, expected: Array) -> tuple[Array, Array]:
        """Map two (pixel, channel) matrices to a pair that is equal if the value map is right."""
        for fault in reversed(self.value_faults):
            actual, expected = fault.equalize(actual, expected)
        return actual, expected

    def undo_index_map(self, program: Program) -> Program:
        """Append the steps that move each value back to its index in expected."""
        for fault, info in reversed(list(map(Link, self.index_faults, self.index_infos))):
            fault.undo(program, info)
        program.resize(self.info.shape)
        return program

    def build_repair(self, actual_shape: Shape, actual_dtype: DType) -> Program:
        """Return the program that undoes the chain, and gives expected's shape and dtype."""
        program = Program(actual_shape)
        if self.decoding:
            self.decoding.undo(program, self.info)
        self.undo_index_map(program)
        dtype = self.decoding.get_decoded_dtype() if self.decoding else actual_dtype
        if self.value_faults:
            float_dtype = np.result_type(self.info.dtype, np.float32)
            if dtype != float_dtype:
                program.cast(dtype := float_dtype)
            for fault in reversed(self.value_faults):
                fault.undo(program, self.info)
        if dtype.kind == "f" and self.info.dtype.kind in "iu":
            _add_rounding(program, self.info.dtype)
        if dtype != self.info.dtype:
            program.cast(self.info.dtype)
        return program


def _add_rounding(program: Program, dtype: DType) -> None:
    """Round floats to the nearest integer in the range of `dtype`."""
    low, high = float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)
    if dtype.itemsize == 8:
        high = float(np.nextafter(high, 0))  # The maximum itself rounds up, out of range.
    program.add(
        f"np.nan_to_num(np.rint(x, dtype=float)).clip({low:.0f}, {high:.0f}.0)",
        lambda x: np.nan_to_num(np.rint(x, dtype=float)).clip(low, high),
    )
