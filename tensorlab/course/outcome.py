"""What a grader concludes about an answer."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from ..view.picture import Picture


class Verdict(enum.Enum):
    PASSED = "PASSED"
    FAILED = "FAILED"
    UNANSWERED = "TO DO"


@dataclass(frozen=True)
class Outcome:
    """A verdict and its explanation. A line of `details` that starts with a space is code."""

    verdict: Verdict
    summary: str
    details: Sequence[str] = ()
    picture: Picture | None = None


UNANSWERED = Outcome(
    Verdict.UNANSWERED, "replace the ... with your answer, and run the cell again."
)


def indent_lines(text: str) -> list[str]:
    """Return the lines of `text`, marked as code."""
    return [f"  {line}" for line in text.splitlines()]
