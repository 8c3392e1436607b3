"""Stage 3: fit value maps to aligned samples, in a way that outliers and fillers do not disturb."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..layout.dtypes import Array
from .faults.base import ValueFault
from .faults.values import Activation, Affine, ChannelMix, activate
from .scoring import MIN_PIXEL_COUNT, Fit, find_repeated_values

MIN_MIX_WEIGHT = 0.005  # A matrix closer than this to the identity only fits noise.
HYPOTHESIS_COUNT = 12
QUANTIZED_DTYPES = ("uint8", "int8")

ValueMap = tuple[ValueFault, ...]


class Lines(NamedTuple):
    """For each column: y = scale * x + offset, and the typical residual. NaN if there is no fit."""

    scale: Array
    offset: Array
    noise: Array


def generate_value_maps(fit: Fit, actual_dtype: np.dtype) -> Iterator[ValueMap]:
    """Yield the value maps that may turn `fit.expected` into `fit.actual`."""
    actual, expected = np.where(fit.is_present, fit.actual, np.nan), fit.expected
    dtype = _find_quantized_dtype(actual, actual_dtype)
    is_usable = fit.is_informative & np.isfinite(expected)
    if dtype:
        is_usable &= (actual > np.iinfo(dtype).min) & (actual < np.iinfo(dtype).max)
    is_unclamped = is_usable & (expected != 0) & (expected != 6)
    if np.count_nonzero(is_unclamped) >= 8:
        is_usable = is_unclamped

    affines: list[ValueMap] = [()]
    if tensor_affine := _fit_tensor_affine(actual, expected, is_usable, dtype):
        affines.append((tensor_affine,))
    if len(expected) >= 8 and expected.shape[1] > 1:
        affines += [(each,) for each in _fit_channel_affines(actual, expected, is_usable, dtype)]
    yield from affines[1:]

    for activation in _generate_activations(actual, expected):
        if activation.function in ("relu", "relu6"):  # Linear where they do not clamp.
            yield from ((activation, *affine) for affine in affines)
            continue
        yield (activation,)
        if activation.how != "missing":
            source = activate(activation.function, expected, -1)
        elif activation.function == "sigmoid":
            source = np.log(expected / (1 - expected))
        else:
            continue
        if affine := _fit_tensor_affine(actual, source, is_usable & np.isfinite(source), dtype):
            yield activation, affine


def _find_quantized_dtype(actual: Array, dtype: np.dtype) -> str | None:
    if dtype.kind in "iu":
        return dtype.name if dtype.itemsize <= 2 else None
    values = actual[np.isfinite(actual)]
    if values.size and (values == np.rint(values)).all():
        for name in QUANTIZED_DTYPES:
            if np.iinfo(name).min <= values.min() and values.max() <= np.iinfo(name).max:
                return name
    return None


def _generate_activations(actual: Array, expected: Array) -> Iterator[Activation]:
    low, high = np.fmin.reduce(expected, None), np.fmax.reduce(expected, None)
    if low == 0 and (_is_varied(actual, expected == 0) or _is_varied(actual, expected == 6)):
        yield Activation("relu6" if high == 6 else "relu", "missing")
    if low < 0:
        yield Activation("relu", "extra")
    if high > 6:
        yield Activation("relu6", "extra")
    is_probability = low >= 0 and high <= 1
    is_distribution = is_probability and np.allclose(expected.sum(1), 1, atol=0.02)
    if is_probability:
        yield Activation("sigmoid", "missing")
    if high < 100:
        yield Activation("sigmoid", "twice" if is_probability and not is_distribution else "extra")
    if expected.shape[1] > 1:
        if is_distribution:
            yield Activation("softmax", "missing")
        if np.median(np.abs(actual.sum(1) - 1)) < 0.1:
            yield Activation("softmax", "twice" if is_distribution else "extra")


def _is_varied(values: Array, mask: Array) -> bool:
    """Whether the values in `mask` differ within their channels, as unclamped ones would."""
    mask = mask & np.isfinite(values)
    is_median = mask & (values == _compute_medians(values, mask))
    return bool(np.count_nonzero(is_median) < 0.45 * np.count_nonzero(mask) + mask.any(0).sum())


def fit_lines(x: Array, y: Array, is_usable: Array) -> Lines:
    """Fit a line to each column: the best line through two points, then reweighted least squares.

    >>> x = np.arange(20.0)[:, None]
    >>> lines = fit_lines(x, np.where(x % 3, 2 * x + 1, 99), x >= 0)
    >>> lines.scale.round(2).tolist(), lines.offset.round(2).tolist()
    ([2.0], [1.0])
    """
    # Fill each column with its usable rows, repeated as often as needed.
    counts = np.count_nonzero(is_usable, axis=0)
    rows = np.argsort(~is_usable, axis=0, kind="stable")
    length = max(int(counts.max()), 2 * HYPOTHESIS_COUNT)
    rows = np.take_along_axis(rows, np.arange(length)[:, None] % np.maximum(counts, 1), 0)
    x, y = np.take_along_axis(x, rows, 0), np.take_along_axis(y, rows, 0)

    first, second = slice(0, 2 * HYPOTHESIS_COUNT, 2), slice(1, 2 * HYPOTHESIS_COUNT, 2)
    scales = (y[second] - y[first]) / (x[second] - x[first])
    offsets = y[first] - scales * x[first]
    # Distances are measured along x, so that a flat line through a filler does not win.
    distances = np.abs((y[None, :64] - offsets[:, None]) / scales[:, None] - x[None, :64])
    costs = np.log(distances + 1e-3 * x.std(0)).mean(1)
    best = np.nan_to_num(costs, nan=np.inf).argmin(0)[None]
    scale, offset = np.take_along_axis(scales, best, 0)[0], np.take_along_axis(offsets, best, 0)[0]

    # Rounded values can lie exactly on a line that is wrong, so weights must span a few steps.
    gaps = np.diff(np.sort(y, axis=0), axis=0)
    step = np.nan_to_num(np.where(gaps > 0, gaps, np.inf).min(0), posinf=0)
    min_width = np.minimum(3 * step, y.std(0) / 4) + 1e-6 * np.abs(scale) * x.std(0)
    for _ in range(3):
        residuals = np.abs(y - scale * x - offset)
        noise = np.partition(residuals, length // 3, axis=0)[length // 3]
        width = 10 * noise + min_width
        weights = 1 / (1 + (residuals / width) ** 2) ** 2
        weights /= weights.sum(0)
        mean_x, mean_y = (weights * x).sum(0), (weights * y).sum(0)
        weighted = weights * (x - mean_x)
        scale = (weighted * (y - mean_y)).sum(0) / (weighted * (x - mean_x)).sum(0)
        offset = mean_y - scale * mean_x
    is_fitted = (counts >= 3) & np.isfinite(scale + offset) & (scale != 0)
    return Lines(*(np.where(is_fitted, each, np.nan) for each in (scale, offset, noise)))


def round_within(value: float, tolerance: float) -> float:
    """Return the number with the fewest digits, itself or as a reciprocal, near `value`.

    >>> round_within(254.9993, 0.01), round_within(0.0039216, 1e-7) == 1 / 255
    (255.0, True)
    """
    if abs(value) <= tolerance:
        return 0.0
    for digits in range(1, 8):
        for rounded in float(f"{value:.{digits}g}"), 1 / float(f"{1 / value:.{digits}g}"):
            if abs(rounded - value) <= tolerance:
                return rounded
    return float(f"{value:.8g}")


def _fit_tensor_affine(
    actual: Array, expected: Array, is_usable: Array, dtype: str | None
) -> Affine | None:
    x, y = expected[is_usable][:4096, None], actual[is_usable][:4096, None]
    if x.size < 3:
        return None
    scale, offset, noise = (each.item() for each in fit_lines(x, y, np.ones(x.shape, bool)))
    if np.isnan(scale):
        return None
    precision = 10 * noise / np.sqrt(x.size) + 2e-7 * np.abs(y).mean()
    rounded_scale = round_within(scale, min(precision / x.std(), 0.01 * abs(scale)))
    rounded_offset = round_within(offset + (scale - rounded_scale) * x.mean(), 2 * precision)
    if (rounded_scale, rounded_offset) == (1, 0):
        return None
    return Affine(rounded_scale, rounded_offset, dtype)


def _fit_channel_affines(
    actual: Array, expected: Array, is_usable: Array, dtype: str | None
) -> Iterator[Affine]:
    """Yield a map with a scale and an offset for each channel, and one with only offsets."""
    actual, expected, is_usable = actual[:1024], expected[:1024], is_usable[:1024]
    lines = fit_lines(expected, actual, is_usable)
    # The zeros of a ReLU give the offset exactly, even in a channel with few other values.
    is_zero = (expected == 0) & np.isfinite(actual)
    anchors = _compute_medians(actual, is_zero)
    is_anchored = np.count_nonzero(is_zero & (actual == anchors), axis=0) > 0.4 * is_zero.sum(0) + 2
    if is_anchored.any():
        scales = _compute_weighted_medians((actual - anchors) / expected, expected**2, is_usable)
        scales = np.where(is_anchored, np.where(scales == 0, np.nan, scales), lines.scale)
        lines = Lines(scales, np.where(is_anchored, anchors, lines.offset), lines.noise)
    is_fitted = ~np.isnan(lines.scale)
    if not is_fitted.any():
        return
    common_scale = float(np.median(lines.scale[is_fitted]))
    common_scale = round_within(common_scale, 2e-3 * abs(common_scale))
    # In a channel with no fit, such as a dead one, only the offset can be measured.
    is_known = np.where(
        is_usable.any(0), is_usable, np.isfinite(actual) & (np.ptp(expected, axis=0) == 0)
    )
    common_offsets = _compute_medians(actual - common_scale * expected, is_known)
    common_offsets = np.where(is_anchored, anchors, common_offsets)
    is_known |= is_anchored & ~is_known.any(0) & is_zero
    noise = np.nanmedian([*lines.noise, 0]) + 2e-7 * np.abs(actual[is_usable]).mean()

    def compute_median_errors(scale: Array | float, offset: Array | float) -> Array:
        return _compute_medians(np.abs(actual - scale * expected - offset), is_known)

    # A channel keeps the simplest parameters that fit it about as well as its own line.
    limit = 3 * np.fmax(compute_median_errors(lines.scale, lines.offset), noise)
    limit = np.where(is_fitted, limit, 3 * noise)
    needs_offset = np.where(
        is_anchored, anchors != 0, compute_median_errors(common_scale, 0) > limit
    )
    needs_scale = is_fitted & (
        compute_median_errors(common_scale, np.where(needs_offset, common_offsets, 0)) > limit
    )
    is_general = needs_scale.mean() > 0.25 or (common_scale != 1 and needs_offset.mean() > 0.5)
    if needs_offset.any() and (common_scale == 1 or not is_general):
        yield Affine(common_scale, _round_all(np.where(needs_offset, common_offsets, 0)), dtype)
    if needs_scale.any() and not is_general:
        offsets = np.where(needs_scale, lines.offset, np.where(needs_offset, common_offsets, 0))
        offsets[np.abs(offsets) < noise / 2] = 0
        scales = np.where(needs_scale, lines.scale, common_scale)
        yield Affine(_round_all(scales), _round_all(offsets) if offsets.any() else 0.0, dtype)
    if is_general:  # Then the channels that look alike do so by chance.
        scales = np.where(is_fitted, lines.scale, common_scale)
        yield Affine(
            _round_all(scales), _round_all(np.where(is_fitted, lines.offset, common_offsets)), dtype
        )


def _compute_medians(values: Array, is_usable: Array) -> Array:
    """Return the median of the usable values of each column, or 0 if there are none."""
    ordered = np.sort(np.where(is_usable, values, np.nan), axis=0)
    middle = np.count_nonzero(is_usable, axis=0) // 2
    return np.nan_to_num(np.take_along_axis(ordered, middle[None], 0)[0])


def _compute_weighted_medians(values: Array, weights: Array, is_usable: Array) -> Array:
    """Return the weighted median of the usable values of each column, or NaN if there are none."""
    values = np.where(is_usable, values, np.nan)
    order = np.argsort(values, axis=0)
    totals = np.take_along_axis(np.where(is_usable, weights, 0), order, 0).cumsum(0)
    middle = np.take_along_axis(order, (totals >= totals[-1] / 2).argmax(0)[None], 0)
    return np.take_along_axis(values, middle, 0)[0]


def _round_all(values: Array) -> tuple[float, ...]:
    return tuple(float(f"{value:.7g}") for value in values)


def generate_channel_mixes(fit: Fit) -> Iterator[ValueMap]:
    """Yield the matrix that maps the pixels of `fit.expected` to those of `fit.actual`."""
    actual, expected = fit.actual, fit.expected
    if np.isnan(actual[:, 1:]).all():
        actual = actual[:, :1]  # A grey result with one channel.
    is_filler = find_repeated_values(actual).all(1)
    rows = np.flatnonzero(np.isfinite(actual).all(1) & np.isfinite(expected).all(1) & ~is_filler)[
        :1024
    ]
    x, y = np.column_stack([expected[rows], np.ones(rows.size)]), actual[rows]
    if rows.size < MIN_PIXEL_COUNT or not np.ptp(y, axis=0).all() or np.abs(y).max() > 1e100:
        return
    distances = np.abs(y - np.median(y, axis=0)).max(1)
    weights = distances <= 3 * np.quantile(distances, 0.9)
    for _ in range(6):
        solution = np.linalg.lstsq(x * weights[:, None], y * weights[:, None], rcond=1e-6)[0]
        residuals = np.abs(y - x @ solution).max(1)
        weights = 1 / (1 + (residuals / (4 * np.median(residuals) + 1e-30)) ** 2)
    matrix, offsets = solution[:-1].T, solution[-1]
    if np.abs(matrix - np.eye(*matrix.shape)).max() < MIN_MIX_WEIGHT:
        return
    matrix[np.abs(matrix) < 1e-6 * np.abs(matrix).max()] = 0
    offsets[np.abs(offsets) < 1e-6 * np.abs(y).mean()] = 0
    yield (
        ChannelMix(tuple(map(_round_all, matrix)), _round_all(offsets) if offsets.any() else 0.0),
    )
