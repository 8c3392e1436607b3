"""Inputs and pictures for exercises. Cases are ordered from the smallest up."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..layout.axes import Shape
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from ..layout.packing import pack
from ..validation.sample_data import EDGE_CASE_SHAPES, sample
from ..view.picture import Picture
from ..view.show import show

# The `forbidden` of an exercise whose answer is a feature of tensorlab itself.
TENSORLAB = ("tensorlab",)

BHWC_SHAPES = tuple(shape for shape in EDGE_CASE_SHAPES if len(shape) == 4)
HWC_SHAPES = tuple(
    sorted(
        {shape[1:] for shape in BHWC_SHAPES} | {(4, 2, 3), (5, 5, 2)},
        key=lambda shape: (math.prod(shape), shape),
    )
)


def show_without_formulas(*objects: Any, **options: Any) -> Picture:
    """Draw as `tl.show` does, but without the address formulas, which are often the answer."""
    return show(*objects, formulas=False, **options)


def build_tensor_cases(
    shapes: Sequence[Shape] = BHWC_SHAPES, dtype: str = "int32"
) -> list[tuple[Array]]:
    """Return one tensor of distinct values for each shape."""
    return [(sample(shape, dtype, "distinct"),) for shape in shapes]


def build_magnitude_cases(shape: Shape = (2, 3, 4, 5)) -> list[tuple[Array]]:
    """Return tiny and huge tensors of each sign, on which a constant used for infinity fails."""
    values = np.abs(sample(shape, "float32", "distinct"))
    return [(values * np.float32(scale),) for scale in (2**-20, -(2**-20), 2.0**120, -(2.0**120))]


def build_element_cases(shapes: Sequence[Shape]) -> list[Shape]:
    """Return (*index, *shape) for every index of every shape."""
    return [(*index, *shape) for shape in shapes for index in np.ndindex(shape)]


def build_dump_cases(shapes: Sequence[Shape], storage: str) -> list[tuple[Any, ...]]:
    """Return (raw memory, *shape) for one tensor of each shape."""
    return [(pack_as(array, storage), *array.shape) for (array,) in build_tensor_cases(shapes)]


def pack_as(array: Array, storage: str) -> Array:
    """Return the flat memory of `array` in `storage`."""
    return pack(array, TensorDescriptor(array.shape, array.dtype, storage))


def make_descriptor(storage: str, *shape: int) -> TensorDescriptor:
    """Return the descriptor of a float32 tensor of `shape` in `storage`."""
    return TensorDescriptor(shape, "float32", storage)


def make_stored_as(storage: str) -> Callable[[Array], TensorDescriptor]:
    """Return a `stored_as` function for an exercise that packs its argument into `storage`."""
    return lambda array: make_descriptor(storage, *array.shape)


def make_element_drawer(storage: str) -> Callable[..., Picture]:
    """Return a `draw` function for the cases of `build_element_cases`."""

    def draw_element(*case: int) -> Picture:
        rank = len(case) // 2
        return show_without_formulas(make_descriptor(storage, *case[rank:]), at=case[:rank])

    return draw_element
