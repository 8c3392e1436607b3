"""Define exercises, and look them up by name."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable
from typing import Any

from ..errors import Error, parse_choice
from . import exercises as exercises_package
from .definition import Exercise
from .verification import verify_exercise

__all__ = ["Exercise", "define_exercise", "exercise"]

_defined_exercises: dict[str, Exercise] = {}
_pinned_exercises: dict[str, Exercise] = {}


@functools.cache
def load_builtin_exercises() -> dict[str, Exercise]:
    """Return the items of the list EXERCISES of every module in exercises/, by name."""
    exercises: dict[str, Exercise] = {}
    for module_info in pkgutil.iter_modules(exercises_package.__path__):
        module = importlib.import_module(f"{exercises_package.__name__}.{module_info.name}")
        for item in getattr(module, "EXERCISES", ()):
            if item.name in exercises:
                raise Error(f"Two built-in exercises have the name {item.name!r}.")
            item.lesson = item.lesson or module.LESSON
            item.is_registered = True
            exercises[item.name] = item
    return dict(sorted(exercises.items(), key=lambda entry: entry[1].lesson))


def get_exercises() -> dict[str, Exercise]:
    """Return every exercise that `tl.exercise` finds, by name."""
    return load_builtin_exercises() | _defined_exercises | _pinned_exercises


def get_defined_exercises() -> dict[str, Exercise]:
    """Return the exercises made by `define_exercise` in this process, by name."""
    return dict(_defined_exercises)


def pin_exercises(exercises: Iterable[Exercise]) -> None:
    """Register `exercises` so that `define_exercise` cannot replace them. Grading uses this."""
    _pinned_exercises.update({item.name: item for item in exercises})


def define_exercise(
    name: str, task: str, reference: Callable[..., Any], **options: Any
) -> Exercise:
    """Make an `Exercise`, verify its cases and worked solution, and let `tl.exercise` find it.

    >>> _ = tl.define_exercise("negate", "Return -a.", lambda a: -a)
    >>> tl.exercise("negate").check(lambda a: 0 - a)
    PASSED: negate: right on all 9 cases.
    Task: Return -a.
    """
    if name in _pinned_exercises:
        return _pinned_exercises[name]
    new_exercise = Exercise(name, task, reference, **options)
    verify_exercise(new_exercise)
    new_exercise.is_registered = True
    _defined_exercises[name] = new_exercise
    return new_exercise


def exercise(name: str) -> Exercise:
    """Return the built-in or defined exercise of that name.

    >>> tl.exercise("slice_count").check(lambda C: C // 4)
    FAILED: slice_count: for C=1: you return 0, and it should be 1.
    Task: Return how many slices of four it takes to hold `C` channels.
    """
    exercises = get_exercises()
    if name in exercises:
        return exercises[name]
    return exercises[parse_choice("exercise", name, exercises)]
