"""Collect the teacher's exercises, and run each learner's notebooks against them."""

import json
import pickle
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import Error
from ..notebooks import list_code, list_notebooks, read_notebook
from ..outcome import Verdict
from .runner import format_hook_call, run_cells

DEFINITION_TIMEOUT = 600
DEFINITION_CALL = re.compile(r"\bdefine_exercise\s*\(")
NAMED_EXERCISE = re.compile(r"""\b(?:define_)?exercise\s*\(\s*(?:name\s*=\s*)?["']([^"']+)["']""")
# If a notebook checks an exercise more than once, the verdict that comes last here counts.
VERDICT_RANKING = [Verdict.UNANSWERED, Verdict.FAILED, Verdict.PASSED]


@dataclass(frozen=True)
class TeacherExercises:
    """The teacher's exercises, pickled so that this process imports none of their modules."""

    directories: list[Path]
    files: list[Path]
    pickles: Mapping[str, bytes]


@dataclass
class LearnerResult:
    name: str
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    mentioned_names: set[str] = field(default_factory=set)  # Exercises named in the notebooks.
    problems: list[str] = field(default_factory=list)

    @property
    def solved_count(self) -> int:
        return list(self.verdicts.values()).count(Verdict.PASSED)


def find_submissions(directory: Path) -> dict[str, list[Path]]:
    """Return each learner's notebooks: NAME.ipynb, or all that are in the subdirectory NAME."""
    if not directory.is_dir():
        raise Error(f"{directory} is not a directory.")
    submissions: dict[str, list[Path]] = {}
    for path in list_notebooks(directory, "**/*.ipynb"):
        name = path.stem if path.parent == directory else path.relative_to(directory).parts[0]
        submissions.setdefault(name, []).append(path)
    if not submissions:
        raise Error(f"{directory} has no notebook (*.ipynb) to grade.")
    return submissions


def load_teacher_exercises(sources: list[Path], submissions: Path) -> TeacherExercises:
    """Run the files in `sources`; of a directory, those that call `define_exercise`."""
    paths = []
    for source in sources:
        if source.is_dir():
            listed = [*list_notebooks(source), *sorted(source.glob("*.py"))]
            paths += [path for path in listed if not _is_submission(path, submissions)]
        else:
            paths.append(source)
    files = []
    pickles: dict[str, bytes] = {}
    for path in paths:
        if path.suffix == ".ipynb":
            cells = list_code(read_notebook(path))
        else:
            cells = [path.read_text(encoding="utf-8")]
        if path in sources or any(map(DEFINITION_CALL.search, cells)):
            files.append(path)
            pickles |= _run_definitions(path, cells)
    return TeacherExercises(list(dict.fromkeys(path.parent for path in paths)), files, pickles)


def _is_submission(path: Path, submissions: Path) -> bool:
    return path.resolve().is_relative_to(submissions.resolve())


def _run_definitions(path: Path, cells: list[str]) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as temporary_name:
        scratch = Path(temporary_name)
        save_call = format_hook_call("save_defined_exercises", scratch / "exercises.pickle")
        if problems := run_cells([*cells, save_call], path.parent, scratch, DEFINITION_TIMEOUT):
            raise Error(f"The exercises in {path} cannot be loaded: {problems[0]}")
        return pickle.loads((scratch / "exercises.pickle").read_bytes())


def grade_learner(
    name: str, paths: list[Path], teacher: TeacherExercises, timeout: float
) -> LearnerResult:
    """Run each notebook for at most `timeout` seconds. Saved outputs play no part."""
    result = LearnerResult(name)
    for path in paths:
        try:
            cells = list_code(read_notebook(path))
        except (Error, OSError) as error:
            result.problems.append(f"cannot be read: {error}")
            continue
        result.mentioned_names.update(*map(NAMED_EXERCISE.findall, cells))
        verdicts, problems = _run_submission(path, cells, teacher, timeout)
        result.problems += [f"{path.name}: {each}" if paths[1:] else each for each in problems]
        for exercise_name, verdict in verdicts:
            earlier = result.verdicts.get(exercise_name, verdict)
            result.verdicts[exercise_name] = max(earlier, verdict, key=VERDICT_RANKING.index)
    return result


def _run_submission(
    path: Path, cells: list[str], teacher: TeacherExercises, timeout: float
) -> tuple[list[tuple[str, Verdict]], list[str]]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_name:
        scratch = Path(temporary_name)
        pickles_path, log_path = scratch / "exercises.pickle", scratch / "verdicts.jsonl"
        pickles_path.write_bytes(pickle.dumps(teacher.pickles))
        log_path.touch()
        # The notebook runs in a copy of its directory, so the submitted files stay as they are.
        directory = scratch / "submission"
        ignore = shutil.ignore_patterns("*.ipynb", ".*")
        shutil.copytree(path.parent, directory, symlinks=True, ignore=ignore)
        setup = format_hook_call("install_exercises", pickles_path, log_path, *teacher.directories)
        problems = run_cells(cells, directory, scratch, timeout, setup)
        entries = map(json.loads, log_path.read_text(encoding="utf-8").splitlines())
        return [(name, Verdict[verdict]) for name, verdict in entries], problems
