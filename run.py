"""Run a command in the project's environment, building it first if it is missing or stale.

python run.py lab            open JupyterLab on the tour
python run.py test [ARGS]    run the tests
python run.py COMMAND ...    anything else, such as `tensorlab doctor` or `ruff check`
"""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PREFIX = ROOT / ".conda"
PYTEST_OPTIONS = (
    "-nauto --dist loadscope --nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg"
)
SHORTCUTS = {
    "lab": ["jupyter", "lab", "notebooks/00_tour.ipynb"],
    "test": ["python", "-m", "pytest", *PYTEST_OPTIONS.split()],
}


def parse_requirements(recipe: str, indent: int) -> list[str]:
    """Return the list items of environment.yml at one indentation; PyYAML may be missing."""
    dependencies = recipe.partition("dependencies:")[2]
    items = re.findall(rf"^ {{{indent}}}- (\S+)", dependencies, re.MULTILINE)
    return [item for item in items if item != "pip:"]


def install_conda_packages(specs: list[str]) -> None:
    """Install `specs` into PREFIX with py-rattler, which needs no conda."""
    if sys.platform != "linux":
        specs.remove("ocl-icd-system")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as tool_directory:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tool_directory]
        subprocess.run([*pip, "py-rattler"], check=True)
        sys.path.insert(0, tool_directory)
        from rattler import VirtualPackage, install, solve

        async def solve_and_install() -> None:
            packages = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
            await install(packages, PREFIX, execute_link_scripts=True, show_progress=False)

        asyncio.run(solve_and_install())


def update_environment() -> None:
    """Build PREFIX unless it was built here from the current recipe."""
    recipe = Path("environment.yml").read_text(encoding="utf-8")
    expected_stamp = f"{ROOT}\n{recipe}{Path('pyproject.toml').read_text(encoding='utf-8')}"
    stamp_path = PREFIX / "built-from.txt"
    if stamp_path.exists() and stamp_path.read_text(encoding="utf-8") == expected_stamp:
        return
    print("Building the environment in .conda ...", flush=True)
    install_conda_packages(parse_requirements(recipe, indent=2))
    python = PREFIX / ("python.exe" if os.name == "nt" else "bin/python")
    pip = [str(python), "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, *parse_requirements(recipe, indent=6)], check=True)
    subprocess.run([*pip, "--no-deps", "--editable", "."], check=True)
    stamp_path.write_text(expected_stamp, encoding="utf-8")


def activate_environment() -> None:
    subdirectories = ["", "Library/bin", "Scripts"] if os.name == "nt" else ["bin"]
    directories = [str(PREFIX / name) for name in subdirectories]
    os.environ["PATH"] = os.pathsep.join([*directories, os.environ["PATH"]])
    os.environ["CONDA_PREFIX"] = str(PREFIX)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    os.chdir(ROOT)
    activate_environment()
    update_environment()
    command = SHORTCUTS.get(sys.argv[1], sys.argv[1:2]) + sys.argv[2:]
    if os.name == "nt":  # There, execvp returns at once and loses the exit status.
        signal.signal(signal.SIGINT, lambda *_: None)  # The child handles Ctrl+C.
        sys.exit(subprocess.call([shutil.which(command[0]) or command[0], *command[1:]]))
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
