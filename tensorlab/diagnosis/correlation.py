"""Score many pairs of samples at once, by measures that ignore scale and offset."""

import itertools
import math

import numpy as np

from ..layout.dtypes import Array

MIN_UNEXPLAINED_VARIANCE = 1e-5  # The precision of a correlation in float32.


def clip_outliers(values: Array) -> Array:
    """Limit each row to a little beyond its 2nd and 98th percentiles. NaN stays NaN."""
    values = np.where(np.isinf(values), np.nan, values)
    ordered = np.sort(values, axis=-1)  # NaN sorts last.
    count = np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True)
    low = np.take_along_axis(ordered, np.minimum(count // 50, ordered.shape[-1] - 1), -1)
    high = np.take_along_axis(ordered, np.maximum(count - 1 - count // 50, 0), -1)
    margin = np.where(high > low, (high - low) / 4, np.inf)
    return np.clip(values, low - margin, high + margin)


def standardize(values: Array) -> Array:
    """Give each row zero mean and unit length, without its outliers and with 0 for NaN."""
    values = clip_outliers(values)
    is_valid = ~np.isnan(values)
    values = np.where(is_valid, values, 0)
    mean = values.sum(-1, keepdims=True) / np.count_nonzero(is_valid, axis=-1, keepdims=True)
    values = np.where(is_valid, values - mean, 0)
    length = np.sqrt(np.einsum("...i,...i->...", values, values))[..., None]
    is_varied = np.isfinite(length) & (length > 1e-12 * np.abs(mean))
    return np.where(is_varied, values / length, 0).astype(np.float32)


def convert_to_bits(squared_correlation: Array, count: Array | int) -> Array:
    """Return the bits that a linear fit saves on `count` values."""
    unexplained = np.clip(1 - np.nan_to_num(squared_correlation), MIN_UNEXPLAINED_VARIANCE, 1)
    return -0.5 * np.maximum(count - 2, 0) * np.log2(unexplained)


def score_rows(actual: Array, expected: Array) -> Array:
    """Score each row of `actual` against each row of `expected`, on the values that both have."""
    x, y = standardize(actual), standardize(expected)
    has_x, has_y = (np.isfinite(each).astype(np.float32) for each in (actual, expected))
    count = has_x @ has_y.T
    sum_x, sum_y = x @ has_y.T, has_x @ y.T
    variance_x = (x * x) @ has_y.T - sum_x**2 / count
    variance_y = has_x @ (y * y).T - sum_y**2 / count
    covariance = x @ y.T - sum_x * sum_y / count
    is_varied = (variance_x > 1e-4) & (variance_y > 1e-4)
    return convert_to_bits(np.where(is_varied, covariance**2 / (variance_x * variance_y), 0), count)


def score_channels(actual: Array, expected: Array) -> Array:
    """Score (candidate, channel, pixel) samples in pairs, where any channel may match any other."""
    x, y = standardize(actual), standardize(expected)
    pixel_count, channel_count = y.shape[2], y.shape[1]
    columns = y.transpose(2, 1, 0).reshape(pixel_count, -1)
    correlations = (x.reshape(-1, pixel_count) @ columns).reshape(*x.shape[:2], channel_count, -1)
    best = np.maximum(correlations.max(2), -correlations.min(2))
    bits = convert_to_bits(best**2, pixel_count) - math.log2(channel_count)
    return np.maximum(bits, 0).sum(1)


def find_high_variance_channels(values: Array, count: int) -> Array:
    """Return the column that varies most in each of `count` groups of columns."""
    deviations = np.nan_to_num(np.abs(values - values.mean(0)).mean(0))
    deviations[::4] *= 2  # Lane 0 survives faults that the other lanes do not.
    if count >= deviations.size:
        return np.arange(deviations.size)
    bounds = np.arange(count + 1) * deviations.size // count
    return np.array(
        [start + deviations[start:stop].argmax() for start, stop in itertools.pairwise(bounds)]
    )
