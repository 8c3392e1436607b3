"""Find the tightest tolerance under which two arrays match."""

import math
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from ..comparison.tolerance import Tolerance
from ..errors import Error
from ..layout.dtypes import Array

WORKING_SET_SIZE = 512
RTOL_CHOICES = np.array(
    [0, *(float(f"{digit}e{exponent}") for exponent in range(-16, 0) for digit in range(1, 10))]
)


def suggest_tolerance(
    actual: Array, expected: Array, selection: Array | None = None
) -> dict[str, float]:
    """Return the one-digit `atol` and `rtol` that pass and allow the least error on average.

    >>> suggest_tolerance(np.float32([1000.45, 0.000018, 3]), np.float32([1000, 0, 3]))
    {'atol': 2e-05, 'rtol': 0.0005}
    """
    actual, expected = np.atleast_1d(actual, expected)
    is_finite = np.isfinite(actual) & np.isfinite(expected)
    is_selected = np.True_ if selection is None else selection
    _reject_non_finite_mismatches(actual, expected, ~is_finite & is_selected)
    is_compared = is_finite & is_selected
    if not is_compared.all():
        actual, expected = actual[is_compared], expected[is_compared]
    if not Tolerance().find_mismatches(actual, expected).any():
        return {"atol": 0.0, "rtol": 0.0}

    # Solve for a few elements, add those that the solution fails, and repeat.
    indices = np.linspace(0, actual.size - 1, min(actual.size, WORKING_SET_SIZE), dtype=np.intp)
    magnitudes = np.abs(expected.flat[indices].astype(np.float64))
    mean_magnitude = float(np.sum(magnitudes / magnitudes.size))
    while True:
        tolerance = _fit_tolerance(actual.flat[indices], expected.flat[indices], mean_magnitude)
        failed = np.flatnonzero(tolerance.find_mismatches(actual, expected))
        if not failed.size:
            return {"atol": tolerance.atol, "rtol": tolerance.rtol}
        excess = _compute_excess(actual.flat[failed], expected.flat[failed], tolerance.rtol)
        count = min(failed.size, WORKING_SET_SIZE)
        indices = np.append(indices, failed[np.argpartition(excess, -count)[-count:]])


def _reject_non_finite_mismatches(actual: Array, expected: Array, is_non_finite: Array) -> None:
    mismatches = Tolerance().find_mismatches(actual[is_non_finite], expected[is_non_finite])
    if mismatches.any():
        first = np.flatnonzero(is_non_finite)[mismatches.argmax()]
        index = tuple(map(int, np.unravel_index(first, actual.shape)))
        raise Error(
            f"No tolerance can pass: at {index}, `actual` is {actual[index]} and `expected` is "
            f"{expected[index]}. NaN matches only NaN, and an infinity only the same infinity."
        )


def _fit_tolerance(actual: Array, expected: Array, mean_magnitude: float) -> Tolerance:
    if "f" not in (actual.dtype.kind, expected.dtype.kind):
        # The error of an integer is a whole number of steps, whatever its magnitude.
        return Tolerance(int(np.abs(actual.astype(object) - expected.astype(object)).max()), 0.0)
    atols = _compute_excess(actual, expected, RTOL_CHOICES[:, None]).max(axis=1, initial=0)
    with np.errstate(over="ignore"):
        mean_allowances = atols + RTOL_CHOICES * mean_magnitude
        is_atol_enough = mean_allowances[0] <= 1.25 * mean_allowances.min()
    best = 0 if is_atol_enough else int(mean_allowances.argmin())

    def is_passing(atol: float, rtol: float) -> bool:
        return not Tolerance(atol, rtol).find_mismatches(actual, expected).any()

    rtols = RTOL_CHOICES[: best + 1].tolist()
    atol = next(atol for atol in _generate_round_values(atols[best]) if is_passing(atol, rtols[-1]))
    # Rounding `atol` up may have left room for a smaller `rtol`.
    return Tolerance(atol, rtols[bisect_left(rtols, True, key=lambda rtol: is_passing(atol, rtol))])


def _compute_excess(actual: Array, expected: Array, rtol: float | Array) -> Array:
    """Return the `atol` that each element needs beside `rtol`."""
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    with np.errstate(over="ignore"):
        return np.abs(actual - expected) - rtol * np.abs(expected)


def _generate_round_values(estimate: float) -> Iterator[float]:
    """Yield 0, and then ascending one-digit values from just below `estimate`."""
    yield 0.0
    if math.isfinite(estimate):
        for exponent in range(math.floor(math.log10(estimate)) - 1 if estimate else -45, 309):
            yield from (float(f"{digit}e{exponent}") for digit in range(1, 10))
    yield math.inf
