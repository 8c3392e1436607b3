"""A model: load it, plan its memory, run it."""

import dataclasses
import functools
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from ..display import Displayable
from ..errors import Error, parse_choice
from ..io.model_files.graph import Graph, ModelTensor
from ..io.model_files.reader import read_graph
from ..layout.catalog import TFLITE_STORAGES
from ..layout.dtypes import Array, as_array, convert
from ..layout.limits import Limits
from .plan import MemoryPlan, format_unsupported_layers, plan_memory
from .run import Run
from .targets import Target, get_target

if TYPE_CHECKING:
    from ..device.environment import Environment
    from .executor import Executor, Settings
    from .user_kernels import KernelChoice

MAX_CACHED_EXECUTORS = 4  # Each holds a copy of the weights on the device.


class Model(Graph, Displayable):
    """A graph of `layers`, with its activations (`tensors`) and constants (`weights`) by name."""

    def plan_memory(
        self,
        device: str | Limits | Target = "adreno_650",
        dtype: DTypeLike = "float16",
        storage: str = "texture_2d",
    ) -> MemoryPlan:
        """Choose each tensor's storage and offset as LiteRT would on `device`, with no driver.

        >>> from tensorlab.models.example import get_tiny_model_path
        >>> model = tl.load_model(get_tiny_model_path())
        >>> model.plan_memory("adreno_650").tensors["features"].extent
        (8, 16)
        """
        return plan_memory(self, get_target(device), dtype, storage)

    def run(
        self,
        *inputs: object,
        storage: str = "buffer",
        precision: str = "F32",
        kernels: "Mapping[str, KernelChoice] | None" = None,
        env: "Environment | None" = None,
    ) -> Run:
        """Run on an OpenCL device, with one array for each input or a mapping of them by name.

        `kernels` maps layer types or names to Operations that replace the built-in kernels.

        >>> from tensorlab.models.example import get_tiny_model_path
        >>> model = tl.load_model(get_tiny_model_path())
        >>> run = model.run(np.ones((1, 3, 8, 8)), storage="texture_2d")
        >>> run.tensors["features"][0, 0, :2, :3]
        array([[12., 18., 18.],
               [18., 27., 27.]], dtype=float32)
        """
        # Loading and planning must work where pyopencl does not.
        from ..device.environment import PRECISIONS, shared_environment
        from .executor import Settings
        from .user_kernels import select_operations

        if self._unsupported_lines:
            raise Error(f"Cannot run {self.name}. {self._unsupported_lines[0]}")
        arrays = self._parse_inputs(inputs)
        settings = Settings(
            storage=parse_choice("storage", storage, TFLITE_STORAGES),
            precision=parse_choice("precision", precision, PRECISIONS),
            operations=tuple(select_operations(self, kernels).items()) if kernels else (),
            env=shared_environment(env),
        )
        return Run(self._get_executor(settings), arrays)

    @functools.cached_property
    def _unsupported_lines(self) -> list[str]:
        return format_unsupported_layers(self)

    @functools.cached_property
    def _get_executor(self) -> "Callable[[Settings], Executor]":
        from .executor import Executor

        return functools.lru_cache(MAX_CACHED_EXECUTORS)(functools.partial(Executor, self))

    def _parse_inputs(self, inputs: Sequence[object]) -> dict[str, Array]:
        expected = f"{self.name} takes the inputs {list(self.inputs)}"
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            named = inputs[0]
            if set(named) != set(self.inputs):
                raise Error(f"{expected}; got {list(named)}.")
        elif len(inputs) == len(self.inputs):
            named = dict(zip(self.inputs, inputs, strict=True))
        else:
            raise Error(f"{expected}; got {len(inputs)} arrays.")
        return {name: parse_input(self.tensors[name], value) for name, value in named.items()}

    def format_summary(self) -> list[str]:
        """Return the model's size, its inputs and outputs, and any layers that cannot run."""
        weight_count = sum(
            values.size for layer in self.layers for values in layer.weights.values()
        )
        counts = Counter(layer.type for layer in self.layers).most_common()
        lines = [
            f"{self.name}: {len(self.layers)} layers, {weight_count:,} weights",
            ", ".join(f"{count} {layer_type}" for layer_type, count in counts),
        ]
        for role, names in (("Input", self.inputs), ("Output", self.outputs)):
            for tensor in map(self.get_tensor, names):
                text = f"{tensor.dtype} {tensor.shape} {tensor.layout}"
                lines.append(
                    f"{role} {tensor.name!r}: {'unknown' if tensor.shape is None else text}"
                )
        return lines + self._unsupported_lines

    def __getstate__(self) -> dict[str, object]:
        return get_graph_fields(self)  # Compiled kernels and device memory stay behind.

    def __repr__(self) -> str:
        return "\n".join(self.format_summary())


def get_graph_fields(graph: Graph) -> dict[str, Any]:
    return {field.name: getattr(graph, field.name) for field in dataclasses.fields(graph)}


def parse_input(tensor: ModelTensor, value: object) -> Array:
    """Return the real values of one input."""
    array = as_array(value)
    if array.shape != tensor.shape and (1, *array.shape) != tensor.shape:
        raise Error(
            f"The input {tensor.name!r} must have the shape {tensor.shape} ({tensor.layout}); "
            f"got {array.shape}."
        )
    is_float = array.dtype.kind == "f"
    if tensor.quantization:
        quantization = tensor.quantization
        integers = quantization.quantize(array, tensor.dtype) if is_float else array
        return quantization.dequantize(convert(integers, tensor.dtype))
    if tensor.dtype.kind == "f" and not is_float:
        raise Error(
            f"The input {tensor.name!r} must be {tensor.dtype}; got {array.dtype}. "
            "Scale it to the range that the model was trained on, such as 0 to 1."
        )
    return convert(array, tensor.dtype).astype(np.float32, copy=False)


def load_model(
    path: str | os.PathLike[str], input_shapes: Mapping[str, Sequence[int]] | None = None
) -> Model:
    """Open a .tflite or .onnx file. `input_shapes` gives dynamic sizes; a dynamic batch is 1.

    >>> from tensorlab.models.example import get_tiny_model_path
    >>> model = tl.load_model(get_tiny_model_path(), input_shapes={"image": (2, 3, 8, 8)})
    >>> [layer.type for layer in model.layers], model.tensors["features"].shape
    (['conv2d', 'relu'], (2, 5, 8, 8))
    """
    if not isinstance(path, str | os.PathLike):
        raise Error(f"`path` must be the path of a .tflite or .onnx file; got {type(path)}.")
    if not isinstance(input_shapes, Mapping | None):
        raise Error(f"`input_shapes` must map input names to shapes; got {input_shapes!r}.")
    graph = read_graph(Path(path).expanduser(), input_shapes or {})
    return Model(**get_graph_fields(graph))
