"""Allocate a model's tensors on a device, bind its kernels, and launch them."""

import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..device.environment import Environment, Event
from ..device.tensor import Tensor
from ..errors import Error
from ..io.model_files.graph import Graph, Layer
from ..kernels.binding import BoundOperation
from ..kernels.operation import Operation
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from ..layout.packing import pack
from .builtin_kernels import bind_builtin_kernel
from .fusion import fuse_layers
from .lowering import lower_layer
from .steps import Operand, Step, describe_tensor
from .targets import choose_storage
from .user_kernels import substitute_operation


class Settings(NamedTuple):
    """The arguments of `Model.run` that decide which kernels run."""

    storage: str
    precision: str
    env: Environment
    operations: tuple[tuple[str, Operation], ...]  # The user's, by layer name.


class Executor:
    """A model's steps and uploaded weights for one choice of settings. Runs share it."""

    def __init__(self, graph: Graph, settings: Settings) -> None:
        self.graph, self.settings, self.env = graph, settings, settings.env
        self.operations = dict(settings.operations)
        self.dtype = np.dtype("float32" if settings.precision == "F32" else "float16")
        layers, self.fused_into = fuse_layers(graph, excluded=self.operations)
        self.steps = {layer.name: self.build_steps(layer) for layer in layers}
        self.free_workspaces: list[Workspace] = []
        self.is_compiled = False
        self._constants: dict[Operand, Tensor] = {}
        self._unfused_steps: dict[str, list[Step]] = {}
        self._check_capacity()

    def get_unfused_steps(self, layer: Layer) -> list[Step]:
        if layer.name not in self._unfused_steps:
            self._unfused_steps[layer.name] = self.build_steps(layer)
        return self._unfused_steps[layer.name]

    def build_steps(self, layer: Layer) -> list[Step]:
        operation = self.operations.get(layer.name)
        steps = []
        for step in lower_layer(self.graph, layer):
            if operation and step.is_main:
                steps += substitute_operation(step, operation, layer)
            else:
                steps.append(step)
        return steps

    def describe_operand(self, operand: Operand) -> TensorDescriptor:
        if operand.values is not None:
            dtype = self.dtype if operand.values.dtype.kind == "f" else operand.values.dtype
            return TensorDescriptor(operand.shape, dtype, operand.storage, operand.layout)
        dense = TensorDescriptor(operand.shape, self.dtype, "buffer", operand.layout)
        return choose_storage(dense, self.settings.storage, self.env.problem).descriptor

    def _check_capacity(self) -> None:
        sizes = {}
        for name, steps in self.steps.items():
            for operand in (o for step in steps for o in (*step.inputs, step.output)):
                descriptor = self.describe_operand(operand)
                if problem := self.env.problem(descriptor):
                    raise Error(
                        f"A tensor of the layer {name!r} does not fit the device: {problem}."
                    )
                sizes[operand.key] = descriptor.nbytes
        if (total := sum(sizes.values())) > self.env.info.memory_bytes:
            raise Error(
                f"A run keeps every tensor, which takes {total:,} bytes for {self.graph.name}; "
                f"the device has {self.env.info.memory_bytes:,}. Use smaller input_shapes."
            )

    def upload_constant(self, operand: Operand) -> Tensor:
        if operand not in self._constants:
            descriptor = self.describe_operand(operand)
            with np.errstate(over="ignore"):  # A weight that overflows half does so on a phone too.
                values = np.asarray(operand.values, descriptor.dtype)
            self._constants[operand] = Tensor(descriptor, pack(values, descriptor), self.env)
        return self._constants[operand]

    def acquire_workspace(self) -> "Workspace":
        try:
            return self.free_workspaces.pop()
        except IndexError:
            return Workspace(self)

    def release_workspace(self, workspace: "Workspace") -> None:
        """Keep the memory of a run that is gone for the next run, unless something still has it."""
        if workspace.is_reusable and not self.free_workspaces:
            self.free_workspaces.append(workspace)


class BoundStep(NamedTuple):
    layer_name: str
    step: Step
    launch: BoundOperation


class Workspace:
    """The activations of one run, and launches that are bound to them."""

    def __init__(self, executor: Executor) -> None:
        self.executor, self.env = executor, executor.env
        self.tensors: dict[object, Tensor] = {}
        self.bound_steps: list[BoundStep] = []
        self.is_reusable = True

    def get_tensor(self, operand: Operand) -> Tensor:
        if operand.values is not None:
            return self.executor.upload_constant(operand)
        if operand.key not in self.tensors:
            descriptor = self.executor.describe_operand(operand)
            self.tensors[operand.key] = Tensor.allocate(descriptor, self.env)
        return self.tensors[operand.key]

    def execute(self, inputs: Mapping[str, Array]) -> list[Event]:
        """Enqueue the whole model, inside the environment's lock. Return each step's event."""
        graph = self.executor.graph
        for name, values in inputs.items():
            tensor = self.get_tensor(describe_tensor(graph, graph.tensors[name]))
            with np.errstate(over="ignore"):
                tensor.write(values.astype(tensor.dtype, copy=False).reshape(tensor.shape))
        if self.bound_steps:
            return self.enqueue_steps(self.bound_steps)
        events, layer_count = [], len(self.executor.steps)
        for number, (name, steps) in enumerate(self.executor.steps.items(), 1):
            bound_steps = self.bind_steps(name, steps)
            events += self.enqueue_steps(bound_steps)
            self.bound_steps += bound_steps
            if not self.executor.is_compiled:
                events[-1].wait()  # Some drivers finish compiling at the first launch.
                report_progress(graph.name, number, layer_count)
        self.executor.is_compiled = True
        return events

    def bind_steps(self, layer_name: str, steps: Iterable[Step]) -> list[BoundStep]:
        try:
            return [BoundStep(layer_name, step, self._bind_step(step)) for step in steps]
        except Error as error:
            raise Error(f"In the layer {layer_name!r}: {error}") from error

    def _bind_step(self, step: Step) -> BoundOperation:
        precision = self.executor.settings.precision
        inputs, output = list(map(self.get_tensor, step.inputs)), self.get_tensor(step.output)
        if step.operation:
            return step.operation.bind(*inputs, out=output, precision=precision, **step.parameters)
        return bind_builtin_kernel(step, inputs, output, precision)

    def enqueue_steps(self, bound_steps: Iterable[BoundStep]) -> list[Event]:
        events = []
        for layer_name, step, launch in bound_steps:
            if step.operation:  # A user's kernel may skip texels, which must then be zero.
                launch.outputs[0].memory.clear()
            try:
                events.append(launch.enqueue())
            except Error as error:
                raise Error(f"In the layer {layer_name!r}: {error}") from error
        return events

    def compute_activation(self, name: str) -> Tensor:
        """Return an activation. One that fusion skipped is computed now, by its own layer."""
        with self.env.lock_and_synchronize():
            if name not in self.tensors:
                graph = self.executor.graph
                layer = next(layer for layer in graph.layers if name in layer.outputs)
                for source in graph.tensors.keys() & layer.inputs:
                    self.compute_activation(source)
                self.is_reusable = False  # A later run would not update this tensor.
                steps = self.executor.get_unfused_steps(layer)
                try:
                    self.enqueue_steps(self.bind_steps(layer.name, steps))
                except BaseException:
                    self.tensors.pop(name, None)  # It is allocated, but holds no result.
                    raise
            return self.tensors[name]


def report_progress(model_name: str, number: int, layer_count: int) -> None:
    """Rewrite one line of a notebook or a terminal, then erase it. Logs and pipes get nothing."""
    is_notebook = "ipykernel" in sys.modules and "ipykernel" in type(sys.stdout).__module__
    if is_notebook or (sys.stderr and sys.stderr.isatty()):
        line = f"Compiling {model_name}: {number / layer_count:.0%}"
        if number == layer_count:
            line = " " * len(line) + "\r"
        print(f"\r{line}", end="", file=sys.stdout if is_notebook else sys.stderr, flush=True)
