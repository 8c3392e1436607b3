"""Kernel time from the driver's profiling events, beside a copy on the same device."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from ..device.environment import Environment, Event
from ..device.memory import copy_buffer
from ..device.tensor import Tensor
from ..layout.descriptor import TensorDescriptor
from ..layout.index_map import ceil_div
from .call import PreparedCall
from .isolation import run_safely
from .runner import get_runner


@dataclass(frozen=True, repr=False)
class Timing:
    """The median time of a kernel, and of a copy that reads and writes as many bytes."""

    seconds: float
    copy_seconds: float
    nbytes: int  # Of all inputs and outputs, each counted once.
    repeat: int
    device_name: str
    staged_names: tuple[str, ...]  # Textures that the kernel accessed through a buffer.

    @property
    def milliseconds(self) -> float:
        return 1000 * self.seconds

    @property
    def gigabytes_per_second(self) -> float:
        return self.nbytes / self.seconds / 1e9

    @property
    def copy_gigabytes_per_second(self) -> float:
        return self.nbytes / self.copy_seconds / 1e9

    def __repr__(self) -> str:
        lines = [
            f"{self.milliseconds:,.4g} ms on {self.device_name} (median of {self.repeat} runs)",
            f"{self.nbytes:,} bytes of inputs and outputs at "
            f"{self.gigabytes_per_second:,.4g} GB/s: "
            f"{self.copy_seconds / self.seconds:.1%} of a copy, "
            f"which reaches {self.copy_gigabytes_per_second:,.4g} GB/s",
        ]
        if self.staged_names:
            lines.append(
                f"The kernel accessed the texture of {', '.join(self.staged_names)} through a "
                "buffer, so this time says nothing about texture hardware."
            )
        return "\n".join(lines)


def measure_call(call: PreparedCall, repeat: int) -> Timing:
    """Run `call` once with all its guards, and then `repeat` times with profiling."""
    run_safely(*call)
    request, tensors, parameter_data = call
    env = tensors[0].env
    runner = get_runner(request, env)
    nbytes = sum(tensor.descriptor.nbytes for tensor in set(tensors))
    copied = TensorDescriptor(ceil_div(nbytes, 2 * 4), "int32", "nhwc")
    source, target = Tensor.allocate(copied, env).memory, Tensor.allocate(copied, env).memory
    with env.lock_and_synchronize():
        source.clear()  # A CPU maps untouched memory to one page of zeros, which reads too fast.

    def enqueue_copy() -> Event:
        return copy_buffer(env, source.buffer, target.buffer, copied.nbytes)

    return Timing(
        seconds=_measure_median(env, lambda: runner.enqueue(tensors, parameter_data), repeat),
        copy_seconds=_measure_median(env, enqueue_copy, repeat),
        nbytes=nbytes,
        repeat=repeat,
        device_name=env.info.name,
        staged_names=runner.staged_names,
    )


def _measure_median(env: Environment, enqueue: Callable[[], Event], repeat: int) -> float:
    with env.lock_and_synchronize(profiling=True):
        events = [enqueue() for _ in range(1 + repeat)]
    durations = [env.get_duration(event) for event in events[1:]]  # The first run warms up.
    return max(statistics.median(durations), 1e-9)
