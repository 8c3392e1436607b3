"""Repeat a call without deriving its outputs and its program again.

A small kernel takes about 10 microseconds, and `CallBuilder.prepare_call` several times that.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ..device.memory import Memory
from ..device.tensor import Tensor
from .call import CallBuilder, Descriptors, PreparedCall
from .isolation import needs_isolation
from .runner import KernelRunner, get_runner

MAX_WARM_CALL_COUNT = 64


class WarmCall(NamedTuple):
    runner: KernelRunner
    outputs: Descriptors
    parameter_data: bytes

    def run(self, inputs: Sequence[Any]) -> list[Tensor]:
        """Launch the same kernel as the first call did, and return the new outputs."""
        env = inputs[0].env
        with env.lock_and_synchronize():
            outputs = [Tensor.wrap(Memory(env, descriptor)) for descriptor in self.outputs]
            self.runner.enqueue([*inputs, *outputs], self.parameter_data)
        return outputs


class WarmCallCache(dict[Hashable, WarmCall]):
    def __reduce__(self) -> tuple[Any, ...]:
        return WarmCallCache, ()  # A compiled kernel cannot leave its process.

    def add(self, key: Hashable, call: PreparedCall) -> None:
        request, tensors, parameter_data = call
        if needs_isolation(request.definition):
            return
        if len(self) >= MAX_WARM_CALL_COUNT:
            self.clear()
        outputs = request.descriptors[request.input_count :]
        self[key] = WarmCall(get_runner(request, tensors[0].env), outputs, parameter_data)


def compute_call_key(
    builder: CallBuilder,
    inputs: Sequence[object],
    storage: object,
    precision: object,
    parameters: Mapping[str, Any],
) -> Hashable | None:
    """Return all that decides a call on device tensors, or None if it is another kind of call."""
    if not inputs or not isinstance(storage, str | None) or not isinstance(precision, str | None):
        return None
    descriptors = []
    key: list[Any] = [storage, precision]
    for tensor in inputs:
        if not isinstance(tensor, Tensor):
            return None
        descriptors.append(tensor.descriptor)
        key.append(tensor.memory.env.info)
    if parameters:
        if not all(isinstance(value, int | float | tuple) for value in parameters.values()):
            return None
        key.append(repr(parameters))  # Unlike ==, it tells 1 from 1.0, and 0.0 from -0.0.
    if builder.has_shape_function:  # It may read a variable that has changed since.
        builder.check_input_count(inputs)
        key += builder.compute_shapes(descriptors, parameters)
    return (*key, *descriptors)
