"""The records that describe a model, whichever format it came from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...errors import Error
from ...layout.axes import AXES, Shape
from ...layout.dtypes import Array, DType

# The axes of a tensor, by format and rank. The TensorFlow Lite row is LiteRT's GPU mapping.
LAYOUTS_BY_RANK = {
    "tflite": ("", "B", "BC", "BWC", "BHWC", "BHWDC"),
    "onnx": ("", "B", "BC", "BCW", "BCHW", "BCDHW"),
}
MAX_RANK = 5


@dataclass(frozen=True, eq=False)
class Quantization:
    """real = (integer - zero_point) * scale, for the whole tensor or for each index of `axis`."""

    scale: Array
    zero_point: Array
    axis: int = 0
    rounds_half_to_even: bool = False  # ONNX does; TensorFlow Lite rounds away from zero.

    def __post_init__(self) -> None:
        is_valid = np.isfinite(self.scale).all() and (self.scale >= 0).all()
        if not is_valid or self.zero_point.size not in (1, self.scale.size):
            raise Error(f"Invalid quantization: scale {self.scale}, zero point {self.zero_point}.")

    @property
    def is_per_tensor(self) -> bool:
        return self.scale.size == 1

    def dequantize(self, integers: Array) -> Array:
        """Return the real values that `integers` stand for."""
        scale, zero_point = self._align_parameters(integers.ndim)
        return (integers.astype(np.float32) - zero_point) * scale

    def quantize(self, values: Array, dtype: DType) -> Array:
        """Return the nearest integers of `dtype`, saturating."""
        scale, zero_point = self._align_parameters(values.ndim)
        steps = np.nan_to_num(values.astype(np.float32) / scale).astype(np.float64)
        if self.rounds_half_to_even:
            steps = np.rint(steps)
        else:
            steps = np.trunc(steps + np.copysign(0.5, steps))
        return np.clip(steps + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)

    def _align_parameters(self, rank: int) -> tuple[Array, Array]:
        shape = [1] * rank
        if not self.is_per_tensor:
            shape[self.axis if rank > 1 else 0] = -1
        return self.scale.reshape(shape), self.zero_point.astype(np.float32).reshape(shape)

    def __repr__(self) -> str:
        if self.is_per_tensor:
            return f"Quantization(scale={self.scale.item():g}, zero_point={self.zero_point.item()})"
        return f"Quantization({self.scale.size} scales along axis {self.axis})"


class Lifetime(NamedTuple):
    """The indices of the first and last layer during which a tensor must exist."""

    first: int
    last: int


@dataclass(frozen=True, eq=False)
class ModelTensor:
    """A tensor as the file declares it. Weights have `values`; activations have a `lifetime`.

    `shape` is None if an unknown operator produces the tensor and the file does not record it.
    """

    name: str
    shape: Shape | None
    dtype: DType
    layout: str = ""
    quantization: Quantization | None = None
    lifetime: Lifetime | None = None
    values: Array | None = field(default=None, repr=False)

    def get_shape(self) -> Shape:
        if self.shape is None:
            raise UnsupportedError(f"the shape of {self.name!r} is unknown")
        return self.shape

    def get_values(self) -> Array:
        if self.values is None:
            raise UnsupportedError(f"{self.name!r} must be a constant")
        return self.values

    def get_real_values(self) -> Array:
        """Return the constant as float32, dequantized if it is quantized."""
        if self.quantization:
            return self.quantization.dequantize(self.get_values())
        return self.get_values().astype(np.float32, copy=False)

    def get_integers(self) -> list[int]:
        """Return a short constant, such as a shape or a list of axes, as Python integers."""
        if self.get_values().size > 64:
            raise Error(f"{self.name!r} must hold a shape or axes; its shape is {self.shape}.")
        return [int(value) for value in self.get_values().flat]

    @property
    def rank(self) -> int:
        return len(self.get_shape())

    @property
    def size(self) -> int:
        return math.prod(self.get_shape())

    @property
    def sizes(self) -> dict[str, int]:
        """The size of each of B, H, W, D and C; 1 for an axis that the tensor lacks."""
        if self.rank > MAX_RANK:
            raise UnsupportedError(f"{self.name!r} has {self.rank} axes; the limit is {MAX_RANK}")
        return dict.fromkeys(AXES, 1) | dict(zip(self.layout, self.get_shape(), strict=True))

    def replace_sizes(self, **sizes: int) -> Shape:
        """Return this tensor's shape with the sizes of some named axes replaced."""
        return tuple((self.sizes | sizes)[axis] for axis in self.layout)


@dataclass(frozen=True, eq=False)
class Layer:
    """One operator of the file.

    `type` is the same for both formats ("conv2d"); `operator` is the file's name ("CONV_2D").
    `weights` are float32, with filters in OHWI order. `unsupported_reason` is None if it can run.
    """

    name: str
    type: str
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    weights: Mapping[str, Array] = field(default_factory=dict, repr=False)
    unsupported_reason: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Layers in execution order, with activations (`tensors`) and constants (`weights`) by name."""

    name: str
    format: str
    layers: tuple[Layer, ...]
    tensors: Mapping[str, ModelTensor]
    weights: Mapping[str, ModelTensor]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def get_tensor(self, name: str) -> ModelTensor:
        """Return the activation or constant called `name`."""
        return self.tensors.get(name) or self.weights[name]


class UnsupportedError(Error):
    """An operator or attribute is valid, but has no kernel. The model still opens and plans."""


def get_layout(file_format: str, rank: int) -> str:
    """Return the axis names of a tensor of `rank`, or "" past MAX_RANK."""
    return LAYOUTS_BY_RANK[file_format][rank] if rank <= MAX_RANK else ""
