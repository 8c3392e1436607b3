"""Where a comparison's mismatches are, in the coordinates of any panel of the compared tensor."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..comparison.comparison import Comparison
from ..comparison.distance import compute_distance
from ..layout.axes import AXES
from ..layout.catalog import PLAIN
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from .geometry import Grid, Position

Index = dict[str, int]

LISTED_MISMATCH_COUNT = 1000
SEARCH_CHUNK_SIZE = 1 << 18


@dataclass(frozen=True, eq=False)
class Mismatches:
    """A comparison whose flat indices are the offsets of `descriptor`."""

    comparison: Comparison
    descriptor: TensorDescriptor

    @property
    def is_raw_memory(self) -> bool:
        return self.descriptor.storage_spec != PLAIN

    @cached_property
    def flat_mask(self) -> Array:
        return self.comparison.mismatch_mask.reshape(-1)

    def read_actual(self, offsets: Array) -> Array:
        return self.comparison.read_values(np.unravel_index(offsets, self.comparison.shape))[0]

    def read_expected(self, offsets: Array) -> Array:
        return self.comparison.read_values(np.unravel_index(offsets, self.comparison.shape))[1]

    @np.errstate(all="ignore")
    def read_errors(self, offsets: Array) -> Array:
        """Return absolute errors, in float32 if that is at least as precise as the values."""
        actual, expected = self.comparison.read_values(
            np.unravel_index(offsets, self.comparison.shape)
        )
        errors = compute_distance(actual, expected, self.comparison.tolerance.wrap)
        is_same = (actual == expected) | ((actual != actual) & (expected != expected))
        return np.where(is_same, 0, errors).astype(np.result_type(actual, expected, np.float32))

    def classify_cells(self, index: Mapping[str, Any], offsets: Array) -> tuple[Any, Any]:
        """Return whether each cell is a mismatch, and whether the comparison skipped it."""
        descriptor = self.descriptor
        is_known: Any = np.True_
        if not self.is_raw_memory:
            for axis in AXES:
                padded = index[axis] + descriptor.origin[axis]
                is_known = is_known & (padded >= 0) & (padded < descriptor.padded_sizes[axis])
            offsets = np.where(is_known, descriptor.compute_offsets(index), 0)
        is_mismatch = is_known & self.flat_mask[offsets] if self.count else np.False_
        if self.comparison.selection is None:
            return is_mismatch, np.False_
        is_selected = self.comparison.is_selected(np.unravel_index(offsets, self.comparison.shape))
        return is_mismatch, is_known & ~is_selected

    def compute_texel_mask(self, grid: Grid, origin: Mapping[str, int]) -> Array:
        """Return whether each texel of `grid` has a mismatch. `origin` is the panel's border."""
        source, quantities = self._align_mask(grid, origin)
        strides = dict(zip(quantities, source.strides, strict=True))
        corner = Position(0, 0, 0)
        source = source[
            tuple(slice(grid.evaluate_quantity(name, corner), None) for name in strides)
        ]
        levels = [level for side in grid.sides for level in side.levels]
        cells = as_strided(
            source,
            [level.size for level in levels],
            [sum(level.steps.get(name, 0) * strides[name] for name in strides) for level in levels],
            writeable=False,
        )
        if grid.lanes.levels:
            texels = cells[..., 0].copy()
            for lane in range(1, grid.lanes.count):
                texels |= cells[..., lane]
            cells = texels
        mask = cells.reshape(grid.rows.count, grid.columns.count)
        if grid.gap_bounds:
            rows, columns = np.ogrid[: grid.rows.count, : grid.columns.count]
            mask = mask & grid.is_within(grid.gap_bounds, Position(rows, columns, 0))
        return mask

    def _align_mask(self, grid: Grid, origin: Mapping[str, int]) -> tuple[Array, list[str]]:
        """Return the mask with an axis for each quantity, padded to cover every cell of `grid`."""
        if self.is_raw_memory:
            mask, quantities, shifts = self.flat_mask, ["offset"], [0]
        else:
            descriptor = self.descriptor
            quantities = list(descriptor.resolved_storage.axes)
            mask = self.flat_mask.reshape([descriptor.padded_sizes[axis] for axis in quantities])
            shifts = [origin[axis] - descriptor.origin[axis] for axis in quantities]
        mask = mask[tuple(slice(max(-shift, 0), None) for shift in shifts)]
        widths = [
            (max(shift, 0), max(grid.compute_maximum(name) + 1 - size - max(shift, 0), 0))
            for name, size, shift in zip(quantities, mask.shape, shifts, strict=True)
        ]
        return np.pad(mask, widths) if np.any(widths) else mask, quantities

    @property
    def count(self) -> int:
        return self.comparison.mismatch_count

    @cached_property
    def first_offsets(self) -> list[int]:
        offsets: list[int] = []
        for start in range(0, self.flat_mask.size, SEARCH_CHUNK_SIZE):
            found = np.flatnonzero(self.flat_mask[start : start + SEARCH_CHUNK_SIZE])
            offsets += (start + found[: LISTED_MISMATCH_COUNT - len(offsets)]).tolist()
            if len(offsets) == min(self.count, LISTED_MISMATCH_COUNT):
                break
        return offsets

    @property
    def worst_offset(self) -> int:
        worst_index = self.comparison.statistics.worst_index
        if worst_index is None:
            return self.first_offsets[0]
        return int(np.ravel_multi_index(worst_index, self.comparison.shape))

    def find_adjacent_offset(self, offset: int | None, direction: int) -> int:
        """Return the next mismatch after `offset` if `direction` is 1, or the previous if -1."""
        mask = self.flat_mask[::direction]
        last = mask.size - 1
        start = 0 if offset is None else 1 + (offset if direction > 0 else last - offset)
        for chunk_start in [
            *range(start, mask.size, SEARCH_CHUNK_SIZE),
            *range(0, start, SEARCH_CHUNK_SIZE),
        ]:
            chunk = mask[chunk_start : chunk_start + SEARCH_CHUNK_SIZE]
            if chunk.any():
                found = chunk_start + int(chunk.argmax())
                return found if direction > 0 else last - found
        raise AssertionError("The comparison has no mismatch.")
