"""Put a user's Operations in the place of built-in kernels."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from ..errors import Error, parse_choice
from ..io.model_files.graph import Graph, Layer
from ..kernels.operation import Operation
from .steps import NO_ACTIVATION, Operand, Step

KernelChoice = Operation | Callable[[Layer], Operation | None]

# A kernel that does not declare one of these parameters is taken to assume this value.
ASSUMED_VALUES = {
    **dict.fromkeys(("stride_y", "stride_x", "dilation_y", "dilation_x"), 1),
    **dict.fromkeys(("pad_top", "pad_left", "counts_padding"), 0),
}


def select_operations(graph: Graph, kernels: Mapping[str, KernelChoice]) -> dict[str, Operation]:
    """Return the user's Operation for each layer that has one, by layer name."""
    if not isinstance(kernels, Mapping):
        raise Error(f"`kernels` must map layer types or names to Operations; got {kernels!r}.")
    names = {layer.name for layer in graph.layers}
    types = sorted({layer.type for layer in graph.layers})
    choices = {
        key if key in names else parse_choice("layer name or type in `kernels`", key, types): choice
        for key, choice in kernels.items()
    }
    operations = {}
    for layer in graph.layers:
        choice = choices.get(layer.name, choices.get(layer.type))
        is_function = callable(choice) and not isinstance(choice, Operation)
        operation = choice(layer) if choice and is_function else choice
        if isinstance(operation, Operation):
            operations[layer.name] = operation
        elif operation is not None:
            raise Error(
                f"The kernel for the layer {layer.name!r} must be a tl.Operation, or a function "
                f"of the layer that returns one or None; got {operation!r}."
            )
    return operations


def substitute_operation(step: Step, operation: Operation, layer: Layer) -> list[Step]:
    """Return `step` with `operation`, then steps for any bias and activation that it omits."""
    label = f"The kernel for the {layer.type} layer {layer.name!r}"
    has_bias = "weights" in layer.weights
    omits_bias = has_bias and len(operation.inputs) == len(step.inputs) - 1
    if len(operation.outputs) != 1 or not (omits_bias or len(operation.inputs) == len(step.inputs)):
        expected = "src, weights and optionally bias" if has_bias else len(step.inputs)
        raise Error(
            f"{label} has the inputs {operation.inputs} and outputs {operation.outputs}. "
            f"Expected inputs: {expected}. Expected outputs: 1."
        )
    missing = {
        name: value
        for name, value in step.parameters.items()
        if name not in operation.parameters and ASSUMED_VALUES.get(name, value) != value
    }
    if missing:
        raise Error(f"{label} must declare and use these `parameters`: {missing}.")

    activation = {name: step.parameters.get(name, NO_ACTIVATION[name]) for name in NO_ACTIVATION}
    clips_itself = not omits_bias and activation.keys() <= operation.parameters.keys()
    defers_activation = layer.type not in ("relu", "clip") and not clips_itself
    available = {**step.parameters, **NO_ACTIVATION} if defers_activation else step.parameters
    parameters = {name: value for name, value in available.items() if name in operation.parameters}
    inputs = step.inputs[: len(operation.inputs)]
    main = replace(step, inputs=inputs, parameters=parameters, operation=operation)

    temporary = Operand(step.output.shape, step.output.layout)
    if omits_bias:
        second = Step("add", [temporary, step.inputs[-1]], step.output, activation)
    elif defers_activation and activation != NO_ACTIVATION:
        second = Step("clip", [temporary], step.output, activation)
    else:
        return [main]
    return [replace(main, output=temporary), second]
