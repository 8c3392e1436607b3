"""Put tensors, reports and findings into one picture."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..diagnosis.finding import Finding
from ..errors import Error, parse_integers
from ..layout.descriptor import TensorDescriptor
from ..layout.stored_tensor import StoredTensor
from ..validation.report import Report
from .drawing import Drawing, stack_drawings
from .histogram import draw_histogram
from .panels import Panel
from .picture import Picture
from .registry import build_picture, import_picture_modules
from .scene import Scene
from .subjects import UNTITLED, PanelList

MAX_SUBJECT_COUNT = 8
PANEL_TYPES = (np.ndarray, list, TensorDescriptor, StoredTensor, Report, Finding)


def show(
    *things: Any,
    at: Sequence[int] | None = None,
    source: Any = None,
    cells: bool = True,
    formulas: bool = True,
    layout: str | None = None,
) -> Picture:
    """Draw descriptors, device tensors, arrays, reports or findings; a dict gives them titles.

    `at` selects an element of the last tensor. `source` is Tile's input, which lights up with its
    copies. `cells=False` draws small tensors as images too, `formulas=False` leaves out the
    address formulas, and `layout` names the axes of arrays.

    >>> tl.show(tl.TensorDescriptor((2, 3, 5), "float16", "texture_2d"))
    tensor: float16, HWC (2, 3, 5)
    texture_2d: 2D image of 3 × 4 texels, 96 bytes, 38% padding; S = 2; s, lane = c // 4, c % 4; \
x, y = w, h*S + s
    """
    subjects = _list_subjects(things)
    descriptors = [item.descriptor for _, item in subjects if isinstance(item, StoredTensor)]
    panel_list = PanelList()
    pictures = []  # Everything but the panels.
    for title, subject in subjects:
        picture = build_picture(subject) if _is_registered(subject) else None
        if picture is not None:
            if len(subjects) == 1:
                if at is not None:
                    picture.selection = at
                return picture
            pictures.append(picture)
            panel_list.panels += picture.scene.panels if picture.scene else []
        elif isinstance(subject, Finding):
            pictures.append(Picture([f"Cause: {subject}"]))
            panel_list.add_finding(subject)
        elif isinstance(subject, Report):
            pictures.append(_summarize_report(subject))
            if len(subjects) > 1 or at is not None or _needs_panels(subject):
                panel_list.add_report(subject, descriptors)
        else:
            panel_list.add_tensor(title, subject, layout)

    panels = panel_list.panels
    if source is not None and panels:
        panels = _add_source(panels, source, layout)
    panels = [replace(panel, has_formula=formulas) for panel in panels]
    return Picture(
        [line for picture in pictures for line in picture.lines],
        _stack_optional([picture.header for picture in pictures]),
        [line for picture in pictures if not picture.scene for line in picture.description]
        + [str(panel) for panel in panels],
        scene=_build_scene(panels, at, cells) if panels else None,
        footer=_stack_optional([picture.footer for picture in pictures]),
    )


def _list_subjects(arguments: Sequence[Any]) -> list[tuple[str, Any]]:
    """Return each object with its title."""
    subjects = []
    for argument in arguments:
        if isinstance(argument, Mapping) and not _is_registered(argument):
            subjects += [(str(title), subject) for title, subject in argument.items()]
        else:
            subjects.append(("", argument))
    if not 1 <= len(subjects) <= MAX_SUBJECT_COUNT:
        raise Error(f"show draws 1 to {MAX_SUBJECT_COUNT} objects; got {len(subjects)}.")
    return subjects


def _is_registered(subject: object) -> bool:
    """Return whether `build_picture` draws `subject`. Common types skip the slow imports."""
    if type(subject) is dict or isinstance(subject, PANEL_TYPES):
        return False
    import_picture_modules()
    return build_picture.dispatch(type(subject)) is not build_picture.dispatch(object)


def _needs_panels(report: Report) -> bool:
    """Return false for a plain pass, about which the headline says everything."""
    comparison = report.comparison
    if not report.passed or comparison is None or comparison.selection is not None:
        return True
    return bool(report.max_abs_error or (report.subject and report.tensor is not None))


def _summarize_report(report: Report) -> Picture:
    comparison = report.comparison
    has_histogram = comparison and not report.inputs and (report.mismatches > 1 or report.passed)
    footer = None
    if comparison and has_histogram and report.max_abs_error:
        footer = draw_histogram(comparison.statistics)
    return Picture(repr(report).splitlines(), footer=footer)


def _add_source(panels: Sequence[Panel], source: object, layout: str | None) -> list[Panel]:
    """Put the logical panels of the source and the output on one row, and storages on the next."""
    source_list = PanelList()
    source_list.add_tensor("source", source, layout)
    sources = [replace(panel, is_source=True) for panel in source_list.panels]
    outputs = [replace(each, title="output") if each.title == UNTITLED else each for each in panels]
    logical = [panel for panel in [*sources, *outputs] if not panel.is_storage]
    storages = [panel for panel in [*sources, *outputs] if panel.is_storage]
    if storages and any(panel.is_storage for panel in outputs):
        return [*logical, replace(storages[0], starts_row=True), *storages[1:]]
    return [*sources, *outputs]


def _build_scene(panels: Sequence[Panel], at: Sequence[int] | None, has_cells: bool) -> Scene:
    scene = Scene(panels, has_cells=has_cells, starts_zoomed=has_cells and at is not None)
    number = scene.find_mismatch_panel()
    if at is not None:
        scene.target = scene.build_target(parse_integers("at", at, minimum=0))
    elif number is not None and (mismatches := panels[number].mismatches):
        scene.target = scene.build_target_at_offset(number, mismatches.first_offsets[0])
    return scene


def _stack_optional(drawings: Sequence[Drawing | None]) -> Drawing | None:
    present = [drawing for drawing in drawings if drawing]
    return stack_drawings(present) if present else None
