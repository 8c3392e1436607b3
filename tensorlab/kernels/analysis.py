"""What a kernel's text proves about it. When in doubt, each function gives the safe answer."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .loops import find_unbounded_loops
from .syntax import (
    find_function_definitions,
    has_assigning_macro,
    is_declared,
    is_inside_call,
    is_subscripted,
    list_subscripts,
    may_be_modified,
)
from .tokens import Token, tokenize

COORDINATES = ("b", "y", "x", "d", "s")

_TYPE_NAME = re.compile(
    r"(u?(char|short|int|long)|half|float|double|Value|Accum)\d*"
    r"|void|bool|size_t|(un)?signed|const|volatile|(__)?(global|local|constant|private)"
)
# Names that can hide a pointer or dereference one, and the names of the generated code.
_UNSAFE_NAME = re.compile(
    r"typedef|struct|union|auto|typeof|asm|include|(vload|vstore|atom|async_work_group)\w*"
    r"|_(?!_(local|constant|private|attribute__)$)\w+|\w+_memory"
)


@dataclass(frozen=True)
class KernelAnalysis:
    """The properties of a body and its preamble that decide which checks the kernel needs."""

    has_unbounded_loops: bool
    has_subscripts: bool
    has_barrier: bool
    uses_printf: bool
    uses_double: bool
    can_crash: bool  # It has pointers or recursion.
    token_texts: frozenset[str]
    # Accessors, such as "src_read", that are called with other coordinates than b, y, x, d, s.
    nonlocal_accessors: frozenset[str]

    def may_use(self, name: str) -> bool:
        return name in self.token_texts or "##" in self.token_texts

    def accesses_only_own_texel(self, accessor_name: str) -> bool:
        return accessor_name not in self.nonlocal_accessors and "##" not in self.token_texts


@functools.lru_cache(256)
def analyze_kernel(body: str, preamble: str) -> KernelAnalysis:
    """Analyze the tokens of a kernel.

    >>> analyze_kernel("dst_write(b, y, x, d, s, src_read(b, y, 0, d, s));", "").nonlocal_accessors
    frozenset({'src_read'})
    """
    body_tokens, preamble_tokens = tokenize(body), tokenize(preamble)
    tokens = preamble_tokens + body_tokens
    texts = {token.text for token in tokens}
    has_fixed_coordinates = not _may_change_coordinates(body_tokens, preamble_tokens)
    local_calls = {
        token for token in body_tokens if has_fixed_coordinates and _passes_own_coordinates(token)
    }
    return KernelAnalysis(
        has_unbounded_loops=bool(find_unbounded_loops(tokens)),
        has_subscripts=any(is_subscripted(token) for token in tokens),
        has_barrier=any(text.endswith("barrier") or "work_group_" in text for text in texts),
        uses_printf="printf" in texts,
        uses_double=any(re.fullmatch(r"(convert_|as_)?double\d*", text) for text in texts),
        can_crash=_uses_pointers(tokens) or _may_recurse(preamble_tokens),
        token_texts=frozenset(texts),
        nonlocal_accessors=frozenset(
            token.text
            for token in tokens
            if re.fullmatch(r"\w+_(read|at|block|write)", token.text) and token not in local_calls
        ),
    )


def _may_change_coordinates(body_tokens: Sequence[Token], preamble_tokens: Sequence[Token]) -> bool:
    if has_assigning_macro([*preamble_tokens, *body_tokens]):
        return True
    if any(token.macro_name in COORDINATES for token in (*preamble_tokens, *body_tokens)):
        return True
    return any(token.text in COORDINATES and may_be_modified(token) for token in body_tokens)


def _passes_own_coordinates(name: Token) -> bool:
    if name.next.text != "(" or name.is_in_macro:
        return False
    arguments = name.next.split_contents(",")[: len(COORDINATES)]
    return tuple(" ".join(token.text for token in part) for part in arguments) == COORDINATES


def _uses_pointers(tokens: Sequence[Token]) -> bool:
    array_ranks = {
        token.text: len(list_subscripts(token))
        for token in tokens
        if is_subscripted(token) and is_declared(token)
    }
    type_names = {token.text for token in tokens if _TYPE_NAME.fullmatch(token.text)}
    for token in tokens:  # Such as `#define T float`.
        if token.macro_name and token.next.text in type_names:
            type_names.add(token.macro_name)
    return any(_may_form_pointer(token, array_ranks, type_names) for token in tokens)


def _may_form_pointer(token: Token, array_ranks: dict[str, int], type_names: set[str]) -> bool:
    before = token.previous
    if token.text in ("*", "&"):
        return not _ends_operand(before, type_names) or token.next.text == ")"
    if token.text == "[":  # Only `name[...]` and `name[...][...]` get a bounds check.
        return not (before.is_name or before.text == "]") or before.previous.text == "."
    if token.text.startswith('"'):
        return not is_inside_call(token, "printf")
    if token.text in array_ranks and before.text != "." and not is_inside_call(token, "sizeof"):
        is_parameter = is_declared(token) and token.parent is not None and token.parent.text == "("
        return is_parameter or len(list_subscripts(token)) < array_ranks[token.text]
    return token.text in ("->", "##") or bool(_UNSAFE_NAME.fullmatch(token.text))


def _ends_operand(token: Token, type_names: set[str]) -> bool:
    """Whether a `*` or `&` after `token` is a binary operator."""
    if token.text in ("++", "--"):
        return _ends_operand(token.previous, type_names)
    if token.text == ")" and token.partner:
        is_cast = token.previous.text in type_names and token.partner.previous.text != "sizeof"
        return not (is_cast or token.partner.previous.text in ("if", "for", "while"))
    is_number = token.text.lstrip(".")[:1].isdigit()
    return (token.is_name and token.text not in type_names) or is_number or token.text == "]"


def _may_recurse(preamble_tokens: Sequence[Token]) -> bool:
    """Whether a function calls itself or one that is defined after it."""
    braces = find_function_definitions(preamble_tokens)
    return any(
        token.text in braces and braces[token.text].start >= brace.start
        for brace in braces.values()
        for token in brace.iterate_contents()
    )
