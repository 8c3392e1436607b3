"""Communicate with a kernel while it runs: flags that stop it, and a wait that can be stopped."""

import time

import numpy as np
import pyopencl as cl

from .environment import Environment

ALIGNMENT = 4096  # A CPU driver uses aligned host memory in place.
GPU_SPIN_SECONDS = 0.002


class StatusBuffer:
    """A few int32 values, zero at first. Use it inside `env.lock_and_synchronize()`.

    OpenCL does not promise that a running kernel sees the host's writes. It does on a CPU, where
    the buffer is host memory, and on a GPU whose copy engine works beside its compute units.
    """

    def __init__(self, env: Environment, length: int) -> None:
        self._is_host_memory = not env.info.is_gpu
        self._is_in_use = False
        storage = np.zeros(length + ALIGNMENT // 4, np.int32)
        start = -storage.ctypes.data % ALIGNMENT // 4
        self._values = storage[start : start + length]
        flags = cl.mem_flags.USE_HOST_PTR if self._is_host_memory else cl.mem_flags.COPY_HOST_PTR
        self.buffer = cl.Buffer(env.context, cl.mem_flags.READ_WRITE | flags, hostbuf=self._values)

    def begin_run(self, env: Environment) -> None:
        """Reset the values if an interrupt kept the last run from doing so."""
        if self._is_in_use:
            self.read_and_reset(env)
        self._is_in_use = True

    def write_now(self, env: Environment, index: int, value: int) -> None:
        """Set one value without waiting for the commands in the queue."""
        if self._is_host_memory:
            self._values[index] = value
            return
        second_queue = cl.CommandQueue(env.context)
        cl.enqueue_copy(
            second_queue, self.buffer, np.array([value], np.int32), dst_offset=4 * index
        )

    def read_and_reset(self, env: Environment) -> list[int]:
        """Wait for the queue, return the values, and set them to zero."""
        if self._is_host_memory:
            env.queue.finish()
        else:
            cl.enqueue_copy(env.queue, self._values, self.buffer)
        values: list[int] = self._values.tolist()
        if any(values):
            self._values[:] = 0
            if not self._is_host_memory:
                cl.enqueue_copy(env.queue, self.buffer, self._values)
        self._is_in_use = False
        return values


def wait_for_event(env: Environment, event: cl.Event, timeout: float) -> bool:
    """Return whether `event` ends within `timeout` seconds. KeyboardInterrupt ends the wait.

    It polls, because Python handles no signal during a driver's own wait.
    """
    env.queue.flush()
    # Spinning has the lowest latency, but on a CPU it would take a core from the kernel.
    spin_seconds = GPU_SPIN_SECONDS if env.info.is_gpu else 0
    start = time.perf_counter()
    while event.command_execution_status > cl.command_execution_status.COMPLETE:
        elapsed = time.perf_counter() - start
        if elapsed > timeout:
            return False
        if elapsed > spin_seconds:
            time.sleep(min(elapsed / 25, 0.02))
    return True
