"""Process a large array in chunks that fit in the processor's cache, on several threads."""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from .index_map import ceil_div

Chunk = tuple[slice, ...]

THREAD_COUNT = min(os.cpu_count() or 1, 4)  # More threads only wait for the interpreter lock.


def split_into_chunks(shape: Sequence[int], max_size: int) -> list[Chunk]:
    """Split `shape` into chunks of at most `max_size` elements, consecutive in C order."""
    slices_by_axis = []
    for size in reversed(shape):
        step = max(1, min(size, max_size))
        starts = range(0, size, step)
        slices_by_axis.append([slice(start, min(start + step, size)) for start in starts])
        max_size //= max(size, 1)
    return list(itertools.product(*reversed(slices_by_axis)))


def map_in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Map `function` over `items`. Threads take consecutive items, so they share no pages."""
    if len(items) < 4 * THREAD_COUNT:
        return [function(item) for item in items]
    batch_size = ceil_div(len(items), THREAD_COUNT)
    cancelled = threading.Event()

    def process_batch(start: int) -> list[Result]:
        batch = items[start : start + batch_size]
        return [function(item) for item in batch if not cancelled.is_set()]

    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        try:
            batches = executor.map(process_batch, range(0, len(items), batch_size))
            return list(itertools.chain.from_iterable(batches))
        finally:
            cancelled.set()  # An interrupted cell does not wait for the remaining items.
