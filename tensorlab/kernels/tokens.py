"""Split OpenCL C into tokens and match their brackets. Nothing here parses expressions."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}"}
STATEMENT_KEYWORDS = frozenset(
    {"case", "do", "else", "for", "goto", "if", "return", "sizeof", "switch", "while"}
)

_TOKEN = re.compile(
    r"""
      (?P<ignored>   //[^\n]* | /\*.*?\*/ | \\\n )
    | (?P<define>    ^[ \t]*\#[ \t]*define[ \t]+(?P<name>\w+) (?P<replacement>(?:\\\n|[^\n])*) )
    | (?P<directive> ^[ \t]*\#[ \t]*(?:if|ifdef|ifndef|elif|else|endif|undef|pragma|error)\b[^\n]* )
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])+'
    | \.?\d[\w.]* | \w+
    | \+\+ | -- | -> | && | \|\| | \#\# | (?:<<|>>|[-+*/%&|^<>=!])=? | \S
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


@dataclass(eq=False, repr=False)
class Token:
    """One token, linked to its neighbors and to the brackets around it."""

    text: str
    start: int
    line_number: int
    is_in_macro: bool = False
    macro_name: str = ""  # Set on the ";" that stands for "#define NAME".
    previous_token: "Token | None" = None
    next_token: "Token | None" = None
    parent: "Token | None" = None  # The innermost bracket that is open here.
    partner: "Token | None" = None  # For a bracket, the one that matches it.

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def previous(self) -> "Token":
        return self.previous_token or BOUNDARY

    @property
    def next(self) -> "Token":
        return self.next_token or BOUNDARY

    @property
    def is_name(self) -> bool:
        """Whether this is an identifier or a type name."""
        return self.text.isidentifier() and self.text not in STATEMENT_KEYWORDS

    def iterate_contents(self) -> Iterator["Token"]:
        """Yield the tokens between this opening bracket and its partner."""
        token = self.next
        while self.partner and token is not self.partner:
            yield token
            token = token.next

    def split_contents(self, separator: str) -> list[list["Token"]]:
        """Split the contents of this opening bracket at each `separator` that is not nested."""
        parts: list[list[Token]] = [[]]
        for token in self.iterate_contents():
            if token.text == separator and token.parent is self:
                parts.append([])
            else:
                parts[-1].append(token)
        return parts


BOUNDARY = Token(";", 0, 0)  # Stands before the first token and after the last.


def tokenize(source: str) -> list[Token]:
    """Return the tokens of `source`. A macro's replacement text counts as one statement.

    >>> [token.text for token in tokenize("a[i] += 2;  // comment")]
    ['a', '[', 'i', ']', '+=', '2', ';']
    """
    tokens = list(_scan_tokens(source, 0, len(source), is_in_macro=False))
    for left, right in itertools.pairwise(tokens):
        left.next_token, right.previous_token = right, left
    open_brackets: list[Token] = []
    for token in tokens:
        if open_brackets and token.text == CLOSING_BRACKETS[open_brackets[-1].text]:
            opening = open_brackets.pop()
            opening.partner, token.partner = token, opening
        token.parent = open_brackets[-1] if open_brackets else None
        if token.text in CLOSING_BRACKETS:
            open_brackets.append(token)
    return tokens


def _scan_tokens(source: str, start: int, end: int, is_in_macro: bool) -> Iterator[Token]:
    line_number, counted_until = 1, 0
    for match in _TOKEN.finditer(source, start, end):
        line_number += source.count("\n", counted_until, match.start())
        counted_until = match.start()
        if match["define"]:
            yield Token(";", match.start(), line_number, is_in_macro=True, macro_name=match["name"])
            yield from _scan_tokens(source, match.start("replacement"), match.end(), True)
            yield Token(";", match.end(), line_number, is_in_macro=True)
        elif not (match["ignored"] or match["directive"]):
            yield Token(match[0], match.start(), line_number, is_in_macro)
