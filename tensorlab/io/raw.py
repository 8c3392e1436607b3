"""Decode raw dumps, and infer their dtype from a reference."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from ..layout.dtypes import Array, DType, parse_dtype

SAMPLE_COUNT = 4096
# The more common comes first, and wins a tie.
DTYPE_NAMES = (
    "float32",
    "float16",
    "uint8",
    "int8",
    "bfloat16",
    "int32",
    "int16",
    "uint16",
    "uint32",
    "int64",
    "uint64",
    "float64",
)


@dataclass(frozen=True)
class RawDtype:
    """A dtype and a byte order. NumPy cannot express big-endian bfloat16."""

    dtype: DType
    is_big_endian: bool = False

    @classmethod
    def parse(cls, given: DTypeLike) -> "RawDtype":
        """Accept what NumPy does, bfloat16, and ">" before any name."""
        is_big_endian = isinstance(given, str) and given.startswith(">")
        if isinstance(given, str):
            given = given.lstrip("<>")
        if str(getattr(given, "__name__", given)) in ("bfloat16", "bf16"):
            return cls(np.dtype(ml_dtypes.bfloat16), is_big_endian)
        return cls(parse_dtype(given), is_big_endian or np.dtype(given).byteorder == ">")

    def view(self, data: Array) -> Array:
        """Return the whole values in the bytes `data`, before any byte swap."""
        return data[: data.size - data.size % self.dtype.itemsize].view(self.dtype)

    def decode(self, data: Array, indices: Array | slice = slice(None)) -> Array:
        values = self.view(data)[indices]
        if self.is_big_endian:
            values = values.view(f"u{values.itemsize}").byteswap().view(self.dtype)
        return widen_to_native(values)

    def __str__(self) -> str:
        return f"big-endian {self.dtype}" if self.is_big_endian else str(self.dtype)


def widen_to_native(values: Array) -> Array:
    """Return the same numbers in this machine's byte order, and bfloat16 or float8 as float32."""
    if values.dtype.type.__module__ == "ml_dtypes":
        return values.astype(np.int8 if "int" in values.dtype.name else np.float32)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


@dataclass(frozen=True)
class DtypeFit:
    """How well the bytes of a dump fit a reference, when they are read as one dtype."""

    raw_dtype: RawDtype
    score: float
    is_match: bool  # Nearly all values are close to the reference's, position by position.


def infer_dtype(data: Array, reference: Array) -> DtypeFit:
    """Return the dtype under which the bytes `data` most resemble `reference`.

    The dump may be faulty, so it need not have the reference's order, scale or size.
    """
    names = dict.fromkeys([reference.dtype.name, *DTYPE_NAMES])
    candidates = [RawDtype.parse(name) for name in names if name != "bool"]
    candidates += [RawDtype(each.dtype, True) for each in candidates if each.dtype.itemsize > 1]
    fits = [
        measure_fit(data, reference, candidate)
        for candidate in candidates
        if candidate.dtype.itemsize <= data.size
    ]
    return max(fits, key=lambda fit: fit.score)


def measure_fit(data: Array, reference: Array, raw_dtype: RawDtype) -> DtypeFit:
    count = data.size // raw_dtype.dtype.itemsize
    if not count or not reference.size:
        return DtypeFit(raw_dtype, 0, is_match=False)
    with np.errstate(all="ignore"):
        indices = _sample_indices(min(count, reference.size))
        values = raw_dtype.decode(data, indices).astype(np.float64)
        expected = reference.flat[indices].astype(np.float64)
        agreement = _measure_agreement(values, expected)
        correlation = _measure_correlation(values, expected)

        values = raw_dtype.decode(data, _sample_indices(count)).astype(np.float64)
        expected = reference.flat[_sample_indices(reference.size)].astype(np.float64)
        similarity = _measure_similarity(values, expected)
        plausibility = _measure_plausibility(values, raw_dtype.dtype)

    if count == reference.size:
        size_score = 1.0
    elif count > reference.size:  # Padding is more common than a dump that was cut short.
        size_score = 0.6 * reference.size / count
    else:
        size_score = 0.3 * count / reference.size
    score = 2 * agreement + 2 * correlation + 2 * similarity + 2 * plausibility + 1.5 * size_score
    if data.size % raw_dtype.dtype.itemsize:
        score -= 0.5
    if raw_dtype.is_big_endian:
        score -= 0.5
    return DtypeFit(raw_dtype, score, is_match=agreement > 0.95)


def _sample_indices(count: int) -> Array:
    if count <= SAMPLE_COUNT:
        return np.arange(count)
    return np.random.default_rng(0).integers(count, size=SAMPLE_COUNT)


def _measure_agreement(values: Array, expected: Array) -> float:
    """Return the fraction of close values. Zeros are left out, since they agree in any dtype."""
    is_informative = ((values != 0) | (expected != 0)) & np.isfinite(expected)
    if not is_informative.any():
        return 0
    values, expected = values[is_informative], expected[is_informative]
    return float(np.isclose(values, expected, 0.02, 0.02 * np.median(np.abs(expected))).mean())


def _measure_correlation(values: Array, expected: Array) -> float:
    """Return the squared correlation, which recognizes quantized values of any scale."""
    is_finite = np.isfinite(values) & np.isfinite(expected)
    if is_finite.sum() < 8:
        return 0
    return float(np.nan_to_num(np.corrcoef(values[is_finite], expected[is_finite])[0, 1]) ** 2)


def _measure_similarity(values: Array, expected: Array) -> float:
    """Return 1 for equal distributions of non-zero values and 0 for disjoint ones, in any order."""
    values, expected = (np.sort(array[array != 0]) for array in (values, expected))
    if not values.size or not expected.size:
        return 0
    # The Kolmogorov-Smirnov distance, at points that rounding cannot move a value across.
    points = np.concatenate([values, expected])
    margin = 0.01 * np.abs(points)
    distance = max(
        np.max(
            np.searchsorted(first, points - margin) / first.size
            - np.searchsorted(second, points + margin) / second.size
        )
        for first, second in ((values, expected), (expected, values))
    )
    return float(1 - max(distance, 0)) ** 2


def _measure_plausibility(values: Array, dtype: DType) -> float:
    """Return near 1 for magnitudes that tensors have, and near 0 for misread bits."""
    magnitudes = np.abs(values[values != 0])
    if not magnitudes.size:
        return 1
    if dtype.kind in "iu":
        return 0.7 * float(np.mean(magnitudes < 2**24))  # Any bytes are valid small integers.
    return float(np.mean((magnitudes > 1e-7) & (magnitudes < 1e7))) ** 3
