"""SVG fragments with a size, and functions that make and arrange them."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

PAGE_WIDTH = 940  # About the width of a notebook's output area, in pixels.
CHARACTER_WIDTH = 6.7  # Of the 11 px monospace font; an upper bound for 12 px sans-serif text.
MONOSPACE = "font-family='DejaVu Sans Mono,Menlo,Consolas,monospace'"


class Drawing(NamedTuple):
    """SVG elements whose bounding box starts at (0, 0)."""

    markup: str
    width: float
    height: float


def escape(text: object) -> str:
    """Escape `text` for HTML and XML, and replace the characters that XML cannot encode.

    >>> escape("a < b")
    'a &lt; b'
    """
    escaped = html.escape(str(text), quote=False)
    return re.sub("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", escaped)


def draw_text(x: float, y: float, text: object, attributes: str = "") -> str:
    """Return a <text> element whose baseline starts at (x, y)."""
    start_tag = f"<text x='{x:.0f}' y='{y:.0f}' {attributes}".rstrip()
    return f"{start_tag}>{escape(text)}</text>"


def draw_rectangle(x: float, y: float, width: float, height: float, attributes: str = "") -> str:
    """Return a <rect> element."""
    return f"<rect x='{x:.0f}' y='{y:.0f}' width='{width:.0f}' height='{height:.0f}' {attributes}/>"


def draw_caption(text: str, attributes: str = "") -> Drawing:
    """Return one line of 12 px text."""
    markup = draw_text(0, 12, text, f"font-size='12' {attributes}")
    return Drawing(markup, len(text) * CHARACTER_WIDTH, 16)


def translate_markup(markup: str, x: float, y: float) -> str:
    """Move SVG elements by (x, y)."""
    return f"<g transform='translate({x:.0f} {y:.0f})'>{markup}</g>"


def flow_drawings(
    drawings: Sequence[Drawing], gap_x: int, gap_y: int, max_width: float = PAGE_WIDTH
) -> Drawing:
    """Arrange drawings from left to right, and start a new row at `max_width`."""
    parts = []
    x = y = width = height = 0.0
    for drawing in drawings:
        if x > 0 and x + drawing.width > max_width:
            x, y = 0, height + gap_y
        parts.append(translate_markup(drawing.markup, x, y))
        width = max(width, x + drawing.width)
        height = max(height, y + drawing.height)
        x += drawing.width + gap_x
    return Drawing("".join(parts), width, height)


def stack_drawings(drawings: Sequence[Drawing], gap: int = 12) -> Drawing:
    """Arrange drawings from top to bottom.

    >>> stack_drawings([draw_caption("a"), draw_caption("b")], gap=4).height
    36.0
    """
    return flow_drawings(drawings, 1, gap, max_width=0)


def build_svg_document(drawing: Drawing, description: str, is_standalone: bool) -> str:
    """Wrap `drawing` in an <svg>: dark on white if standalone, else in the page's text colour."""
    margin = 6
    width = round(drawing.width) + 2 * margin
    height = round(drawing.height) + 2 * margin
    if is_standalone:
        style = "color='#1a1a1a'"
        background = draw_rectangle(-margin, -margin, width, height, "fill='#fff'")
    else:
        style, background = "style='max-width:none'", ""
    return (
        f"<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' "
        f"viewBox='-{margin} -{margin} {width} {height}' {style} fill='currentColor' "
        f"font-size='11' font-family='sans-serif'><desc>{escape(description)}</desc>"
        f"{background}{drawing.markup}</svg>"
    )
