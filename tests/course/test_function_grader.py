import ctypes
import math
import os

import numpy as np
import pytest

import tensorlab as tl


def loop_forever(C):
    while True:
        print("still running")


@pytest.mark.parametrize(
    ("answer", "expected_text"),
    [
        (None, "TO DO"),
        (lambda C: ..., "TO DO"),
        (lambda C: None, "Is a return missing?"),
        (3, "give the function itself, which takes (C)"),
        (lambda: 1, "takes 0 positional arguments"),
        (lambda C: "one", "you return 'one', and it should be 1"),
        (lambda C: np.ceil(C / 4), "must be an integer"),
        (lambda C: print("C is", C) or 0, "C is 1"),
        (lambda C: np.zeros(10**9), "far too many"),
        (lambda C: ctypes.string_at(0), "crashed"),
        (lambda C: os.sys.exit(), "SystemExit"),
        (loop_forever, "did not finish in 1 s"),
    ],
)
def test_broken_function_gets_a_message(answer, expected_text):
    feedback = tl.exercise("slice_count").check(answer, timeout=1)
    assert not feedback
    assert expected_text in repr(feedback)
    assert "Task: Return how many slices" in repr(feedback)


def test_exception_shows_the_learners_lines_and_no_library_line():
    def read_second(values):
        return np.take(values, 1)

    def slice_count(C):
        return read_second(np.ones(C, int))

    lines = repr(tl.exercise("slice_count").check(slice_count)).splitlines()
    assert "for C=1: your function raised IndexError: index 1 is out of bounds" in lines[0]
    assert lines[1:-1] == [
        f"Line {slice_count.__code__.co_firstlineno + 1}, in slice_count:",
        "  return read_second(np.ones(C, int))",
        f"Line {read_second.__code__.co_firstlineno + 1}, in read_second:",
        "  return np.take(values, 1)",
    ]


def make_packer_test(make_array):
    def test_packer(packer):
        a = make_array()
        return np.array_equal(packer(a), tl.pack(a, tl.TensorDescriptor(a.shape, a.dtype)))

    return test_packer


def pack_with_loops(a):
    H, W, C = a.shape
    memory = np.zeros((math.ceil(C / 4), H, W, 4))
    for h, w, c in np.ndindex(a.shape):
        memory[c // 4, h, w, c % 4] = a[h, w, c]
    return list(memory.flat)


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("test_a_packer", make_packer_test(lambda: np.arange(210).reshape(2, 3, 7, 5))),
        ("test_a_packer", make_packer_test(lambda: np.random.default_rng().random((2, 3, 7, 5)))),
        ("pack_slices", pack_with_loops),
        ("hwc_index", lambda offset, *shape: np.unravel_index(offset, shape)),
        ("slice_and_lane", lambda c: np.array(divmod(c, 4))),
        ("tile_source", lambda index, shape: (i % n for i, n in zip(index, shape, strict=True))),
        ("same_bits", lambda a, b: (a.view(np.int32) == b.view(np.int32)).all()),
    ],
)
def test_right_answer_in_another_form_passes(name, answer):
    feedback = tl.exercise(name).check(answer)
    assert feedback, feedback


def pack_through_alias(a):
    from tensorlab.layout.packing import pack as arrange

    return arrange(a, tl.TensorDescriptor(a.shape, a.dtype, "texture_2d"))


def make_first_call_test():
    calls = []
    return lambda packer: calls.append(packer) or len(calls) == 1


@pytest.mark.parametrize(
    ("name", "answer", "expected_text"),
    [
        ("pack_texture", pack_through_alias, "calls tensorlab's"),
        ("tile_shape", lambda shape, reps: np.tile(np.ones(shape), reps).shape, "calls numpy.tile"),
        ("same_bits", lambda a, b: a.flat[-1].tobytes() == b.flat[-1].tobytes(), "should be False"),
        ("test_a_packer", lambda packer: packer.__name__ == "right", "the correct packer"),
        ("test_a_packer", lambda packer: "correct" in repr(packer), "the correct packer"),
        ("test_a_packer", make_first_call_test(), "reverses the channels"),
    ],
)
def test_shortcut_fails(name, answer, expected_text):
    feedback = tl.exercise(name).check(answer)
    assert not feedback
    assert expected_text in repr(feedback)


def test_cause_comes_from_the_largest_case_and_no_formula_is_shown():
    feedback = tl.exercise("channels_first").check(lambda a: a.reshape(np.moveaxis(a, 3, 1).shape))
    assert "for a=<int32 array (1, 1, 2, 3)>" in repr(feedback)
    assert "Cause, seen on the larger shape (3, 5, 2, 11): axis_order" in repr(feedback)
    assert "c*H" not in feedback._repr_html_()
    assert "(0, 3, 1, 2)" not in repr(feedback)


def test_feedback_names_no_storage_from_a_later_lesson():
    def pack_without_transpose(a):
        return np.pad(a, [(0, 0), (0, 0), (0, -a.shape[2] % 4)]).ravel()

    text = repr(tl.exercise("pack_slices").check(pack_without_transpose))
    assert "values differ" in text
    assert [name for name in tl.STORAGES if name in text and "_" in name] == []


def test_solution_is_shown_only_on_request():
    exercise = tl.exercise("slice_count")
    page = exercise.check(None)._repr_html_()
    assert "(C + 3)" not in page + repr(exercise)
    assert "<details><summary>Hint 1" in page
    assert "(C + 3) // 4" in repr(exercise.solution())
    assert exercise.hints[1] in repr(exercise.hint(2))
    with pytest.raises(tl.Error, match="2 hint"):
        exercise.hint(3)
