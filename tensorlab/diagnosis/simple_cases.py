"""The cases that need no search: equal values, and a constant result."""

import math

import numpy as np

from ..comparison.tolerance import Tolerance
from .chain import Chain, Link
from .faults.base import Fault
from .faults.extent import Reshape
from .faults.loss import NonFinite, Unwritten
from .faults.memory import AxisOrder
from .memory_search import generate_axis_orders
from .problem import Problem
from .scoring import count_levels


def is_within_tolerance(problem: Problem) -> bool:
    actual, expected = problem.actual.reshape(-1), problem.expected.reshape(-1)
    blocks = (slice(start, start + 65536) for start in range(0, actual.size, 65536))
    return actual.size == expected.size and not any(
        problem.tolerance.find_mismatches(actual[block], expected[block]).any() for block in blocks
    )


def explain_shape(problem: Problem) -> list[Chain]:
    """Explain equal values in another shape. A flat dump has no shape to be wrong."""
    info, shape = problem.info, problem.actual.shape
    sizes = [size for size in shape if size > 1]
    long_axes = [axis for axis in info.layout if info.get_size(axis) > 1]
    if shape == info.shape or (len(shape) == 1 and len(long_axes) > 1):
        return []
    faults: list[Fault] = [Reshape(shape)]
    if sizes != list(map(info.get_size, long_axes)):
        orders = (
            str(fault.order) for fault in generate_axis_orders(info) if fault.how == "transposed"
        )
        matching = [
            order
            for order in orders
            if [size for size in map(info.get_size, order) if size > 1] == sizes
        ]
        faults = [AxisOrder(order, "reshaped") for order in matching] or faults
    return [
        Chain(info, final_links=(Link(fault, info),)) for fault in faults if problem.allows(fault)
    ]


def find_constant_fault(problem: Problem) -> Fault | None:
    """A constant result is no evidence for anything subtler."""
    actual, info = problem.actual.reshape(-1), problem.info
    value = actual[0].item()
    if (
        Tolerance().find_mismatches(actual[:64], actual[:1]).any()
        or Tolerance().find_mismatches(actual, actual[:1]).any()
    ):
        return None
    fault: Fault = Unwritten(None, 0, value)
    if not math.isfinite(value):
        fault = NonFinite({info.layout[0]: range(info.shape[0])}, value=value, count=info.size)
    else:
        # A few equal values happen by chance, and so do zeros where nearly all are expected.
        expected = problem.expected_sample
        bits_per_value = math.log2(count_levels(expected, info.dtype))
        differing_count = np.count_nonzero(expected != value) * info.size / expected.size
        if min(actual.size - (value != 0), differing_count) * bits_per_value < 10:
            return None
    return fault if problem.allows(fault) else None
