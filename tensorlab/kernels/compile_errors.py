"""Turn a driver's build log into a message about the user's own lines."""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from .addressing import SHAPE_FIELDS
from .definition import KernelDefinition
from .guards import ACCESSORS, MAX_ARRAY_BYTES
from .program import BODY_MARKER, PREAMBLE_MARKER
from .tokens import CLOSING_BRACKETS, Token, tokenize

MAX_LISTED_ERROR_COUNT = 5

_LOG_ENTRY = re.compile(r"^(.*?):(\d+):\d+(?: <[^>]*>)?: (?:error: )?(.*)", re.MULTILINE)
_BRACKET_NAMES = {"{}": "brace", "()": "parenthesis", "[]": "bracket"}


class Problem(NamedTuple):
    line_number: int
    text: str


def format_compile_error(definition: KernelDefinition, source: str, log: str) -> str:
    """List common mistakes if the code has any, since a driver names them badly; else the log."""
    sections = [
        ("preamble line", definition.preamble, PREAMBLE_MARKER),
        ("line", definition.body, BODY_MARKER),
    ]
    mistakes, log_entries = [], []
    for label, code, marker in sections:
        first_line_number = source[: source.index(marker)].count("\n") + 2
        lines = code.split("\n")
        mistakes += _quote_lines(label, lines, _find_mistakes(definition, code))
        problems = _parse_log(log, first_line_number, len(lines)) if code else iter(())
        log_entries += _quote_lines(label, lines, problems)
    entries = (mistakes or log_entries or [log])[:MAX_LISTED_ERROR_COUNT]
    return "\n".join(["The kernel does not compile.", *entries])


def _quote_lines(label: str, lines: list[str], problems: Iterator[Problem]) -> list[str]:
    first_problems: dict[int, str] = {}
    for line_number, text in problems:
        first_problems.setdefault(line_number, text)
    return [
        f"{label} {line_number}: {text}\n    {lines[line_number - 1].strip()}"
        for line_number, text in sorted(first_problems.items())
    ]


def _parse_log(log: str, first_line_number: int, line_count: int) -> Iterator[Problem]:
    for prefix, number, text in _LOG_ENTRY.findall(log):
        line_number = int(number) - first_line_number + 1
        is_error = not (prefix + text).startswith(("note", "warning"))
        if is_error and not text.startswith("note:") and 1 <= line_number <= line_count + 1:
            if "array size is negative" in text:  # From _FITS in templates/guards.cl.jinja.
                text = f"an array may take at most {MAX_ARRAY_BYTES:,} bytes in one work-group"
            yield Problem(min(line_number, line_count), text)


def _find_mistakes(definition: KernelDefinition, code: str) -> Iterator[Problem]:
    tokens = tokenize(code)
    comments = [token for token in tokens if token.text == "#" and not token.is_in_macro]
    for token in comments:
        if token.next.text not in ("include", "line"):
            yield Problem(token.line_number, "a comment in OpenCL C starts with //, not with #")
    if comments:
        return  # The words of the comment would be taken for code.
    yield from _find_unmatched_brackets(tokens)
    signatures = _list_signatures(definition)
    user_definitions = " ".join([definition.preamble, *re.findall(r"#\s*define\s+\w+", code)])
    for token in tokens:
        if token.is_name and token.next.text == "(" and token.next.partner:
            yield from _check_call(token, signatures, user_definitions)
        elif token.text in signatures and token.next.text != "(" and not token.is_in_macro:
            signature = f"{token.text}({', '.join(signatures[token.text])})"
            yield Problem(token.line_number, f"{token.text} is a function: write {signature}")
        is_local_array = token.text in ("local", "__local") and token.next.next.next.text == "["
        if is_local_array and not definition.work_group:
            yield Problem(token.line_number, "`local` memory needs `work_group=` on the Operation")


def _find_unmatched_brackets(tokens: list[Token]) -> Iterator[Problem]:
    unmatched = [token for token in tokens if token.text in "{}()[]" and not token.partner]
    # One missing bracket leaves the enclosing ones open too, so name the innermost.
    first_closing = next((token for token in unmatched if token.text not in CLOSING_BRACKETS), None)
    token = unmatched[-1] if unmatched else None
    if first_closing:
        parent = first_closing.parent
        is_missing = parent is not None and not parent.partner
        token = parent if is_missing else first_closing
    if token:
        pair = next(pair for pair in _BRACKET_NAMES if token.text in pair)
        missing = pair.replace(token.text, "")
        side = "closing" if token.text in CLOSING_BRACKETS else "opening"
        text = f"the {side} {_BRACKET_NAMES[pair]} {missing} for this {token.text} is missing"
        yield Problem(token.line_number, text)


def _list_signatures(definition: KernelDefinition) -> dict[str, tuple[str, ...]]:
    signatures: dict[str, tuple[str, ...]] = {}
    for name in definition.tensor_names:
        for accessor in ACCESSORS.values():
            if (accessor.name == "write") == (name in definition.outputs):
                signatures[f"{name}_{accessor.name}"] = accessor.parameters
        for size in (*SHAPE_FIELDS, "slices"):
            signatures[f"{name}_{size}"] = ()
    return signatures


def _check_call(
    name: Token, signatures: dict[str, tuple[str, ...]], user_definitions: str
) -> Iterator[Problem]:
    if name.text in signatures:
        parameters = signatures[name.text]
        argument_count = sum(1 for argument in name.next.split_contents(",") if argument)
        if argument_count != len(parameters):
            yield Problem(
                name.line_number,
                f"{name.text}({', '.join(parameters)}) takes {len(parameters)} arguments; "
                f"got {argument_count}",
            )
        return
    looks_like_accessor = "_" in name.text and name.text.rpartition("_")[2] in ACCESSORS
    if (
        looks_like_accessor
        and name.text != "accumulate_block"
        and name.text not in user_definitions
    ):
        closest = difflib.get_close_matches(name.text, signatures, n=1, cutoff=0)[0]
        yield Problem(
            name.line_number,
            f"there is no {name.text}: inputs have NAME_read, NAME_at and NAME_block, and "
            f"outputs have NAME_write. Did you mean {closest}?",
        )
