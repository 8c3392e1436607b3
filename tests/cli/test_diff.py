import json
import os
import subprocess
import sys

import numpy as np
import pytest

EXPECTED = np.random.default_rng(0).normal(size=(1, 12, 16, 3)).astype(np.float32)


@pytest.fixture
def run_diff(tmp_path):
    np.save(tmp_path / "expected.npy", EXPECTED)

    def run(*arguments):
        command = [sys.executable, "-c", "import tensorlab.cli; tensorlab.cli.main()", "diff"]
        no_driver = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
        return subprocess.run(
            [*command, *arguments],
            cwd=tmp_path,
            env=os.environ | no_driver,
            capture_output=True,
            text=True,
        )

    return run


def parse_strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_noise_fails_until_the_suggested_tolerance_is_given(run_diff, tmp_path):
    EXPECTED.astype(np.float16).tofile(tmp_path / "gpu.bin")
    process = run_diff("gpu.bin", "expected.npy", "--json")
    result = parse_strict_json(process.stdout)
    assert (process.returncode, result["passed"], result["error_class"]) == (1, False, "rounding")
    flags = [f"--{name}={value}" for name, value in result["suggested_tolerance"].items()]
    process = run_diff("gpu.bin", "expected.npy", *flags)
    assert process.returncode == 0
    assert process.stdout.startswith("PASSED: all 576 values match")
    assert "These bytes match as float16" in process.stdout


def test_fault_is_named_in_json_and_html(run_diff, tmp_path):
    np.save(tmp_path / "bgr.npy", EXPECTED[..., ::-1])
    process = run_diff("bgr.npy", "expected.npy", "--json", "--html", "report.html")
    assert process.returncode == 1
    assert parse_strict_json(process.stdout)["findings"][0]["kind"] == "channel_order"
    assert "FAILED: 384 of 576 values differ" in (tmp_path / "report.html").read_text()


def test_nan_gives_valid_json(run_diff, tmp_path):
    np.save(tmp_path / "nan.npy", EXPECTED * np.nan)
    result = parse_strict_json(run_diff("nan.npy", "expected.npy", "--json").stdout)
    assert (result["max_abs_error"], result["suggested_tolerance"]) == (None, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.npy", "expected.npy"], "There is no file"),
        (["a.bin", "a.bin"], "Pass --expected-dtype."),
        (["a.bin", "expected.npy", "--atol=-1"], "atol"),
    ],
)
def test_errors_exit_with_2(run_diff, tmp_path, arguments, message):
    EXPECTED.tofile(tmp_path / "a.bin")
    process = run_diff(*arguments, "--json")
    assert process.returncode == 2
    assert message in process.stderr
    assert message in parse_strict_json(process.stdout)["error"]


def test_directories_are_compared_by_layer(run_diff, tmp_path):
    np.savez(tmp_path / "cpu.npz", conv=EXPECTED, relu=EXPECTED.clip(0), extra=EXPECTED)
    (tmp_path / "gpu").mkdir()
    EXPECTED.tofile(tmp_path / "gpu/conv.raw")
    EXPECTED.clip(0).tofile(tmp_path / "gpu/relu.raw")
    process = run_diff("gpu", "cpu.npz")
    assert process.returncode == 1
    assert "Only in expected (1): extra." in process.stdout
    assert run_diff("gpu", "cpu.npz", "--ignore-unmatched").returncode == 0

    EXPECTED.tofile(tmp_path / "gpu/relu.raw")
    process = run_diff("gpu", "cpu.npz", "--ignore-unmatched", "--json")
    assert process.returncode == 1
    assert parse_strict_json(process.stdout)["first_divergence"] == "relu"
    assert run_diff("gpu", "cpu.npz", "--actual-key=conv").returncode == 0
