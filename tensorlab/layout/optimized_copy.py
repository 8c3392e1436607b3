"""Tuning for packing. `copy_views` does `target[...] = source` for each pair of views, faster."""

from collections.abc import Sequence

import numpy as np

from .axes import AXES
from .chunking import Chunk, map_in_parallel, split_into_chunks
from .dtypes import Array

CHUNK_BYTES = 1 << 19
MIN_TUNED_SIZE = 2048
MIN_INNER_LOOP_LENGTH = 12


def copy_views(sources: Sequence[Array], targets: Sequence[Array]) -> None:
    """Copy views whose first axes are B, H, W, D and C."""
    if sum(source.size for source in sources) <= MIN_TUNED_SIZE:
        for source, target in zip(sources, targets, strict=True):
            target[...] = source
        return
    pairs = [_merge_lanes(source, target) for source, target in zip(sources, targets, strict=True)]

    # A chunk holds whole pixels, from every batch if batches are interleaved, so that both of
    # its sides are a few long runs of memory.
    sizes = np.max([source.shape[:4] for source in sources], axis=0).tolist()
    is_interleaved = any(view.strides[0] < view.strides[2] for view in (sources[0], targets[0]))
    if is_interleaved:
        sizes[0] = 1
    total_bytes = sum(source.nbytes for source in sources)
    pixels_per_chunk = max(CHUNK_BYTES * int(np.prod(sizes)) // total_bytes, 1)

    def copy_chunk(chunk: Chunk) -> None:
        if is_interleaved:
            chunk = (slice(None), *chunk[1:])
        for source, target in pairs:
            _copy_view(source[chunk], target[chunk])

    map_in_parallel(copy_chunk, split_into_chunks(sizes, pixels_per_chunk))


def _merge_lanes(source: Array, target: Array) -> tuple[Array, Array]:
    """View adjacent lanes as one wide item, because NumPy's cost is per item, not per byte."""
    has_lanes = source.ndim > len(AXES)
    if not has_lanes or not source.strides[-1] == target.strides[-1] == source.itemsize:
        return source, target
    item_bytes = source.shape[-1] * source.itemsize
    if item_bytes <= 16:
        item_bytes &= -item_bytes  # The largest power of two that divides it.
    wide_dtype = f"u{item_bytes}" if item_bytes <= 8 else f"V{item_bytes}"
    return source.view(wide_dtype), target.view(wide_dtype)


def _copy_view(source: Array, target: Array) -> None:
    """NumPy's inner loop follows the target's smallest stride; if that axis is short, unroll it."""
    source, target = source.squeeze(), target.squeeze()
    is_contiguous = source.flags.c_contiguous and target.flags.c_contiguous
    if target.size > MIN_TUNED_SIZE and not is_contiguous:
        axis = target.strides.index(min(target.strides))
        if target.shape[axis] < MIN_INNER_LOOP_LENGTH:
            for index in range(target.shape[axis]):
                part = (slice(None),) * axis + (index,)
                _copy_view(source[part], target[part])
            return
    target[...] = source
