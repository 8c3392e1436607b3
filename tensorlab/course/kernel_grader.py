"""Grade an answer that is an OpenCL C body, with `Operation.check`."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import Error
from ..kernels.operation import Operation
from ..kernels.parameters import call_with_parameters
from ..validation.report import Report
from ..validation.validate import validate
from .cases import BHWC_SHAPES
from .mismatch_outcome import explain_mismatch
from .outcome import UNANSWERED, Outcome, Verdict

# Each storage costs one compilation, and the accessors hide the differences between the rest.
DEFAULT_STORAGES = ("buffer", "texture_2d")
# The options that an answer may choose, unless the exercise sets them.
TUNING_OPTIONS = ("preamble", "block", "work_group")
COMMENT_OR_STRING = re.compile(r'(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"')

# A further test of a kernel whose results are right. It returns a message if the kernel fails.
Requirement = Callable[[Operation], str | None]


@dataclass(frozen=True)
class KernelGrader:
    """The fields are those of `Exercise`."""

    reference: Callable[..., Any]
    cases: Sequence[tuple[Any, ...]]
    rtol: float
    kernel: Mapping[str, Any]
    sweep: Mapping[str, Any]
    requirements: Sequence[Requirement]
    lesson: str

    def grade(self, answer: object, timeout: float) -> Outcome:
        """Return the outcome on the smallest case that fails, or PASSED."""
        if answer is None or answer is ...:
            return UNANSWERED
        body = answer.body if isinstance(answer, Operation) else answer
        if not isinstance(body, str):
            summary = f"give the kernel's body as text; this is a {type(answer).__name__}."
            return Outcome(Verdict.FAILED, summary)
        code = COMMENT_OR_STRING.sub("", body)
        if "..." in code or not code.strip():
            return UNANSWERED

        tuning = {name: getattr(answer, name) for name in TUNING_OPTIONS if hasattr(answer, name)}
        operation = Operation(body, **{"timeout": timeout, **tuning, **self.kernel})
        report = self.run_sweep(operation, timeout)
        if not report:
            prefix = f"the smallest failing case is {report.subject}: " if report.subject else ""
            return explain_mismatch(report, prefix, self.lesson)
        for case in self.cases:
            if not (case_report := self._check_case(operation, case)):
                return explain_mismatch(case_report, "on the input below: ", self.lesson)
        for requirement in self.requirements:
            try:
                message = requirement(operation)
            except Error as error:
                return Outcome(Verdict.FAILED, str(error))
            if message:
                return Outcome(Verdict.FAILED, f"the result is right, but {message}")
        extra_text = f" and {len(self.cases)} further inputs" if self.cases else ""
        return Outcome(Verdict.PASSED, f"right on all {report.subject}{extra_text}.")

    def run_sweep(self, operation: Operation, timeout: float) -> Report:
        """Call `operation.check` with the exercise's arguments."""
        options = {"storages": DEFAULT_STORAGES, "timeout": timeout, "rtol": self.rtol}
        if "layout" not in self.sweep:
            options["shapes"] = BHWC_SHAPES  # The default also has depth, which no lesson uses.
        return operation.check(self.reference, **{**options, **self.sweep})

    def _check_case(self, operation: Operation, case: tuple[Any, ...]) -> Report:
        """Compare with the reference on the exercise's own input arrays."""
        parameters = {
            name: self.sweep.get(name, default) for name, default in operation.parameters.items()
        }
        options = {name: self.sweep[name] for name in ("layout", "precision") if name in self.sweep}
        expected = call_with_parameters(self.reference, copy.deepcopy(case), parameters)
        try:
            actual = operation(*case, **options, **parameters)
        except Error as error:
            return Report(False, message=str(error))
        tolerances = {"atol": self.sweep.get("atol", 0), "rtol": self.sweep.get("rtol", self.rtol)}
        if len(operation.outputs) == 1:
            actual, expected = [actual], [expected]
        for tensor, array in zip(actual, expected, strict=True):
            # The reference may compute in a wider dtype than the output has.
            if tensor.descriptor.dtype.kind == "f":
                array = np.asarray(array, tensor.descriptor.dtype)
            if not (report := validate(tensor.download(), array, **tolerances)):
                return replace(report, inputs=dict(zip(operation.inputs, case, strict=True)))
        return Report(True)
