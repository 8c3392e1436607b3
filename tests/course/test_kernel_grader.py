import numpy as np
import pytest

import tensorlab as tl


@pytest.mark.parametrize(
    ("answer", "expected_text"),
    [
        ("// Nothing yet.", "TO DO"),
        ("dst_write(b, y, x, d, s, ...);", "TO DO"),
        (len, "as text"),
        ("\nfloat4 v = 0\ndst_write(b, y, x, d, s, v);", "line 2"),
        ("dst_write(b, y, x + 1, d, s, 1);", "Out of bounds"),
        ("volatile int n = 1; while (n) {}", "did not finish"),
    ],
)
def test_broken_kernel_gets_a_message(answer, expected_text):
    feedback = tl.exercise("relu").check(answer, timeout=2)
    assert not feedback
    assert expected_text in repr(feedback)


def test_maximum_that_starts_from_a_constant_fails():
    exercise = tl.exercise("channel_max")
    answer = exercise.worked.replace("src_at(b, y, x, d, 0)", "-1e30f").replace("c = 1", "c = 0")
    assert "values differ" in repr(exercise.check(answer))


def test_teacher_defines_a_kernel_exercise():
    square = tl.define_exercise(
        "square",
        "Square <b>src</b>.",
        np.square,
        kernel={},
        sweep={"storages": ["buffer"]},
        hints="<i>v * v",
        worked="float4 v = src_read(b, y, x, d, s); dst_write(b, y, x, d, s, v * v);",
    )
    feedback = square.check(tl.Operation("dst_write(b, y, x, d, s, src_read(b, y, x, d, s) * 2);"))
    assert "the smallest failing case is float32 (1, 1, 1, 1)" in repr(feedback)
    assert "&lt;i&gt;v * v" in feedback._repr_html_()
    assert "<b>src" not in feedback._repr_html_()
