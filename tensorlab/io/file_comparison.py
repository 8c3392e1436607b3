"""Compare two files, and infer from each what the other does not say: its dtype and its shape."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import DTypeLike

from ..comparison.tolerance import Tolerance
from ..diagnosis.error_class import classify_error
from ..errors import Error
from ..layout.dtypes import Array
from ..validation.report import Report
from ..validation.validate import validate
from . import arrays
from .dump import OptionError
from .raw import RawDtype, infer_dtype, measure_fit

CHANNELS_FIRST_LAYOUTS = {3: "CHW", 4: "BCHW", 5: "BCHWD"}


@dataclass(frozen=True)
class ArraySource:
    """A path or an array, with the options of `tl.load`."""

    source: Any
    dtype: DTypeLike | None = None
    shape: Sequence[int] | None = None
    key: str | None = None
    channels_first: bool = False


class _Side:
    """One of the two files, while it is being read."""

    def __init__(self, name: str, options: ArraySource) -> None:
        self.name, self.options = name, options
        with self.name_errors():
            self.undecoded = self.dump = arrays.read_source(options.source, options.key)
        self.is_channels_first = options.channels_first and self.dump.kind != "image"
        self.is_raw = self.dump.kind == "raw"

    @contextlib.contextmanager
    def name_errors(self) -> Iterator[None]:
        try:
            yield
        except OptionError as error:
            raise OptionError(error.problem, error.action, error.option, self.name) from error
        except Error as error:
            raise Error(f"{self.name}: {error}") from error

    def decode(self, other: "_Side | None") -> None:
        reference = None if other is None else other.get_values_in_order_of(self)
        # One dtype is often given for both files, and only a raw dump or text needs it.
        dtype = None if self.undecoded.kind in ("array", "image") else self.options.dtype
        with self.name_errors():
            self.dump = arrays.decode_dump(self.undecoded, dtype, reference)
            if self.options.shape is None:
                return
            size = math.prod(self.options.shape)
            # A dump of the wrong size is a fault to diagnose, if the shape is the other file's.
            if size == self.dump.values.size or reference is None or size != reference.size:
                self.dump = arrays.apply_shape(self.dump, self.options.shape)

    def get_values_in_order_of(self, other: "_Side") -> Array:
        if self.is_channels_first == other.is_channels_first or self.dump.values.ndim < 3:
            return self.dump.values
        if self.is_channels_first:
            return arrays.move_channels_last(self.dump.values)
        return arrays.move_channels_first(self.dump.values)

    def infer_shape(self, other: "_Side") -> None:
        shape = other.get_values_in_order_of(self).shape
        if len(shape) > 1 and len(shape) >= self.dump.values.ndim:
            self.dump = arrays.infer_shape(self.dump, shape)
        if self.dump.values.size != math.prod(shape) and arrays.can_reshape(self.dump, shape):
            self.dump = self.dump.with_values(self.dump.values.ravel())


def compare_files(
    actual: ArraySource,
    expected: ArraySource,
    *,
    atol: float = 0,
    rtol: float = 0,
    max_mismatch_fraction: float = 0,
    layout: str | None = None,
) -> Report:
    """Validate one file against another, in the axis order of `actual`.

    The report's message has a line for everything that was inferred.

    >>> compare_files(ArraySource([[1, 2, 3]]), ArraySource([1, 2, 3])).passed
    True
    """
    tolerance = Tolerance(atol, rtol)
    first, second = sides = _Side("actual", actual), _Side("expected", expected)
    _decode_both(first, second)
    first.infer_shape(second)
    second.infer_shape(first)
    notes = [f"{side.name}: {note}" for side in sides for note in side.dump.notes]

    actual_values, expected_values = first.dump.values, second.get_values_in_order_of(first)
    shapes = actual_values.shape, expected_values.shape
    has_extra_axes = shapes[0] != shapes[1] and len({*map(arrays.squeeze_shape, shapes)}) == 1
    # An extra axis of size 1 hides no fault, but a moved one, as in (1, 5) and (5, 1), might.
    has_extra_axes = has_extra_axes and len(shapes[0]) != len(shapes[1])
    if has_extra_axes:
        actual_values = actual_values.reshape(max(shapes, key=len))
        expected_values = expected_values.reshape(actual_values.shape)
    if layout is None or len(layout) != expected_values.ndim:
        layouts = CHANNELS_FIRST_LAYOUTS if first.is_channels_first else {}
        layout = layouts.get(expected_values.ndim)
    report = validate(
        actual_values,
        expected_values.reshape(expected_values.shape or 1),  # A scalar must not broadcast.
        atol=atol,
        rtol=rtol,
        max_mismatch_fraction=max_mismatch_fraction,
        layout=layout,
    )
    if has_extra_axes:
        notes.append(_describe_extra_axes(*shapes, is_equal=report.passed))
    if any(side.dump.damage for side in sides):
        report = replace(report, passed=False)
        notes += [f"{side.name}: {side.dump.damage}" for side in sides if side.dump.damage]
    for side, other in [] if report.passed else [sides, sides[::-1]]:
        cause = _describe_wrong_dtype(side, other) or _describe_truncation(side, other, tolerance)
        if cause and not (side is first and _has_finding_about_reading(report)):
            # The diagnosis would blame the values for what is wrong with the file.
            report = replace(report, diagnoser=None)
            notes.append(f"{side.name}: {cause}")
    return replace(report, message="\n".join(filter(None, [*notes, report.message])))


def _has_finding_about_reading(report: Report) -> bool:
    return any({"reinterpret", "size"} & set(finding.kinds) for finding in report.findings[:1])


def _decode_both(actual: _Side, expected: _Side) -> None:
    """Decode first the file that says more about itself, and use it as the other's reference."""

    def rank_completeness(side: _Side) -> int:
        if side.undecoded.kind in ("array", "image"):
            return 4
        if side.is_raw and side.options.dtype is None:
            return 0
        return 1 + side.is_raw + (side.options.shape is not None)

    known, unknown = sorted([expected, actual], key=rank_completeness, reverse=True)
    known.decode(None)
    unknown.decode(known)


def _describe_extra_axes(actual: tuple[int, ...], expected: tuple[int, ...], is_equal: bool) -> str:
    is_batch = (1, *min(actual, expected, key=len)) == max(actual, expected, key=len)
    difference = "the batch axis differs" if is_batch else "axes of size 1 differ"
    start = "The values are equal; only" if is_equal else "In the shapes, only"
    return f"{start} {difference}: actual is {actual} and expected is {expected}."


def _describe_wrong_dtype(side: _Side, other: _Side) -> str | None:
    if not side.is_raw or side.options.dtype is None:
        return None
    data, reference = side.undecoded.values, other.get_values_in_order_of(side)
    given = measure_fit(data, reference, RawDtype.parse(side.options.dtype))
    best = infer_dtype(data, reference)
    if best.score < given.score + (0.5 if best.is_match and not given.is_match else 1.5):
        return None
    verb = "match" if best.is_match else "fit better"
    return f"These bytes {verb} as {best.raw_dtype}, not {given.raw_dtype}."


def _describe_truncation(side: _Side, other: _Side, tolerance: Tolerance) -> str | None:
    values, reference = side.dump.values, other.get_values_in_order_of(side)
    if values.ndim != 1 or not 0 < values.size < reference.size:
        return None
    if reference.ndim == 1 and side.name == "expected" and not side.dump.damage:
        return None  # Of two flat dumps, `actual` may as well be too long.
    start = reference.flat[: values.size]
    mismatch_count = int(tolerance.find_mismatches(values, start).sum())
    error_class = classify_error(values, start, "C") if mismatch_count else "none"
    if error_class == "none":
        counts = f"{values.size:,} values match"
    elif error_class != "fault":
        counts = f"{values.size:,} values match up to {error_class}"
    elif mismatch_count <= values.size // 100:  # Such as a number that lost its last digits.
        counts = f"{values.size - mismatch_count:,} values match, {mismatch_count:,} differ"
    else:
        return None
    return f"Cut short: {counts}, {reference.size - values.size:,} are missing."


def parse_shape(text: str) -> tuple[int, ...] | None:
    """Return the shape that a person typed, or None for empty text.

    >>> parse_shape("(1, 224, 224, 3)") == parse_shape("1x224x224x3")
    True
    """
    sizes = re.findall(r"[^\s,x×*()\[\]]+", text)
    if not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise Error(f"Write the shape as 1, 224, 224, 3; got {text!r}.")
    return tuple(map(int, sizes)) or None
