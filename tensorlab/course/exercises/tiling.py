"""Lesson 6: Tile."""

import math

import numpy as np

from ...layout.axes import Shape
from ...view.picture import Picture
from ..cases import HWC_SHAPES, TENSORLAB, show_without_formulas
from ..definition import Exercise

LESSON = "06_tile"

# The repetitions in the cases of tile_source. Three or more show a subtraction used for %.
SOURCE_REPS = (3, 3, 3)


def _number_elements(shape: Shape) -> np.ndarray:
    return np.arange(1, math.prod(shape) + 1, dtype=np.int32).reshape(shape)


def _find_source_index(index: Shape, shape: Shape) -> Shape:
    number = np.tile(_number_elements(shape), SOURCE_REPS)[index]
    return tuple(map(int, np.unravel_index(number - 1, shape)))


def _draw_tiled(shape: Shape, reps: Shape, at: Shape | None = None) -> Picture:
    source = _number_elements(shape)
    return show_without_formulas({"output": np.tile(source, reps)}, source=source, at=at)


EXERCISES = [
    Exercise(
        "tile_shape",
        "Return the shape of `np.tile(a, reps)` for an `a` of that `shape`, without tiling "
        "anything. If one of the two tuples is shorter, it gets 1s in front.",
        lambda shape, reps: np.tile(np.zeros(shape), reps).shape,
        cases=[
            (shape, reps)
            for shape in ((3,), (2, 3), (2, 1, 5), (3, 2, 4, 5))
            for reps in ((2,), (3, 2), (1, 2, 4), (2, 3, 1, 2))
        ],
        draw=_draw_tiled,
        forbidden=[*TENSORLAB, "numpy.tile", "numpy.kron"],
        hints=[
            "First make the two equally long. Then multiply them pair by pair.",
            "`(1,) * n + shape` puts n ones in front.",
        ],
        worked="""
            def tile_shape(shape, reps):
                rank = max(len(shape), len(reps))
                shape = (1,) * (rank - len(shape)) + shape
                reps = (1,) * (rank - len(reps)) + reps
                return tuple(size * count for size, count in zip(shape, reps))
        """,
    ),
    Exercise(
        "tile_source",
        "`index` is an `(h, w, c)` in Tile's output, and `shape` is the input's shape. "
        "Without tiling anything, return the index of the input element that it is a copy of.",
        _find_source_index,
        cases=[
            (index, shape)
            for shape in (*HWC_SHAPES[:3], (4, 2, 3))
            for index in np.ndindex(*np.multiply(shape, SOURCE_REPS))
        ],
        draw=lambda index, shape: _draw_tiled(shape, SOURCE_REPS, index),
        forbidden=[*TENSORLAB, "numpy.tile", "numpy.kron"],
        hints=[
            "Tile gives a b c a b c, not a a b b c c.",
            "Each axis starts again after its own size.",
        ],
        worked="""
            def tile_source(index, shape):
                return tuple(i % size for i, size in zip(index, shape))
        """,
    ),
    Exercise(
        "tile_planes",
        "Write Tile for B, H and W. `dst` is larger than `src` on those axes, and has the same "
        "channels.",
        lambda a: np.tile(a, (3, 3, 4, 1)),
        kernel={"shape": lambda src: (3 * src[0], 3 * src[1], 4 * src[2], src[3])},
        hints=[
            "The channels do not change, so whole texels can be copied.",
            "Use `%` with `src_batch()`, `src_height()` and `src_width()`.",
        ],
        worked="""
            float4 v = src_read(b % src_batch(), y % src_height(), x % src_width(), d, s);
            dst_write(b, y, x, d, s, v);
        """,
    ),
    Exercise(
        "tile_channels",
        "Write all of Tile: `dst` is larger than `src` on B, H, W and C, and C may be any number.",
        lambda a: np.tile(a, (3, 3, 3, 3)),
        kernel={"shape": lambda src: tuple(3 * size for size in src)},
        hints=[
            "The four lanes of an output texel may come from different input texels. Read each "
            "with `src_at`.",
            "Lane `i` is output channel `4 * s + i`. Fill a `float v[4]` in a loop, then write "
            "`(float4)(v[0], v[1], v[2], v[3])`.",
        ],
        worked="""
            float v[4];
            for (int lane = 0; lane < 4; lane++) {
                int c = (4 * s + lane) % src_channels();  // Wrap the channel, not the slice.
                v[lane] = src_at(b % src_batch(), y % src_height(), x % src_width(), d, c);
            }
            dst_write(b, y, x, d, s, (float4)(v[0], v[1], v[2], v[3]));
        """,
    ),
]
