"""A bar chart of the sizes of a comparison's errors."""

from typing import NamedTuple

import numpy as np

from ..comparison.statistics import DECADES, ComparisonStatistics
from .drawing import Drawing, draw_caption, draw_rectangle, draw_text, stack_drawings
from .palette import FAILURE_COLOR, NEUTRAL_COLOR, TOLERATED_ERROR_COLOR

BAR_PITCH = 76
MAX_BAR_HEIGHT = 30
MAX_BAR_COUNT = 11
BASELINE = MAX_BAR_HEIGHT + 26


class Bar(NamedTuple):
    label: str
    passed_count: int
    failed_count: int


def draw_histogram(statistics: ComparisonStatistics) -> Drawing | None:
    """Draw a bar for each power of ten, or return None if there is no error."""
    bars = _list_bars(statistics)
    if not bars:
        return None
    scale = MAX_BAR_HEIGHT / max(bar.passed_count + bar.failed_count for bar in bars)
    parts = []
    for number, bar in enumerate(bars):
        x, y = number * BAR_PITCH, BASELINE
        captions = []
        for count, color, verdict in (
            (bar.passed_count, TOLERATED_ERROR_COLOR, "pass"),
            (bar.failed_count, FAILURE_COLOR, "fail"),
        ):
            if count:
                height = max(round(count * scale), 2)
                y -= height
                parts.append(draw_rectangle(x + 3, y, BAR_PITCH - 6, height, f"fill='{color}'"))
                captions.append(f"{count:,} {verdict}")
        for line, caption in enumerate(captions):
            parts.append(draw_text(x + BAR_PITCH / 2, y - 3 - 11 * line, caption))
        parts.append(draw_text(x + BAR_PITCH / 2, BASELINE + 12, bar.label))
    width = len(bars) * BAR_PITCH
    parts.append(draw_rectangle(0, BASELINE, width, 1, f"fill='{NEUTRAL_COLOR}'"))
    markup = f"<g text-anchor='middle' font-size='10'>{''.join(parts)}</g>"
    title = draw_caption("Values that differ, by the size of their absolute error")
    return stack_drawings([title, Drawing(markup, width, BASELINE + 16)], gap=0)


def _list_bars(statistics: ComparisonStatistics) -> list[Bar]:
    histogram = statistics.error_histogram
    used_bins = np.flatnonzero(histogram.sum(axis=0))
    bars = []
    if used_bins.size:
        step = (used_bins[-1] - used_bins[0]) // MAX_BAR_COUNT + 1
        for first in range(used_bins[0], used_bins[-1] + 1, step):
            counts = histogram[:, first : first + step].sum(axis=1).tolist()
            bars.append(Bar(f"≥{10.0 ** DECADES[first]:g}", *counts))
    if statistics.non_finite_count:
        bars.append(Bar("NaN, inf", 0, statistics.non_finite_count))
    return bars
