from collections import Counter

import numpy as np
import pytest

from tensorlab.course.values import find_difference


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ({"s": np.int64(0), "lane": 1}, {"lane": 1, "s": 0}),
        (Counter("aab"), {"a": 2, "b": 1}),
        (frozenset({1, 2}), {2, 1}),
        (["buffer", "texture_2d"], ("buffer", "texture_2d")),
        (["a", "b"], np.array(["a", "b"])),
        ((np.ones(2), [[0, 0]]), (np.ones(2), np.zeros((1, 2)))),
        ({"x": [np.nan]}, {"x": np.array([np.nan])}),
        (np.empty((0, 3)), np.empty((0, 3))),
        (np.True_, True),
        (2**70, 2**70),
        (np.array([1j]), np.array([1j])),
        (None, None),
    ],
)
def test_equal_results_match(actual, expected):
    assert find_difference(actual, expected, rtol=0) is None


@pytest.mark.parametrize(
    ("actual", "expected", "path"),
    [
        ({"s": 1}, {"s": 0}, "['s']"),
        ({"s": 0, "lane": 0}, {"s": 0}, ""),
        ([1, 2], {1, 2}, ""),
        ("ab", ["a", "b"], ""),
        (["a", "c"], ["a", "b"], "[1]"),
        ((np.ones(2), np.ones(3)), (np.ones(2), np.zeros(3)), "[1]"),
        (np.ones((2, 1)), np.ones(2), ""),
        (np.empty((0, 2)), np.empty((0, 3)), ""),
        (2**70 + 1, 2**70, ""),
        (np.array([True, True]), True, ""),
        (0, None, ""),
        (1e308, np.inf, ""),
    ],
)
def test_difference_has_the_path_of_the_first_wrong_part(actual, expected, path):
    assert find_difference(actual, expected, rtol=0).path == path


def test_rtol_applies_inside_containers():
    assert find_difference({"a": (1.0005,)}, {"a": (1.0,)}, rtol=1e-3) is None
    assert find_difference({"a": (1.002,)}, {"a": (1.0,)}, rtol=1e-3).path == "['a'][0]"
