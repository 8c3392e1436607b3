"""Faults that leave each element where it is and change its value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import Error, parse_choice
from ...layout.dtypes import Array, parse_dtype
from ..program import Program
from ..tensor_info import TensorInfo
from .base import ValueFault, convert_to_float, format_list
from .conventions import LUMA_WEIGHTS, name_affine_convention, name_colour_space

Coefficients = float | tuple[float, ...]  # One for the tensor, or one for each channel.


def _broadcast(name: str, coefficients: Coefficients, info: TensorInfo) -> Any:
    if not np.ndim(coefficients):
        return float(np.asarray(coefficients, float))
    if np.shape(coefficients) != (info.get_size("C"),):
        raise Error(f"`{name}` must be 1 or {info.channel_count} numbers; got {coefficients!r}.")
    return info.broadcast_along("C", np.array(coefficients, float))


def _format_coefficients(coefficients: Coefficients, info: TensorInfo) -> str:
    if not isinstance(coefficients, tuple):
        return repr(coefficients)
    shape = info.broadcast_along("C", coefficients).shape
    reshape = f".reshape{shape}" if len(shape) > 1 else ""
    return f"np.array({list(coefficients)}, x.dtype){reshape}"


@dataclass(frozen=True)
class Affine(ValueFault):
    """actual = scale * expected + offset, rounded and saturated to `dtype` if there is one."""

    kind = "affine"
    scale: Coefficients = 255.0
    offset: Coefficients = 0.0
    dtype: str | None = None

    def get_complexity(self, info: TensorInfo) -> float:
        return 10 + 2 * np.ndim(self.scale) + 2 * np.ndim(self.offset)

    def count_fitted_bits(self, bits_per_value: float) -> float:
        scale, offset = np.asarray(self.scale), np.asarray(self.offset)
        return float(np.count_nonzero(scale != 1) + np.count_nonzero(offset)) * bits_per_value

    def apply(self, array: Array, info: TensorInfo) -> Array:
        values = convert_to_float(array)
        scale, offset = (
            _broadcast("scale", self.scale, info),
            _broadcast("offset", self.offset, info),
        )
        result = values * scale + offset
        dtype = parse_dtype(self.dtype or values.dtype)
        if dtype.kind in "iu":
            result = np.rint(result).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return result.astype(dtype)

    def equalize(self, actual: Array, expected: Array) -> tuple[Array, Array]:
        scale, offset = np.array(self.scale, actual.dtype), np.array(self.offset, actual.dtype)
        restored = (actual - offset) / scale
        if self.dtype:
            limits, exact = np.iinfo(self.dtype), expected * scale + offset
            is_saturated = (actual == limits.min) & (exact < limits.min)
            is_saturated |= (actual == limits.max) & (exact > limits.max)
            restored = np.where(is_saturated, expected, restored)
        return restored, expected

    def undo(self, program: Program, info: TensorInfo) -> None:
        for symbol, function, coefficients, neutral in (
            ("-", np.subtract, self.offset, 0),
            ("/", np.divide, self.scale, 1),
        ):
            if coefficients != neutral:
                expression = f"x {symbol} {_format_coefficients(coefficients, info)}"
                program.add(expression, _bind(function, _broadcast(symbol, coefficients, info)))

    def describe(self, info: TensorInfo) -> str:
        scale, offset = np.broadcast_arrays(np.atleast_1d(self.scale), np.atleast_1d(self.offset))
        channels = np.flatnonzero((scale != 1) | (offset != 0))
        subject = "The values are"
        if 0 < channels.size <= scale.size / 2:
            names = format_list(channels.tolist())
            subject = f"Channel {names} is" if channels.size == 1 else f"Channels {names} are"
            terms = [scale[channels], offset[channels]]
        else:
            terms = [np.atleast_1d(self.scale), np.atleast_1d(self.offset)]
        changes = [
            f"{verb} by {format_list(term.tolist(), 4)}"
            for verb, term, neutral in zip(("scaled", "offset"), terms, (1, 0), strict=True)
            if (term != neutral).any()
        ]
        convention = name_affine_convention(scale, offset, self.dtype, info.dtype)
        return f"{subject} {' and '.join(changes)}. {convention}"


def _bind(function: np.ufunc, operand: Any) -> Callable[[Array], Array]:
    return lambda x: function(x, np.asarray(operand, x.dtype))


@dataclass(frozen=True)
class ChannelMix(ValueFault):
    """Each pixel is multiplied by `matrix`, which has one row for each channel of the result."""

    kind = "channel_mix"
    complexity = 18
    matrix: tuple[tuple[float, ...], ...] | None = None  # By default grey in every channel.
    offset: Coefficients = 0.0

    def count_fitted_bits(self, bits_per_value: float) -> float:
        return float(np.size(self.matrix or ()) + np.size(self.offset)) * bits_per_value

    @property
    def is_grey(self) -> bool:
        matrix = np.array(self.matrix)
        return bool(np.ptp(matrix, axis=0).max() <= 0.01 * np.abs(matrix).max())

    def apply(self, array: Array, info: TensorInfo) -> Array:
        count, axis = info.get_size("C"), info.find_axis("C")
        weights = LUMA_WEIGHTS if count == 3 else np.full(count, 1 / count)
        matrix = np.array([weights] * count if self.matrix is None else self.matrix, float)
        if matrix.ndim != 2 or matrix.shape[1] != count:
            raise Error(f"Each row of `matrix` must have {count} numbers; got {self.matrix!r}.")
        mixed = np.moveaxis(array, axis, -1) @ matrix.T + self.offset
        return np.moveaxis(mixed, -1, axis).astype(convert_to_float(array).dtype)

    def equalize(self, actual: Array, expected: Array) -> tuple[Array, Array]:
        matrix = np.array(self.matrix, expected.dtype)
        offset = np.array(self.offset, expected.dtype)
        if self.is_grey:
            return actual, np.broadcast_to(expected @ matrix.T + offset, actual.shape)
        return (actual - offset) @ np.linalg.pinv(matrix, rtol=1e-3).T, expected

    def undo(self, program: Program, info: TensorInfo) -> None:
        if self.is_grey:  # The colours are lost.
            program.take([0] * info.channel_count, info.find_axis("C"))
            return
        Affine(1.0, self.offset).undo(program, info)
        inverse = np.linalg.pinv(np.array(self.matrix), rtol=1e-3).T
        rows = [[float(f"{value:.7g}") for value in row] for row in inverse]
        axis = info.find_axis("C")
        program.add(
            f"np.moveaxis(np.moveaxis(x, {axis}, -1) @ np.array({rows}, x.dtype), -1, {axis})",
            lambda x: np.moveaxis(np.moveaxis(x, axis, -1) @ np.array(rows, x.dtype), -1, axis),
        )

    def describe(self, info: TensorInfo) -> str:
        matrix = np.array(self.matrix)
        if self.is_grey:
            return (
                "The picture is grey: a sum of the channels with the weights "
                f"{format_list(matrix[0].round(3).tolist())}. Decode or convert it as colour."
            )
        rows = "; ".join(format_list((row.round(3) + 0).tolist()) for row in matrix)
        return f"Each channel is a linear mix of the channels ({rows}). {name_colour_space(matrix)}"


ACTIVATION_NAMES = {"relu": "ReLU", "relu6": "ReLU6", "sigmoid": "sigmoid", "softmax": "softmax"}


def activate(function: str, x: Array, axis: int) -> Array:
    """Apply an activation function. Softmax normalizes along `axis`."""
    if function == "softmax":
        powers = np.exp(x - x.max(axis, keepdims=True))
        return powers / powers.sum(axis, keepdims=True)
    if function == "sigmoid":
        return 1 / (1 + np.exp(-x))
    return np.clip(x, 0, 6 if function == "relu6" else None)


@dataclass(frozen=True)
class Activation(ValueFault):
    kind = "activation"
    complexity = 7
    function: str = "relu"
    # "missing": expected = function(actual). "extra": actual = function(expected).
    # "twice" is "extra" where expected is already a result of the function.
    how: str = "extra"
    axis: str | None = None  # Of a softmax. By default the channels.

    def get_complexity(self, info: TensorInfo) -> float:
        return self.complexity + (self.function == "relu6")

    def _find_axis(self, info: TensorInfo) -> int:
        return info.find_axis(self.axis or "C") if self.function == "softmax" else -1

    def apply(self, array: Array, info: TensorInfo) -> Array:
        function = parse_choice("function", self.function, ACTIVATION_NAMES)
        values = convert_to_float(array)
        if parse_choice("how", self.how, ("missing", "extra", "twice")) != "missing":
            return activate(function, values, self._find_axis(info))
        upper = {"relu": np.inf, "relu6": 6}.get(function, 1)
        if values.min() < 0 or values.max() > upper:
            raise Error(f"For a missing {function}, `expected` must lie from 0 to {upper}.")
        if function in ("sigmoid", "softmax"):
            return np.log(values / (1 - values) if function == "sigmoid" else values)
        # The inputs that a ReLU clamped are unknown, so make some up.
        excess = np.abs(np.random.default_rng(0).normal(0, values.std(), info.shape))
        return values + (excess * (values == upper) - excess * (values == 0)).astype(values.dtype)

    def equalize(self, actual: Array, expected: Array) -> tuple[Array, Array]:
        if self.how == "missing":
            return activate(self.function, actual, -1), expected
        return actual, activate(self.function, expected, -1)

    def undo(self, program: Program, info: TensorInfo) -> None:
        axis = self._find_axis(info)
        along = f"axis={axis}, keepdims=True"
        if self.how == "missing":
            expression = {
                "relu": "np.maximum(x, 0)",
                "relu6": "np.clip(x, 0, 6)",
                "sigmoid": "1 / (1 + np.exp(-x))",
                "softmax": f"(y := np.exp(x - x.max({along}))) / y.sum({along})",
            }[self.function]
            program.add(expression, lambda x: activate(self.function, x, axis))
        elif self.function == "sigmoid":
            program.add("np.log(x / (1 - x))", lambda x: np.log(x / (1 - x)))
        elif self.function == "softmax":
            program.add("np.log(x)", np.log)  # The logits, up to a constant in each row.
            if self.how == "twice":  # The constant for which the row sums to 1.
                share = 1 / info.shape[axis]
                program.add(
                    f"x - x.mean({along}) + 1 / {info.shape[axis]}",
                    lambda x: x - x.mean(axis, keepdims=True) + share,
                )

    def describe(self, info: TensorInfo) -> str:
        name = ACTIVATION_NAMES[self.function]
        if self.how == "missing":
            return (
                f"A {name} is missing: applying it gives the expected values. "
                "Apply it, or check the layer's fused activation."
            )
        if self.how == "twice":
            return f"The {name} was applied twice. The model already ends with one: remove yours."
        return f"A {name} was applied that the expected values lack. Remove it."
