"""Test an error for the structure that arithmetic noise lacks."""

import math
from dataclasses import dataclass

import numpy as np

from ..layout.dtypes import Array

SAMPLE_COUNT = 8192
MIN_GROUP_SIZE = 12  # Fewer values than this in a row or channel show no pattern.


@dataclass(frozen=True)
class Residual:
    """The error and the expected values, in units of the largest magnitude."""

    error: Array
    expected: Array
    is_informative: Array  # Selected, finite, and not zero in both arrays.
    sample_indices: Array  # Flat indices of some informative elements.
    unit: float
    rms: float
    largest_error: float
    snr_db: float
    centered_snr_db: float  # Against the variance, since a quantizer's range excludes the mean.


def compute_residual(actual: Array, expected: Array, is_compared: Array) -> Residual:
    dtype = np.result_type(actual, expected, np.float32)
    scaled_actual = np.where(is_compared, actual, 0).astype(dtype, copy=False)
    scaled_expected = np.where(is_compared, expected, 0).astype(dtype, copy=False)
    is_informative = (scaled_actual != 0) | (scaled_expected != 0)
    largest = max(max(array.max(), -array.min()) for array in (scaled_actual, scaled_expected))
    exponent = math.frexp(largest)[1] - 1  # A power of two scales exactly.
    np.ldexp(scaled_actual, -exponent, out=scaled_actual)
    np.ldexp(scaled_expected, -exponent, out=scaled_expected)
    error = np.subtract(scaled_actual, scaled_expected, out=scaled_actual)

    count = np.count_nonzero(is_compared)
    power = np.vdot(scaled_expected, scaled_expected) / count
    error_power = np.vdot(error, error) / count
    variance = max(power - (scaled_expected.sum() / count) ** 2, 0)
    return Residual(
        error=error,
        expected=scaled_expected,
        is_informative=is_informative,
        sample_indices=_sample_indices(is_informative),
        unit=math.ldexp(1, exponent),
        rms=math.sqrt(power),
        largest_error=float(max(error.max(), -error.min())),
        snr_db=10 * np.log10(power / error_power),
        centered_snr_db=10 * np.log10(variance / error_power),
    )


def _sample_indices(mask: Array) -> Array:
    """Return the flat indices of up to SAMPLE_COUNT true elements, always the same ones."""
    generator = np.random.default_rng(0)
    if mask.size > 16 * SAMPLE_COUNT:
        candidates = generator.integers(mask.size, size=4 * SAMPLE_COUNT)
        indices = candidates[mask.flat[candidates]]
        if indices.size >= SAMPLE_COUNT // 4:
            return indices[:SAMPLE_COUNT]
    indices = np.flatnonzero(mask)
    return generator.choice(indices, min(SAMPLE_COUNT, indices.size), replace=False)


def has_structure(residual: Residual, epsilon: float, step: float, min_noise: float) -> bool:
    """`epsilon` is the float format's. `step` and `min_noise` are the quantizer's, or 0."""
    # Most elements follow the noise model: absolute + relative * abs(expected).
    errors = np.abs(residual.error.flat[residual.sample_indices])
    magnitudes = np.abs(residual.expected.flat[residual.sample_indices])
    absolute = max(np.median(errors), epsilon / 4 * residual.rms, min_noise)
    is_significant = magnitudes >= min(1e-4 * residual.rms, magnitudes.max())  # Others underflow.
    ratios = (errors / np.maximum(magnitudes, errors))[is_significant]
    relative = max(np.median(ratios), epsilon / 4)
    noise = np.abs(residual.expected)
    noise *= relative
    noise += absolute
    logit_noise = _estimate_logit_noise(residual)
    if logit_noise:
        probabilities = residual.expected * residual.unit
        np.maximum(noise, 5 * logit_noise * probabilities * (1 - probabilities), out=noise)
    if _is_predictable(residual, noise.flat[residual.sample_indices], epsilon, step):
        return True

    # A score is an error divided by the noise expected there. A few roundings are never a fault.
    scores = np.abs(np.divide(residual.error, noise, out=noise), out=noise)
    worst = scores.argmax()
    rounding = epsilon * (abs(residual.expected.flat[worst]) + residual.rms)
    exceeds_rounding = abs(residual.error.flat[worst]) > 3 * rounding
    # Saturated probabilities hide most of the noise, and with it the length of its tail.
    outlier_limit = _compute_outlier_limit(scores, residual) * (4 if logit_noise else 1)
    if exceeds_rounding and scores.flat[worst] > outlier_limit:
        return True
    if logit_noise > 4 * epsilon:  # A row's error then depends on how much of it is saturated.
        return False
    return any(
        _has_faulty_group(residual, scores, axis, epsilon)
        for axis, size in enumerate(scores.shape)
        if size > 1 and scores.size >= MIN_GROUP_SIZE * size
    )


def _estimate_logit_noise(residual: Residual) -> float:
    """Return the noise before a sigmoid or a softmax, if the values look like the output of one.

    It reaches a probability p multiplied by the slope there, p * (1 - p).
    """
    values = residual.expected.flat[residual.sample_indices] * residual.unit
    slopes = values * (1 - values)
    is_steep = slopes > 0.05
    is_saturated = values.min() >= 0 and 0.9 < values.max() <= 1 and is_steep.mean() < 0.5
    if not is_saturated or is_steep.sum() < MIN_GROUP_SIZE:
        return 0
    errors = np.abs(residual.error.flat[residual.sample_indices])
    return float(np.median(errors[is_steep] / slopes[is_steep]))


def _is_predictable(residual: Residual, noise: Array, epsilon: float, step: float) -> bool:
    """Whether the error follows from each value and its neighbours: a gain, a bias or a blur."""
    indices, expected = residual.sample_indices, residual.expected
    values = expected.flat[indices]
    columns = [np.ones_like(values), values]
    for axis, size in enumerate(expected.shape):
        if size > 1 and indices.size >= MIN_GROUP_SIZE * (len(columns) + 2):
            for shift in -1, 1:
                index = list(np.unravel_index(indices, expected.shape))
                index[axis] = (index[axis] + shift) % size
                columns.append(expected[tuple(index)])
    if np.unique(values).size < MIN_GROUP_SIZE:
        return False
    features = np.stack(columns, axis=1, dtype=np.float64) / noise[:, None]
    scores = residual.error.flat[indices] / noise
    predicted = features @ np.linalg.lstsq(features, scores)[0]
    # Rounding toward zero is predictable too, but only up to one unit in the last place.
    # A quantizer that truncates also scatters the error, which tells it from a pure bias.
    scatter = np.std((scores - predicted) * noise)
    rounding = epsilon * (np.abs(values) + residual.rms)
    rounding_limit = (rounding + min(0.7 * step, 3 * scatter)) / noise
    explained = np.linalg.norm(predicted)
    return bool(explained > max(0.9 * np.linalg.norm(scores), np.linalg.norm(rounding_limit)))


def _compute_outlier_limit(scores: Array, residual: Residual) -> float:
    """Return a score far beyond the tail of the distribution."""
    sample = scores.flat[residual.sample_indices]
    q50, q90, q99 = np.quantile(sample, [0.5, 0.9, 0.99], method="lower")
    tail = max(1, min(q99, 6 * q90, 30 * q50))  # Outliers may be among the top 1% or 10%.
    # Heavy-tailed noise, as a deep network has, reaches much further than a single rounding.
    return float(10 * tail**2)


def _has_faulty_group(residual: Residual, scores: Array, axis: int, epsilon: float) -> bool:
    """Whether some index of `axis`, such as a row or a channel, is much worse than the others."""
    axes = list(range(scores.ndim))
    other_axes = tuple(other for other in axes if other != axis)

    def sum_products(first: Array, second: Array) -> Array:
        return np.einsum(first, axes, second, axes, [axis])

    power = sum_products(residual.expected, residual.expected)
    error_power = sum_products(residual.error, residual.error)
    exceeds_rounding = error_power > (2 * epsilon) ** 2 * (power + power.mean())
    if not exceeds_rounding.any():
        return False
    counts = residual.is_informative.sum(other_axes, dtype=np.int32)
    mean_scores = np.where(counts >= MIN_GROUP_SIZE, scores.sum(other_axes) / counts, np.nan)
    if np.any(exceeds_rounding & (mean_scores > _compute_group_limit(mean_scores, scores.size))):
        return True

    # A group that is off by a factor is a fault even where other groups are as noisy.
    gain = sum_products(residual.error, residual.expected) / power
    is_scaled = gain**2 * power > 0.85 * error_power
    # In a weak group, or one with a single peak, ordinary noise looks like a gain.
    peak = np.maximum(residual.expected.max(other_axes), -residual.expected.min(other_axes))
    is_substantial = (power > 0.2 * power.mean()) & (power > 4 * peak**2)
    others_error = np.sqrt((error_power.sum() - error_power) / (power.sum() - power))
    return bool(np.any(is_scaled & is_substantial & (np.abs(gain) > 5 * (others_error + epsilon))))


def _compute_group_limit(mean_scores: Array, element_count: int) -> float:
    """Return the mean score that noise does not reach. NaN marks a group with too few values."""
    known_scores = np.maximum(mean_scores[~np.isnan(mean_scores)], 0.3)
    if known_scores.size < 2:
        return math.inf
    lower, median = np.quantile(known_scores, [0.1, 0.5], method="lower")
    # The channels of a real network differ widely, and then one must stand out further.
    ratio = min(2.5 * (median / lower) ** 6, 30)
    # So must one of many small groups, which reach extremes by chance.
    group_size = element_count / mean_scores.size
    return float(median * ratio * (1 + mean_scores.size / (8 * group_size)))
