"""Compare values, and labels."""

import functools
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..comparison.comparison import Comparison, compare
from ..comparison.mismatch import Mismatch
from ..comparison.tolerance import Tolerance
from ..diagnosis.finding import Finding
from ..diagnosis.search import diagnose
from ..errors import Error
from ..layout.axes import DEFAULT_LAYOUTS, parse_layout
from ..layout.dtypes import Array, DType, as_array
from ..layout.stored_tensor import StoredTensor, copy_read_only
from .report import Report
from .selection import combine_masks, parse_mask, parse_region, split_masked_array

Operand = Array | StoredTensor


def validate(
    actual: object,
    expected: object,
    *,
    atol: float = 0,
    rtol: float = 0,
    max_mismatch_fraction: float = 0,
    region: Any = None,
    mask: object = None,
    wrap: bool = False,
    bits: bool = False,
    layout: str | None = None,
) -> Report:
    """Compare an array or device tensor with another, or with one constant; exactly by default.

    A value passes if abs(actual - expected) <= atol + rtol * abs(expected). `region` (a tuple
    of slices) and `mask` select what is compared. `wrap` uses the modular distance of integers.
    `bits` also tells -0 from 0, and one NaN from another. `layout` names the axes, for messages.

    >>> tl.validate([1.0, 2.0], [1.0, 2.1], atol=0.2)
    PASSED: all 2 values match (atol=0.2)
    Worst error: 0.1 absolute, 0.04762 relative, 2.252e+14 ULP (steps between floats).
    >>> bool(tl.validate(np.uint8([255]), 0, atol=1, wrap=True))
    True
    """
    tolerance = Tolerance(atol, rtol, wrap, bits)
    if not isinstance(max_mismatch_fraction, numbers.Real) or not 0 <= max_mismatch_fraction <= 1:
        raise Error(f"`max_mismatch_fraction` must be from 0 to 1; got {max_mismatch_fraction!r}.")
    actual, actual_mask = split_masked_array(actual)
    expected, expected_mask = split_masked_array(expected)
    actual_operand = _parse_operand(actual)
    if not actual_operand.shape:
        actual_operand = np.atleast_1d(actual_operand)
    shape = actual_operand.shape
    expected_operand = _parse_operand(expected)
    is_constant = not expected_operand.shape
    if is_constant:
        expected_operand = np.broadcast_to(_parse_constant(expected, actual_operand.dtype), shape)
    _check_dtypes(actual_operand.dtype, expected_operand.dtype, tolerance)
    layout = _find_layout(layout, actual_operand, expected_operand)
    if expected_operand.shape != shape:
        return _report_shape_difference(actual_operand, expected_operand, tolerance, layout)

    masks = [visible for visible in (actual_mask, expected_mask) if visible is not None]
    has_hidden_data = bool(masks)
    if mask is not None:
        masks.append(parse_mask(mask, shape))
    if region is not None:
        masks += parse_region(region, shape)
    axis_names = layout or DEFAULT_LAYOUTS.get(len(shape), "")
    selection = combine_masks(masks, shape)
    comparison = compare(actual_operand, expected_operand, axis_names, tolerance, selection)

    mismatch_count, compared_count = comparison.mismatch_count, comparison.compared_count
    tolerance_text = str(tolerance)
    if max_mismatch_fraction:
        tolerance_text += f", {max_mismatch_fraction:.4g} of them may differ"
    diagnoser = None
    if mismatch_count and not is_constant:
        diagnoser = functools.partial(_diagnose_comparison, comparison, layout, has_hidden_data)
    return Report(
        passed=compared_count > 0 and mismatch_count / compared_count <= max_mismatch_fraction,
        mismatches=mismatch_count,
        compared=compared_count,
        message="" if compared_count else "Nothing was compared, which is not a pass.",
        tolerance_text=tolerance_text,
        comparison=comparison,
        tensor=actual_operand if isinstance(actual_operand, StoredTensor) else None,
        diagnoser=diagnoser,
    )


def validate_labels(actual: Sequence[Any], expected: Sequence[Any]) -> Report:
    """Compare two lists of class labels, numbers or strings, position by position.

    >>> tl.validate_labels(["cat", "dog"], ["cat", "fox"])
    FAILED: labels: 1 of 2 values differ, 50% (exact)
      (1,): actual dog, expected fox
    """
    actual_labels, expected_labels = _parse_labels(actual), _parse_labels(expected)
    count = len(actual_labels)
    if count != len(expected_labels) or not count:
        message = f"`actual` has {count} labels, and `expected` has {len(expected_labels)}."
        return Report(False, subject="labels", message=message)
    is_hidden = np.ma.getmaskarray(actual_labels) | np.ma.getmaskarray(expected_labels)
    indices = np.flatnonzero((actual_labels.data != expected_labels.data) & ~is_hidden).tolist()
    return Report(
        passed=not indices and not is_hidden.all(),
        mismatches=len(indices),
        compared=int(np.count_nonzero(~is_hidden)),
        subject="labels",
        tolerance_text="exact",
        label_mismatches=tuple(
            Mismatch((index,), actual_labels[index], expected_labels[index]) for index in indices
        ),
    )


def _parse_labels(labels: Any) -> Any:
    if hasattr(labels, "__dlpack__") and not isinstance(labels, np.ndarray):
        labels = as_array(labels)
    array = np.ma.asarray(labels, dtype=object)
    if array.ndim != 1:
        raise Error(f"Labels must be a flat list; got the shape {array.shape}.")
    return array


def _parse_operand(data: object) -> Operand:
    return data.snapshot() if isinstance(data, StoredTensor) else as_array(data)


def _parse_constant(value: object, dtype: DType) -> Array:
    """Return `value` as `dtype` if it fits. As in NumPy, a Python float may round to do so."""
    constant = as_array(value)
    with np.errstate(all="ignore"):
        converted = constant.astype(dtype)
    if type(value) is float and dtype.kind == "f":
        is_in_range = np.isinf(converted) == np.isinf(constant)
        fits = is_in_range and (converted == 0) == (constant == 0)
    else:
        fits = converted.item() == constant.item()
    return converted if fits else constant


def _check_dtypes(actual: DType, expected: DType, tolerance: Tolerance) -> None:
    if tolerance.wrap and "f" in (actual.kind, expected.kind):
        raise Error(f"`wrap=True` needs integers; got {actual} and {expected}.")
    if tolerance.bits and actual.name != expected.name:
        raise Error(f"`bits=True` needs one dtype; got {actual} and {expected}.")


def _find_layout(layout: str | None, actual: Operand, expected: Operand) -> str | None:
    """Return the names of the axes of `expected`, if the caller or a stored tensor gives them."""
    if layout is not None:
        return parse_layout(expected.shape, layout)
    for operand in expected, actual:
        if isinstance(operand, StoredTensor) and len(operand.shape) == len(expected.shape):
            return operand.descriptor.layout
    return None


def _report_shape_difference(
    actual: Operand, expected: Operand, tolerance: Tolerance, layout: str | None
) -> Report:
    actual_copy = copy_read_only(np.asarray(actual))
    expected_copy = copy_read_only(np.asarray(expected))
    message = (
        f"The shapes differ: actual is {actual.shape} and expected is {expected.shape}, "
        f"of sizes {actual_copy.size:,} and {expected_copy.size:,}."
    )
    return Report(
        passed=False,
        message=message,
        unmatched_pair=(actual_copy, expected_copy),
        diagnoser=functools.partial(_diagnose, actual_copy, expected_copy, tolerance, layout),
    )


def _diagnose_comparison(
    comparison: Comparison, layout: str | None, has_hidden_data: bool
) -> list[Finding]:
    actual = comparison.actual
    if has_hidden_data and comparison.selection is not None:  # It must not suggest a cause.
        actual = np.where(comparison.selection, actual, comparison.expected)
    return _diagnose(actual, comparison.expected, comparison.tolerance, layout)


def _diagnose(
    actual: Array, expected: Array, tolerance: Tolerance, layout: str | None
) -> list[Finding]:
    try:
        return diagnose(actual, expected, atol=tolerance.atol, rtol=tolerance.rtol, layout=layout)
    except Error:  # A report on tensors beyond the limits of diagnosis must still print.
        return []
