"""Compare two tensors on their device. Only counts, statistics and requested values come back."""

import functools
import math
from dataclasses import dataclass, fields
from typing import NamedTuple, Protocol

import numpy as np
import pyopencl as cl

from ..comparison.comparison import Comparison, Index
from ..comparison.distance import is_64_bit_integer
from ..comparison.statistics import DECADE_MARGIN, DECADES, PARTIAL_DTYPE
from ..layout.axes import AXES
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array, DType
from ..layout.index_map import ceil_div, round_up
from ..layout.stored_tensor import remove_broadcasting
from .compare_values import encode_tolerance, get_template_values
from .compiler import render_template
from .images import get_c_type
from .memory import Memory
from .optimized.count import count_mismatches
from .profile import DeviceProfile
from .region import encode_region
from .transfers import expose_array, read_buffer, write_buffer

MAX_RUN_COUNT = 1 << 15


class DeviceOperand(Protocol):
    descriptor: TensorDescriptor
    memory: Memory

    def read_offsets(self, offsets: Array) -> Array: ...


class KernelResult(NamedTuple):
    partials: Array
    histogram: Array
    mismatch_bits: cl.Buffer  # It stays on the device until a mismatch is asked for.


def can_compare(profile: DeviceProfile, actual: DType, expected: DType) -> bool:
    """Return whether the kernel, which works in float64, is exact for these dtypes."""
    has_wide_integers = is_64_bit_integer(actual) or is_64_bit_integer(expected)
    return profile.has_float64 and profile.has_denormals and not has_wide_integers


def compare_on_device(comparison: Comparison) -> Comparison:
    """Return `comparison`, whose sources are two tensors of one device, with its mismatch count."""
    return DeviceComparison(
        **{each.name: getattr(comparison, each.name) for each in fields(comparison)}
    )


@dataclass(frozen=True, eq=False)
class DeviceComparison(Comparison):
    actual_source: DeviceOperand  # type: ignore[assignment]
    expected_source: DeviceOperand  # type: ignore[assignment]

    def __post_init__(self) -> None:
        object.__setattr__(self, "mismatch_count", self.count_mismatches())

    def count_mismatches(self) -> int:
        with self.actual_source.memory.env.lock_and_synchronize():
            if self.selection is None:
                memories = self.actual_source.memory, self.expected_source.memory
                count = count_mismatches(*memories, self.tolerance)
                if count is not None:
                    return count
            return int(self._kernel_result.partials["mismatch_count"].sum())

    def read_values(self, index: Index) -> tuple[Array, Array]:
        def read(operand: DeviceOperand) -> Array:
            descriptor = operand.descriptor
            offsets = descriptor.compute_offsets(dict(zip(descriptor.axes, index, strict=True)))
            return operand.read_offsets(offsets).astype(descriptor.dtype, copy=False)

        return read(self.actual_source), read(self.expected_source)

    def _compute_mismatch_mask(self) -> Array:
        env, size = self.actual_source.memory.env, math.prod(self.shape)
        bits = np.empty(ceil_div(size, 8), np.uint8)
        with env.lock_and_synchronize():
            read_buffer(env, self._kernel_result.mismatch_bits, bits)
        return np.unpackbits(bits, count=size, bitorder="little").view(bool).reshape(self.shape)

    def _measure_parts(self) -> tuple[Array, Array]:
        return self._kernel_result.partials, self._kernel_result.histogram

    @functools.cached_property
    def _kernel_result(self) -> KernelResult:
        env, size = self.actual_source.memory.env, math.prod(self.shape)
        actual, expected = self.actual_source.descriptor, self.expected_source.descriptor
        run_length = round_up(ceil_div(size, MAX_RUN_COUNT), 64)  # No byte of bits is shared.
        partials = np.empty(ceil_div(size, run_length), PARTIAL_DTYPE)
        histogram = np.zeros(2 * len(DECADES), np.int32)
        selection, selection_region = _encode_selection(self.selection)
        source = render_template(
            "compare.cl",
            **get_template_values(actual.stored_dtype, expected.stored_dtype, self.tolerance),
            bits_type=self.tolerance.bits and get_c_type(np.dtype(f"u{actual.dtype.itemsize}")),
            partial_dtype=PARTIAL_DTYPE,
            decades=DECADES,
            decade_margin=DECADE_MARGIN,
        )
        with (
            env.lock_and_synchronize(),
            self.actual_source.memory.as_buffer(read=True, write=False) as actual_buffer,
            self.expected_source.memory.as_buffer(read=True, write=False) as expected_buffer,
            expose_array(env, selection) as selection_buffer,
            expose_array(env, partials, write=True) as partials_buffer,
        ):
            mismatch_bits = env.pool.allocate_buffer(ceil_div(size, 8))
            histogram_buffer = env.pool.allocate_buffer(histogram.nbytes)
            write_buffer(env, histogram_buffer, histogram)
            arguments = [
                *(actual_buffer, _encode_in_array_order(actual)),
                *(expected_buffer, _encode_in_array_order(expected)),
                *(selection_buffer, selection_region),
                *(encode_tolerance(self.tolerance), np.uint32(size), np.uint32(run_length)),
                *(mismatch_bits, partials_buffer, histogram_buffer),
            ]
            env.enqueue_linear(source, arguments, partials.size)
            read_buffer(env, histogram_buffer, histogram)
        return KernelResult(partials, histogram, mismatch_bits)


def _encode_in_array_order(descriptor: TensorDescriptor) -> bytes:
    absent_axes = "".join(axis for axis in AXES if axis not in descriptor.axes)
    return encode_region(descriptor, axis_order=absent_axes + descriptor.axes)


def _encode_selection(selection: Array | None) -> tuple[Array, bytes]:
    """Return the distinct part of `selection`, and a Region with stride 0 on its other axes."""
    mask = np.array(
        True if selection is None else remove_broadcasting(selection), order="C", ndmin=5
    )
    pairs = zip(mask.shape, mask.strides, strict=True)
    axes = [[0, size, 1, stride if size > 1 else 0, 0] for size, stride in pairs]
    return mask, np.array(axes, np.int32).tobytes()
