"""A list of NumPy steps that can be run, and printed as source code."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..layout.axes import Shape
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from ..layout.index_map import Dimension


@dataclass(frozen=True)
class Step:
    """An expression in `x`, and the function that computes it."""

    expression: str
    function: Callable[[Array], Array]
    is_reshape: bool = False


class Program:
    """Records steps on an array of known shape, and omits those that change nothing.

    >>> program = Program((6,))
    >>> program.reshape((2, 3))
    >>> program.crop_or_pad((2, 2))
    >>> [step.expression for step in program.steps]
    ['x.reshape(2, 3)', 'x[:, :2]']
    >>> program.run(np.arange(6)).tolist()
    [[0, 1], [3, 4]]
    """

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.steps: list[Step] = []
        self.has_padding = False  # Whether a step adds zeros.
        self.imports = ["import numpy as np"]
        self._add_reshape(shape)  # The input may be shaped or flat.

    def run(self, array: Array) -> Array:
        with np.errstate(all="ignore"):
            for step in self.steps:
                array = step.function(array)
        return array

    def format_code(self) -> str:
        body = ["x = np.asarray(actual)", *(f"x = {step.expression}" for step in self.steps)]
        lines = [*self.imports, "", "", "def repair(actual):"]
        return "\n".join([*lines, *(f"    {line}" for line in body), "    return x", ""])

    def add(
        self, expression: str, function: Callable[[Array], Array], shape: Shape | None = None
    ) -> None:
        """Append a step. `shape` is that of its result, if it changes."""
        self.steps.append(Step(expression, function))
        self.shape = shape or self.shape

    def reshape(self, shape: Sequence[int]) -> None:
        if tuple(shape) != self.shape:
            self._add_reshape(tuple(shape))

    def _add_reshape(self, shape: Shape) -> None:
        if self.steps and self.steps[-1].is_reshape:
            self.steps.pop()
        expression = f"x.reshape({', '.join(map(str, shape))})"
        self.steps.append(Step(expression, lambda x: x.reshape(shape), is_reshape=True))
        self.shape = shape

    def transpose(self, order: Sequence[int]) -> None:
        shape = tuple(self.shape[axis] for axis in order)
        moved = [axis for axis in order if self.shape[axis] > 1]
        if moved == sorted(moved):
            self.reshape(shape)
        else:
            self.add(f"x.transpose{tuple(order)}", lambda x: x.transpose(order), shape)

    def pad(self, widths: list[tuple[int, int]]) -> None:
        """Add zeros before and after each axis."""
        shape = tuple(size + sum(width) for size, width in zip(self.shape, widths, strict=True))
        if shape != self.shape:
            self.has_padding = True
            self.add(f"np.pad(x, {widths})", lambda x: np.pad(x, widths), shape)

    def crop(self, ranges: Sequence[range]) -> None:
        """Keep one range of indices on each axis."""
        shape = tuple(map(len, ranges))
        if shape != self.shape:
            texts = [
                f"{kept.start or ''}:{kept.stop if kept.stop < size else ''}"
                for kept, size in zip(ranges, self.shape, strict=True)
            ]
            slices = tuple(slice(kept.start, kept.stop) for kept in ranges)
            self.add(f"x[{', '.join(texts)}]", lambda x: x[slices], shape)

    def crop_or_pad(self, shape: Sequence[int]) -> None:
        """Cut or zero-fill the end of each axis."""
        self.crop([range(min(old, new)) for old, new in zip(self.shape, shape, strict=True)])
        self.pad([(0, new - old) for old, new in zip(self.shape, shape, strict=True)])

    def resize(self, shape: Sequence[int]) -> None:
        """Reshape, after cutting or zero-filling the end of flat memory."""
        if math.prod(shape) != math.prod(self.shape):
            self.reshape([math.prod(self.shape)])
            self.crop_or_pad([math.prod(shape)])
        self.reshape(shape)

    def take(self, indices: list[int], axis: int) -> None:
        shape = (*self.shape[:axis], len(indices), *self.shape[axis + 1 :])
        expression = f"np.take(x, {indices}, axis={axis})"
        self.add(expression, lambda x: np.take(x, indices, axis=axis), shape)

    def cast(self, dtype: Any) -> None:
        name = np.dtype(dtype).name
        self.add(f"x.astype({name!r})", lambda x: x.astype(name, copy=False))

    def unpack(self, descriptor: TensorDescriptor) -> None:
        """Turn the memory of `descriptor` into a plain array, as `tl.unpack` does."""
        dimensions = _list_dimensions(descriptor)
        sizes = [dimension.size for dimension in dimensions]
        self.resize([descriptor.scalar_count])
        for count, stride, used in _list_gaps(dimensions):
            self.resize([count, stride])
            self.crop_or_pad([count, used])
        self.resize(sizes)
        self.transpose(_sort_by_axis(dimensions, descriptor))
        self.reshape(_compute_blocked_shape(dimensions, descriptor))
        self.crop_or_pad(descriptor.shape)

    def pack(self, descriptor: TensorDescriptor) -> None:
        """Turn a plain array into the memory of `descriptor`, as `tl.pack` does."""
        dimensions = _list_dimensions(descriptor)
        order = _sort_by_axis(dimensions, descriptor)
        self.resize(descriptor.shape)
        self.crop_or_pad(_compute_blocked_shape(dimensions, descriptor))
        self.reshape([dimensions[position].size for position in order])
        self.transpose(np.argsort(order).tolist())
        for count, stride, used in reversed(_list_gaps(dimensions)):
            self.reshape([count, used])
            self.crop_or_pad([count, stride])
        self.resize([descriptor.scalar_count])


def _list_dimensions(descriptor: TensorDescriptor) -> list[Dimension]:
    dimensions = descriptor.index_map.dimensions
    return [dimension for dimension in dimensions if dimension.size > 1] or [dimensions[-1]]


def _list_gaps(dimensions: list[Dimension]) -> list[tuple[int, int, int]]:
    """Return the row count, stride and used length of each dimension that alignment pads."""
    lengths = [*(dimension.size * dimension.stride for dimension in dimensions[1:]), 1]
    counts = np.cumprod([dimension.size for dimension in dimensions]).tolist()
    return [
        (count, dimension.stride, length)
        for count, dimension, length in zip(counts, dimensions, lengths, strict=True)
        if dimension.stride > length
    ]


def _sort_by_axis(dimensions: list[Dimension], descriptor: TensorDescriptor) -> list[int]:
    """Return the transposition from memory order to the array's order, blocks before lanes."""
    keys = [(descriptor.axes.find(each.axis), -each.divisor) for each in dimensions]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _compute_blocked_shape(dimensions: list[Dimension], descriptor: TensorDescriptor) -> Shape:
    """Return the shape with each blocked axis rounded up to whole blocks."""
    sizes = [
        math.prod(each.size for each in dimensions if each.axis == axis) for axis in descriptor.axes
    ]
    # An axis that the layout lacks can still have lanes. They sort first, so they pad axis 0.
    sizes[0] *= math.prod(each.size for each in dimensions if each.axis not in descriptor.axes)
    return tuple(sizes)
