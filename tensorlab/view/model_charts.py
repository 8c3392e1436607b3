"""Charts over a model's layers: where tensors lie in memory, and where the time goes."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from ..models.plan import MemoryPlan, format_bytes
from .drawing import Drawing, draw_caption, draw_rectangle, draw_text, escape, stack_drawings
from .palette import CHANNEL_COLORS, FAILURE_COLOR, NEUTRAL_COLOR

if TYPE_CHECKING:
    from ..models.run import Run

LEFT, TOP, WIDTH, HEIGHT = 64, 8, 840, 230  # Of the plot area, in pixels.
ORANGE, GREEN, BLUE, PURPLE = CHANNEL_COLORS[:4]
MAX_COLORED_TYPE_COUNT = 5


class LayerChart:
    """A plot whose x axis counts layers. Marks carry the index of their tensor, for clicks."""

    def __init__(self, layer_count: int, max_value: float) -> None:
        self.layer_count, self.max_value = layer_count, max_value or 1
        self.marks: list[str] = []

    def to_x(self, layer_index: float) -> float:
        return LEFT + WIDTH * layer_index / self.layer_count

    def to_y(self, value: float) -> float:
        return TOP + HEIGHT * (1 - value / self.max_value)

    def add_box(
        self, layers: range, low: float, high: float, style: str, row_index: int, tooltip: str
    ) -> None:
        width = self.to_x(layers.stop) - self.to_x(layers.start)
        height = max(self.to_y(low) - self.to_y(high), 1)
        self.marks.append(
            f"<rect data-row='{row_index}' x='{self.to_x(layers.start):.1f}' "
            f"y='{self.to_y(low) - height:.1f}' width='{width:.1f}' height='{height:.1f}' {style}>"
            f"<title>{escape(tooltip)}</title></rect>"
        )

    def draw(self, unit: float, format_value: Callable[[float], str]) -> Drawing:
        """Return the marks over a grid whose lines are at round multiples of `unit`."""
        grid = []
        step = choose_tick_step(self.max_value / unit, 5) * unit
        for value in (step * index for index in range(int(self.max_value / step) + 1)):
            y = self.to_y(value)
            grid.append(draw_rectangle(LEFT, y, WIDTH, 1, "opacity='0.15'"))
            grid.append(draw_text(LEFT - 6, y + 4, format_value(value), "text-anchor='end'"))
        centered, bottom = "text-anchor='middle'", TOP + HEIGHT
        for index in range(0, self.layer_count, math.ceil(choose_tick_step(self.layer_count, 12))):
            grid.append(draw_text(self.to_x(index + 0.5), bottom + 15, index, centered))
        grid.append(draw_text(LEFT + WIDTH / 2, bottom + 31, "layer, in execution order", centered))
        return Drawing("".join(grid + self.marks), LEFT + WIDTH, bottom + 34)


def choose_tick_step(span: float, max_count: int) -> float:
    """Return 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(span / max_count))
    return next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= max_count)


def make_style(color: str, is_dashed: bool = False) -> str:
    outline = "stroke-dasharray='3 2' stroke-width='1.5'" if is_dashed else "stroke-width='0.6'"
    return f"fill='{color}' fill-opacity='0.55' stroke='{color}' {outline}"


def draw_legend(styles: Mapping[str, str]) -> Drawing:
    x, parts = float(LEFT), []
    for label, style in styles.items():
        parts += [draw_rectangle(x, 1, 14, 10, style), draw_text(x + 19, 10, label)]
        x += 40 + 6.1 * len(label)
    return Drawing("".join(parts), x, 12)


def draw_memory_chart(plan: MemoryPlan) -> Drawing:
    graph = plan.graph
    chart = LayerChart(len(graph.layers), plan.peak_nbytes)
    legend = {}
    for row_index, name in enumerate(graph.tensors):
        if not (tensor := plan.tensors.get(name)):
            continue
        if tensor.problem:
            label, style = "does not fit", make_style(FAILURE_COLOR, is_dashed=True)
        elif tensor.fallback_reason:
            label, style = "in a fallback storage", make_style(ORANGE, is_dashed=True)
        elif name in (*graph.inputs, *graph.outputs):
            label, style = "input or output", make_style(GREEN)
        else:
            label, style = "intermediate tensor", make_style(BLUE)
        legend[label] = style
        first, last = tensor.lifetime
        tooltip = (
            f"{name}\n{graph.tensors[name].shape} in {tensor.storage}\n"
            f"{format_bytes(tensor.allocated_nbytes)}, layers {first} to {last}"
        )
        end = tensor.offset + tensor.allocated_nbytes
        chart.add_box(range(first, last + 1), tensor.offset, end, style, row_index, tooltip)
    caption = (
        "Offsets in memory, with reuse. A box is a tensor: its width is its lifetime, "
        "and its height is its size."
    )
    unit = 1024 ** int(math.log(chart.max_value, 1024))
    parts = [draw_caption(caption), chart.draw(unit, format_bytes), draw_legend(legend)]
    return stack_drawings(parts, gap=6)


def draw_time_chart(run: "Run") -> Drawing:
    layers, seconds = run.model.layers, run.layer_seconds
    totals: Counter[str] = Counter()
    for layer in layers:
        totals[layer.type] += round(seconds[layer.name] * 1e9)
    slowest = [name for name, total in totals.most_common(MAX_COLORED_TYPE_COUNT) if total]
    colors = (BLUE, ORANGE, GREEN, PURPLE, CHANNEL_COLORS[5])
    styles = {name: make_style(color) for name, color in zip(slowest, colors, strict=False)}
    other_style = make_style(NEUTRAL_COLOR)
    row_indices = {name: index for index, name in enumerate(run.model.tensors)}
    chart = LayerChart(len(layers), max(seconds.values()))
    for index, layer in enumerate(layers):
        if layer.name not in run.fused_into:
            duration, style = seconds[layer.name], styles.get(layer.type, other_style)
            tooltip = f"{layer.name}\n{layer.type}, {duration * 1e3:.3f} ms"
            row_index = row_indices[layer.outputs[0]]
            chart.add_box(range(index, index + 1), 0, duration, style, row_index, tooltip)
    legend = {f"{name} {totals[name] / totals.total():.0%}": styles[name] for name in slowest}
    if sum(map(bool, totals.values())) > len(slowest):
        legend["other"] = other_style
    caption = "Kernel time of each layer. A gap is a layer that is fused into another."
    plot = chart.draw(1e-3, lambda value: f"{value * 1e3:g} ms")
    return stack_drawings([draw_caption(caption), plot, draw_legend(legend)], gap=6)
