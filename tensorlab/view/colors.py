"""The colours of cells and pixels in SVG and PNG. static/colors.js does the same on a canvas."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..layout.dtypes import Array
from . import palette
from .geometry import Position
from .regions import CellFlag, PanelView, Region

MAX_TINTED_SHARE = 0.15  # Above this share of mismatches, red would hide the values.
HIGHLIGHT_OPACITY = 0.6
TOLERATED_OPACITY = 0.59


class CellStyle(NamedTuple):
    color: str = palette.NEUTRAL_COLOR
    opacity: float = palette.NEUTRAL_OPACITY
    text_color: str | None = None
    is_hatched: bool = False
    is_mismatch: bool = False
    is_faded: bool = False


MISMATCH_STYLE = CellStyle(palette.FAILURE_COLOR, 1, "#fff", is_mismatch=True)
TOLERATED_STYLE = CellStyle(palette.TOLERATED_ERROR_COLOR, TOLERATED_OPACITY)


def get_coloring(view: PanelView) -> str:
    """Return what the colours of a table stand for."""
    panel = view.panel
    if panel.role in ("error", "heat"):
        return panel.role
    has_channels = "C" in panel.descriptor.axes and (
        panel.is_storage or panel.descriptor.axes != "C"
    )
    return "channel" if has_channels else "neutral"


def list_cell_styles(view: PanelView) -> dict[Position, CellStyle]:
    """Return the style of each cell of a table."""
    region, coloring = view.overview, get_coloring(view)
    position = Position._make(np.indices(region.flags.shape, sparse=True))
    channels, batches = (
        np.broadcast_to(view.grid.evaluate_quantity(axis, position), region.flags.shape)
        for axis in "CB"
    )
    styles = {}
    for cell in map(Position._make, np.argwhere(region.flags & CellFlag.ABSENT == 0).tolist()):
        flags = int(region.flags[cell])
        if view.panel.highlights is not None:
            highlight = view.highlights.get(cell)
            style = (
                CellStyle(highlight.color, HIGHLIGHT_OPACITY)
                if highlight
                else CellStyle(is_faded=True)
            )
        elif flags & CellFlag.MISMATCH:
            style = MISMATCH_STYLE
        elif flags & CellFlag.IGNORED:
            style = CellStyle(is_faded=True)
        elif flags & CellFlag.PADDING or coloring == "neutral":
            style = CellStyle()
        elif coloring == "channel":
            opacity = palette.ODD_BATCH_OPACITY if batches[cell] % 2 else palette.CHANNEL_OPACITY
            if flags & CellFlag.BORDER:
                opacity = palette.NEUTRAL_OPACITY
            style = CellStyle(get_channel_color(channels[cell]), opacity)
        elif not region.values[cell] > 0:
            style = CellStyle()
        elif coloring == "error":
            style = TOLERATED_STYLE
        else:
            style = get_heat_style(region.values[cell], view.value_range)
        styles[cell] = style._replace(is_hatched=bool(flags & (CellFlag.BORDER | CellFlag.PADDING)))
    return styles


def get_channel_color(channel: int) -> str:
    return palette.CHANNEL_COLORS[channel % len(palette.CHANNEL_COLORS)]


def get_heat_style(value: float, value_range: tuple[float, float]) -> CellStyle:
    level = _compute_levels(np.array(value), value_range)
    red, green, blue, _ = _build_colormap(palette.VALUE_COLORMAP)[level].tolist()
    is_light = 0.299 * red + 0.587 * green + 0.114 * blue > 140
    return CellStyle(f"#{red:02x}{green:02x}{blue:02x}", 1, "#000" if is_light else "#fff")


def compute_pixels(view: PanelView, region: Region) -> Array:
    """Return an RGBA pixel for each texel: lanes 0 to 2 as RGB, or else lane 0 in a colormap."""
    values, flags, role = region.values, region.flags[..., 0], view.panel.role
    is_near_mismatch = flags & CellFlag.NEAR_MISMATCH != 0
    neutral = _parse_color(palette.NEUTRAL_COLOR, palette.NEUTRAL_OPACITY)
    if role in ("error", "heat"):
        scalars = np.nan_to_num(values, nan=np.inf, posinf=np.inf).max(axis=2)
        stops = palette.ERROR_COLORMAP if role == "error" else palette.VALUE_COLORMAP
        pixels = _build_colormap(stops)[_compute_levels(scalars, view.value_range)]
        if role == "error":
            pixels[~is_near_mismatch] = _parse_color(TOLERATED_STYLE.color, TOLERATED_OPACITY)
        pixels[~is_near_mismatch & ((scalars == 0) | (flags & CellFlag.IGNORED != 0))] = neutral
    else:
        levels = _compute_levels(values[..., :3], view.value_range)
        pixels = _build_colormap(palette.VALUE_COLORMAP)[levels[..., 0]]
        if view.grid.lanes.count >= 3:
            has_color = region.flags[..., 1:2] & CellFlag.PADDING == 0
            np.copyto(pixels[..., :3], levels, where=has_color)
        pixels[flags & CellFlag.PADDING != 0] = neutral
        if not (is_finite := np.isfinite(values[..., :3])).all():
            pixels[~is_finite.all(axis=2)] = _parse_color(palette.NON_FINITE_COLOR)
        if is_near_mismatch.mean() < MAX_TINTED_SHARE:
            pixels[is_near_mismatch] = _parse_color(palette.FAILURE_COLOR)
    pixels[flags & CellFlag.ABSENT != 0] = 0
    return pixels


@np.errstate(all="ignore")
def _compute_levels(values: Array, value_range: tuple[float, float]) -> Array:
    low, high = value_range  # Halving keeps the differences of extreme values finite.
    shares = (values.astype(np.float64) / 2 - low / 2) / np.float64(high / 2 - low / 2)
    return np.rint(np.fmin(np.fmax(shares, 0), 1) * 255).astype(np.uint8)


def _parse_color(color: str, opacity: float = 1) -> tuple[int, ...]:
    return (*bytes.fromhex(color[1:]), round(255 * opacity))


def _build_colormap(stops: Sequence[str]) -> Array:
    positions = np.linspace(0, 255, len(stops))
    components = np.transpose([_parse_color(stop) for stop in stops])
    columns = [np.interp(range(256), positions, component) for component in components]
    return np.rint(np.transpose(columns)).astype(np.uint8, order="C")


def build_legend(views: Sequence[PanelView], unlit_label: str) -> dict[str, CellStyle]:
    """Return a sample of each style that the overviews of `views` contain, by its label."""
    legend = {}
    tables = [
        view
        for view in views
        if view.grid.is_table and get_coloring(view) == "channel" and view.panel.highlights is None
    ]
    channels: set[int] = set()
    for view in tables:
        first = view.grid.evaluate_quantity("C", Position(0, 0, 0))
        stop = min(view.grid.compute_maximum("C") + 1, view.panel.descriptor.sizes["C"])
        channels.update(range(first, stop))
    for channel in sorted(channels)[: len(palette.CHANNEL_COLORS)]:
        legend[f"channel {channel}"] = CellStyle(
            get_channel_color(channel), palette.CHANNEL_OPACITY
        )
    if any(view.grid.compute_maximum("B") for view in tables):
        is_weights = "O" in tables[0].panel.descriptor.layout
        label = f"stronger colour: odd {'output channel' if is_weights else 'batch'}"
        legend[label] = CellStyle(palette.CHANNEL_COLORS[0], palette.ODD_BATCH_OPACITY)

    for view in views:
        panel, region = view.panel, view.overview
        flags = int(np.bitwise_or.reduce(region.flags, axis=None))
        if flags & CellFlag.PADDING and view.grid.is_table:
            legend["padding"] = CellStyle(is_hatched=True)
        if flags & CellFlag.BORDER and view.grid.is_table:
            legend["border"] = CellStyle(palette.CHANNEL_COLORS[0], is_hatched=True)
        if flags & CellFlag.NEAR_MISMATCH:
            legend["mismatch"] = MISMATCH_STYLE
        if flags & CellFlag.IGNORED:
            legend["not compared"] = CellStyle(is_faded=True)
        if panel.highlights is not None:
            legend[unlit_label] = CellStyle(is_faded=True)
        if panel.role == "error" and (region.values[region.flags == 0] > 0).any():
            legend["error within tolerance"] = TOLERATED_STYLE
        if panel.role == "heat":
            for count in sorted({1, max(int(view.value_range[1]), 1)}):
                legend[f"{panel.value_name}: {count}"] = get_heat_style(count, view.value_range)
        elif (
            not view.grid.is_table
            and panel.role != "error"
            and not np.isfinite(region.values).all()
        ):
            legend["NaN or infinity"] = CellStyle(palette.NON_FINITE_COLOR, 1)
    return legend
