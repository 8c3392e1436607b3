"""Recognize declarations, assignments and subscripts among tokens."""

import re
from collections.abc import Sequence

from .tokens import BOUNDARY, Token

_ASSIGNMENT = re.compile(r"\+\+|--|(<<|>>|[-+*/%&|^])?=")


def is_subscripted(token: Token) -> bool:
    return token.is_name and token.next.text == "["


def is_declared(name: Token) -> bool:
    """Whether `name` is being declared, as in `float name` or `float other, name`."""
    if name.previous.text != ",":
        return name.previous.is_name
    token = name.previous
    while token is not BOUNDARY and token is not name.parent and token.text != ";":
        if token.is_name and token.previous.is_name:
            return True
        if token.text == "}" and token.partner and token.partner.previous.text != "=":
            return False  # The end of a block, not of an initializer.
        token = (token.partner or token).previous
    return False


def is_declared_local(name: Token) -> bool:
    """Whether `name` is being declared in local memory."""
    token = name
    while token.text not in (";", "{", "}", "local", "__local"):
        token = token.previous
    return token.text.endswith("local") and is_declared(name)


def is_inside_call(token: Token, function_name: str) -> bool:
    bracket = token.parent
    while bracket and bracket.previous.text != function_name:
        bracket = bracket.parent
    return bracket is not None


def list_subscripts(name: Token) -> list[Token]:
    """Return the opening brackets of `name[...][...]`."""
    brackets, token = [], name.next
    while token.text == "[" and token.partner:
        brackets.append(token)
        token = token.partner.next
    return brackets


def find_function_definitions(preamble_tokens: Sequence[Token]) -> dict[str, Token]:
    """Map the name of each function that the preamble defines to the brace that opens its body."""
    return {
        token.text: token.next.partner.next
        for token in preamble_tokens
        if token.is_name
        and not (token.parent or token.is_in_macro or token.text == "__attribute__")
        and token.next.text == "("
        and token.next.partner
        and token.next.partner.next.text == "{"
    }


def may_be_modified(name: Token) -> bool:
    """Whether this use of a variable assigns to it, takes its address or declares it again."""
    if name.previous.text == ".":
        return False
    before, after = name.previous, name.next
    while before.text == "(" and after.text == ")":
        before, after = before.previous, after.next
    is_assigned = before.text in ("++", "--", "&") or bool(_ASSIGNMENT.fullmatch(after.text))
    return is_assigned or is_declared(name)


def has_assigning_macro(tokens: Sequence[Token]) -> bool:
    """Whether a macro assigns to something, which could be any variable."""
    return any(token.is_in_macro and _ASSIGNMENT.fullmatch(token.text) for token in tokens)
