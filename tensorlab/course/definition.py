"""An exercise: a task, a reference, the cases to compare on, hints and a worked solution."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import Error
from ..layout.descriptor import TensorDescriptor
from ..view.picture import Picture
from .cases import build_tensor_cases
from .feedback import Feedback
from .function_grader import FunctionGrader
from .kernel_grader import KernelGrader, Requirement
from .outcome import Verdict, indent_lines
from .progress_file import record_solved


@dataclass(repr=False, eq=False)
class Exercise:
    """A task whose answer is compared with `reference`.

    The answer is a Python function, or an OpenCL C body if `kernel` is given.
    docs/teaching.md describes the fields.

    >>> halve = tl.Exercise("halve", "Halve a.", lambda a: a / 2, worked="lambda a: a / 2")
    >>> bool(halve.check(lambda a: a // 2))
    False
    """

    name: str
    task: str
    reference: Callable[..., Any]
    cases: Sequence[Any] | Callable[[], Sequence[Any]] | None = None
    hints: Sequence[str] = ()
    worked: str = ""
    draw: Callable[..., Picture] | None = None
    stored_as: Callable[..., TensorDescriptor] | None = None
    rtol: float = 0
    kernel: Mapping[str, Any] | None = None
    sweep: Mapping[str, Any] = field(default_factory=dict)
    lesson: str = ""  # The notebook's file name, without .ipynb.
    forbidden: Sequence[str] = ()  # Functions or packages that the answer may not call.
    requirements: Sequence[Requirement] = ()
    # Only an exercise that `tl.exercise` finds counts as progress.
    is_registered: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        for field_name in ("name", "task", "worked", "lesson"):
            if not isinstance(value := getattr(self, field_name), str):
                raise Error(f"`{field_name}` of an exercise must be a string; got {value!r}.")
        if not self.name or not callable(self.reference):
            raise Error("An exercise needs a `name` and a function as its `reference`.")
        if self.requirements and self.kernel is None:
            raise Error(f"{self.name}: `requirements` applies only if `kernel` is given.")
        if self.forbidden and self.kernel is not None:
            raise Error(f"{self.name}: `forbidden` applies only to Python answers.")
        if self.cases is None:
            self.cases = build_tensor_cases() if self.kernel is None else []
        if not callable(self.cases):
            self.cases = self.list_cases()
        self.hints = _to_list(self.hints)
        self.forbidden = _to_list(self.forbidden)
        self.task = inspect.cleandoc(self.task)
        self.worked = textwrap.dedent(self.worked).strip()
        self.lesson = self.lesson.removesuffix(".ipynb")

    def list_cases(self) -> list[tuple[Any, ...]]:
        """Return the cases as tuples of arguments. `cases` may be a function that builds them."""
        cases = self.cases() if callable(self.cases) else self.cases
        if not isinstance(cases, Iterable):
            raise Error(f"{self.name}: `cases` must be a list of tuples; got {cases!r}.")
        tuples = [case if isinstance(case, tuple) else (case,) for case in cases]
        if not tuples and self.kernel is None:
            raise Error(f"{self.name}: `cases` must hold at least one case.")
        return tuples

    @property
    def grader(self) -> FunctionGrader | KernelGrader:
        shared_fields: dict[str, Any] = {
            "reference": self.reference,
            "cases": self.list_cases(),
            "rtol": self.rtol,
            "lesson": self.lesson,
        }
        if self.kernel is None:
            return FunctionGrader(
                forbidden=self.forbidden, draw=self.draw, stored_as=self.stored_as, **shared_fields
            )
        return KernelGrader(
            kernel=self.kernel, sweep=self.sweep, requirements=self.requirements, **shared_fields
        )

    def check(self, answer: object, timeout: float = 5) -> Feedback:
        """Run `answer` in a subprocess, for at most `timeout` seconds a case.

        >>> tl.exercise("slice_count").check(lambda C: (C + 3) // 4).passed
        True
        """
        if not timeout > 0:
            raise Error(f"`timeout` is in seconds and must be above 0; got {timeout!r}.")
        outcome = self.grader.grade(answer, timeout)
        is_progress = outcome.verdict is Verdict.PASSED and self.is_registered
        if is_progress and (warning := record_solved(self.name)):
            outcome = replace(outcome, details=[*outcome.details, warning])
        return Feedback(self.name, self.task, self.hints, outcome)

    def hint(self, number: int = 1) -> Picture:
        """Return one hint; each reveals more than the one before.

        >>> tl.exercise("slice_count").hint()
        Hint 1 of 2: Five channels need two slices, so round up.
        """
        if number not in range(1, len(self.hints) + 1):
            raise Error(f"{self.name} has {len(self.hints)} hint(s); `number` is {number!r}.")
        return Picture([f"Hint {number} of {len(self.hints)}: {self.hints[number - 1]}"])

    def solution(self) -> Picture:
        """Return the worked solution.

        >>> tl.exercise("slice_and_lane").solution()
        One solution to slice_and_lane:
          def slice_and_lane(c):
              return c // 4, c % 4
        """
        if not self.worked:
            return Picture([f"{self.name} has no worked solution."])
        return Picture([f"One solution to {self.name}:", *indent_lines(self.worked)])

    def __repr__(self) -> str:
        return f"{self.name}: {self.task}"


def _to_list(strings: str | Sequence[str]) -> list[str]:
    return [strings] if isinstance(strings, str) else list(strings)
