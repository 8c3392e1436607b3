"""The shapes, dtypes and storages on which `Operation.check` runs a kernel."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..device.environment import Environment
from ..errors import Error, parse_integers
from ..layout.axes import AXES, Shape, to_canonical_axes
from ..layout.catalog import PLAIN
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from ..layout.storage import Storage
from ..validation.sample_data import EDGE_CASE_SHAPES, sample
from .call import CallBuilder, Descriptors, LayoutArgument, choose_storages
from .definition import expand_by_name
from .parameters import call_with_parameters, merge_parameters
from .request import KernelRequest

DEPTH_SHAPE = (2, 3, 2, 3, 5)  # BHWDC.


class Case(NamedTuple):
    request: KernelRequest
    parameter_data: bytes

    @property
    def inputs(self) -> Descriptors:
        return self.request.descriptors[: self.request.input_count]

    @property
    def outputs(self) -> Descriptors:
        return self.request.descriptors[self.request.input_count :]

    @property
    def first(self) -> TensorDescriptor:
        return self.request.descriptors[0]

    @property
    def subject(self) -> str:
        return f"{self.first.dtype} {self.first.shape} in {self.first.storage}"


class SkippedCase(NamedTuple):
    shape: Shape
    storage: str
    reason: str


@dataclass
class CaseList:
    cases: list[Case] = field(default_factory=list)  # Smallest first.
    skipped: list[SkippedCase] = field(default_factory=list)


@dataclass(frozen=True)
class CaseGenerator:
    """The arguments of `Operation.check` that select its cases."""

    builder: CallBuilder
    compute_reference: Callable[[Sequence[Array]], list[Array]]
    shapes: Any
    input_shapes: Mapping[str, Any] | None
    dtypes: Any
    storages: Any
    layout: LayoutArgument
    padding: Any
    precision: str | None
    parameters: Mapping[str, Any]
    env: Environment

    def list_cases(self) -> CaseList:
        result = CaseList()
        storage_entries = _list_entries("storages", self.storages)
        for dtype in _list_entries("dtypes", self.dtypes):
            for plain in self._generate_plain_tensors(dtype, result.skipped):
                for entry in storage_entries:
                    self._add_case(result, plain, entry)
        result.cases = sorted(dict.fromkeys(result.cases), key=lambda case: case.first.size)
        return result

    def _generate_plain_tensors(
        self, dtype: Any, skipped: list[SkippedCase]
    ) -> Iterator[Descriptors]:
        """Yield the inputs and outputs for each shape, as NumPy holds them."""
        for entry in self._list_shape_entries():
            yield self._describe_tensors(entry, dtype)
        if self.shapes is None and self.layout is None and self.builder.definition.inputs:
            if descriptors := self._describe_depth_case(dtype):
                yield descriptors
            else:
                reason = "the reference or `shape` is written for four axes"
                skipped.append(SkippedCase(DEPTH_SHAPE, "any storage", reason))

    def _list_shape_entries(self) -> list[Any]:
        if self.shapes is not None:
            entries = _list_entries("shapes", self.shapes)
            is_one_shape = all(isinstance(entry, int | np.integer) for entry in entries)
            return [entries] if is_one_shape else entries
        layout = self._expand("layout", self.layout, None)[:1]
        axes = to_canonical_axes(str(layout[0]).upper()) if layout and layout[0] else "BHWC"
        # The default shapes are BHWC. Give their sizes to the axes of the first input's layout.
        sizes = [dict(zip("BHWCD", (*shape, 2), strict=True)) for shape in EDGE_CASE_SHAPES]
        return list(dict.fromkeys(tuple(each.get(axis, 1) for axis in axes) for each in sizes))

    def _describe_tensors(self, shape_entry: Any, dtype: Any) -> Descriptors:
        definition = self.builder.definition
        inputs = tuple(
            TensorDescriptor(shape, input_dtype, PLAIN, layout, padding)
            for shape, input_dtype, layout, padding in zip(
                self._expand_shapes(shape_entry),
                self._expand("dtypes", dtype, "float32"),
                self._expand("layout", self.layout, None),
                self._expand("padding", self.padding, 0),
                strict=True,
            )
        )
        storages = [PLAIN] * len(definition.outputs)
        return inputs + self.builder.describe_outputs(inputs, storages, self.parameters)

    def _expand_shapes(self, entry: Any) -> list[Shape]:
        names = self.builder.definition.inputs
        if not isinstance(entry, Mapping) and np.iterable(entry) and any(map(np.iterable, entry)):
            if len(list(entry)) != len(names):
                raise Error(f"An entry of `shapes` needs one shape, or one for each of {names}.")
            entry = dict(zip(names, entry, strict=True))
        parameters = merge_parameters(self.builder.defaults, self.parameters)
        rules = self._expand("input_shapes", self.input_shapes, None)
        shapes: list[Shape] = []
        for shape, rule in zip(self._expand("shapes", entry, None), rules, strict=True):
            if callable(rule):
                shape = call_with_parameters(rule, shapes[:1] or [shape], parameters)
            elif rule is not None:
                shape = rule
            shapes.append(parse_integers("shapes", shape, minimum=1))
        return shapes

    def _describe_depth_case(self, dtype: Any) -> Descriptors | None:
        """Return a case with a D axis, if the reference treats each depth plane as a 4D tensor."""
        # The user's functions may be written for four axes, and fail in any way on five.
        with contextlib.suppress(Exception):
            descriptors = self._describe_tensors(DEPTH_SHAPE, dtype)
            inputs = descriptors[: len(self.builder.definition.inputs)]
            arrays = [sample(d.shape, d.dtype, "distinct", seed) for seed, d in enumerate(inputs)]
            results = self.compute_reference(arrays)
            if [each.shape for each in results] != [d.shape for d in descriptors[len(inputs) :]]:
                return None
            depth_axis = AXES.index("D")
            for depth in range(DEPTH_SHAPE[depth_axis]):
                planes = [a.take(depth, depth_axis) if a.ndim == 5 else a for a in arrays]
                for result, plane in zip(results, self.compute_reference(planes), strict=True):
                    np.testing.assert_allclose(result.take(depth, depth_axis), plane, rtol=1e-3)
            return descriptors
        return None

    def _add_case(self, result: CaseList, plain: Descriptors, entry: Any) -> None:
        storages = choose_storages(self.builder.definition, entry, [])
        descriptors = []
        for descriptor, storage in zip(plain, storages, strict=True):
            if problem := self._find_problem(descriptor, storage):
                result.skipped.append(SkippedCase(plain[0].shape, storage.name, problem))
                return
            descriptors.append(descriptor.stored_as(storage))
        request, data = self.builder.build_request((*descriptors,), self.precision, self.parameters)
        result.cases.append(Case(request, data))

    def _find_problem(self, descriptor: TensorDescriptor, storage: Storage) -> str | None:
        try:
            return self.env.problem(descriptor.stored_as(storage))
        except Error as error:
            return str(error).split(". ")[0].removesuffix(".")

    def _expand(self, argument: str, value: Any, default: Any) -> list[Any]:
        return expand_by_name(argument, value, self.builder.definition.inputs, default)


def _list_entries(argument: str, value: Any) -> list[Any]:
    """Return `value`, which is one entry or several, as a list."""
    is_one_entry = isinstance(value, str | Mapping | type) or not np.iterable(value)
    entries = [value] if is_one_entry else list(value)
    if not entries:
        raise Error(f"`{argument}` is empty, so there is nothing to check.")
    return entries
