"""Find the hints and worked solutions of exercises, without running the teacher's code."""

import ast
import contextlib
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager

from ..exercise import load_builtin_exercises


@dataclass(frozen=True)
class Solution:
    hints: Sequence[str]
    worked: str
    language: str


def collect_solutions(sources: Iterable[str]) -> dict[str, Solution]:
    """Return the built-in solutions and those defined in `sources`, by exercise name."""
    solutions = {
        name: Solution(item.hints, item.worked, "python" if item.kernel is None else "c")
        for name, item in load_builtin_exercises().items()
    }
    for source in sources:
        solutions |= find_definitions(source)
    return solutions


def find_definitions(source: str) -> dict[str, Solution]:
    """Return the solutions that calls of `define_exercise` in `source` give as literals."""
    solutions = {}
    for call in _list_calls(source, "define_exercise"):
        literals = _get_literal_arguments(call)
        hints = literals.get("hints", ())
        is_kernel = any(keyword.arg == "kernel" for keyword in call.keywords)
        solutions[str(literals.get("name"))] = Solution(
            hints=[hints] if isinstance(hints, str) else hints,
            worked=textwrap.dedent(literals.get("worked", "")).strip(),
            language="c" if is_kernel else "python",
        )
    return solutions


def list_exercise_names(source: str) -> list[str]:
    """Return the names that `source` passes to `tl.exercise`."""
    names = (_get_literal_arguments(call).get("name") for call in _list_calls(source, "exercise"))
    return [name for name in names if name]


def _list_calls(source: str, function_name: str) -> list[ast.Call]:
    try:
        module = ast.parse(TransformerManager().transform_cell(source))
    except (SyntaxError, ValueError):
        return []
    return [
        node
        for node in ast.walk(module)
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == function_name
    ]


def _get_literal_arguments(call: ast.Call) -> dict[str | None, Any]:
    nodes = {keyword.arg: keyword.value for keyword in call.keywords}
    if call.args:
        nodes["name"] = call.args[0]
    literals = {}
    for name, node in nodes.items():
        with contextlib.suppress(ValueError, TypeError):
            literals[name] = ast.literal_eval(node)
    return literals
