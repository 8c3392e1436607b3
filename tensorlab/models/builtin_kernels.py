"""Make an Operation from each file in layers/."""

import functools
import math
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

from ..device.profile import DeviceProfile
from ..device.tensor import Tensor
from ..kernels.binding import BoundOperation
from ..kernels.operation import Operation
from ..kernels.tensor_argument import LARGE_ELEMENT_COUNT
from ..layout.index_map import ceil_div
from .steps import Step

INPUT_NAMES = {
    **dict.fromkeys(("add", "sub", "mul", "div", "maximum", "minimum"), ("p", "q")),
    **dict.fromkeys(("prelu", "concat"), ("p", "q")),
    "batch_norm": ("src", "scale", "bias"),
    "conv2d": ("src", "weights", "bias", "residual"),
    "gather": ("src", "indices"),
}
MAX_UNROLLED_WIDTH = 7
ITEMS_PER_COMPUTE_UNIT = 1024  # Enough to hide a GPU's memory latency.
MAX_GROUP_SIZE = 128
MAX_SPLIT = 64
MIN_SPLIT_SOFTMAX_LENGTH = 128


class Tuning(NamedTuple):
    """How a kernel is compiled. A work item computes `block_x` columns of `block_s` slices."""

    block_x: int = 1
    block_s: int = 1
    slice_unroll: int = 1
    work_group: tuple[int, int, int] | None = None
    split: int = 1
    compiled_parameters: tuple[str, ...] = ()
    compiles_sizes: bool = False


def choose_tuning(step: Step, precision: str, profile: DeviceProfile) -> Tuning:
    if profile.is_gpu:
        return choose_gpu_tuning(step, precision, profile)
    return choose_cpu_tuning(step)


def choose_gpu_tuning(step: Step, precision: str, profile: DeviceProfile) -> Tuning:
    """Late layers have few texels and long sums, so several work items share each sum."""
    group_size = min(MAX_GROUP_SIZE, profile.max_work_group_size)
    if step.kernel in ("conv2d", "fully_connected"):
        width = min(8, step.output.sizes["W"], group_size)
        texel_count = ceil_div(math.prod(step.output.shape), 4)
        useful_split = ITEMS_PER_COMPUTE_UNIT * profile.compute_units // texel_count
        split = choose_split(step.inputs[0].sizes["C"], min(useful_split, group_size // width))
        if precision == "F16":
            split = 1  # The order of a half-precision sum decides its error, and its overflow.
        row_count = min(group_size // (width * split), 8)
        work_group = (width, row_count, 1) if step.output.sizes["H"] > 1 else (width, 1, row_count)
        return Tuning(slice_unroll=4, work_group=work_group, split=split, compiles_sizes=True)
    if step.kernel == "depthwise_conv2d" and step.parameters["kernel_width"] <= MAX_UNROLLED_WIDTH:
        return Tuning(compiled_parameters=("kernel_height", "kernel_width"))
    if step.kernel == "softmax" and precision != "F16":
        channel_count = step.parameters["counts"][-1]
        if channel_count >= MIN_SPLIT_SOFTMAX_LENGTH:
            return Tuning(split=choose_split(channel_count, group_size), compiles_sizes=True)
    return Tuning(compiles_sizes=step.kernel in ("mean", "softmax"))


def choose_split(channel_count: int, max_split: int) -> int:
    """Return the largest power of two up to `max_split` that gives each part two slices."""
    limit = max(min(channel_count // 8, max_split, MAX_SPLIT), 1)
    return 1 << (limit.bit_length() - 1)


def choose_cpu_tuning(step: Step) -> Tuning:
    """Compiling is slow here, so layers share programs and pass their sizes as arguments."""
    if step.kernel == "conv2d":
        # A first layer reads one slice for each tap, so its time goes to address arithmetic.
        is_large = math.prod(step.output.shape) >= LARGE_ELEMENT_COUNT
        is_stem = is_large and step.inputs[0].sizes["C"] <= 4
        return Tuning(
            block_x=4, block_s=4, compiled_parameters=("has_padding",), compiles_sizes=is_stem
        )
    if step.kernel == "depthwise_conv2d" and step.parameters["kernel_width"] <= MAX_UNROLLED_WIDTH:
        return Tuning(block_x=8, compiled_parameters=("kernel_width", "stride_x", "dilation_x"))
    return Tuning()


@functools.cache
def read_kernel_source(name: str) -> str:
    """Return the text of layers/`name`.cl."""
    return (resources.files(__package__) / "layers" / f"{name}.cl").read_text(encoding="utf-8")


def bind_builtin_kernel(
    step: Step, inputs: Sequence[Tensor], output: Tensor, precision: str
) -> BoundOperation:
    """Compile the kernel of `step`, and bind it to its tensors."""
    tuning = choose_tuning(step, precision, output.env.info)
    parameters = dict(step.parameters)
    if step.kernel == "conv2d":  # One program serves both kinds, so `src` stands in for a residual.
        parameters["has_residual"] = int(len(inputs) == 4)
        inputs = [*inputs, inputs[0]][:4]
    macros = {
        f"PRECISION_{precision}": 1,
        "BLOCK_X": tuning.block_x,
        "BLOCK_S": tuning.block_s,
        "UNROLL_PARTLY": f'_Pragma("unroll {tuning.slice_unroll}") for',
        **{name: parameters.pop(name) for name in tuning.compiled_parameters},
    }
    definitions = [f"#define {name} {value}" for name, value in macros.items()]
    operation = Operation(
        read_kernel_source(step.kernel),
        INPUT_NAMES.get(step.kernel, ("src", "weights", "bias")[: len(inputs)]),
        parameters=parameters,
        block={"x": tuning.block_x, "s": tuning.block_s},
        work_group=tuning.work_group,
        split=tuning.split,
        preamble="\n".join([*definitions, read_kernel_source("common")]),
        trusted=True,
    )
    return operation.bind(
        *inputs, out=output, precision=precision, constant_sizes=tuning.compiles_sizes
    )
