"""Copy between any two storages, with tile.cl or a tuned equivalent."""

import contextlib
from collections.abc import Iterator

import numpy as np

from .compiler import render_template
from .environment import Event
from .memory import Memory, expose_for_copy
from .optimized.gather import can_address_image
from .optimized.selection import select_tuned_copy
from .region import Box, count_elements, encode_region, get_bits_type


def enqueue_copy(
    source: Memory, target: Memory, source_box: Box = (), target_box: Box = ()
) -> Event:
    """Fill `target_box` by repeating `source_box`. Without `target_box`, padding becomes zero."""
    if enqueue_tuned_copy := select_tuned_copy(source, target, source_box, target_box):
        return enqueue_tuned_copy()
    element_count = count_elements(target.descriptor, target_box)
    with expose_for_copy(source, target, is_partial=bool(target_box)) as buffers:
        arguments = [
            buffers.source,
            encode_region(source.descriptor, source_box),
            buffers.target,
            encode_region(target.descriptor, target_box),
            np.uint32(element_count),
        ]
        kernel_source = render_template("tile.cl", bits_type=get_bits_type(target.descriptor.dtype))
        return target.env.enqueue_linear(kernel_source, arguments, element_count)


@contextlib.contextmanager
def prepare_repeated_writes(memory: Memory) -> Iterator[Memory]:
    """Yield a view of `memory` for several copies, so that an image is staged only once."""
    if can_address_image(memory):
        yield memory
        return
    with memory.as_buffer(read=True, write=True) as buffer:
        yield Memory(memory.env, memory.descriptor, buffer)
