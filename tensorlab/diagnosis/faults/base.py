"""The interface of a fault, for each stage of a chain."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...errors import Error
from ...layout.dtypes import Array, DType
from ..program import Program
from ..tensor_info import TensorInfo


@dataclass(frozen=True)
class Fault(ABC):
    """A mistake and its parameters, whose defaults are a typical case.

    In each method, `info` describes the tensor before the fault.
    """

    kind: ClassVar[str]
    # The cost, in bits, of naming this kind. Of two equal explanations the cheaper comes first.
    complexity: ClassVar[float] = 8

    @abstractmethod
    def apply(self, array: Array, info: TensorInfo) -> Array:
        """Return `array` with this fault. Raise `Error` if a parameter does not suit it."""

    @abstractmethod
    def describe(self, info: TensorInfo) -> str:
        """Say what happened, and what to change."""

    def undo(self, program: Program, info: TensorInfo) -> None:
        """Append the steps that reverse this fault. Lost values need none."""
        return

    def get_complexity(self, info: TensorInfo) -> float:
        return self.complexity

    def count_fitted_bits(self, bits_per_value: float) -> float:
        """Return the information in the parameters that were fitted to the data."""
        return 0


class DecodingFault(Fault):
    """A fault in the step from bytes to values."""

    @abstractmethod
    def get_decoded_dtype(self) -> DType:
        """Return the dtype that `undo` gives."""


class IndexFault(Fault):
    """A fault that moves values."""

    @abstractmethod
    def locate(self, offsets: Array, info: TensorInfo) -> Array:
        """Return where the values at flat `offsets` move to, or -1 for those that are lost."""

    def get_output(self, info: TensorInfo) -> TensorInfo:
        """Describe the tensor after the fault."""
        return info


class ValueFault(Fault):
    """A fault that changes every value by one function."""

    @abstractmethod
    def equalize(self, actual: Array, expected: Array) -> tuple[Array, Array]:
        """Map two (pixel, channel) matrices to a pair that is equal if this is the only fault."""


class LossFault(Fault):
    """A fault that overwrites some elements. Applying it twice is the same as applying it once."""

    @abstractmethod
    def select(self, index: dict[str, Array], info: TensorInfo) -> Array:
        """Return which elements are overwritten, given their indices by canonical axis."""

    @abstractmethod
    def compute_values(self, array: Array, index: dict[str, Array], info: TensorInfo) -> Any:
        """Return what the elements at `index` are overwritten with."""

    def compute_mask(self, info: TensorInfo) -> Array:
        """Return a mask of the overwritten elements that broadcasts to `info.shape`."""
        return self.select(_create_grid(info), info)

    def apply(self, array: Array, info: TensorInfo) -> Array:
        mask = self.compute_mask(info)
        return np.where(mask, self.compute_values(array, _create_grid(info), info), array)


def _create_grid(info: TensorInfo) -> dict[str, Array]:
    return dict(zip(info.axes, np.indices(info.shape, np.int32, sparse=True), strict=True))


def parse_value(name: str, value: Any, dtype: DType) -> Any:
    """Return `value` as a scalar of `dtype`, which may round a float but not change an integer."""
    with np.errstate(all="ignore"):
        scalar = np.asarray(value).astype(dtype)[()]
    is_exact = scalar == value or (dtype.kind == "f" and np.isfinite(scalar) == np.isfinite(value))
    if np.ndim(value) or not is_exact:
        raise Error(f"`{name}` must be one number that fits {dtype}; got {value!r}.")
    return scalar


def require_range(name: str, value: Any, low: int, high: int) -> None:
    """Raise `Error` unless `value` is an integer from `low` to `high`."""
    if not isinstance(value, int | np.integer) or not low <= value <= high:
        raise Error(f"`{name}` must be an integer from {low} to {high}; got {value!r}.")


def convert_to_float(array: Array) -> Array:
    return array if array.dtype.kind == "f" else array.astype(np.float32)


def format_list(items: Iterable[Any], limit: int = 8) -> str:
    """Join the first `limit` items with commas."""
    texts = [f"{item:.4g}" if isinstance(item, float) else str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
