"""A chart of the relative error of each layer."""

import math
from dataclasses import dataclass

from ..layout.index_map import ceil_div
from ..models.layer_comparison import LayerComparison
from ..validation.report import Report
from .drawing import Drawing, draw_text, escape
from .palette import AXIS_COLORS, FAILURE_COLOR, NEUTRAL_COLOR

LEFT, RIGHT, TOP, PLOT_HEIGHT = 96, 62, 46, 190
MAX_PLOT_WIDTH = 660  # The chart then fits a window of about 1,050 pixels.
EXACT_ROW_HEIGHT = 22
MAX_COLUMN_WIDTH = 70
LABEL_SPACING = 12.5
MAX_LABEL_LENGTH = 22
DB_PER_DECADE = 20
NOISE_COLOR = AXIS_COLORS["W"]


@dataclass(frozen=True)
class SnrAxis:
    """The vertical axis. A larger error, which is a lower SNR, is higher up."""

    top_db: int
    bottom_db: int

    def compute_y(self, snr_db: float) -> float:
        if snr_db == math.inf:
            return TOP + PLOT_HEIGHT + EXACT_ROW_HEIGHT
        if math.isnan(snr_db):
            return TOP
        fraction = (snr_db - self.top_db) / (self.bottom_db - self.top_db)
        return TOP + PLOT_HEIGHT * min(max(fraction, 0), 1)


def draw_layer_chart(layers: LayerComparison, is_clickable: bool = False) -> Drawing:
    """Return the chart. Each layer is a `.tl-layer-column` element with a tooltip."""
    names = list(layers)
    axis = _fit_axis([report.snr_db for report in layers.values()])
    column_width = min(MAX_PLOT_WIDTH / len(names), MAX_COLUMN_WIDTH)
    right = LEFT + column_width * len(names)
    bottom = axis.compute_y(math.inf) + 10
    fault_index = names.index(layers.divergence.name) if layers.divergence else len(names)
    points = [
        (LEFT + (index + 0.5) * column_width, axis.compute_y(layers[name].snr_db))
        for index, name in enumerate(names)
    ]

    title = "Error of each layer: RMS error ÷ RMS of the expected values."
    if is_clickable:
        title += " Click a layer to open it."
    parts = [draw_text(0, 12, title, "font-size='12'"), _draw_grid(axis, right)]
    if layers.divergence:
        parts.append(_draw_fault_region(LEFT + fault_index * column_width, right, bottom))
    if fault_index * column_width > 90 and not all(layers[name] for name in names[:fault_index]):
        style = f"fill='{NOISE_COLOR}' font-weight='bold'"
        parts.append(draw_text(LEFT + 4, TOP - 14, "noise only", style))
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    parts.append(f"<polyline points='{path}' fill='none' stroke='{NEUTRAL_COLOR}'/>")

    label_step = math.ceil(LABEL_SPACING / column_width)
    radius = min(max(column_width / 3, 1.5), 3.5)
    for index, (name, (x, y)) in enumerate(zip(names, points, strict=True)):
        if index == fault_index:
            marker = _draw_cross(x, y)
        else:
            color = NOISE_COLOR if index < fault_index else NEUTRAL_COLOR
            marker = f"<circle cx='{x:.1f}' cy='{y:.1f}' r='{radius:.1f}' fill='{color}'/>"
        has_label = (index - fault_index) % label_step == 0
        parts.append(
            f"<g class='tl-layer-column'><title>{escape(_describe_layer(layers[name]))}</title>"
            f"<rect x='{x - column_width / 2:.1f}' y='{TOP - 8}' width='{column_width:.1f}' "
            f"height='{bottom - TOP + 8}' fill-opacity='0'/>{marker}"
            f"{_draw_label(name, x, bottom, index == fault_index) if has_label else ''}</g>"
        )
    label_height = 16 + 4.6 * min(max(map(len, names)), MAX_LABEL_LENGTH)
    return Drawing("".join(parts), max(right + RIGHT, 6.2 * len(title)), bottom + label_height)


def _fit_axis(snrs_db: list[float]) -> SnrAxis:
    """Cover whole decades of the relative error, from 100% down to 1% at least."""
    finite = [snr_db for snr_db in snrs_db if math.isfinite(snr_db)]
    top = max(math.floor((min([0, *finite]) + 3) / DB_PER_DECADE), -2)
    bottom = min(math.ceil(max([40, *finite]) / DB_PER_DECADE), 16)
    return SnrAxis(top * DB_PER_DECADE, bottom * DB_PER_DECADE)


def _draw_grid(axis: SnrAxis, right: float) -> str:
    step = DB_PER_DECADE * ceil_div(axis.bottom_db - axis.top_db, 9 * DB_PER_DECADE)
    parts = [
        draw_text(LEFT - 8, TOP - 14, "error", "text-anchor='end' font-weight='bold'"),
        draw_text(right + 8, TOP - 14, "SNR", "font-weight='bold'"),
    ]
    for snr_db in [*range(axis.top_db, axis.bottom_db + 1, step), math.inf]:
        y = axis.compute_y(snr_db)
        error = 10 ** (-snr_db / DB_PER_DECADE)
        label = f"{100 * error:g}%" if error >= 1e-5 else f"{error:.0e}"
        parts.append(f"<path d='M{LEFT} {y:.0f}H{right:.0f}' stroke='currentColor' opacity='.15'/>")
        parts.append(draw_text(LEFT - 8, y + 4, label if error else "exact", "text-anchor='end'"))
        if error:
            parts.append(draw_text(right + 8, y + 4, f"{snr_db} dB"))
    return "".join(parts)


def _draw_fault_region(left: float, right: float, bottom: float) -> str:
    """Shade the layers from the first divergence on, whose errors may only be inherited."""
    has_room_on_right = right - left > 150
    anchor = "start" if has_room_on_right or left < LEFT + 250 else "end"
    style = f"fill='{FAILURE_COLOR}' font-weight='bold' text-anchor='{anchor}'"
    return (
        f"<path d='M{left:.1f} {TOP - 8}H{right:.1f}V{bottom}H{left:.1f}z' "
        f"fill='{FAILURE_COLOR}' opacity='.08'/>"
        + draw_text(
            left,
            TOP - 14,
            "the fault begins here" if has_room_on_right or anchor == "end" else "fault",
            style,
        )
    )


def _draw_cross(x: float, y: float) -> str:
    return (
        f"<path d='M{x - 5:.1f} {y - 5:.1f}l10 10m0-10l-10 10' stroke='{FAILURE_COLOR}' "
        "stroke-width='3'/>"
    )


def _draw_label(name: str, x: float, bottom: float, is_fault: bool) -> str:
    if len(name) > MAX_LABEL_LENGTH:
        name = f"{name[:8]}…{name[9 - MAX_LABEL_LENGTH :]}"
    attributes = f"transform='translate({x + 3:.1f} {bottom + 8}) rotate(-50)' text-anchor='end'"
    if is_fault:
        attributes += f" fill='{FAILURE_COLOR}' font-weight='bold'"
    return draw_text(0, 0, name, f"font-size='10' {attributes}")


def _describe_layer(report: Report) -> str:
    if report.comparison is None:
        return f"{report.subject}: the shapes differ"
    return (
        f"{report.subject}: SNR {report.snr_db:.1f} dB, max error {report.max_abs_error:.3g}, "
        f"error class {report.error_class}"
    )
