import itertools

import pytest

import tensorlab as tl
from tensorlab.view import matrix


@pytest.fixture
def int8_cases(monkeypatch):
    cases = [case for case in tl.matrix_cases() if case.dtype == "int8"]
    monkeypatch.setattr(matrix, "matrix_cases", lambda: cases)


def test_interrupt_returns_the_grid_so_far(monkeypatch):
    counter = itertools.count()

    def interrupt_at_twenty(descriptor, env):
        if next(counter) == 20:
            raise KeyboardInterrupt
        return tl.round_trip(descriptor, env=env)

    monkeypatch.setattr(matrix, "round_trip", interrupt_at_twenty)
    picture = tl.run_matrix()
    assert repr(picture) == "Interrupted: 20 of 630 round trips have run; 20 are exact and 0 failed"
    assert picture.svg.count(": exact</title>") == 20
    assert picture.svg.count(": not run</title>") == 610


def test_wrong_downloads_are_marked_and_located(monkeypatch, int8_cases):
    download = tl.Tensor.download

    def corrupt_texture_3d(tensor):
        values = download(tensor)
        if tensor.descriptor.storage == "texture_3d":
            values.flat[0] += 1
        return values

    monkeypatch.setattr(tl.Tensor, "download", corrupt_texture_3d)
    picture = tl.run_matrix()
    assert picture.lines[:3] == [
        "FAILED: 56 of 70 round trips are exact",
        "The failures are in texture_3d, with int8.",
        "  int8 HWC (6, 7, 3) in texture_3d: 1 of 126 values differ",
    ]
    assert picture.svg.count("values differ</title>") == 14


def test_driver_error_fails_only_its_case(monkeypatch, int8_cases):
    def fail_one_shape(descriptor, env):
        if descriptor.shape == (1, 4, 12):
            raise RuntimeError("<out of resources>")
        return tl.round_trip(descriptor, env=env)

    monkeypatch.setattr(matrix, "round_trip", fail_one_shape)
    picture = tl.run_matrix()
    assert picture.lines[0] == "FAILED: 65 of 70 round trips are exact"
    assert "RuntimeError: &lt;out of resources&gt;" in picture.svg
