"""Faults of a number format that is too narrow. They are recognised by reproducing them exactly."""

from dataclasses import dataclass

import numpy as np

from ...errors import Error, parse_choice
from ...layout.dtypes import Array, DType, parse_dtype, round_to_half
from ..tensor_info import TensorInfo
from .base import Fault

HALF_MAX = 65504
HALF_OVERFLOW = 65520  # The smallest value that rounds to infinity.


def _parse_float_dtype(dtype: str | DType) -> DType:
    parsed = parse_dtype(dtype)
    if parsed.kind != "f":
        raise Error(f"This fault needs a float dtype; got {parsed}.")
    return parsed


@dataclass(frozen=True)
class HalfRounding(Fault):
    kind = "half_rounding"
    toward_zero: bool = False

    def apply(self, array: Array, info: TensorInfo) -> Array:
        return round_to_half(array, self.toward_zero).astype(array.dtype)

    def describe(self, info: TensorInfo) -> str:
        if self.toward_zero:
            return (
                "The values were rounded to float16, toward zero. "
                "Round with vstore_half_rte before the write."
            )
        return "The values were rounded to float16, to nearest, as half precision does."


@dataclass(frozen=True)
class HalfOverflow(Fault):
    kind = "half_overflow"
    clamped: bool = False
    rounded: bool = False  # Whether the values in range are rounded to half as well.

    def apply(self, array: Array, info: TensorInfo) -> Array:
        if self.clamped:
            array = np.clip(array, -HALF_MAX, HALF_MAX)
        overflows = np.abs(array.astype(np.float64)) >= HALF_OVERFLOW
        return np.where(overflows | bool(self.rounded), round_to_half(array), array)

    def describe(self, info: TensorInfo) -> str:
        result = "were clamped at 65,504" if self.clamped else "became infinity from 65,520 up"
        return f"Values too large for float16 {result}. Scale them down, or compute in float32."


@dataclass(frozen=True)
class FlushedSubnormals(Fault):
    kind = "flushed_subnormals"
    dtype: str | None = None  # Whose subnormals. By default the tensor's own.

    def apply(self, array: Array, info: TensorInfo) -> Array:
        smallest = np.finfo(_parse_float_dtype(self.dtype or info.dtype)).smallest_normal
        return np.where(np.abs(array) < smallest, array.dtype.type(0), array)

    def describe(self, info: TensorInfo) -> str:
        limits = np.finfo(self.dtype or info.dtype)
        return (
            f"Subnormal {limits.dtype} values (below {limits.smallest_normal:.3g}) were flushed "
            "to zero. Turn off fast math."
        )


@dataclass(frozen=True)
class IntThroughFloat(Fault):
    kind = "int_through_float"
    dtype: str = "float32"
    overflow: str = "saturate"  # If rounding leaves the integer range. Or "wrap", or "keep".

    def apply(self, array: Array, info: TensorInfo) -> Array:
        overflow = parse_choice("overflow", self.overflow, ("saturate", "wrap", "keep"))
        rounded = array.astype(_parse_float_dtype(self.dtype)).astype(np.float64)
        if array.dtype.kind == "f" or overflow == "keep":
            return rounded
        limits = np.iinfo(array.dtype)
        too_large = array.dtype.type(limits.max if overflow == "saturate" else limits.min)
        result = np.maximum(rounded, limits.min).astype(array.dtype)
        return np.where(rounded >= limits.max + 1, too_large, result)

    def describe(self, info: TensorInfo) -> str:
        return (
            f"Integers passed through {self.dtype}, which rounds those above "
            f"{2 ** (np.finfo(self.dtype).nmant + 1):,}. Keep them in an integer format."
        )
