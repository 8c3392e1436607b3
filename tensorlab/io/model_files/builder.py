"""Collect the tensors and layers that a reader finds, check them, and compute lifetimes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...errors import Error, parse_choice, parse_integers
from ...layout.axes import Shape
from ...layout.dtypes import Array, DType
from .definitions import Definition, require_supported
from .graph import MAX_RANK, Graph, Layer, Lifetime, ModelTensor, Quantization, get_layout

MAX_FILE_BYTES = 2**31 - 1  # The limit of both FlatBuffers and Protocol Buffers.
MAX_ELEMENT_COUNT = 2**31 - 1
MAX_WEIGHT_COUNT = 2**30  # In all constants together, after sparse and computed ones expand.
MAX_LAYER_COUNT = 20_000
MAX_TENSOR_COUNT = 100_000

# These only move values, so they give exact results for 8-bit integers that are held as floats.
COPYING_TYPES = ("reshape", "transpose", "slice", "depth_to_space", "max_pool2d")


class GraphBuilder:
    """The part of reading a model that does not depend on its format."""

    def __init__(self, name: str, file_format: str) -> None:
        self.name, self.format = name, file_format
        self.tensors: dict[str, ModelTensor] = {}
        self.layers: dict[str, Layer] = {}
        self._weight_count = 0

    def get_tensor(self, name: str) -> ModelTensor:
        if name not in self.tensors:
            raise Error(f"The tensor {name!r} is used before any layer produces it.")
        return self.tensors[name]

    def add_tensor(
        self,
        name: str,
        shape: Shape | None,
        dtype: DType,
        quantization: Quantization | None = None,
        values: Array | None = None,
    ) -> ModelTensor:
        if name in self.tensors:
            raise Error(f"The tensor {name!r} is defined more than once.")
        if shape is not None:
            check_shape(name, shape)
        layout = get_layout(self.format, len(shape or ()))
        self.tensors[name] = ModelTensor(name, shape, dtype, layout, quantization, values=values)
        return self.tensors[name]

    def add_constant(
        self, name: str, values: Array, quantization: Quantization | None = None
    ) -> ModelTensor:
        values = np.asarray(values).view()
        values.flags.writeable = False
        return self.add_tensor(name, values.shape, values.dtype, quantization, values)

    def reserve_weights(self, name: str, shape: Shape) -> None:
        """Count a constant against MAX_WEIGHT_COUNT before its memory is allocated."""
        check_shape(name, shape)
        self._weight_count += math.prod(shape)
        if self._weight_count > MAX_WEIGHT_COUNT:
            raise Error(f"With {name!r}, the constants exceed {MAX_WEIGHT_COUNT:,} values.")

    def add_layer(
        self, name: str, operator: str, definition: Definition, output: ModelTensor
    ) -> None:
        """Add a layer that has a kernel, whose `output` has been added already."""
        inputs = tuple(tensor.name for tensor in definition.inputs)
        layer = Layer(
            name=self._make_layer_name(name),
            type=definition.type,
            operator=operator,
            inputs=inputs,
            outputs=(output.name,),
            attributes=definition.attributes,
            weights=definition.weights,
        )
        try:
            for tensor in (*definition.inputs, output):
                check_runnable(tensor, definition.type)
        except Error as error:
            layer = replace(layer, unsupported_reason=str(error))
        self.layers[layer.name] = layer

    def add_unsupported_layer(
        self, name: str, operator: str, inputs: Sequence[str], outputs: Sequence[str], reason: str
    ) -> None:
        name = self._make_layer_name(name)
        self.layers[name] = Layer(
            name, operator, operator, tuple(inputs), tuple(outputs), unsupported_reason=reason
        )

    def _make_layer_name(self, name: str) -> str:
        while name in self.layers:
            name = f"{name}#{len(self.layers)}"
        return name

    def build_graph(self, inputs: Sequence[str], outputs: Sequence[str]) -> Graph:
        layers = tuple(self.layers.values())
        if not layers or not outputs:
            raise Error("The graph has no layers or no outputs.")
        first_use = dict.fromkeys(inputs, 0)
        last_use = dict(first_use)
        for index, layer in enumerate(layers):
            first_use |= dict.fromkeys(layer.outputs, index)
            last_use |= dict.fromkeys((*layer.inputs, *layer.outputs), index)
        last_use |= {self.get_tensor(name).name: len(layers) - 1 for name in outputs}
        activations = {
            name: replace(self.tensors[name], lifetime=Lifetime(first, last_use[name]))
            for name, first in first_use.items()
        }
        weights = {name: t for name, t in self.tensors.items() if t.values is not None}
        return Graph(
            self.name, self.format, layers, activations, weights, tuple(inputs), tuple(outputs)
        )


def check_count(noun: str, count: int, limit: int) -> None:
    if count > limit:
        raise Error(f"It has {count:,} {noun}; the limit is {limit:,}.")


def check_shape(name: str, shape: Shape) -> None:
    if len(shape) > 32 or min(shape, default=0) < 0:
        raise Error(f"The tensor {name!r} has the invalid shape {shape[:32]}.")
    check_count(f"elements in the tensor {name!r}", math.prod(shape), MAX_ELEMENT_COUNT)


def check_runnable(tensor: ModelTensor, layer_type: str) -> None:
    """Raise UnsupportedError unless the device can hold `tensor` as floats."""
    label = f"{tensor.name!r}, a {tensor.dtype} tensor of shape {tensor.shape},"
    require_supported(tensor.rank <= MAX_RANK and tensor.size > 0, label)
    if tensor.quantization and tensor.values is None:
        is_simple = tensor.quantization.is_per_tensor and tensor.quantization.scale.item() > 0
        require_supported(is_simple, f"{tensor.quantization} of the activation {tensor.name!r}")
        require_supported(tensor.dtype.kind in "iu" and tensor.dtype.itemsize <= 2, label)
    elif not tensor.quantization:
        is_copied_byte = layer_type in COPYING_TYPES and tensor.dtype.name in ("int8", "uint8")
        require_supported(tensor.dtype.name in ("float32", "float16") or is_copied_byte, label)


def resolve_input_shapes(
    declared: Mapping[str, Sequence[int | str] | None], input_shapes: Mapping[str, Sequence[int]]
) -> dict[str, Shape]:
    """Fill in dynamic sizes, which `declared` gives as text. A dynamic batch defaults to 1."""
    shapes = {}
    for name, shape in input_shapes.items():
        if name not in declared:
            name = parse_choice("input in input_shapes", name, declared)
        shapes[name] = parse_integers(f"input_shapes[{name!r}]", shape, 1)
    for name, sizes in declared.items():
        text = "unknown" if sizes is None else f"({', '.join(map(str, sizes))})"
        if name not in shapes:
            if sizes is None or any(isinstance(size, str) for size in sizes[1:]):
                raise Error(
                    f"The shape of the input {name!r} is dynamic: {text}. "
                    f"Pass input_shapes={{{name!r}: (...)}} with every size."
                )
            shapes[name] = tuple(1 if isinstance(size, str) else size for size in sizes)
        elif sizes is not None and (
            len(sizes) != len(shapes[name])
            or any(isinstance(a, int) and a != b for a, b in zip(sizes, shapes[name], strict=True))
        ):
            raise Error(f"input_shapes[{name!r}] is {shapes[name]}, but the file declares {text}.")
    return {name: shapes[name] for name in declared}
