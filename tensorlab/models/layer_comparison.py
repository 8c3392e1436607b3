"""Compare two runs of a network, tensor by tensor."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from ..comparison.tolerance import Tolerance
from ..display import Displayable
from ..errors import Error
from ..io.file_comparison import ArraySource, compare_files
from ..io.formats import CollectionFormat, detect_format, list_keys, translate_read_errors
from ..validation.report import Report
from .layer_comparison_divergence import Divergence, find_divergence

Run = Mapping[str, Any] | str | os.PathLike[str]
MAX_LISTED_NAME_COUNT = 8


@dataclass(frozen=True, repr=False, eq=False)
class LayerComparison(Displayable, Mapping[str, Report]):
    """A `Report` for each layer, in execution order. Display it for a chart of the errors."""

    reports: Mapping[str, Report]
    only_in_actual: tuple[str, ...]
    only_in_expected: tuple[str, ...]
    unreadable: Mapping[str, str]  # The error message, by name.
    is_ordered_by_name: bool  # Neither run recorded the execution order.

    def __getitem__(self, name: str) -> Report:
        return self.reports[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.reports)

    def __len__(self) -> int:
        return len(self.reports)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def passed(self) -> bool:
        """Whether every tensor of either run was compared, and is within the tolerance."""
        is_complete = not (self.only_in_actual or self.only_in_expected or self.unreadable)
        return is_complete and all(self.reports.values())

    @cached_property
    def divergence(self) -> Divergence | None:
        return find_divergence(self.reports)

    @property
    def first_divergence(self) -> str | None:
        """The first layer whose error is a fault and not accumulated noise."""
        return self.divergence.name if self.divergence else None

    def format_summary(self) -> list[str]:
        """Return the verdict, and what could not be compared."""
        lines = [self._format_headline()]
        if self.divergence:
            lines.append(self.divergence.reason)
        for side, names in ("actual", self.only_in_actual), ("expected", self.only_in_expected):
            if names:
                lines.append(f"Only in {side} ({len(names)}): {_format_names(names)}.")
        lines += [f"Not compared: {name}: {error}" for name, error in self.unreadable.items()]
        if self.is_ordered_by_name:
            lines.append("The files record no execution order, so the layers are sorted by name.")
        return lines

    def _format_headline(self) -> str:
        if self.divergence:
            number = list(self).index(self.divergence.name) + 1
            return (
                f"FAILED: a fault begins at {self.divergence.name}, layer {number} of {len(self)}"
            )
        failed = [report for report in self.values() if not report]
        if not failed:
            tolerance = next(iter(self.values())).tolerance_text
            if self.passed:
                return f"PASSED: all {len(self)} layers match ({tolerance})"
            return f"INCOMPLETE: {len(self)} layers match ({tolerance}); others were not compared"
        error_classes = Counter(report.error_class for report in failed)
        is_quantized = error_classes["quantization"] > error_classes["rounding"]
        return (
            f"No fault: {len(failed)} of {len(self)} layers differ ({failed[0].tolerance_text}), "
            f"by {'quantization' if is_quantized else 'rounding'} noise that only accumulates, "
            f"to an SNR of {min(report.snr_db for report in failed):.0f} dB"
        )

    def format_table(self) -> list[str]:
        """Return a heading and one line for each layer."""
        width = max(len("layer"), *map(len, self))
        lines = [f"  {'layer':{width}}  SNR (dB)  max error  class"]
        for name, report in self.items():
            errors = f"{report.snr_db:8.1f}  {report.max_abs_error:9.3g}"
            if report.comparison is None:
                errors = f"{'the shapes differ':>19}"
            marker = "  <- first divergence" if name == self.first_divergence else ""
            lines.append(f"  {name:{width}}  {errors}  {report.error_class}{marker}")
        return lines

    def __repr__(self) -> str:
        return "\n".join([*self.format_summary(), *self.format_table()])


def compare_layers(
    actual: Run,
    expected: Run,
    *,
    atol: float = 0,
    rtol: float = 0,
    max_mismatch_fraction: float = 0,
    order: Iterable[str] | None = None,
    actual_dtype: DTypeLike | None = None,
    expected_dtype: DTypeLike | None = None,
    actual_channels_first: bool = False,
    expected_channels_first: bool = False,
) -> LayerComparison:
    """Compare two runs of a network by tensor name, and find the layer where a fault begins.

    A run is a mapping of names to arrays, an .npz or .safetensors file, or a directory of dumps.
    `order` lists the names in execution order, which the last two do not record. The dtypes are
    for raw dumps, and are inferred if the other run has one.

    >>> values = np.random.default_rng(0).normal(size=(1, 8, 8, 4))
    >>> expected = {"conv": values, "relu": np.maximum(values, 0)}
    >>> actual = {"conv": values.astype("float16"), "relu": values.astype("float16")}
    >>> layers = tl.compare_layers(actual, expected)
    >>> layers.first_divergence, layers["conv"].error_class
    ('relu', 'rounding')
    """
    Tolerance(atol, rtol)  # A bad tolerance must not be reported as an unreadable layer.
    actual_run, expected_run = _open_run("actual", actual), _open_run("expected", expected)
    actual_names = _match_names(list(actual_run.readers), list(expected_run.readers))
    if not actual_names:
        raise Error(
            f"No tensor name occurs in both runs. actual has {_format_names(actual_run.readers)}; "
            f"expected has {_format_names(expected_run.readers)}."
        )
    names = _order_names(actual_names, actual_run, expected_run, order)
    layouts = getattr(actual, "layouts", {})  # The tensors of `Model.run` name their axes.
    reports, errors = {}, {}
    for name in names:
        try:
            actual_data = actual_run.readers[actual_names[name]]()
            expected_data = expected_run.readers[name]()
            report = compare_files(
                ArraySource(actual_data, actual_dtype, channels_first=actual_channels_first),
                ArraySource(expected_data, expected_dtype, channels_first=expected_channels_first),
                atol=atol,
                rtol=rtol,
                max_mismatch_fraction=max_mismatch_fraction,
                layout=layouts.get(actual_names[name]),
            )
            reports[name] = replace(report, subject=name)
        except Error as error:
            errors[name] = error
    if not reports:
        raise errors[names[0]]
    matched = set(actual_names.values())
    return LayerComparison(
        reports,
        only_in_actual=tuple(name for name in actual_run.readers if name not in matched),
        only_in_expected=tuple(name for name in expected_run.readers if name not in actual_names),
        unreadable={name: str(error) for name, error in errors.items()},
        is_ordered_by_name=order is None and not (actual_run.is_ordered or expected_run.is_ordered),
    )


def compare_sources(
    actual: ArraySource, expected: ArraySource, **tolerances: Any
) -> Report | LayerComparison:
    """Compare two paths: by layer if both hold several arrays and neither has a key."""
    actual_keys, expected_keys = list_keys(actual.source), list_keys(expected.source)
    has_key = actual.key or expected.key
    if not has_key and actual_keys and expected_keys and len(actual_keys + expected_keys) > 2:
        return compare_layers(
            actual.source,
            expected.source,
            actual_dtype=actual.dtype,
            expected_dtype=expected.dtype,
            actual_channels_first=actual.channels_first,
            expected_channels_first=expected.channels_first,
            **tolerances,
        )
    if actual.key is None and expected.key in actual_keys:
        actual = replace(actual, key=expected.key)
    if expected.key is None and actual.key in expected_keys:
        expected = replace(expected, key=actual.key)
    return compare_files(actual, expected, **tolerances)


@dataclass(frozen=True)
class _OpenRun:
    readers: Mapping[str, Callable[[], Any]]
    is_ordered: bool


def _open_run(side: str, run: Run) -> _OpenRun:
    if isinstance(run, Mapping):
        return _OpenRun({str(name): partial(run.__getitem__, name) for name in run}, True)
    if not isinstance(run, str | os.PathLike):
        raise Error(
            f"`{side}` must be a mapping of names to arrays, such as run.tensors, or a path; "
            f"got {type(run).__name__}."
        )
    path = Path(run).expanduser()
    with translate_read_errors(path):
        file_format = detect_format(path)
        if not isinstance(file_format, CollectionFormat):
            raise Error(f"It holds one array, and `{side}` must hold one for each layer.")
        readers = file_format.open(path)

    def read(key: str) -> Any:
        with translate_read_errors(path):
            return readers[key]()

    return _OpenRun({key: partial(read, key) for key in readers}, file_format.keeps_order)


def _match_names(actual: list[str], expected: list[str]) -> dict[str, str]:
    """Return the name in `actual` for each name in `expected` that has exactly one."""
    exact_names = set(actual) & set(expected)
    candidates = _index_names([name for name in actual if name not in exact_names])
    remaining = _index_names([name for name in expected if name not in exact_names])
    matches = {name: candidates[key] for key, name in remaining.items() if key in candidates}
    return {name: name for name in exact_names} | matches


def _index_names(names: list[str]) -> dict[str, str]:
    """Return the names by their normalized form, without those that become ambiguous."""
    counts = Counter(map(_normalize_name, names))
    return {_normalize_name(name): name for name in names if counts[_normalize_name(name)] == 1}


def _normalize_name(name: str) -> str:
    """Engines replace the punctuation in a tensor's name to make a file name."""
    return re.sub(r"[\W_]+", "_", name.removesuffix(":0")).strip("_")


def _order_names(
    actual_names: dict[str, str], actual: _OpenRun, expected: _OpenRun, order: Iterable[str] | None
) -> list[str]:
    if order is None and expected.is_ordered:
        return [name for name in expected.readers if name in actual_names]
    if order is None and actual.is_ordered:
        expected_names = {actual_name: name for name, actual_name in actual_names.items()}
        return [expected_names[name] for name in actual.readers if name in expected_names]
    if order is None:
        return sorted(actual_names, key=_split_numbers)
    order = list(order)
    listed_names = _match_names(list(actual_names), order)
    if missing := sorted(actual_names.keys() - listed_names.values()):
        raise Error(f"`order` must list every compared tensor; it lacks {_format_names(missing)}.")
    return [listed_names[name] for name in order if name in listed_names]


def _split_numbers(name: str) -> list[Any]:
    """A sort key that puts conv2 before conv10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _format_names(names: Iterable[str]) -> str:
    names = list(names)
    listed = ", ".join(names[:MAX_LISTED_NAME_COUNT]) or "no tensors"
    return f"{listed}, …" if len(names) > MAX_LISTED_NAME_COUNT else listed
