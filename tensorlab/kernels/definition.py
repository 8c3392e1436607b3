"""The part of an Operation that does not depend on its inputs, and its validation."""

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import Error, parse_choice, parse_integers
from .analysis import COORDINATES, analyze_kernel

OUTSIDE_MODES = ("error", "zero")
MAX_BLOCK_SIZE = 1 << 16
CALL_KEYWORDS = ("storage", "layout", "precision", "env", "out")
C_KEYWORDS = re.compile(
    r"break|case|const|constant|continue|default|do|else|enum|for|global|goto|if|inline|kernel"
    r"|local|private|return|sizeof|static|struct|switch|void|volatile|while|bool|half|Sizes"
    r"|(u?(char|short|int|long)|float|double|Value|Accum)(2|3|4|8|16)?"
)


class KernelDefinition(NamedTuple):
    """Hashable, picklable data, from which any process can generate the same program."""

    body: str
    preamble: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    outside: tuple[str, ...]  # For each input.
    block: tuple[int, ...]  # For each of b, y, x, d and s.
    work_group: tuple[int, ...] | None  # Along x, y and s.
    split: int  # The number of work items that share one block.
    timeout: float
    is_trusted: bool

    @property
    def tensor_names(self) -> tuple[str, ...]:
        return (*self.inputs, *self.outputs)

    @property
    def local_size(self) -> tuple[int, ...] | None:
        if self.work_group is None:
            return None
        x, y, s = self.work_group
        return x, y * self.split, s

    @property
    def has_barrier(self) -> bool:
        return self.split > 1 or analyze_kernel(self.body, self.preamble).has_barrier

    def describe_work_group(self) -> str:
        text = f"`work_group` {self.work_group}"
        return f"{text} with `split` {self.split}" if self.split > 1 else text


def parse_source(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise Error(f"`{name}` must be a string of OpenCL C; got {value!r}.")
    if "\0" in value:
        raise Error(f"`{name}` contains a NUL character.")
    return value


def parse_names(name: str, value: str | Iterable[str]) -> tuple[str, ...]:
    """Return one C identifier or several as a tuple."""
    names = (value,) if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)
    for each in names:
        if not isinstance(each, str) or not re.fullmatch(r"[A-Za-z]\w*", each, re.ASCII):
            raise Error(f"A name in `{name}` is a letter, then letters, digits or _; got {each!r}.")
    return names


def check_name_conflicts(tensor_names: Sequence[str], parameter_names: Sequence[str]) -> None:
    names = [*tensor_names, *parameter_names]
    for name in names:
        if names.count(name) > 1:
            raise Error(f"{name!r} occurs more than once in `inputs`, `outputs` and `parameters`.")
    for name in parameter_names:
        if name in COORDINATES or name in CALL_KEYWORDS or C_KEYWORDS.fullmatch(name):
            raise Error(
                f"The parameter name {name!r} is reserved: it is a coordinate, a keyword of "
                "OpenCL C or an argument of the call."
            )


def expand_by_name(argument: str, value: Any, names: Sequence[str], default: Any) -> list[Any]:
    """Return a value for each of `names`, from a mapping by name or from one value for all.

    >>> expand_by_name("outside", {"src": "zero"}, ["src", "weights"], "error")
    ['zero', 'error']
    """
    if not isinstance(value, Mapping):
        return [default if value is None else value] * len(names)
    for key in value:
        if key not in names:
            raise Error(f"`{argument}` has the key {key!r}, but its keys must be among {names}.")
    return [value.get(name, default) for name in names]


def parse_outside(value: str | Mapping[str, str], inputs: Sequence[str]) -> tuple[str, ...]:
    modes = expand_by_name("outside", value, inputs, "error")
    return tuple(parse_choice("outside", mode, OUTSIDE_MODES) for mode in modes)


def parse_block(value: Mapping[str, int] | None) -> tuple[int, ...]:
    if value is not None and not isinstance(value, Mapping):
        raise Error(f"`block` must be a mapping such as {{'x': 4, 's': 2}}; got {value!r}.")
    sizes = parse_integers("block", expand_by_name("block", value, COORDINATES, 1), minimum=1)
    if max(sizes) > MAX_BLOCK_SIZE:
        raise Error(f"A size in `block` is at most {MAX_BLOCK_SIZE:,}; got {value!r}.")
    return sizes


def parse_work_group(value: int | Sequence[int] | None, split: int) -> tuple[int, ...] | None:
    if value is None:
        return (1, 1, 1) if split > 1 else None
    sizes = parse_integers("work_group", value, minimum=1)
    if not 1 <= len(sizes) <= 3:
        raise Error(f"`work_group` has 1 to 3 sizes, along x, y and s; got {value!r}.")
    return (*sizes, 1, 1)[:3]


def parse_timeout(value: object) -> float:
    if not isinstance(value, numbers.Real) or not float(value) > 0:
        raise Error(f"`timeout` must be a number of seconds above 0; got {value!r}.")
    return float(value)
