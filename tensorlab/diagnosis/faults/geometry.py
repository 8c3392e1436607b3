"""Faults that move values along the axes of the tensor."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...errors import Error, parse_choice, parse_integers
from ...layout.axes import Shape
from ...layout.dtypes import Array
from ..program import Program
from ..tensor_info import TensorInfo
from .base import IndexFault, convert_to_float, format_list, parse_value, require_range

MAX_COLOUR_COUNT = 4  # Up to RGBA, any permutation of the channels is a `ChannelOrder`.
FILL_TEXTS = {"zero": "zeros", "edge": "the edge value", "wrap": "the values from the other end"}


def move_along_axes(
    offsets: Array, info: TensorInfo, output: TensorInfo, tables: dict[str, Array]
) -> Array:
    """Move index i of each axis in `tables` to `tables[axis][i]`, where -1 means lost."""
    result, is_kept = np.zeros_like(offsets), np.True_
    for axis, size in zip(info.layout, output.shape, strict=True):
        index = info.compute_index(axis, offsets)
        if axis in tables:
            index = tables[axis][index]
            is_kept = is_kept & (index >= 0)
        result = result * size + index
    return np.where(is_kept, result, -1)


def require_image_axes(info: TensorInfo) -> tuple[int, int]:
    """Return the positions of the row and column axes."""
    rows, columns = map(info.find_axis, info.image_axes or "HW")
    return rows, columns


@dataclass(frozen=True)
class Shift(IndexFault):
    kind = "shift"
    axis: str = "W"
    by: int = 1
    fill: str | None = "zero"  # Or "edge" or "wrap". None is any other values.

    def get_complexity(self, info: TensorInfo) -> float:
        return {"zero": 8, "edge": 8.25, "wrap": 11.5, None: 11}[self.fill]

    def count_fitted_bits(self, bits_per_value: float) -> float:
        return math.log2(abs(self.by))

    def apply(self, array: Array, info: TensorInfo) -> Array:
        require_range("by", self.by, -(2**31), 2**31)
        fill = parse_choice("fill", self.fill or "zero", FILL_TEXTS)
        sources = np.arange(info.get_size(self.axis)) - self.by
        shifted = array.take(
            sources % sources.size if fill == "wrap" else sources,
            info.find_axis(self.axis),
            mode="clip",
        )
        if fill == "zero":
            is_inside = info.broadcast_along(self.axis, (sources >= 0) & (sources < sources.size))
            return np.where(is_inside, shifted, info.dtype.type(0))
        return shifted

    def locate(self, offsets: Array, info: TensorInfo) -> Array:
        size, index = info.get_size(self.axis), info.compute_index(self.axis, offsets)
        moved = (index + self.by) % size if self.fill == "wrap" else index + self.by
        result = offsets + (moved - index) * info.get_step(self.axis)
        return np.where((moved >= 0) & (moved < size), result, -1)

    def undo(self, program: Program, info: TensorInfo) -> None:
        axis, size = info.find_axis(self.axis), info.get_size(self.axis)
        program.resize(info.shape)
        if self.fill == "wrap":
            program.add(
                f"np.roll(x, {-self.by}, axis={axis})", lambda x: np.roll(x, -self.by, axis)
            )
            return
        ranges, widths = list(map(range, info.shape)), [(0, 0)] * len(info.shape)
        ranges[axis] = range(max(self.by, 0), size + min(self.by, 0))
        widths[axis] = (max(-self.by, 0), max(self.by, 0))
        program.crop(ranges)
        program.pad(widths)

    def describe(self, info: TensorInfo) -> str:
        gap = f", with {FILL_TEXTS[self.fill]} in the gap" if self.fill else ""
        return (
            f"Everything moved by {self.by:+} along {self.axis}{gap}. "
            f"Check the offset or padding on {self.axis}."
        )


@dataclass(frozen=True)
class Flip(IndexFault):
    kind = "flip"
    axis: str | None = None  # By default H, or the first axis of a tensor without H.

    def _get_axis(self, info: TensorInfo) -> str:
        return self.axis or ("H" if "H" in info.layout else info.layout[0])

    def get_complexity(self, info: TensorInfo) -> float:
        # The last axis of a vector or matrix is seldom channels. Otherwise `ChannelOrder` is first.
        is_channels = info.axes[info.find_axis(self._get_axis(info))] == "C"
        return 7 if is_channels and len(info.shape) > 2 else 5

    def apply(self, array: Array, info: TensorInfo) -> Array:
        return np.flip(array, info.find_axis(self._get_axis(info)))

    def locate(self, offsets: Array, info: TensorInfo) -> Array:
        axis = self._get_axis(info)
        distance = info.get_size(axis) - 1 - 2 * info.compute_index(axis, offsets)
        return offsets + distance * info.get_step(axis)

    def undo(self, program: Program, info: TensorInfo) -> None:
        axis = info.find_axis(self._get_axis(info))
        program.resize(info.shape)
        program.add(f"np.flip(x, axis={axis})", lambda x: np.flip(x, axis))

    def describe(self, info: TensorInfo) -> str:
        axis = self._get_axis(info)
        text = f"The data is mirrored along {axis} (axis {info.find_axis(axis)})."
        if axis == "H" and not info.is_weights:
            return f"{text} Flip the rows: OpenGL and BMP count them from the bottom."
        return f"{text} Reverse that axis, and check the sign of its step."


@dataclass(frozen=True)
class Rotation(IndexFault):
    kind = "rotation"
    complexity = 7
    degrees: int = 90  # Counterclockwise.

    def get_output(self, info: TensorInfo) -> TensorInfo:
        if self.degrees % 180 == 0:
            return info
        rows, columns = tuple(info.image_axes)
        return info.resize({rows: info.get_size(columns), columns: info.get_size(rows)})

    def apply(self, array: Array, info: TensorInfo) -> Array:
        if self.degrees % 90:
            raise Error(f"`degrees` must be a multiple of 90; got {self.degrees!r}.")
        return np.rot90(array, self.degrees // 90, require_image_axes(info))

    def locate(self, offsets: Array, info: TensorInfo) -> Array:
        rows, columns = require_image_axes(info)
        index, shape = [info.compute_index(axis, offsets) for axis in info.axes], list(info.shape)
        for _ in range(self.degrees // 90):
            index[rows], index[columns] = shape[columns] - 1 - index[columns], index[rows]
            shape[rows], shape[columns] = shape[columns], shape[rows]
        return np.asarray(np.ravel_multi_index(index, shape))

    def undo(self, program: Program, info: TensorInfo) -> None:
        turns, axes = -self.degrees // 90, require_image_axes(info)
        program.resize(self.get_output(info).shape)
        expression = f"np.rot90(x, {turns}, axes={axes})"
        program.add(expression, lambda x: np.rot90(x, turns, axes), info.shape)

    def describe(self, info: TensorInfo) -> str:
        angle = {90: "90° counterclockwise", 180: "180°", 270: "90° clockwise"}[self.degrees]
        return (
            f"The data is rotated by {angle}. "
            "Rotate it back, and check the camera or EXIF orientation."
        )


@dataclass(frozen=True)
class ChannelOrder(IndexFault):
    kind = "channel_order"
    complexity = 6
    order: tuple[int, ...] | None = None  # The source of each channel. Reversed by default.
    alpha: Any = 0  # The value of a channel whose source is -1.

    def _get_order(self, info: TensorInfo) -> list[int]:
        return list(self.order or reversed(range(info.get_size("C"))))

    def count_fitted_bits(self, bits_per_value: float) -> float:
        order = np.array(self.order)
        if order.size <= MAX_COLOUR_COUNT or (np.diff(order) == -1).all():
            return 0
        moved_count = np.count_nonzero(order != np.arange(order.size))
        return (math.lgamma(order.size + 1) - math.lgamma(order.size - moved_count + 1)) / math.log(
            2
        )

    def get_output(self, info: TensorInfo) -> TensorInfo:
        return info.resize({"C": len(self._get_order(info))})

    def apply(self, array: Array, info: TensorInfo) -> Array:
        order = self._get_order(info)
        for channel in order:
            require_range("order", channel, -1, info.channel_count - 1)
        alpha = parse_value("alpha", self.alpha, info.dtype)
        has_source = info.broadcast_along("C", np.array(order) >= 0)
        return np.where(has_source, array.take(order, info.find_axis("C")), alpha)

    def _get_targets(self, info: TensorInfo) -> Array:
        order = np.array(self._get_order(info))
        return np.argsort(order)[np.count_nonzero(order < 0) :]

    def locate(self, offsets: Array, info: TensorInfo) -> Array:
        tables = {info.get_name("C"): self._get_targets(info)}
        return move_along_axes(offsets, info, self.get_output(info), tables)

    def undo(self, program: Program, info: TensorInfo) -> None:
        program.resize(self.get_output(info).shape)
        program.take(self._get_targets(info).tolist(), info.find_axis("C"))

    def describe(self, info: TensorInfo) -> str:
        order = self._get_order(info)
        sources = format_list(("a constant" if source < 0 else source for source in order), 16)
        colours = ""
        if info.channel_count in (3, 4) and not info.is_weights:
            letters = "".join("RGBA"[source] for source in order)
            colours = f" ({'RGBA'[: info.channel_count]} became {letters})"
        return (
            f"The channels arrive in the order {sources}{colours}. "
            "Reorder them where the data comes in."
        )


@dataclass(frozen=True)
class Resampled(IndexFault):
    kind = "resampled"
    complexity = 12
    shape: Shape | None = None  # By default the same shape, through another filter.

    def get_output(self, info: TensorInfo) -> TensorInfo:
        return replace(info, shape=parse_integers("shape", self.shape or info.shape, 1))

    def apply(self, array: Array, info: TensorInfo) -> Array:
        axes, shape = require_image_axes(info), self.get_output(info).shape
        if len(shape) != len(info.shape):
            raise Error(f"`shape` must have {len(info.shape)} sizes; got {self.shape}.")
        if shape != info.shape:
            for axis, size in enumerate(shape):
                array = array.take(_find_nearest(size, info.shape[axis]), axis)
            return array
        blurred = convert_to_float(array)
        for axis in axes:  # A bilinear filter whose samples lie a third of a pixel off.
            neighbours = blurred.take(np.arange(shape[axis]) + 1, axis, mode="clip")
            blurred = blurred + (neighbours - blurred) / 3
        return (blurred if info.dtype.kind == "f" else np.rint(blurred)).astype(info.dtype)

    def locate(self, offsets: Array, info: TensorInfo) -> Array:
        output = self.get_output(info)
        tables = {
            axis: _find_nearest(info.get_size(axis), output.get_size(axis))
            for axis in info.image_axes
        }
        return move_along_axes(offsets, info, output, tables)

    def undo(self, program: Program, info: TensorInfo) -> None:
        shape = self.get_output(info).shape
        program.resize(shape)
        for axis, (size, source_size) in enumerate(zip(info.shape, shape, strict=True)):
            if size != source_size:
                self._add_resize(program, axis, size, source_size)

    @staticmethod
    def _add_resize(program: Program, axis: int, size: int, source_size: int) -> None:
        program.add(
            f"np.take(x, (2 * np.arange({size}) + 1) * {source_size} // {2 * size}, axis={axis})",
            lambda x: np.take(x, _find_nearest(size, source_size), axis=axis),
            (*program.shape[:axis], size, *program.shape[axis + 1 :]),
        )

    def describe(self, info: TensorInfo) -> str:
        if self.shape in (None, info.shape):
            return (
                "This is the same picture through another filter: the error follows its edges. "
                "Use the same resize method, antialiasing, pixel centres and compression."
            )
        return (
            f"This is the same picture at another size: {self.shape}, not {info.shape}. "
            "Resize both sides to the same size."
        )


def _find_nearest(size: int, source_size: int) -> Array:
    """Return the source pixel under the centre of each of `size` pixels."""
    return (2 * np.arange(size) + 1) * source_size // (2 * size)
