"""What one work item really reads and writes, recorded on the device."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..device.tensor import upload
from ..display import Displayable
from ..errors import Error, parse_choice, parse_integers
from ..layout.axes import AXES
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from ..layout.stored_tensor import StoredTensor
from . import guards
from .analysis import COORDINATES
from .call import PreparedCall
from .guards import AccessKind, TraceHeader, count_texels, format_call, format_coordinates
from .isolation import run_safely

CACHE_LINE_BYTES = 64

_AT_FORMS = {3: "yxs", 4: "byxs", 5: "byxds"}


class Access(NamedTuple):
    """One call of an accessor."""

    tensor: str
    accessor: str  # "read", "at", "block" or "write".
    coordinates: tuple[int, ...]
    offsets: tuple[int, ...]  # Of the values it covers in the tensor's memory, in scalars.

    @property
    def is_inside(self) -> bool:
        return bool(self.offsets)

    def __str__(self) -> str:
        call = format_call(self.tensor, self.accessor, self.coordinates)
        return call if self.is_inside else f"{call}: outside"


@dataclass(frozen=True, repr=False, eq=False)
class Trace(Displayable):
    """The accesses of one work item in order, and how often all work items read each element."""

    work_item: tuple[int, ...]  # b, y, x, d and s.
    accesses: tuple[Access, ...]
    is_truncated: bool
    tensors: Mapping[str, StoredTensor]  # The inputs, then the outputs.
    read_counts: Mapping[str, Array]  # For each input, an array of its shape.

    @property
    def reads(self) -> tuple[Access, ...]:
        return tuple(access for access in self.accesses if access.accessor != "write")

    @property
    def writes(self) -> tuple[Access, ...]:
        return tuple(access for access in self.accesses if access.accessor == "write")

    def count_cache_lines(self, name: str | None = None, line_bytes: int = CACHE_LINE_BYTES) -> int:
        """Count the distinct cache lines accessed in the tensor `name`, or in all inputs.

        Memory is taken to be in the order of `raw()`, although a GPU may tile a texture.
        """
        (line_bytes,) = parse_integers("line_bytes", [line_bytes], minimum=1)
        if name is None:
            return sum(self.count_cache_lines(each, line_bytes) for each in self.read_counts)
        if name not in self.tensors:
            name = parse_choice("tensor", name, self.tensors)
        itemsize = self.tensors[name].dtype.itemsize
        accesses = (access for access in self.accesses if access.tensor == name)
        return len({at * itemsize // line_bytes for access in accesses for at in access.offsets})

    def __repr__(self) -> str:
        lines = [f"The work item ({format_coordinates(COORDINATES, self.work_item)}):"]
        lines += [self._summarize_tensor(name) for name in self.tensors]
        if self.is_truncated:
            lines.append(f"Only its first {len(self.accesses):,} accesses were recorded.")
        return "\n".join(lines)

    def _summarize_tensor(self, name: str) -> str:
        accesses = [access for access in self.accesses if access.tensor == name]
        noun = "read" if name in self.read_counts else "write"
        text = f"{name}: {_format_count(len(accesses), noun)}"
        if outside_count := sum(not access.is_inside for access in accesses):
            text += f" ({outside_count:,} outside)"
        cache_lines = _format_count(self.count_cache_lines(name), "cache line")
        text += f" in {cache_lines} of {CACHE_LINE_BYTES} bytes"
        if name in self.read_counts:
            counts = self.read_counts[name]
            text += f"; reads of an element by all work items: mean {counts.mean():.3g}"
            text += f", maximum {counts.max():,}"
        return text


def record_trace(call: PreparedCall, at: Sequence[int] | None) -> Trace:
    """Run `call` with tracing compiled in."""
    definition = call.request.definition._replace(is_trusted=False)
    request = call.request._replace(definition=definition, is_traced=True)
    inputs = request.descriptors[: request.input_count]
    work_item = _find_work_item(at, request.grid, definition.block)
    header = np.zeros(guards.TRACE_RECORDS_END + sum(each.size for each in inputs), np.int32)
    header[TraceHeader.WORK_ITEM] = np.ravel_multi_index(work_item, count_texels(request.grid))
    trace_buffer = upload(header, "nhwc", env=call.tensors[0].env)
    run_safely(request, [*call.tensors, trace_buffer], call.parameter_data)

    data = trace_buffer.raw()
    records = data[len(TraceHeader) : guards.TRACE_RECORDS_END].reshape(-1, guards.ACCESS_LENGTH)
    access_count = int(data[TraceHeader.ACCESS_COUNT])
    accesses = []
    for index, kind, *coordinates in records[:access_count].tolist():
        accessor = AccessKind(kind).name.lower()
        offsets = _list_offsets(request.descriptors[index], accessor, coordinates)
        accesses.append(Access(definition.tensor_names[index], accessor, (*coordinates,), offsets))
    counts = np.split(
        data[guards.TRACE_RECORDS_END :], np.cumsum([d.size for d in inputs], dtype=int)
    )
    return Trace(
        work_item=work_item,
        accesses=tuple(accesses),
        is_truncated=access_count > len(records),
        tensors={
            name: tensor.snapshot()
            for name, tensor in zip(definition.tensor_names, call.tensors, strict=True)
        },
        read_counts={
            name: _arrange_counts(flat_counts, descriptor)
            for name, descriptor, flat_counts in zip(
                definition.inputs, inputs, counts, strict=False
            )
        },
    )


def _find_work_item(
    at: Sequence[int] | None, grid: TensorDescriptor, block: Sequence[int]
) -> tuple[int, ...]:
    """Return the first texel of the block that contains `at`, by default the middle texel."""
    sizes = count_texels(grid)
    texel = [0, sizes[1] // 2, sizes[2] // 2, 0, 0]
    if at is not None:
        values = parse_integers("at", at, minimum=0)
        if len(values) not in _AT_FORMS:
            raise Error(f"`at` must be (y, x, s), (b, y, x, s) or (b, y, x, d, s); got {at!r}.")
        named_values = dict(zip(_AT_FORMS[len(values)], values, strict=True))
        texel = [named_values.get(name, 0) for name in COORDINATES]
    if any(index >= size for index, size in zip(texel, sizes, strict=True)):
        raise Error(
            f"`at` is ({format_coordinates(COORDINATES, texel)}), but the first output has "
            f"{format_coordinates('BHWDS', sizes)}."
        )
    return tuple(index - index % size for index, size in zip(texel, block, strict=True))


def _list_offsets(
    descriptor: TensorDescriptor, accessor: str, coordinates: Sequence[int]
) -> tuple[int, ...]:
    """Return the offsets of the elements, or border values, that an access covers."""
    ranges = [range(index, index + 1) for index in coordinates]
    if accessor != "at":
        ranges[-1] = range(4 * coordinates[-1], 4 * coordinates[-1] + 4)
    if accessor == "block":
        ranges[0] = range(4 * coordinates[0], 4 * coordinates[0] + 4)
    starts = {axis: -size for axis, size in descriptor.origin.items()}
    sizes = descriptor.padded_sizes
    if accessor == "write":
        starts, sizes = dict.fromkeys(AXES, 0), descriptor.sizes
    inside = [
        [index for index in indices if 0 <= index - starts[axis] < sizes[axis]]
        for axis, indices in zip(AXES, ranges, strict=True)
    ]
    return tuple(
        descriptor.compute_offsets(dict(zip(AXES, index, strict=True)))
        for index in itertools.product(*inside)
    )


def _arrange_counts(flat_counts: Array, descriptor: TensorDescriptor) -> Array:
    """Reorder counts from BHWDC to the tensor's own axes."""
    axes = [axis for axis in AXES if axis in descriptor.axes]
    counts = flat_counts.reshape([descriptor.sizes[axis] for axis in axes])
    counts.flags.writeable = False
    return counts.transpose([axes.index(axis) for axis in descriptor.axes])


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
