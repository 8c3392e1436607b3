"""Stage 2, first half: propose how the tensor may lie in actual's flat memory."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..layout.catalog import get_storage
from ..layout.dtypes import Array
from ..layout.index_map import round_up
from .faults.base import IndexFault
from .faults.extent import Offset, Size
from .faults.geometry import ChannelOrder, Resampled
from .faults.memory import AxisOrder, Layout, Stride, get_descriptor, group_storages
from .problem import Problem, read_values, sample_pixels
from .tensor_info import TensorInfo

MemoryMap = tuple[IndexFault, ...]
RGBA_ORDERS = ((0, 1, 2, -1), (2, 1, 0, -1), (-1, 0, 1, 2), (-1, 2, 1, 0))


def generate_memory_maps(problem: Problem, info: TensorInfo) -> Iterator[MemoryMap]:
    """Yield the maps that follow from the catalog, and from the size and shape of actual."""
    yield ()
    count = problem.decoded.size
    leading_count, trailing_count = _count_zeros_at_ends(problem.decoded.reshape(-1))
    for fault in generate_arrangements(problem, info):
        yield (fault,)
        surplus = 0 if count == info.size else count - fault.get_output(info).size
        for by in {surplus, leading_count, -trailing_count}:
            if 0 < abs(by) < count / 2:
                yield fault, Offset(by)
    for fault in generate_strides(problem, info):
        for pitch in _list_pitches(fault, info, count):
            yield (replace(fault, stride=pitch),)
        if leading_count and not fault.written:
            for pitch in {
                *_list_pitches(fault, info, count),
                *_list_pitches(fault, info, count - leading_count),
            }:
                yield replace(fault, stride=pitch), Offset(leading_count)
    yield from ((Offset(by),) for by in (leading_count, -trailing_count) if 0 < abs(by) < count / 2)
    if count != info.size:
        yield (Offset(count - info.size),)
        yield from _generate_other_shapes(problem, info)
    if info.size in (count, problem.actual.size):
        names = [None, *list_storages(problem, info, info.is_weights)]
        for written, read in itertools.permutations(names, 2):
            if read:
                yield (Layout(written, read, problem.decoded.itemsize),)


def _count_zeros_at_ends(memory: Array) -> tuple[int, int]:
    """Return how many zeros `memory` starts and ends with, as it does around displaced data."""
    window = 1 << 20
    return int((memory[:window] != 0).argmax()), int((memory[::-1][:window] != 0).argmax())


def list_storages(problem: Problem, info: TensorInfo, include_weights: bool) -> list[str]:
    """Return one storage for each distinct way to hold this tensor."""
    groups = group_storages(info, problem.decoded.itemsize, problem.storages)
    return [name for name, *_ in groups if include_weights or not get_storage(name).is_weights]


def generate_axis_orders(info: TensorInfo) -> Iterator[AxisOrder]:
    long_axes = [axis for axis in info.layout if info.get_size(axis) > 1]
    for permuted in itertools.islice(itertools.permutations(long_axes), 1, None):
        remaining = iter(permuted)
        order = "".join(next(remaining) if axis in permuted else axis for axis in info.layout)
        yield AxisOrder(order)
        if list(map(info.get_size, permuted)) != list(map(info.get_size, long_axes)):
            yield AxisOrder(order, "misread")


def generate_arrangements(problem: Problem, info: TensorInfo) -> Iterator[IndexFault]:
    """Yield each order of the axes, and each storage."""
    yield from generate_axis_orders(info)
    for name in list_storages(problem, info, include_weights=True):
        yield Layout(name, None, problem.decoded.itemsize)


def generate_strides(problem: Problem, info: TensorInfo) -> Iterator[Stride]:
    """Yield a fault with no `stride` yet, for each axis of the plain array and of each storage."""
    itemsize = problem.decoded.itemsize
    long_axes = [axis for axis in info.layout if info.get_size(axis) > 1]
    for axis in long_axes:
        yield Stride(None, None, itemsize, axis)
    for name in list_storages(problem, info, info.is_weights):
        descriptor = get_descriptor(info, name, itemsize)
        for axis in long_axes:
            stride = descriptor.strides[info.axes[info.find_axis(axis)]]
            if descriptor.lanes < stride < descriptor.scalar_count:
                yield Stride(name, None, itemsize, axis)


def _list_pitches(fault: Stride, info: TensorInfo, count: int) -> list[int]:
    """Return the pitches that give memory of `count` values, and those of common alignments."""
    correct, row_count = fault.get_correct_stride(info), fault.count_rows(info)
    pitches = {round_up(correct, 2**power) for power in range(2, 9) if not fault.written}
    if count % row_count == 0:
        pitches.add(count // row_count)
    if row_count > 1 and (count - correct) % (row_count - 1) == 0:  # No gap after the last row.
        pitches.add((count - correct) // (row_count - 1))
    return sorted(pitch for pitch in pitches if pitch > correct)


def _generate_other_shapes(problem: Problem, info: TensorInfo) -> Iterator[MemoryMap]:
    shape, count = problem.decoded.shape, problem.decoded.size
    shapes = []
    while len(shape) > len(info.shape) and shape[0] == 1:
        shape = shape[1:]
    if len(shape) > 1 and len(shape) + info.shape.count(1) >= len(info.shape) >= len(shape):
        shapes.append((1,) * (len(info.shape) - len(shape)) + shape)
    pixel_count = info.size // info.channel_count
    if "C" in info.axes and pixel_count > 1 and count % pixel_count == 0:
        shapes.append(info.resize({"C": count // pixel_count}).shape)
    if info.image_axes:
        ratio = math.sqrt(count / info.size)
        sizes = {axis: round(info.get_size(axis) * ratio) for axis in info.image_axes}
        if info.resize(sizes).size == count:
            shapes.append(info.resize(sizes).shape)
    for shape in dict.fromkeys(shapes):
        sizes_of_actual = [size for size in problem.decoded.shape if size > 1]
        if len(sizes_of_actual) > 2 and sizes_of_actual != [size for size in shape if size > 1]:
            continue  # Only a flat dump leaves its shape open.
        yield (Size(shape),)
        resized = replace(info, shape=shape)
        sizes = {axis: resized.get_size(axis) for axis in info.image_axes}
        if sizes and info.resize(sizes) == resized and min(sizes.values()) >= 4:
            yield (Resampled(shape),)
    if info.channel_count == 3 and count == 4 * pixel_count and pixel_count > 1:
        yield from _generate_alpha_maps(problem, info)


def _generate_alpha_maps(problem: Problem, info: TensorInfo) -> Iterator[MemoryMap]:
    """Yield the orders of RGB and a constant alpha, interleaved or in expected's own layout."""
    rgba = info.resize({"C": 4})
    channels_last = info.layout.replace(info.get_name("C"), "") + info.get_name("C")
    interleavings: list[MemoryMap] = [()]
    if channels_last != info.layout:
        interleavings.append((AxisOrder(channels_last),))
    for interleaving in interleavings:
        offsets = sample_pixels(rgba, 64)
        for fault in interleaving:
            offsets = fault.locate(offsets, rgba)
        pixels = read_values(problem.decoded, offsets)
        for order in RGBA_ORDERS:
            alpha = pixels[:, order.index(-1)]
            # Zeros in lane 3 of a dump are a storage's spare lane.
            is_dump = problem.decoded.ndim == 1 or order == RGBA_ORDERS[0]
            is_padding = is_dump and order[-1] == -1 and not alpha.any()
            if np.mean(alpha == np.median(alpha)) > 0.9 and not is_padding:
                value = problem.decoded.dtype.type(np.median(alpha)).item()
                yield ChannelOrder(order, value), *interleaving
        if interleaving and pixels[:, 3].any():
            yield Size(rgba.shape), *interleaving


def has_fourth_channel(problem: Problem, offsets: Array) -> bool:
    """Whether RGB at `offsets` is followed by data, which makes it an alpha and not padding."""
    if problem.info.channel_count != 3 or 3 * problem.decoded.size != 4 * problem.info.size:
        return False
    return bool(np.all(offsets % 4 < 3) and read_values(problem.decoded, offsets | 3).any())
