"""Faults that overwrite some elements. No repair can restore those."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import Error
from ...layout.dtypes import Array
from ...layout.index_map import round_up
from ..tensor_info import TensorInfo
from .base import LossFault, convert_to_float, format_list, parse_value, require_range

LANE_COUNT = 4
# The indices that are selected on each axis. An axis that is left out is selected in full.
Box = dict[str, range | tuple[int, ...]]


def _get_index(index: dict[str, Array], axis: str, info: TensorInfo) -> Array:
    return index[info.axes[info.find_axis(axis)]]


@dataclass(frozen=True)
class Unwritten(LossFault):
    kind = "unwritten"
    axis: str | None = "C"  # None counts flat offsets.
    start: int | None = None  # By default the start of the last slice.
    value: Any = 0

    def select(self, index: dict[str, Array], info: TensorInfo) -> Array:
        if self.axis is None:
            offsets = sum(index[axis] * info.get_step(axis) for axis in info.axes)
            return np.asarray(offsets >= (self.start or 0))
        start = self._get_last_slice_start(info) if self.start is None else self.start
        return _get_index(index, self.axis, info) >= start

    def _get_last_slice_start(self, info: TensorInfo) -> int:
        return (info.get_size(self.axis or "C") - 1) // LANE_COUNT * LANE_COUNT

    def compute_values(self, array: Array, index: dict[str, Array], info: TensorInfo) -> Any:
        size = info.get_size(self.axis) if self.axis else info.size
        require_range("start", self.start or 0, 0, size)
        return parse_value("value", self.value, array.dtype)

    def describe(self, info: TensorInfo) -> str:
        if not self.start:
            return (
                f"Every value is {self.value:.7g}: nothing was written. Check that the kernel ran, "
                "and that the texture is within the device's size limit."
            )
        bound = f"flat offset {self.start}"
        advice = "Check how many work items ran"
        if self.axis:
            bound = f"{self.axis.lower()} = {self.start}"
        if self.axis == "C" and self.start == self._get_last_slice_start(info):
            advice = "That is the last slice: round C / 4 up"
        return f"Everything from {bound} on holds {self.value:.7g}: it was never written. {advice}."


@dataclass(frozen=True)
class Batch(LossFault):
    kind = "batch"
    rest: Any = None  # The value in the later batches. None repeats the first batch.

    def select(self, index: dict[str, Array], info: TensorInfo) -> Array:
        return _get_index(index, "B", info) > 0

    def compute_values(self, array: Array, index: dict[str, Array], info: TensorInfo) -> Any:
        if self.rest is None:
            return array[tuple((index | {"B": np.array(0)}).values())]
        return parse_value("rest", self.rest, array.dtype)

    def describe(self, info: TensorInfo) -> str:
        rest = "repeat it" if self.rest is None else f"hold {self.rest:.7g}"
        return (
            f"Only the first batch is right; the others {rest}. "
            "Put b into the address, and run work items for every b."
        )


@dataclass(frozen=True)
class LaneBroadcast(LossFault):
    kind = "lane_broadcast"
    last_lane: int = 1

    def select(self, index: dict[str, Array], info: TensorInfo) -> Array:
        return _get_index(index, "C", info) % LANE_COUNT > 0

    def compute_values(self, array: Array, index: dict[str, Array], info: TensorInfo) -> Any:
        last_lane = parse_value("last_lane", self.last_lane, array.dtype)
        is_last = _get_index(index, "C", info) % LANE_COUNT == LANE_COUNT - 1
        return np.where(is_last, last_lane, array.dtype.type(0))

    def describe(self, info: TensorInfo) -> str:
        return (
            f"Only lane 0 of each texel is right; the rest read 0, 0, {self.last_lane}, as from "
            "a one-channel texture. Use an RGBA format, or broadcast the value with .xxxx."
        )


def generate_channel_periods(array: Array, info: TensorInfo) -> Iterator[int]:
    """Yield the channel counts, other than whole slices, that `array` is a tiling of."""
    count = info.get_size("C")
    sizes = np.arange(1, count // 2 + 1)
    pixels = np.linspace(0, info.size // count - 1, 32, dtype=np.intp)
    outer, inner = np.divmod(pixels, info.channel_step)
    rows = array.reshape(-1, count, info.channel_step)[outer, :, inner]
    for size in sizes[(count % sizes == 0) & (sizes % LANE_COUNT > 0)].tolist():
        if np.array_equal(rows[:, size:], rows[:, :-size], equal_nan=True):
            yield size


@dataclass(frozen=True)
class TileBySlice(LossFault):
    kind = "tile_by_slice"
    channels: int | None = None  # Before tiling. By default the shortest period in the data.

    def select(self, index: dict[str, Array], info: TensorInfo) -> Array:
        return _get_index(index, "C", info) >= (self.channels or 0)

    def compute_values(self, array: Array, index: dict[str, Array], info: TensorInfo) -> Any:
        count, period = info.get_size("C"), self.channels
        if period is None:
            period = next(generate_channel_periods(array, info), count)
        require_range("channels", period, 1, count)
        sources = index["C"] % round_up(period, LANE_COUNT)
        tiled = array[tuple((index | {"C": sources}).values())]
        return np.where(sources < period, tiled, array.dtype.type(0))

    def describe(self, info: TensorInfo) -> str:
        return (
            f"Tiling {self.channels} channel(s) copied whole texels, spare lanes included. "
            f"Take each output lane from source channel c % {self.channels}."
        )


@dataclass(frozen=True)
class Region(LossFault):
    """Some values are wrong: those in `box`, or those at `indices`."""

    kind = "region"
    box: Box | None = None  # By default the middle third of each axis but the channels.
    indices: tuple[tuple[int, ...], ...] | None = None
    value: Any = None  # What the elements hold. None is various values.

    def select(self, index: dict[str, Array], info: TensorInfo) -> Array:
        if self.indices is not None:
            offsets = np.ravel_multi_index(tuple(np.transpose(self.indices)), info.shape)
            return np.isin(np.ravel_multi_index(tuple(index.values()), info.shape), offsets)
        box: Box = self.box or {
            axis: range(size // 3, max(2 * size // 3, size // 3 + 1))
            for axis, size in zip(info.axes, info.shape, strict=True)
            if axis != "C" or len(info.shape) == 1
        }
        mask = np.array(True)
        for axis, selected in box.items():
            if not len(selected) or not 0 <= min(selected) <= max(selected) < info.get_size(axis):
                raise Error(f"`box` selects {selected} on {axis}, of size {info.get_size(axis)}.")
            mask = mask & np.isin(_get_index(index, axis, info), selected)
        return mask

    def compute_values(self, array: Array, index: dict[str, Array], info: TensorInfo) -> Any:
        if self.value is not None:
            return parse_value("value", self.value, array.dtype)
        others = np.roll(array, info.size // 2 + 1) if array.dtype.kind == "f" else ~array
        return others[tuple(index.values())]

    def _format_location(self, info: TensorInfo) -> str:
        if self.indices is not None:
            count = f"{len(self.indices):,} value{'s' if len(self.indices) > 1 else ''}"
            return f"{count}, at {format_list(self.indices, 3)}"
        bounds = []
        for axis, selected in (self.box or {}).items():
            is_span = isinstance(selected, range) and len(selected) > 1
            text = f"{selected[0]} to {selected[-1]}" if is_span else format_list(selected)
            bounds.append(f"{axis.lower()} = {text}")
        return " and ".join(bounds)

    def describe(self, info: TensorInfo) -> str:
        content = "" if self.value is None else f" Those elements hold {self.value:.7g}."
        advice = "Check the bounds, tiles or weights that only they depend on"
        if self.indices is not None:
            advice = "Check for a race, uninitialized memory or an out-of-bounds write"
        return f"Right, except for {self._format_location(info)}.{content} {advice}."


@dataclass(frozen=True)
class NonFinite(Region):
    kind = "non_finite"
    value: Any = float("nan")
    count: int | None = None  # How many were found. `inject` ignores it.

    def apply(self, array: Array, info: TensorInfo) -> Array:
        if self.value is None or np.isfinite(self.value):
            raise Error(f"`value` must be NaN or an infinity; got {self.value!r}.")
        return super().apply(convert_to_float(array), info)

    def describe(self, info: TensorInfo) -> str:
        name = "NaN" if np.isnan(self.value) else "infinite"
        if self.count == info.size:
            subject = f"Every value is {name}"
        elif self.indices is not None:
            subject = f"It is {name} in {self._format_location(info)}"
        else:
            subject = f"{self.count:,} values are {name}, within {self._format_location(info)}"
        return (
            f"{subject}, where expected is finite. Look for float16 overflow, a division by zero "
            "or uninitialized memory, in this layer or an earlier one."
        )
