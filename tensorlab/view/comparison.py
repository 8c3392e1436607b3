"""One shape in many storages: what each costs, whether it fits, and what reading it touches."""

import dataclasses
import string
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..device.discovery import devices
from ..device.environment import Environment, shared_environment
from ..errors import Error, parse_choice, parse_integers
from ..layout.axes import DEFAULT_WEIGHT_LAYOUTS
from ..layout.catalog import PLAIN, STORAGES, get_storage
from ..layout.descriptor import TensorDescriptor
from ..layout.limits import Limits
from ..layout.storage import Storage
from ..models.targets import get_target
from .access import WINDOW_PATTERN, compute_read_offsets, list_patterns, number_cache_lines
from .drawing import Drawing, draw_caption, draw_rectangle, draw_text, stack_drawings
from .palette import CHANNEL_COLORS, FAILURE_COLOR, NEUTRAL_COLOR
from .panels import Highlight, Panel
from .picture import Picture
from .scene import Scene

DEFAULT_ACCESS_STORAGES = ("buffer", "texture_2d", "nhwc", "nchw", "ohwi", "oihw", "litert_i4o4")
MAX_ACCESS_PANEL_COUNT = 6
# The fields of Limits without which nothing is known about each kind of memory object.
REQUIRED_LIMITS = {
    "buffer": ["max_bytes"],
    "image_buffer": ["image_buffer"],
    "image_2d": ["image_2d"],
    "image_3d": ["image_3d"],
    "image_array": ["image_2d", "layers"],
}
ROW_HEIGHT = 19
CHARACTER_WIDTH = 6.1
COLUMN_GAP = 16
PADDING_COLUMN = 3


class Row(NamedTuple):
    cells: list[str]  # The last one is the verdict.
    padding_fraction: float = 0
    exceeds_limits: bool = False


def compare(
    shape: Sequence[int],
    dtype: DTypeLike = "float32",
    storages: Iterable[str | Storage] | None = None,
    *,
    limits: Limits | str | None = None,
    access: str | None = None,
    at: Sequence[int] | None = None,
    layout: str | None = None,
) -> Picture:
    """Return a table of one shape in each storage, checked against `limits` or else this device.

    `limits` may also name a GPU, such as "adreno_650". `access`, an axis or "3x3", also draws what
    that pattern of reads touches near `at`.

    >>> limits = tl.Limits(image_2d=4096)
    >>> print(tl.compare((64, 64), "float16", ["texture_2d", "nchw"], limits=limits))
    float16 WC (64, 64). Each read column gives texels / 64-byte cache lines touched.
    Limits used: image_2d=4,096. Not given, so not checked: max_bytes, image_buffer, image_3d, \
layers.
    storage     extent   bytes  padding  4 along W  4 along C  fits
    texture_2d  64 × 16  8,192  0%       4 / 1      1 / 1      yes
    nchw        4,096    8,192  0%       4 / 1      4 / 4      unknown: no max_bytes given
    """
    if isinstance(limits, str):
        limits = get_target(limits).limits
    if not isinstance(limits, Limits | None):
        raise Error(f"`limits` must be a tl.Limits(...) or a GPU's name; got {limits!r}.")
    plain, storage_specs = _parse_tensor(shape, dtype, storages, layout)
    index = {}
    if at is not None:
        at = parse_integers("at", at, minimum=0)
        plain.locate(*at)  # Raises if it is outside the shape.
        index = dict(zip(plain.axes, at, strict=True))
    patterns = list_patterns(plain)
    if access is not None:
        access = parse_choice("access", access, patterns)
    target: Limits | Environment = limits or (shared_environment() if devices() else Limits())

    read_titles = ["3×3×4" if each == WINDOW_PATTERN else f"4 along {each}" for each in patterns]
    rows = [Row(["storage", "extent", "bytes", "padding", *read_titles, "fits"])]
    rows += [_build_row(plain, storage, index, target) for storage in storage_specs]
    lines = [
        f"{plain.dtype} {plain.layout} {plain.shape}. "
        "Each read column gives texels / 64-byte cache lines touched.",
        _describe_limits(target),
    ]
    drawing, scene = _draw_table(rows), None
    if storages is None:
        storage_specs = [spec for spec in storage_specs if spec.name in DEFAULT_ACCESS_STORAGES]
    descriptors = plain.list_compatible(storage_specs)[:MAX_ACCESS_PANEL_COUNT]
    if access is not None and descriptors:
        drawing = stack_drawings([drawing, _draw_access_caption(access)])
        scene = Scene([_build_access_panel(each, access, index) for each in descriptors])
    return Picture(lines, drawing, _format_table(rows), scene=scene)


def _parse_tensor(
    shape: Sequence[int],
    dtype: DTypeLike,
    storages: Iterable[str | Storage] | None,
    layout: str | None,
) -> tuple[TensorDescriptor, list[Storage]]:
    """Return the tensor and its storages. A layout with O or I selects those for weights."""
    plain = TensorDescriptor(shape, dtype, PLAIN, layout)
    if storages is None:
        is_weights = plain.layout != plain.axes
        return plain, [spec for spec in STORAGES.values() if spec.is_weights == is_weights]
    names = [storages] if isinstance(storages, str | Storage) else storages
    storage_specs = [get_storage(name) for name in names]
    if not storage_specs:
        raise Error("`storages` is empty. Name at least one, or pass None for all of them.")
    if layout is None and all(spec.is_weights for spec in storage_specs):
        plain = plain.replace(layout=DEFAULT_WEIGHT_LAYOUTS.get(len(plain.shape)))
    return plain, storage_specs


def _describe_limits(target: Limits | Environment) -> str:
    limits = target if isinstance(target, Limits) else target.info.limits
    given, missing = [], []
    for name, value in dataclasses.asdict(limits).items():
        if value is None:
            missing.append(name)
        else:
            sides = " × ".join(f"{side:,}" for side in np.atleast_1d(value))
            given.append(f"{name}={sides}")
    if isinstance(target, Environment):
        return f"Limits of this device, {target.device.name}: {'; '.join(given)}."
    if not given:
        return "No limits were given, so only the rules of each storage were checked."
    description = f"Limits used: {'; '.join(given)}."
    if missing:
        description += f" Not given, so not checked: {', '.join(missing)}."
    return description


def _build_row(
    plain: TensorDescriptor,
    storage: Storage,
    index: Mapping[str, int],
    target: Limits | Environment,
) -> Row:
    patterns = list_patterns(plain)
    try:
        descriptor = plain.stored_as(storage)
    except Error as error:
        reason = str(error).partition(". ")[0].removeprefix(f"{storage.name} ").rstrip(".")
        empty_cells = [""] * (PADDING_COLUMN + len(patterns))
        return Row([storage.name, *empty_cells, f"no: {reason}"], exceeds_limits=True)
    extent = " × ".join(f"{side:,}" for side in descriptor.extent)
    cells = [storage.name, extent, f"{descriptor.nbytes:,}", f"{descriptor.waste:.0%}"]
    for pattern in patterns:
        offsets = compute_read_offsets(descriptor, pattern, index)
        texel_count = np.unique(offsets // descriptor.lanes).size
        cells.append(f"{texel_count} / {number_cache_lines(descriptor, offsets).max() + 1}")

    verdict = "yes"
    if problem := target.problem(descriptor):
        verdict = f"no: {problem.removeprefix(f'{storage.name} ')}"
    elif isinstance(target, Limits):
        required = REQUIRED_LIMITS[storage.memory]
        if missing := [name for name in required if getattr(target, name) is None]:
            verdict = f"unknown: no {' or '.join(missing)} given"
    return Row([*cells, verdict], descriptor.waste, exceeds_limits=bool(problem))


def _measure_columns(rows: Sequence[Row]) -> list[int]:
    """Return the width of each column, in characters."""
    return [max(map(len, column)) for column in zip(*(row.cells for row in rows), strict=True)]


def _format_table(rows: Sequence[Row]) -> list[str]:
    widths = _measure_columns(rows)
    return ["  ".join(map(str.ljust, row.cells, widths)).rstrip() for row in rows]


def _draw_table(rows: Sequence[Row]) -> Drawing:
    widths = [length * CHARACTER_WIDTH + COLUMN_GAP for length in _measure_columns(rows)]
    *lefts, table_width = np.cumsum([0, *widths])
    parts = []
    for number, row in enumerate(rows):
        top = number * ROW_HEIGHT
        if number % 2:
            stripe_style = f"fill='{NEUTRAL_COLOR}' opacity='.1'"
            parts.append(draw_rectangle(0, top, table_width, ROW_HEIGHT, stripe_style))
        if row.padding_fraction:
            bar_width = (widths[PADDING_COLUMN] - 4) * row.padding_fraction
            bar_style = f"fill='{CHANNEL_COLORS[0]}' opacity='.5'"
            parts.append(draw_rectangle(lefts[PADDING_COLUMN], top + 2, bar_width, 15, bar_style))
        styles = ["font-weight='bold'" if number == 0 else ""] * len(lefts)
        if row.exceeds_limits:
            styles[-1] = f"fill='{FAILURE_COLOR}'"
        for left, text, style in zip(lefts, row.cells, styles, strict=True):
            parts.append(draw_text(left + 4, top + 14, text, style))
    return Drawing("".join(parts), table_width, len(rows) * ROW_HEIGHT)


def _draw_access_caption(pattern: str) -> Drawing:
    reads = f"four values along {pattern}"
    if pattern == WINDOW_PATTERN:
        reads = "a 3×3 window of four channels"
    return draw_caption(f"Reading {reads}. Cells with the same letter share a cache line.")


def _build_access_panel(
    descriptor: TensorDescriptor, pattern: str, index: Mapping[str, int]
) -> Panel:
    offsets = compute_read_offsets(descriptor, pattern, index)
    lines = number_cache_lines(descriptor, offsets).tolist()
    highlights = {
        offset: Highlight(string.ascii_letters[line], CHANNEL_COLORS[line % len(CHANNEL_COLORS)])
        for offset, line in zip(offsets.tolist(), lines, strict=True)
    }
    line_count = max(lines) + 1
    unit = "cache line" if line_count == 1 else "cache lines"
    title = f"{descriptor.storage}: {line_count} {unit}"
    return Panel(title, descriptor, is_storage=True, highlights=highlights)
