"""Draw a whole scene as SVG: its panels, the cells around the selection, and the address."""

import math
import re
import textwrap
from collections.abc import Sequence

from ..layout.axes import AXES
from .colors import build_legend
from .drawing import (
    CHARACTER_WIDTH,
    MONOSPACE,
    PAGE_WIDTH,
    Drawing,
    draw_caption,
    draw_text,
    flow_drawings,
    stack_drawings,
)
from .geometry import Position
from .levels import get_axis_letter, list_coordinate_names, list_equations, list_visible_axes
from .regions import CellFlag, PanelView
from .scene import Scene
from .svg_panel import LINE_HEIGHT, Box, draw_cells, draw_image, draw_table
from .tables import PANEL_GAP, arrange_tables
from .windows import enclose_index, format_window

FIRST_INDEX = dict.fromkeys(AXES, 0)
MAX_IMAGE_HEIGHT = 340
MAX_IMAGE_PIXEL_COUNT = 420_000  # In all images together, which bounds the size of noise.


def draw_scene(scene: Scene, max_image_bytes: float = math.inf) -> Drawing:
    """Draw `scene`. If its images exceed `max_image_bytes` as PNG, they are compressed lossily."""
    views = scene.views
    image_count = sum(not view.grid.is_table for view in views)
    column_count = 2 if image_count == 4 else min(max(image_count, 1), 3)
    max_width = (PAGE_WIDTH + PANEL_GAP) // column_count - PANEL_GAP
    max_height = min(MAX_IMAGE_HEIGHT, MAX_IMAGE_PIXEL_COUNT // max(image_count, 1) // max_width)
    rows: list[list[Drawing]] = [[]]
    for view in views:
        if view.panel.starts_row:
            rows.append([])
        selected = scene.find_target(view)
        if view.grid.is_table:
            rows[-1].append(draw_table(view, selected))
        else:
            max_bytes = max_image_bytes / image_count
            rows[-1].append(draw_image(view, selected, max_width, max_height, max_bytes))
    drawings = [flow_drawings(row, PANEL_GAP, 14) for row in rows]

    details = _arrange_details(scene) if image_count and scene.has_cells else []
    if details:
        tables = [draw_table(view, scene.find_target(view), has_details=False) for view in details]
        drawings += [_draw_window_caption(scene, details[-1]), flow_drawings(tables, PANEL_GAP, 14)]
    if lines := describe_target(scene):
        drawings.append(_draw_code(lines))
    drawings.append(_draw_legend([*views, *details], scene.unlit_label))
    return stack_drawings(drawings)


def _arrange_details(scene: Scene) -> list[PanelView]:
    """Return a table of the cells around the target, or the first element, for each image."""
    windows = {
        panel: enclose_index(panel.descriptor, scene.get_target_index(panel) or FIRST_INDEX)
        for panel, view in zip(scene.panels, scene.views, strict=True)
        if not view.grid.is_table and panel.role != "heat" and panel.highlights is None
    }
    return list(arrange_tables(windows).values())


def _draw_window_caption(scene: Scene, view: PanelView) -> Drawing:
    index = scene.get_target_index(view.panel) or FIRST_INDEX
    ranges = format_window(view.panel.descriptor, enclose_index(view.panel.descriptor, index))
    return draw_caption(
        f"The cells at {ranges}:" if ranges else "The cells:", "font-style='italic'"
    )


def describe_target(scene: Scene) -> list[str]:
    """Return the selected cell's index and values, then its address in each storage."""
    if scene.target is None:
        return []
    values: dict[str, str] = {}
    addresses = []
    is_mismatch = False
    for view in scene.views:
        position = scene.find_target(view)
        if position is None:
            continue
        if view.panel.is_storage and view.panel.role != "expected":
            addresses += _describe_address(view, position)
        name = view.panel.get_value_name()
        if name not in values and (view.panel.highlights is None or view.panel.read_values):
            row, column, lane = position
            region = view.read_region(range(row, row + 1), range(column, column + 1))
            values[name] = f"{name} {region.values[0, 0, lane]!s}"
            is_mismatch |= bool(region.flags[0, 0, lane] & CellFlag.MISMATCH)

    name = "padding"
    if index := scene.target.axis_index:
        descriptor = scene.panels[scene.target.panel].descriptor
        axes = list_visible_axes(descriptor)
        name = f"({', '.join(f'{get_axis_letter(descriptor, a)}={index[a]}' for a in axes)})"
    first_line = f"{name}: {', '.join(values.values())}".removesuffix(": ")
    return [f"{first_line} (mismatch)" if is_mismatch else first_line, *addresses]


def _describe_address(view: PanelView, position: Position) -> list[str]:
    descriptor, grid = view.panel.descriptor, view.grid
    index = view.compute_index(position)

    def evaluate(quantity: str) -> int:
        if quantity.startswith("index."):
            return index[quantity.removeprefix("index.")]
        return grid.evaluate_quantity(quantity, position)

    fields = []
    if descriptor.lanes > 1:
        fields += [
            f"slice {evaluate(descriptor.lane_axis) // descriptor.lanes}",
            f"lane {position.lane}",
        ]
    names = list_coordinate_names(descriptor)
    if names != ["offset"]:
        texel = tuple(evaluate(name) for name in names)
        fields.append(f"texel {texel if len(texel) > 1 else texel[0]}")
    offset = evaluate("offset")
    fields += [f"offset {offset}", f"byte {offset * descriptor.dtype.itemsize}"]
    lines = [f"{descriptor.storage}: {', '.join(fields)}"]
    if view.panel.has_formula and grid.is_within(grid.gap_bounds, position):
        equations = []
        for label, quantity, template in list_equations(descriptor):
            expression = re.sub(r"\{(.*?)\}", lambda match: str(evaluate(match[1])), template)
            sides = dict.fromkeys([label, expression, str(evaluate(quantity))])
            equations.append(" = ".join(sides))
        lines.append(f"  {';  '.join(equations)}")
    return lines


def _draw_code(lines: Sequence[str]) -> Drawing:
    max_length = int(PAGE_WIDTH / CHARACTER_WIDTH)
    wrapped = [part for line in lines for part in textwrap.wrap(line, max_length)]
    texts = (draw_text(0, 11 + number * LINE_HEIGHT, line) for number, line in enumerate(wrapped))
    markup = f"<g xml:space='preserve' {MONOSPACE}>{''.join(texts)}</g>"
    return Drawing(markup, max(map(len, wrapped)) * CHARACTER_WIDTH, len(wrapped) * LINE_HEIGHT)


def _draw_legend(views: Sequence[PanelView], unlit_label: str) -> Drawing:
    entries = []
    for label, style in build_legend(views, unlit_label).items():
        markup = draw_cells({Box(0, 0, 20, 13): (style, "")}) + draw_text(25, 11, label)
        entries.append(Drawing(markup, 25 + len(label) * 6, 14))
    return flow_drawings(entries, 12, 4)
