"""Choose the rows and columns of a panel: a compact table if it is small, else an image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..layout.descriptor import TensorDescriptor
from ..layout.index_map import ceil_div
from .geometry import LANE_HEIGHT, RULER_CHARACTER_WIDTH, Grid, Level, Ruler, Side
from .levels import (
    LevelGroups,
    Window,
    build_logical_levels,
    build_storage_levels,
    crop_levels,
    list_coordinate_names,
)

MAX_TABLE_WIDTH = 920
MAX_TABLE_HEIGHT = 1100
IMAGE_ASPECT_RATIO = 1.4
MIN_IMAGE_TEXEL_SIZE = 48


def list_table_grids(
    descriptor: TensorDescriptor,
    is_storage: bool,
    window: Window,
    cell_width: int,
    max_cell_count: int,
) -> list[Grid]:
    """Return the grids in which all cells of `window` are legible at once."""
    if is_storage:
        groups = build_storage_levels(descriptor)
    else:
        groups = build_logical_levels(descriptor, has_color_lanes=False)
    groups = crop_levels(groups, window)
    levels = [*groups.pages, *groups.rows, *groups.columns, *groups.lanes]
    if math.prod(level.size for level in levels) > max_cell_count:
        return []
    grids = list(_generate_grids(descriptor, is_storage, groups))
    if not is_storage and len(groups.pages) > 1:  # Only memory has an order to keep.
        grids += _generate_grids(descriptor, is_storage, replace(groups, pages=groups.pages[::-1]))
    tables = (_format_as_table(grid, cell_width) for grid in grids)
    return [t for t in tables if t.width <= MAX_TABLE_WIDTH and t.height <= MAX_TABLE_HEIGHT]


def _format_as_table(grid: Grid, cell_width: int) -> Grid:
    """Give `grid` cells that fit a label, and gaps that separate its texels and groups."""
    innermost = len(grid.columns.levels)
    ruler_widths = [ruler.width + 5 for ruler in grid.columns.rulers if ruler.stop == innermost]
    texel_gap = 3 if grid.lanes.count > 1 else 0

    def add_gaps(side: Side, unit: int) -> Side:
        levels: list[Level] = []
        gap = texel_gap
        for level in reversed(side.levels):
            levels.insert(0, replace(level, gap=gap))
            if level.size > 1:
                gap = gap + 5 if gap else 7
        return replace(side, levels=levels, unit=unit)

    return replace(
        grid,
        rows=add_gaps(grid.rows, LANE_HEIGHT * grid.lanes.count),
        columns=add_gaps(grid.columns, max([cell_width, *ruler_widths])),
        is_table=True,
    )


def build_image_grid(descriptor: TensorDescriptor, is_storage: bool, window: Window) -> Grid:
    """Return a grid of square texels whose outline is close to a screen's."""
    if is_storage:
        groups = build_storage_levels(descriptor)
        _extract_image_plane(groups)
    else:
        groups = build_logical_levels(descriptor, has_color_lanes=True)
    groups = crop_levels(groups, window)
    lane_count = math.prod(level.size for level in groups.lanes)
    texel_height = max(LANE_HEIGHT * lane_count, MIN_IMAGE_TEXEL_SIZE)
    texel_width = min(texel_height, 4 * LANE_HEIGHT)
    plane_width = math.prod(level.size for level in groups.columns) * texel_width
    plane_height = math.prod(level.size for level in groups.rows) * texel_height
    page_gap = 0.06 * min(plane_width, plane_height) if groups.rows else 0
    groups.pages = [replace(level, gap=page_gap) for level in groups.pages]

    def compute_cost(grid: Grid) -> float:
        # The size of the smallest screen that shows the whole grid.
        cost = max(grid.columns.length / IMAGE_ASPECT_RATIO, grid.rows.length)
        is_wrapped = any(level.is_remainder for level in grid.columns.levels)
        return cost * 1.3 if is_wrapped else cost

    def format_side(side: Side, unit: int) -> Side:
        rulers = [
            ruler
            for ruler in side.rulers
            if any(level.size > 1 or level.start for level in side.levels[ruler.start : ruler.stop])
        ]
        return replace(side, unit=unit, rulers=rulers)

    grids = (
        replace(
            grid,
            rows=format_side(grid.rows, texel_height),
            columns=format_side(grid.columns, texel_width),
        )
        for grid in _generate_grids(descriptor, is_storage, groups)
    )
    return min(grids, key=compute_cost)


def _extract_image_plane(groups: LevelGroups) -> None:
    """Wrap a buffer at its H and W levels, so that an image in it looks like that image."""
    depths = {
        axis: depth
        for depth, level in enumerate(groups.pages)
        for axis in "HW"
        if axis in level.steps and level.size >= 4
    }
    if not groups.rows and len(depths) == 2 and depths["H"] < depths["W"]:
        levels = groups.pages
        column_count = math.prod(level.size for level in levels[depths["W"] :])
        if column_count <= 8 * levels[depths["W"]].size:
            groups.pages = levels[: depths["H"]]
            groups.rows = levels[depths["H"] : depths["W"]]
            groups.columns = levels[depths["W"] :]


def _generate_grids(
    descriptor: TensorDescriptor, is_storage: bool, groups: LevelGroups
) -> Iterator[Grid]:
    """Yield each way to wrap the pages into rows that keeps their reading order."""
    pages = groups.pages

    def build_grid(outer: Sequence[Level], inner: Sequence[Level], bounds: dict[str, int]) -> Grid:
        rows, columns = [*outer, *groups.rows], [*inner, *groups.columns]
        row_rulers, column_rulers = _list_level_rulers(rows), _list_level_rulers(columns)
        if is_storage:
            x, *others = list_coordinate_names(descriptor)
            if others:
                column_rulers.append(_build_ruler("x=", "x", columns, len(inner), len(columns)))
                row_rulers.insert(0, _build_ruler("y=", "y", rows, len(outer), len(rows)))
            else:
                column_rulers.append(_build_ruler("+", x, columns, 0, len(columns)))
                row_rulers.insert(0, _build_ruler(f"{x} ", x, rows, 0, len(rows)))
            if "z" in others and outer:
                row_rulers.insert(0, _build_ruler("z=", "z", rows, 0, len(outer)))
            if "z" in others and inner:
                prefix = "z+" if outer else "z="
                column_rulers.insert(0, _build_ruler(prefix, "z", columns, 0, len(inner)))
        return Grid(
            Side(rows, rulers=row_rulers),
            Side(columns, rulers=column_rulers),
            Side(groups.lanes, rulers=_list_level_rulers(groups.lanes)),
            groups.bounds | bounds,
            groups.gap_bounds,
        )

    for depth in reversed(range(len(pages) + 1)):
        yield build_grid(pages[:depth], pages[depth:], {})
    for depth, level in enumerate(pages):
        for column_count in _list_wrap_counts(level):
            steps = {quantity: step * column_count for quantity, step in level.steps.items()}
            quotient = replace(level, size=ceil_div(level.size, column_count), steps=steps)
            remainder = replace(level, size=column_count, first=0, is_remainder=True)
            yield build_grid(
                [*pages[:depth], quotient],
                [remainder, *pages[depth + 1 :]],
                {level.name: level.size},
            )


def _list_wrap_counts(level: Level) -> list[int]:
    counts = [2**power for power in range(1, 17)] + [3, 6]
    return [count for count in counts if count < level.size and not level.start]


def _list_level_rulers(levels: Sequence[Level]) -> list[Ruler]:
    rulers = []
    for depth, level in enumerate(levels):
        if level.size == 1 and not level.start and level.name == "b":
            continue
        if level.is_remainder:
            prefix = f"{level.name}+"
        elif level.name in ("lane", "gap"):
            prefix = f"{level.name} "
        else:
            prefix = f"{level.name}="
        ruler = _build_ruler(prefix, level.name, levels, depth, depth + 1)
        width = ruler.width + RULER_CHARACTER_WIDTH if level.first else ruler.width
        rulers.append(ruler._replace(first=level.first, color=level.color, width=width))
    return rulers


def _build_ruler(
    prefix: str, quantity: str, levels: Sequence[Level], start: int, stop: int
) -> Ruler:
    maximum = sum(
        (level.start + level.size - 1) * level.steps.get(quantity, 0)
        for level in levels[start:stop]
    )
    width = len(f"{prefix}{maximum}") * RULER_CHARACTER_WIDTH
    return Ruler(prefix, quantity, start, stop, width=width)
