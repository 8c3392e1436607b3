"""binder/ as repo2docker reads it. Needs the Python package jupyter-repo2docker, but no Docker."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_repo2docker_uses_every_file_of_binder(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path], check=True)  # As Binder does.
    options = ["--no-build", "--user-id=1000", "--user-name=learner"]
    dockerfile = subprocess.check_output(
        [sys.executable, "-m", "repo2docker", *options, tmp_path],
        text=True,
        stderr=subprocess.STDOUT,
    )
    python_version = (ROOT / ".python-version").read_text().strip()
    assert f"Building conda environment for python={python_version}" in dockerfile
    assert 'env update -p ${NB_PYTHON_PREFIX} --file "binder/environment.yml"' in dockerfile
    assert "RUN ./binder/postBuild" in dockerfile
    assert 'R2D_ENTRYPOINT="${REPO_DIR}/binder/start"' in dockerfile


def test_start_limits_pocl_to_the_container():
    program = (
        "import tensorlab as tl; device = tl.shared_environment().device; "
        "print(device.max_compute_units, device.global_mem_size)"
    )
    command = ["sh", ROOT / "binder/start", sys.executable, "-c", program]
    thread_count, memory_size = map(int, subprocess.check_output(command).split())
    assert thread_count == 1
    assert memory_size <= 2**30


def test_binder_has_the_projects_environment():
    assert (ROOT / "binder/environment.yml").read_text() == (ROOT / "environment.yml").read_text()
