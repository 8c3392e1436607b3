"""A step is one kernel launch. A layer takes one step or several."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..io.model_files.graph import Graph, Layer, ModelTensor, get_layout
from ..layout.axes import AXES, Shape
from ..layout.dtypes import Array

if TYPE_CHECKING:
    from ..kernels.operation import Operation

NO_ACTIVATION = {"low": -math.inf, "high": math.inf}


@dataclass(frozen=True, eq=False)
class Operand:
    """A tensor that a step reads or writes: an activation (`name`), a constant or a temporary."""

    shape: Shape
    layout: str
    name: str | None = None
    values: Array | None = None
    storage: str = "buffer"  # Of a constant. Others follow the run's storage.

    @property
    def sizes(self) -> dict[str, int]:
        return dict.fromkeys(AXES, 1) | dict(zip(self.layout, self.shape, strict=True))

    @property
    def key(self) -> object:
        """What identifies the operand's memory."""
        return self.name or self

    def order_by_axis(self, values: Sequence[int], default: int) -> tuple[int, ...]:
        """Rearrange one value for each of the operand's own axes into the order B, H, W, D, C."""
        by_axis = dict(zip(self.layout, values, strict=False))
        return tuple(by_axis.get(axis, default) for axis in AXES)


@dataclass(frozen=True, eq=False)
class Step:
    """One launch of `kernel`, a file in layers/, or of the user's `operation` in its place."""

    kernel: str
    inputs: Sequence[Operand]
    output: Operand
    parameters: Mapping[str, Any] = field(default_factory=dict)
    is_main: bool = False  # Whether it computes the layer itself, so that a user can replace it.
    operation: "Operation | None" = None


def describe_tensor(graph: Graph, tensor: ModelTensor) -> Operand:
    shape = tensor.get_shape() or (1,)
    layout = get_layout(graph.format, len(shape))
    if tensor.values is None:
        return Operand(shape, layout, tensor.name)
    return make_constant(tensor.get_real_values().reshape(shape), layout)


def make_constant(values: Array, layout: str, storage: str = "buffer") -> Operand:
    return Operand(values.shape, layout, values=values, storage=storage)


def compute_strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def get_reshape_parameters(
    source: Operand, target: Operand, steps: Sequence[int], start: int = 0
) -> dict[str, Any]:
    return {
        "start": start,
        "steps": target.order_by_axis(steps, 0),
        "src_strides": source.order_by_axis(compute_strides(source.shape), 1),
    }


class LayerLowering:
    """Collects the steps of one layer. Each `add_` method returns the operand that it wrote."""

    def __init__(self, graph: Graph, layer: Layer) -> None:
        self.graph, self.layer = graph, layer
        self.inputs = [describe_tensor(graph, graph.get_tensor(name)) for name in layer.inputs]
        self.output = graph.tensors[layer.outputs[0]]
        self.shape = self.output.get_shape() or (1,)
        self.steps: list[Step] = []

    def make_temporary(self, shape: Shape) -> Operand:
        return Operand(shape, get_layout(self.graph.format, len(shape)))

    def add_step(
        self, kernel: str, inputs: Sequence[Operand], shape: Shape, **parameters: Any
    ) -> Operand:
        self.steps.append(Step(kernel, inputs, self.make_temporary(shape), parameters))
        return self.steps[-1].output

    def add_main_step(
        self, kernel: str, inputs: Sequence[Operand], shape: Shape, **parameters: Any
    ) -> Operand:
        output = self.add_step(kernel, inputs, shape, **parameters)
        self.steps[-1] = replace(self.steps[-1], is_main=True)
        return output

    def add_reshape(self, source: Operand, shape: Shape) -> Operand:
        """Add a step unless the shape is right already or the host can reshape a constant."""
        target = self.make_temporary(shape)
        if source.shape == shape:
            return source
        if source.values is not None:
            return replace(target, values=source.values.reshape(shape))
        parameters = get_reshape_parameters(source, target, compute_strides(shape))
        return self.add_step("reshape", [source], shape, **parameters)

    def get_activation(self) -> dict[str, float]:
        activation = self.layer.attributes.get("activation")
        if isinstance(activation, tuple):
            return {"low": activation[0], "high": activation[1]}
        return NO_ACTIVATION
