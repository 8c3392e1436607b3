"""The numbers that a kernel takes beside its tensors."""

import contextlib
import functools
import inspect
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..device.images import get_c_type
from ..errors import Error
from ..layout.dtypes import Array, convert

VECTOR_LENGTHS = (2, 3, 4, 8, 16)


class ParameterSpec(NamedTuple):
    name: str
    c_type: str
    length: int | None  # None for a scalar.
    literals: tuple[str, ...] | None  # Its values, if a specialized program may contain them.

    @property
    def itemsize(self) -> int:
        return 8 if self.c_type in ("long", "double") else 4

    def format_declaration(self, is_specialized: bool) -> str:
        """Return the C statement that defines the parameter in the body."""
        values: Sequence[str] = [
            f"_arguments.values_of_{self.name}[{index}]" for index in range(self.length or 1)
        ]
        if is_specialized and self.literals:
            values = self.literals
        if self.length is None:
            return f"const {self.c_type} {self.name} = {values[0]};"
        if self.length in VECTOR_LENGTHS:
            vector_type = f"{self.c_type}{self.length}"
            return f"const {vector_type} {self.name} = ({vector_type})({', '.join(values)});"
        return f"const {self.c_type} {self.name}[] = {{{', '.join(values)}}};"


class PackedParameters(NamedTuple):
    specs: tuple[ParameterSpec, ...]
    data: bytes  # The first fields of the kernel's `_Arguments` struct.


def pack_parameters(
    defaults: Mapping[str, Any], overrides: Mapping[str, Any], itemsize: int, all_literal: bool
) -> PackedParameters:
    """Convert parameters to integers or floats of `itemsize` bytes.

    A parameter is an integer if its default and its value both are. Only those at their default
    get literals, unless `all_literal`, so that a sweep over a value does not compile each time.
    """
    specs, data = [], b""
    for name, value in merge_parameters(defaults, overrides).items():
        array, default = parse_parameter(name, value), parse_parameter(name, defaults[name])
        if array.shape != default.shape:
            raise Error(
                f"The parameter `{name}` must have the same length as its default "
                f"{defaults[name]!r}; got {value!r}."
            )
        kind = "f" if "f" in (array.dtype.kind, default.dtype.kind) else "i"
        try:
            values = convert(np.atleast_1d(array), np.dtype(f"{kind}{itemsize}"))
        except Error:
            bits = 8 * itemsize
            raise Error(f"The parameter `{name}` does not fit {bits} bits: {value!r}.") from None
        literals = None
        if all_literal or np.array_equal(array, default):
            literals = tuple(_format_literal(number) for number in values)
        length = len(array) if array.ndim else None
        specs.append(ParameterSpec(name, get_c_type(values.dtype), length, literals))
        data += values.tobytes()
    return PackedParameters(tuple(specs), data)


def merge_parameters(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    for name in overrides:
        if name not in defaults:
            raise Error(f"Unknown parameter {name!r}. Declare it in `parameters={{...}}`.")
    return {**defaults, **overrides}


def parse_parameter(name: str, value: object) -> Array:
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf" or array.ndim > 1 or not array.size:
        raise Error(f"The parameter `{name}` must be a number or a tuple of them; got {value!r}.")
    return array


def call_with_parameters(
    function: Callable[..., Any], arguments: Sequence[Any], parameters: Mapping[str, Any]
) -> Any:
    """Call `function` with `arguments`, and with those `parameters` that its signature names.

    >>> call_with_parameters(lambda size, stride: size // stride, [8], {"stride": 2, "gain": 3})
    4
    """
    if not parameters or isinstance(function, np.ufunc):
        return function(*arguments)
    inspect_keywords = (
        _inspect_keywords if isinstance(function, Hashable) else _inspect_keywords.__wrapped__
    )
    names = inspect_keywords(function, len(arguments), tuple(parameters))
    return function(*arguments, **{name: parameters[name] for name in names})


@functools.lru_cache(64)
def _inspect_keywords(
    function: Callable[..., Any], positional_count: int, names: tuple[str, ...]
) -> list[str]:
    """Return those `names` that `function` accepts after `positional_count` arguments."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # A built-in function without a signature.
        return []
    accepted_names = []
    for name in names:
        with contextlib.suppress(TypeError):
            signature.bind_partial(*[None] * positional_count, **{name: None})
            accepted_names.append(name)
    return accepted_names


def _format_literal(number: Any) -> str:
    if number.dtype.kind == "i":
        return str(number)
    if math.isnan(number):
        return "NAN"
    if math.isinf(number):
        return "INFINITY" if number > 0 else "-INFINITY"
    return f"{float(number)!r}f" if number.itemsize == 4 else repr(float(number))
