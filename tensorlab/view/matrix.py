"""The whole round-trip matrix, drawn as it runs."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from IPython import get_ipython
from IPython.display import display

from ..device.environment import Environment, shared_environment
from ..layout.descriptor import TensorDescriptor
from ..ops.round_trip import round_trip
from ..validation.sample_data import matrix_cases
from .drawing import Drawing, draw_rectangle, draw_text, escape, flow_drawings, stack_drawings
from .palette import FAILURE_COLOR, NEUTRAL_COLOR, SUCCESS_COLOR
from .picture import Picture

UPDATE_INTERVAL_SECONDS = 0.3
LISTED_FAILURE_COUNT = 5
CELL_SIZE = 10
ROW_HEIGHT = 15
BLOCK_GAP = 10
LABEL_WIDTH = 50
TITLE_HEIGHT = 18


class Outcome(NamedTuple):
    """The result of one round trip. `passed` is None if it has not run."""

    descriptor: TensorDescriptor
    passed: bool | None = None
    message: str = ""

    def __str__(self) -> str:
        descriptor = self.descriptor
        case = f"{descriptor.dtype} {descriptor.layout} {descriptor.shape} in {descriptor.storage}"
        return f"{case}: {self.message or 'not run'}"


def run_matrix(env: Environment | None = None) -> Picture:
    """Round-trip all 630 of `tl.matrix_cases()`. In a notebook, the grid fills in as it goes.

    An interrupt stops the run, and the result is the grid so far.

    >>> tl.run_matrix()
    PASSED: 630 of 630 round trips are exact
    """
    env = shared_environment(env)
    outcomes = [Outcome(descriptor) for descriptor in matrix_cases()]
    # Plain HTML, unlike a widget, is still there after the kernel restarts.
    progress = None
    if hasattr(get_ipython(), "kernel"):
        progress = display(_format_progress(outcomes), raw=True, display_id=True)
    try:
        update_time = time.monotonic()
        for number, outcome in enumerate(outcomes):
            outcomes[number] = _run_case(outcome.descriptor, env)
            if progress and time.monotonic() - update_time > UPDATE_INTERVAL_SECONDS:
                progress.update(_format_progress(outcomes), raw=True)
                update_time = time.monotonic()
    except KeyboardInterrupt:
        pass  # The headline reports it.
    if progress:
        progress.update({"text/plain": ""}, raw=True)
    return _build_picture(outcomes, "Interrupted")


def _run_case(descriptor: TensorDescriptor, env: Environment) -> Outcome:
    if problem := env.problem(descriptor):
        return Outcome(descriptor, False, problem)
    try:
        report = round_trip(descriptor, env=env)
    except Exception as error:  # A driver's error in one case must not hide the other 629.
        return Outcome(descriptor, False, f"{type(error).__name__}: {error}")
    if report.passed:
        return Outcome(descriptor, True, "exact")
    message = f"{report.mismatches:,} of {report.compared:,} values differ"
    if report.memory_descriptor:
        message += " in device memory"
    return Outcome(descriptor, False, message)


def _format_progress(outcomes: Sequence[Outcome]) -> dict[str, str]:
    return {"text/html": _build_picture(outcomes, "Running").html, "text/plain": ""}


def _build_picture(outcomes: Sequence[Outcome], unfinished_status: str) -> Picture:
    passed_count = sum(outcome.passed is True for outcome in outcomes)
    failures = [outcome for outcome in outcomes if outcome.passed is False]
    finished_count = passed_count + len(failures)
    if finished_count < len(outcomes):
        headline = (
            f"{unfinished_status}: {finished_count} of {len(outcomes)} round trips have run; "
            f"{passed_count} are exact and {len(failures)} failed"
        )
    else:
        verdict = "FAILED" if failures else "PASSED"
        headline = f"{verdict}: {passed_count} of {len(outcomes)} round trips are exact"
    drawing = stack_drawings([_draw_grid(outcomes), _draw_legend()], gap=6)
    return Picture([headline, *_describe_failures(failures)], drawing)


def _describe_failures(failures: Sequence[Outcome]) -> list[str]:
    if not failures:
        return []
    storages = dict.fromkeys(failure.descriptor.storage for failure in failures)
    dtypes = dict.fromkeys(failure.descriptor.dtype.name for failure in failures)
    lines = [f"The failures are in {', '.join(storages)}, with {', '.join(dtypes)}."]
    lines += [f"  {failure}" for failure in failures[:LISTED_FAILURE_COUNT]]
    if len(failures) > LISTED_FAILURE_COUNT:
        lines.append(f"  and {len(failures) - LISTED_FAILURE_COUNT} more")
    return lines


def _draw_grid(outcomes: Sequence[Outcome]) -> Drawing:
    """Draw a block for each storage, with a row for each dtype and a column for each shape."""
    blocks: dict[str, dict[str, list[Outcome]]] = {}
    for outcome in outcomes:
        rows = blocks.setdefault(outcome.descriptor.storage, {})
        rows.setdefault(outcome.descriptor.dtype.name, []).append(outcome)
    labels = [
        draw_text(0, TITLE_HEIGHT + number * ROW_HEIGHT + 9, dtype)
        for number, dtype in enumerate(rows)
    ]
    height = TITLE_HEIGHT + len(rows) * ROW_HEIGHT
    drawings = [Drawing("".join(labels), LABEL_WIDTH - BLOCK_GAP, height)]
    for storage, rows in blocks.items():
        parts = [draw_text(0, 11, storage, "font-weight='bold'")]
        for row_number, row in enumerate(rows.values()):
            top = TITLE_HEIGHT + row_number * ROW_HEIGHT
            for column, outcome in enumerate(row):
                cell = _draw_cell(column * CELL_SIZE, top, outcome.passed)
                parts.append(f"<g><title>{escape(outcome)}</title>{cell}</g>")
        drawings.append(Drawing("".join(parts), len(row) * CELL_SIZE, height))
    return flow_drawings(drawings, BLOCK_GAP, BLOCK_GAP)


def _draw_cell(x: int, y: int, passed: bool | None) -> str:
    side = CELL_SIZE - 1
    if passed is None:
        return draw_rectangle(x, y, side, side, f"fill='{NEUTRAL_COLOR}' opacity='.25'")
    if passed:
        return draw_rectangle(x, y, side, side, f"fill='{SUCCESS_COLOR}'")
    cross = f"<path d='M{x + 2} {y + 2}l5 5m0-5l-5 5' stroke='#fff' stroke-width='1.3'/>"
    return draw_rectangle(x, y, side, side, f"fill='{FAILURE_COLOR}'") + cross


def _draw_legend() -> Drawing:
    entries = [
        Drawing(_draw_cell(0, 2, passed) + draw_text(14, 11, label), 54, 14)
        for passed, label in ((True, "exact"), (False, "failed"), (None, "not run"))
    ]
    hint = draw_text(0, 11, "One square for each shape; hover for its result.", "opacity='.7'")
    return flow_drawings([*entries, Drawing(hint, 290, 14)], 16, 0)
