"""Draw one panel as SVG: a table of cells, or an image."""

import base64
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..layout.dtypes import Array
from .colors import CellStyle, compute_pixels, list_cell_styles
from .drawing import (
    CHARACTER_WIDTH,
    MONOSPACE,
    Drawing,
    draw_rectangle,
    draw_text,
    escape,
    stack_drawings,
    translate_markup,
)
from .geometry import LANE_HEIGHT, RULER_HEIGHT, Position, Ruler, Side
from .palette import FAILURE_COLOR, NEUTRAL_COLOR
from .panels import Panel
from .regions import CellFlag, PanelView

MAX_TITLE_LENGTH = 60
MAX_MARKER_COUNT = 40
MIN_IMAGE_THICKNESS = 28
LINE_HEIGHT = 15


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class RulerLabel(NamedTuple):
    text: str
    start: float
    end: float
    is_tick: bool  # Whether neighbouring labels are left out.


def draw_heading(panel: Panel, has_details: bool = True) -> Drawing:
    """Draw a panel's title and, with `has_details`, its summary and formula."""
    title = panel.title
    if len(title) > MAX_TITLE_LENGTH:
        title = title[: MAX_TITLE_LENGTH - 1] + "…"
    parts = [draw_text(0, 12, title, "font-size='13' font-weight='bold'")]
    widths = [len(title) * 9.0]
    if has_details:
        summary, colors = panel.format_summary(), panel.get_word_colors()
        parts.append(draw_text(0, 12 + LINE_HEIGHT, summary, "font-size='11' opacity='.7'"))
        widths.append(len(summary) * 6.1)

        def color_word(word: re.Match[str]) -> str:
            color = colors.get(word[0].lower())
            return f"<tspan fill='{color}'>{word[0]}</tspan>" if color else word[0]

        for line in panel.list_formula_lines():
            code = re.sub(r"\w+", color_word, escape(line))
            y = 12 + len(parts) * LINE_HEIGHT
            parts.append(f"<text y='{y}' xml:space='preserve' {MONOSPACE}>{code}</text>")
            widths.append(len(line) * CHARACTER_WIDTH)
    return Drawing("".join(parts), max(widths), len(parts) * LINE_HEIGHT + 4)


def draw_cells(cells: Mapping[Box, tuple[CellStyle, str]]) -> str:
    """Draw boxes with their styles and labels. Each style is one <path>, to keep the SVG small."""
    boxes_by_style = defaultdict(list)
    for box, (style, _) in cells.items():
        boxes_by_style[style].append(box)
    parts = []
    for style, boxes in boxes_by_style.items():
        opacity = style.opacity / 2 if style.is_faded else style.opacity
        fills = "".join(_trace_box(box) for box in boxes)
        parts.append(f"<path d='{fills}' fill='{style.color}' fill-opacity='{opacity:g}'/>")
        if style.is_hatched:
            strokes = "".join(
                f"M{x + offset:g} {y + height:g}l4-{height:g}"
                for x, y, width, height in boxes
                for offset in (1, 4, width - 8, width - 5)
            )
            parts.append(f"<path d='{strokes}' stroke='{NEUTRAL_COLOR}' opacity='.8'/>")
        if style.is_mismatch:
            strokes = "".join(f"M{box.x + 2:g} {box.y + 2:g}l4 4m0-4l-4 4" for box in boxes)
            parts.append(f"<path d='{strokes}' stroke='#fff' stroke-width='1.3'/>")
        labels = "".join(
            draw_text(box.x + box.width / 2 + style.is_mismatch, box.y + 12, cells[box][1])
            for box in boxes
            if cells[box][1]
        )
        attributes = f"fill='{style.text_color or 'currentColor'}'"
        if style.is_faded:
            attributes += " fill-opacity='.5'"
        parts.append(f"<g {attributes}>{labels}</g>")
    return f"<g class='cells' {MONOSPACE} text-anchor='middle'>{''.join(parts)}</g>"


def _trace_box(box: Box) -> str:
    return f"M{box.x:g} {box.y:g}h{box.width:g}v{box.height:g}h-{box.width:g}z"


def draw_table(view: PanelView, selected: Position | None, has_details: bool = True) -> Drawing:
    """Draw a table with its heading and rulers, and outline the cell `selected`."""
    grid = view.grid
    lefts = grid.columns.compute_distances(np.arange(grid.columns.count)).tolist()
    tops = grid.rows.compute_distances(np.arange(grid.rows.count)).tolist()

    def get_box(row: int, column: int, lane: int) -> Box:
        top = tops[row] + lane * LANE_HEIGHT
        return Box(lefts[column], top, grid.columns.unit - 1, LANE_HEIGHT - 1)

    labels = np.reshape(np.array(view.labels, object), view.overview.values.shape)
    styles = list_cell_styles(view)
    parts = [draw_cells({get_box(*cell): (style, labels[cell]) for cell, style in styles.items()})]
    if grid.lanes.count > 1:
        corners = (get_box(*cell) for cell in styles if cell.lane == 0)
        outlines = "".join(
            _trace_box(Box(x - 0.5, y - 0.5, grid.columns.unit, grid.rows.unit))
            for x, y, _, _ in corners
        )
        parts.append(f"<path d='{outlines}' fill='none' stroke='{NEUTRAL_COLOR}'/>")
    if selected:
        style = "class='selected' fill='none' stroke='currentColor' stroke-width='2.5' rx='2'"
        parts.append(draw_rectangle(*get_box(*selected), style))

    rulers = [_draw_parallel_rulers(grid.columns, 1, is_reversed=False)]
    x = -grid.left_margin
    for ruler in grid.rows.rulers:
        rulers.append(f"<g fill='{ruler.color or 'currentColor'}'>")
        for text, start, end, _ in _list_ruler_labels(grid.rows, ruler, 1, 0):
            rulers.append(draw_text(x + ruler.width / 2, (start + end) / 2 + 3, text))
            if end - start > grid.rows.unit:
                rulers.append(draw_rectangle(x + ruler.width + 2, start, 1, end - start - 1))
        rulers.append("</g>")
        x += ruler.width + 6
    for ruler in grid.lanes.rulers:
        texts = (
            draw_text(x + ruler.width / 2, top + lane * LANE_HEIGHT + 12, f"{ruler.prefix}{lane}")
            for top in tops
            for lane in range(grid.lanes.count)
        )
        rulers.append(f"<g fill='{ruler.color}'>{''.join(texts)}</g>")
    parts.append(f"<g font-size='10' text-anchor='middle'>{''.join(rulers)}</g>")
    return _add_heading(view, "".join(parts), grid.columns.length, grid.rows.length, has_details)


def draw_image(
    view: PanelView, selected: Position | None, max_width: int, max_height: int, max_bytes: float
) -> Drawing:
    """Draw a panel's overview. It is a PNG, or a lossy WebP if that would exceed `max_bytes`."""
    grid, region = view.grid, view.overview
    scale = min(
        (max_width - grid.left_margin) / grid.columns.length, max_height / grid.rows.length, 1
    )
    width, height = (
        math.ceil(max(side.length * scale, min(MIN_IMAGE_THICKNESS, side.length)))
        for side in (grid.columns, grid.rows)
    )
    scale_x, scale_y = width / grid.columns.length, height / grid.rows.length
    rows = grid.rows.find_numbers((np.arange(height) + 0.5) / scale_y)
    columns = grid.columns.find_numbers((np.arange(width) + 0.5) / scale_x)
    # Index -1 selects the appended transparent pixel.
    samples = np.pad(compute_pixels(view, region), [(0, 1), (0, 1), (0, 0)])
    pixels = samples.take(rows // region.rows.step, 0).take(columns // region.columns.step, 1)
    # Samples can be smaller than pixels, but no mismatch may be skipped.
    marked = np.argwhere(region.flags[..., 0] & CellFlag.NEAR_MISMATCH)
    marked_y = grid.rows.compute_distances(marked[:, 0] * region.rows.step) * scale_y
    marked_x = grid.columns.compute_distances(marked[:, 1] * region.columns.step) * scale_x
    pixels[marked_y.astype(int), marked_x.astype(int)] = samples[tuple(marked.T)]
    url = _encode_image(pixels, max_bytes)
    parts = [
        f"<image width='{width}' height='{height}' image-rendering='optimizeSpeed' href='{url}'/>"
    ]

    def draw_ring(row: int, column: int, color: str, halo_color: str, name: str) -> str:
        x = (grid.columns.compute_distances(column) + grid.columns.unit / 2) * scale_x
        y = (grid.rows.compute_distances(row) + grid.rows.unit / 2) * scale_y
        circle = f"<circle cx='{x:.1f}' cy='{y:.1f}' r='6' fill='none'"
        return (
            f"{circle} stroke='{halo_color}' stroke-width='4'/>"
            f"{circle} stroke='{color}' stroke-width='2' class='{name}'/>"
        )

    if len(marked) <= MAX_MARKER_COUNT:
        for row, column in marked.tolist():
            texel = region.rows[row], region.columns[column]
            parts.append(draw_ring(*texel, FAILURE_COLOR, "#fff", "mismatch"))
    for position, highlight in view.highlights.items():
        parts.append(draw_ring(position.row, position.column, highlight.color, "#fff", "highlight"))
    if selected and not (
        view.panel.mismatches and 0 < len(marked) <= MAX_MARKER_COUNT and _is_marked(view, selected)
    ):
        parts.append(draw_ring(selected.row, selected.column, "#fff", "#000", "selected"))
    top_rulers = _draw_parallel_rulers(grid.columns, scale_x, is_reversed=False)
    left_rulers = _draw_parallel_rulers(grid.rows, scale_y, is_reversed=True)
    parts.append(
        f"<g font-size='10' text-anchor='middle'>{top_rulers}"
        f"<g transform='rotate(-90)'>{left_rulers}</g></g>"
    )
    return _add_heading(view, "".join(parts), width, height, has_details=True)


def _is_marked(view: PanelView, position: Position) -> bool:
    rows, columns, _, flags = view.overview
    sample = position.row // rows.step, position.column // columns.step, 0
    return bool(flags[sample] & CellFlag.NEAR_MISMATCH)


def _encode_image(pixels: Array, max_bytes: float) -> str:
    image = Image.fromarray(pixels)
    file, image_format = io.BytesIO(), "png"
    image.save(file, image_format, compress_level=2)
    if file.tell() > max_bytes:
        file, image_format = io.BytesIO(), "webp"
        image.save(file, image_format, quality=70, method=0)
    return f"data:image/{image_format};base64,{base64.b64encode(file.getvalue()).decode()}"


def _add_heading(
    view: PanelView, markup: str, width: float, height: float, has_details: bool
) -> Drawing:
    left, top = view.grid.left_margin, view.grid.top_margin
    body = Drawing(translate_markup(markup, left, top), left + width, top + height)
    return stack_drawings([draw_heading(view.panel, has_details), body], gap=0)


def _list_ruler_labels(
    side: Side, ruler: Ruler, scale: float, label_length: float
) -> Iterator[RulerLabel]:
    """Yield the labels that fit, each with the interval that it stands for."""
    depths = range(ruler.start, ruler.stop)
    span = side.spans[depths[-1]] if depths else side.count
    period = math.prod(side.levels[depth].size for depth in depths)
    pitches = [side.pitches[depth] for depth in depths if side.levels[depth].size > 1]
    pitch = pitches[-1] if pitches else side.pitches[depths[0]] if depths else side.length
    tick_steps = (factor * 10**power for power in range(12) for factor in (1, 2, 5))
    runs_per_label = max(math.ceil(label_length / (pitch * scale)), 1)
    tick_step = next(step for step in tick_steps if step >= runs_per_label)
    if tick_step > 1 and tick_step >= period:
        return
    for base in range(0, side.count // span, period):
        for run in range(base, base + period - runs_per_label + 1, tick_step):
            number = run * span
            value = side.evaluate_quantity(ruler.quantity, number, ruler.start, ruler.stop)
            start = side.compute_distances(number) * scale
            end = (side.compute_distances(number + span - 1) + side.unit) * scale
            yield RulerLabel(f"{ruler.prefix}{ruler.first + value}", start, end, tick_step > 1)


def _draw_parallel_rulers(side: Side, scale: float, is_reversed: bool) -> str:
    """Draw a side's rulers above the x axis. With `is_reversed` the side runs to negative x."""
    parts = []
    sign = -1 if is_reversed else 1
    for number, ruler in enumerate(reversed(side.rulers)):
        y = -6 - number * RULER_HEIGHT
        parts.append(f"<g fill='{ruler.color or 'currentColor'}'>")
        for text, start, end, is_tick in _list_ruler_labels(side, ruler, scale, ruler.width + 4):
            if is_tick:
                parts.append(draw_rectangle(sign * start, y + 2, 1, 4))
                parts.append(draw_text(sign * (start + len(text) * 3.4), y, text))
                continue
            parts.append(draw_text(sign * (start + end) / 2, y, text))
            if end - start > 1.01 * side.unit * scale:
                parts.append(
                    draw_rectangle(min(sign * start, sign * end), y + 3, end - start - 1, 1)
                )
        parts.append("</g>")
    return "".join(parts)
