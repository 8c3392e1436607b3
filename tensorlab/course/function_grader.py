"""Grade an answer that is a Python function, by calling it on every case in a worker process."""

import contextlib
import copy
import inspect
import linecache
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np

from ..diagnosis.search import diagnose
from ..kernels.worker import Worker, WorkerFailure
from ..layout.descriptor import TensorDescriptor
from ..layout.packing import unpack
from ..validation.report import Report
from ..validation.validate import validate
from ..view.picture import Picture
from .answer_call import CallResult, SourceLocation, call_answer, load_answer, normalize_result
from .curriculum import list_taught_fault_kinds, list_taught_storages
from .mismatch_outcome import explain_mismatch
from .outcome import UNANSWERED, Outcome, Verdict, indent_lines
from .values import Difference, find_difference, format_value

IMPORT_TIMEOUT = 60

Case = tuple[Any, ...]


@dataclass(frozen=True)
class FunctionGrader:
    """The fields are those of `Exercise`."""

    reference: Callable[..., Any]
    cases: Sequence[Case]
    rtol: float
    forbidden: Sequence[str]
    draw: Callable[..., Picture] | None
    stored_as: Callable[..., TensorDescriptor] | None
    lesson: str

    def grade(self, answer: object, timeout: float) -> Outcome:
        """Return the outcome on the first case that fails, or PASSED."""
        if answer is None or answer is ... or (isinstance(answer, str) and not answer.strip()):
            return UNANSWERED
        if not callable(answer):
            return Outcome(
                Verdict.FAILED,
                f"give the function itself, which takes ({', '.join(self.parameter_names)}), "
                f"without calling it; this is a {type(answer).__name__}.",
            )
        try:
            pickled_answer = cloudpickle.dumps(answer)
        except (TypeError, pickle.PicklingError) as error:
            summary = f"your function uses an object that cannot be sent to a subprocess: {error}."
            return Outcome(Verdict.FAILED, summary)

        with Worker() as worker:

            def call(case: Case) -> CallResult:
                return worker.call(timeout, call_answer, pickled_answer, case, self.forbidden)

            case = self.cases[0]
            try:
                # Imports do not count against `timeout`.
                worker.call(IMPORT_TIMEOUT, load_answer, pickled_answer)
                for case in self.cases:
                    result = call(case)
                    printed = _format_printed(worker.printed)
                    if outcome := self._grade_result(case, result, call):
                        return replace(outcome, details=[*outcome.details, *printed])
            except WorkerFailure as failure:
                summary = f"{self.format_case(case)}: your function {failure}"
                return Outcome(Verdict.FAILED, summary, _format_printed(worker.printed))
        return Outcome(Verdict.PASSED, f"right on all {len(self.cases)} cases.")

    @property
    def parameter_names(self) -> list[str]:
        """The names of the reference's positional parameters, one for each item of a case."""
        parameters: list[inspect.Parameter] = []
        with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
            parameters = list(inspect.signature(self.reference).parameters.values())
        names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        count = max(map(len, self.cases))
        return names[:count] + [f"argument_{index + 1}" for index in range(len(names), count)]

    def format_case(self, case: Case) -> str:
        """Return the arguments of `case` in the form "for H=2, W=3"."""
        pairs = zip(self.parameter_names, case, strict=False)
        arguments = ", ".join(f"{name}={format_value(value)}" for name, value in pairs)
        return f"for {arguments or 'no arguments'}"

    def compute_expected(self, case: Case) -> Any:
        """Call the reference on a copy of `case`, which it may modify."""
        return normalize_result(self.reference(*copy.deepcopy(case)))

    def _grade_result(
        self, case: Case, result: CallResult, call: Callable[[Case], CallResult]
    ) -> Outcome | None:
        """Return None if `result` is right for `case`."""
        if result.value is ...:
            return UNANSWERED
        if result.forbidden_call:
            summary = f"your function calls {result.forbidden_call}. Write that part yourself."
            return Outcome(Verdict.FAILED, summary)
        if result.exception_text:
            summary = f"{self.format_case(case)}: your function raised {result.exception_text}"
            details = [line for each in result.locations for line in _format_location(each)]
            return Outcome(Verdict.FAILED, summary, details)
        expected = self.compute_expected(case)
        difference = find_difference(result.value, expected, self.rtol)
        if difference is None:
            return None

        prefix = f"{self.format_case(case)}: "
        if difference.report is None:
            description = _describe_difference(result.value, expected, difference)
            outcome = Outcome(Verdict.FAILED, prefix + description)
        else:
            if difference.path:
                prefix += f"in result{difference.path}, "
            report = self._annotate_report(difference.report, case, difference, call)
            outcome = explain_mismatch(report, prefix, self.lesson)
        if self.draw:
            picture = self.draw(*case)
            outcome = replace(outcome, details=[*outcome.details, *picture.lines], picture=picture)
        return outcome

    def _annotate_report(
        self, report: Report, case: Case, difference: Difference, call: Callable[[Case], CallResult]
    ) -> Report:
        """Add the inputs, the storage and the diagnosis to `report`."""
        inputs = {
            name: value
            for name, value in zip(self.parameter_names, case, strict=False)
            if _is_tensor(value)
        }
        if self.stored_as and report.mismatches and not difference.path:
            descriptor = self.stored_as(*case).replace(dtype=difference.expected.dtype)
            if difference.expected.ndim != len(descriptor.shape):
                flat_pair = np.ravel(difference.actual), difference.expected.ravel()
                report = validate(*flat_pair, rtol=self.rtol)
            report = replace(report, memory_descriptor=descriptor)
        report = replace(report, inputs=inputs, diagnoser=None)
        if difference.path:
            return report

        # On a tiny tensor too many faults fit by chance, so diagnose the last, largest case.
        largest_case = self.cases[-1]
        try:
            actual = call(largest_case).value
        except WorkerFailure:
            return report
        expected = self.compute_expected(largest_case)
        if not (_is_tensor(actual) and _is_tensor(expected)) or expected.dtype == bool:
            return report
        if self.stored_as:
            if actual.shape != expected.shape:
                return report
            descriptor = self.stored_as(*largest_case)
            memory = descriptor.replace(dtype=float, storage=descriptor.storage_spec.as_buffer)
            actual, expected = (unpack(raw.astype(float), memory) for raw in (actual, expected))
        if expected.ndim == 1:  # The known faults are those of images.
            return report
        findings = diagnose(
            actual,
            expected,
            rtol=self.rtol,
            kinds=list_taught_fault_kinds(self.lesson),
            storages=list_taught_storages(self.lesson),
        )
        report = replace(report, diagnoser=lambda: findings)
        if largest_case is case:
            return report
        return replace(report, cause_label=f"Cause, seen on the larger shape {expected.shape}")


def _is_tensor(value: object) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    return value.dtype.kind in "biuf" and value.size > 0 and 1 <= value.ndim <= 5


def _describe_difference(actual: Any, expected: Any, difference: Difference) -> str:
    actual_text, expected_text = format_value(actual), format_value(expected)
    is_abbreviated = "..." in expected_text or "<" in expected_text
    if difference.path and is_abbreviated:
        actual_text += f", in which {difference.path} is {format_value(difference.actual)}"
        expected_text = format_value(difference.expected)
    advice = "Is a return missing?" if actual is None else difference.advice
    return f"you return {actual_text}, and it should be {expected_text}. {advice}".rstrip()


def _format_location(location: SourceLocation) -> list[str]:
    # Only this process has the source of notebook cells.
    source = linecache.getline(location.filename, location.line_number).strip()
    return [f"Line {location.line_number}, in {location.function_name}:", *indent_lines(source)]


def _format_printed(text: str) -> list[str]:
    return ["It printed:", *indent_lines(text)] if text else []
