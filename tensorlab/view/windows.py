"""Choose a part of a large tensor: around an element, around highlights, or one slice or layer."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..layout.axes import AXES
from ..layout.descriptor import TensorDescriptor
from ..layout.index_map import Dimension
from .levels import Window, build_logical_levels, get_axis_letter
from .panels import Panel

MAX_UNCROPPED_SCALAR_COUNT = 250
WINDOW_SIZES = {"B": 1, "H": 2, "W": 3, "D": 1, "C": 4}
MIN_WINDOW_ELEMENT_COUNT = 16


class Chooser(NamedTuple):
    """A control whose value is a mixed-radix number, with one digit for each dimension."""

    label: str
    dimensions: Sequence[Dimension]

    @property
    def option_count(self) -> int:
        return math.prod(dimension.size for dimension in self.dimensions)


def enclose_index(descriptor: TensorDescriptor, index: Mapping[str, int]) -> Window:
    """Return a small window that holds `index`. Along C it starts at a whole slice."""
    sizes = descriptor.padded_sizes
    counts = {axis: min(WINDOW_SIZES[axis], sizes[axis]) for axis in AXES}
    for axis in "BDCWH":
        while math.prod(counts.values()) < MIN_WINDOW_ELEMENT_COUNT and counts[axis] < 8:
            if counts[axis] == sizes[axis]:
                break
            counts[axis] = min(2 * counts[axis], sizes[axis])
    window = {}
    for axis, count in counts.items():
        padded = min(max(index[axis] + descriptor.origin[axis], 0), sizes[axis] - 1)
        start = min(max(padded - count // 2, 0), sizes[axis] - count)
        if axis == "C":
            start = padded - padded % count
        window[axis] = range(start, min(start + count, sizes[axis]))
    return window


def enclose_highlights(panel: Panel) -> Window:
    """Return the window that a large panel's highlights span, with one more column and row."""
    descriptor = panel.descriptor
    if not panel.highlights or descriptor.scalar_count <= MAX_UNCROPPED_SCALAR_COUNT:
        return {}
    index, _ = descriptor.index_map.compute_indices(np.array(list(panel.highlights)))
    window = {}
    for axis in AXES:
        start, stop = int(np.min(index[axis])), int(np.max(index[axis])) + 1
        if axis == "W" or (axis == "H" and stop - start == 1):
            stop = min(stop + 1, descriptor.padded_sizes[axis])
        window[axis] = range(start, stop)
    return window


def format_window(descriptor: TensorDescriptor, window: Window) -> str:
    """Return the ranges of the axes that `window` crops, such as "h=3 to 4, c=0"."""
    parts = []
    for axis, indices in window.items():
        if len(indices) < descriptor.padded_sizes[axis]:
            first, last = (value - descriptor.origin[axis] for value in (indices[0], indices[-1]))
            text = f"{get_axis_letter(descriptor, axis)}={first}"
            parts.append(text if first == last else f"{text} to {last}")
    return ", ".join(parts)


def list_choosers(panel: Panel) -> list[Chooser]:
    """Return the controls that restrict an image to one layer, slice, batch or channel."""
    descriptor = panel.descriptor
    choosers = []
    page_levels = build_logical_levels(descriptor, has_color_lanes=True).pages
    axes = [axis for axis in "BDC" if any(axis in level.steps for level in page_levels)]
    if panel.is_storage and len(descriptor.extent) == 3:
        choosers.append(Chooser("layer", descriptor.coordinate_dimensions[2]))
    layer_axes = [dimension.axis for chooser in choosers for dimension in chooser.dimensions]
    for axis in AXES:
        if axis in layer_axes or len(descriptor.shape) == 1:
            continue
        if panel.is_storage and descriptor.lanes > 1 and axis == descriptor.lane_axis:
            dimension = Dimension(axis, descriptor.lanes, descriptor.slices, 0)
            choosers.append(Chooser("slice", [dimension]))
        elif axis in axes:
            dimension = Dimension(axis, 1, descriptor.sizes[axis], 0)
            choosers.append(Chooser(get_axis_letter(descriptor, axis), [dimension]))
    return [chooser for chooser in choosers if chooser.option_count > 1]


def apply_choices(panel: Panel, choices: Mapping[str, int]) -> Window:
    """Return the window for the value of each chooser in `choices`, which is keyed by label."""
    window = {}
    for label, dimensions in list_choosers(panel):
        if label in choices:
            digits = np.unravel_index(choices[label], [dimension.size for dimension in dimensions])
            for (axis, divisor, _, _), digit in zip(dimensions, digits, strict=True):
                window[axis] = range(int(digit) * divisor, (int(digit) + 1) * divisor)
    return window
