"""Lesson 4: exact storage, and tests that can fail."""

import itertools

import numpy as np

from ...layout.dtypes import Array
from ..cases import TENSORLAB, make_stored_as, pack_as
from ..definition import Exercise
from .packers import PACKERS

LESSON = "04_the_round_trip"

NAN_WITH_PAYLOAD = np.uint32(0x7FC00001).view(np.float32)
SPECIAL_VALUES = [1, 1 + 2**-23, 2, 0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, NAN_WITH_PAYLOAD]


def _survives_half(a: Array) -> Array:
    with np.errstate(over="ignore"):
        return a.astype(np.float16) == a


def _build_same_bits_cases() -> list[tuple[Array, Array]]:
    cases = [
        (np.array([7, first], np.float32), np.array([7, second], np.float32))
        for first, second in itertools.product(SPECIAL_VALUES, repeat=2)
    ]
    for shape in (5,), (2, 3), (2, 2, 3):
        a = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        a.flat[1] = np.nan
        cases += [(a, a.copy()), (a, np.flip(a).copy()), (a, np.roll(a, 1, axis=0))]
        # The lowest bit and the sign bit differ at each index in turn.
        for index, bit in itertools.product(np.ndindex(shape), (0, 31)):
            b = a.copy()
            b.view(np.uint32)[index] ^= np.uint32(1 << bit)
            cases.append((a, b))
    return cases


EXERCISES = [
    Exercise(
        "survives_half",
        "`a` is a float32 array. Return a bool array that is true for the values that are "
        "unchanged after conversion to float16 and back.",
        _survives_half,
        cases=[
            np.array(values, np.float32)
            for values in (
                [1, 0.5, 0.1],
                [2047, 2048, 2049, 2050, 4098],
                [1.0001, 65504, 70000, 1e-9, -3.25, 2**-24],
                [0, 65536, -65536, 2**-25, 1 + 2**-10, 1 + 2**-11, 1 + 2**-23, np.inf],
                [[0.25, 0.3, -2049], [-2050, 3 * 2**-24, 3 * 2**-25]],
            )
        ],
        forbidden=TENSORLAB,
        hints=[
            "Do not reason about ranges: convert with `astype`.",
            "Compare with `==`. `np.isclose` would accept the change that you are looking for.",
        ],
        worked="""
            def survives_half(a):
                with np.errstate(over="ignore"):  # Past 65,519 a value becomes infinity.
                    return a.astype(np.float16).astype(np.float32) == a
        """,
    ),
    Exercise(
        "same_bits",
        "Return whether two float32 arrays of one shape hold exactly the same bits. "
        "Note that `-0.0 == 0.0`, and that `nan != nan`.",
        lambda a, b: a.tobytes() == b.tobytes(),
        cases=_build_same_bits_cases(),
        forbidden=TENSORLAB,
        hints=[
            "Two integers are equal only if their bits are.",
            "`a.view(np.uint32)` shows the same bytes as integers; `astype` would convert them.",
        ],
        worked="""
            def same_bits(a, b):
                return np.array_equal(a.view(np.uint32), b.view(np.uint32))
        """,
    ),
    Exercise(
        "pack_texture",
        "`a` has the shape `(B, H, W, C)`. Without `tl.pack`, return the flat memory of "
        "`texture_2d`, whose order is h, slice, w, b, lane.",
        lambda a: pack_as(a, "texture_2d"),
        stored_as=make_stored_as("texture_2d"),
        forbidden=TENSORLAB,
        hints=[
            "Start as in `pack_slices`, to get the axes b, h, w, slice, lane.",
            "Number those axes 0 to 4, and list them in the texture's order.",
        ],
        worked="""
            def pack_texture(a):
                B, H, W, C = a.shape
                padded = np.pad(a, [(0, 0), (0, 0), (0, 0), (0, -C % 4)])
                texels = padded.reshape(B, H, W, -1, 4)  # b, h, w, slice, lane
                return texels.transpose(1, 3, 2, 0, 4).ravel()
        """,
    ),
    Exercise(
        "test_a_packer",
        "`packer(a)` claims to return the flat `buffer` memory of a `(B, H, W, C)` array. Return "
        "`True` if it does, and `False` if not. Your test gets one correct packer and five faulty "
        "ones. You may use tensorlab.",
        lambda packer: packer.is_correct,
        cases=PACKERS,
        hints=[
            "Make an array, and compare `packer(a)` with "
            "`tl.pack(a, tl.TensorDescriptor(a.shape, a.dtype))`.",
            "Bugs have no effect at B = 1, H = W, C ≤ 4, C a multiple of 4, or on constant data.",
        ],
        worked="""
            def test_a_packer(packer):
                a = tl.sample((2, 3, 7, 5))  # Distinct values, and no two axes of one size.
                expected = tl.pack(a, tl.TensorDescriptor(a.shape, a.dtype))
                return np.array_equal(packer(a), expected)
        """,
    ),
]
