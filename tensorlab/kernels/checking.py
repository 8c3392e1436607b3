"""Run a kernel on many small cases, and compare it with a NumPy reference."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..comparison.tolerance import Tolerance
from ..device.compiler import CompileError
from ..device.environment import Environment
from ..device.tensor import Tensor
from ..diagnosis.finding import Finding
from ..errors import Error
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array, as_array, round_to_half
from ..layout.packing import pack
from ..layout.stored_tensor import HostTensor
from ..ops.border import fill_border
from ..validation.report import Report
from ..validation.validate import validate
from . import check_data
from .check_cases import Case, CaseList, SkippedCase
from .check_data import Pattern
from .definition import KernelDefinition
from .isolation import TensorData, run_in_worker
from .parameters import call_with_parameters

UNWRITTEN = 99  # What the outputs hold before the kernel runs.
# The tolerance of an approximate pattern, in steps between floats at its largest value.
APPROXIMATE_ULP_COUNTS = {"float16": 16, "float32": 256, "float64": 256}


@dataclass(frozen=True, repr=False, eq=False)
class CheckReport(Report):
    """A Report that also lists the cases which `Operation.check` could not run."""

    skipped: tuple[SkippedCase, ...] = ()


class Trial(NamedTuple):
    pattern: Pattern
    poisoned_index: int = 0  # The input whose spare lanes hold `poison`.
    poison: Any = 0


@dataclass(frozen=True)
class Checker:
    """The arguments of `Operation.check` that decide how one case is run and compared."""

    definition: KernelDefinition
    reference: Callable[..., Any]
    parameters: Mapping[str, Any]
    has_zero_spare_lanes: Sequence[bool]  # For each input.
    preparers: Sequence[Callable[[Array], Any] | None]  # For each input.
    border: str
    tolerance: Tolerance
    env: Environment

    def compute_reference(self, arrays: Sequence[Array]) -> list[Array]:
        """Return the reference's array for each output."""
        names = self.definition.outputs
        with np.errstate(all="ignore"):
            result = call_with_parameters(
                self.reference, [a.copy() for a in arrays], self.parameters
            )
        results = list(result) if len(names) > 1 and np.iterable(result) else [result]
        if len(results) != len(names) or any(each is None for each in results):
            raise Error(f"`reference` must return an array for each of {names}.")
        return [np.atleast_1d(as_array(each)) for each in results]

    def check_cases(self, case_list: CaseList) -> CheckReport:
        """Run the cases from the smallest up, and stop at the first that fails."""
        cases, skipped = case_list.cases, tuple(dict.fromkeys(case_list.skipped))
        if not cases:
            message = f"No case could run, so nothing was compared. {_format_skipped(skipped)}"
            return CheckReport(False, message=message, skipped=skipped)
        compared_count, has_printed = 0, False
        for case in cases:
            for trial in self._generate_trials(case):
                report, printed = self._run_trial(case, trial)
                if report is None:
                    continue
                if printed and not (report and has_printed):  # The first run, and the failing one.
                    print(f"printf in {case.subject}:\n{printed}", end="")
                    has_printed = True
                if not report:
                    report = self._diagnose_largest_case(report, cases, case, trial)
                    fields = {f.name: getattr(report, f.name) for f in dataclasses.fields(report)}
                    return CheckReport(**fields, skipped=skipped)
                compared_count += report.compared
        return CheckReport(
            passed=True,
            compared=compared_count,
            subject=f"{len(cases)} case{'' if len(cases) == 1 else 's'}",
            message=_format_skipped(skipped),
            tolerance_text=str(self.tolerance),
            skipped=skipped,
        )

    def _generate_trials(self, case: Case) -> Iterator[Trial]:
        yield Trial(check_data.DISTINCT)
        yield Trial(check_data.NEGATIVE)
        for index, descriptor in enumerate(case.inputs):  # One at a time, for the message.
            if descriptor.waste and not self.has_zero_spare_lanes[index]:
                for poison in check_data.list_poisons(descriptor.dtype):
                    yield Trial(check_data.DISTINCT, index, poison)
        yield from map(Trial, (check_data.FRACTIONS, check_data.PRECISE, check_data.LARGE_NEGATIVE))

    def _run_trial(self, case: Case, trial: Trial) -> tuple[Report | None, str]:
        """Return the report on one run, and what it printed. None if the pattern does not apply."""
        arrays = self._generate_inputs(case, trial.pattern)
        if arrays is None:
            return None, ""
        results = self.compute_reference(arrays)
        inputs = [
            self._pack_input(
                descriptor, array, trial.poison if index == trial.poisoned_index else 0
            )
            for index, (descriptor, array) in enumerate(zip(case.inputs, arrays, strict=True))
        ]
        outputs = [
            TensorData(d, np.full(d.scalar_count, UNWRITTEN, d.stored_dtype)) for d in case.outputs
        ]
        result = run_in_worker(case.request, inputs + outputs, case.parameter_data, self.env)
        if result.error:
            subject = "" if isinstance(result.error, CompileError) else case.subject
            report = Report(False, subject=subject, message=str(result.error))
        else:
            report = self._compare_outputs(case, trial, arrays, result.outputs, results)
        if report:
            return report, result.printed
        shown_inputs: Sequence[Any] = arrays
        if trial.poison or any(case.first.padding):
            shown_inputs = [HostTensor(*data) for data in inputs]
        named_inputs = dict(zip(self.definition.inputs, shown_inputs, strict=True))
        return dataclasses.replace(report, inputs=named_inputs), result.printed

    def _generate_inputs(self, case: Case, pattern: Pattern) -> list[Array] | None:
        has_half = _involves_half(case)
        arrays = check_data.generate_integers(case.inputs, has_half)
        is_changed = pattern is check_data.DISTINCT
        for index, array in enumerate(arrays):
            # Products of two large inputs would leave the range of any dtype.
            is_kept = index > 0 and pattern is check_data.LARGE_NEGATIVE
            values = None if is_kept else pattern.transform(array, has_half)
            is_changed |= values is not None
            arrays[index] = array if values is None else values.astype(array.dtype)
            if prepare := self.preparers[index]:
                arrays[index] = np.asarray(prepare(arrays[index])).astype(array.dtype)
        if not is_changed or (pattern is check_data.FRACTIONS and self._divides_by_zero(arrays)):
            return None
        return arrays

    def _divides_by_zero(self, arrays: Sequence[Array]) -> bool:
        """Whether the reference divides integers by zero, which OpenCL C leaves undefined."""
        if all(array.dtype.kind == "f" for array in arrays):
            return False
        try:
            with np.errstate(all="ignore", divide="raise"):
                call_with_parameters(self.reference, [a.copy() for a in arrays], self.parameters)
        except FloatingPointError:
            return True
        return False

    def _pack_input(self, descriptor: TensorDescriptor, array: Array, poison: Any) -> TensorData:
        raw = pack(array, descriptor)
        if poison:
            raw[pack(np.ones_like(array), descriptor) == 0] = poison
        if any(descriptor.padding):
            raw = fill_border(Tensor(descriptor, raw, self.env), self.border).raw()
        return TensorData(descriptor, raw)

    def _compare_outputs(
        self,
        case: Case,
        trial: Trial,
        arrays: Sequence[Array],
        raws: Sequence[Array],
        results: Sequence[Array],
    ) -> Report:
        """Return the report on the first output that differs, or else on all of them."""
        compared_count = 0
        for index, name in enumerate(self.definition.outputs):
            actual = HostTensor(case.outputs[index], raws[index])
            expected, fits = _convert_reference(results[index], actual.descriptor, case)
            atol, mask = self.tolerance.atol, None
            if trial.pattern.is_approximate and expected.shape == actual.shape:
                mask = fits & np.isfinite(expected)
                if case.request.precision == "F16":  # A partial sum may overflow in some orders.
                    mask &= np.isfinite(actual.download())
                if not mask.any():
                    continue
                atol = max(atol, _compute_tolerance(case, [expected[mask], *arrays], actual))
            report = validate(actual, expected, atol=atol, rtol=self.tolerance.rtol, mask=mask)
            if not report:
                suffix = f", output {name}" if len(case.outputs) > 1 else ""
                report = dataclasses.replace(report, subject=case.subject + suffix)
                return self._explain_failure(report, trial, mask is not None or bool(fits.all()))
            compared_count += report.compared
        return Report(True, compared=compared_count)

    def _explain_failure(self, report: Report, trial: Trial, reference_fits: bool) -> Report:
        first_value = report.first[0].actual if report.first else None
        if trial.poison:
            name = self.definition.inputs[trial.poisoned_index]
            message = (
                "A spare lane leaks into the result: it is right while the input's spare lanes "
                f"are 0, and wrong when they hold {trial.poison}. "
                "Use only the lanes with 4*s + lane < channels."
            )
            if len(self.definition.inputs) > 1:
                message += f" If those of {name} are always 0, add {name!r} to `zero_spare_lanes`."
            return dataclasses.replace(report, message=message, diagnoser=None)
        if not reference_fits and report.descriptor:
            dtype = report.descriptor.dtype
            message = (
                f"The reference returns values that {dtype} cannot hold. Give the Operation a "
                f"wider `dtype`, or end the reference with .astype('{dtype}') if that is intended."
            )
            return dataclasses.replace(report, message=message, diagnoser=None)
        if first_value is None:
            return report
        if trial.pattern.description:
            message = (
                f"It is right on small integers. These inputs hold {trial.pattern.description}."
            )
        elif first_value == UNWRITTEN:
            message = f"The output held {UNWRITTEN} beforehand, to show what is skipped."
        elif first_value == 0:
            message = "The inputs hold no 0. Did a spare lane or a read past the edge supply it?"
        else:
            return report
        return dataclasses.replace(report, message=message)

    def _diagnose_largest_case(
        self, report: Report, cases: Sequence[Case], case: Case, trial: Trial
    ) -> Report:
        """Take the diagnosis from the largest similar case, where fewer faults fit by chance."""
        diagnoser = report.diagnoser
        if diagnoser is None:
            return report
        kind = case.first.dtype, case.first.storage, case.first.layout
        similar = [c for c in cases if (c.first.dtype, c.first.storage, c.first.layout) == kind]
        if similar[-1] is not case:
            larger_report, _ = self._run_trial(similar[-1], trial)
            if larger_report is not None and larger_report.diagnoser:
                diagnoser = larger_report.diagnoser
        return dataclasses.replace(report, diagnoser=functools.partial(_filter_findings, diagnoser))


def _filter_findings(diagnoser: Callable[[], Sequence[Finding]]) -> list[Finding]:
    """What a kernel skips holds UNWRITTEN, so a region of any other constant was written."""
    return [
        finding
        for finding in diagnoser()
        if finding.kind != "unwritten" or finding.parameters.get("value", UNWRITTEN) == UNWRITTEN
    ]


def _involves_half(case: Case) -> bool:
    has_half_tensor = any(each.dtype == np.float16 for each in case.request.descriptors)
    return has_half_tensor or case.request.precision != "F32"


def _convert_reference(result: Array, output: TensorDescriptor, case: Case) -> tuple[Array, Array]:
    """Round `result` as the output does. Values that do not fit are kept, and marked false."""
    with np.errstate(all="ignore"):
        converted = result.astype(output.dtype)
        if output.dtype == np.float32 and case.request.precision != "F32":
            converted = round_to_half(converted).astype(np.float32)
        if output.dtype.kind == "f":
            fits = np.isfinite(converted) | ~np.isfinite(result)
        else:
            fits = converted == result
    return (converted if fits.all() else np.where(fits, converted, result)), fits


def _compute_tolerance(case: Case, arrays: Sequence[Array], actual: HostTensor) -> float:
    """Return a bound on the rounding errors of any summation order. Integers have none."""
    if actual.dtype.kind != "f":
        return 0
    dtypes = [each.dtype for each in case.request.descriptors if each.dtype.kind == "f"]
    dtype = np.dtype("float16") if _involves_half(case) else min(dtypes)
    largest = max(float(np.abs(array.astype(np.float64)).max()) for array in arrays)
    return APPROXIMATE_ULP_COUNTS[dtype.name] * float(np.finfo(dtype).eps) * largest


def _format_skipped(skipped: Sequence[SkippedCase]) -> str:
    """Return one sentence for each reason, whatever numbers it contains."""
    groups: dict[str, list[SkippedCase]] = {}
    for case in skipped:
        groups.setdefault(case.storage + re.sub(r"\d+", "", case.reason), []).append(case)
    sentences = []
    for group in groups.values():
        shapes = ", ".join(dict.fromkeys(str(case.shape) for case in group))
        sentences.append(f"Skipped {shapes} in {group[0].storage}: {group[0].reason}.")
    return " ".join(sentences)
