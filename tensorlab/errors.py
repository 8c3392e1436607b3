"""The one exception that tensorlab raises, and the argument parsers that every package shares."""

import difflib
import operator
from collections.abc import Iterable
from typing import Any


class Error(ValueError):
    """Invalid input, or a limit that was exceeded. The message names the argument and its value.

    >>> try:
    ...     tl.TensorDescriptor((2, 0, 3), "float32", "buffer")
    ... except tl.Error as error:
    ...     print(error)
    `shape` must contain only integers of at least 1; got (2, 0, 3).
    """


def parse_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """Return the entry of `choices` that equals `value`, ignoring letter case."""
    choices_by_key = {choice.lower(): choice for choice in choices}
    key = str(value).lower()
    if key in choices_by_key:
        return choices_by_key[key]
    message = f"Unknown {name} {value!r}."
    if close_keys := difflib.get_close_matches(key, choices_by_key, n=1):
        message += f" Did you mean {choices_by_key[close_keys[0]]!r}?"
    raise Error(f"{message} Choose from: {', '.join(choices_by_key.values())}.")


def parse_integers(name: str, value: Any, minimum: int) -> tuple[int, ...]:
    """Return `value`, one integer or several, as a tuple of Python integers."""
    items = value if isinstance(value, Iterable) else [value]
    try:
        integers = tuple(operator.index(item) for item in items)
        if min(integers, default=minimum) >= minimum:
            return integers
    except TypeError:
        pass
    raise Error(f"`{name}` must contain only integers of at least {minimum}; got {value!r}.")
