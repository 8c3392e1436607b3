"""Every worked solution passes, and each mutant of it fails: a copy with one token changed.

mistakes_*.toml adds larger edits. equivalent_*.toml lists the mutants that are still right.
"""

import contextlib
import re
import signal
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

import cloudpickle
import pytest

from tensorlab.course import function_grader, kernel_grader
from tensorlab.course.answer_call import call_answer
from tensorlab.course.exercise import load_builtin_exercises
from tensorlab.course.outcome import Outcome, Verdict
from tensorlab.course.values import find_difference
from tensorlab.course.verification import load_solution

EXERCISES = load_builtin_exercises()
PYTHON_NAMES = [name for name, exercise in EXERCISES.items() if exercise.kernel is None]
KERNEL_NAMES = [name for name in EXERCISES if name not in PYTHON_NAMES]
MUTANT_CPU_SECONDS = 3

COMMENT = re.compile(r"(^\s*|  )(#|//).*")
TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\d+\.\d*f?|\w+|\+\+|\*\*|//|&&|\|\||[-+*/<>=!]=|\S""")
SWAPPED_PAIRS = [
    ("+", "-"),
    ("+=", "-="),
    ("<", "<="),
    (">", ">="),
    ("==", "!="),
    ("and", "or"),
    ("&&", "||"),
    ("min", "max"),
    ("fmin", "fmax"),
    ("minimum", "maximum"),
    ("floor", "ceil"),
    ("H", "W"),
    ("h", "w"),
    ("x", "y"),
    ("dx", "dy"),
    ("kx", "ky"),
    ("left", "right"),
    ("top", "bottom"),
    ("up", "down"),
    ("actual", "expected"),
    ("atol", "rtol"),
]
REPLACEMENTS = {
    **dict(SWAPPED_PAIRS),
    **{second: first for first, second in SWAPPED_PAIRS},
    **{"*": "+", "//": "%", "&": "|", "B": "1", "C": "W", "b": "0", "c": "0", "s": "0"},
}
SUFFIX_REPLACEMENTS = {
    "_width": "_height",
    "_height": "_width",
    "_batch": "_height",
    "_channels": "_slices",
    "_slices": "_channels",
}


@dataclass(frozen=True)
class Mutant:
    source: str
    changed_line: str


def strip_comments(source):
    return [COMMENT.sub("", line) for line in source.splitlines()]


def generate_mutants(source, is_kernel):
    """Yield every mutant of `source`."""
    lines = strip_comments(source)
    for index, line in enumerate(lines):
        if line.lstrip().startswith("def "):
            continue
        for token in TOKEN.finditer(line):
            if "reshape" in line and line[: token.end()].endswith("-1"):
                continue  # NumPy infers any negative size.
            for replacement in list_replacements(token[0], is_kernel):
                changed = line[: token.start()] + replacement + line[token.end() :]
                mutated = "\n".join([*lines[:index], changed, *lines[index + 1 :]])
                yield Mutant(mutated, changed.strip())


def list_replacements(token, is_kernel):
    if token.isdigit():
        return [str(int(token) + 1), *([str(int(token) - 1)] if int(token) else [])]
    if re.fullmatch(r"\d+\.\d*f?", token):
        return [f"({token} + 1)"]
    if token == "%":
        return ["/" if is_kernel else "//"]
    for suffix, replacement in SUFFIX_REPLACEMENTS.items():
        if is_kernel and token.endswith(suffix):
            return [token.removesuffix(suffix) + replacement]
    return [REPLACEMENTS[token]] if token in REPLACEMENTS else []


def read_tables(pattern):
    paths = Path(__file__).parent.glob(pattern)
    tables = [tomllib.loads(path.read_text(encoding="utf-8")) for path in paths]
    return {name: entries for table in tables for name, entries in table.items()}


MISTAKES = read_tables("mistakes_*.toml")
EQUIVALENT_LINES = read_tables("equivalent_*.toml")


def is_valid_python(source):
    try:
        compile(source, "<mutant>", "exec")
    except SyntaxError:
        return False
    return True


def list_mutants(exercise):
    """Return the mutants that must fail."""
    mutants = [*generate_mutants(exercise.worked, exercise.kernel is not None)]
    equivalent_lines = set(EQUIVALENT_LINES.get(exercise.name, ()))
    assert equivalent_lines <= {mutant.changed_line for mutant in mutants}
    for old, new in MISTAKES.get(exercise.name, ()):
        assert old in exercise.worked
        mutants.append(Mutant(exercise.worked.replace(old, new), f"{old} -> {new}"))
    if exercise.kernel is None:
        mutants = [mutant for mutant in mutants if is_valid_python(mutant.source)]
    assert mutants
    return [mutant for mutant in mutants if mutant.changed_line not in equivalent_lines]


def passes_in_this_process(exercise, source, cases):
    """Grade as `check` does, but without a subprocess, which would take 100 times as long."""
    answer = cloudpickle.dumps(load_solution(exercise, source))
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    for case, expected in cases:
        signal.setitimer(signal.ITIMER_VIRTUAL, MUTANT_CPU_SECONDS)
        result = call_answer(answer, cloudpickle.loads(case), ())
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if result.exception_text or find_difference(result.value, expected, exercise.rtol):
            return False
    return True


@pytest.mark.parametrize("name", EXERCISES)
def test_worked_solution_passes(name):
    exercise = EXERCISES[name]
    feedback = exercise.check(load_solution(exercise, exercise.worked), timeout=30)
    assert feedback, feedback


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PYTHON_NAMES)
def test_python_mutants_fail(name):
    exercise = EXERCISES[name]
    grader = exercise.grader
    cases = [(cloudpickle.dumps(case), grader.compute_expected(case)) for case in grader.cases]
    assert passes_in_this_process(exercise, exercise.worked, cases)
    survivors = [
        mutant.changed_line
        for mutant in list_mutants(exercise)
        if passes_in_this_process(exercise, mutant.source, cases)
    ]
    assert not survivors, "\n".join(survivors)


class InProcessWorker(contextlib.AbstractContextManager):
    printed = ""

    def __exit__(self, *exception_info):
        pass

    def call(self, timeout, function, *arguments):
        return function(*cloudpickle.loads(cloudpickle.dumps(arguments)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PYTHON_NAMES)
def test_wrong_python_answers_are_explained_and_drawn(name, monkeypatch):
    monkeypatch.setattr(function_grader, "Worker", InProcessWorker)
    exercise = EXERCISES[name]
    for mutant in list_mutants(exercise)[-3:]:
        feedback = exercise.check(load_solution(exercise, mutant.source))
        assert f"FAILED: {name}" in feedback._repr_html_()


def grade_variant(exercise, variants, index):
    """Grade one of `variants`. They share one program, since compiling takes most of the time."""
    lines = [
        f"if (variant == {number}) {{ {' '.join(strip_comments(variant.source))} }}"
        for number, variant in enumerate(variants)
    ]
    parameters = {**exercise.kernel.get("parameters", {}), "variant": index}
    storages = exercise.sweep.get("storages", kernel_grader.DEFAULT_STORAGES)
    grader = replace(
        exercise.grader,
        kernel={**exercise.kernel, "parameters": parameters},
        sweep={**exercise.sweep, "storages": storages[:1]},
    )
    return grader.grade("\n".join(lines), timeout=1 if index else 30)


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_kernel_mutants_fail(name, monkeypatch):
    # Drawing and diagnosing each failure would take longer than finding it.
    monkeypatch.setattr(
        kernel_grader,
        "explain_mismatch",
        lambda report, *_: Outcome(Verdict.FAILED, report.message),
    )
    exercise = EXERCISES[name]
    if "work_group" in exercise.kernel:  # A local array cannot be declared inside an `if`.
        mutants = list_mutants(exercise)
        survivors = [each.changed_line for each in mutants if exercise.check(each.source)]
        assert not survivors, "\n".join(survivors)
        return
    variants = [Mutant(exercise.worked, ""), *list_mutants(exercise)]
    while (outcome := grade_variant(exercise, variants, 0)).verdict is not Verdict.PASSED:
        invalid_lines = set(map(int, re.findall(r"(?i)line (\d+)", outcome.summary))) - {1}
        assert invalid_lines, outcome.summary
        variants = [each for line, each in enumerate(variants, 1) if line not in invalid_lines]
    assert len(variants) > 1
    survivors = [
        variants[index].changed_line
        for index in range(1, len(variants))
        if grade_variant(exercise, variants, index).verdict is Verdict.PASSED
    ]
    assert not survivors, "\n".join(survivors)
