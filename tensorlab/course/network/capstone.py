"""Turn the answers of lesson 16 into the `kernels` of a model run."""

from collections import Counter
from collections.abc import Mapping

from ...errors import parse_choice
from ...kernels.operation import Operation
from ...models.model import Model
from ..exercise import exercise
from ..kernel_grader import TUNING_OPTIONS

LAYER_TYPES_BY_EXERCISE = {
    "add": ("add",),
    "global_average_pool": ("mean",),
    "depthwise_conv2d": ("depthwise_conv2d",),
    # A fully connected layer is a pointwise convolution of one pixel.
    "conv2d": ("conv2d", "fully_connected"),
}


def collect_kernels(**answers: str | Operation) -> dict[str, Operation]:
    """Check each answer, and return an Operation by layer type for those that pass.

    >>> collect_kernels(add=tl.exercise("add").worked, conv2d="...")
    {'add': Operation(p, q -> dst)}
    """
    kernels: dict[str, Operation] = {}
    for name, answer in answers.items():
        layer_types = LAYER_TYPES_BY_EXERCISE[parse_choice("answer", name, LAYER_TYPES_BY_EXERCISE)]
        if exercise(name).check(answer):
            kernels |= dict.fromkeys(layer_types, _build_operation(name, answer))
    return kernels


def _build_operation(name: str, answer: str | Operation) -> Operation:
    arguments = exercise(name).kernel or {}
    if isinstance(answer, str):
        return Operation(answer, **arguments)
    tuning = {option: getattr(answer, option) for option in TUNING_OPTIONS}
    return Operation(answer.body, **tuning, **arguments)


def describe_kernels(model: Model, kernels: Mapping[str, Operation]) -> str:
    """Return a line for each layer type of `model`, which says whose kernel runs it.

    >>> from tensorlab.models.example import get_tiny_model_path
    >>> print(describe_kernels(tl.load_model(get_tiny_model_path()), {}))
    conv2d            1  BUILT-IN, until your answer to conv2d passes
    relu              1  built-in
    Your kernels run 0 of the 2 layers.
    """
    exercise_names = {
        layer_type: name
        for name, layer_types in LAYER_TYPES_BY_EXERCISE.items()
        for layer_type in layer_types
    }
    layer_counts = Counter(layer.type for layer in model.layers)
    lines = []
    for layer_type, count in layer_counts.items():
        if layer_type not in exercise_names:
            owner = "built-in"
        elif layer_type in kernels:
            owner = f"yours, from {exercise_names[layer_type]}"
        else:
            owner = f"BUILT-IN, until your answer to {exercise_names[layer_type]} passes"
        lines.append(f"{layer_type:16} {count:2}  {owner}")
    own_count = sum(layer_counts[layer_type] for layer_type in kernels)
    return "\n".join([*lines, f"Your kernels run {own_count} of the {len(model.layers)} layers."])
