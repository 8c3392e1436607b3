"""The one function that chooses a copy kernel. The same call always gets the same one."""

import functools
from collections.abc import Callable

from ..environment import Event
from ..memory import Memory
from ..region import Box, count_elements
from .gather import can_address_image, enqueue_gather
from .offset_tables import build_offset_tables, enqueue_table_copy


def select_tuned_copy(
    source: Memory, target: Memory, source_box: Box, target_box: Box
) -> Callable[[], Event] | None:
    """Return a function that enqueues a faster equivalent of tile.cl, or None to use that."""
    env = target.env
    element_count = count_elements(target.descriptor, target_box)
    has_large_image = can_address_image(source) or can_address_image(target)
    if element_count < env.info.min_optimized_size and not has_large_image:
        return None
    if element_count < env.info.min_specialized_size and not has_large_image:
        tables = build_offset_tables(
            env, source.descriptor, target.descriptor, source_box, target_box
        )
        if tables:
            return functools.partial(enqueue_table_copy, tables, source, target, bool(target_box))
    return functools.partial(enqueue_gather, source, target, source_box, target_box)
