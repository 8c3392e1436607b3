"""The panels that explain a descriptor, tensor, array, report or finding."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..diagnosis.finding import Finding
from ..layout.catalog import PLAIN
from ..layout.descriptor import MAX_SCALAR_COUNT, TensorDescriptor
from ..layout.dtypes import Array
from ..layout.stored_tensor import StoredTensor, as_stored_tensor
from ..validation.report import Report
from ..validation.validate import validate
from .mismatches import Mismatches
from .panels import Panel

UNTITLED = "tensor"


@dataclass
class PanelList:
    """Collects panels. A tensor gets one logical panel, however many storages hold it."""

    panels: list[Panel] = field(default_factory=list)
    # The values behind each logical panel that a later tensor may repeat; None for a descriptor.
    _contents: dict[Panel, Array | StoredTensor | None] = field(default_factory=dict)

    def add_tensor(self, title: str, data: object, layout: str | None = None) -> None:
        """Add a descriptor, a stored tensor or an array with the axes `layout`."""
        tensor = None
        if isinstance(data, TensorDescriptor):
            descriptor = data
        else:
            tensor = as_stored_tensor(data, layout).snapshot()
            descriptor = tensor.descriptor
        read_values = None if tensor is None else tensor.read_offsets
        logical = Panel(title or UNTITLED, descriptor, read_values, value_name=title)
        is_stored = descriptor.storage_spec != PLAIN
        twin = self._find_twin(descriptor, tensor) if is_stored and not title else None
        if twin is None:
            logical = self._add_logical(logical, tensor)
        elif any(descriptor.padding) and twin.mismatches is None:
            logical = self._replace_panel(twin, descriptor=descriptor, read_values=read_values)
        else:
            logical = twin
        if is_stored:
            self._add_storage(logical, descriptor, tensor, title)

    def _replace_panel(self, panel: Panel, **changes: Any) -> Panel:
        replacement = replace(panel, **changes)
        self.panels[self.panels.index(panel)] = replacement
        self._contents[replacement] = self._contents.pop(panel)
        return replacement

    def _add_logical(self, panel: Panel, contents: Array | StoredTensor | None) -> Panel:
        names = [other.get_value_name() for other in self.panels]
        if panel.get_value_name() in names:
            panel = replace(panel, value_name=f"{panel.get_value_name()} {len(self._contents) + 1}")
        self.panels.append(panel)
        self._contents[panel] = contents
        return panel

    def _add_storage(
        self, logical: Panel, descriptor: TensorDescriptor, tensor: StoredTensor | None, title: str
    ) -> None:
        storage = replace(
            logical,
            title=f"{title} in {descriptor.storage}" if title else descriptor.storage,
            descriptor=descriptor,
            read_values=None if tensor is None else tensor.read_offsets,
            is_storage=True,
        )
        self.panels.append(storage)

    def _find_twin(self, descriptor: TensorDescriptor, tensor: StoredTensor | None) -> Panel | None:
        for panel, contents in reversed(self._contents.items()):
            if panel.descriptor.plain != descriptor.plain or (contents is None) != (tensor is None):
                continue
            if tensor is None or validate(tensor, contents).passed:
                return panel
        return None

    def add_report(self, report: Report, shown_descriptors: Collection[TensorDescriptor]) -> None:
        """Add a report. Its storage is left out if it is among `shown_descriptors`."""
        for name, data in report.inputs.items():
            if _is_drawable(data):
                self.add_tensor(f"input {name}", data)
        if report.unmatched_pair and all(map(_is_drawable, report.unmatched_pair)):
            self._add_pair(*report.unmatched_pair)
        comparison = report.comparison
        if comparison is None or not _is_drawable(comparison.actual_source):
            return
        descriptor = report.memory_descriptor or TensorDescriptor(
            comparison.shape or 1, comparison.actual_source.dtype, PLAIN, comparison.layout or None
        )
        mismatches = Mismatches(comparison, descriptor)
        actual = Panel(
            "actual",
            descriptor,
            mismatches.read_actual,
            mismatches.is_raw_memory,
            mismatches=mismatches,
        )
        contents = None if report.memory_descriptor else comparison.actual_source
        if report.mismatches or report.max_abs_error:
            expected = replace(actual, title="expected", value_name="expected", role="expected")
            if not report.memory_descriptor:
                dtype = comparison.expected_source.dtype
                expected = replace(expected, descriptor=descriptor.replace(dtype=dtype))
            self.panels.append(replace(expected, read_values=mismatches.read_expected))
            actual = self._add_logical(replace(actual, value_name="actual"), contents)
            if not report.memory_descriptor:
                error = replace(actual, title="error", value_name="error", role="error")
                self.panels.append(replace(error, read_values=mismatches.read_errors))
        else:
            actual = self._add_logical(replace(actual, title=UNTITLED), contents)
        if report.memory_descriptor:
            del self._contents[actual]
        elif report.descriptor and report.descriptor.storage_spec != PLAIN:
            is_shown_later = report.descriptor in shown_descriptors
            if not is_shown_later:
                self._add_storage(actual, report.descriptor, report.tensor, "")

    def _add_pair(self, actual: Array, expected: Array, layout: str | None = None) -> Array:
        """Add arrays that may differ in shape, and return `actual` as it is drawn."""
        title = "actual"
        if actual.shape != expected.shape and actual.ndim == 1 and actual.size >= expected.size:
            title = "actual, read in that shape"
            actual = actual[: expected.size].reshape(expected.shape)
        self.add_tensor("expected", expected, layout)
        self._replace_panel(self.panels[-1], role="expected")
        self.add_tensor(title, actual, layout if actual.ndim == expected.ndim else None)
        return actual

    def add_finding(self, finding: Finding) -> None:
        """Add the expected values, and the actual ones before and after the repair."""
        expected, layout = finding.expected, finding.layout
        if not _is_drawable(finding.actual):
            return
        actual = self._add_pair(finding.actual, expected, layout)
        if actual.shape == expected.shape:
            self._mark_mismatches(actual, finding, expected.size)
        repaired = finding.repair(finding.actual)
        self.add_tensor("repaired", repaired, layout)
        # More mismatches than the finding counts are noise, which would hide the repair.
        self._mark_mismatches(repaired, finding, finding.missing_count + finding.mismatch_count)

    def _mark_mismatches(self, array: Array, finding: Finding, max_count: int) -> None:
        """Compare the last panel's `array` with the expected values."""
        atol, rtol = finding.tolerance.atol, finding.tolerance.rtol
        report = validate(array, finding.expected, atol=atol, rtol=rtol, layout=finding.layout)
        if report.comparison and report.mismatches <= max_count:
            mismatches = Mismatches(report.comparison, self.panels[-1].descriptor)
            self._replace_panel(self.panels[-1], mismatches=mismatches)


def _is_drawable(data: Any) -> bool:
    shape = data.shape if isinstance(data, StoredTensor) else np.shape(data)
    return len(shape) <= 5 and 0 < math.prod(shape) <= MAX_SCALAR_COUNT
