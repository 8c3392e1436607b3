"""Estimate a pitch or an offset: correlate a few probe values with the data, at every distance."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..layout.dtypes import Array
from .correlation import clip_outliers, find_high_variance_channels, standardize
from .faults.base import IndexFault
from .faults.extent import Offset
from .faults.geometry import Flip, Shift
from .faults.memory import Layout, Stride, compute_plain_offsets, get_descriptor
from .memory_search import MemoryMap, generate_arrangements, generate_strides
from .problem import Problem, read_values, sample_pixels

PROBE_COUNT = 48
PEAK_COUNT = 3
MIN_CORRELATION = 0.55
MAX_DISTANCE = 32768  # From the correct pitch or offset, in a plain array.
MAX_STORAGE_DISTANCE = 256  # The same in a storage, of which there are many to scan.
MAX_TEMPLATE_COUNT = 192
MAX_EXHAUSTIVE_SIZE = 2048
CHUNK_SIZE = 2048

Reader = Callable[[Array], Array]


def scan_plain_memory(problem: Problem) -> Iterator[MemoryMap]:
    """Yield the likeliest offsets and pitches of a plain array."""
    yield from _scan_offsets(problem, (), MAX_DISTANCE)
    for fault in generate_strides(problem, problem.info):
        if not fault.written:
            reach = np.clip(3 * fault.get_correct_stride(problem.info), 4096, MAX_DISTANCE)
            yield from _scan_pitches(problem, fault, int(reach))


def scan_storages(problem: Problem) -> Iterator[MemoryMap]:
    """Yield the likeliest offsets and pitches of each storage and axis order, and both at once."""
    for arrangement in generate_arrangements(problem, problem.info):
        yield from _scan_offsets(problem, (arrangement,), MAX_STORAGE_DISTANCE)
    for fault in generate_strides(problem, problem.info):
        if not fault.written:
            yield from _scan_pitch_and_offset(problem, fault)
        else:
            yield from _scan_pitches(problem, fault, MAX_STORAGE_DISTANCE)
            if problem.decoded.size == problem.info.size:
                unpacked = replace(fault, read=fault.written)
                yield from _scan_pitches(problem, unpacked, MAX_STORAGE_DISTANCE)


def _scan_offsets(
    problem: Problem, faults: tuple[IndexFault, ...], reach: int
) -> Iterator[MemoryMap]:
    if not problem.allows(Offset(), *faults):
        return
    probes = _list_probes(problem)[:PROBE_COUNT]
    starts = problem.create_chain(*faults).locate(probes)
    distances = np.arange(
        -min(reach, problem.info.size - 1), min(reach, problem.decoded.size - 1) + 1
    )
    read = partial(_read_clipped, problem.decoded)
    for by in _find_peaks(
        _read_templates(problem, probes), read, starts, np.ones_like(starts), distances
    ):
        if by:
            yield *faults, Offset(by)
            if problem.decoded.size == problem.info.size and not faults:
                yield (Offset(by, "wrap"),)


def _scan_pitches(problem: Problem, fault: Stride, reach: int) -> Iterator[MemoryMap]:
    if not problem.allows(fault):
        return
    info, correct = problem.info, fault.get_correct_stride(problem.info)
    probes = _list_probes(problem)
    rows, columns = np.divmod(
        Layout(fault.written, None, fault.itemsize).locate(probes, info), correct
    )
    # Row 0 is the same at any pitch, and the last rows may lie past the end of the memory.
    early = np.argsort(np.where(rows == 0, rows.max() + 1, rows), kind="stable")
    chosen = early[: max(PROBE_COUNT, early.size // 4)]
    chosen = np.sort(chosen)[:PROBE_COUNT]
    probes, rows, columns = probes[chosen], rows[chosen], columns[chosen]
    pitches = np.arange(max(correct - reach, 1), min(correct + reach, problem.decoded.size) + 1)

    if info.size <= MAX_EXHAUSTIVE_SIZE and not fault.written:  # Too few probes would be inside.
        for pitch in pitches[np.abs(pitches - correct) <= 48].tolist():
            if pitch > correct:
                yield (replace(fault, stride=pitch),)
            if pitch != correct and problem.decoded.size == info.size:
                yield (replace(fault, stride=pitch, by="reader"),)

    read_actual = _create_reader(problem, problem.decoded, fault.read)
    templates = _read_templates(problem, probes, any_channel=not fault.written)
    for pitch in _find_peaks(templates, read_actual, columns, rows, pitches[pitches > correct]):
        yield (replace(fault, stride=pitch),)
    if fault.read == fault.written and problem.decoded.size == info.size:
        # The reader's pitch is the same search, with the two arrays exchanged.
        read_expected = _create_reader(problem, problem.expected, fault.written)
        templates = read_values(problem.decoded, probes[None])
        for pitch in _find_peaks(
            templates, read_expected, columns, rows, pitches[pitches != correct]
        ):
            yield (replace(fault, stride=pitch, by="reader"),)


def _scan_pitch_and_offset(problem: Problem, fault: Stride) -> Iterator[MemoryMap]:
    """Find two neighbouring rows, as in a bitmap with a header: they give pitch and offset."""
    info, correct = problem.info, fault.get_correct_stride(problem.info)
    row = fault.count_rows(info) // 4
    if not problem.allows(fault, Offset()) or correct < PROBE_COUNT / 2 or info.size < 3 * correct:
        return
    columns = np.random.default_rng(0).choice(correct, min(correct, PROBE_COUNT), replace=False)
    read = partial(_read_clipped, problem.decoded)

    def find_row(row: int, distances: Array) -> list[int]:
        probes = row * correct + columns
        return _find_peaks(
            _read_templates(problem, probes), read, probes, np.ones_like(probes), distances
        )

    reach = min(MAX_DISTANCE, problem.decoded.size)
    for first in find_row(row, np.arange(-min(reach, row * correct), reach)):
        for second in find_row(row + 1, first + np.arange(1, min(correct, 4096))):
            gap = second - first
            if (offset := first - row * gap) and abs(offset) < info.size / 2:
                yield replace(fault, stride=correct + gap), Offset(offset)


def _list_probes(problem: Problem) -> Array:
    """Return offsets in one high-variance channel, since each channel may have its own scale."""
    offsets, values = problem.sample_offsets[:1024], problem.expected_sample[:1024]
    channel_count = -(-4 * PROBE_COUNT // len(offsets))
    if channel_count == 1 and problem.info.channel_count * len(offsets) < problem.info.size:
        offsets = sample_pixels(problem.info, 1024)
    return offsets[:, find_high_variance_channels(values, channel_count)].reshape(-1)


def _read_templates(problem: Problem, probes: Array, any_channel: bool = False) -> Array:
    """Return expected's values at `probes`: as they are, mirrored, and in other channels."""
    info = problem.info
    sources = [probes]
    for axis in info.image_axes:
        sources += [Flip(axis).locate(offsets, info) for offsets in sources]
    if "C" in info.axes:
        sources += [Flip("C").locate(offsets, info) for offsets in sources]
    if any_channel and info.channel_count > 2:
        distances = range(1, min(info.channel_count, MAX_TEMPLATE_COUNT))
        sources += [Shift("C", by, "wrap").locate(probes, info) for by in distances]
    return read_values(problem.expected, np.array(sources))


def _read_clipped(array: Array, offsets: Array) -> Array:
    return array.reshape(-1).take(offsets, mode="clip")


def _create_reader(problem: Problem, array: Array, storage: str | None) -> Reader:
    """Return a function that reads `array` as if it were packed in `storage`."""
    if not storage:
        return partial(_read_clipped, array)
    descriptor = get_descriptor(problem.info, storage, problem.decoded.itemsize)
    return lambda offsets: _read_clipped(
        array, compute_plain_offsets(descriptor, offsets, problem.info)
    )


def _find_peaks(
    templates: Array, read: Reader, starts: Array, steps: Array, distances: Array
) -> list[int]:
    """Return the distances at which `read(starts + steps * distance)` is most like a template."""
    if not distances.size:
        return []
    weights = standardize(templates)
    scores = []
    # Outliers, NaN and sentinels would dominate a correlation of so few values.
    typical = clip_outliers(
        read(starts + np.arange(-8, 8)[:, None] * 61).astype(np.float64).reshape(-1)
    )
    if np.isnan(typical).all():
        return []
    low, high = np.float32(np.fmin.reduce(typical)), np.float32(np.fmax.reduce(typical))
    low, high = low - (high - low) / 2, high + (high - low) / 2
    for first in range(0, distances.size, CHUNK_SIZE):
        offsets = starts[:, None] + steps[:, None] * distances[first : first + CHUNK_SIZE]
        values = np.fmin(np.fmax(read(offsets), low, dtype=np.float32, casting="unsafe"), high)
        values -= values.mean(0)
        norms = np.sqrt(np.einsum("ij,ij->j", values, values))
        scores.append(np.abs(weights @ values).max(0) / norms)
    correlations = np.nan_to_num(np.concatenate(scores), posinf=0)
    # Between equal peaks, as on a ramp, prefer the middle of the range.
    correlations -= 1e-5 * np.log1p(np.abs(distances - np.abs(distances).min()))
    peaks = np.argpartition(-correlations, min(PEAK_COUNT, distances.size - 1))[:PEAK_COUNT]
    return [int(distances[peak]) for peak in peaks if correlations[peak] > MIN_CORRELATION]
