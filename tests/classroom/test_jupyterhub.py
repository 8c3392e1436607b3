"""Three learners at once on a real JupyterHub, set up as docs/teaching.md says, from the wheel.

Needs the Python package jupyterhub, and configurable-http-proxy (from npm) on PATH.
"""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import nbformat
import pytest
import requests
import websocket

ROOT = Path(__file__).parents[2]
TIMEOUT = 180
EXERCISE_BY_USER = {"learner1": "relu", "learner2": "mirror", "learner3": "transpose"}
LESSON = "tensorlab-course/05_a_first_kernel.ipynb"
LOOPBACK_CONFIG = """
c.JupyterHub.bind_url = "http://127.0.0.1:{ports[0]}"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{ports[1]}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{ports[2]}"
c.JupyterHub.authenticator_class = "null"
c.Authenticator.allowed_users = {users}
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = "{directory}/home/{{username}}"
c.Spawner.args = ["--allow-root"]
c.Spawner.env_keep = ["PATH", "OCL_ICD_VENDORS"]
c.Spawner.http_timeout = c.Spawner.start_timeout = {timeout}
c.JupyterHub.services = [{{"name": "test", "api_token": "{token}"}}]
c.JupyterHub.load_roles = [
    {{"name": "test", "services": ["test"], "scopes": ["admin:servers", "access:servers"]}}
]
"""


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"no result after {TIMEOUT} s"
        time.sleep(0.3)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@dataclass
class Hub:
    address: str
    token: str

    def request(self, method, path, body=None):
        url, headers = f"http://{self.address}{path}", {"Authorization": f"token {self.token}"}
        with requests.Session() as session:
            session.trust_env = False  # Loopback needs no proxy.
            return session.request(
                method, url, json=body, headers=headers, timeout=TIMEOUT, allow_redirects=False
            )

    def is_serving(self, path):
        try:
            return self.request("GET", path).status_code == 200
        except requests.ConnectionError:
            return False

    def run_in_new_kernel(self, user, sources):
        """Run `sources` in a kernel for LESSON, and return the text of their outputs."""
        body = {"path": LESSON, "type": "notebook", "kernel": {"name": "python3"}}
        session = self.request("POST", f"/user/{user}/api/sessions", body).json()
        url = f"ws://{self.address}/user/{user}/api/kernels/{session['kernel']['id']}/channels"
        header = [f"Authorization: token {self.token}"]
        connection = websocket.create_connection(url, TIMEOUT, header=header)
        with closing(connection):
            outputs = [execute(connection, source) for source in sources]
        self.request("DELETE", f"/user/{user}/api/sessions/{session['id']}")
        return outputs


def execute(connection, source):
    header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "version": "5.3"}
    request = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
    connection.send(json.dumps(request | {"content": {"code": source, "silent": False}}))
    text = ""
    while True:
        message = connection.recv()
        if isinstance(message, bytes):  # A widget's binary buffers.
            continue
        message = json.loads(message)
        if message["parent_header"].get("msg_id") != header["msg_id"]:
            continue
        content = message["content"]
        assert message["msg_type"] != "error", (source, content)
        if content.get("execution_state") == "idle":
            return text
        text += content.get("text", "") + content.get("data", {}).get("text/plain", "")


@pytest.fixture
def environment_directory(tmp_path):
    """A virtual environment with the wheel, which takes its dependencies from this Python."""
    pip = ["-m", "pip", "--quiet"]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([sys.executable, *pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    directory = tmp_path / "venv"
    subprocess.run(
        [sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", directory],
        check=True,
    )
    install = ["install", "--no-deps", "--ignore-installed", *tmp_path.glob("*.whl")]
    subprocess.run([directory / "bin/python", *pip, *install], check=True, env=variables)
    # The installed launcher would start the outer Python.
    launcher = directory / "bin/jupyterhub-singleuser"
    launcher.write_text('#!/bin/sh\nexec python -m jupyterhub.singleuser "$@"\n')
    launcher.chmod(0o755)
    return directory


@pytest.fixture
def hub(tmp_path, environment_directory):
    manual = (ROOT / "docs/teaching.md").read_text(encoding="utf-8")
    documented_config = re.search(r"(?s)```python\n(# jupyterhub_config\.py.*?)```", manual)[1]
    ports, token = [find_free_port() for _ in range(3)], secrets.token_hex(16)
    loopback_config = LOOPBACK_CONFIG.format(
        ports=ports, users=set(EXERCISE_BY_USER), directory=tmp_path, timeout=TIMEOUT, token=token
    )
    (tmp_path / "jupyterhub_config.py").write_text(documented_config + loopback_config)
    variables = os.environ | {"PATH": f"{environment_directory}/bin:{os.environ['PATH']}"}
    command = [sys.executable, "-m", "jupyterhub"]
    with subprocess.Popen(command, cwd=tmp_path, env=variables) as process:
        try:
            hub = Hub(f"127.0.0.1:{ports[0]}", token)
            wait_until(lambda: process.poll() is not None or hub.is_serving("/hub/api/"))
            assert process.poll() is None, "JupyterHub did not start; see its log"
            yield hub
        finally:
            process.terminate()


def test_three_learners_work_at_once(hub, environment_directory):
    def work_as(user):
        hub.request("POST", f"/hub/api/users/{user}/server").raise_for_status()
        wait_until(lambda: hub.is_serving(f"/user/{user}/api/status"))
        lesson = hub.request("GET", f"/user/{user}/api/contents/{LESSON}").json()["content"]
        cells = nbformat.from_dict(lesson).cells
        sources = [cell.source for cell in cells if cell.cell_type == "code"]
        exercise = f"tl.exercise({EXERCISE_BY_USER[user]!r})"
        answer = f"{exercise}.check({exercise}.worked, timeout=60)"
        feedback = hub.run_in_new_kernel(user, [*sources, answer])[-1]
        after_restart = hub.run_in_new_kernel(
            user,
            [
                "import tensorlab as tl; print(*tl.show_progress().solved)",
                "print(tl.__file__)",
                "print(tl.shared_environment().device.max_compute_units)",
            ],
        )
        return feedback, *after_restart

    with ThreadPoolExecutor(len(EXERCISE_BY_USER)) as executor:
        results = list(executor.map(work_as, EXERCISE_BY_USER))
    for name, result in zip(EXERCISE_BY_USER.values(), results, strict=True):
        feedback, solved, package_path, thread_count = result
        assert feedback.startswith(f"PASSED: {name}")
        assert solved.split() == [name]
        assert package_path.startswith(str(environment_directory))
        assert int(thread_count) == 1
