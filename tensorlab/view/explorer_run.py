"""Run an explorer state on the device. explorer_script.py writes the same steps as Python."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from ..device.tensor import Tensor, upload
from ..diagnosis.search import diagnose
from ..layout.axes import Shape
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from ..ops.border import fill_border
from ..ops.round_trip import round_trip
from ..ops.tile import tile
from ..validation.report import Report
from ..validation.validate import validate
from .explorer_faults import explain_no_effect, inject_fault
from .explorer_state import NONE, ExplorerState
from .picture import Picture
from .show import show


class ExplorerResult(NamedTuple):
    state: ExplorerState
    report: Report
    tensors: list[Tensor]  # Drawn after the report.
    source: Tensor | None = None  # Tile's input.
    has_fault: bool = False
    is_fault_on_host: bool = False  # Whether the storage cannot hold the faulty values.
    note: str = ""

    def draw(self, at: Shape | None) -> Picture:
        notes = [Picture([self.note])] if self.note else []
        return show(self.report, *notes, *self.tensors, source=self.source, at=at)

    def omit_diagnosis(self) -> "ExplorerResult":
        """Return a result that is quick to draw, with a placeholder for the cause."""
        report = dataclasses.replace(self.report, diagnoser=None, message="Looking for the cause…")
        return self._replace(report=report)


def run_state(state: ExplorerState) -> ExplorerResult:
    """Upload the tensor, apply Tile and the fault, and validate the result."""
    with state.env.lock_and_synchronize():
        data = state.create_data()
        if not state.is_round_trip:
            return _run_operations(state, data)
        report = round_trip(state.source, data=data, env=state.env)
        tensors = []
        if state.beside != NONE:
            tensors.append(upload(data, state.beside, layout=state.source.layout, env=state.env))
        return ExplorerResult(state, report, tensors)


def _run_operations(state: ExplorerState, data: Array) -> ExplorerResult:
    tensor, source = _upload_with_border(state, data, state.source), None
    if state.is_tiled:
        source, tensor = tensor, tile(tensor, state.reps)
        data = np.tile(data, state.reps)

    wrong = None if state.fault == NONE else inject_fault(state, tensor.download())
    is_fault_on_host = wrong is not None and not _can_store(wrong, state.output)
    if wrong is not None and not is_fault_on_host:
        tensor = _upload_with_border(state, wrong, state.output)
    actual = wrong if is_fault_on_host else tensor
    options: dict[str, Any] = {"layout": state.output.layout, **state.get_tolerances()}
    report = validate(actual, data, **options)
    if wrong is not None and state.restricts_causes:
        diagnoser = functools.partial(diagnose, wrong, data, **options, **get_causes(state))
        report = dataclasses.replace(report, diagnoser=diagnoser)

    note = ""
    if wrong is None and state.fault != NONE:
        note = explain_no_effect(state)
    elif wrong is not None and report.passed:
        note = "The fault changes values, but every error is within the tolerance."
    elif wrong is not None and is_fault_on_host:
        note = (
            f"The faulty result is {wrong.dtype} {wrong.shape}, so it was compared on the host. "
            f"{state.output.storage} holds the expected values."
        )
    tensors = [tensor] if state.beside == NONE else [tensor, tensor.to(state.beside)]
    return ExplorerResult(state, report, tensors, source, wrong is not None, is_fault_on_host, note)


def get_causes(state: ExplorerState) -> dict[str, Any]:
    """Return the arguments that restrict `tl.diagnose` to the options of the menus."""
    causes = {}
    if "fault" in state.menus:
        causes["kinds"] = [kind for kind in state.menus["fault"] if kind != NONE]
    if "storage" in state.menus:
        causes["storages"] = list(state.menus["storage"])
    return causes


def _upload_with_border(state: ExplorerState, data: Array, descriptor: TensorDescriptor) -> Tensor:
    storage, layout, padding = descriptor.storage, descriptor.layout, descriptor.padding
    tensor = upload(data, storage, layout=layout, padding=padding, env=state.env)
    return fill_border(tensor, state.border) if any(padding) else tensor


def _can_store(wrong: Array, descriptor: TensorDescriptor) -> bool:
    is_widened = wrong.dtype.itemsize == 8 and descriptor.dtype.itemsize < 8  # No texture holds it.
    return wrong.shape == descriptor.shape and not is_widened
