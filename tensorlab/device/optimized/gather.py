"""Run gather.cl, the tuned copy between any two storages."""

import functools
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from ...layout.descriptor import TensorDescriptor
from ...layout.dtypes import DType, view_as_bits
from ..compiler import render_template
from ..environment import Environment, Event
from ..images import get_c_type
from ..memory import Memory
from ..region import Box
from .plan import build_plan


def enqueue_gather(
    source: Memory, target: Memory, source_box: Box = (), target_box: Box = ()
) -> Event:
    """Do what `enqueue_copy` describes."""
    if target.descriptor.has_gaps and not target_box:
        target.clear()  # The kernel never visits alignment gaps.
    reads_image = can_address_image(source) and _preserves_bits(source)
    writes_image = can_address_image(target) and _preserves_bits(target)
    writes_image = writes_image and target.env.info.can_write(target.descriptor)
    return _enqueue(source, target, source_box, target_box, reads_image, writes_image)


def can_address_image(memory: Memory) -> bool:
    """Return whether a kernel should access this image itself, not a buffer with its bytes."""
    descriptor, profile = memory.descriptor, memory.env.info
    if memory.buffer is not None or not profile.is_gpu or descriptor.lanes != 4:
        return False
    return descriptor.size >= max(profile.min_direct_image_size, profile.min_optimized_size)


def _enqueue(
    source: Memory,
    target: Memory,
    source_box: Box,
    target_box: Box,
    reads_image: bool,
    writes_image: bool,
) -> Event:
    env, dtype = target.env, target.descriptor.stored_dtype
    group_size = env.info.work_group_size
    while True:
        plan = build_plan(
            source.descriptor,
            target.descriptor,
            source_box,
            target_box,
            group_size,
            env.info.is_gpu,
        )
        writes_image = writes_image and plan.writes_whole_texels
        is_specialized = plan.value_count >= env.info.min_specialized_size
        kernel = env.compile_kernel(
            _render_source(
                dtype,
                source.descriptor.storage_spec.memory if reads_image else None,
                target.descriptor.storage_spec.memory if writes_image else None,
                plan.struct if is_specialized else None,
            )
        )
        if plan.group_size <= kernel.max_work_group_size:
            break
        group_size = kernel.max_work_group_size

    def expose(memory: Memory, as_image: bool, read: bool) -> AbstractContextManager[Any]:
        if as_image:
            return nullcontext(memory.image)
        return memory.as_buffer(read=read, write=memory is target)

    with (
        expose(source, reads_image, read=True) as source_object,
        expose(target, writes_image, read=bool(target_box)) as target_object,
    ):
        global_size = plan.group_count * plan.group_size
        arguments = [source_object, target_object, plan.struct]
        return env.enqueue_kernel(kernel, arguments, (global_size,), (plan.group_size,))


@functools.lru_cache(256)
def _render_source(
    dtype: DType, source_image: str | None, target_image: str | None, plan_struct: bytes | None
) -> str:
    return render_template(
        "optimized/gather.cl",
        dtype=dtype,
        bits_type=get_c_type(np.dtype(f"u{dtype.itemsize}")),
        source_image=source_image,
        target_image=target_image,
        constant_plan=plan_struct and tuple(np.frombuffer(plan_struct, np.int32).tolist()),
    )


def _preserves_bits(memory: Memory) -> bool:
    dtype = memory.descriptor.stored_dtype
    return dtype.kind != "f" or _probe_float_images(memory.env, dtype)


@functools.lru_cache(32)
def _probe_float_images(env: Environment, dtype: DType) -> bool:
    """Test whether image reads and writes keep every bit. Many drivers rewrite NaNs."""
    counter = np.arange(1 << 16, dtype=np.uint32)
    patterns = counter.astype(np.uint16) if dtype.itemsize == 2 else counter << 16 | counter % 3
    descriptor = TensorDescriptor((128, 128, 4), dtype, "texture_2d")
    image, buffer = Memory(env, descriptor), Memory(env, descriptor.plain)
    for source, target in (buffer, image), (image, buffer):
        source.write(patterns)
        target.clear()
        _enqueue(source, target, (), (), source is image, target is image)
        if not np.array_equal(view_as_bits(target.read()), patterns):
            return False
    return True
