"""Compare and format what answers return: numbers, text, arrays and containers of them."""

import cmath
import numbers
import reprlib
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import Error
from ..layout.dtypes import as_array
from ..validation.report import Report
from ..validation.validate import validate

MAX_LISTED_ITEM_COUNT = 8


@dataclass(frozen=True)
class Difference:
    """The first part of a result that differs. `path` is its subscript, such as "['s'][0]"."""

    actual: Any
    expected: Any
    path: str = ""
    advice: str = ""
    report: Report | None = None  # Set if both parts are numeric arrays.


def find_difference(actual: Any, expected: Any, rtol: float, path: str = "") -> Difference | None:
    """Return None if `actual` matches. Lists, tuples and arrays may stand in for each other."""
    actual, expected = _unwrap_scalar(actual), _unwrap_scalar(expected)
    difference = Difference(actual, expected, path)
    if isinstance(expected, np.ndarray):
        return _compare_arrays(difference, rtol)
    if isinstance(expected, Mapping):
        if not isinstance(actual, Mapping) or actual.keys() != expected.keys():
            return difference
        return _compare_items(actual, expected, list(expected), rtol, path)
    if isinstance(expected, list | tuple):
        if not isinstance(actual, list | tuple | np.ndarray) or len(actual) != len(expected):
            return difference
        return _compare_items(actual, expected, list(range(len(expected))), rtol, path)
    if isinstance(expected, numbers.Number):
        return _compare_numbers(difference, rtol)
    if isinstance(actual, np.ndarray) or not np.all(actual == expected):
        return difference
    return None


def _unwrap_scalar(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        return value.item()
    return value


def _compare_items(
    actual: Any, expected: Any, keys: list[Any], rtol: float, path: str
) -> Difference | None:
    for key in keys:
        if difference := find_difference(actual[key], expected[key], rtol, f"{path}[{key!r}]"):
            return difference
    return None


def _compare_numbers(difference: Difference, rtol: float) -> Difference | None:
    actual, expected = difference.actual, difference.expected
    if not isinstance(actual, numbers.Number):
        return difference
    if type(expected) is int and isinstance(actual, float):
        advice = "It must be an integer: divide with //, or convert with int()."
        return Difference(actual, expected, difference.path, advice)
    return None if _is_close(actual, expected, rtol) else difference


def _is_close(actual: Any, expected: Any, rtol: float) -> bool:
    if actual == expected:
        return True
    if isinstance(expected, float | complex) and not cmath.isfinite(expected):
        return cmath.isnan(expected) and cmath.isnan(actual)
    return rtol > 0 and abs(actual - expected) <= rtol * abs(expected)


def _compare_arrays(difference: Difference, rtol: float) -> Difference | None:
    actual, expected = difference.actual, difference.expected
    if expected.dtype.kind in "biuf" and expected.size and expected.ndim <= 5:
        try:
            report = validate(as_array(actual), expected, rtol=rtol)
        except Error:  # `actual` is not numeric, or is ragged.
            return difference
        return None if report else Difference(actual, expected, difference.path, report=report)
    if isinstance(actual, np.ndarray) and actual.shape != expected.shape:
        return difference
    return find_difference(actual, expected.tolist(), rtol, difference.path)


def format_value(value: Any) -> str:
    """Return a short form of `value`, as a learner would type it."""
    if isinstance(value, np.ndarray):
        if value.ndim == 1 and value.size <= MAX_LISTED_ITEM_COUNT:
            return f"[{_format_items([*map(format_value, value)])}]"
        return f"<{value.dtype} array {value.shape}>" if value.ndim else format_value(value[()])
    if isinstance(value, Mapping):
        items = [f"{format_value(key)}: {format_value(item)}" for key, item in value.items()]
        return f"{{{_format_items(items)}}}"
    if isinstance(value, Set) and value:
        return f"{{{_format_items(sorted(map(format_value, value)))}}}"
    if isinstance(value, list):
        return f"[{_format_items([*map(format_value, value)])}]"
    if isinstance(value, tuple):
        trailing_comma = "," if len(value) == 1 else ""
        return f"({_format_items([*map(format_value, value)])}{trailing_comma})"
    if isinstance(value, np.number | np.bool_):
        return str(value)
    if isinstance(value, str):
        return reprlib.Repr(maxstring=200).repr(str(value))
    return getattr(value, "__name__", None) or reprlib.Repr(maxother=80).repr(value)


def _format_items(items: list[str]) -> str:
    if len(items) > MAX_LISTED_ITEM_COUNT:
        items = [*items[:MAX_LISTED_ITEM_COUNT], "..."]
    return ", ".join(items)
