"""Lesson 3: addresses in buffers and textures, and device limits."""

import numpy as np

from ...layout.axes import Shape
from ...layout.descriptor import TensorDescriptor
from ..cases import (
    BHWC_SHAPES,
    TENSORLAB,
    build_element_cases,
    make_descriptor,
    make_element_drawer,
    show_without_formulas,
)
from ..definition import Exercise

LESSON = "03_buffers_and_textures"


def _describe_texture(*shape: int) -> TensorDescriptor:
    return make_descriptor("texture_2d", *shape)


def _find_element(x: int, y: int, lane: int, B: int, H: int, W: int, C: int) -> Shape | None:
    descriptor = _describe_texture(B, H, W, C)
    return descriptor.element_at((y * descriptor.extent[0] + x) * 4 + lane)


EXERCISES = [
    Exercise(
        "buffer_texel",
        "Return the number of the texel that holds `(b, h, w, c)` in the `buffer` storage.",
        lambda b, h, w, c, B, H, W, C: (
            make_descriptor("buffer", B, H, W, C).locate(b, h, w, c).texel[0]
        ),
        cases=build_element_cases(BHWC_SHAPES),
        draw=make_element_drawer("buffer"),
        forbidden=TENSORLAB,
        hints=[
            "From outermost to innermost: slice, h, w, b.",
            "Count texels, not values: the lane plays no part.",
        ],
        worked="""
            def buffer_texel(b, h, w, c, B, H, W, C):
                s = c // 4
                return ((s * H + h) * W + w) * B + b  # The batch is innermost.
        """,
    ),
    Exercise(
        "texture_xy",
        "Return the `(x, y)` of the texel that holds `(b, h, w, c)` in `texture_2d`.",
        lambda b, h, w, c, B, H, W, C: _describe_texture(B, H, W, C).locate(b, h, w, c).texel,
        cases=build_element_cases(BHWC_SHAPES),
        draw=make_element_drawer("texture_2d"),
        forbidden=TENSORLAB,
        hints=[
            "x combines w and b. y combines h and the slice.",
            "You need the slice count, `S = (C + 3) // 4`.",
        ],
        worked="""
            def texture_xy(b, h, w, c, B, H, W, C):
                S = (C + 3) // 4
                return w * B + b, h * S + c // 4
        """,
    ),
    Exercise(
        "texture_element",
        "Return the `(b, h, w, c)` in that `lane` of the `texture_2d` texel `(x, y)`, "
        "or `None` if the lane is spare.",
        _find_element,
        cases=[
            (x, y, lane, *shape)
            for shape in BHWC_SHAPES
            for x, y, lane in np.ndindex(*_describe_texture(*shape).extent, 4)
        ],
        draw=lambda x, y, lane, *shape: show_without_formulas(_describe_texture(*shape)),
        forbidden=TENSORLAB,
        hints=[
            "`divmod(x, B)` inverts `w * B + b`.",
            "The channel is `4 * s + lane`. Is it below C?",
        ],
        worked="""
            def texture_element(x, y, lane, B, H, W, C):
                w, b = divmod(x, B)
                h, s = divmod(y, (C + 3) // 4)
                c = 4 * s + lane
                return (b, h, w, c) if c < C else None
        """,
    ),
    Exercise(
        "fits_texture",
        "A device allows `limit` texels along each side of a 2D texture. "
        "Return whether `(B, H, W, C)` fits in `texture_2d`.",
        lambda B, H, W, C, limit: max(_describe_texture(B, H, W, C).extent) <= limit,
        cases=[
            *((*shape, limit) for shape in BHWC_SHAPES for limit in range(1, 17)),
            *((1, 256, 300, C, 4096) for C in (64, 65)),
            *((B, 8, 2048, 3, 8192) for B in (4, 5)),
        ],
        draw=lambda B, H, W, C, limit: show_without_formulas(_describe_texture(B, H, W, C)),
        forbidden=TENSORLAB,
        hints=[
            "Compute the texture's width and height first.",
            "A side exactly at the limit still fits.",
        ],
        worked="""
            def fits_texture(B, H, W, C, limit):
                width, height = W * B, H * ((C + 3) // 4)
                return width <= limit and height <= limit
        """,
    ),
]
