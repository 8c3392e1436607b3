"""Two tensors under one tolerance. It owns snapshots of both, so its results never change."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..layout.axes import Shape, to_canonical_axes
from ..layout.chunking import Chunk, map_in_parallel, split_into_chunks
from ..layout.dtypes import Array
from ..layout.stored_tensor import StoredTensor, copy_read_only, remove_broadcasting
from .mismatch import Mismatch
from .statistics import (
    DECADES,
    PARTIAL_DTYPE,
    ComparisonStatistics,
    measure_part,
    merge_partials,
)
from .tolerance import Tolerance

Index = tuple[Array, ...]

CHUNK_SIZE = 1 << 17
READ_BATCH_SIZE = 1024


@dataclass(frozen=True, eq=False)
class Comparison:
    """The mismatch count of two tensors of one shape. Everything else is computed on first use."""

    actual_source: Array | StoredTensor
    expected_source: Array | StoredTensor
    layout: str  # Empty for more than five axes.
    tolerance: Tolerance
    selection: Array | None  # True where values are compared; None for everywhere.
    mismatch_count: int = 0

    @property
    def shape(self) -> Shape:
        return self.actual_source.shape

    @property
    def axes(self) -> str:
        return to_canonical_axes(self.layout)

    @cached_property
    def actual(self) -> Array:
        return _make_read_only(np.asarray(self.actual_source))

    @cached_property
    def expected(self) -> Array:
        return _make_read_only(np.asarray(self.expected_source))

    @cached_property
    def compared_count(self) -> int:
        size = math.prod(self.shape)
        if self.selection is None or not size:
            return size
        distinct_part = remove_broadcasting(self.selection)
        return int(np.count_nonzero(distinct_part)) * (size // distinct_part.size)

    def is_selected(self, index: Index) -> Array:
        """Return whether the elements at `index`, one array for each axis, are compared."""
        return np.broadcast_to(True if self.selection is None else self.selection, self.shape)[
            index
        ]

    def read_values(self, index: Index) -> tuple[Array, Array]:
        """Return the actual and the expected values at `index`."""
        return self.actual[index], self.expected[index]

    @cached_property
    def mismatch_mask(self) -> Array:
        """A boolean array of the tensor's shape that is true at each mismatch."""
        if not self.mismatch_count:
            return np.broadcast_to(False, self.shape)
        return _make_read_only(self._compute_mismatch_mask())

    def iterate_mismatches(self) -> Iterator[Mismatch]:
        """Yield every mismatch in C order."""
        if not self.mismatch_count:
            return
        flat_mask = self.mismatch_mask.reshape(-1)
        for start in range(0, flat_mask.size, CHUNK_SIZE):
            flat_indices = start + np.flatnonzero(flat_mask[start : start + CHUNK_SIZE])
            for first in range(0, flat_indices.size, READ_BATCH_SIZE):
                index = np.unravel_index(flat_indices[first : first + READ_BATCH_SIZE], self.shape)
                indices = map(tuple, np.transpose(index).tolist())
                yield from map(Mismatch, indices, *self.read_values(index))

    @cached_property
    def statistics(self) -> ComparisonStatistics:
        partials, histogram = self._measure_parts()
        return merge_partials(partials, histogram, self.shape, self.compared_count)

    def count_mismatches(self) -> int:
        """Count the mismatches in the sources as they are now."""
        chunks = split_into_chunks(self.shape, CHUNK_SIZE)
        return sum(map_in_parallel(lambda c: int(np.count_nonzero(self._compare_chunk(c))), chunks))

    def _compare_chunk(self, chunk: Chunk) -> Array:
        is_mismatch = self.tolerance.find_mismatches(self.actual[chunk], self.expected[chunk])
        return is_mismatch if self.selection is None else is_mismatch & self.selection[chunk]

    def _compute_mismatch_mask(self) -> Array:
        mask = np.empty(self.shape, bool)

        def fill_chunk(chunk: Chunk) -> None:
            mask[chunk] = self._compare_chunk(chunk)

        map_in_parallel(fill_chunk, split_into_chunks(self.shape, CHUNK_SIZE))
        return mask

    def _measure_parts(self) -> tuple[Array, Array]:
        def measure_chunk(chunk: Chunk) -> tuple[Array, Array]:
            arrays = [whole[chunk].reshape(-1) for whole in (self.actual, self.expected, mask)]
            offsets = np.arange(arrays[0].size)
            if self.selection is not None:
                offsets = np.flatnonzero(self.selection[chunk])
                arrays = [array[offsets] for array in arrays]
            partial, histogram = measure_part(arrays[0], arrays[1], arrays[2], self.tolerance)
            if offsets.size:
                chunk_start = np.ravel_multi_index([part.start for part in chunk], self.shape)
                partial["worst_flat_index"] = chunk_start + offsets[partial["worst_flat_index"]]
            return partial, histogram

        mask = self.mismatch_mask
        results = map_in_parallel(measure_chunk, split_into_chunks(self.shape, CHUNK_SIZE // 4))
        partials = np.array([partial for partial, _ in results], PARTIAL_DTYPE)
        return partials, sum((counts for _, counts in results), np.zeros(2 * len(DECADES), int))


class ComparableTensor(StoredTensor):
    """A tensor that can be compared where it is stored."""

    @abstractmethod
    def compare_in_place(self, comparison: Comparison) -> Comparison | None:
        """Return `comparison` with its mismatch count, or None if the host must count."""


def compare(
    actual: Array | StoredTensor,
    expected: Array | StoredTensor,
    layout: str,
    tolerance: Tolerance,
    selection: Array | None,
) -> Comparison:
    """Compare arrays, which are copied, or snapshots of stored tensors."""
    if isinstance(actual, ComparableTensor):
        request = Comparison(actual, expected, layout, tolerance, selection)
        if counted := actual.compare_in_place(request):
            return counted
    comparison = Comparison(np.asarray(actual), np.asarray(expected), layout, tolerance, selection)
    mismatch_count = comparison.count_mismatches()
    is_download = isinstance(actual, StoredTensor)
    actual_copy = comparison.actual if is_download else copy_read_only(comparison.actual)
    is_equal = not mismatch_count and tolerance.is_exact and selection is None
    if is_equal and actual.dtype == expected.dtype:
        expected_copy = actual_copy
    else:
        expected_copy = copy_read_only(comparison.expected)
    return replace(
        comparison,
        actual_source=actual_copy,
        expected_source=expected_copy,
        mismatch_count=mismatch_count,
    )


def _make_read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
