"""A panel on its grid, and the reading of any rectangular region of it."""

import enum
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..layout.axes import AXES
from ..layout.dtypes import Array
from ..layout.index_map import ceil_div
from .geometry import Grid, Position
from .panels import Highlight, Panel

OVERVIEW_SAMPLE_COUNT = 256  # Along each side, for texels of at most four lanes.


class CellFlag(enum.IntEnum):
    """The bits of `Region.flags`. static/region.js repeats them."""

    MISMATCH = 1
    IGNORED = 2  # Not compared.
    BORDER = 4
    PADDING = 8
    ABSENT = 16  # Past the end of the last row.
    NEAR_MISMATCH = 32  # On lane 0: a mismatch is among the texels that this sample stands for.


class Region(NamedTuple):
    """Equally spaced texels. Both arrays have the shape (rows, columns, lanes)."""

    rows: range
    columns: range
    values: Array
    flags: Array


@dataclass(eq=False)
class PanelView:
    """A panel and the grid that arranges its cells."""

    panel: Panel
    grid: Grid
    labels: list[str] | None = None  # Of a table's cells, in the order of `overview.values.flat`.
    value_range: tuple[float, float] = (0, 1)

    @cached_property
    def overview(self) -> Region:
        """All of a table, or samples of all of an image."""
        rows, columns = self.grid.rows, self.grid.columns
        if self.grid.is_table:
            return self.read_whole_grid()
        count = round(OVERVIEW_SAMPLE_COUNT / math.sqrt(max(self.grid.lanes.count / 4, 1)))
        return self.read_region(
            rows.sample_numbers(0, rows.count, ceil_div(rows.count, count)),
            columns.sample_numbers(0, columns.count, ceil_div(columns.count, count)),
        )

    def read_whole_grid(self) -> Region:
        return self.read_region(range(self.grid.rows.count), range(self.grid.columns.count))

    def read_region(self, rows: range, columns: range) -> Region:
        """Read these texels, and nothing else, from wherever the tensor is stored."""
        grid, panel, descriptor = self.grid, self.panel, self.panel.descriptor
        shape = len(rows), len(columns), grid.lanes.count
        numbers = (np.arange(each.start, each.stop, each.step) for each in (rows, columns))
        position = Position(*np.ix_(*numbers, np.arange(grid.lanes.count)))
        index = self.compute_index(position)
        exists = grid.is_within(grid.bounds, position)
        is_stored = exists & grid.is_within(grid.gap_bounds, position)
        is_element = is_stored
        for axis in AXES:
            if grid.compute_maximum(axis) >= descriptor.sizes[axis]:
                padded = index[axis] + descriptor.origin[axis]
                is_stored = is_stored & (padded < descriptor.padded_sizes[axis])
                is_element = (
                    is_element & (index[axis] >= 0) & (index[axis] < descriptor.sizes[axis])
                )
            elif descriptor.origin[axis]:
                is_element = is_element & (index[axis] >= 0)

        if panel.is_storage:
            offsets = grid.evaluate_quantity("offset", position)
        else:
            offsets = descriptor.compute_offsets(index)
        if grid.bounds:
            offsets = np.where(exists, offsets, 0)
        offsets = np.broadcast_to(offsets, shape)
        if panel.read_values:
            values = panel.read_values(offsets.reshape(-1)).reshape(shape)
        else:
            counts = np.where(is_element, descriptor.plain.compute_offsets(index) + 1, 0)
            values = np.broadcast_to(counts, shape).astype(np.uint32)

        flags = np.zeros(shape, np.uint8)
        _set_flag(flags, CellFlag.ABSENT, ~exists)
        _set_flag(flags, CellFlag.PADDING, exists & ~is_stored)
        _set_flag(flags, CellFlag.BORDER, is_stored & ~is_element)
        region = Region(rows, columns, values, flags)
        self._flag_mismatches(region, index, offsets, exists, is_stored)
        return region

    def _flag_mismatches(
        self, region: Region, index: Mapping[str, Any], offsets: Array, exists: Any, is_stored: Any
    ) -> None:
        mismatches = self.panel.mismatches
        if mismatches is None:
            return
        is_compared = exists if mismatches.is_raw_memory else is_stored
        is_mismatch, is_ignored = mismatches.classify_cells(index, offsets)
        _set_flag(region.flags, CellFlag.IGNORED, is_ignored & is_compared)
        if self.panel.role == "expected" or not mismatches.count:
            return
        _set_flag(region.flags, CellFlag.MISMATCH, is_mismatch & is_compared)
        if region.rows.step == region.columns.step == 1:
            is_near = (region.flags & CellFlag.MISMATCH).any(axis=2)
        else:
            is_near = _pool_mask(self._texel_mask, region.rows, region.columns)
        _set_flag(region.flags[..., 0], CellFlag.NEAR_MISMATCH, is_near)

    @cached_property
    def _texel_mask(self) -> Array:
        assert self.panel.mismatches
        return self.panel.mismatches.compute_texel_mask(self.grid, self.panel.descriptor.origin)

    def compute_index(self, position: Position) -> dict[str, Any]:
        origin = self.panel.descriptor.origin
        return {axis: self.grid.evaluate_quantity(axis, position) - origin[axis] for axis in AXES}

    def find_index(self, index: Mapping[str, int]) -> Position | None:
        origin = self.panel.descriptor.origin
        position = self.grid.find_position({axis: index[axis] + origin[axis] for axis in AXES})
        return (
            position if position and self.grid.is_within(self.grid.gap_bounds, position) else None
        )

    @cached_property
    def highlights(self) -> dict[Position, Highlight]:
        highlights = {}
        for offset, highlight in (self.panel.highlights or {}).items():
            index, _ = self.panel.descriptor.compute_indices(int(offset))
            if position := self.find_index(index):
                highlights[position] = highlight
        return highlights


def _set_flag(flags: Array, flag: CellFlag, condition: Any) -> None:
    if np.any(condition):
        flags |= condition * np.uint8(flag)


def _pool_mask(mask: Array, rows: range, columns: range) -> Array:
    """Return whether `mask` is true anywhere in the block that starts at each sample."""
    block = mask[:, columns.start : columns[-1] + columns.step]
    pooled_rows = np.stack([block[row : row + rows.step].any(axis=0) for row in rows])
    return np.logical_or.reduceat(pooled_rows, np.arange(len(columns)) * columns.step, axis=1)
