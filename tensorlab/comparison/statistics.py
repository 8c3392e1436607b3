"""The sizes of the errors. NumPy and the device both measure parts, which are merged here."""

import math
from dataclasses import dataclass

import numpy as np

from ..layout.axes import Shape
from ..layout.dtypes import Array
from .distance import compute_distance, compute_ulp_distance
from .tolerance import Tolerance

DECADES = range(-46, 40)  # The histogram's bins: 10**n <= error < 10**(n + 1).
DECADE_MARGIN = 1e-9  # Keeps an exact power of ten in its bin, however log10 rounds.

# The measurements of one part of the arrays. The sums cover pairs of finite values.
PARTIAL_DTYPE = np.dtype(
    [
        ("max_abs_error", "f8"),
        ("max_rel_error", "f8"),
        ("max_ulp_error", "f8"),
        ("worst_mismatch_error", "f8"),  # -1 if the part has no mismatch.
        ("product_sum", "f8"),
        ("actual_square_sum", "f8"),
        ("expected_square_sum", "f8"),
        ("error_square_sum", "f8"),
        ("worst_flat_index", "i8"),
        ("mismatch_count", "i8"),
        ("non_finite_count", "i8"),
    ]
)


@dataclass(frozen=True, eq=False)
class ComparisonStatistics:
    """The errors over all compared values. A NaN or infinity that differs is an infinite error."""

    max_abs_error: float
    max_rel_error: float
    max_ulp_error: float
    worst_index: Shape | None  # Of the mismatch with the largest absolute error.
    cosine_similarity: float
    snr_db: float
    rms_error: float
    non_finite_count: int
    error_histogram: Array  # For each of DECADES: errors within tolerance, and mismatches.


@np.errstate(all="ignore")
def measure_part(
    actual: Array, expected: Array, is_mismatch: Array, tolerance: Tolerance
) -> tuple[Array, Array]:
    """Return the PARTIAL_DTYPE record and the histogram of two flat arrays."""
    partial = np.zeros((), PARTIAL_DTYPE)
    wide_actual, wide_expected = actual.astype(np.float64), expected.astype(np.float64)
    is_finite = np.isfinite(wide_actual) & np.isfinite(wide_expected)
    if not is_finite.all():
        wide_actual, wide_expected = wide_actual[is_finite], wide_expected[is_finite]
    partial["product_sum"] = np.einsum("i,i", wide_actual, wide_expected)
    partial["actual_square_sum"] = np.einsum("i,i", wide_actual, wide_actual)
    partial["expected_square_sum"] = np.einsum("i,i", wide_expected, wide_expected)

    differs = is_mismatch | Tolerance(wrap=tolerance.wrap).find_mismatches(actual, expected)
    indices = np.flatnonzero(differs)
    if indices.size < actual.size:
        actual, expected, is_mismatch = actual[indices], expected[indices], is_mismatch[indices]
    errors = compute_distance(actual, expected, tolerance.wrap)
    errors[np.isnan(errors)] = math.inf
    is_infinite = np.isinf(errors)
    relative_errors = np.where(is_infinite, math.inf, errors / np.abs(expected.astype(np.float64)))
    ulp_errors = compute_ulp_distance(actual, expected) if actual.dtype.kind == "f" else errors
    partial["max_abs_error"] = errors.max(initial=0)
    partial["max_rel_error"] = np.fmax.reduce(relative_errors, initial=0)
    partial["max_ulp_error"] = ulp_errors.max(initial=0)
    partial["error_square_sum"] = np.einsum("i,i", errors, errors)
    partial["non_finite_count"] = np.count_nonzero(is_infinite)
    partial["mismatch_count"] = np.count_nonzero(is_mismatch)
    partial["worst_mismatch_error"] = -1
    if is_mismatch.any():
        worst = np.where(is_mismatch, errors, -1).argmax()
        partial["worst_mismatch_error"] = errors[worst]
        partial["worst_flat_index"] = indices[worst]

    decades = np.floor(np.log10(errors) + DECADE_MARGIN).clip(DECADES[0], DECADES[-1])
    bins = decades.astype(int) - DECADES[0] + len(DECADES) * is_mismatch
    histogram = np.bincount(bins[~is_infinite & (errors > 0)], minlength=2 * len(DECADES))
    return partial, histogram


@np.errstate(all="ignore")
def merge_partials(
    partials: Array, histogram: Array, shape: Shape, compared_count: int
) -> ComparisonStatistics:
    """Combine the records of all parts, which are in C order, into the statistics of the whole."""
    totals = {name: partials[name].sum() for name in PARTIAL_DTYPE.names or ()}
    worst_index = None
    if partials["worst_mismatch_error"].max(initial=-1) >= 0:
        flat_index = partials["worst_flat_index"][partials["worst_mismatch_error"].argmax()]
        worst_index = tuple(map(int, np.unravel_index(flat_index, shape)))

    error_power, signal_power = totals["error_square_sum"], totals["expected_square_sum"]
    norm_product = np.sqrt(totals["actual_square_sum"]) * np.sqrt(signal_power)
    if totals["non_finite_count"] or not compared_count:
        cosine_similarity, snr_db = math.nan, -math.inf
    elif error_power == 0:
        cosine_similarity, snr_db = 1.0, math.inf
    else:
        cosine_similarity = totals["product_sum"] / norm_product if norm_product else 0.0
        snr_db = 10 * np.log10(signal_power / error_power)

    histogram = histogram.astype(np.int64).reshape(2, len(DECADES))
    histogram.flags.writeable = False
    return ComparisonStatistics(
        max_abs_error=float(partials["max_abs_error"].max(initial=0)),
        max_rel_error=float(partials["max_rel_error"].max(initial=0)),
        max_ulp_error=float(partials["max_ulp_error"].max(initial=0)),
        worst_index=worst_index,
        cosine_similarity=float(np.clip(cosine_similarity, -1, 1)),
        snr_db=float(snr_db),
        rms_error=math.sqrt(error_power / max(compared_count, 1)),
        non_finite_count=int(totals["non_finite_count"]),
        error_histogram=histogram,
    )
