"""Decide whether a difference is noise or a fault.

Noise has two properties. Its size is one that the arithmetic explains, and the arithmetic shows
in the values: they fit in float16, or lie on the 256 levels of an 8-bit quantizer. And it has no
structure: no outliers, no row or channel that is much worse than the rest, and no part that can
be predicted from `expected`.

The thresholds lie between what correct half, bfloat16 and int8 runs of trained networks
give at any layer, and what planted faults give.
"""

from dataclasses import dataclass
from typing import Literal

import ml_dtypes
import numpy as np

from ..layout.dtypes import Array
from .error_structure import SAMPLE_COUNT, Residual, compute_residual, has_structure

ErrorClass = Literal["none", "rounding", "quantization", "fault"]

MIN_LEVEL_COUNT = 8  # Fewer distinct values than this can be evenly spaced by chance.
MIN_QUANTIZATION_SNR_DB = 30  # Without evenly spaced levels, as when only weights are quantized.
MIN_TIES_SNR_DB = 18  # Between two int8 runs of one network.
MIN_LEVELS_SNR_DB = 10  # With evenly spaced levels: the error of a deep int8 network.


@dataclass(frozen=True)
class FloatFormat:
    """A precision, with the error that a whole network accumulates in it."""

    dtype: type
    epsilon: float
    min_snr_db: float


BFLOAT16 = FloatFormat(ml_dtypes.bfloat16, 2**-7, 24)
FLOAT16 = FloatFormat(np.float16, 2**-10, 32)
# A wide array often holds the result of narrower arithmetic. Its epsilon allows for long sums.
FLOAT32 = FloatFormat(np.float32, 2**-17, 45)
FLOAT64 = FloatFormat(np.float64, 2**-40, 45)


def classify_error(
    actual: Array, expected: Array, axes: str, selection: Array | None = None
) -> ErrorClass:
    """Say whether `actual` differs from `expected` by rounding, by quantization or by a fault.

    >>> expected = np.random.default_rng(0).normal(size=(8, 8, 6))
    >>> actual = expected.astype(np.float16)
    >>> classify_error(actual, expected, "HWC")
    'rounding'
    >>> actual[..., 2] *= 1.05
    >>> classify_error(actual, expected, "HWC")
    'fault'
    """
    actual, expected = np.atleast_1d(actual, expected)
    is_compared = np.isfinite(actual) & np.isfinite(expected)
    is_selected = np.broadcast_to(True if selection is None else selection, actual.shape)
    is_special = ~is_compared & is_selected
    if not np.array_equal(actual[is_special], expected[is_special], equal_nan=True):
        return "fault"
    is_compared &= is_selected
    if not np.any(actual != expected, where=is_compared):
        return "none"
    if _is_exact_arithmetic(actual, expected):
        return "fault"
    with np.errstate(all="ignore"):
        residual = compute_residual(actual, expected, is_compared)
        if residual.snr_db >= 20 and _is_cast(actual, expected, is_compared, residual):
            return "rounding"
        float_format = _infer_float_format(actual, expected, residual)
        step = _infer_quantization_step(actual, expected, axes, residual)
        error_class = _classify_size(residual, float_format, step)
        if error_class == "fault":
            return "fault"
        if has_structure(residual, float_format.epsilon, step.size, step.min_noise):
            return "fault"
    return error_class


def _is_exact_arithmetic(actual: Array, expected: Array) -> bool:
    """Booleans and wide integers are flags, indices and counts, which no engine rounds."""
    kinds = {actual.dtype.kind, expected.dtype.kind}
    return "b" in kinds or ("f" not in kinds and min(actual.itemsize, expected.itemsize) > 2)


def _is_cast(actual: Array, expected: Array, is_compared: Array, residual: Residual) -> bool:
    """Whether one array is exactly the other, rounded to a narrower float."""
    indices = residual.sample_indices
    for narrow, wide in (actual, expected), (expected, actual):
        for dtype in np.float16, ml_dtypes.bfloat16, np.float32:
            sample_matches = np.array_equal(narrow.flat[indices], wide.flat[indices].astype(dtype))
            if sample_matches and np.all(narrow == wide.astype(dtype), where=is_compared):
                return True
    return False


def _infer_float_format(actual: Array, expected: Array, residual: Residual) -> FloatFormat:
    """Return the narrowest format that holds all the values of either array."""
    arrays = [array for array in (actual, expected) if array.dtype.kind == "f"]
    samples = [np.unique(array.flat[residual.sample_indices]) for array in arrays]
    for float_format in BFLOAT16, FLOAT16, FLOAT32:
        for sample in samples:
            if sample.dtype == float_format.dtype:
                return float_format
            # Round numbers such as 3, 0.25 and k/256 fit in any format, so they are no evidence.
            has_fractions = np.count_nonzero(sample * 8 % 1) >= min(4, sample.size)
            fits = np.array_equal(sample.astype(float_format.dtype), sample)
            is_pixels = float_format is BFLOAT16 and _find_level_spacing(sample)
            if fits and has_fractions and not is_pixels:
                return float_format
    return FLOAT64


@dataclass(frozen=True)
class QuantizationStep:
    """The distance between a quantizer's levels, in the residual's unit, or 0 without one."""

    size: float = 0
    is_shared: bool = False  # Both arrays are quantized.
    # Two int8 engines round some ties differently, and later layers amplify that to a few steps.
    has_amplified_ties: bool = False

    @property
    def min_noise(self) -> float:
        return self.size * (2 if self.has_amplified_ties else 0.2)


def _infer_quantization_step(
    actual: Array, expected: Array, axes: str, residual: Residual
) -> QuantizationStep:
    indices = residual.sample_indices
    steps = [_find_step(array, axes, indices) for array in (actual, expected)]
    if residual.largest_error * residual.unit < max(steps) / 4:  # The levels did not cause it.
        return QuantizationStep()
    if not all(steps):
        is_mostly_exact = np.mean(residual.error.flat[indices] == 0) > 0.5
        return QuantizationStep(0 if is_mostly_exact else max(steps) / residual.unit)
    step = max(steps)
    level_count = np.ptp(residual.expected.flat[indices]) * residual.unit / step
    holds_whole_floats = actual.dtype.kind == expected.dtype.kind == "f" and step == 1
    if level_count < 32 or holds_whole_floats:  # Labels, or test data.
        return QuantizationStep()
    size = step / residual.unit
    error_magnitudes = np.abs(residual.error)
    error_count = np.count_nonzero(error_magnitudes > 0.5 * size)
    one_step_count = error_count - np.count_nonzero(error_magnitudes > 1.5 * size)
    has_amplified_ties = one_step_count >= max(8, error_count / 4)
    return QuantizationStep(size, is_shared=True, has_amplified_ties=bool(has_amplified_ties))


def _find_step(array: Array, axes: str, sample_indices: Array) -> float:
    """Return the step of a quantizer with one scale, or the largest of some per-channel steps."""
    if array.dtype.kind != "f":
        return 1
    if step := _find_level_spacing(array.flat[sample_indices]):
        return step
    for axis in (axes.index(name) for name in "BC" if name in axes):
        channels = np.moveaxis(array, axis, 0)[:8]
        steps = [_find_level_spacing(np.asarray(each).flat[:SAMPLE_COUNT]) for each in channels]
        if np.count_nonzero(steps) > max(1, len(steps) / 2):
            return max(steps)
    return 0


def _find_level_spacing(values: Array) -> float:
    """Return the spacing if `values` lie on at most 256 evenly spaced levels, and otherwise 0."""
    gaps = np.diff(np.unique(values).astype(np.float64))
    if not MIN_LEVEL_COUNT <= gaps.size + 1 <= 256 or not np.isfinite(gaps).all():
        return 0
    step = gaps[gaps < 1.5 * gaps.min()].mean()
    multiples = gaps / step
    # Levels that were dequantized in half precision are a little uneven.
    allowed_deviation = 0.2 if gaps.size >= 32 else 0.01
    is_even = np.abs(multiples - np.rint(multiples)).max() <= allowed_deviation
    return float(step) if is_even and multiples.sum() < 260 else 0


def _classify_size(
    residual: Residual, float_format: FloatFormat, step: QuantizationStep
) -> ErrorClass:
    """Name the arithmetic that explains an error of this size."""
    if step.size:
        is_one_step = residual.largest_error <= 1.1 * step.size
        min_snr_db = MIN_LEVELS_SNR_DB
        if step.is_shared and not is_one_step:
            min_snr_db = MIN_TIES_SNR_DB if step.has_amplified_ties else MIN_QUANTIZATION_SNR_DB
        return "quantization" if residual.centered_snr_db >= min_snr_db else "fault"
    if residual.snr_db >= float_format.min_snr_db:
        return "rounding"
    return "quantization" if residual.centered_snr_db >= MIN_QUANTIZATION_SNR_DB else "fault"
