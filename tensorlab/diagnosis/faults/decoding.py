"""Faults in the step from bytes to values."""

import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ...errors import Error
from ...layout.dtypes import Array, DType, parse_dtype
from ..program import Program
from ..tensor_info import TensorInfo
from .base import DecodingFault


def parse_element_type(name: Any) -> DType:
    """Return the dtype that `name` stands for, which may be bfloat16."""
    return np.dtype(ml_dtypes.bfloat16) if str(name) == "bfloat16" else parse_dtype(name)


@dataclass(frozen=True)
class Reinterpret(DecodingFault):
    kind = "reinterpret"
    complexity = 6
    written: str | None = None  # The dtype of the bytes. By default the tensor's own.
    read: str | None = None  # By default `written`.
    byteswap: bool | None = None  # By default, if `written` and `read` are the same.

    def apply(self, array: Array, info: TensorInfo) -> Array:
        if self == Reinterpret() and array.itemsize == 1:
            return Reinterpret("int16", "uint8").apply(array, info)  # One byte has no order.
        written = parse_element_type(self.written or info.dtype)
        read = parse_element_type(self.read or written)
        values = array.astype(written).reshape(-1)
        if self.byteswap or (self.byteswap is None and written == read):
            values = values.byteswap()
        memory = np.zeros(info.size * read.itemsize, np.uint8)
        memory[: values.nbytes] = values.view(np.uint8)[: memory.size]
        result = memory.view(read).reshape(info.shape)
        return result.astype(np.float32) if read.name == "bfloat16" else result

    def get_decoded_dtype(self) -> DType:
        return np.dtype("float32" if self.written == "bfloat16" else self.written)

    def undo(self, program: Program, info: TensorInfo) -> None:
        written, read = parse_element_type(self.written), parse_element_type(self.read)
        count = math.prod(program.shape) * read.itemsize // written.itemsize
        shape = program.shape if written.itemsize == read.itemsize else (count,)
        program.resize([count * written.itemsize // read.itemsize])
        if "bfloat16" in (written.name, read.name):
            program.imports.insert(0, "import ml_dtypes  # Registers the name 'bfloat16'.")
        program.add(
            f"np.ascontiguousarray(x, {read.name!r}).view({written.name!r})",
            lambda x: np.ascontiguousarray(x, read).view(written),
            (count,),
        )
        if self.byteswap:
            program.add("x.byteswap()", lambda x: x.byteswap())
        if written.name == "bfloat16":
            program.cast(np.float32)
        program.reshape(shape)

    def describe(self, info: TensorInfo) -> str:
        if self.byteswap:
            return (
                f"These bytes match as {self.written} in the opposite byte order. "
                "Swap the bytes of each value, or write them little-endian."
            )
        return (
            f"These bytes match as {self.written}, not {self.read}. "
            f"Read the buffer as {self.written}."
        )


@dataclass(frozen=True)
class Sign(DecodingFault):
    kind = "sign"
    complexity = 2
    read_as: str | None = None  # By default the tensor's dtype with the other signedness.

    def apply(self, array: Array, info: TensorInfo) -> Array:
        read_as = parse_dtype(self.read_as or toggle_sign(info.dtype))
        if read_as.kind not in "iu":
            raise Error(f"`read_as` must be an integer dtype; got {self.read_as!r}.")
        return (array.astype(np.int64) if info.dtype.kind == "f" else array).astype(read_as)

    def get_decoded_dtype(self) -> DType:
        return toggle_sign(np.dtype(self.read_as))

    def undo(self, program: Program, info: TensorInfo) -> None:
        read_as, written = np.dtype(self.read_as), self.get_decoded_dtype()
        program.add(
            f"x.astype({read_as.name!r}).view({written.name!r})",
            lambda x: x.astype(read_as, copy=False).view(written),
        )

    def describe(self, info: TensorInfo) -> str:
        dtype = np.dtype(self.read_as)
        return (
            f"The values were read as {dtype}, so those with the top bit set are off by "
            f"2^{dtype.itemsize * 8}. Read them as {'unsigned' if dtype.kind == 'i' else 'signed'}."
        )


def toggle_sign(dtype: DType) -> DType:
    return np.dtype(f"{'i' if dtype.kind == 'u' else 'u'}{dtype.itemsize}")
