"""Plan where a model's tensors go on a device, and how much memory they take."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..display import Displayable
from ..errors import Error, parse_choice
from ..io.model_files.graph import MAX_RANK, Graph, Layer, Lifetime, ModelTensor, get_layout
from ..layout.catalog import TFLITE_STORAGES
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import DType, parse_dtype
from ..layout.index_map import ceil_div
from .allocation import Request, allocate_arena, allocate_objects
from .targets import Target, choose_storage


@dataclass(frozen=True)
class PlannedTensor:
    """One activation on the target. `allocated_nbytes` adds row alignment to `nbytes`."""

    name: str
    descriptor: TensorDescriptor
    lifetime: Lifetime
    allocated_nbytes: int
    fallback_reason: str | None
    problem: str | None
    offset: int = 0

    @property
    def storage(self) -> str:
        return self.descriptor.storage

    @property
    def extent(self) -> tuple[int, ...]:
        return self.descriptor.extent

    @property
    def nbytes(self) -> int:
        return self.descriptor.nbytes

    @property
    def padding_nbytes(self) -> int:
        """The bytes of spare lanes."""
        return self.nbytes - self.descriptor.size * self.descriptor.dtype.itemsize


@dataclass(frozen=True, eq=False, repr=False)
class MemoryPlan(Displayable):
    """The storage and offset of each activation, and the memory that all of them take.

    `peak_nbytes` is with reuse and `naive_nbytes` without; neither counts weights.
    `unplanned` maps each tensor that is left out of both to the reason.
    """

    graph: Graph
    target: Target
    storage: str
    dtype: DType
    tensors: Mapping[str, PlannedTensor]
    unplanned: Mapping[str, str]
    peak_nbytes: int

    @property
    def naive_nbytes(self) -> int:
        return sum(tensor.allocated_nbytes for tensor in self.tensors.values())

    @cached_property
    def live_nbytes(self) -> tuple[int, ...]:
        """The bytes alive during each layer. No allocator can use less than their maximum."""
        totals = np.zeros(len(self.graph.layers), np.int64)
        for tensor in self.tensors.values():
            totals[tensor.lifetime.first : tensor.lifetime.last + 1] += tensor.allocated_nbytes
        return tuple(totals.tolist())

    @property
    def weight_nbytes(self) -> int:
        count = sum(count_weights(self.graph, layer) for layer in self.graph.layers)
        return count * self.dtype.itemsize

    @property
    def fits(self) -> bool:
        """Whether every planned tensor is within the target's limits."""
        return not any(tensor.problem for tensor in self.tensors.values())

    def format_summary(self) -> list[str]:
        """Return the totals, and a line for each kind of problem."""
        tensors = self.tensors.values()
        padding_nbytes = sum(tensor.padding_nbytes for tensor in tensors)
        alignment_nbytes = sum(tensor.allocated_nbytes - tensor.nbytes for tensor in tensors)
        lines = [
            f"{self.graph.name} on {self.target.name}: {len(self.graph.layers)} layers, "
            f"{len(tensors)} tensors, {self.dtype} in {self.storage}",
            f"Activations take {format_bytes(self.peak_nbytes)} with reuse and "
            f"{format_bytes(self.naive_nbytes)} without. "
            f"At most {format_bytes(max(self.live_nbytes))} are alive at once.",
            f"Without reuse, {format_bytes(padding_nbytes)} are spare lanes and "
            f"{format_bytes(alignment_nbytes)} are row alignment. "
            f"Weights take another {format_bytes(self.weight_nbytes)}.",
        ]
        if not all(is_in_buffer(tensor.descriptor, self.target) for tensor in tensors):
            lines.append("These textures cannot lie in a buffer, so only equal extents share one.")
        for label, reasons in {
            "Tensors in a fallback storage": {t.name: t.fallback_reason for t in tensors},
            "Tensors that DO NOT FIT the device": {t.name: t.problem for t in tensors},
            "Tensors left out of the totals": self.unplanned,
        }.items():
            if names := [name for name, reason in reasons.items() if reason]:
                lines.append(f"{label}: {len(names)}. First, {names[0]!r}: {reasons[names[0]]}.")
        return lines + format_unsupported_layers(self.graph)

    def to_dict(self) -> dict[str, Any]:
        """Return the plan as JSON-compatible values."""
        layer_fields = ("name", "type", "operator", "inputs", "outputs", "unsupported_reason")
        tensor_fields = (
            *("name", "storage", "extent", "nbytes", "padding_nbytes", "allocated_nbytes"),
            *("offset", "lifetime", "fallback_reason", "problem"),
        )
        return {
            "model": self.graph.name,
            "device": self.target.name,
            "dtype": self.dtype.name,
            "storage": self.storage,
            "fits": self.fits,
            "peak_nbytes": self.peak_nbytes,
            "naive_nbytes": self.naive_nbytes,
            "max_live_nbytes": max(self.live_nbytes),
            "weight_nbytes": self.weight_nbytes,
            "layers": [{f: getattr(layer, f) for f in layer_fields} for layer in self.graph.layers],
            "tensors": [
                {f: getattr(tensor, f) for f in tensor_fields}
                | {"shape": self.graph.tensors[name].shape, "layout": tensor.descriptor.layout}
                for name, tensor in self.tensors.items()
            ],
            "unplanned": dict(self.unplanned),
        }

    def __repr__(self) -> str:
        return "\n".join(self.format_summary())


def plan_memory(graph: Graph, target: Target, dtype: DTypeLike, storage: str) -> MemoryPlan:
    storage = parse_choice("storage", storage, TFLITE_STORAGES)
    float_dtype = np.dtype(parse_choice("dtype", parse_dtype(dtype), ("float16", "float32")))
    tensors, unplanned = {}, {}
    for name, tensor in graph.tensors.items():
        try:
            dense = describe_tensor(tensor, graph.format, float_dtype)
            descriptor, reason, problem = choose_storage(dense, storage, target.find_problem)
        except Error as error:
            unplanned[name] = str(error).rstrip(".")
            continue
        assert tensor.lifetime is not None
        nbytes = count_allocated_bytes(descriptor, target)
        tensors[name] = PlannedTensor(name, descriptor, tensor.lifetime, nbytes, reason, problem)
    offsets, peak_nbytes = assign_offsets(list(tensors.values()), target)
    tensors = {name: replace(tensor, offset=offsets[name]) for name, tensor in tensors.items()}
    return MemoryPlan(graph, target, storage, float_dtype, tensors, unplanned, peak_nbytes)


def describe_tensor(tensor: ModelTensor, file_format: str, float_dtype: DType) -> TensorDescriptor:
    """Return the tensor as LiteRT's GPU delegate types it: quantized values become floats."""
    shape = tensor.get_shape() or (1,)
    if len(shape) > MAX_RANK:
        shape = (math.prod(shape[: 1 - MAX_RANK]), *shape[1 - MAX_RANK :])
    if tensor.quantization or "float" in tensor.dtype.name:
        dtype = float_dtype
    else:
        dtype = np.dtype(tensor.dtype.name.replace("int64", "int32"))
    return TensorDescriptor(shape, dtype, "buffer", get_layout(file_format, len(shape)))


def is_in_buffer(descriptor: TensorDescriptor, target: Target) -> bool:
    if descriptor.storage_spec.memory == "image_2d":
        return target.row_alignment is not None
    return len(descriptor.extent) == 1


def count_allocated_bytes(descriptor: TensorDescriptor, target: Target) -> int:
    if descriptor.storage_spec.memory != "image_2d" or target.row_alignment is None:
        return descriptor.nbytes
    texel_nbytes = descriptor.lanes * descriptor.dtype.itemsize
    alignment = target.row_alignment
    if target.aligns_rows_in_bytes and alignment % texel_nbytes == 0:
        alignment //= texel_nbytes
    width, height = descriptor.extent
    return ceil_div(width, alignment) * alignment * height * texel_nbytes


def assign_offsets(tensors: list[PlannedTensor], target: Target) -> tuple[dict[str, int], int]:
    """Return each tensor's offset and the total. A texture is reused only at the same extent."""
    buffers, textures = {}, {}
    for tensor in tensors:
        descriptor = tensor.descriptor
        if is_in_buffer(descriptor, target):
            buffers[tensor.name] = Request(tensor.allocated_nbytes, tensor.lifetime)
        else:
            kind = descriptor.storage, descriptor.extent, descriptor.lanes, descriptor.dtype
            textures[tensor.name] = Request(tensor.allocated_nbytes, tensor.lifetime, kind)
    shared = allocate_objects(list(buffers.values()))
    arena = allocate_arena(list(buffers.values()))
    if arena.nbytes <= min(shared.nbytes, target.limits.max_bytes or math.inf):
        shared = arena
    separate = allocate_objects(list(textures.values()))
    offsets = [*shared.offsets, *(shared.nbytes + offset for offset in separate.offsets)]
    return dict(zip([*buffers, *textures], offsets, strict=True)), shared.nbytes + separate.nbytes


def count_weights(graph: Graph, layer: Layer) -> int:
    """Return how many constant values `layer` reads, with channels padded to slices of four."""
    count = sum(graph.weights[name].size for name in layer.inputs if name in graph.weights)
    for values in layer.weights.values():
        shape = [ceil_div(len(values), 4) * 4, *values.shape[1:]]
        if values.ndim == 4 and layer.type != "depthwise_conv2d":
            shape[3] = ceil_div(shape[3], 4) * 4
        count += math.prod(shape)
    return count


def format_unsupported_layers(graph: Graph) -> list[str]:
    layers = [layer for layer in graph.layers if layer.unsupported_reason]
    if not layers:
        return []
    operators = ", ".join(dict.fromkeys(layer.operator for layer in layers))
    return [
        f"Layers that tensorlab cannot run: {len(layers)} ({operators}). "
        f"First, {layers[0].name!r}: {layers[0].unsupported_reason}."
    ]


def format_bytes(nbytes: float) -> str:
    """Return a size with a binary unit.

    >>> format_bytes(1536)
    '1.5 KiB'
    """
    for unit, factor in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if nbytes >= factor:
            return f"{nbytes / factor:.1f} {unit}"
    return f"{nbytes:.0f} B"
