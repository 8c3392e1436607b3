"""Long use, oversized input and interrupts. Each test runs in its own process, on Linux."""

import inspect
import os
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def read_megabytes(field="VmRSS"):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024


def run_script(script, **variables):
    source = f"import numpy as np, tensorlab as tl\n{inspect.getsource(read_megabytes)}"
    command = [sys.executable, "-c", source + textwrap.dedent(script)]
    result = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=500
    )
    assert result.returncode == 0, result.stderr


def test_ten_thousand_uploads_leave_memory_flat():
    run_script("""
        rng, storages, sizes = np.random.default_rng(0), ["buffer", "texture_2d", "texture_3d"], []
        for n in range(10_000):
            array = np.full(rng.integers(1, 24, 3), n, ["f4", "i2"][n % 2])
            assert tl.upload(array, storages[n % 3]).download().flat[-1] == n
            sizes.append(read_megabytes())
        assert sizes[-1] - sizes[2000] < 15, sizes[::1000]
    """)


def test_peak_host_memory_is_a_small_multiple_of_the_tensor():
    run_script("""
        array = np.ones((1, 2048, 2048, 8), "f4")
        descriptor = tl.TensorDescriptor(array.shape)
        tl.upload(array, "texture_2d").download()
        for call, multiple in (
            (lambda: tl.upload(array, "texture_2d").download(), 2),
            (lambda: tl.unpack(tl.pack(array, descriptor), descriptor), 2),
            (lambda: tl.validate(array, array), 1),
            (lambda: tl.round_trip(array.shape, data=array), 3.25),
        ):
            call()
            tl.shared_environment().pool.clear()
            open("/proc/self/clear_refs", "w").write("5")
            before = read_megabytes()
            call()
            growth = read_megabytes("VmHWM") - before
            assert growth < multiple * 128 + 16, (multiple, growth)
    """)


def test_oversized_shapes_are_rejected_under_a_memory_limit():
    run_script(
        """
        import resource, pytest
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        small = tl.upload([1.0])
        too_many_values, no_memory = "at most 2,147,483,647 values", "cannot hold|allocation failed"
        for call, message in (
            (lambda: tl.round_trip((10**5, 10**5, 3)), too_many_values),
            (lambda: tl.round_trip((20_000, 20_000, 4)), no_memory),
            (lambda: tl.upload(np.broadcast_to(np.int8(1), (2**16, 2**15 + 1))), too_many_values),
            (lambda: tl.upload([1], padding=10**6), too_many_values),
            (lambda: tl.tile(small, (10**9, 10**9)), too_many_values),
            (lambda: tl.tile(small, 10**9), no_memory),
            (lambda: tl.sample((10**6, 10**6)), too_many_values),
            (lambda: tl.photo(10**6, 10**6), too_many_values),
            (lambda: tl.Operation("", shape=(10**6, 10**6))(small), too_many_values),
        ):
            with pytest.raises(tl.Error, match=message):
                call()
        assert tl.round_trip((2, 3)) and read_megabytes("VmHWM") < 1000
        """,
        PYOPENCL_CTX="port",
    )


def test_an_interrupt_leaves_the_device_usable():
    run_script("""
        import os, signal, threading, pytest
        signal.signal(signal.SIGINT, signal.default_int_handler)
        array = tl.sample((1, 300, 300, 7))
        tl.upload(array, "texture_2d").download()
        for delay in 0.05, 0.07, 0.11:
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
                while True:
                    tl.upload(array, "texture_2d").download()
            assert tl.round_trip(array.shape, storage="texture_2d")
    """)
