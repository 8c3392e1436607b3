"""Let tensors whose lifetimes do not overlap share memory."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..io.model_files.graph import Lifetime


class Request(NamedTuple):
    """Memory that a tensor needs. Only requests with equal `kind` can share an object."""

    nbytes: int
    lifetime: Lifetime
    kind: Hashable = None


class Allocation(NamedTuple):
    """A byte offset for each request, and the size of the memory that holds them all."""

    offsets: list[int]
    nbytes: int


def sort_by_size(requests: Sequence[Request]) -> list[int]:
    return sorted(range(len(requests)), key=lambda i: (-requests[i].nbytes, requests[i].lifetime))


def allocate_arena(requests: Sequence[Request]) -> Allocation:
    """Largest first, put each request in the tightest gap between those alive at the same time.

    >>> sizes_and_lifetimes = [(8, Lifetime(0, 1)), (4, Lifetime(1, 2)), (8, Lifetime(2, 3))]
    >>> allocate_arena([Request(*pair) for pair in sizes_and_lifetimes])
    Allocation(offsets=[0, 8, 0], nbytes=12)
    """
    sizes = np.array([request.nbytes for request in requests], np.int64)
    firsts, lasts = np.array([request.lifetime for request in requests]).reshape(-1, 2).T
    offsets = np.full(len(requests), -1)
    for index in sort_by_size(requests):
        is_neighbor = (offsets >= 0) & (firsts <= lasts[index]) & (lasts >= firsts[index])
        starts = np.sort(offsets[is_neighbor])
        ends = np.sort(offsets[is_neighbor] + sizes[is_neighbor])
        gap_starts = np.concatenate([[0], ends])
        gap_sizes = np.concatenate([starts - gap_starts[:-1], [np.inf]])  # The last gap is open.
        fitting = np.flatnonzero(gap_sizes >= sizes[index])
        offsets[index] = gap_starts[fitting[gap_sizes[fitting].argmin()]]
    return Allocation(offsets.tolist(), int((offsets + sizes).max(initial=0)))


@dataclass
class SharedObject:
    offset: int
    busy_layers: int = 0  # Bit i is set if a tensor lives in the object during layer i.


def allocate_objects(requests: Sequence[Request]) -> Allocation:
    """Largest first, give each request a free object of its kind, or else a new object.

    The offsets are those of the objects laid end to end.
    """
    objects: dict[Hashable, list[SharedObject]] = {}
    offsets, total = [0] * len(requests), 0
    for index in sort_by_size(requests):
        nbytes, lifetime, kind = requests[index]
        layers = (2 << lifetime.last) - (1 << lifetime.first)
        candidates = objects.setdefault(kind, [])
        shared = next((o for o in candidates if not o.busy_layers & layers), None)
        if shared is None:
            shared = SharedObject(total)
            candidates.append(shared)
            total += nbytes
        shared.busy_layers |= layers
        offsets[index] = shared.offset
    return Allocation(offsets, total)
