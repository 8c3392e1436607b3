"""The grades as CSV."""

import csv
import io
from collections.abc import Sequence

from ..exercise import load_builtin_exercises
from ..outcome import Verdict
from .grading import LearnerResult, TeacherExercises

VERDICT_LABELS = {
    Verdict.PASSED: "passed",
    Verdict.FAILED: "failed",
    Verdict.UNANSWERED: "unanswered",
    None: "not run",
}
FORMULA_PREFIXES = ("=", "+", "-", "@")


def list_graded_names(results: Sequence[LearnerResult], teacher: TeacherExercises) -> list[str]:
    """Return the built-in exercises that any submission uses, then all of the teacher's."""
    used = {name for result in results for name in (*result.verdicts, *result.mentioned_names)}
    builtin_names = [name for name in load_builtin_exercises() if name in used]
    return list(dict.fromkeys([*builtin_names, *teacher.pickles]))


def format_csv(results: Sequence[LearnerResult], names: Sequence[str]) -> bytes:
    """Return one row for each learner, and one column for each exercise of `names`."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["learner", "solved", "total", *map(_escape_formula, names), "problems"])
    for result in results:
        labels = [VERDICT_LABELS[result.verdicts.get(name)] for name in names]
        counts = [result.solved_count, len(names)]
        problems = _escape_formula("; ".join(result.problems))
        writer.writerow([_escape_formula(result.name), *counts, *labels, problems])
    # Without the byte order mark, Excel does not read the names as UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    return f"'{text}" if text.lstrip().startswith(FORMULA_PREFIXES) else text
