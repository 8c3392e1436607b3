import os
import subprocess
import sys


def run_doctor(**variables):
    command = [sys.executable, "-c", "from tensorlab.cli import main; main()", "doctor"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_a_working_device_gets_a_self_test_and_no_installation_help():
    result = run_doctor()
    assert result.returncode == 0
    assert "self-test: 632 of 632 passed" in result.stdout
    assert "To get an OpenCL driver" not in result.stdout


def test_without_a_driver_it_prints_installation_help(tmp_path):
    result = run_doctor(OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES="")
    assert result.returncode == 1
    assert all(system in result.stdout for system in ("Debian", "macOS", "Windows", "Colab"))
