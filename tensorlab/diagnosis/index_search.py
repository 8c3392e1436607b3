"""Stage 2, second half: find the index maps under which actual correlates with expected.

An index map is a transform of the tensor (a flip, a shift), followed by a memory map. The two
meet in the middle: expected is read through each transform and actual through each memory map,
so that one matrix product scores all the pairs.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..layout.dtypes import Array
from .chain import Chain
from .correlation import convert_to_bits, find_high_variance_channels, score_channels, score_rows
from .faults.base import IndexFault
from .faults.extent import Size
from .faults.geometry import MAX_COLOUR_COUNT, Flip, Rotation, Shift
from .faults.memory import Stride
from .memory_search import MemoryMap
from .problem import Problem, read_values, sample_pixels
from .scoring import MIN_PIXEL_COUNT
from .tensor_info import TensorInfo

Transform = tuple[Flip | Rotation | Shift, ...]

PIXEL_COUNT = 96
CHANNEL_COUNT = 8
MAX_MATCHED_CHANNEL_COUNT = 128
MAX_SHIFT = 512
SHORTLIST_LENGTH = 3


class Match(NamedTuple):
    bits: float
    transform: Transform
    memory_maps: list[MemoryMap]  # All of them read the same offsets.


class Screen:
    """A small sample of the tensor in the middle, whose shape a rotation may have changed."""

    def __init__(self, problem: Problem, middle: TensorInfo) -> None:
        self.problem, self.middle = problem, middle
        pixels = sample_pixels(middle, PIXEL_COUNT)
        values = read_values(problem.expected, pixels)
        if middle.channel_count == problem.info.channel_count:
            values = problem.expected_sample
        count = max(CHANNEL_COUNT, PIXEL_COUNT * CHANNEL_COUNT // len(pixels))
        channels = find_high_variance_channels(values, count)
        self.offsets = pixels.T[channels]
        # About what the best of many unrelated pairs scores. Small samples are left to `verify`.
        self.chance_bits = self.offsets.size / 16 - 16
        others = np.arange(min(middle.channel_count, MAX_MATCHED_CHANNEL_COUNT))
        self.all_channel_offsets = pixels.T[np.union1d(channels, others)]

    def read_expected(self, transform: Transform, offsets: Array) -> Array:
        inverse = tuple(map(_invert, reversed(transform)))
        sources = Chain(self.middle, index_faults=inverse).locate(offsets)
        return read_values(self.problem.expected, sources)

    def read_actual(self, offsets: Array) -> Array:
        return self.problem.hide_fillers(read_values(self.problem.decoded, offsets))

    def locate(self, memory_map: MemoryMap) -> Array:
        offsets = Chain(self.middle, index_faults=memory_map).locate(self.offsets)
        return np.where(offsets < self.problem.decoded.size, offsets, -1)

    def find_matches(
        self, memory_maps: Iterable[MemoryMap], transforms: list[Transform]
    ) -> list[Match]:
        """Return the best pairs by each measure."""
        groups: dict[bytes, list[MemoryMap]] = {}
        for memory_map in dict.fromkeys(memory_maps):
            if self.problem.allows(*memory_map):
                groups.setdefault(self.locate(memory_map).tobytes(), []).append(memory_map)
        if not groups or not transforms:
            return []
        offsets = np.frombuffer(b"".join(groups), np.int64).reshape(-1, *self.offsets.shape)
        actual = self.read_actual(offsets)
        expected = np.array([self.read_expected(each, self.offsets) for each in transforms])
        scores = [score_rows(actual.reshape(len(actual), -1), expected.reshape(len(expected), -1))]
        if self.offsets.shape[1] >= MIN_PIXEL_COUNT and len(self.offsets) > 1:
            near = itertools.takewhile(_is_near, transforms)
            expected = np.array(
                [self.read_expected(each, self.all_channel_offsets) for each in near]
            )
            scores.append(score_channels(actual, expected))

        members, matches = list(groups.values()), []
        charges = [4 * min(map(len, group)) for group in members]
        for bits in scores:
            bits = bits - np.add.outer(
                charges, [4 * len(each) for each in transforms[: bits.shape[1]]]
            )
            best_transforms, best_bits = bits.argmax(1), bits.max(1)
            for row in np.argsort(-best_bits, kind="stable")[:SHORTLIST_LENGTH]:
                match = Match(best_bits[row], transforms[best_transforms[row]], members[row])
                if match.bits >= max(0.6 * best_bits.max() - 8, self.chance_bits):
                    matches += [match, match._replace(transform=transforms[0])]
        return matches

    def is_perfect(self, match: Match) -> bool:
        """Whether `match` has one fault and fits every value, so that no other could beat it."""
        fault_count = len(match.transform) + min(map(len, match.memory_maps))
        return (
            fault_count == 1
            and match.bits >= 0.995 * convert_to_bits(np.ones(1), self.offsets.size).item() - 4
        )

    def add_best_shift(self, match: Match) -> Match | None:
        """Return `match` with one more shift, of any length, if that improves it."""
        actual = self.read_actual(self.locate(match.memory_maps[0])).reshape(1, -1)
        unshifted = self.read_expected(match.transform, self.offsets).reshape(1, -1)
        best_bits, best = score_rows(actual, unshifted).item() + 8, None
        for axis, size in zip(self.middle.layout, self.middle.shape, strict=True):
            reach = min(size - 1, MAX_SHIFT)
            if not reach:
                continue
            others = tuple(
                each
                for each in match.transform
                if not (isinstance(each, Shift) and each.axis == axis)
            )
            distances = np.array([sign * by for by in range(1, reach + 1) for sign in (1, -1)])
            sources = self.middle.compute_index(axis, self.offsets) - distances[:, None, None]
            offsets = self.offsets - distances[:, None, None] * self.middle.get_step(axis)
            offsets[(sources < 0) | (sources >= size)] = -1
            bits = score_rows(
                actual, self.read_expected(others, offsets).reshape(len(offsets), -1)
            )[0]
            if bits.max() > best_bits:
                shift = Shift(axis, int(distances[bits.argmax()]), None)
                best_bits, best = bits.max(), Match(bits.max(), (*others, shift), match.memory_maps)
        return best


def list_transforms(problem: Problem) -> list[Transform]:
    """Return the transforms that keep the shape, with those that `_is_near` accepts first."""
    info = problem.info
    transforms: list[Transform] = [()]
    for axis, canonical, size in zip(info.layout, info.axes, info.shape, strict=True):
        if size > (MAX_COLOUR_COUNT if canonical == "C" else 1):
            transforms.append((Flip(axis),))
    axes = info.image_axes or info.layout[-2:-1]
    if info.image_axes and min(map(info.get_size, axes)) > 1:
        transforms.append((Rotation(180),))
    steps = [
        [
            Shift(axis, sign * by, None)
            for by in range(1, min(info.get_size(axis), 9))
            for sign in (1, -1)
        ]
        for axis in axes
    ]
    transforms += [(shift,) for shifts in steps for shift in shifts]
    if len(steps) == 2:
        transforms += itertools.product(steps[0][:4], steps[1][:4])
        for axis, shift in itertools.product(axes, steps[0][:4] + steps[1][:4]):
            transforms.append((Flip(axis), shift))
    allowed = [transform for transform in transforms if problem.allows(*transform)]
    return sorted(allowed, key=lambda transform: not _is_near(transform))


def _is_near(transform: Transform) -> bool:
    """Whether `transform` is common enough to be tried with every order of the channels."""
    return len(transform) < 2 and all(abs(getattr(fault, "by", 0)) <= 4 for fault in transform)


def _invert(fault: Flip | Rotation | Shift) -> IndexFault:
    if isinstance(fault, Shift):
        return replace(fault, by=-fault.by)
    return Rotation(360 - fault.degrees) if isinstance(fault, Rotation) else fault


def generate_chains(problem: Problem, match: Match) -> Iterator[Chain]:
    """Yield the chains of a match, with the fill of each shift determined."""
    for memory_map in match.memory_maps:
        chain = problem.create_chain(*match.transform, *memory_map)
        shifts = [(n, fault) for n, fault in enumerate(match.transform) if isinstance(fault, Shift)]
        filled, wrapped = list(chain.index_faults), list(chain.index_faults)
        for position, shift in shifts:
            size = chain.index_infos[position].get_size(shift.axis)
            shortest = (shift.by + (size - 1) // 2) % size - (size - 1) // 2
            filled[position] = replace(shift, fill=_find_fill(problem, chain, position, shift))
            wrapped[position] = replace(shift, by=shortest, fill="wrap")
        for faults in dict.fromkeys([tuple(filled), tuple(wrapped)]):
            yield add_size_fault(problem, problem.create_chain(*faults))


def _find_fill(problem: Problem, chain: Chain, position: int, shift: Shift) -> str | None:
    info = chain.index_infos[position]
    size, step = info.get_size(shift.axis), info.get_step(shift.axis)
    offsets = np.random.default_rng(0).integers(info.size, size=256)
    index = info.compute_index(shift.axis, offsets)
    edge_index = shift.by if shift.by > 0 else size - 1 + shift.by
    gap_index = edge_index - np.sign(shift.by) * (1 + index % abs(shift.by))
    later = Chain(info, index_faults=chain.index_faults[position + 1 :])
    anywhere, gap, edge = (
        read_values(problem.decoded, later.locate(offsets + (target - index) * step))
        for target in (index, gap_index, edge_index)
    )
    is_valid = np.isfinite(anywhere + gap + edge)
    if not is_valid.any():
        return None
    noise = 0.02 * np.abs(anywhere[is_valid] - np.median(anywhere[is_valid])).mean()
    for fill, values in ("zero", 0), ("edge", edge):
        if np.mean(np.abs(gap - values)[is_valid] <= noise) > 0.97:
            return fill
    return None


def add_size_fault(problem: Problem, chain: Chain) -> Chain:
    """Append a `Size`, unless the index map or the reader's buffer explains the size of actual."""
    count, output_count = problem.decoded.size, chain.index_infos[-1].size
    if count == output_count or problem.actual.size in (output_count, problem.info.size):
        return chain
    if chain.index_faults and isinstance(last := chain.index_faults[-1], Stride):
        gap = (last.stride or 0) - last.get_correct_stride(chain.index_infos[-2])
        if count == output_count - gap:
            return chain
    return replace(chain, index_faults=(*chain.index_faults, Size((count,))))
