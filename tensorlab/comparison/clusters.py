"""Describe in words where the mismatches are concentrated."""

import numpy as np

from ..layout.dtypes import Array
from ..layout.stored_tensor import remove_broadcasting
from .comparison import Comparison

AXIS_NOUNS = {
    "B": "batch",
    "H": "row",
    "W": "column",
    "D": "depth",
    "C": "channel",
    "O": "output channel",
    "I": "input channel",
}
ORDINALS = {2: "second", 3: "third", 4: "fourth"}
MIN_CLUSTER_MISMATCH_COUNT = 3
MAX_CHANCE = 0.15  # A pattern that random mismatches form more often than this is not reported.


def describe_clusters(comparison: Comparison) -> list[str]:
    """Return phrases such as "only in channel 2"."""
    if comparison.mismatch_count < MIN_CLUSTER_MISMATCH_COUNT:
        return []
    phrases = [_describe_axis(comparison, number) for number in range(len(comparison.layout))]
    if "H" in comparison.axes and "W" in comparison.axes:
        phrases.append(_describe_border(comparison))
    return [phrase for phrase in phrases if phrase]


def _project(mask: Array, *kept_axes: int) -> Array:
    """Reduce `mask` to `kept_axes`, outermost axis first because that is fastest."""
    for axis in range(mask.ndim):
        if axis not in kept_axes:
            mask = mask.any(axis, keepdims=True)
    return mask.reshape([mask.shape[axis] for axis in sorted(kept_axes)])


def _describe_axis(comparison: Comparison, axis_number: int) -> str | None:
    size = compared_count = comparison.shape[axis_number]
    if comparison.selection is not None:
        is_compared = _project(remove_broadcasting(comparison.selection), axis_number)
        compared_count = int(np.broadcast_to(is_compared, size).sum())
    indices = np.flatnonzero(_project(comparison.mismatch_mask, axis_number))
    if (indices.size / compared_count) ** (comparison.mismatch_count - 1) > MAX_CHANCE:
        return None

    letter = comparison.layout[axis_number]
    noun = "position" if comparison.layout == "C" else AXIS_NOUNS[letter]  # Flat data has no axes.
    first, last = indices[0], indices[-1]
    steps = np.unique(np.diff(indices)).tolist()
    if noun == "channel" and 0 < first == (size - 1) // 4 * 4 and last == size - 1:
        channels = f"channel {first}" if first == last else f"channels {first} to {last}"
        return f"only in the last slice ({channels})"
    if not steps:
        return f"only in {noun} {first}"
    if steps == [1]:
        return f"only from {noun} {first} to {last}"
    if len(steps) == 1 and first < steps[0] and last + steps[0] >= size:
        if steps[0] in ORDINALS:
            return f"only in every {ORDINALS[steps[0]]} {noun}, from {first}"
        return f"only in one {noun} in {steps[0]}, from {first}"
    if indices.size <= 4:
        return f"only at {noun} {', '.join(map(str, indices))}"
    return None


def _describe_border(comparison: Comparison) -> str | None:
    axis_numbers = comparison.axes.index("H"), comparison.axes.index("W")
    plane = _project(comparison.mismatch_mask, *axis_numbers)
    height, width = plane.shape
    y, x = np.nonzero(plane)
    depth = 1 + int(np.minimum(np.minimum(y, height - 1 - y), np.minimum(x, width - 1 - x)).max())
    interior_fraction = max(height - 2 * depth, 0) * max(width - 2 * depth, 0) / plane.size
    if interior_fraction >= 0.1 and (1 - interior_fraction) ** comparison.mismatch_count < 0.01:
        return f"only in the border, {depth} deep"
    return None
