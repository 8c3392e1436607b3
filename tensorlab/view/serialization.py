"""A scene as the JSON-like data that static/types.js describes. Values stay binary."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import palette
from .colors import build_legend, get_coloring
from .geometry import Grid, Side
from .levels import get_axis_letter, list_coordinate_names, list_equations, list_visible_axes
from .regions import PanelView, Region
from .scene import Scene, Target
from .windows import list_choosers

Json = dict[str, Any]

PALETTE = {
    "channels": palette.CHANNEL_COLORS,
    "valueColormap": palette.VALUE_COLORMAP,
    "errorColormap": palette.ERROR_COLORMAP,
    "toleratedError": palette.TOLERATED_ERROR_COLOR,
    "failure": palette.FAILURE_COLOR,
    "neutral": palette.NEUTRAL_COLOR,
    "nonFinite": palette.NON_FINITE_COLOR,
    "channelOpacity": palette.CHANNEL_OPACITY,
    "oddBatchOpacity": palette.ODD_BATCH_OPACITY,
    "neutralOpacity": palette.NEUTRAL_OPACITY,
}


def serialize_scene(scene: Scene, has_all_values: bool = False) -> Json:
    """Return the scene with the overview of each panel or, with `has_all_values`, every cell."""
    legend = build_legend(scene.views, scene.unlit_label)
    return {
        "panels": [serialize_panel(scene, view, has_all_values) for view in scene.views],
        "selection": serialize_target(scene.target),
        "startsZoomed": scene.starts_zoomed,
        "mismatches": _serialize_mismatches(scene),
        "legend": [{"label": label, "style": _serialize_record(legend[label])} for label in legend],
        "palette": PALETTE,
    }


def serialize_panel(scene: Scene, view: PanelView, has_all_values: bool = False) -> Json:
    panel, descriptor = view.panel, view.panel.descriptor
    regions = [view.overview]
    if has_all_values and view.overview.values.size < view.grid.cell_count:
        regions.append(view.read_whole_grid())
    equations = list_equations(descriptor) if panel.is_storage and panel.has_formula else []
    highlights = [cell._asdict() | light._asdict() for cell, light in view.highlights.items()]
    return {
        "title": panel.title,
        "summary": panel.format_summary(),
        "formula": panel.list_formula_lines(),
        "wordColors": panel.get_word_colors(),
        "role": panel.role,
        "valueName": panel.get_value_name(),
        "group": [other.link_key for other in scene.panels].index(panel.link_key),
        "isStorage": panel.is_storage,
        "isSource": panel.is_source,
        "startsRow": panel.starts_row,
        "hasBits": panel.read_values is not None and panel.role in ("value", "expected"),
        "storage": descriptor.storage,
        "dtype": view.overview.values.dtype.name,
        "itemSize": descriptor.dtype.itemsize,
        "layoutAxes": descriptor.axes,
        "axisNames": {a: get_axis_letter(descriptor, a) for a in list_visible_axes(descriptor)},
        "sizes": descriptor.sizes,
        "paddedSizes": descriptor.padded_sizes,
        "origin": descriptor.origin,
        "coordinates": list_coordinate_names(descriptor),
        "equations": [equation._asdict() for equation in equations],
        "choosers": [{"label": c.label, "count": c.option_count} for c in list_choosers(panel)],
        "coloring": get_coloring(view),
        "range": view.value_range,
        "grid": _serialize_grid(view.grid),
        "regions": [serialize_region(region) for region in regions],
        "labels": view.labels,
        "highlights": None if panel.highlights is None else highlights,
        "code": f"tl.{descriptor!r}",
    }


def serialize_region(region: Region) -> Json:
    def serialize_samples(numbers: range) -> Json:
        return {"start": numbers.start, "step": numbers.step, "count": len(numbers)}

    little_endian = np.asarray(region.values, region.values.dtype.newbyteorder("<"))
    return {
        "rows": serialize_samples(region.rows),
        "columns": serialize_samples(region.columns),
        "values": little_endian.tobytes(),
        "flags": region.flags.tobytes(),
    }


def serialize_target(target: Target | None) -> Json | None:
    if target is None:
        return None
    return {"panel": target.panel, "index": target.axis_index, "offset": target.offset}


def parse_target(data: Mapping[str, Any] | None) -> Target | None:
    return Target(data["panel"], data["index"], data.get("offset", 0)) if data else None


def _serialize_mismatches(scene: Scene) -> Json | None:
    number = scene.find_mismatch_panel()
    if number is None or (mismatches := scene.panels[number].mismatches) is None:
        return None
    first = [scene.build_target_at_offset(number, offset) for offset in mismatches.first_offsets]
    return {
        "panel": number,
        "count": mismatches.count,
        "first": [serialize_target(target) for target in first],
        "worst": serialize_target(scene.build_target_at_offset(number, mismatches.worst_offset)),
    }


def _serialize_grid(grid: Grid) -> Json:
    def serialize_side(side: Side) -> Json:
        levels = [
            {
                "size": level.size,
                "start": level.start,
                "steps": level.steps,
                "span": span,
                "pitch": pitch,
            }
            for level, span, pitch in zip(side.levels, side.spans, side.pitches, strict=True)
        ]
        rulers = [ruler._asdict() for ruler in side.rulers]
        return {"levels": levels, "unit": side.unit, "rulers": rulers}

    return {
        "rows": serialize_side(grid.rows),
        "columns": serialize_side(grid.columns),
        "lanes": serialize_side(grid.lanes),
        "bounds": grid.bounds,
        "gapBounds": grid.gap_bounds,
        "isTable": grid.is_table,
        "leftMargin": grid.left_margin,
        "topMargin": grid.top_margin,
    }


def _serialize_record(record: NamedTuple) -> Json:
    """Return the fields of `record` under camel-case names."""
    return {
        name[0] + name.title().replace("_", "")[1:]: value
        for name, value in record._asdict().items()
    }
