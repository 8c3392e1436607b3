"""Insert checks into the user's OpenCL C. Line numbers are preserved.

A loop condition calls `_may_iterate`, an array index `_check_index`, and a printf `_may_print`;
templates/guards.cl.jinja defines them. Functions of the preamble get the work item and the tensors
as extra arguments, so that these checks and the accessors work inside them.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from .loops import find_unbounded_loops
from .syntax import (
    find_function_definitions,
    is_declared,
    is_declared_local,
    is_inside_call,
    is_subscripted,
    list_subscripts,
)
from .tokens import Token, tokenize


class Insertion(NamedTuple):
    offset: int
    text: str


class InstrumentedCode(NamedTuple):
    body: str
    preamble: str


def instrument_kernel(
    body: str, preamble: str, *, is_guarded: bool, checks_subscripts: bool
) -> InstrumentedCode:
    """Return the body and the preamble with their checks.

    A check passes its line number, which is negative in the preamble.

    >>> instrument_kernel("while (x) x--;", "", is_guarded=True, checks_subscripts=True).body
    'while ((x) && _may_iterate(_item, 1)) x--;'
    """
    body_tokens, preamble_tokens = tokenize(body), tokenize(preamble)
    function_names = find_function_definitions(preamble_tokens).keys()
    unbounded_loops = find_unbounded_loops(preamble_tokens + body_tokens)

    local_names = {
        token.text for token in body_tokens if is_subscripted(token) and is_declared_local(token)
    }

    def instrument(source: str, tokens: list[Token], is_preamble: bool) -> str:
        insertions: list[Insertion] = []
        for token in tokens:
            location = -token.line_number if is_preamble else token.line_number
            is_top_level = is_preamble and not (token.parent or token.is_in_macro)
            insertions += _pass_context(token, function_names, is_top_level)
            if is_guarded:
                insertions += _limit_printf(token)
            if is_guarded and token in unbounded_loops:
                insertions += _guard_loop(token, location)
            if checks_subscripts:
                insertions += _check_subscripts(token, location, token.text in local_names)
        insertions.sort(key=lambda insertion: insertion.offset)  # Equal offsets keep their order.
        for offset, text in reversed(insertions):
            source = source[:offset] + text + source[offset:]
        return source

    return InstrumentedCode(
        instrument(body, body_tokens, False), instrument(preamble, preamble_tokens, True)
    )


def _pass_context(
    name: Token, function_names: Collection[str], is_declaration: bool
) -> Iterator[Insertion]:
    bracket = name.next
    if name.text not in function_names or bracket.text != "(":
        return
    context = "_CONTEXT_PARAMETERS" if is_declaration else "_CONTEXT"
    if bracket.next.text == "void" and bracket.next.next.text == ")":
        yield Insertion(bracket.end, f"{context} /*")
        yield Insertion(bracket.next.end, "*/")
    else:
        yield Insertion(bracket.end, context if bracket.next.text == ")" else f"{context}, ")


def _guard_loop(keyword: Token, location: int) -> Iterator[Insertion]:
    guard = f"_may_iterate(_item, {location})"
    bracket = keyword.next
    if keyword.text == "goto":
        yield Insertion(keyword.start, f"if (!{guard}) {{}} else ")
    elif keyword.text == "while" and bracket.partner:
        yield Insertion(bracket.end, "(")
        yield Insertion(bracket.partner.start, f") && {guard}")
    elif keyword.text == "for":
        semicolons = [
            token
            for token in bracket.iterate_contents()
            if token.text == ";" and token.parent is bracket
        ]
        if len(semicolons) == 2:
            first, second = semicolons
            yield Insertion(first.end, " (1" if first.next is second else " (")
            yield Insertion(second.start, f") && {guard}")


def _limit_printf(name: Token) -> Iterator[Insertion]:
    if name.text == "printf" and name.next.partner:
        yield Insertion(name.start, "(_may_print(_item) ? ")
        yield Insertion(name.next.partner.end, " : 0)")


def _check_subscripts(name: Token, location: int, is_local: bool) -> Iterator[Insertion]:
    if not is_subscripted(name) or is_declared(name) or is_inside_call(name, "sizeof"):
        return
    array, copy_count = name.text, "1" if is_local else "_WORK_GROUP_SIZE"
    for bracket in list_subscripts(name):
        assert bracket.partner
        yield Insertion(bracket.end, "_check_index(_item, (")
        yield Insertion(bracket.partner.start, f"), _LENGTH({array}, {copy_count}), {location})")
        array += "[0]"
