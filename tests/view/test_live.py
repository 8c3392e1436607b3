import ipywidgets
import numpy as np
import pytest

import tensorlab as tl


def get_markup(live):
    return "".join(child.value for child in live.children if isinstance(child, ipywidgets.HTML))


def test_play_starts_at_the_defaults_and_draws_once_for_each_set():
    calls = []

    def draw(count=3, dtype="int16", is_doubled=False):
        calls.append((count, dtype, is_doubled))
        return np.ones(count, dtype)

    toy = tl.play(draw, count=(1, 9), dtype=["int8", "int16"], is_doubled=False)
    toy.set(count=5, dtype="int8")
    toy.controls["is_doubled"].value = True
    assert calls == [(3, "int16", False), (5, "int8", False), (5, "int8", True)]
    assert repr(toy) == "tensor: int8, C (5,)"


def test_play_shows_an_exception_as_text_and_keeps_the_picture():
    def draw(count=2):
        if not count:
            raise KeyError("<img src=x>")
        return np.ones(count)

    toy = tl.play(draw, count=(0, 3))
    toy.set(count=0)
    assert "KeyError('&lt;img src=x&gt;')" in get_markup(toy)
    assert toy.picture.description == ["tensor: float64, C (2,)"]
    toy.set(count=1)
    assert "KeyError" not in get_markup(toy)


def test_interrupted_draw_marks_the_picture_as_stale():
    def draw(count=1):
        if count == 2:
            raise KeyboardInterrupt
        return np.ones(count)

    toy = tl.play(draw, count=(1, 3))
    with pytest.raises(KeyboardInterrupt):
        toy.set(count=2)
    assert "interrupted" in toy.error


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"count": 10}, "`count` must be from 1 to 9; got 10"),
        ({"count": 4, "dtype": "f4"}, "`dtype` cannot be 'f4'. Choose from: 'i1', 'i2'"),
        ({"count": 4, "size": 1}, "Unknown control 'size'"),
    ],
)
def test_set_rejects_a_value_and_changes_nothing(values, message):
    toy = tl.play(
        lambda count=2, dtype="i1": np.ones(count, dtype), count=(1, 9), dtype=["i1", "i2"]
    )
    with pytest.raises(tl.Error, match=message):
        toy.set(**values)
    assert toy.get_values() == {"count": 2, "dtype": "i1"}


@pytest.mark.parametrize(
    ("draw", "controls", "message"),
    [
        (lambda count: 0, {"count": None}, "`count` must be a list"),
        (lambda count: 0, {"count": (5, 1)}, "`count` must be a list"),
        (lambda count: 0, {}, "missing a required argument: 'count'"),
        (lambda: 0, {"count": (1, 2)}, "unexpected keyword argument 'count'"),
        (np.ones(2), {}, "`draw` must be a function"),
    ],
)
def test_play_rejects_invalid_arguments(draw, controls, message):
    with pytest.raises(tl.Error, match=message):
        tl.play(draw, **controls)
