"""The reply to an answer, as text and as HTML."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..view.picture import Picture
from .outcome import Outcome, Verdict


@dataclass(frozen=True, repr=False)
class Feedback:
    """The result of `Exercise.check`. It is true only if the answer is right."""

    name: str
    task: str
    hints: Sequence[str]
    outcome: Outcome

    @property
    def passed(self) -> bool:
        return self.outcome.verdict is Verdict.PASSED

    @property
    def picture(self) -> Picture:
        """The text of the reply, above a drawing of the failing case."""
        outcome = self.outcome
        lines = [
            f"{outcome.verdict.value}: {self.name}: {outcome.summary}",
            *outcome.details,
            f"Task: {self.task}",
        ]
        return (outcome.picture or Picture()).replace_lines(lines)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(self.picture.lines)

    def _repr_html_(self) -> str:
        content = self.picture._repr_html_()
        if not self.passed:
            command = f"tl.exercise({self.name!r}).solution()"
            content += render_hints(self.hints)
            content += render_folded("Solution", f"To see a worked solution, run `{command}`.")
        # The site exporter finds a reply by these attributes.
        return (
            f"<div class='tl-feedback tex2jax_ignore mathjax_ignore' "
            f"data-exercise='{html.escape(self.name)}' data-verdict='{self.outcome.verdict.name}'>"
            f"{content}</div>"
        )


def render_hints(hints: Sequence[str]) -> str:
    """Return one collapsed HTML element for each hint."""
    return "".join(render_folded(f"Hint {index + 1}", hint) for index, hint in enumerate(hints))


def render_folded(title: str, text: str) -> str:
    """Return a collapsed HTML element that holds `text`."""
    return f"<details><summary>{html.escape(title)}</summary>{render_inline_code(text)}</details>"


def render_inline_code(text: str) -> str:
    """Escape `text` as HTML, and show the spans between backticks as code."""
    return re.sub("`([^`]*)`", r"<code>\1</code>", html.escape(text))
