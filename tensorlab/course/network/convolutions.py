"""NumPy references for convolutions, and the arguments that check a kernel against them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...layout.axes import Shape
from ...layout.dtypes import Array

# The last shape has a different size on each axis. Most leave spare lanes.
SOURCE_SHAPES = ((1, 1, 1, 4), (1, 2, 3, 3), (1, 3, 2, 5), (2, 5, 7, 9))

NO_PADDING = (0, 0)
UNIT_STRIDE = (1, 1)


def extract_windows(src: Array, size: Shape, stride: Shape, padding: Shape) -> Array:
    """Return the windows of the BHWC array `src`, with the axes b, y, x, c, ky and kx."""
    border = [(0, 0), *((cell_count, cell_count) for cell_count in padding), (0, 0)]
    windows = sliding_window_view(np.pad(src.astype(np.float64), border), size, axis=(1, 2))
    return windows[:, :: stride[0], :: stride[1]]


def convolve(
    src: Array, weights: Array, stride: Shape = UNIT_STRIDE, padding: Shape = NO_PADDING
) -> Array:
    """Convolve a BHWC array with OHWI weights. `stride` and `padding` are (rows, columns).

    >>> convolve(np.ones((1, 2, 3, 5)), np.ones((1, 3, 3, 5)), padding=(1, 1))[0, :, :, 0]
    array([[20., 30., 20.],
           [20., 30., 20.]])
    """
    windows = extract_windows(src, weights.shape[1:3], stride, padding)
    return np.einsum("bhwiyx,oyxi->bhwo", windows, weights)


def convolve_depthwise(
    src: Array, weights: Array, stride: Shape = UNIT_STRIDE, padding: Shape = NO_PADDING
) -> Array:
    """Convolve each channel of a BHWC array with its own plane of the (1, H, W, C) weights.

    >>> convolve_depthwise(np.ones((1, 3, 3, 2)), np.full((1, 3, 3, 2), [1, 2])).ravel()
    array([ 9., 18.])
    """
    windows = extract_windows(src, weights.shape[1:3], stride, padding)
    return np.einsum("bhwcyx,yxc->bhwc", windows, weights[0])


def compute_output_size(size: int, window: int, stride: int, padding: int) -> int:
    """Return how many windows fit along one axis, with `padding` zeros at each end."""
    return len(range(-padding, size + padding - window + 1, stride))


def build_sweep(shapes: Sequence[Sequence[Shape]], is_depthwise: bool = False) -> dict[str, Any]:
    """Return `Operation.check` arguments that store `src` and `weights` as a model run does.

    Each item of `shapes` has one shape for each input.
    """
    weight_storage = "buffer" if is_depthwise else "litert_i4o4"
    return {
        "shapes": shapes,
        "layout": {"weights": "BHWC" if is_depthwise else "OHWI"},
        "storages": [{"src": "buffer", "weights": weight_storage}],
        "zero_spare_lanes": ["src", "weights"],
    }
