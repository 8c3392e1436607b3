"""A quick part of benchmarks/diagnosis_accuracy.py, on real photos and activations."""

from pathlib import Path

import pytest

SEED = 7


@pytest.fixture
def evaluation(monkeypatch):
    pytest.importorskip("skimage")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    import diagnosis_accuracy
    import diagnosis_data

    monkeypatch.setattr(diagnosis_data, "NETWORK_LAYER_COUNTS", {"mobilenet": 8})
    return diagnosis_accuracy


def test_first_finding_repairs_a_second_input(evaluation):
    outcomes = [evaluation.run_case(SEED, number) for number in range(24)]
    failures = [outcome for outcome in outcomes if not outcome.is_right]
    assert len(failures) <= 2, failures


def test_controls_have_no_finding(evaluation):
    outcomes = [evaluation.run_control(SEED, number) for number in range(18)]
    assert [outcome for outcome in outcomes if outcome.findings] == []
