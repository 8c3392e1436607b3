"""How far apart two values are, without overflow and without rounding 64-bit integers."""

import numpy as np

from ..layout.dtypes import Array, DType, view_as_bits


def is_64_bit_integer(dtype: DType) -> bool:
    return dtype.kind in "iu" and dtype.itemsize == 8


def compute_distance(actual: Array, expected: Array, wrap: bool = False) -> Array:
    """Return abs(actual - expected) as float64."""
    if "f" not in (actual.dtype.kind, expected.dtype.kind):
        distance, has_carry = compute_integer_distance(actual, expected, wrap)
        return distance.astype(np.float64) + (0 if has_carry is None else has_carry * 2.0**64)
    if is_64_bit_integer(expected.dtype):
        actual, expected = expected, actual
    if is_64_bit_integer(actual.dtype):
        low_bits = actual & 0x7FF  # The other 53 bits are exact in float64.
        return np.abs((actual - low_bits).astype(np.float64) - expected + low_bits)
    return np.abs(np.subtract(actual, expected, dtype=np.float64))


def compute_integer_distance(
    actual: Array, expected: Array, wrap: bool
) -> tuple[Array, Array | None]:
    """Return the distance as unsigned integers, and where it is 2**64 more than that."""
    if wrap:
        unsigned_dtype = f"u{actual.itemsize}"
        difference = actual.astype(unsigned_dtype) - expected.astype(unsigned_dtype)
        return np.minimum(difference, -difference), None
    dtype = np.result_type(actual, expected)
    if dtype.kind == "b":
        return view_as_bits(actual != expected), None
    if dtype.kind != "f":
        return view_as_bits(np.maximum(actual, expected) - np.minimum(actual, expected)), None
    # No integer type holds both uint64 and a signed type.
    unsigned, signed = (actual, expected) if actual.dtype.kind == "u" else (expected, actual)
    difference = unsigned - signed.astype(np.uint64)
    has_carry = (signed < 0) & (difference < unsigned)
    return np.where(unsigned < signed, -difference, difference), has_carry


def compute_ulp_distance(actual: Array, expected: Array) -> Array:
    """Return the number of steps between adjacent floats, in the dtype of `actual`."""

    def compute_ranks(values: Array) -> Array:
        bits = values.astype(f"f{actual.itemsize}").view(f"i{actual.itemsize}")
        return np.where(bits < 0, np.iinfo(bits.dtype).min - bits, bits)

    step_counts = compute_distance(compute_ranks(actual), compute_ranks(expected))
    return np.where(np.isnan(actual) | np.isnan(expected), np.inf, step_counts)
