"""Lesson 1: offsets in channels-last and channels-first memory."""

import math

import numpy as np

from ...view.picture import Picture
from ..cases import (
    HWC_SHAPES,
    TENSORLAB,
    build_element_cases,
    make_descriptor,
    make_element_drawer,
    make_stored_as,
    show_without_formulas,
)
from ..definition import Exercise

LESSON = "01_tensors_in_memory"


def _draw_offset(offset: int, *shape: int) -> Picture:
    descriptor = make_descriptor("nhwc", *shape)
    return show_without_formulas(descriptor, at=descriptor.element_at(offset))


EXERCISES = [
    Exercise(
        "hwc_offset",
        "A tensor of shape `(H, W, C)` is stored channels last. Return the offset of `(h, w, c)`.",
        lambda h, w, c, H, W, C: make_descriptor("nhwc", H, W, C).locate(h, w, c).offset,
        cases=build_element_cases(HWC_SHAPES),
        draw=make_element_drawer("nhwc"),
        forbidden=TENSORLAB,
        hints=[
            "One pixel takes C values. How many does one row take?",
            "Count the pixels before this one, multiply by C, and add c.",
        ],
        worked="""
            def hwc_offset(h, w, c, H, W, C):
                pixel = h * W + w  # Whole rows, then pixels in this row.
                return pixel * C + c
        """,
    ),
    Exercise(
        "chw_offset",
        "A tensor of shape `(H, W, C)` is stored channels first, one H×W plane after another. "
        "Return the offset of `(h, w, c)`.",
        lambda h, w, c, H, W, C: make_descriptor("nchw", H, W, C).locate(h, w, c).offset,
        cases=build_element_cases(HWC_SHAPES),
        draw=make_element_drawer("nchw"),
        forbidden=TENSORLAB,
        hints=[
            "The order from outermost to innermost is c, h, w.",
            "Skip c planes of H * W values, then h rows.",
        ],
        worked="""
            def chw_offset(h, w, c, H, W, C):
                return (c * H + h) * W + w  # Each index is multiplied by the sizes inside it.
        """,
    ),
    Exercise(
        "hwc_index",
        "Return the index `(h, w, c)` of the element at `offset` in channels-last memory.",
        lambda offset, H, W, C: make_descriptor("nhwc", H, W, C).element_at(offset),
        cases=[(offset, *shape) for shape in HWC_SHAPES for offset in range(math.prod(shape))],
        draw=_draw_offset,
        forbidden=TENSORLAB,
        hints=[
            "Start with the innermost axis: `offset % C` is c.",
            "`offset // C` numbers the pixel. Split that by W.",
        ],
        worked="""
            def hwc_index(offset, H, W, C):
                pixel, c = divmod(offset, C)
                h, w = divmod(pixel, W)
                return h, w, c
        """,
    ),
    Exercise(
        "channels_first",
        "`a` has the shape `(B, H, W, C)`. Return the same tensor with the shape `(B, C, H, W)`.",
        lambda a: np.moveaxis(a, 3, 1),
        stored_as=make_stored_as("nchw"),
        forbidden=TENSORLAB,
        hints=[
            "`reshape` keeps the order of the values, and here the order must change.",
            "`a.transpose(...)` takes the numbers of the old axes in their new order.",
        ],
        worked="""
            def channels_first(a):
                return a.transpose(0, 3, 1, 2)  # B stays; C, which was axis 3, comes next.
        """,
    ),
]
