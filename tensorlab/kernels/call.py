"""From the arguments of a call to its request and its tensors."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..device.environment import PRECISIONS, Environment, shared_environment
from ..device.tensor import Tensor, upload
from ..errors import Error, parse_choice, parse_integers
from ..layout.axes import Shape
from ..layout.catalog import get_storage
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import DType, parse_dtype
from ..layout.storage import Storage
from .c_types import choose_precision, promote_dtypes
from .definition import KernelDefinition, expand_by_name
from .parameters import PackedParameters, call_with_parameters, merge_parameters, pack_parameters
from .request import KernelRequest

StorageArgument = str | Storage | Mapping[str, str | Storage] | None
LayoutArgument = str | Mapping[str, str] | None
Descriptors = tuple[TensorDescriptor, ...]


class PreparedCall(NamedTuple):
    request: KernelRequest
    tensors: list[Tensor]  # The inputs, then the outputs.
    parameter_data: bytes


class CallBuilder:
    """An operation's rules for the shapes and dtypes of its outputs, and its default parameters."""

    def __init__(
        self, definition: KernelDefinition, shape: Any, dtype: Any, defaults: Mapping[str, Any]
    ) -> None:
        self.definition, self.defaults = definition, defaults
        self._shapes = expand_by_name("shape", shape, definition.outputs, None)
        self._dtypes = [
            None if each is None else parse_dtype(each)
            for each in expand_by_name("dtype", dtype, definition.outputs, None)
        ]
        self.has_shape_function = any(callable(each) for each in self._shapes)
        self._packed_defaults: dict[int, PackedParameters] = {}
        if not definition.inputs and any(each is None for each in self._shapes):
            raise Error("An operation with no `inputs` needs `shape` for each output.")

    def prepare_call(
        self,
        inputs: Sequence[object],
        /,
        storage: StorageArgument = None,
        layout: LayoutArgument = None,
        precision: str | None = None,
        out: object = None,
        env: Environment | None = None,
        **parameters: Any,
    ) -> PreparedCall:
        """Upload the arrays among `inputs`, and allocate the outputs unless `out` has them."""
        definition = self.definition
        self.check_input_count(inputs)
        tensors = [each for each in inputs if isinstance(each, Tensor)]
        outputs = [] if out is None else parse_out(out, definition.outputs)
        env = choose_environment(env, tensors + outputs)
        storages = choose_storages(definition, storage, tensors or outputs)
        if len(tensors) < len(inputs):
            layouts = expand_by_name("layout", layout, definition.inputs, None)
            tensors = [
                data if isinstance(data, Tensor) else upload(data, storage, layout=layout, env=env)
                for data, storage, layout in zip(inputs, storages, layouts, strict=False)
            ]
        elif layout is not None:
            raise Error(
                "`layout` names the axes of arrays, but each input is a tensor with its own."
            )
        descriptors = tuple([tensor.descriptor for tensor in tensors])
        output_storages = [each.descriptor.storage_spec for each in outputs] or storages[
            len(inputs) :
        ]
        expected = self.describe_outputs(descriptors, output_storages, parameters)
        if out is None:
            outputs = [Tensor.allocate(descriptor, env) for descriptor in expected]
        else:
            for name, tensor, descriptor in zip(definition.outputs, outputs, expected, strict=True):
                _check_out(name, tensor.descriptor, descriptor, descriptors)
            expected = tuple(tensor.descriptor for tensor in outputs)
            tensors = _detach_inputs(tensors, outputs)
        request, data = self.build_request(
            descriptors + expected, precision, parameters, out is None
        )
        return PreparedCall(request, tensors + outputs, data)

    def check_input_count(self, inputs: Sequence[object]) -> None:
        if len(inputs) != len(self.definition.inputs):
            names = self.definition.inputs
            raise Error(f"This operation takes the inputs {names}; got {len(inputs)} argument(s).")

    def compute_shapes(
        self, inputs: Sequence[TensorDescriptor], parameters: Mapping[str, Any]
    ) -> list[Shape | None]:
        """Return each output's shape, or None if it has that of the first input."""
        shapes: list[Shape | None] = []
        for rule in self._shapes:
            shape = rule
            if callable(rule):
                values = merge_parameters(self.defaults, parameters)
                shape = call_with_parameters(rule, [each.shape for each in inputs], values)
            shapes.append(None if rule is None else parse_integers("shape", shape, minimum=1))
        return shapes

    def describe_outputs(
        self, inputs: Descriptors, storages: Sequence[Storage], parameters: Mapping[str, Any]
    ) -> Descriptors:
        outputs = zip(self.compute_shapes(inputs, parameters), self._dtypes, storages, strict=True)
        return tuple(_describe_output(inputs, *output) for output in outputs)

    def build_request(
        self,
        descriptors: Descriptors,
        precision: str | None,
        parameters: Mapping[str, Any],
        zeroes_unwritten: bool = False,
        constant_sizes: bool | None = None,
    ) -> tuple[KernelRequest, bytes]:
        """Return the request for these inputs and outputs, and the bytes of its parameters."""
        dtypes = tuple([descriptor.dtype for descriptor in descriptors])
        if precision is None:
            precision = choose_precision(dtypes)
        elif precision not in PRECISIONS:
            precision = parse_choice("precision", precision, PRECISIONS)
        itemsize = max(4, promote_dtypes(dtypes[: len(self.definition.inputs) or 1]).itemsize)
        packed = None if parameters else self._packed_defaults.get(itemsize)
        if packed is None:
            packed = pack_parameters(self.defaults, parameters, itemsize, bool(constant_sizes))
            if not parameters:
                self._packed_defaults[itemsize] = packed
        request = KernelRequest(
            self.definition, descriptors, packed.specs, precision, zeroes_unwritten, constant_sizes
        )
        return request, packed.data


def choose_environment(env: Environment | None, tensors: Sequence[Tensor]) -> Environment:
    env = tensors[0].env if env is None and tensors else shared_environment(env)
    for tensor in tensors:
        if tensor.env is not env:
            raise Error("The tensors are in different Environments. Upload them with one `env=`.")
    return env


def choose_storages(
    definition: KernelDefinition, storage: StorageArgument, tensors: Sequence[Tensor]
) -> list[Storage]:
    """Return a storage for each input and output. It applies to those that are not tensors yet."""
    names = definition.tensor_names
    default = tensors[0].descriptor.storage_spec if tensors else get_storage("buffer")
    if len(definition.inputs) > 1 and default.is_weights:  # Activations do not belong there.
        storages = (tensor.descriptor.storage_spec for tensor in tensors)
        default = next((each for each in storages if not each.is_weights), get_storage("buffer"))
    if storage is None:
        return [default] * len(names)
    if isinstance(storage, Mapping) and names[0] in storage:
        default = get_storage(storage[names[0]])
    return [get_storage(each) for each in expand_by_name("storage", storage, names, default)]


def parse_out(out: object, names: Sequence[str]) -> list[Tensor]:
    """Return `out`, which is one tensor, a sequence or a mapping by name, as a list."""
    if isinstance(out, Mapping):
        tensors = expand_by_name("out", out, names, None)
    else:
        tensors = list(out) if isinstance(out, tuple | list) else [out]
    if len(tensors) != len(names) or not all(isinstance(each, Tensor) for each in tensors):
        kinds = ", ".join(type(each).__name__ for each in tensors)
        raise Error(f"`out` must hold a tl.Tensor for each of {names}; got {kinds or 'none'}.")
    if len({id(tensor) for tensor in tensors}) < len(tensors):
        raise Error("`out` holds the same tensor twice.")
    return tensors


@functools.lru_cache(256)
def _describe_output(
    inputs: Descriptors, shape: Shape | None, dtype: DType | None, storage: Storage
) -> TensorDescriptor:
    """Return an output's descriptor. It has the first input's layout if it has the same rank."""
    first = inputs[0] if inputs else TensorDescriptor(1)
    if dtype is None:
        dtype = promote_dtypes(tuple(each.dtype for each in inputs or [first]))
    shape = first.shape if shape is None else shape
    return first.replace(shape=shape, dtype=dtype, storage=storage, padding=0)


def _check_out(
    name: str, actual: TensorDescriptor, expected: TensorDescriptor, inputs: Descriptors
) -> None:
    """Raise an error unless the tensor in `out` is like the output that the call would return."""
    inherits_layout = bool(inputs) and len(inputs[0].shape) == len(expected.shape)
    has_other_axes = inherits_layout and actual.axes != expected.axes
    if actual.shape != expected.shape or actual.dtype != expected.dtype or has_other_axes:
        raise Error(
            f"`out` is {actual.dtype} {actual.layout} {actual.shape}, but the output {name!r} is "
            f"{expected.dtype} {expected.layout} {expected.shape}. Pass another tensor, or give "
            "the Operation `shape=` and `dtype=`."
        )


def _detach_inputs(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
    """Make `outputs` writable. An input that is among them is replaced by a copy."""
    with outputs[0].env.lock_and_synchronize():
        copies = [each.snapshot() if each in outputs else each for each in inputs]
        for output in outputs:
            output.prepare_write()
    return copies
