"""Measure a device's peak arithmetic speed, and draw kernels under its roofline."""

import itertools
from collections.abc import Mapping

import numpy as np

from ...device.environment import shared_environment
from ...kernels.operation import Operation
from ...view.picture import Picture

GIGA = 1e9

CHAIN_COUNT = 4  # Independent sums, so that no multiply-add waits for the one before.
STEP_COUNT = 256
GPU_PEAK_INPUT_SHAPE = (1, 256, 256, 4)
CPU_PEAK_INPUT_SHAPE = (1, 32, 32, 4)
PEAK_BODY = f"""
    const float4 v = src_read(b, y, x, d, s);
    const float16 factor = (float16)(v, v + 0.1f, v + 0.2f, v + 0.3f);
    float16 sums[{CHAIN_COUNT}];
    #pragma unroll
    for (int j = 0; j < {CHAIN_COUNT}; j++) sums[j] = factor + j;
    for (int i = 0; i < {STEP_COUNT}; i++) {{
        #pragma unroll
        for (int j = 0; j < {CHAIN_COUNT}; j++) sums[j] = fma(sums[j], factor, factor);
    }}
    float16 total = 0;
    #pragma unroll
    for (int j = 0; j < {CHAIN_COUNT}; j++) total += sums[j];
    dst_write(b, y, x, d, s, total.s0123 + total.s4567 + total.s89ab + total.scdef);
"""
PEAK_FLOPS_PER_WORK_ITEM = 2 * 16 * CHAIN_COUNT * STEP_COUNT


def measure_peak_speed() -> float:
    """Return the FLOPs per second of a kernel that does almost nothing but multiply-adds.

    >>> measure_peak_speed() > 1e6
    True
    """
    is_gpu = shared_environment().info.is_gpu
    src = np.full(GPU_PEAK_INPUT_SHAPE if is_gpu else CPU_PEAK_INPUT_SHAPE, 0.5, np.float32)
    timing = Operation(PEAK_BODY, trusted=True).measure_time(src)
    return src.size // 4 * PEAK_FLOPS_PER_WORK_ITEM / timing.seconds


def draw_roofline(
    points: Mapping[str, tuple[float, float]], peak_speed: float, bandwidth: float
) -> Picture:
    """Plot each kernel's (FLOPs per byte, FLOPs per second) under the limits of a device.

    `peak_speed` is in FLOPs per second, and `bandwidth` in bytes per second.

    >>> draw_roofline({"blocked": (1.0, 2e10)}, peak_speed=1e11, bandwidth=4e10)
    The roof rises at 40 GB/s, and is flat at 100 GFLOP/s from 2.5 FLOPs per byte on.
    """
    from matplotlib.figure import Figure
    from matplotlib.ticker import StrMethodFormatter

    ridge = peak_speed / bandwidth
    intensities = [intensity for intensity, _ in points.values()]
    corners = np.array([min(ridge, *intensities) / 2, ridge, max(ridge, *intensities) * 4])
    roof = np.minimum(corners * bandwidth, peak_speed) / GIGA

    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.loglog(corners, roof, color="0.3", label="the roof")
    axes.fill_between(corners, roof, color="0.93")
    for (name, (intensity, speed)), marker in zip(points.items(), itertools.cycle("os^Dv")):
        axes.plot(intensity, speed / GIGA, marker, markersize=8, label=name)
    axes.set(xlabel="FLOPs per byte read", ylabel="GFLOP/s; higher is faster", xlim=corners[::2])
    axes.set_xscale("log", base=2)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.legend(loc="lower right")
    summary = (
        f"The roof rises at {bandwidth / GIGA:,.0f} GB/s, and is flat at "
        f"{peak_speed / GIGA:,.0f} GFLOP/s from {ridge:.1f} FLOPs per byte on."
    )
    return Picture([summary], figure=figure)
