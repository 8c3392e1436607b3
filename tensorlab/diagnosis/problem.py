"""The pair of arrays under diagnosis, and the sample on which chains are compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..comparison.tolerance import Tolerance
from ..errors import Error
from ..layout.dtypes import Array, as_array, parse_dtype
from .chain import Chain
from .faults.base import DecodingFault, Fault, IndexFault
from .program import Program
from .tensor_info import TensorInfo

MAX_VALUE_COUNT = 2**28
MIN_SAMPLE_SIZE = 8192
MAX_SAMPLE_SIZE = 1 << 17
SAMPLE_PIXEL_COUNT = 384  # Enough to tell sparse channels apart.


@dataclass(frozen=True, eq=False)
class Problem:
    """One reading of actual's bytes, against expected with one layout."""

    actual: Array
    expected: Array
    info: TensorInfo
    tolerance: Tolerance
    kinds: frozenset[str]
    storages: list[str]
    decoding: DecodingFault | None = None

    @cached_property
    def decoded(self) -> Array:
        """The values of actual, with its shape if the decoding keeps their count."""
        if not self.decoding:
            return self.actual
        program = Program(self.actual.shape)
        self.decoding.undo(program, self.info)
        return program.run(self.actual)

    @cached_property
    def sample_offsets(self) -> Array:
        """Flat offsets in expected, as a (pixel, channel) matrix with every channel."""
        channel_count = self.info.channel_count
        size = np.clip(SAMPLE_PIXEL_COUNT * channel_count, MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE)
        return sample_pixels(self.info, max(int(size) // channel_count, 1))

    @cached_property
    def expected_sample(self) -> Array:
        return read_values(self.expected, self.sample_offsets)

    @cached_property
    def decoded_sample(self) -> Array:
        offsets = np.random.default_rng(0).integers(self.decoded.size, size=2048)
        return read_values(self.decoded, offsets)

    @cached_property
    def nonzero_count(self) -> int:
        return int(np.count_nonzero(self.decoded != 0))

    @cached_property
    def fillers(self) -> list[float]:
        """The values that are common in actual and not in expected: padding, or a sentinel."""
        values, counts = np.unique(self.decoded_sample, return_counts=True)
        shares = counts / self.decoded_sample.size
        common = [] if self.decoded.size < 64 else np.flatnonzero(shares > 0.08).tolist()
        if len(common) > 2:  # Labels or flags.
            return []
        return [
            values[n] for n in common if np.mean(self.expected_sample == values[n]) < shares[n] / 4
        ]

    def hide_fillers(self, values: Array) -> Array:
        """Replace fillers with NaN, so that they do not spoil a correlation."""
        for filler in self.fillers:
            values = np.where(values == filler, np.nan, values)
        return values

    def allows(self, *faults: Fault) -> bool:
        return all(fault.kind in self.kinds for fault in faults)

    def create_chain(self, *index_faults: IndexFault) -> Chain:
        return Chain(self.info, self.decoding, index_faults)


def sample_pixels(info: TensorInfo, pixel_count: int) -> Array:
    """Return the offsets of distinct pixels in random order, as a (pixel, channel) matrix."""
    channel_count, step = info.channel_count, info.channel_step
    generator = np.random.default_rng(0)
    total = info.size // channel_count
    outer, inner = np.divmod(generator.choice(total, min(pixel_count, total), replace=False), step)
    first_offsets = outer * channel_count * step + inner
    return (first_offsets[:, None] + np.arange(channel_count) * step).astype(np.int64)


def read_values(array: Array, offsets: Array) -> Array:
    """Return the values at flat `offsets` as float64, with NaN outside the array."""
    values = array.reshape(-1).take(offsets, mode="clip").astype(np.float64)
    values[(offsets < 0) | (offsets >= array.size)] = np.nan
    return values


def sample_true(mask: Array, count: int = 4096) -> Array:
    """Return the flat offsets of all true elements, or of about `count` spread among them."""
    flat, block_size = mask.reshape(-1), 1 << 18
    step = int(np.count_nonzero(flat)) // count | 1  # An even step would keep to a few channels.
    starts = range(0, flat.size, block_size)
    if step > 64:  # Then a random draw finds enough, in much less time.
        size = min(flat.size // step, 64 * count)
        offsets = np.sort(np.random.default_rng(0).integers(flat.size, size=size))
        if (hits := offsets[flat[offsets]]).size >= count // 2:
            return hits
    return np.concatenate(
        [start + np.flatnonzero(flat[start : start + block_size])[::step] for start in starts]
    )


def create_snapshot(name: str, data: object) -> Array:
    """Return a read-only copy in C order and native byte order, with at least one axis."""
    array = as_array(data)
    if array.size > MAX_VALUE_COUNT:
        raise Error(
            f"`{name}` has {array.size:,} values, and the limit for faults is "
            f"{MAX_VALUE_COUNT:,}. Pass a part of it, such as one batch."
        )
    snapshot = np.array(array, parse_dtype(array.dtype), order="C", ndmin=1)
    snapshot.flags.writeable = False
    return snapshot
