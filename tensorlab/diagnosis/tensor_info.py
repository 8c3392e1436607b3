"""The shape, axis names and dtype of the tensor that a fault acts on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import Error
from ..layout.axes import Shape, parse_layout, to_canonical_axes
from ..layout.dtypes import Array, DType


@dataclass(frozen=True)
class TensorInfo:
    """A tensor in C order. `layout` holds the user's letters for its axes."""

    shape: Shape
    layout: str
    dtype: DType

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def axes(self) -> str:
        """The layout in the canonical letters B, H, W, D and C."""
        return to_canonical_axes(self.layout)

    @cached_property
    def _positions(self) -> dict[str, int]:
        """The position of each axis, by any of its names."""
        names = {name: to_canonical_axes(name.upper()) for name in "BHWDCNOIbhwdcnoi"}
        return {name: self.axes.index(axis) for name, axis in names.items() if axis in self.axes}

    @cached_property
    def _steps(self) -> list[int]:
        return [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]

    @property
    def is_weights(self) -> bool:
        return "O" in self.layout or "I" in self.layout

    @property
    def channel_count(self) -> int:
        return self.get_size("C") if "C" in self.axes else 1

    @property
    def channel_step(self) -> int:
        return self.get_step("C") if "C" in self.axes else 1

    @property
    def image_axes(self) -> str:
        """The names of the row and column axes, or "" if the tensor has no such pair."""
        if len(self.shape) == 2:
            return self.layout
        return "HW" if {"H", "W"} <= set(self.layout) else ""

    def find_axis(self, name: str) -> int:
        """Return the position in `shape` of the axis `name`."""
        if name not in self._positions:
            raise Error(f"This fault needs an axis {name}, but the layout is {self.layout}.")
        return self._positions[name]

    def get_name(self, axis: str) -> str:
        """Return the user's letter for a canonical axis."""
        return self.layout[self.find_axis(axis)]

    def get_size(self, axis: str) -> int:
        return self.shape[self.find_axis(axis)]

    def get_step(self, axis: str) -> int:
        return self._steps[self.find_axis(axis)]

    def compute_index(self, axis: str, offsets: Any) -> Any:
        """Return the index along `axis` of flat offsets."""
        position = self.find_axis(axis)
        size, quotient = self.shape[position], offsets // self._steps[position]
        return quotient - quotient // size * size  # NumPy's // is much faster than its %.

    def compute_indices(self, offsets: Any) -> dict[str, Any]:
        """Return the index of flat offsets along each canonical axis that is longer than 1."""
        index = {}
        for axis, size, step in zip(self.axes, self.shape, self._steps, strict=True):
            if size > 1 and step > 1:
                index[axis] = offsets // step
                offsets = offsets - index[axis] * step
            elif size > 1:
                index[axis] = offsets
        return index

    def broadcast_along(self, axis: str, values: Any) -> Array:
        """Reshape one value for each index of `axis` so that it broadcasts to `shape`."""
        trailing_count = len(self.shape) - self.find_axis(axis) - 1
        return np.reshape(values, (-1,) + (1,) * trailing_count)

    def resize(self, sizes: dict[str, int]) -> "TensorInfo":
        """Return this tensor with other sizes for some axes."""
        shape = list(self.shape)
        for axis, size in sizes.items():
            shape[self.find_axis(axis)] = size
        return replace(self, shape=tuple(shape))

    def flatten(self, count: int) -> "TensorInfo":
        """Return flat memory of `count` values."""
        return TensorInfo((count,), "C", self.dtype)


def list_likely_layouts(array: Array) -> list[str]:
    """Return the layouts that `array` may have when the user names none, most likely first.

    >>> list_likely_layouts(np.zeros((1, 3, 24, 32)))
    ['BCHW', 'BHWC']
    """
    channels_last = parse_layout(array.shape, None)
    if array.ndim < 3:
        return [channels_last]
    channels_first = {3: "CHW", 4: "BCHW", 5: "BCHWD"}[array.ndim]
    if array.ndim < 5 and _is_channels_first(array if array.ndim == 3 else array[0]):
        return [channels_first, channels_last]
    return [channels_last, channels_first]


def _is_channels_first(array: Array) -> bool:
    first, middle, last = array.shape
    if min(middle, last) < 5:
        return False
    if first >= 3:
        # An image is about equally smooth along its rows and columns, and not along its channels.
        crop = array[tuple(slice(max(size // 2 - 16, 0), size // 2 + 16) for size in array.shape)]
        crop = np.nan_to_num(crop.astype(np.float64), posinf=0, neginf=0)
        roughness = [np.abs(np.diff(crop, 2, axis)).mean() for axis in range(3)]
        smoother, rougher = sorted(roughness[1:])
        if crop.size >= 512 and rougher < min(0.8 * roughness[0], 2.5 * smoother):
            return True
        if first > 4 and max(roughness[:2]) < 0.8 * roughness[2]:
            return False
    has_colour_planes = first == 3 and min(middle, last) >= 8
    return has_colour_planes or (middle == last != first and last >= 7)
