"""Compile a request, and launch it in this process under its guards."""

import contextlib
import functools
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..device.compiler import CompileError
from ..device.environment import Environment, Event
from ..device.profile import DeviceProfile
from ..device.status_buffer import StatusBuffer, wait_for_event
from ..device.tensor import Tensor
from ..errors import Error
from .addressing import list_sizes
from .compile_errors import format_compile_error
from .grid import compute_launch_sizes
from .guards import (
    MAX_PRINT_COUNT,
    STATUS_LENGTH,
    Status,
    format_bounds_error,
    format_timeout_error,
)
from .program import build_program_spec, generate_source
from .request import KernelRequest

MAX_CACHED_RUNNER_COUNT = 256


class KernelRunner:
    """A compiled request with its launch sizes. It runs on any tensors with those descriptors."""

    def __init__(self, request: KernelRequest, env: Environment) -> None:
        self.request = request
        self.spec = spec = build_program_spec(request, env.info)
        source = generate_source(spec)
        with env.lock_and_synchronize():
            try:
                self.kernel = env.compile_kernel(source, spec.build_options)
            except CompileError as error:
                message = format_compile_error(request.definition, source, str(error))
                raise CompileError(message) from None
            self._status = StatusBuffer(env, STATUS_LENGTH) if spec.has_status else None
        self.global_size, self.local_size = compute_launch_sizes(
            request, spec.grid_order, env.info, self.kernel.max_work_group_size
        )
        self._size_data = b""
        if not spec.has_constant_sizes:
            sizes = [list_sizes(descriptor) for descriptor in request.descriptors]
            self._size_data = np.array(sizes, np.int32).tobytes()
            if len(self._size_data) % 8 and any(each.itemsize == 8 for each in spec.parameters):
                self._size_data += bytes(4)  # C pads a struct to its widest member.
        # Images whose bytes the kernel receives as a buffer.
        self.staged_names = tuple(
            argument.name
            for argument, descriptor in zip(spec.tensors, request.descriptors, strict=True)
            if len(descriptor.extent) > 1 and not argument.is_image
        )
        self._image_indices = [index for index, each in enumerate(spec.tensors) if each.is_image]
        self._cleared_indices = [
            index for index, each in enumerate(spec.tensors) if each.unwritten == "clear"
        ]

    def enqueue(self, tensors: Sequence[Tensor], parameter_data: bytes) -> Event:
        """Enqueue the kernel and return its event. If it has guards, wait and raise their errors.

        `tensors` are the inputs, the outputs, and then the trace buffer if there is one.
        Call it inside `env.lock_and_synchronize()`.
        """
        event, is_complete = self._clear_and_launch(tensors, parameter_data, self._cleared_indices)
        if not is_complete:
            output_indices = range(self.request.input_count, len(self.spec.tensors))
            event, _ = self._clear_and_launch(tensors, parameter_data, output_indices)
        return event

    def _clear_and_launch(
        self, tensors: Sequence[Tensor], parameter_data: bytes, cleared_indices: Sequence[int]
    ) -> tuple[Event, bool]:
        env = tensors[0].memory.env
        for index in cleared_indices:
            tensors[index].memory.clear()
        if not self.staged_names:
            return self._launch(env, self.list_memory_objects(tensors), parameter_data)
        with self._stage_images(tensors) as memory_objects:
            return self._launch(env, memory_objects, parameter_data)

    def list_memory_objects(self, tensors: Sequence[Tensor]) -> list[Any]:
        """Return the buffer or image of each tensor; None for one in `staged_names`."""
        memory_objects = [tensor.memory.buffer for tensor in tensors]
        for index in self._image_indices:
            memory_objects[index] = tensors[index].memory.image
        return memory_objects

    def list_arguments(self, memory_objects: Sequence[Any], parameter_data: bytes) -> list[Any]:
        """Return the values for `ProgramSpec.kernel_arguments`."""
        arguments = list(memory_objects)
        if self._status:
            arguments.append(self._status.buffer)
        if self.spec.has_arguments:
            arguments.append(parameter_data + self._size_data)
        return arguments

    @contextlib.contextmanager
    def _stage_images(self, tensors: Sequence[Tensor]) -> Iterator[list[Any]]:
        memory_objects = self.list_memory_objects(tensors)
        buffers: dict[int, Any] = {}  # By memory, since `op(t, t)` must map its image only once.
        with contextlib.ExitStack() as stack:
            for index, argument in enumerate(self.spec.tensors):
                memory = tensors[index].memory
                if argument.name not in self.staged_names:
                    continue
                if id(memory) not in buffers:
                    view = memory.as_buffer(
                        read=argument.unwritten != "fill", write=argument.is_output
                    )
                    buffers[id(memory)] = stack.enter_context(view)
                memory_objects[index] = buffers[id(memory)]
            yield memory_objects

    def _enqueue_kernel(
        self, env: Environment, memory_objects: Sequence[Any], parameter_data: bytes
    ) -> Event:
        arguments = self.list_arguments(memory_objects, parameter_data)
        return env.enqueue_kernel(self.kernel, arguments, self.global_size, self.local_size)

    def _launch(
        self, env: Environment, memory_objects: Sequence[Any], parameter_data: bytes
    ) -> tuple[Event, bool]:
        """Return the event, and False if the kernel reported a texel that it did not write."""
        if self._status is None:
            return self._enqueue_kernel(env, memory_objects, parameter_data), True
        self._status.begin_run(env)
        event, status = self._launch_guarded(env, memory_objects, parameter_data)
        if status[Status.IS_STOPPED]:
            raise Error(format_timeout_error(self.request.definition, status))
        if violator := status[Status.FIRST_VIOLATOR]:
            recorder = get_runner(self.request._replace(records_violation=True), env)
            raise Error(recorder._describe_violation(env, memory_objects, parameter_data, violator))
        return event, not status[Status.HAS_UNWRITTEN_TEXEL]

    def _launch_guarded(
        self, env: Environment, memory_objects: Sequence[Any], parameter_data: bytes
    ) -> tuple[Event, list[int]]:
        """Run the kernel to its end or its timeout, and return its event and its status."""
        status_buffer = self._status
        assert status_buffer
        try:
            event = self._enqueue_kernel(env, memory_objects, parameter_data)
            timeout = self.request.definition.timeout
            if self.spec.guards_loops and not wait_for_event(env, event, timeout):
                status_buffer.write_now(env, Status.HAS_TIMED_OUT, 1)
                wait_for_event(env, event, math.inf)
        except KeyboardInterrupt:
            status_buffer.write_now(env, Status.IS_STOPPED, 1)
            raise
        finally:
            status = status_buffer.read_and_reset(env)
        return event, status

    def _describe_violation(
        self, env: Environment, memory_objects: Sequence[Any], parameter_data: bytes, violator: int
    ) -> str:
        """Run again, so that the work item `violator` records what it accesses."""
        assert self._status
        self._status.begin_run(env)
        self._status.write_now(env, Status.RECORDED_VIOLATOR, violator)
        self._status.write_now(env, Status.PRINT_COUNT, MAX_PRINT_COUNT)
        _, status = self._launch_guarded(env, memory_objects, parameter_data)
        return format_bounds_error(self.request.definition, self.request.descriptors, status)


_caches: weakref.WeakKeyDictionary[DeviceProfile, Callable[[KernelRequest], KernelRunner]]
_caches = weakref.WeakKeyDictionary()


def get_runner(request: KernelRequest, env: Environment) -> KernelRunner:
    """Return the runner of `request`, from a cache that lives as long as `env`."""
    cache = _caches.get(env.info)
    if cache is None:
        create_runner = functools.partial(KernelRunner, env=weakref.proxy(env))
        cache = _caches[env.info] = functools.lru_cache(MAX_CACHED_RUNNER_COUNT)(create_runner)
    return cache(request)
