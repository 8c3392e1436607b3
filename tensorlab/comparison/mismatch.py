"""One pair of values that do not match."""

from typing import Any, NamedTuple

import numpy as np

from ..layout.axes import Shape
from ..layout.dtypes import view_as_bits


class Mismatch(NamedTuple):
    index: Shape  # type: ignore[assignment]
    actual: Any
    expected: Any

    def __str__(self) -> str:
        actual_text, expected_text = format_distinct(self.actual, self.expected)
        return f"{self.index}: actual {actual_text}, expected {expected_text}"


def format_distinct(actual: Any, expected: Any) -> tuple[str, str]:
    """Format two different values with enough detail that the texts differ too.

    >>> format_distinct(np.float32(0.1), np.float64(0.1))
    ('0.10000000149011612 (float32)', '0.1 (float64)')
    """
    if not isinstance(actual, np.number) or not isinstance(expected, np.number):
        format_label = repr if str(actual) == str(expected) else str
        return format_label(actual), format_label(expected)
    if actual.dtype != expected.dtype and float(str(actual)) == float(str(expected)):
        return f"{actual.item()} ({actual.dtype})", f"{expected.item()} ({expected.dtype})"
    if str(actual) == str(expected):  # NaNs with different payloads.
        actual_bits, expected_bits = view_as_bits(np.array([actual, expected]))
        return f"{actual} ({actual_bits:#x})", f"{expected} ({expected_bits:#x})"
    return str(actual), str(expected)
