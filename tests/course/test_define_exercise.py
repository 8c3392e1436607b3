import numpy as np
import pytest

import tensorlab as tl


def test_exercise_may_return_a_dict():
    exercise = tl.define_exercise(
        "locate",
        "Return the slice of `c`.",
        lambda c: {"s": c // 4},
        cases=range(9),
        worked="def locate(c):\n    return dict(s=c >> 2)",
    )
    assert repr(exercise.check(lambda c: {"s": c // 5})).splitlines() == [
        "FAILED: locate: for c=4: you return {'s': 0}, and it should be {'s': 1}.",
        "Task: Return the slice of `c`.",
    ]


def test_reply_points_into_a_long_result():
    exercise = tl.define_exercise("count", "Count.", lambda n: list(range(n)), cases=[20])
    feedback = exercise.check(lambda n: [*range(n - 1), 0])
    assert "...], in which [19] is 0, and it should be 19." in repr(feedback)


def test_result_with_fewer_axes_than_its_descriptor_is_explained():
    exercise = tl.define_exercise(
        "identity",
        "Return an identity matrix.",
        lambda n: np.eye(n),
        cases=[2, 3],
        stored_as=lambda n: tl.TensorDescriptor((n, n, 1), "float64", "nhwc"),
    )
    assert "2 of 4 values differ" in exercise.check(lambda n: np.ones((n, n)))._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cases": [(1, 2)]}, "`reference` raised TypeError"),
        ({"cases": []}, "at least one case"),
        ({"cases": 3}, "`cases` must be a list"),
        ({"worked": "def negate(a):\n    return a"}, "`worked` solution does not pass"),
        ({"worked": "def negate(a) return"}, "`worked` must be Python source"),
        ({"reference": lambda a: None}, "returns None for every case"),
        ({"reference": lambda a: object()}, "no answer can pass"),
        ({"forbidden": "np.tile"}, "full names such as 'numpy.tile'"),
        ({"draw": lambda: None}, "`draw` raised TypeError"),
        ({"kernel": {"input": "a"}}, "`kernel` has an invalid key"),
        ({"kernel": {}, "reference": lambda a, b: a}, "`reference`.*TypeError"),
    ],
)
def test_invalid_exercise_is_refused_when_defined(options, message):
    with pytest.raises(tl.Error, match=message):
        tl.define_exercise("negate", "Return -a.", **({"reference": np.negative} | options))
    with pytest.raises(tl.Error, match="negate"):
        tl.exercise("negate")
