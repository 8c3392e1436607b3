"""Upload a tensor, check device memory, and download it again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from ..device.environment import Environment, shared_environment
from ..device.tensor import Tensor
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array, view_as_bits
from ..layout.packing import coerce_array, pack
from ..layout.storage import Storage
from ..validation.report import Report
from ..validation.sample_data import sample
from ..validation.validate import validate


def round_trip(
    shape: Sequence[int] | TensorDescriptor,
    dtype: DTypeLike = "float32",
    storage: str | Storage = "buffer",
    *,
    layout: str | None = None,
    padding: int | Sequence[int] = 0,
    data: object = "sine",
    env: Environment | None = None,
) -> Report:
    """Check, bit for bit, that a tensor downloads unchanged and that its memory equals `tl.pack`.

    `shape` may be a whole descriptor. `data` is an array, or a pattern of `tl.sample`.

    >>> tl.round_trip((2, 6, 7, 3), "int8", "texture_3d")
    PASSED: int8 (2, 6, 7, 3) through texture_3d: all 252 values match (bit for bit)
    Device memory equals tl.pack, padding included.
    """
    if isinstance(shape, TensorDescriptor):
        descriptor = shape
    else:
        descriptor = TensorDescriptor(shape, dtype, storage, layout, padding)
    subject = f"{descriptor.dtype} {descriptor.shape} through {descriptor.storage}"
    env = shared_environment(env)
    with env.lock_and_synchronize():
        tensor = Tensor.allocate(descriptor, env)
        if isinstance(data, str):
            data = sample(descriptor.shape, descriptor.dtype, data)
        values = coerce_array(data, descriptor)
        tensor.write(values)
        # A download alone would pass if both directions had the same bug.
        memory_failure = _check_memory(tensor, values)
        report = validate(tensor, values, bits=True)
    if not report:
        return replace(report, subject=subject)
    if memory_failure is not None:
        return replace(memory_failure, subject=subject)
    return replace(
        report, subject=subject, message="Device memory equals tl.pack, padding included."
    )


def _check_memory(tensor: Tensor, values: Array) -> Report | None:
    """Return a report if device memory differs from `tl.pack`."""
    raw, expected = tensor.raw(), pack(values, tensor.descriptor)
    if np.array_equal(view_as_bits(raw), view_as_bits(expected)):
        return None
    return replace(
        validate(raw, expected, bits=True),
        message="The download is correct, but device memory differs from tl.pack at these offsets.",
        memory_descriptor=tensor.descriptor,
    )
