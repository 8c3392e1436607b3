"""Compare every value once a chain is undone, and separate noise from mismatches."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, SupportsInt

import numpy as np

from ..layout.chunking import map_in_parallel
from ..layout.dtypes import Array
from .problem import Problem
from .program import Program
from .scoring import EXACT_ERROR, HALF_ERROR, Fit, compute_errors

BLOCK_SIZE = 1 << 16
ABOVE_NOISE, LARGE = 1, 2  # The severities of an error. Noise has severity 0.
MIN_NOISY_MISMATCH = 0.02  # In noisy data, a mismatch is at least this much of the spread.
MIN_LARGE_ERROR = 0.02  # Of the range. Five steps of an 8-bit quantizer.
MAX_MATCH_ERROR = 0.6  # Of the spread.


class Limits(NamedTuple):
    """An error is above noise if it exceeds `noise + relative * abs(expected)`, and so on."""

    noise: float
    large: float
    relative: float


class Totals(NamedTuple):
    signal_power: float
    core_power: float  # Of the errors of severity 0.
    tail_power: float
    intolerable_count: SupportsInt


@dataclass(frozen=True, eq=False)
class Residual:
    """Actual at expected's indices, and how far each of its values is from the chain's."""

    problem: Problem
    fit: Fit
    aligned: Array  # Before the value map is undone.
    is_present: Array
    severity: Array
    threshold: float  # The largest error of severity 0, in units of the spread.
    signal_power: float  # Sums of squares, in units of the spread.
    noise_power: float  # Of the errors that are not LARGE.
    tail_power: float  # Of the part of those that is ABOVE_NOISE.
    is_tolerated: bool  # Whether the user's tolerance covers the errors that are not LARGE.

    def exclude_tail(self) -> "Residual":
        """Return this residual for the case that a fault explains the errors above noise."""
        return replace(self, noise_power=self.noise_power - self.tail_power, tail_power=0)

    @cached_property
    def present_count(self) -> int:
        return int(np.count_nonzero(self.is_present))

    @property
    def relative_noise(self) -> float:
        return math.sqrt(self.noise_power / max(self.present_count, 1))

    @property
    def snr_db(self) -> float:
        # A fitted value map is exact if it leaves only the rounding of its own arithmetic.
        is_fitted = bool(self.fit.chain.value_faults)
        if not self.noise_power or (is_fitted and self.relative_noise < EXACT_ERROR):
            return math.inf
        return 10 * math.log10(max(self.signal_power / self.noise_power, 1e-30))

    @property
    def max_outlier_count(self) -> int:
        """How many scattered mismatches count as a few."""
        return max(
            min(self.present_count // 4, 1),
            min(self.present_count // 16, 8),
            self.present_count // 200,
        )


def compute_residual(problem: Problem, fit: Fit) -> Residual:
    """Undo the index map of `fit` on the whole array, and grade the error of each value."""
    info, decoded = problem.info, problem.decoded
    alignment = fit.chain.undo_index_map(Program(decoded.shape))
    aligned = np.ascontiguousarray(alignment.run(decoded))
    is_present = np.ones(info.shape, bool)
    if alignment.has_padding:
        is_present = np.ascontiguousarray(alignment.run(np.ones(decoded.shape, bool)))
    severity = np.zeros(info.shape, np.uint8)

    limits = _compute_limits(fit)
    tolerance, dtype = problem.tolerance, np.result_type(aligned, problem.expected, np.float32)
    has_tolerance = bool(tolerance.atol or tolerance.rtol)
    aligned_view, expected_view, present_view, severity_view = (
        array.reshape(-1, info.channel_count, info.channel_step).transpose(0, 2, 1)
        for array in (aligned, problem.expected, is_present, severity)
    )

    @np.errstate(all="ignore")
    def grade_block(block: tuple[slice, slice]) -> Totals:
        actual, expected = fit.chain.equalize(
            aligned_view[block].reshape(-1, info.channel_count).astype(dtype, copy=False),
            expected_view[block].reshape(-1, info.channel_count).astype(dtype, copy=False),
        )
        errors, magnitudes = compute_errors(actual, expected), np.abs(expected)
        if not present_view[block].all():
            errors[~present_view[block].reshape(errors.shape)] = 0
        if not np.isfinite(magnitudes.max()):
            magnitudes[~np.isfinite(magnitudes)] = 0
        is_intolerable = has_tolerance and errors > tolerance.atol + tolerance.rtol * magnitudes
        errors /= fit.spread
        magnitudes /= fit.spread
        signal_power = _sum_squares(magnitudes)
        excess = errors - limits.relative * magnitudes
        is_above_noise = excess > limits.noise
        if has_tolerance:
            is_above_noise &= is_intolerable
        if not is_above_noise.any():
            return Totals(signal_power, _sum_squares(errors), 0, np.count_nonzero(is_intolerable))
        is_large = is_above_noise & (excess > limits.large)
        grades = is_above_noise.view(np.uint8) + is_large.view(np.uint8)
        severity_view[block] = grades.reshape(severity_view[block].shape)
        errors = np.minimum(errors, 1e9)  # Infinity times 0 would be NaN.
        return Totals(
            signal_power,
            _sum_squares(errors * ~is_above_noise),
            _sum_squares(errors * (is_above_noise ^ is_large)),
            np.count_nonzero(is_intolerable & ~is_large),
        )

    totals = Totals(
        *np.sum(map_in_parallel(grade_block, _list_blocks(aligned_view.shape)), 0).tolist()
    )
    return Residual(
        problem,
        fit,
        aligned,
        is_present,
        severity,
        threshold=limits.noise,
        signal_power=totals.signal_power,
        noise_power=totals.core_power + totals.tail_power,
        tail_power=totals.tail_power,
        is_tolerated=has_tolerance and not totals.intolerable_count,
    )


def _compute_limits(fit: Fit) -> Limits:
    is_noisy = fit.noise > 2 * EXACT_ERROR
    noise = min(
        max(16 * fit.noise, MIN_NOISY_MISMATCH if is_noisy else EXACT_ERROR), MAX_MATCH_ERROR
    )
    reference = fit.equalized[1][np.isfinite(fit.equalized[1])]
    span = float(np.ptp(reference)) / fit.spread if reference.size else 0
    large = min(max(2 * noise, MIN_LARGE_ERROR * span), MAX_MATCH_ERROR)
    return Limits(noise, large, relative=2 * HALF_ERROR if is_noisy else EXACT_ERROR)


def _sum_squares(values: Array) -> float:
    flat = values.ravel(order="K")
    return float(flat @ flat)


def _list_blocks(shape: tuple[int, ...]) -> list[tuple[slice, slice]]:
    """Cut an (outer, inner, channel) array into blocks of whole pixels."""
    outer_count, inner_count, channel_count = shape
    inner_step = min(max(BLOCK_SIZE // channel_count, 1), inner_count)
    outer_step = max(BLOCK_SIZE // (channel_count * inner_step), 1)
    return [
        (slice(outer, outer + outer_step), slice(inner, inner + inner_step))
        for outer in range(0, outer_count, outer_step)
        for inner in range(0, inner_count, inner_step)
    ]
