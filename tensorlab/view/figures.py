"""Conversions between pictures and matplotlib, which is imported only when one is needed."""

import base64
import io
from typing import TYPE_CHECKING

from .colors import compute_pixels
from .drawing import PAGE_WIDTH, Drawing
from .scene import Scene

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PIXELS_PER_INCH = 100


def draw_figure(figure: "Figure") -> Drawing:
    """Render a figure as a bitmap that is at most as wide as the page."""
    width, height = figure.get_size_inches() * PIXELS_PER_INCH
    scale = min(PAGE_WIDTH / width, 1)
    file = io.BytesIO()
    figure.savefig(
        file, format="png", dpi=1.5 * PIXELS_PER_INCH * scale, metadata={"Software": None}
    )
    url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    width, height = round(width * scale), round(height * scale)
    return Drawing(f"<image width='{width}' height='{height}' href='{url}'/>", width, height)


def plot_overviews(scene: Scene) -> "Figure | None":
    """Return a figure with one image for each panel that is not a table, if there is any."""
    views = [view for view in scene.views if not view.grid.is_table]
    if not views:
        return None
    from matplotlib.figure import Figure

    figure = Figure((min(4.5 * len(views), 13.5), 3.6), layout="constrained")
    for axes, view in zip(figure.subplots(1, len(views), squeeze=False)[0], views, strict=True):
        pixels, grid = compute_pixels(view, view.overview), view.grid
        axes.imshow(
            pixels[..., :3] if pixels[..., 3].min() == 255 else pixels,
            extent=(-0.5, grid.columns.count - 0.5, grid.rows.count - 0.5, -0.5),
            aspect="equal" if 0.1 < grid.columns.count / grid.rows.count < 10 else "auto",
            interpolation="nearest",
        )
        axes.set_title(view.panel.title, parse_math=False)
        axes.set_xlabel(", ".join(level.name for level in grid.columns.levels if level.size > 1))
        axes.set_ylabel(", ".join(level.name for level in grid.rows.levels if level.size > 1))
    return figure
