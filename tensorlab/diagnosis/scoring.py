"""Measure how well a chain fits a sample, and whether that fit could be chance."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..layout.dtypes import Array
from .chain import Chain

MIN_PIXEL_COUNT = 16  # With fewer pixels, a channel has no statistics of its own.
EXACT_ERROR = 1e-6  # Errors are in units of the spread. This much is float32 rounding.
HALF_ERROR = 4e-3  # Half arithmetic has systematic errors of this size, which are not faults.
MIN_LOST_WEIGHT = 0.3
MAX_NOISE_ERROR = 0.1
MIN_GAIN_SHARE = 0.25  # Making wrong values a little less wrong explains nothing.
MIN_GAIN_RATIO = 2.5  # One more fault must fix this many times the error that it adds.


@dataclass(frozen=True, eq=False)
class Fit:
    """A chain, and (pixel, channel) samples of the values that its index map pairs up."""

    chain: Chain
    actual: Array
    expected: Array
    is_present: Array  # False where the index map loses the value.
    is_copy: Array  # True in later batches that repeat the first.
    lost_weight: float  # The cost of a lost value, where a wrong one costs 1.

    @cached_property
    def equalized(self) -> tuple[Array, Array]:
        return self.chain.equalize(self.actual, self.expected)

    @cached_property
    def spread(self) -> float:
        return compute_spread(self.equalized[1][: max(128, 8192 // self.expected.shape[1])])

    @cached_property
    def errors(self) -> Array:
        return compute_errors(*self.equalized) / self.spread

    @cached_property
    def is_informative(self) -> Array:
        """Which values are neither lost, nor a filler or a ReLU's zero."""
        is_usable = self.is_present & ~self.is_copy & np.isfinite(self.actual)
        is_varied = is_usable & ~find_repeated_values(self.actual)
        for mask in is_varied & ~find_repeated_values(self.equalized[1]), is_varied:
            if np.count_nonzero(mask) >= min(4, self.actual.size / 4):
                return mask
        return is_usable

    @cached_property
    def noise(self) -> float:
        """The lower quartile of the errors, which a fault in most of the values leaves alone."""
        return _get_lower_quartile(self.errors[self.is_informative][:8192])

    @cached_property
    def distinct_noise(self) -> float:
        """`noise` over distinct expected values. A map can fit a few flat colours exactly."""
        errors = self.errors[self.is_informative][:2048]
        firsts = np.unique(self.expected[self.is_informative][:2048], return_index=True)[1]
        return max(self.noise, _get_lower_quartile(errors[firsts]) if firsts.size >= 16 else 0)

    @cached_property
    def quantization_step(self) -> float:
        """The distance between the levels of actual, in units of the spread, or 0 without any."""
        steps = [0.0]
        for column in self.equalized[0].T[:8]:
            levels = np.unique(column[np.isfinite(column)])
            if 4 <= levels.size <= min(256, column.size / 3):
                steps.append(float(np.quantile(np.diff(levels), 0.25)) / self.spread)
        return float(np.median(steps))

    def compute_costs(self, resolution: float) -> Array:
        """Return the bits needed to correct each value, to within `resolution`."""
        # Beyond 8 times the resolution a value is simply wrong, and costs its full length.
        full_cost = -math.log2(resolution)
        costs = np.log2(np.clip(self.errors / resolution, 1, 8), dtype=np.float32) * (full_cost / 3)
        costs[self.is_copy] *= MIN_LOST_WEIGHT
        costs[~self.is_present] = full_cost * self.lost_weight
        return costs


def _get_lower_quartile(values: Array) -> float:
    position = values.size // 4
    return float(np.partition(values, position)[position]) if values.size else math.inf


def compute_errors(actual: Array, expected: Array) -> Array:
    """Return absolute errors. NaN and infinity are infinitely far from any other value."""
    errors = np.abs(actual - expected)
    if np.isnan(errors.max()):
        is_same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        errors[np.isnan(errors)] = np.inf
        errors[is_same] = 0
    return errors


def compute_spread(values: Array) -> float:
    """Return the standard deviation within channels, which another input would not match."""
    is_finite = np.isfinite(values)
    values = np.where(is_finite, values, 0)
    unit = float(np.abs(values).max()) or 1.0  # Squares of large values would overflow.
    values = values / unit
    overall = values.std()
    within = (values - values.mean(0)).std() if len(values) >= MIN_PIXEL_COUNT else overall
    return float(within if within > 0.01 * overall else overall or 1) * unit


def find_repeated_values(values: Array) -> Array:
    """Mark the elements that hold one of the two most common values, if those are common."""
    probe = values.reshape(-1)[:2048]
    distinct, counts = np.unique(probe[np.isfinite(probe)], return_counts=True)
    is_repeated = np.zeros(values.shape, bool)
    for position in np.argsort(-counts)[:2]:
        if counts[position] > max(0.08 * probe.size, 2):
            is_repeated |= values == distinct[position]
    return is_repeated


def select_best(fits: list[Fit], atol: float) -> Fit:
    """Return the simplest fit that no other beats decisively."""
    counts = [np.count_nonzero(fit.is_informative) for fit in fits]
    well_supported = [
        fit for fit, count in zip(fits, counts, strict=True) if count >= max(counts) / 4
    ]
    least_noisy = min(well_supported, key=lambda fit: fit.noise)
    noise = least_noisy.distinct_noise
    resolution = max(
        8 * noise,
        0.6 * least_noisy.quantization_step,
        HALF_ERROR if noise > 2 * EXACT_ERROR else EXACT_ERROR,
    )
    resolution = min(max(resolution, atol / fits[0].spread), MAX_NOISE_ERROR)

    def count_model_bits(fit: Fit) -> float:
        # Real errors are not independent, so the charge grows with the sample.
        structure = fit.chain.complexity * (1 + fit.actual.size / 4096)
        return structure + fit.chain.count_fitted_bits(-math.log2(resolution))

    noise_limit = max(resolution / 2, 3 * least_noisy.noise)
    best, *challengers = sorted(
        (fit for fit in fits if fit.noise <= noise_limit), key=count_model_bits
    )
    best_costs = best.compute_costs(resolution)
    for fit in challengers:
        costs = fit.compute_costs(resolution)
        savings = best_costs - costs
        gain = np.maximum(savings, 0).sum()
        loss = gain - savings.sum()
        ratio = MIN_GAIN_RATIO if len(fit.chain.links) > len(best.chain.links) else 1
        charge = count_model_bits(fit) - count_model_bits(best)
        if gain > ratio * loss + charge + MIN_GAIN_SHARE * best_costs[savings > 0].sum():
            best, best_costs = fit, costs
    return best


def count_levels(values: Array, dtype: np.dtype, noise: float = 0) -> float:
    """Return how many different values an unrelated array of this kind could hold."""
    values = values[np.isfinite(values)]
    if not values.size:
        return 1
    span = float(np.ptp(values) if values.size > 8 else np.ptp(np.append(values, 0))) or 1.0
    grid = float(np.finfo(dtype).eps) * span if dtype.kind == "f" else 1
    for step in 1e-3, 1 / 255, 0.01, 0.1, 0.25, 1:
        multiples = values[:64] / step
        if np.abs(multiples - np.rint(multiples)).max() < 1e-4 and span >= step:
            grid = step
    if dtype.kind == "f":
        grid = min(grid, span / 32)
    return span / max(grid, 4 * noise, math.ulp(0)) + 1


def count_evidence_bits(matched: Array, level_count: float) -> float:
    """Return -log2 of the chance that unrelated values would equal the `matched` ones."""
    matched = matched[np.isfinite(matched)]
    if not matched.size:
        return 0
    step = (np.ptp(matched) or 1) / max(level_count - 1, 1)
    counts = np.unique(np.rint((matched - matched.min()) / step), return_counts=True)[1]
    # The chance of drawing these distinct values, and then of drawing them in this order.
    draw_bits = counts.size * math.log2(max(level_count / counts.size, 1))
    order_bits = -float(np.sum(counts * np.log2(counts / matched.size)))
    return draw_bits + order_bits
