"""Stage 4: recognise what the small errors that remain come from."""

import itertools
from collections.abc import Iterator

import numpy as np

from ..comparison.tolerance import Tolerance
from ..layout.dtypes import Array
from .faults.base import Fault
from .faults.geometry import MAX_COLOUR_COUNT
from .faults.precision import (
    HALF_MAX,
    FlushedSubnormals,
    HalfOverflow,
    HalfRounding,
    IntThroughFloat,
)
from .faults.values import Affine
from .problem import Problem, read_values, sample_true
from .residual import BLOCK_SIZE, Residual
from .scoring import Fit

MIN_FILTER_ERROR = 0.01  # Of the spread.
MIN_ALIASING_ERROR = 0.05
MIN_EDGE_CORRELATION = 0.28
MAX_FILTER_ERROR = 0.6
MIN_FILTER_SHARE = 0.2  # Of the error's variance, which the neighbouring pixels must predict.


def find_precision_faults(residual: Residual, is_compared: Array) -> list[tuple[Fault, ...]]:
    """Return the alternatives that reproduce exactly the values that `is_compared` marks."""
    problem = residual.problem
    actual, expected = residual.aligned.reshape(-1), problem.expected.reshape(-1)
    if residual.fit.chain.value_faults:
        return []
    is_compared = is_compared.reshape(-1)
    differing = sample_true((actual != expected) & is_compared, 256)
    differing = differing[Tolerance().find_mismatches(actual[differing], expected[differing])]
    if not differing.size:
        return []

    def reproduces(faults: tuple[Fault, ...], selection: Array | slice) -> bool:
        values = expected[selection]
        for fault in faults:
            values = fault.apply(values, problem.info)
        mismatches = Tolerance().find_mismatches(actual[selection], values)
        return not (mismatches & is_compared[selection]).any()

    blocks = [slice(start, start + BLOCK_SIZE) for start in range(0, actual.size, BLOCK_SIZE)]
    selections: list[Array | slice] = [differing, *blocks]
    alternatives: list[tuple[Fault, ...]] = []
    for faults in _generate_candidates(expected[differing]):
        is_new = all(faults[0].kind != other[0].kind for other in alternatives)
        is_simplest = not alternatives or (
            len(faults) == 1 and not isinstance(alternatives[0][0], HalfOverflow)
        )
        if (
            is_new
            and is_simplest
            and problem.allows(*faults)
            and all(reproduces(faults, each) for each in selections)
        ):
            alternatives.append(faults)
    return alternatives


def _generate_candidates(expected: Array) -> Iterator[tuple[Fault, ...]]:
    if expected.dtype.kind == "f":
        if (np.abs(expected.astype(np.float64)) > HALF_MAX).any():
            for rounded, clamped in itertools.product((False, True), repeat=2):
                yield (HalfOverflow(clamped, rounded),)
        yield from ((HalfRounding(toward_zero),) for toward_zero in (False, True))
        yield from ((FlushedSubnormals(dtype),) for dtype in ("float64", "float32", "float16"))
        for toward_zero in False, True:
            yield HalfRounding(toward_zero), FlushedSubnormals("float16")
    if expected.dtype != bool and (expected == np.trunc(expected)).all():
        for dtype, overflow in itertools.product(
            ("float32", "float16", "float64"), ("saturate", "wrap", "keep")
        ):
            yield (IntThroughFloat(dtype, overflow),)


def has_other_filter(problem: Problem, fit: Fit) -> bool:
    """Whether the error of a pixel follows from its neighbours, as after another resize filter."""
    info = problem.info
    is_image = info.image_axes and min(map(info.get_size, info.image_axes)) >= 8
    if not is_image or not all(isinstance(fault, Affine) for fault in fit.chain.value_faults):
        return False
    actual, expected = fit.equalized
    is_usable = fit.is_present & (fit.errors < 5)
    offsets, centres = problem.sample_offsets[is_usable][:4096], expected[is_usable][:4096]
    errors = (actual[is_usable][:4096] - centres) / fit.spread
    if errors.size < 128 or not MIN_FILTER_ERROR < errors.std() < MAX_FILTER_ERROR:
        return False
    columns = [np.ones(errors.size)]
    for steps in itertools.product((0, -1, 1), repeat=2):
        neighbours = offsets
        for axis, step in zip(info.image_axes, steps, strict=True):
            index = info.compute_index(axis, offsets)
            moved = np.clip(index + step, 0, info.get_size(axis) - 1)
            neighbours = neighbours + (moved - index) * info.get_step(axis)
        columns.append(
            np.nan_to_num(
                read_values(problem.expected, neighbours) / fit.spread, posinf=0, neginf=0
            )
        )

    def compute_unexplained(features: Array) -> float:
        return float(np.sum((errors - features @ np.linalg.lstsq(features, errors)[0]) ** 2))

    features = np.column_stack(columns)
    unexplained = compute_unexplained(features) / compute_unexplained(features[:, :2])
    if 1 - unexplained > MIN_FILTER_SHARE + 30 / errors.size:
        return True
    # Aliasing is not predictable, but it too is large only at the edges of a picture.
    contrast = features[:, 1:].std(1)
    is_aliased = errors.std() > MIN_ALIASING_ERROR and info.channel_count <= MAX_COLOUR_COUNT
    return bool(is_aliased and np.corrcoef(np.abs(errors), contrast)[0, 1] > MIN_EDGE_CORRELATION)
