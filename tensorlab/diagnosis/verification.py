"""Decide whether a chain explains the data, and account for what remains."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..layout.dtypes import Array
from .chain import Chain, Link
from .error_class import classify_error
from .faults.base import Fault
from .faults.geometry import Resampled, Shift
from .faults.loss import Region, Unwritten
from .faults.precision import HALF_MAX, HalfOverflow
from .loss_search import Cover, Mismatches
from .precision_search import MIN_FILTER_ERROR, find_precision_faults, has_other_filter
from .problem import Problem
from .remainder import Remainder
from .residual import ABOVE_NOISE, LARGE, Residual, compute_residual
from .scoring import Fit, count_evidence_bits, count_levels

MAX_NOISE_QUARTILE = 0.12  # Of the spread. Unrelated data has about 0.45.
MAX_FILTER_QUARTILE = 0.25
MAX_UNEXPLAINED_FRACTION = 0.1  # Of the informative values.
EVIDENCE_MARGIN = 9  # Bits. A coincidence this large happens once in 500 tries.

Ending = tuple[Link, ...]


@dataclass(frozen=True)
class Explanation:
    """A verified fit. Each of the `endings` completes its chain equally well."""

    fit: Fit
    endings: list[Ending]
    remainder: Remainder
    relative_noise: float
    is_complete: bool  # No other index map could explain more.

    @property
    def link_count(self) -> int:
        return len(self.fit.chain.links) + len(self.endings[0])


def verify(problem: Problem, fit: Fit) -> Explanation | None:
    """Check `fit` against every value. Return None if it leaves too much, or may be chance."""
    chain = fit.chain
    is_small = problem.info.size <= fit.actual.size  # Rounding can be large next to a few values.
    if fit.noise > MAX_FILTER_QUARTILE and not is_small:
        return None
    residual = compute_residual(problem, fit)
    if not residual.present_count:
        return None
    if alternatives := find_precision_faults(residual, residual.is_present):
        endings = [tuple(Link(fault, problem.info) for fault in faults) for faults in alternatives]
        if chain.links and not _has_evidence(residual, chain, None):
            return None
        return _conclude(residual, endings, 0, 0)

    is_resized = any(isinstance(fault, Resampled) for fault in chain.index_faults)
    if is_resized:
        is_accepted = fit.noise <= MAX_FILTER_QUARTILE and _has_evidence(residual, chain, None)
        return _conclude(residual, [()], 0, 0) if is_accepted else None
    explanation = _explain_mismatches(residual) if fit.noise <= MAX_NOISE_QUARTILE else None
    if explanation and any(explanation.endings):
        # The largest errors of a filter can look like a region, but they leave smaller ones.
        has_region = any(link.fault.kind == Region.kind for link in explanation.endings[0])
        if not has_region or explanation.relative_noise < MIN_FILTER_ERROR:
            return explanation
    if problem.allows(Resampled()) and has_other_filter(problem, fit):
        return _conclude(residual, [(Link(Resampled(), problem.info),)], 0, 0, is_complete=False)
    return explanation


def _explain_mismatches(residual: Residual) -> Explanation | None:
    problem, chain = residual.problem, residual.fit.chain
    endings, is_special = _explain_special_values(residual)
    special_count = int(np.count_nonzero(is_special))
    above_noise = Mismatches(residual, (residual.severity >= ABOVE_NOISE) & ~is_special)
    large = Mismatches(residual, (residual.severity == LARGE) & ~is_special)
    covers = _find_covers(above_noise, large)

    is_overwritten = is_special | covers[0].mask if covers else is_special
    unexplained = Mismatches(residual, large.mask & ~is_overwritten)
    covered_count = int(np.count_nonzero(above_noise.mask & is_overwritten))
    if covers:
        endings = [(cover.link, *ending) for cover in covers for ending in endings]
    elif not chain.links and not special_count and (outliers := _find_outliers(above_noise, large)):
        endings = [(Link(Region(indices=outliers.list_indices()), problem.info),)]
        is_overwritten, covered_count = outliers.mask, outliers.count
        unexplained = Mismatches(residual, large.mask & ~is_overwritten)

    if covered_count > 0.9 * above_noise.count:
        residual = residual.exclude_tail()
    lost_count = int(np.count_nonzero(is_overwritten & residual.is_present))

    fit = residual.fit
    is_active = fit.is_informative | (fit.errors > residual.threshold)
    active_count = (
        np.count_nonzero(is_active & fit.is_present) / fit.actual.size * problem.info.size
    )
    if unexplained.count > max(
        MAX_UNEXPLAINED_FRACTION * active_count, min(residual.max_outlier_count, active_count / 4)
    ):
        return None
    completed = replace(chain, final_links=endings[0])
    # NaN, or zeros after an exact start, can be stated of a few values without guessing a cause.
    is_evident = not chain.links and (
        _is_exact_before_zeros(residual, covers[0]) if covers else special_count
    )
    if not is_evident and not _has_evidence(residual, completed, covers[0] if covers else None):
        return None

    if completed.links and not chain.value_faults:
        is_compared = residual.is_present & ~is_overwritten & (residual.severity < ABOVE_NOISE)
        for faults in find_precision_faults(residual, is_compared)[:1]:
            if _is_evident_rounding(residual, is_compared):
                endings = [
                    (*ending, *(Link(fault, problem.info) for fault in faults))
                    for ending in endings
                ]
    has_box = any(type(link.fault) is Region and link.fault.box for link in endings[0])
    is_complete = unexplained.count <= residual.max_outlier_count and not has_box
    return _conclude(residual, endings, lost_count, unexplained.count, is_complete)


def _is_exact_before_zeros(residual: Residual, cover: Cover) -> bool:
    fault = cover.link.fault
    if not isinstance(fault, Unwritten) or fault.value != 0:
        return False
    actual, expected = residual.aligned, residual.problem.expected
    is_lost = np.broadcast_to(cover.mask, expected.shape)
    if min(np.count_nonzero(expected[is_lost]), np.count_nonzero(actual)) < 2:
        return False
    return np.array_equal(actual, np.where(is_lost, 0, expected))


def _is_evident_rounding(residual: Residual, is_compared: Array) -> bool:
    """Whether enough values show the rounding for it to be named beside another fault."""
    return int(np.count_nonzero((residual.aligned != residual.problem.expected) & is_compared)) >= 4


def _explain_special_values(residual: Residual) -> tuple[list[Ending], Array]:
    """Explain the mismatches that hold NaN, infinity or the largest half, and mark them."""
    problem, aligned = residual.problem, residual.aligned
    if aligned.dtype.kind != "f" or -HALF_MAX < aligned.min() <= aligned.max() < HALF_MAX:
        return [()], np.zeros(aligned.shape, bool)
    is_special = residual.severity >= ABOVE_NOISE
    is_special &= ~np.isfinite(aligned) | (aligned == HALF_MAX) | (aligned == -HALF_MAX)
    is_special &= np.isfinite(problem.expected)
    if not is_special.any():
        return [()], is_special
    values, magnitudes = (
        aligned[is_special],
        np.abs(problem.expected[is_special].astype(np.float64)),
    )
    faults: list[Fault] = []
    if not np.isnan(values).any() and magnitudes.min() > 0.99 * HALF_MAX:
        faults = [HalfOverflow(clamped=bool(np.isfinite(values).all()), rounded=True)]
    elif (is_special := is_special & ~np.isfinite(aligned)).any():
        mismatches = Mismatches(residual, is_special)
        faults = [mismatches.describe_non_finite()]
        if mismatches.count > 1:  # NaN is also a common sentinel for unwritten memory.
            covers = mismatches.find_covers()
            faults[:0] = [cover.link.fault for cover in covers if not cover.uncovered_count]
    endings: list[Ending] = [
        (Link(fault, problem.info),) for fault in faults if problem.allows(fault)
    ]
    return (endings, is_special) if endings else ([()], np.zeros(aligned.shape, bool))


def _find_covers(above_noise: Mismatches, large: Mismatches) -> list[Cover]:
    """Prefer a named fault to a box, and all the errors above noise to only the large ones."""
    levels = [above_noise] if large.count == above_noise.count else [above_noise, large]
    levels = [mismatches for mismatches in levels if mismatches.count]
    for mismatches in levels:
        if covers := mismatches.find_covers():
            return covers
    if above_noise.problem.allows(Region()):
        has_other_fault = bool(above_noise.residual.fit.chain.links)
        for mismatches in levels:
            is_few = mismatches.count <= mismatches.residual.max_outlier_count
            cover = (
                None
                if is_few and has_other_fault and mismatches.count < 16
                else mismatches.find_box_cover()
            )
            if cover and (has_other_fault or _is_fault(mismatches.residual)):
                return [cover]
    return []


def _find_outliers(above_noise: Mismatches, large: Mismatches) -> Mismatches | None:
    residual = large.residual
    for mismatches in above_noise, large:
        is_few = 0 < mismatches.count <= residual.max_outlier_count
        # The tail of noise is gradual. Outliers stand apart from it.
        is_apart = 2 * mismatches.count > above_noise.count or residual.threshold < 0.05
        is_significant = mismatches is large or residual.threshold < 1e-3
        if is_few and is_apart and is_significant and residual.problem.allows(Region()):
            return mismatches if _is_fault(residual) else None
    return None


def _is_fault(residual: Residual) -> bool:
    """Whether the report's `error_class` agrees that the error is more than noise."""
    problem = residual.problem
    return classify_error(residual.aligned, problem.expected, problem.info.axes) == "fault"


def _has_evidence(residual: Residual, chain: Chain, cover: Cover | None) -> bool:
    """Whether the values that match are too many, and too close, to be a coincidence."""
    fit, offsets = residual.fit, residual.problem.sample_offsets
    is_matched = fit.is_present & (residual.severity.reshape(-1)[offsets] < LARGE)
    is_covered = np.zeros_like(is_matched)
    if cover:
        is_covered = np.broadcast_to(cover.mask, chain.info.shape)[
            np.unravel_index(offsets, chain.info.shape)
        ]
    is_matched &= ~is_covered
    errors = fit.errors[is_matched & fit.is_informative]
    noise = math.sqrt(np.mean(errors**2)) * fit.spread if errors.size else 0
    level_count = count_levels(fit.equalized[1], chain.info.dtype, noise)
    if chain.value_faults:  # A fitted map can send a few levels of actual anywhere.
        level_count = min(level_count, count_levels(fit.actual, residual.aligned.dtype))
    bits_per_value = math.log2(level_count)
    evidence = count_evidence_bits(fit.equalized[1][is_matched], level_count)
    if cover and type(cover.link.fault) is not Region:
        evidence += min(int(np.count_nonzero(is_covered)) - 1, 2) * bits_per_value
    # Any of the values could have been the ones left out.
    left_out_count = int(np.count_nonzero(fit.is_present & ~is_matched & ~is_covered))
    charge = left_out_count * math.log2(math.e * fit.actual.size / max(left_out_count, 1))
    return (
        evidence
        >= charge + chain.complexity + chain.count_fitted_bits(bits_per_value) + EVIDENCE_MARGIN
    )


def _conclude(
    residual: Residual,
    endings: list[Ending],
    lost_count: int,
    mismatch_count: int,
    is_complete: bool = True,
) -> Explanation:
    problem, chain = residual.problem, residual.fit.chain
    remainder = Remainder(
        value_count=problem.info.size,
        missing_count=problem.info.size - residual.present_count + lost_count,
        mismatch_count=mismatch_count,
        snr_db=residual.snr_db,
        is_tolerated=residual.is_tolerated,
    )
    has_unknown_fill = any(
        isinstance(fault, Shift) and not fault.fill for fault in chain.index_faults
    )
    return Explanation(
        residual.fit,
        endings,
        remainder,
        residual.relative_noise,
        is_complete and not has_unknown_fill,
    )
