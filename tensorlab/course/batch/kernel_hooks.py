"""The functions that the batch grader calls inside a notebook's kernel."""

import json
import pickle
import sys
from dataclasses import dataclass, fields
from pathlib import Path

import cloudpickle

from ..definition import Exercise
from ..exercise import get_defined_exercises, load_builtin_exercises, pin_exercises
from ..feedback import Feedback


@dataclass(repr=False, eq=False, kw_only=True)
class LoggedExercise(Exercise):
    """Appends each verdict to a file, which survives a timeout or a crash of the kernel."""

    log_path: Path

    def check(self, answer: object, timeout: float = 5) -> Feedback:
        feedback = super().check(answer, timeout)
        with self.log_path.open("a", encoding="utf-8") as log:
            print(json.dumps([self.name, feedback.outcome.verdict.name]), file=log)
        return feedback


def save_defined_exercises(path: str) -> None:
    """Pickle, one by one, the exercises that the teacher's notebook or module has defined."""
    pickles = {name: cloudpickle.dumps(item) for name, item in get_defined_exercises().items()}
    Path(path).write_bytes(pickle.dumps(pickles))


def install_exercises(pickles_path: str, log_path: str, *module_directories: str) -> None:
    """Pin the built-in exercises and the teacher's, so that a notebook cannot redefine them."""
    # The teacher's modules take precedence over a learner's edited copies.
    sys.path[:0] = module_directories
    pickles = pickle.loads(Path(pickles_path).read_bytes())
    exercises = [*load_builtin_exercises().values(), *map(pickle.loads, pickles.values())]
    pin_exercises(_add_log(exercise, Path(log_path)) for exercise in exercises)


def _add_log(exercise: Exercise, log_path: Path) -> LoggedExercise:
    arguments = {each.name: getattr(exercise, each.name) for each in fields(exercise) if each.init}
    return LoggedExercise(**arguments, log_path=log_path)
