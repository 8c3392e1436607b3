"""Define layers independently of the file format: check operands and infer the output's shape.

The kernels do not check bounds, so every size that they rely on is checked here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...errors import Error
from ...layout.axes import Shape
from ...layout.dtypes import Array
from .graph import ModelTensor, UnsupportedError


@dataclass(frozen=True)
class Definition:
    """A layer without its names. Axis numbers in `attributes` follow the file's own order."""

    type: str
    inputs: Sequence[ModelTensor]
    shape: Shape
    attributes: dict[str, Any] = field(default_factory=dict)
    weights: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Operands:
    """The inputs of an operator, by position. An omitted one is None."""

    operands: list[ModelTensor | None]

    def get_optional(self, index: int) -> ModelTensor | None:
        return self.operands[index] if index < len(self.operands) else None

    def __getitem__(self, index: int) -> ModelTensor:
        if (tensor := self.get_optional(index)) is None:
            raise Error(f"Input {index} is missing.")
        return tensor

    def get_operands(self) -> list[ModelTensor]:
        return [self[index] for index in range(len(self.operands))]


def require_supported(condition: object, description: str) -> None:
    if not condition:
        raise UnsupportedError(f"{description} is not supported")


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Error(f"axis {axis} is out of range for rank {rank}.")
    return axis % rank


def define_unary(layer_type: str, source: ModelTensor, **attributes: float) -> Definition:
    return Definition(layer_type, [source], source.get_shape(), attributes)


def define_clip(source: ModelTensor, low: float = -math.inf, high: float = math.inf) -> Definition:
    layer_type = "relu" if (low, high) == (0, math.inf) else "clip"
    return define_unary(layer_type, source, low=float(low), high=float(high))


def define_elementwise(layer_type: str, operands: Sequence[ModelTensor]) -> Definition:
    if len(operands) == 1:
        return define_reshape(operands[0], operands[0].get_shape())
    shape = np.broadcast_shapes(*(operand.get_shape() for operand in operands))
    return Definition(layer_type, operands, shape)


def get_bias_values(bias: ModelTensor | None, channel_count: int) -> Array:
    if bias is None:
        return np.zeros(channel_count, np.float32)
    return np.broadcast_to(bias.get_real_values().reshape(-1), channel_count)


def define_fully_connected(
    source: ModelTensor, weights: Array, bias: Array, *, keeps_rank: bool
) -> Definition:
    """`weights` is (outputs, inputs). The source is read as rows of `inputs` values."""
    output_count, input_count = weights.shape
    if source.size % input_count or (keeps_rank and source.get_shape()[-1] != input_count):
        raise Error(f"The input shape {source.shape} does not match the weights {weights.shape}.")
    leading = source.get_shape()[:-1] if keeps_rank else (source.size // input_count,)
    arrays = {"weights": weights[:, None, None, :], "bias": bias}
    return Definition("fully_connected", [source], (*leading, output_count), weights=arrays)


def define_reshape(source: ModelTensor, shape: Sequence[int]) -> Definition:
    known_size = math.prod(size for size in shape if size != -1)
    resolved = tuple(source.size // max(known_size, 1) if size == -1 else size for size in shape)
    if math.prod(resolved) != source.size:
        raise Error(f"The shape {source.shape} cannot be reshaped to {tuple(shape)}.")
    return Definition("reshape", [source], resolved)


def define_squeeze(source: ModelTensor, axes: Sequence[int]) -> Definition:
    removed = [normalize_axis(axis, source.rank) for axis in axes]
    sizes = enumerate(source.get_shape())
    kept = [size for axis, size in sizes if (axis not in removed if removed else size != 1)]
    return define_reshape(source, kept)


def define_unsqueeze(source: ModelTensor, axes: Sequence[int]) -> Definition:
    shape = list(source.get_shape())
    for axis in sorted(normalize_axis(axis, source.rank + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return define_reshape(source, shape)


def define_transpose(source: ModelTensor, permutation: Sequence[int]) -> Definition:
    order = tuple(normalize_axis(axis, source.rank) for axis in permutation)
    if sorted(order) != list(range(source.rank)):
        raise Error(f"{order} is not a permutation of the axes of {source.shape}.")
    shape = tuple(source.get_shape()[axis] for axis in order)
    return Definition("transpose", [source], shape, {"permutation": order})


def define_slice(
    source: ModelTensor, slices: Sequence[slice], dropped_axes: Sequence[int] = ()
) -> Definition:
    """`slices` has one entry for each axis. `dropped_axes` have size 1 and leave the shape."""
    ranges = [range(size)[part] for size, part in zip(source.get_shape(), slices, strict=True)]
    if any(len(ranges[axis]) != 1 for axis in dropped_axes):
        raise Error(f"An index of {slices} is out of range for the shape {source.shape}.")
    shape = tuple(len(indices) for axis, indices in enumerate(ranges) if axis not in dropped_axes)
    return Definition("slice", [source], shape, {"ranges": tuple(ranges)})


def define_split(source: ModelTensor, axis: int, sizes: Sequence[int]) -> list[Definition]:
    if sum(sizes) != source.get_shape()[axis]:
        raise Error(f"The sizes {sizes} do not add up to axis {axis} of {source.shape}.")
    definitions, start = [], 0
    for size in sizes:
        slices = [slice(None)] * source.rank
        slices[axis] = slice(start, start + size)
        definitions.append(define_slice(source, slices))
        start += size
    return definitions


def define_concat(operands: Sequence[ModelTensor], axis: int) -> Definition:
    axis = normalize_axis(axis, operands[0].rank)
    shapes = [operand.get_shape() for operand in operands]
    if len({(len(shape), *shape[:axis], *shape[axis + 1 :]) for shape in shapes}) > 1:
        raise Error(f"The shapes {shapes} cannot be concatenated along axis {axis}.")
    if len(operands) == 1:
        return define_reshape(operands[0], shapes[0])
    shape = (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])
    return Definition("concat", operands, shape, {"axis": axis})


def define_pad(
    source: ModelTensor, before: Sequence[int], after: Sequence[int], mode: str, value: float = 0
) -> Definition:
    require_supported(mode in ("constant", "edge", "reflect", "symmetric"), f"mode={mode!r}")
    sides = list(zip(before, source.get_shape(), after, strict=True))
    if mode != "constant":
        require_supported(min(*before, *after) >= 0, f"negative padding with mode={mode!r}")
    if mode in ("reflect", "symmetric"):
        excluded = int(mode == "reflect")
        fits = all(max(first, last) <= size - excluded for first, size, last in sides)
        require_supported(fits, f"{mode} padding that is wider than the tensor")
    attributes = {"before": tuple(before), "after": tuple(after), "mode": mode, "value": value}
    return Definition("pad", [source], tuple(map(sum, sides)), attributes)


def define_reduction(
    layer_type: str, source: ModelTensor, axes: Sequence[int], *, keeps_rank: bool
) -> Definition:
    reduced = tuple(sorted({normalize_axis(axis, source.rank) for axis in axes}))
    sizes = enumerate(source.get_shape())
    shape = [1 if a in reduced else size for a, size in sizes if keeps_rank or a not in reduced]
    return Definition(layer_type, [source], tuple(shape), {"axes": reduced})


def define_softmax(source: ModelTensor, axes: Sequence[int], beta: float = 1.0) -> Definition:
    reduced = tuple(normalize_axis(axis, source.rank) for axis in axes)
    return Definition("softmax", [source], source.get_shape(), {"axes": reduced, "beta": beta})
