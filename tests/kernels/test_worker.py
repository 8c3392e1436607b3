"""The child process."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from tensorlab.kernels.worker import Worker, WorkerFailure


def test_each_failure_is_named_and_the_next_call_works():
    with Worker() as worker:
        with pytest.raises(WorkerFailure, match="raised ZeroDivisionError"):
            worker.call(10, lambda: print("x" * 10_000) or 1 / 0)
        assert worker.printed == "x" * 600
        with pytest.raises(WorkerFailure, match="raised SystemExit"):
            worker.call(10, sys.exit, 3)
        with pytest.raises(WorkerFailure, match="cannot be pickled"):
            worker.call(10, print, threading.Lock())
        with pytest.raises(WorkerFailure, match="crashed its process"):
            worker.call(10, os._exit, 1)
        pid = worker.call(10, os.getpid)
        with pytest.raises(WorkerFailure, match=r"did not finish in 0\.1 s"):
            worker.call(0.1, time.sleep, 1000)
        assert not psutil.pid_exists(pid)


def test_an_interrupt_kills_the_child():
    worker = Worker()
    pid = worker.call(10, os.getpid)
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        worker.call(1000, time.sleep, 1000)
    assert not psutil.pid_exists(pid)


def test_a_busy_child_ends_when_its_parent_is_killed():
    script = (
        "import os, time; from tensorlab.kernels.worker import Worker; worker = Worker();"
        "print(worker.call(60, os.getpid), flush=True); worker.call(1000, time.sleep, 1000)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    deadline = time.monotonic() + 30
    with contextlib.suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
