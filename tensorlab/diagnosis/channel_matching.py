"""Estimate the order of the channels, from samples that are otherwise aligned."""

from collections.abc import Iterator

import numpy as np

from ..layout.dtypes import Array
from .correlation import clip_outliers, standardize
from .scoring import MIN_PIXEL_COUNT

MAX_MATCH_COST = 0.3
MAX_CHANNEL_COUNT = 4096  # Time and memory grow with its square.


def estimate_channel_orders(actual: Array, expected: Array) -> list[tuple[int, ...]]:
    """Return likely sources of the channels of `actual`. Both are (pixel, channel) matrices.

    >>> expected = np.random.default_rng(0).normal(size=(50, 3))
    >>> estimate_channel_orders(expected[:, [2, 0, 1]] * [1, 2, 3], expected)[-1]
    (2, 0, 1)
    """
    pixel_count, channel_count = expected.shape
    if not 1 < channel_count <= MAX_CHANNEL_COUNT:
        return []
    is_valid = np.isfinite(actual) & np.isfinite(expected).all(1, keepdims=True)
    # A pixel that no channel has is left out. A channel that lacks a few pixels keeps the rest.
    rows = is_valid.any(1)
    actual, expected = actual[rows].T, expected[rows].T
    if not rows.any():
        return []
    x, y = np.nan_to_num(clip_outliers(actual)), np.nan_to_num(clip_outliers(expected))
    powers = (x * x).sum(1)[:, None]
    distances = np.maximum(powers + (y * y).sum(1) - 2 * x @ y.T, 0)
    cost_matrices = [distances / powers]
    if pixel_count >= MIN_PIXEL_COUNT:
        cost_matrices[0] = distances / (pixel_count * x.var(1)[:, None] + 1e-9 * powers)
        # Each channel may also have its own scale.
        x, y = standardize(actual), standardize(expected)
        cost_matrices.append(np.maximum(1 - np.square(x @ y.T), 0))
    orders = dict.fromkeys(
        _assign(np.nan_to_num(costs, nan=1).clip(0, 1)) for costs in cost_matrices
    )
    return [order for order in orders if order != tuple(range(channel_count))]


def _assign(costs: Array) -> tuple[int, ...]:
    """Give each row a column of low cost. A cost is the unexplained share of the variance."""
    channels = np.arange(len(costs))
    remaining = costs + 1e-12
    remaining[channels, channels] /= 2  # A channel that fits where it is stays there.
    order = np.full_like(channels, -1)
    lowest_costs = remaining.min(1)
    for row in np.argsort(lowest_costs)[: np.count_nonzero(lowest_costs < MAX_MATCH_COST)]:
        if remaining[row].min() < MAX_MATCH_COST:
            order[row] = remaining[row].argmin()
            remaining[:, order[row]] = np.inf

    # Dead channels fit anywhere. A regular order that fits the others settles them too.
    matched = np.flatnonzero(order >= 0)
    limits = 4 * costs[matched, order[matched]] + 1e-6
    for regular in _generate_regular_orders(channels):
        if (costs[matched, regular[matched]] <= limits).all():
            return tuple(regular.tolist())
    for row in sorted(np.flatnonzero(order < 0), key=lambda row: remaining[row].min()):
        order[row] = remaining[row].argmin()
        remaining[:, order[row]] = np.inf
    return tuple(order.tolist())


def _generate_regular_orders(channels: Array) -> Iterator[Array]:
    yield channels
    yield channels[::-1]
    for group_size in range(2, channels.size // 2 + 1):
        if channels.size % group_size == 0:
            groups = channels.reshape(-1, group_size)
            yield groups.T.reshape(-1)  # A channel shuffle, or depth-to-space in the other mode.
            yield groups[:, ::-1].reshape(-1)
            if group_size == 4:
                yield groups[:, [2, 1, 0, 3]].reshape(-1)  # BGRA texels.
