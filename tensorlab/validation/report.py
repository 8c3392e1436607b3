"""The result of a check."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..comparison.clusters import describe_clusters
from ..comparison.comparison import Comparison
from ..comparison.mismatch import Mismatch
from ..diagnosis.error_class import classify_error
from ..diagnosis.finding import Finding
from ..diagnosis.tolerance_advice import suggest_tolerance
from ..display import Displayable
from ..errors import Error
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from ..layout.stored_tensor import StoredTensor

LISTED_MISMATCH_COUNT = 5


@dataclass(frozen=True, repr=False, eq=False)
class Report(Displayable):
    """True if a check passed. Print it or display it to see what differs, and why.

    A report never changes: it holds snapshots, and computes its details from them on first use.

    >>> report = tl.validate([1, 2, 0, 0], [1, 2, 3, 4])
    >>> bool(report), report.mismatches, report.compared, report.percent
    (False, 2, 4, 50.0)
    >>> print(report.first[0])
    (2,): actual 0, expected 3
    >>> report.max_abs_error, report.rms_error
    (4.0, 2.5)
    >>> report.findings[0].kind
    'unwritten'
    """

    passed: bool
    mismatches: int = 0
    compared: int = 0
    subject: str = ""  # What was checked.
    message: str = ""  # What the counts do not show, such as a difference in shape.
    tolerance_text: str = ""
    comparison: Comparison | None = None
    label_mismatches: tuple[Mismatch, ...] = ()  # Labels are not numbers, so have no comparison.
    unmatched_pair: tuple[Array, Array] | None = None  # Actual and expected, if the shapes differ.
    tensor: StoredTensor | None = None  # A snapshot of `actual`, if that was a stored tensor.
    inputs: Mapping[str, Array | StoredTensor] = field(default_factory=dict)  # Of the failing code.
    memory_descriptor: TensorDescriptor | None = None  # Set if padding was compared too.
    diagnoser: Callable[[], Sequence[Finding]] | None = None
    cause_label: str = "Cause"

    def __bool__(self) -> bool:
        return self.passed

    def require(self) -> None:
        """Raise AssertionError, with the whole report as its message, unless the check passed."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(str(self))

    @property
    def descriptor(self) -> TensorDescriptor | None:
        return None if self.tensor is None else self.tensor.descriptor

    @property
    def percent(self) -> float:
        return 100 * self.mismatches / max(self.compared, 1)

    # Where the values differ.

    def all_mismatches(self) -> Iterator[Mismatch]:
        """Yield every mismatch in C order. Indices in a top or left border are negative."""
        if self.comparison is None:
            yield from self.label_mismatches
            return
        origin = [0] * len(self.comparison.shape)
        if self.memory_descriptor and len(origin) > 1:
            origin = [self.memory_descriptor.origin[axis] for axis in self.memory_descriptor.axes]
        for mismatch in self.comparison.iterate_mismatches():
            index = tuple(
                value - start for value, start in zip(mismatch.index, origin, strict=True)
            )
            yield mismatch._replace(index=index)

    @property
    def first(self) -> list[Mismatch]:
        return list(itertools.islice(self.all_mismatches(), LISTED_MISMATCH_COUNT))

    @property
    def clusters(self) -> list[str]:
        """Where the mismatches are concentrated, such as "only in channel 2"."""
        if self.comparison is None or self.memory_descriptor:
            return []
        return describe_clusters(self.comparison)

    # By how much.

    @property
    def max_abs_error(self) -> float:
        return self.comparison.statistics.max_abs_error if self.comparison else 0.0

    @property
    def max_rel_error(self) -> float:
        return self.comparison.statistics.max_rel_error if self.comparison else 0.0

    @property
    def max_ulp_error(self) -> float:
        return self.comparison.statistics.max_ulp_error if self.comparison else 0.0

    @property
    def rms_error(self) -> float:
        return self.comparison.statistics.rms_error if self.comparison else math.nan

    @property
    def snr_db(self) -> float:
        return self.comparison.statistics.snr_db if self.comparison else math.nan

    @property
    def cosine_similarity(self) -> float:
        return self.comparison.statistics.cosine_similarity if self.comparison else math.nan

    def suggest_tolerance(self) -> dict[str, float]:
        """Return the smallest round `atol` and `rtol` with which every compared value passes."""
        comparison = self.comparison
        if comparison is None:
            raise Error(f"No values were compared, so no tolerance applies. {self.message}".strip())
        return suggest_tolerance(comparison.actual, comparison.expected, comparison.selection)

    # Why.

    @cached_property
    def error_class(self) -> str:
        """One of "none", "rounding", "quantization" and "fault". It never affects the verdict."""
        comparison = self.comparison
        if comparison is None or not self.compared:
            return "none" if self.passed else "fault"
        if not self.max_abs_error:
            return "none"
        return classify_error(
            comparison.actual, comparison.expected, comparison.axes, comparison.selection
        )

    @property
    def findings(self) -> list[Finding]:
        """The diagnosis of a failed check."""
        return list(self._findings)

    @cached_property
    def _findings(self) -> Sequence[Finding]:
        return self.diagnoser() if self.diagnoser and not self.passed else ()

    # As text.

    @property
    def headline(self) -> str:
        parts = ["PASSED" if self.passed else "FAILED"]
        if self.subject:
            parts.append(self.subject)
        if self.mismatches:
            percent = self.percent if self.mismatches == self.compared else min(self.percent, 99.9)
            counts = f"{self.mismatches:,} of {self.compared:,} values differ, {percent:.3g}%"
            parts.append(f"{counts} ({self.tolerance_text})")
        elif self.compared:
            parts.append(f"all {self.compared:,} values match ({self.tolerance_text})")
        return ": ".join(parts)

    def format_details(self) -> list[str]:
        """Return the lines that follow the headline."""
        lines = [self.message] if self.message else []
        comparison = self.comparison
        may_differ = comparison and (self.mismatches or not comparison.tolerance.is_exact)
        if comparison and may_differ and self.max_abs_error:
            worst = f"{self.max_abs_error:.4g} absolute, {self.max_rel_error:.4g} relative"
            if comparison.actual_source.dtype.kind == "f":
                worst += f", {self.max_ulp_error:,.4g} ULP (steps between floats)"
            lines.append(f"Worst error: {worst}.")
        if clusters := self.clusters:
            lines.append(f"Mismatches lie {'; '.join(clusters)}.")
        lines += [f"{self.cause_label}: {finding}" for finding in self.findings]
        if self.diagnoser and not self.passed and not self.findings:
            lines.append(self._describe_unexplained_error())
        return lines

    def _describe_unexplained_error(self) -> str:
        if self.error_class not in ("rounding", "quantization"):
            return "No known fault reproduces this result."
        limits = self.suggest_tolerance()
        return (
            f"This is {self.error_class} noise, not a fault (SNR {self.snr_db:.0f} dB). "
            f"It passes with atol={limits['atol']:g}, rtol={limits['rtol']:g}."
        )

    def format_mismatches(self) -> list[str]:
        """Return a line for each of the first mismatches, and one that counts the rest."""
        lines = [str(mismatch) for mismatch in self.first]
        if lines and self.mismatches > len(lines):
            lines.append(f"and {self.mismatches - len(lines):,} more")
        return lines

    def __repr__(self) -> str:
        mismatch_lines = [f"  {line}" for line in self.format_mismatches()]
        return "\n".join([self.headline, *self.format_details(), *mismatch_lines])
