"""The result of running a model: every tensor, still in device memory."""

import statistics
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..display import Displayable
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from ..layout.stored_tensor import StoredTensor
from .steps import describe_tensor

if TYPE_CHECKING:  # Pictures import this module, and must not load pyopencl.
    from .executor import Executor

TIMED_RUN_COUNT = 3


class TensorMapping[Value](Mapping[str, Value]):
    """Tensors by name, in execution order. Each is read from the device when it is looked up."""

    def __init__(self, layouts: dict[str, str], read_tensor: Callable[[str], Value]) -> None:
        self.layouts = layouts
        self._read_tensor = read_tensor

    def __getitem__(self, name: str) -> Value:
        if name not in self.layouts:
            raise KeyError(name)
        return self._read_tensor(name)

    def __contains__(self, name: object) -> bool:
        return name in self.layouts

    def __iter__(self) -> Iterator[str]:
        return iter(self.layouts)

    def __len__(self) -> int:
        return len(self.layouts)

    def __repr__(self) -> str:
        names = ", ".join(map(repr, list(self)[:4]))
        return f"<{len(self)} tensors: {names}{', ...' if len(self) > 4 else ''}>"


class Run(Displayable):
    """One execution of a model. Its tensors never change, even if the model runs again.

    `outputs` and `tensors` hold arrays in the file's own axis order and dtypes.
    """

    def __init__(self, executor: "Executor", inputs: Mapping[str, Array]) -> None:
        self.model, self.env = executor.graph, executor.env
        self.storage, self.precision = executor.settings.storage, executor.settings.precision
        self.fused_into: Mapping[str, str] = executor.fused_into
        self._executor, self._workspace = executor, executor.acquire_workspace()
        with self.env.lock_and_synchronize():
            self._workspace.execute(inputs)
        weakref.finalize(self, executor.release_workspace, self._workspace)

    @property
    def outputs(self) -> TensorMapping[Array]:
        """The model's outputs."""
        return self._map_tensors(self.model.outputs, self._read_array)

    @property
    def tensors(self) -> TensorMapping[Array]:
        """The inputs and every layer's output. Quantized tensors are integers, as in the file."""
        return self._map_tensors(self.model.tensors, self._read_array)

    @property
    def real_tensors(self) -> TensorMapping[Array]:
        """As `tensors`, but always float32: quantized tensors have their real values."""
        return self._map_tensors(self.model.tensors, self._read_real_array)

    @property
    def device_tensors(self) -> TensorMapping[StoredTensor]:
        """As `tensors`, but the device's own buffers and textures."""
        return self._map_tensors(self.model.tensors, self._share_tensor)

    @cached_property
    def layer_seconds(self) -> Mapping[str, float]:
        """Each layer's kernel time, as the median of three more runs. A fused layer has 0."""
        inputs = {name: self._read_real_array(name) for name in self.model.inputs}
        workspace = self._executor.acquire_workspace()
        samples = []
        for _ in range(TIMED_RUN_COUNT):
            with self.env.lock_and_synchronize(profiling=True):
                events = workspace.execute(inputs)
            seconds = dict.fromkeys((layer.name for layer in self.model.layers), 0.0)
            for step, event in zip(workspace.bound_steps, events, strict=True):
                seconds[step.layer_name] += self.env.get_duration(event)
            samples.append(seconds)
        self._executor.release_workspace(workspace)
        return {name: statistics.median(s[name] for s in samples) for name in samples[0]}

    def get_descriptor(self, name: str) -> TensorDescriptor:
        """Return how the device stores the tensor `name`, without reading it."""
        return self._executor.describe_operand(
            describe_tensor(self.model, self.model.tensors[name])
        )

    def _map_tensors[Value](
        self, names: Iterable[str], read_tensor: Callable[[str], Value]
    ) -> TensorMapping[Value]:
        layouts = {name: self.model.get_tensor(name).layout for name in names}
        return TensorMapping(layouts, read_tensor)

    def _share_tensor(self, name: str) -> StoredTensor:
        self._workspace.is_reusable = False
        return self._workspace.compute_activation(name).snapshot()

    def _read_real_array(self, name: str) -> Array:
        values = self._workspace.compute_activation(name).download()
        return values.astype(np.float32, copy=False).reshape(self.model.tensors[name].get_shape())

    def _read_array(self, name: str) -> Array:
        tensor = self.model.get_tensor(name)
        if tensor.values is not None:  # An output can be a constant.
            return tensor.values.copy()
        values = self._read_real_array(name)
        if tensor.quantization:
            return tensor.quantization.quantize(values, tensor.dtype)
        return values.astype(tensor.dtype, copy=False)

    def __repr__(self) -> str:
        return (
            f"Run({self.model.name!r}, storage={self.storage!r}, precision={self.precision!r}, "
            f"outputs={list(self.model.outputs)})"
        )
