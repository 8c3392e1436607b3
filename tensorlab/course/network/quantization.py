"""8-bit quantization in NumPy. This file gives away the answers of lesson 13."""

from typing import NamedTuple

import numpy as np

from ...errors import Error
from ...layout.dtypes import Array

INT8_MIN, INT8_MAX = -128, 127


class QuantizationParameters(NamedTuple):
    scale: float
    zero_point: float


def choose_quantization(low: float, high: float) -> QuantizationParameters:
    """Spread the 256 integers over the range from `low` to `high`, widened to include 0."""
    low, high = min(float(low), 0), max(float(high), 0)
    if not low < high:
        raise Error(f"`low` and `high` must span more than the value 0; got {low} and {high}.")
    scale = (high - low) / (INT8_MAX - INT8_MIN)
    return QuantizationParameters(scale, float(round(INT8_MIN - low / scale)))


def quantize(values: Array, scale: float, zero_point: float) -> Array:
    return np.clip(np.rint(values / scale) + zero_point, INT8_MIN, INT8_MAX).astype(np.int8)


def dequantize(integers: Array, scale: float, zero_point: float) -> Array:
    return ((integers.astype(np.float64) - zero_point) * scale).astype(np.float32)


def round_through_int8(values: Array, low: float, high: float) -> Array:
    """Return `values` as they are after storage in int8 with the range `low` to `high`.

    >>> round_through_int8(np.float32([-3, 0.4, 99.6, 300]), 0, 255)
    array([  0.,   0., 100., 255.], dtype=float32)
    """
    parameters = choose_quantization(low, high)
    return dequantize(quantize(values, *parameters), *parameters)
