"""Lesson 2: slices of four channels."""

from ...layout.descriptor import TensorDescriptor
from ...layout.packing import unpack
from ..cases import (
    HWC_SHAPES,
    TENSORLAB,
    build_dump_cases,
    build_tensor_cases,
    make_descriptor,
    make_stored_as,
    pack_as,
    show_without_formulas,
)
from ..definition import Exercise

LESSON = "02_slices_of_four"


def _locate_channel(c: int) -> tuple[int, int]:
    location = make_descriptor("buffer", c + 1).locate(c)
    return location.slice, location.lane


def _describe_sliced(H: int, W: int, C: int, itemsize: int) -> TensorDescriptor:
    return TensorDescriptor((H, W, C), f"i{itemsize}", "buffer")


EXERCISES = [
    Exercise(
        "slice_count",
        "Return how many slices of four it takes to hold `C` channels.",
        lambda C: make_descriptor("buffer", C).slices,
        cases=[*range(1, 18), 1001, 1280],
        draw=lambda C: show_without_formulas(make_descriptor("buffer", C)),
        forbidden=TENSORLAB,
        hints=[
            "Five channels need two slices, so round up.",
            "Add something before you divide with `//`.",
        ],
        worked="""
            def slice_count(C):
                return (C + 3) // 4  # Adding 3 makes // round up.
        """,
    ),
    Exercise(
        "slice_and_lane",
        "Return the `(slice, lane)` that holds channel `c`.",
        _locate_channel,
        cases=[*range(14), 1001, 1279],
        draw=lambda c: show_without_formulas(make_descriptor("buffer", c + 1), at=(c,)),
        forbidden=TENSORLAB,
        hints=[
            "Both count from 0. Channel 4 is slice 1, lane 0.",
            "One is a quotient, and the other a remainder.",
        ],
        worked="""
            def slice_and_lane(c):
                return c // 4, c % 4
        """,
    ),
    Exercise(
        "sliced_bytes",
        "Return the bytes that `(H, W, C)` takes in slices, if one value takes `itemsize` bytes.",
        lambda H, W, C, itemsize: _describe_sliced(H, W, C, itemsize).nbytes,
        cases=[(*shape, size) for shape in (*HWC_SHAPES, (7, 9, 30)) for size in (1, 2, 4)],
        draw=lambda *case: show_without_formulas(_describe_sliced(*case)),
        forbidden=TENSORLAB,
        hints=[
            "Spare lanes take memory too.",
            "Every pixel has one texel in each slice, and every texel has four values.",
        ],
        worked="""
            def sliced_bytes(H, W, C, itemsize):
                texel_count = H * W * ((C + 3) // 4)
                return texel_count * 4 * itemsize
        """,
    ),
    Exercise(
        "pack_slices",
        "`a` has the shape `(H, W, C)`. Without `tl.pack`, return its flat memory in the order "
        "slice, h, w, lane, with zeros in the spare lanes.",
        lambda a: pack_as(a, "buffer"),
        stored_as=make_stored_as("buffer"),
        cases=build_tensor_cases(HWC_SHAPES),
        forbidden=TENSORLAB,
        hints=[
            "Pad C to a multiple of 4, split it into `(S, 4)`, and move S to the front.",
            "`np.pad(a, [(0, 0), (0, 0), (0, -C % 4)])` adds the spare lanes. End with `.ravel()`.",
        ],
        worked="""
            def pack_slices(a):
                H, W, C = a.shape
                padded = np.pad(a, [(0, 0), (0, 0), (0, -C % 4)])
                texels = padded.reshape(H, W, -1, 4)  # h, w, slice, lane
                return texels.transpose(2, 0, 1, 3).ravel()
        """,
    ),
    Exercise(
        "unpack_slices",
        "`raw` is flat memory in the order slice, h, w, lane. Without `tl.unpack`, return the "
        "`(H, W, C)` tensor.",
        lambda raw, H, W, C: unpack(raw, TensorDescriptor((H, W, C), raw.dtype, "buffer")),
        cases=build_dump_cases(HWC_SHAPES, "buffer"),
        forbidden=TENSORLAB,
        hints=[
            "First reshape `raw` to `(S, H, W, 4)`.",
            "Move S next to the lanes, merge the two axes, and drop the channels from C on.",
        ],
        worked="""
            def unpack_slices(raw, H, W, C):
                texels = raw.reshape(-1, H, W, 4).transpose(1, 2, 0, 3)  # h, w, slice, lane
                return texels.reshape(H, W, -1)[:, :, :C]
        """,
    ),
]
