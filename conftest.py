import dataclasses
import os
import signal
import tempfile

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import tensorlab as tl

collect_ignore = ["tests/under_oclgrind.py", "tests/reference_engines.py"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# A shell's background job ignores SIGINT, which the tests of interrupts send.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Set at import, so that the notebook kernels of nbval inherit it.
progress_directory = tempfile.TemporaryDirectory()
os.environ["TENSORLAB_PROGRESS_FILE"] = os.path.join(progress_directory.name, "progress.json")


@pytest.fixture(autouse=True)
def add_doctest_names(doctest_namespace):
    doctest_namespace.update(tl=tl, np=np)


PROFILE_CHANGES = {
    "plain": {},
    "offset_tables": {"min_optimized_size": 0},
    "gather": {"min_optimized_size": 0, "max_offset_table_length": 0},
}


@pytest.fixture(scope="session", params=PROFILE_CHANGES)
def each_env(request):
    """An environment in which small tensors use each of the copy kernels in turn."""
    env = tl.Environment()
    env.info = dataclasses.replace(env.info, **PROFILE_CHANGES[request.param])
    return env


@pytest.fixture(scope="session")
def gpu_like_env():
    """On any device: work groups, staging copies, and kernels that address images directly."""
    env = tl.Environment()
    changes = {"is_gpu": True, "work_group_size": 4, "min_direct_image_size": 0}
    env.info = dataclasses.replace(env.info, min_optimized_size=0, **changes)
    return env
