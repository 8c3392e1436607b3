"""Stage 4: explain the mismatches that remain as overwritten values, or say where they lie."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..layout.dtypes import Array
from .chain import Link
from .faults.base import LossFault
from .faults.loss import (
    Batch,
    Box,
    LaneBroadcast,
    NonFinite,
    Region,
    TileBySlice,
    Unwritten,
    generate_channel_periods,
)
from .problem import read_values, sample_true
from .program import Program
from .residual import Residual

MIN_AGREEMENT = 0.97  # Of the elements that a fault overwrites. The rest may be outliers.
MAX_BOX_FRACTION = 0.6
MIN_BOX_DENSITY = 0.1  # Zeros of a ReLU match even inside a wrong box.


class Cover(NamedTuple):
    """A fault, the elements that it overwrites, and how many mismatches lie outside them."""

    link: Link
    mask: Array
    uncovered_count: int


class Mismatches:
    """The elements of a residual that `mask` marks."""

    def __init__(self, residual: Residual, mask: Array) -> None:
        self.residual, self.mask = residual, mask
        self.problem, self.info = residual.problem, residual.problem.info
        self.count = int(np.count_nonzero(mask))

    @cached_property
    def offsets(self) -> Array:
        return sample_true(self.mask)

    @cached_property
    def counts_by_axis(self) -> dict[str, Array]:
        return _count_by_axis(self.mask, self.info.layout)

    @cached_property
    def noise(self) -> float:
        """How far apart two values of actual can be, and still count as equal."""
        fit = self.residual.fit
        values = fit.actual[fit.is_informative]
        deviation = np.abs(values - np.median(values)).mean() if values.size else 0
        return float(min(self.residual.threshold / 2, 0.1) * deviation)

    @cached_property
    def filler(self) -> Any:
        """The one value that most of the mismatches hold, or None."""
        values = np.sort(self.residual.aligned.reshape(-1)[self.offsets])
        median = values[values.size // 2].item()
        if self._is_close(values, median).mean() <= 0.5:
            return None
        return median if abs(median) > self.noise or median != median else type(median)(0)

    def _is_close(self, values: Array, others: Any) -> Array:
        values = values.astype(np.float64)
        is_same = (values == others) | (np.isnan(values) & np.isnan(others))
        return is_same | (np.abs(values - others) <= self.noise)

    def find_covers(self) -> list[Cover]:
        """Return the named faults that explain the mismatches equally well, simplest first."""
        faults = filter(self.problem.allows, dict.fromkeys(self._generate_faults()))
        covers = [
            self._cover(Link(fault, self.info), fault.compute_mask(self.info))
            for fault in faults
            if self._fits(fault)
        ]
        if not any(cover.uncovered_count == 0 for cover in covers):
            covers += self._cover_memory_tail()
        limit = min(self.residual.max_outlier_count, (self.count - 1) // 2)
        limit = min([limit, *(cover.uncovered_count for cover in covers)])
        by_kind = {
            cover.link.fault.kind: cover
            for cover in reversed(covers)
            if cover.uncovered_count <= limit
        }
        return [cover for cover in covers if any(cover is each for each in by_kind.values())]

    def _cover(self, link: Link, mask: Array) -> Cover:
        return Cover(link, mask, int(np.count_nonzero(self.mask & ~mask)))

    def _generate_faults(self) -> Iterator[LossFault]:
        info, filler = self.info, self.filler
        # One odd value is not a sentinel: anything at all would pass for one.
        if filler is not None and self.count < 2 and filler != 0 and math.isfinite(filler):
            filler = None
        if "B" in info.axes and info.get_size("B") > 1:
            yield Batch()
            if filler is not None and (filler == 0 or info.size > info.get_size("B")):
                yield Batch(filler)
        if info.channel_count > 1:
            yield from map(TileBySlice, generate_channel_periods(self.problem.expected, info))
            yield from (LaneBroadcast(0), LaneBroadcast(1))
        if filler is None:
            return
        for axis, counts in self.counts_by_axis.items():
            for is_wrong in counts > 0, counts > counts.max() / 10:  # With and without outliers.
                if start := int(is_wrong.argmax()):
                    yield Unwritten(axis, start, filler)
        if start := self._find_flat_start(filler):
            yield Unwritten(None, start, filler)

    def _find_flat_start(self, filler: Any) -> int:
        """Return the first mismatch of the run of fillers that holds the bulk of the mismatches."""
        values = self.residual.aligned.reshape(-1)
        holders = self.offsets[self._is_close(values[self.offsets], filler)]
        inside = int(holders[holders.size // 50])
        window = np.arange(max(inside - values.size // 16 - 64, 0), inside)
        # An outlier is a mismatch, so only a correct value can end the run.
        ends = window[~self._is_close(values[window], filler) & ~self.mask.reshape(-1)[window]]
        start = int(ends[-1]) + 1 if ends.size else 0
        return start + int(self.mask.reshape(-1)[start:].argmax())

    def _fits(self, fault: LossFault) -> bool:
        """Whether `fault` covers the sampled mismatches, and actual holds what it would write."""

        def unravel(offsets: Array) -> dict[str, Array]:
            return dict(
                zip(self.info.axes, np.unravel_index(offsets, self.info.shape), strict=True)
            )

        def select(offsets: Array) -> Array:
            return offsets[fault.select(unravel(offsets), self.info)]

        covered = select(self.offsets)
        uncovered_count = (1 - covered.size / self.offsets.size) * self.count
        if not covered.size or uncovered_count > 2 * self.residual.max_outlier_count:
            return False
        offsets = np.concatenate([covered, select(self.problem.sample_offsets.reshape(-1)[:8192])])
        offsets = offsets[self.residual.is_present.reshape(-1)[offsets]]
        aligned = self.residual.aligned
        written = fault.compute_values(aligned, unravel(offsets), self.info)
        return bool(self._is_close(read_values(aligned, offsets), written).mean() >= MIN_AGREEMENT)

    def _cover_memory_tail(self) -> list[Cover]:
        """Try a constant end of actual's memory, which an index map scatters over the tensor."""
        chain, memory = self.residual.fit.chain, self.problem.decoded.reshape(-1)
        if not chain.index_faults or self.filler is None or not self.problem.allows(Unwritten()):
            return []
        is_filler = np.isnan(memory) if math.isnan(self.filler) else memory == self.filler
        start = memory.size - int(is_filler[::-1].argmin())
        is_filler[:start] = False
        mask = chain.undo_index_map(Program(memory.shape)).run(is_filler)
        link = Link(Unwritten(None, start, self.filler), self.info.flatten(memory.size))
        return [self._cover(link, mask)]

    def find_box_cover(self) -> Cover | None:
        """Return a box that holds all the mismatches but a few, and is mostly wrong."""
        for cutoff in 0, 0.2:
            box = self._find_box(
                {
                    axis: counts > cutoff * counts.max()
                    for axis, counts in self.counts_by_axis.items()
                }
            )
            if cutoff:  # Take back the indices that have few mismatches, but have them in the box.
                box = self._find_box(
                    {axis: self._count_within(box, axis) > 0 for axis in self.info.layout}
                )
            volume = math.prod(
                len(box.get(axis, range(size)))
                for axis, size in zip(self.info.layout, self.info.shape, strict=True)
            )
            if not box or not 1 < volume <= min(
                MAX_BOX_FRACTION * self.info.size, self.count / MIN_BOX_DENSITY
            ):
                continue
            is_constant = self.filler is not None and self._fits(Region(box, value=self.filler))
            region = Region(box, value=self.filler if is_constant else None)
            cover = self._cover(Link(region, self.info), region.compute_mask(self.info))
            if cover.uncovered_count <= min(self.residual.max_outlier_count, self.count // 4):
                return cover
        return None

    def _count_within(self, box: Box, axis: str) -> Array:
        """Count the mismatches along `axis` that lie inside `box` on the other axes."""
        mask = self.mask
        for other, selected in box.items():
            if other != axis:
                mask = mask.take(selected, self.info.find_axis(other))
        counts = _count_by_axis(mask, self.info.layout)[axis]
        # Away from the box, a single mismatch is an outlier.
        is_inside = np.isin(np.arange(counts.size), box.get(axis, range(counts.size)))
        return np.where(is_inside | (counts > 2), counts, 0)

    def _find_box(self, is_selected: dict[str, Array]) -> Box:
        box: Box = {}
        for axis, selected in is_selected.items():
            indices = np.flatnonzero(selected).tolist() or [0]
            span = range(indices[0], indices[-1] + 1)
            is_unordered = (
                self.info.axes[self.info.find_axis(axis)] in "BC" and len(self.info.shape) > 1
            )
            box[axis] = (
                tuple(indices) if is_unordered and len(indices) < min(len(span), 65) else span
            )
            if len(box[axis]) == selected.size:
                del box[axis]
        return box

    def list_indices(self) -> tuple[tuple[int, ...], ...]:
        return tuple(map(tuple, np.argwhere(self.mask).tolist()))

    def describe_non_finite(self) -> NonFinite:
        value = self.residual.aligned.reshape(-1)[self.offsets[0]].item()
        if self.count <= 8 and self.count < self.info.size:
            return NonFinite(indices=self.list_indices(), value=value, count=self.count)
        box = self._find_box({axis: counts > 0 for axis, counts in self.counts_by_axis.items()})
        first_axis = self.info.layout[int(np.argmax(self.info.shape))]
        whole: Box = {first_axis: range(self.info.get_size(first_axis))}
        return NonFinite(box or whole, value=value, count=self.count)


def _count_by_axis(mask: Array, layout: str) -> dict[str, Array]:
    """Count the true elements at each index of each axis."""
    counts = {}
    for axis in layout:  # Summing the leading axis away makes the later sums cheap.
        counts[axis] = mask.reshape(len(mask), -1).sum(1, dtype=np.int32)
        mask = mask.sum(0, dtype=np.int32) if len(mask) > 1 else mask[0]
    return counts
