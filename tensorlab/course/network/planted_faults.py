"""The builds of MobileNetV2 for lesson 15. This file gives away their faults."""

from ...errors import parse_choice
from ...kernels.operation import Operation
from ...layout.dtypes import Array
from ...models.model import Model
from ...models.run import Run

DEPTHWISE_INPUTS = ("src", "weights", "bias")

IGNORES_PADDING = """
    float4 sum = bias_read(0, 0, 0, 0, s);
    for (int ky = 0; ky < 3; ky++)
        for (int kx = 0; kx < 3; kx++)
            sum += src_read(b, y + ky, x + kx, d, s) * weights_read(0, ky, kx, 0, s);
    dst_write(b, y, x, d, s, sum);
"""
SKIPS_LAST_SLICE = """
    if (s < dst_slices() - 1)
        dst_write(b, y, x, d, s, p_read(b, y, x, d, s) + q_read(b, y, x, d, s));
    else
        dst_write(b, y, x, d, s, (float4)(0));
"""
MISREADS_WEIGHTS = """
    float4 sum = bias_read(0, 0, 0, 0, s);
    for (int ky = 0; ky < 3; ky++)
        for (int kx = 0; kx < 3; kx++)
            sum += src_read(0, y + ky - 1, x + kx - 1, d, s) * weights_read(0, kx, ky, 0, s);
    dst_write(b, y, x, d, s, sum);
"""


def _build_depthwise(body: str) -> Operation:
    parameters = {"pad_top": 1, "pad_left": 1}
    return Operation(body, DEPTHWISE_INPUTS, parameters=parameters, outside={"src": "zero"})


def run_build(number: int, model: Model, image: Array) -> Run:
    """Run build `number`, from 1 to 4, of MobileNetV2. Every build computes in half."""
    kernels_by_build = {
        "1": {"blocks.2.1.add": Operation(SKIPS_LAST_SLICE, ("p", "q"))},
        "2": {"blocks.1.1.conv_dw": _build_depthwise(IGNORES_PADDING)},
        "3": {},
        "4": {"blocks.3.2.conv_dw": _build_depthwise(MISREADS_WEIGHTS)},
    }
    kernels = kernels_by_build[parse_choice("build", number, kernels_by_build)]
    return model.run(image, precision="F32_F16", kernels=kernels)
