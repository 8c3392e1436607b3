"""When two values match."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import Error
from ..layout.dtypes import Array, view_as_bits
from .distance import compute_distance, compute_integer_distance, is_64_bit_integer


@dataclass(frozen=True)
class Tolerance:
    """abs(actual - expected) <= atol + rtol * abs(expected), or identical `bits`.

    NaN matches only NaN, an infinity matches only itself, and integers are never rounded.
    With `wrap`, the distance between integers is modular.

    >>> Tolerance(atol=0.1).find_mismatches(np.array([1, 2, np.nan]), np.array([1.05, 3, np.nan]))
    array([False,  True, False])
    """

    atol: float = 0
    rtol: float = 0
    wrap: bool = False
    bits: bool = False

    def __post_init__(self) -> None:
        for name in "atol", "rtol":
            value: Any = getattr(self, name)
            if not isinstance(value, numbers.Real) or not float(value) >= 0:
                raise Error(f"`{name}` must be a number, 0 or more; got {value!r}.")
            if isinstance(value, np.generic):  # Its dtype would change that of the arithmetic.
                object.__setattr__(self, name, value.item())
        if self.bits and not self.is_exact:
            raise Error("`bits=True` compares exactly, so it takes no `atol` or `rtol`.")

    @property
    def is_exact(self) -> bool:
        return not (self.atol or self.rtol)

    def find_mismatches(self, actual: Array, expected: Array) -> Array:
        """Return a boolean array that is true where the values do not match."""
        if self.bits:
            return view_as_bits(actual) != view_as_bits(expected)
        with np.errstate(all="ignore"):
            if "f" not in (actual.dtype.kind, expected.dtype.kind):
                return self._find_integer_mismatches(actual, expected)
            if is_64_bit_integer(actual.dtype) or is_64_bit_integer(expected.dtype):
                return self._find_mismatches_in_float64(actual, expected)
            return self._find_float_mismatches(actual, expected)

    def _compute_bound(self, expected: Array) -> Any:
        """Return atol + rtol * abs(expected), in the dtype of `expected`."""
        if not self.rtol:
            return self.atol
        bound = np.abs(expected)
        bound *= min(self.rtol, np.finfo(bound.dtype).max)  # inf * 0 would be NaN.
        if self.atol:
            bound += self.atol
        return bound

    def _find_float_mismatches(self, actual: Array, expected: Array) -> Array:
        dtype = np.result_type(actual, expected, np.float32)
        actual, expected = actual.astype(dtype, copy=False), expected.astype(dtype, copy=False)
        distance = np.subtract(actual, expected)
        largest_distance = np.abs(distance, out=distance).max(initial=0)
        if np.isfinite(largest_distance) and largest_distance <= self.atol:
            return np.zeros(distance.shape, bool)
        is_mismatch = distance > self._compute_bound(expected)
        if not np.isfinite(largest_distance):  # A NaN, an infinity or an overflow.
            is_special = ~np.isfinite(distance)
            actual, expected = np.broadcast_arrays(actual, expected)
            is_mismatch[is_special] = self._find_mismatches_in_float64(
                actual[is_special], expected[is_special]
            )
        return is_mismatch

    def _find_mismatches_in_float64(self, actual: Array, expected: Array) -> Array:
        bound = self._compute_bound(expected.astype(np.float64))
        is_close = compute_distance(actual, expected) <= bound
        is_same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        return ~np.where(np.isfinite(actual) & np.isfinite(expected), is_close, is_same)

    def _find_integer_mismatches(self, actual: Array, expected: Array) -> Array:
        if self.is_exact and not self.wrap:
            return actual != expected  # NumPy is exact for signed against unsigned.
        distance, has_carry = compute_integer_distance(actual, expected, self.wrap)
        integer_atol = math.floor(min(self.atol, 2**66))
        is_mismatch = distance > integer_atol
        if has_carry is not None:
            is_mismatch = np.where(has_carry, distance > integer_atol - 2**64, is_mismatch)
        if not self.rtol or not is_mismatch.any():
            return is_mismatch
        bound = self._compute_bound(expected.astype(np.float64))
        if distance.itemsize < 8:
            return distance > bound
        # float64 would round a 64-bit distance, so the bound becomes an integer instead.
        if has_carry is not None:
            bound = bound - has_carry * 2.0**64
        exceeds_bound = (bound < 0) | ((bound < 2.0**64) & (distance > bound.astype(np.uint64)))
        return is_mismatch & exceeds_bound

    def __str__(self) -> str:
        if self.bits:
            return "bit for bit"
        limits = {"atol": self.atol, "rtol": self.rtol}
        text = ", ".join(f"{name}={value:g}" for name, value in limits.items() if value) or "exact"
        return f"{text}, with wraparound" if self.wrap else text
