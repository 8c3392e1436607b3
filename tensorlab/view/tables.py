"""Lay small panels out as tables: label their cells, and choose the most compact page."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from .arrangement import list_table_grids
from .drawing import CHARACTER_WIDTH, Drawing, flow_drawings
from .geometry import Grid
from .labels import format_labels
from .levels import Window
from .panels import Panel
from .regions import CellFlag, PanelView
from .svg_panel import draw_heading

MAX_TABLE_CELL_COUNT = 1000
MAX_SCENE_CELL_COUNT = 5000  # In all tables together, which bounds the size of a saved output.
MIN_CELL_WIDTH = 28
PANEL_GAP = 20
NOTEBOOK_WIDTH = 830  # Of an output in a 1280 px window with a side bar.
WIDTH_LIMITS = (180, 260, 330, 405, 480, 600, NOTEBOOK_WIDTH)
WRAP_PENALTY = 250  # In pixels of height. An axis that wraps into rows is harder to read.
ROW_PENALTY = 60  # Linked panels are easier to compare side by side.


def arrange_tables(windows: Mapping[Panel, Window]) -> dict[Panel, PanelView]:
    """Return a labelled table for each panel whose window is small enough for one."""
    max_cell_count = min(MAX_TABLE_CELL_COUNT, MAX_SCENE_CELL_COUNT // max(len(windows), 1))

    def list_grids(panel: Panel, cell_width: int) -> list[Grid]:
        window = windows[panel]
        return list_table_grids(
            panel.descriptor, panel.is_storage, window, cell_width, max_cell_count
        )

    # The labels decide the cell width, and the width decides the arrangement.
    drafts = [
        PanelView(panel, grids[0])
        for panel in windows
        if (grids := list_grids(panel, MIN_CELL_WIDTH))
    ]
    _label_tables(drafts)
    candidates = {}
    for draft in drafts:
        linked = [other for other in drafts if other.panel.link_key == draft.panel.link_key]
        if grids := list_grids(draft.panel, max(map(_measure_cell_width, linked))):
            candidates[draft.panel] = grids
    tables = {panel: PanelView(panel, grid) for panel, grid in _choose_grids(candidates).items()}
    _label_tables(list(tables.values()))
    return tables


def _choose_grids(candidates: Mapping[Panel, Sequence[Grid]]) -> dict[Panel, Grid]:
    """Try each width limit for logical panels with each for storages; keep the lowest page."""
    headings = {panel: draw_heading(panel) for panel in candidates}

    def measure_cost(grid: Grid) -> float:
        is_wrapped = any(level.is_remainder for level in grid.columns.levels)
        return grid.height + WRAP_PENALTY if is_wrapped else grid.height

    def choose_grid(panel: Panel, limit: int) -> Grid:
        return min(candidates[panel], key=lambda grid: (max(grid.width, limit), measure_cost(grid)))

    def measure_page(grids: Mapping[Panel, Grid]) -> tuple[float, float]:
        rows: list[list[Drawing]] = [[]]
        for panel, grid in grids.items():
            if panel.starts_row:
                rows.append([])
            heading = headings[panel]
            size = max(grid.width, heading.width), heading.height + measure_cost(grid) + ROW_PENALTY
            rows[-1].append(Drawing("", *size))
        height = sum(flow_drawings(row, PANEL_GAP, 0, NOTEBOOK_WIDTH).height for row in rows)
        return height, sum(map(measure_cost, grids.values()))

    choices = {
        panel: {limit: choose_grid(panel, limit) for limit in WIDTH_LIMITS} for panel in candidates
    }
    pages = (
        {panel: choices[panel][storage if panel.is_storage else logical] for panel in candidates}
        for logical, storage in itertools.product(WIDTH_LIMITS, repeat=2)
    )
    return min(pages, key=measure_page)


def _label_tables(tables: Sequence[PanelView]) -> None:
    """Give different values different labels, in all of the tables."""
    values = {table: table.overview.values.reshape(-1) for table in tables}
    floats = [
        value
        for table in tables
        if values[table].dtype.kind == "f" and table.panel.role != "error"
        for value in values[table].tolist()
    ]
    for table in tables:
        if table.panel.highlights is not None:
            labels = np.full(table.overview.values.shape, "", object)
            for position, highlight in table.highlights.items():
                labels[position] = highlight.label
            table.labels = labels.reshape(-1).tolist()
        elif table.panel.role == "error":
            table.labels = [format_labels(error[np.newaxis])[0] for error in values[table]]
        else:
            table.labels = format_labels(values[table], floats)


def _measure_cell_width(table: PanelView) -> int:
    has_cross = (table.overview.flags & CellFlag.MISMATCH).any()
    label_width = max(map(len, table.labels or [""])) * CHARACTER_WIDTH
    return max(math.ceil(label_width + (14 if has_cross else 9)), MIN_CELL_WIDTH)
