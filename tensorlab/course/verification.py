"""Check an exercise when its author defines it, before a learner meets its mistakes."""

import ast
import sys
from typing import Any

from ..errors import Error
from ..kernels.operation import Operation
from .answer_call import resolve_forbidden
from .definition import Exercise
from .function_grader import FunctionGrader
from .kernel_grader import KernelGrader
from .outcome import Verdict
from .values import find_difference, format_value

WORKED_SOLUTION_TIMEOUT = 10
WORKED_SOLUTION_PRELUDE = "import numpy as np\nimport tensorlab as tl"


def verify_exercise(exercise: Exercise) -> None:
    """Raise an Error unless the cases are usable and the worked solution passes them."""
    grader = exercise.grader
    if isinstance(grader, FunctionGrader):
        _verify_cases(exercise.name, grader)
    else:
        _verify_sweep(exercise.name, grader)
    if exercise.worked:
        answer = load_solution(exercise, exercise.worked)
        outcome = grader.grade(answer, WORKED_SOLUTION_TIMEOUT)
        if outcome.verdict is not Verdict.PASSED:
            explanation = "\n".join([outcome.summary, *outcome.details])
            raise Error(f"{exercise.name}: the `worked` solution does not pass: {explanation}")


def load_solution(exercise: Exercise, source: str) -> Any:
    """Return the answer that `source` defines.

    That is the function with the exercise's name, or else the last function or lambda. A kernel's
    body is its own answer.
    """
    if exercise.kernel is not None:
        return source
    # The source may use the author's own helper functions.
    namespace = dict(getattr(exercise.reference, "__globals__", vars(sys.modules["__main__"])))
    namespace.pop(exercise.name, None)
    namespace["__name__"] = "__main__"
    try:
        module = ast.parse(source)
        exec(WORKED_SOLUTION_PRELUDE, namespace)
        exec(compile(module, "<worked solution>", "exec"), namespace)
        if exercise.name in namespace:
            return namespace[exercise.name]
        for statement in reversed(module.body):
            match statement:
                case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                    return namespace[name]
                case ast.Expr(value=ast.Lambda() | ast.Name() | ast.Attribute() as expression):
                    return eval(ast.unparse(expression), namespace)
    except Exception as error:
        raise Error(f"{exercise.name}: `worked` must be Python source; got {error!r}.") from error
    raise Error(f"{exercise.name}: `worked` must define a function.")


def _verify_sweep(name: str, grader: KernelGrader) -> None:
    try:
        operation = Operation("", **grader.kernel)
    except TypeError as error:
        raise Error(f"{name}: `kernel` has an invalid key: {error}.") from error
    try:
        report = grader.run_sweep(operation, WORKED_SOLUTION_TIMEOUT)
    except Exception as error:
        raise Error(f"{name}: `reference` cannot be checked with `sweep`: {error!r}.") from error
    if not report.compared:
        raise Error(f"{name}: no answer can pass. {report.message}")


def _verify_cases(name: str, grader: FunctionGrader) -> None:
    for forbidden_name in grader.forbidden:
        try:
            resolve_forbidden(forbidden_name)
        except (ImportError, AttributeError, ValueError, TypeError) as error:
            raise Error(
                f"{name}: `forbidden` takes full names such as 'numpy.tile'; "
                f"got {forbidden_name!r}: {error}."
            ) from error
    for case in grader.cases:
        try:
            first, second = grader.compute_expected(case), grader.compute_expected(case)
        except Exception as error:
            raise Error(
                f"{name}: `reference` raised {error!r} {grader.format_case(case)}. "
                "Each of `cases` is a tuple of its arguments."
            ) from error
        if find_difference(first, second, grader.rtol):
            raise Error(
                f"{name}: two calls of `reference` {grader.format_case(case)} give results that "
                f"are not equal, {format_value(first)} and {format_value(second)}, so no answer "
                "can pass."
            )
    if all(grader.compute_expected(case) is None for case in grader.cases):
        raise Error(f"{name}: `reference` returns None for every case. Is a return missing?")
    for field_name, function in (("draw", grader.draw), ("stored_as", grader.stored_as)):
        try:
            if function:
                function(*grader.cases[0])
        except Exception as error:
            case_text = grader.format_case(grader.cases[0])
            raise Error(f"{name}: `{field_name}` raised {error!r} {case_text}.") from error
