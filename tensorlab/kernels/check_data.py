"""The input values of `Operation.check`.

Most are small integers or quarters, on which sums and products are exact in any order, so a
right kernel matches the reference bit for bit. The approximate patterns get a tolerance instead.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array, DType
from ..validation.sample_data import sample

EXACT_INTEGER_LIMITS = {"half": 2**11, "float": 2**24}


class Pattern(NamedTuple):
    description: str  # Completes "The inputs hold ...". Empty for the plain patterns.
    # Turns small integers of both signs into the pattern's values, or returns None to keep them.
    transform: Callable[[Array, bool], Array | None]
    is_approximate: bool = False


def generate_integers(inputs: Sequence[TensorDescriptor], has_half: bool) -> list[Array]:
    """Return non-zero integers for each input, all distinct if sums of them stay exact."""
    if not inputs:
        return []
    exact_limit = EXACT_INTEGER_LIMITS["half" if has_half else "float"]
    other_limit = 2 if has_half else 15
    # The first input's squares, or its products with another input, must have an exact sum.
    size = inputs[0].size
    first_limit = max(
        3, min(math.isqrt(3 * exact_limit // size), 2 * exact_limit // size // other_limit)
    )
    arrays = []
    for seed, descriptor in enumerate(inputs):
        array = sample(descriptor.shape, descriptor.dtype, "distinct", seed)
        if descriptor.dtype.kind != "b":
            values = array.astype(np.int64)
            limit = other_limit if seed else first_limit
            # The offset makes an input of one element differ from the others.
            magnitudes = (np.abs(values) - 1 + seed) % limit + 1
            array = (np.sign(values) * magnitudes).astype(descriptor.dtype)
        arrays.append(array)
    return arrays


def list_poisons(dtype: DType) -> list[Any]:
    """Return the values that fill spare lanes, one for each trial."""
    if dtype.kind == "f":  # NaN spoils a sum, but fmax and fmin ignore it.
        return [np.nan, 60000.0, -60000.0]
    if dtype.kind == "b":
        return [1]
    return [value for value in (np.iinfo(dtype).max, np.iinfo(dtype).min) if value]


def _make_negative(array: Array, has_half: bool) -> Array | None:
    return -np.abs(array) if array.dtype.kind in "if" else None


def _make_fractions(array: Array, has_half: bool) -> Array | None:
    """Return zeros and, for floats, quarters: ties, and values that floor and trunc separate."""
    if array.dtype.kind == "b":
        return None
    limit = 6 if has_half else 14
    values: Array = np.arange(0 if array.dtype.kind == "u" else -limit, limit + 1)
    values = np.resize(np.concatenate([[0], values[values != 0]]), array.size)
    values = _create_generator(array).permutation(values).reshape(array.shape)
    return values / 4 if array.dtype.kind == "f" else values


def _make_precise(array: Array, has_half: bool) -> Array | None:
    """Return values that need nearly all the bits of their dtype."""
    generator = _create_generator(array)
    if array.dtype.kind == "f":
        return None if has_half else generator.uniform(0.5, 2, array.shape)
    if array.dtype.itemsize == 1:
        return None
    limit = np.iinfo(array.dtype).max // 8  # Room for a few additions.
    return np.sign(array) * generator.integers(limit // 2, limit, array.shape, array.dtype)


def _make_large_negative(array: Array, has_half: bool) -> Array | None:
    """Return values below any finite start of a maximum that a programmer is likely to choose."""
    if array.dtype.kind == "i" and array.dtype.itemsize > 1:
        return -np.abs(np.asarray(_make_precise(array, has_half)))
    if array.dtype.kind != "f":
        return None
    return -_create_generator(array).integers(8, 16, array.shape) * 2.0 ** (8 if has_half else 20)


def _create_generator(array: Array) -> np.random.Generator:
    """Return a generator whose seed is `array`, so that each input gets other values."""
    return np.random.default_rng([*array.shape, *array.tobytes()[:64]])


DISTINCT = Pattern("", lambda array, has_half: array)
NEGATIVE = Pattern("", _make_negative)
FRACTIONS = Pattern("zeros, and fractions if they are floats", _make_fractions)
PRECISE = Pattern("values that need nearly all the bits of their dtype", _make_precise, True)
LARGE_NEGATIVE = Pattern("large negative values", _make_large_negative, True)
