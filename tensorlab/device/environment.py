"""One device: its profile, its queue, and the one way to run a kernel on it."""

import contextlib
import functools
import html
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyopencl as cl
from numpy.typing import DTypeLike

from ..errors import Error
from ..layout.catalog import STORAGES
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import BUFFER_ONLY_DTYPES, DTYPES
from ..layout.index_map import round_up
from .compiler import Kernel, build_kernel
from .discovery import Device, choose_device
from .pool import Pool
from .profile import query_profile

Event = cl.Event
Sizes = tuple[int, ...]

PRECISIONS = ("F32", "F32_F16", "F16")
MAX_CACHED_KERNEL_COUNT = 256
LINEAR_WORK_GROUP_SIZE = 64


class Environment:
    """An OpenCL device, ready to hold tensors and run kernels. Any thread may use it.

    `device` is one of `tl.devices()`, its index there, or part of its name. The default
    is the device that PYOPENCL_CTX names, else a GPU, else the CPU driver.

    >>> env = tl.Environment()
    >>> env.supported_storages("float16")[:3]
    ['buffer', 'image_buffer', 'texture_2d']
    >>> env.supported_precisions()
    ['F32', 'F32_F16', 'F16']
    """

    def __init__(self, device: Device | int | str | None = None) -> None:
        self.device = choose_device(device)
        self.context = cl.Context([self.device])
        self.info = query_profile(self.device, self.context)
        self.queue = cl.CommandQueue(self.context)
        self.pool = Pool(self.queue, max_bytes=self.info.memory_bytes // 8)
        self._profiling_queue = cl.CommandQueue(
            self.context, properties=cl.command_queue_properties.PROFILING_ENABLE
        )
        self._lock = threading.RLock()
        self._lock_depth = 0
        self._build_kernel = functools.lru_cache(MAX_CACHED_KERNEL_COUNT)(build_kernel)

    # What it can hold.

    def problem(self, descriptor: TensorDescriptor) -> str | None:
        """Return why this device cannot hold `descriptor`, or None if it can."""
        return self.info.problem(descriptor)

    def require(self, descriptor: TensorDescriptor) -> None:
        """Raise an error, naming storages that would work, unless the device can hold this."""
        if problem := self.problem(descriptor):
            advice = descriptor.suggest_storages(lambda other: not self.problem(other))
            raise Error(
                f"This device cannot hold the shape {descriptor.shape}: {problem}."
                f"{advice or ' Reduce `shape`.'}"
            )

    def supported_storages(self, dtype: DTypeLike = "float32") -> list[str]:
        """Return the storages in which this device can hold a tensor of `dtype`."""
        # Four channels fit one texture, and sixteen fill the widest block that must be full.
        descriptors = [
            TensorDescriptor(count, dtype).list_compatible(STORAGES) for count in (4, 16)
        ]
        names = {each.storage for group in descriptors for each in group if not self.problem(each)}
        return [name for name in STORAGES if name in names]

    def supported_precisions(self) -> list[str]:
        """Return the precisions of an Operation. The half modes need no device support."""
        return list(PRECISIONS)

    # Running kernels. Work is enqueued inside `lock_and_synchronize`, which waits for it.

    @contextlib.contextmanager
    def lock_and_synchronize(self, profiling: bool = False) -> Iterator[None]:
        """Hold the queue lock, and call `queue.finish()` when the outermost block exits.

        With `profiling`, the events of the block record their duration.
        """
        with self._lock:
            outer_queue = self.queue
            self._lock_depth += 1
            try:
                if profiling:
                    outer_queue.finish()
                    self.queue = self._profiling_queue
                try:
                    yield
                finally:
                    if profiling or self._lock_depth == 1:
                        self.queue.finish()
            except (MemoryError, cl.MemoryError) as error:
                self.pool.clear()
                raise Error(
                    f"An allocation failed on {self.info.name!r}: {error}. "
                    "Delete unused tensors or reduce `shape`."
                ) from error
            except cl.Error as error:
                raise Error(f"The OpenCL driver reported an error: {error}") from error
            finally:
                self.queue = outer_queue
                self._lock_depth -= 1

    def compile_kernel(self, source: str, options: Sequence[str] = ()) -> Kernel:
        """Return the one kernel that `source` defines."""
        if self.info.has_exact_division:
            options = [*options, "-cl-fp32-correctly-rounded-divide-sqrt"]
        return self._build_kernel(self.context, source, tuple(options))

    def enqueue_kernel(
        self, kernel: Kernel, arguments: Sequence[Any], global_size: Sizes, local_size: Sizes | None
    ) -> Event:
        kernel.set_arguments(arguments)
        return cl.enqueue_nd_range_kernel(self.queue, kernel.handle, global_size, local_size)

    def enqueue_linear(self, source: str, arguments: Sequence[Any], item_count: int) -> Event:
        """Enqueue at least `item_count` work items. The kernel must ignore the extra ones."""
        kernel = self.compile_kernel(source)
        group_size = min(LINEAR_WORK_GROUP_SIZE, kernel.max_work_group_size)
        global_size = round_up(item_count, group_size)
        return self.enqueue_kernel(kernel, arguments, (global_size,), (group_size,))

    def bind_kernel(
        self, kernel: Kernel, arguments: Sequence[Any], global_size: Sizes, local_size: Sizes | None
    ) -> "Launch":
        """Set the arguments once, on a copy of `kernel`, for a launch that is repeated."""
        copy = Kernel(kernel.program, self.device)
        copy.set_arguments(arguments)
        return Launch(self, copy.handle, tuple(arguments), global_size, local_size)

    def get_duration(self, event: Event) -> float:
        """Return the seconds that a finished command of a `profiling` block took."""
        return (event.profile.end - event.profile.start) * 1e-9

    def __repr__(self) -> str:
        return f"Environment({self.info.name!r})"

    def __str__(self) -> str:
        lines = [repr(self.info), f"precisions: {', '.join(self.supported_precisions())}"]
        dtypes_by_storages: dict[str, list[str]] = {}
        for dtype in DTYPES + BUFFER_ONLY_DTYPES:
            storages = ", ".join(self.supported_storages(dtype))
            dtypes_by_storages.setdefault(storages, []).append(dtype)
        for storages, dtypes in dtypes_by_storages.items():
            lines.append(f"{', '.join(dtypes)} in: {storages}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return "".join(f"<p>{html.escape(line)}</p>" for line in str(self).splitlines())


@dataclass(frozen=True)
class Launch:
    """A kernel whose arguments are set. It keeps them alive."""

    env: Environment
    handle: cl.Kernel
    arguments: tuple[Any, ...]
    global_size: Sizes
    local_size: Sizes | None

    def enqueue(self) -> Event:
        queue = self.env.queue
        return cl.enqueue_nd_range_kernel(queue, self.handle, self.global_size, self.local_size)


_shared_environments: dict[Device | None, Environment] = {}
_shared_lock = threading.Lock()


def shared_environment(given: Environment | Device | None = None) -> Environment:
    """Return `given` if it is an Environment, or else the shared one for that device.

    >>> tl.upload([1.0]).env is tl.shared_environment()
    True
    """
    if isinstance(given, Environment):
        return given
    if not isinstance(given, Device | None):
        raise Error(f"`env` must be a tl.Environment; got {given!r}.")
    with _shared_lock:
        if given not in _shared_environments:
            device = choose_device(given)
            env = _shared_environments.get(device) or Environment(device)
            _shared_environments[given] = _shared_environments[device] = env
        return _shared_environments[given]
