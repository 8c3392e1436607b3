"""Find the layer where a fault begins, among layers whose noise only accumulates.

No fixed threshold works: a correct int8 network ends at an SNR of 6 to 20 dB, which is where a
fault starts in a half-precision one. But noise sets each new low only a few dB below the last,
and it has no structure.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..layout.dtypes import Array
from ..validation.report import Report

MIN_FAULT_DROP_DB = 4.5  # For an error that has structure, or is too large for its arithmetic.
MIN_QUANTIZATION_DROP_DB = 12  # For one that would pass for quantization if it stood alone.
MIN_FLOAT_DROP_DB = 20  # For such an error after layers that only round.
SETTLING_LAYER_COUNT = 3  # In the first quantized layers, noise alone can drop by 20 dB.
MIN_PRECISE_SNR_DB = 35  # Above this, rounding noise has no structure, and int8 no fault.
MIN_STRUCTURE_GROUP_SIZE = 32  # With fewer values in a channel, noise can look like structure.
MIN_BASELINE_SIZE = 16  # The SNR of fewer values says little about the noise.
# A small output often sums many terms that cancel, so its SNR can be far below that of its input.
MAX_SMALL_SIZE = 256
MAX_SMALL_NOISE_DROP_DB = 25
MIN_SMALL_NOISE_SNR_DB = 20


@dataclass(frozen=True)
class Divergence:
    name: str
    reason: str


def find_divergence(reports: Mapping[str, Report]) -> Divergence | None:
    """Return the first failing layer whose error the noise of the earlier ones does not explain."""
    lowest_snr_db, quantized_count = math.inf, 0
    for name, report in reports.items():
        if not report and (reason := _explain_fault(report, lowest_snr_db, quantized_count)):
            return Divergence(name, reason)
        if report.compared >= MIN_BASELINE_SIZE and math.isfinite(report.snr_db):
            lowest_snr_db = min(lowest_snr_db, report.snr_db)
        quantized_count += report.error_class == "quantization"
    return None


def _explain_fault(report: Report, lowest_snr_db: float, quantized_count: int) -> str | None:
    if report.comparison is None or not report.mismatches:
        return report.message.splitlines()[-1]
    if count := report.comparison.statistics.non_finite_count:
        return f"{count:,} of its values differ by NaN or infinity."
    if report.error_class == "rounding":
        return None
    snr_db = report.snr_db
    drop_db = lowest_snr_db - snr_db
    is_small = report.compared <= MAX_SMALL_SIZE
    if is_small and drop_db < MAX_SMALL_NOISE_DROP_DB and snr_db > MIN_SMALL_NOISE_SNR_DB:
        return None
    if report.error_class == "fault" and math.isinf(lowest_snr_db):
        return f"No earlier layer differs, and its error (SNR {snr_db:.0f} dB) is not noise."
    if quantized_count and snr_db >= MIN_PRECISE_SNR_DB:
        is_fault = False  # A few values that rounded the other way have spread.
    elif report.error_class == "fault":
        is_fault = drop_db >= MIN_FAULT_DROP_DB * (2 if is_small else 1)
    elif not quantized_count:
        # After float layers, this much noise needs a quantizer, which leaves few distinct values.
        has_many_values = np.unique(report.comparison.actual.flat[:8192]).size > 256
        is_sudden = MIN_FLOAT_DROP_DB <= drop_db < math.inf and snr_db < MIN_PRECISE_SNR_DB
        is_fault = has_many_values and is_sudden
    else:
        is_fault = drop_db >= MIN_QUANTIZATION_DROP_DB and quantized_count >= SETTLING_LAYER_COUNT
    if is_fault:
        return (
            f"The SNR falls to {snr_db:.0f} dB; no earlier layer is below {lowest_snr_db:.0f} dB."
        )
    if (
        report.error_class == "fault"
        and lowest_snr_db >= MIN_PRECISE_SNR_DB
        and not quantized_count
        and report.compared >= MIN_STRUCTURE_GROUP_SIZE * max(report.comparison.shape)
    ):
        return f"Its error (SNR {snr_db:.0f} dB) has structure, which rounding noise lacks."
    if _has_constant_index(report.comparison.actual, report.comparison.expected):
        return "A whole channel, row or column is constant where the expected values vary."
    return None


def _has_constant_index(actual: Array, expected: Array) -> bool:
    """Dead channels barely move an int8 layer's SNR, but noise flattens only weak ones."""
    for axis in range(actual.ndim):
        other_axes = tuple(other for other in range(actual.ndim) if other != axis)
        is_constant = actual.max(other_axes) == actual.min(other_axes)
        if is_constant.any():
            variance = expected.var(other_axes, dtype=np.float64)
            is_dense = np.count_nonzero(expected, other_axes) >= 12
            if np.any(is_constant & is_dense & (variance > 0.5 * variance.mean())):
                return True
    return False
