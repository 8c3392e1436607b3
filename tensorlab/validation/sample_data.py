"""Sample data, and shapes that expose layout faults."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..errors import parse_choice, parse_integers
from ..layout.axes import Shape
from ..layout.catalog import PLAIN, TFLITE_STORAGES
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import DTYPES, Array, DType

# Smallest first: every C % 4, several slices, B > 1, axes of size 1, and distinct axis sizes.
EDGE_CASE_SHAPES: tuple[Shape, ...] = (
    (1, 1, 1, 1),
    (1, 1, 2, 3),
    (1, 2, 1, 5),
    (2, 1, 3, 2),
    (1, 3, 2, 4),
    (1, 2, 3, 6),
    (3, 2, 1, 8),
    (2, 3, 7, 5),
    (3, 5, 2, 11),
)

_MATRIX_SHAPES: dict[str, list[Shape]] = {
    "HWC": [(6, 7, 3), (1, 4, 12), (6, 1, 7)],
    "BHWC": [(2, 6, 7, 3), (4, 1, 4, 12), (7, 6, 1, 7), (13, 7, 3, 3)],
    "HWDC": [(6, 7, 4, 3), (1, 4, 3, 12), (6, 1, 7, 7)],
    "BHWDC": [(2, 6, 7, 1, 3), (4, 1, 4, 2, 12), (7, 6, 1, 3, 7), (13, 7, 3, 4, 3)],
}


def matrix_cases() -> list[TensorDescriptor]:
    """Return TensorFlow Lite's round-trip matrix: nine dtypes, five storages and fourteen shapes.

    >>> len(tl.matrix_cases())
    630
    """
    return [
        TensorDescriptor(shape, dtype, storage, layout)
        for dtype in DTYPES
        for storage in TFLITE_STORAGES[:5]
        for layout, shapes in _MATRIX_SHAPES.items()
        for shape in shapes
    ]


def _generate_index(count: int, dtype: DType, _: np.random.Generator) -> Array:
    """1, 2, 3, ... restarting at 1 after the largest integer that the dtype holds exactly."""
    if dtype.kind == "b":
        return np.arange(count) % 3 != 1
    largest = 2 ** (np.finfo(dtype).nmant + 1) - 1 if dtype.kind == "f" else np.iinfo(dtype).max
    return np.resize(np.arange(1, min(count, largest) + 1, dtype=dtype), count)


def _generate_sine(count: int, dtype: DType, _: np.random.Generator) -> Array:
    """TensorFlow Lite's pattern. Integers truncate, then wrap; a single element is 0."""
    if dtype.kind == "b":
        return np.arange(count) % 7 != 0
    wave = 256 * np.sin(2 * np.pi * np.arange(count) / max(count - 1, 1))
    if dtype.kind == "f":
        return wave
    return (wave * {1: 1, 2: 256}.get(dtype.itemsize, 2**32)).astype(np.int64)


def _generate_random(count: int, dtype: DType, rng: np.random.Generator) -> Array:
    """Uniform: integers over their whole range, float16 in ±100, other floats in ±1000."""
    if dtype.kind == "f":
        limit = 100 if dtype.itemsize == 2 else 1000
        return rng.uniform(-limit, limit, count)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return rng.integers(low, high, count, dtype, endpoint=True)


def _generate_distinct(count: int, dtype: DType, rng: np.random.Generator) -> Array:
    """Shuffled small integers of both signs, never 0, all different if the dtype allows."""
    values = _generate_index(count, dtype, rng)
    if dtype.kind in "if":
        values[::2] *= -1
    return rng.permutation(values)


def _generate_extremes(count: int, dtype: DType, rng: np.random.Generator) -> Array:
    """Ordinary values mixed with very large, very small and subnormal ones."""
    values = _generate_random(count, dtype, rng).astype(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        values[1::4] = info.smallest_normal * rng.uniform(0.1, 0.9, values[1::4].size)
        values[3::4] = min(float(info.max), 2e5) * rng.uniform(0.5, 1, values[3::4].size)
    return values


PATTERNS: dict[str, Callable[[int, DType, np.random.Generator], Array]] = {
    "index": _generate_index,
    "sine": _generate_sine,
    "random": _generate_random,
    "distinct": _generate_distinct,
    "extremes": _generate_extremes,
}


def sample(
    shape: int | Sequence[int], dtype: DTypeLike = "float32", pattern: str = "index", seed: int = 0
) -> Array:
    """Return reproducible data: "index", "sine", "random", "distinct" or "extremes".

    >>> tl.sample((2, 3), "int8")
    array([[1, 2, 3],
           [4, 5, 6]], dtype=int8)
    """
    descriptor = TensorDescriptor(shape, dtype, PLAIN)
    generate = PATTERNS[parse_choice("pattern", pattern, PATTERNS)]
    rng = np.random.default_rng(parse_integers("seed", seed, minimum=0))
    values = generate(descriptor.size, descriptor.dtype, rng)
    return values.astype(descriptor.dtype).reshape(descriptor.shape)


def photo(height: int = 96, width: int = 128) -> Array:
    """Return a drawn RGB scene, a red house under a yellow sun, that shows any layout fault.

    >>> tl.photo().shape
    (96, 128, 3)
    """
    image = sample((height, width, 3), "uint8")
    y, x = np.meshgrid(np.linspace(0, 3, height), np.linspace(0, 4, width), indexing="ij")
    image[:] = np.stack([70 + 45 * y, 140 + 35 * y, 245 + 0 * y], axis=-1)
    for is_inside, colour in (
        (np.hypot(x - 3.3, y - 0.6) < 0.38, (255, 215, 40)),
        (y > 2.25 + 0.12 * np.sin(x * math.pi / 2), (60, 160, 70)),
        ((abs(x - 1.3) < 0.7) & (abs(y - 2) < 0.55), (210, 45, 40)),
        ((y < 1.47) & (y > 0.7 + 0.85 * abs(x - 1.3)), (80, 50, 45)),
        ((abs(x - 1.6) < 0.16) & (abs(y - 2.22) < 0.33), (40, 50, 130)),
        ((abs(x - 1.0) < 0.17) & (abs(y - 1.85) < 0.17), (255, 255, 255)),
    ):
        image[is_inside] = colour
    return image
