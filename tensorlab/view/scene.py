"""A scene: linked panels and a selection. The canvas viewer, SVG and PNG all draw it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..layout.axes import AXES, Shape
from ..layout.dtypes import Array
from .arrangement import build_image_grid
from .geometry import Position
from .mismatches import Index
from .panels import Highlight, Panel
from .regions import CellFlag, PanelView
from .tables import arrange_tables
from .windows import enclose_highlights

__all__ = ["Highlight", "Panel", "Scene", "Target"]


class Target(NamedTuple):
    """A cell of the panel number `panel`, by its index or, in an alignment gap, its offset."""

    panel: int
    axis_index: Index | None
    offset: int = 0


@dataclass(eq=False)
class Scene:
    """Panels that light up together. `Picture(scene=...)` displays one.

    >>> d = tl.TensorDescriptor((2, 3, 5), "int8", "texture_2d")
    >>> scene = Scene([Panel("texture", d, is_storage=True, highlights={0: Highlight("a")})])
    >>> scene.views[0].grid.is_table
    True
    """

    panels: Sequence[Panel]
    target: Target | None = None
    starts_zoomed: bool = False  # Whether images open at the values around `target`.
    has_cells: bool = True  # If false, small tensors are images too.
    unlit_label: str = "not read"  # In the legend, for cells without a highlight.

    @cached_property
    def views(self) -> list[PanelView]:
        windows = {panel: enclose_highlights(panel) for panel in self.panels}
        tables = arrange_tables(windows) if self.has_cells else {}
        views = [
            tables.get(panel)
            or PanelView(panel, build_image_grid(panel.descriptor, panel.is_storage, {}))
            for panel in self.panels
        ]
        _assign_value_ranges(views)
        return views

    def build_target(self, index: Sequence[int]) -> Target:
        """Return the element at `index` of the last panel's tensor."""
        descriptor = self.panels[-1].descriptor
        offset = descriptor.locate(*index).offset
        return self.build_target_at_offset(len(self.panels) - 1, offset)

    def build_target_at_offset(self, panel_number: int, offset: int) -> Target:
        descriptor = self.panels[panel_number].descriptor
        if not descriptor.index_map.compute_indices(offset)[1]:
            return Target(panel_number, None, offset)
        return Target(panel_number, descriptor.compute_indices(offset)[0])

    @property
    def selection(self) -> Shape | None:
        """The index of the selected element, or None if nothing or only padding is selected."""
        if self.target is None or (index := self.target.axis_index) is None:
            return None
        descriptor = self.panels[self.target.panel].descriptor
        if not all(0 <= index[axis] < descriptor.sizes[axis] for axis in AXES):
            return None
        return tuple(index[axis] for axis in descriptor.axes)

    def get_target_index(self, panel: Panel) -> Mapping[str, int] | None:
        """Return the index in `panel` that is linked to the target, if there is one."""
        if self.target is None or (index := self.target.axis_index) is None:
            return None
        if panel.link_key == self.panels[self.target.panel].link_key:
            return index
        if panel.is_source and self.selection:
            return {axis: index[axis] % size for axis, size in panel.descriptor.sizes.items()}
        return None

    def find_target(self, view: PanelView) -> Position | None:
        """Return the cell of `view` that is linked to the target, if there is one."""
        if index := self.get_target_index(view.panel):
            return view.find_index(index)
        if self.target and view.panel is self.panels[self.target.panel]:
            return view.grid.find_position({"offset": self.target.offset})
        return None

    def find_mismatch_panel(self) -> int | None:
        """Return the number of the first panel that marks mismatches in its own offsets."""
        for number, panel in enumerate(self.panels):
            if panel.mismatches and panel.mismatches.count and panel.role == "value":
                return number
        return None


def _assign_value_ranges(views: Sequence[PanelView]) -> None:
    """Give linked panels of one dtype one range. Garbage in `actual` does not widen it."""

    def get_key(view: PanelView) -> tuple[object, ...]:
        panel = view.panel
        is_derived = panel.role in ("error", "heat")
        return panel.link_key, panel.descriptor.dtype.kind, panel.role if is_derived else ""

    ranges = [_measure_range(view) for view in views]
    for view in views:
        peers = [number for number, peer in enumerate(views) if get_key(peer) == get_key(view)]
        references = [number for number in peers if views[number].panel.role == "expected"]
        references = [number for number in references if ranges[number][0] < ranges[number][1]]
        lows, highs = zip(*(ranges[number] for number in references or peers), strict=True)
        view.value_range = min(lows), max(highs)


def _measure_range(view: PanelView) -> tuple[float, float]:
    region = view.overview
    values: Array = region.values[region.flags & (CellFlag.PADDING | CellFlag.ABSENT) == 0]
    if values.dtype.kind == "f":
        values = values[np.isfinite(values)]
    if not values.size:
        return 0, 0
    low, high = float(values.min()), float(values.max())
    if values.dtype == np.uint8 and high > 1 and view.panel.role != "heat":
        return 0, 255
    if view.panel.role in ("error", "heat") or 0 < low < high / 4:  # Keeps a photo's colours.
        return 0, high
    return low, high
