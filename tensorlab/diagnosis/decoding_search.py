"""Stage 1: find the dtypes in which actual's bytes look like expected's values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..layout.dtypes import Array
from .faults.base import DecodingFault
from .faults.decoding import Reinterpret, Sign, parse_element_type
from .problem import Problem

DTYPE_NAMES = (
    "float32",
    "float16",
    "bfloat16",
    "float64",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
)
QUANTILES = np.linspace(0.03, 0.97, 15)
RUN_LENGTH = 8  # Values are sampled in runs that hold whole items of any dtype.
MAX_DECODING_COUNT = 3
MAX_DISTANCE = 0.2  # Between quantiles, as a share of expected's range.


def list_decodings(problem: Problem) -> list[Problem]:
    """Return `problem`, followed by its other plausible decodings."""
    actual, expected = _sample_runs(problem.actual), _sample_runs(problem.expected)
    expected_quantiles = _compute_quantiles(expected)
    own_distance = min(_measure_distances(actual, expected_quantiles))
    # Misread floats span dozens of orders of magnitude. Misread integers give no such sign.
    may_be_scaled = actual.dtype.kind != "f" or own_distance > 0.1 or _spans_many_magnitudes(actual)
    distances = {}
    for decoding in filter(problem.allows, _generate_decodings(actual, expected)):
        decoded = replace(problem, actual=actual, decoding=decoding).decoded
        direct, scaled = _measure_distances(decoded, expected_quantiles)
        if _starts_alike(decoded, expected):
            distances[decoding] = 0.0
        elif direct < min(own_distance + 0.04, MAX_DISTANCE):
            distances[decoding] = direct
        elif may_be_scaled and _is_likely_scaled(decoding, actual, decoded):
            distances[decoding] = MAX_DISTANCE + scaled
    best = sorted(distances, key=distances.__getitem__)[:MAX_DECODING_COUNT]
    return [problem, *(replace(problem, decoding=decoding) for decoding in best)]


def _spans_many_magnitudes(values: Array) -> bool:
    magnitudes = _compute_quantiles(np.abs(values))
    return (
        not 1e-5 * magnitudes[-1] < magnitudes[0] <= magnitudes[-1] < 1e15 or magnitudes[-1] < 1e-15
    )


def _is_likely_scaled(decoding: DecodingFault, actual: Array, decoded: Array) -> bool:
    """Whether `decoded` could hold expected's values after a value map."""
    if isinstance(decoding, Sign):
        return bool(decoded.std() < 1.2 * actual.std())
    # Any bytes are valid integers, so only floats are evidence. Half has the fewest exponents.
    is_float = decoded.dtype.kind == "f" and np.isfinite(decoded).any()
    return bool(is_float and not _spans_many_magnitudes(decoded))


def _generate_decodings(actual: Array, expected: Array) -> Iterator[DecodingFault]:
    if actual.dtype == bool:
        return
    if (actual == np.trunc(actual)).all():
        low, high = actual.min().item(), actual.max().item()
        for bits in 8, 16, 32, 64:
            if -(2 ** (bits - 1)) <= low < 0 and high < 2 ** (bits - 1):
                yield Sign(f"int{bits}")
                break
            if low >= 0 and 2 ** (bits - 1) <= high < 2**bits:
                yield Sign(f"uint{bits}")
    reads = [actual.dtype]
    if actual.dtype == np.float32 and np.array_equal(actual.astype("f2"), actual, equal_nan=True):
        reads.append(np.dtype("float16"))  # Read as half, and widened afterwards.
    for read in reads:
        for name in dict.fromkeys([expected.dtype.name, *DTYPE_NAMES]):
            if (
                name == "bool"
                or (written := parse_element_type(name)).itemsize > actual.size * read.itemsize
            ):
                continue
            if written.itemsize > 1 and (written in (read, expected.dtype) or read.itemsize == 1):
                yield Reinterpret(name, read.name, byteswap=True)
            # Between integers, a wider dtype looks like padding, and an equal one is a sign.
            is_integer_pair = written.kind in "iu" and read.kind in "iu"
            is_redundant = is_integer_pair and (
                written.itemsize == read.itemsize or read == expected.dtype
            )
            if written != read and not is_redundant:
                yield Reinterpret(name, read.name, byteswap=False)


def _sample_runs(array: Array) -> Array:
    """Return the start of `array`, and runs from all over it."""
    flat = array.reshape(-1)
    if flat.size <= 4096:
        return flat
    runs = flat[: flat.size // RUN_LENGTH * RUN_LENGTH].reshape(-1, RUN_LENGTH)
    rows = np.random.default_rng(0).integers(len(runs), size=448)
    return np.concatenate([runs[:64], runs[rows]]).reshape(-1)


def _starts_alike(decoded: Array, expected: Array) -> bool:
    count = min(decoded.size, expected.size, 64)
    actual, expected = decoded[:count].astype(np.float64), expected[:count].astype(np.float64)
    is_close = np.abs(actual - expected) < 0.01 * np.abs(expected)
    return bool(np.count_nonzero(is_close) > 0.75 * np.count_nonzero(expected))


def _compute_quantiles(values: Array) -> Array:
    """Return quantiles of the values other than zero, which padding and ReLU make common."""
    values = np.sort(values[(values != 0) & np.isfinite(values)].astype(np.float64))
    if not values.size:
        return np.zeros(QUANTILES.size)
    return values[(QUANTILES * values.size).astype(int)]


def _measure_distances(values: Array, expected_quantiles: Array) -> tuple[float, float]:
    """Compare two distributions as they are and, at a charge, up to a scale and an offset."""
    quantiles, span = _compute_quantiles(values), np.ptp(expected_quantiles)
    direct = np.abs(quantiles - expected_quantiles).mean() / span
    difference = quantiles / np.ptp(quantiles) - expected_quantiles / span
    scaled = 2 * np.abs(difference - np.median(difference)).mean() + 0.05
    return float(np.nan_to_num(direct, nan=np.inf)), float(np.nan_to_num(scaled, nan=np.inf))
