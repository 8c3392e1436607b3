"""The integers through which a running kernel and the host communicate, and their messages.

templates/guards.cl.jinja has the kernel's side.
"""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..layout.descriptor import TensorDescriptor
from ..layout.index_map import ceil_div
from .analysis import COORDINATES
from .definition import KernelDefinition

INT_MAX = 2**31 - 1
POLL_INTERVAL = 1 << 16  # Loop iterations of one work item between two reads of the host's flags.
MAX_ARRAY_BYTES = 1 << 20  # Of one array, in all the work items of a work-group.
MAX_PRINT_COUNT = 1000
MAX_TRACED_ACCESS_COUNT = 1 << 14
ACCESS_LENGTH = 7  # A tensor's index, an AccessKind and five coordinates.


class Status(enum.IntEnum):
    """Indices into a kernel's status buffer, which holds only zeros after a normal run."""

    HAS_TIMED_OUT = 0  # Set by the host. The first long loop that sees it stops the kernel.
    IS_STOPPED = 1
    STOPPED_LOCATION = 2
    PRINT_COUNT = 3
    FIRST_VIOLATOR = 4  # INT_MAX minus the lowest ID of a work item that went out of bounds.
    RECORDED_VIOLATOR = 5  # Set by the host to that value, for the second run.
    HAS_UNWRITTEN_TEXEL = 6
    VIOLATION = 7


STATUS_LENGTH = Status.VIOLATION + ACCESS_LENGTH


class TraceHeader(enum.IntEnum):
    """Indices into a trace buffer. The accesses follow, and then each input's read counts."""

    WORK_ITEM = 0
    ACCESS_COUNT = 1


TRACE_RECORDS_END = len(TraceHeader) + MAX_TRACED_ACCESS_COUNT * ACCESS_LENGTH


class AccessKind(enum.IntEnum):
    READ = 1
    AT = 2
    BLOCK = 3
    WRITE = 4
    SUBSCRIPT = 5  # Of the user's own array. Its "coordinates" are a location, index and length.


class Accessor(NamedTuple):
    name: str
    parameters: tuple[str, ...]


ACCESSORS = {
    "read": Accessor("read", COORDINATES),
    "at": Accessor("at", ("b", "y", "x", "d", "c")),
    "block": Accessor("block", ("o", "y", "x", "d", "s")),
    "write": Accessor("write", (*COORDINATES, "value")),
}


def count_texels(descriptor: TensorDescriptor) -> tuple[int, ...]:
    """Return the number of indices along b, y, x, d and s."""
    *sizes, channel_count = descriptor.sizes.values()
    return (*sizes, ceil_div(channel_count, 4))


def format_coordinates(names: Sequence[str], values: Sequence[object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in zip(names, values, strict=False))


def format_call(tensor_name: str, accessor_name: str, coordinates: Sequence[int]) -> str:
    """Return text such as "src_at(b=0, y=1, x=2, d=0, c=3)"."""
    arguments = format_coordinates(ACCESSORS[accessor_name].parameters, coordinates)
    return f"{tensor_name}_{accessor_name}({arguments})"


def format_location(definition: KernelDefinition, location: int) -> str:
    """Quote a line of the body, or of the preamble if `location` is negative."""
    if location < 0:
        line = definition.preamble.split("\n")[-location - 1]
        return f"line {-location} of the preamble:\n    {line.strip()}"
    line = definition.body.split("\n")[location - 1]
    return f"line {location}:\n    {line.strip()}"


def format_timeout_error(definition: KernelDefinition, status: Sequence[int]) -> str:
    location = format_location(definition, status[Status.STOPPED_LOCATION])
    return (
        f"The kernel did not finish in {definition.timeout:g} s. Look for a loop that never ends, "
        f"or raise `timeout`. It was stopped at {location}"
    )


def format_bounds_error(
    definition: KernelDefinition, descriptors: Sequence[TensorDescriptor], status: Sequence[int]
) -> str:
    grid = count_texels(descriptors[len(definition.inputs)])
    index = np.unravel_index(INT_MAX - status[Status.RECORDED_VIOLATOR], grid)
    opening = f"Out of bounds: the work item ({format_coordinates(COORDINATES, index)})"
    tensor_index, kind, *coordinates = status[Status.VIOLATION :]
    if not kind:
        return f"{opening} used an invalid index in one run and not in the next: a data race."
    if kind == AccessKind.SUBSCRIPT:
        location, array_index, length, *_ = coordinates
        return (
            f"{opening} used the index {array_index} in an array of length {length}, "
            f"at {format_location(definition, location)}"
        )
    name, descriptor = definition.tensor_names[tensor_index], descriptors[tensor_index]
    counts = count_texels(descriptor)
    is_inside = all(0 <= value < count for value, count in zip(coordinates, counts, strict=True))
    if is_inside and kind != AccessKind.BLOCK:  # The compiler gave the check another value.
        return f"{opening} accessed {name} at an undefined coordinate. Initialize every variable."
    sizes = format_coordinates("BHWDCS", [*descriptor.sizes.values(), counts[-1]])
    return (
        f"{opening} called {format_call(name, AccessKind(kind).name.lower(), coordinates)}, but "
        f"{name} has {sizes}. Check the coordinate's arithmetic, or keep it inside with an if or "
        "clamp."
    )
