"""The HTML of a picture, which shows with no kernel, and with no scripts or styles."""

import base64
import json
from collections.abc import Sequence

from .bundle import build_viewer_script, compress_to_base64
from .drawing import Drawing, build_svg_document, escape
from .palette import FAILURE_COLOR, NEUTRAL_COLOR, SUCCESS_COLOR
from .scene import Scene
from .serialization import serialize_scene
from .svg_scene import draw_scene

# The viewer's script and base64 add to these; a saved output stays under 1 MB.
MAX_IMAGE_BYTES = 150_000
MAX_OUTPUT_SCENE_BYTES = 150_000
MAX_FILE_SCENE_BYTES = 32_000_000
BEST_COMPRESSION_RATIO = 8  # Data that needs a better ratio to fit is not read at all.

VERDICT_COLORS = {"PASSED": SUCCESS_COLOR, "FAILED": FAILURE_COLOR}
# Jupyter strips <style> and <svg> from an untrusted notebook; the <img> then shows instead.
INLINE_STYLE_SHEET = (
    "<style>.tl-inline{display:block!important}.tl-inline+img{display:none!important}</style>"
)
DARK_STYLE_SHEET = (
    "<style>@media(prefers-color-scheme:dark){svg{color:#e8e8e8}svg>rect{fill:#111}}</style>"
)


def wrap_picture(markup: str) -> str:
    style = "color:var(--jp-content-font-color1,inherit);text-align:left"
    return f"<div class='tl-picture tex2jax_ignore mathjax_ignore' style='{style}'>{markup}</div>"


def format_lines(lines: Sequence[str], scene: Scene | None = None) -> str:
    """Return text as HTML, beside a bar in the colour of its verdict."""
    if not lines:
        return ""
    rows = []
    for line in lines:
        style = "white-space:pre-wrap"
        if line.startswith(" "):
            style += ";font-family:monospace"
            if scene and scene.find_mismatch_panel() is not None:
                style += ";font-size:11px;display:inline-block"  # Listed mismatches share rows.
        if line[:6] in VERDICT_COLORS:
            style += ";font-weight:bold"
        rows.append(f"<div style='{style}'>{escape(line) or ' '}</div>")
    color = VERDICT_COLORS.get(lines[0][:6], NEUTRAL_COLOR)
    style = (
        f"border-left:4px solid {color};padding:2px 8px;margin:4px 0 8px;font:13px/1.45 sans-serif"
    )
    return f"<div style='{style}'>{''.join(rows)}</div>"


def format_inline_drawing(drawing: Drawing | None, description: str, style: str = "") -> str:
    """Return an <svg> in the page's text colour. It scrolls, so that its text never shrinks."""
    if drawing is None:
        return ""
    svg = build_svg_document(drawing, description, is_standalone=False)
    return f"<div class='tl-inline' style='overflow-x:auto;margin:4px 0;{style}'>{svg}</div>"


def format_drawing(drawing: Drawing | None, description: str) -> str:
    """Return a drawing for a saved output, which may be sanitized."""
    if drawing is None:
        return ""
    if "<image" in drawing.markup:  # A bitmap is too large to include twice.
        return f"<div style='overflow-x:auto'>{_format_image(drawing, description)}</div>"
    inline = format_inline_drawing(drawing, description, "display:none")
    return f"{INLINE_STYLE_SHEET}{inline}{_format_image(drawing, description)}"


def format_scene(scene: Scene | None, description: str, max_scene_bytes: int) -> str:
    """Return a still image, and a viewer to replace it if all values fit in `max_scene_bytes`."""
    if scene is None:
        return ""
    image = _format_image(draw_scene(scene, MAX_IMAGE_BYTES), description)
    still = f"<div style='overflow-x:auto'>{image}</div>"
    byte_count = sum(view.grid.cell_count * view.overview.values.itemsize for view in scene.views)
    if byte_count > BEST_COMPRESSION_RATIO * max_scene_bytes:
        return still
    data = serialize_scene(scene, has_all_values=True)
    text = json.dumps(data, separators=(",", ":"), default=lambda b: base64.b64encode(b).decode())
    payload = compress_to_base64(text.encode(), level=4)
    if len(payload) > max_scene_bytes:
        return still
    return (
        f"<tensorlab-scene style='display:block' data-scene='{payload}'>{still}</tensorlab-scene>"
        f"{build_viewer_script()}"
    )


def _format_image(drawing: Drawing, description: str) -> str:
    svg = build_svg_document(drawing, description, is_standalone=True)
    svg = svg.removesuffix("</svg>") + DARK_STYLE_SHEET + "</svg>"
    url = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    alternative = escape(description or "diagram").replace("'", "&#39;")
    return f"<img class='tl-still' style='max-width:none' alt='{alternative}' src='{url}'>"
