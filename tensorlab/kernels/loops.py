"""Find the loops of a kernel that need a guard."""

import re
from collections.abc import Sequence

from .syntax import has_assigning_macro, may_be_modified
from .tokens import Token

MAX_UNGUARDED_ITERATION_COUNT = 16

_COUNTED_LOOP = re.compile(
    r"int (?P<name>\w+) = (?P<start>(- )?\d{1,4}) ; (?P=name) <=? (?P<end>(- )?\d{1,4}) ; "
    r"((?P=name) \+\+|\+\+ (?P=name))"
)


def find_unbounded_loops(tokens: Sequence[Token]) -> set[Token]:
    """Return each `for`, `while` and `goto`, except loops such as `for (int i = 0; i < 3; i++)`.

    A guard would keep the compiler from unrolling those.
    """
    loops = {token for token in tokens if token.text in ("for", "while", "goto")}
    if has_assigning_macro(tokens):
        return loops
    counters = {loop: name for loop in loops if (name := _find_counter(loop))}
    headers = {loop.next for loop in counters}
    modified_names = {
        token.text
        for token in tokens
        if token.is_name and token.parent not in headers and may_be_modified(token)
    }
    return loops - {loop for loop, name in counters.items() if name not in modified_names}


def _find_counter(loop: Token) -> str | None:
    header = " ".join(token.text for token in loop.next.iterate_contents())
    match = _COUNTED_LOOP.fullmatch(header)
    if loop.text != "for" or not match:
        return None
    start, end = (int(match[bound].replace(" ", "")) for bound in ("start", "end"))
    return match["name"] if end - start <= MAX_UNGUARDED_ITERATION_COUNT else None
