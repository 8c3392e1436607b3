"""Time `Operation` against the same kernels in plain pyopencl, and torch where it is installed.

Run `python benchmarks/operations.py`. Each figure is the median of whole calls that wait for the
device, and each result is checked first.
"""

import functools
import importlib.util
import math
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
from measure import measure_median, record

import tensorlab as tl

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from example_kernels import BLOCKED_CONVOLUTION, convolve, extract_windows

env = tl.shared_environment()
TINY_SHAPE, SMALL_SHAPE = (1, 4, 4, 8), (1, 70, 70, 32)
LARGE_SHAPE = (1, 1047, 1049, 64) if env.info.is_gpu else (1, 463, 467, 64)

DOUBLE = tl.Operation("dst_write(b, y, x, d, s, src_read(b, y, x, d, s) * 2);")
MEAN = tl.Operation(
    """
    float4 sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += src_read(b, y + dy, x + dx, d, s);
    dst_write(b, y, x, d, s, sum / 9);
    """,
    outside="zero",
)

# Four rows a work item: 18 reads instead of 36, which matters where reads are the limit.
BLOCKED_MEAN = tl.Operation(
    """
    float4 rows[6];
    for (int i = 0; i < 6; i++)
        rows[i] = src_read(b, y + i - 1, x - 1, d, s) + src_read(b, y + i - 1, x, d, s)
                + src_read(b, y + i - 1, x + 1, d, s);
    for (int i = 0; i < 4; i++)
        dst_write(b, y + i, x, d, s, (rows[i] + rows[i + 1] + rows[i + 2]) / 9);
    """,
    outside="zero",
    block={"y": 4},
)

# The same three kernels for the "buffer" storage, with constant sizes and no guards.
PLAIN_DOUBLE = """
kernel void run(global const float4 *restrict src, global float4 *restrict dst) {
    dst[get_global_id(0)] = src[get_global_id(0)] * 2;
}"""
PLAIN_MEAN = """
kernel void run(global const float4 *restrict src, global float4 *restrict dst) {
    const int x = get_global_id(0), y = get_global_id(1), s = get_global_id(2);
    if (x >= W) return;
    float4 sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if ((uint)(y + dy) < H && (uint)(x + dx) < W) sum += src[(s*H + y + dy)*W + x + dx];
    dst[(s*H + y)*W + x] = sum / 9;
}"""
PLAIN_CONVOLUTION = """
#define ADD(sum, k, v) sum += k[0] * v.x, sum += k[1] * v.y, sum += k[2] * v.z, sum += k[3] * v.w
kernel void run(global const float4 *restrict src, global const float4 *restrict weights,
                global float4 *restrict dst) {
    const int x = get_global_id(0) * 4, y = get_global_id(1), s = get_global_id(2) * 2;
    float4 sums[4][2] = {0};
    for (int ky = 0; ky < 3; ky++)
        for (int kx = 0; kx < 3; kx++)
            for (int i = 0; i < S; i++) {
                global const float4 *first = weights + (((s*3 + ky)*3 + kx)*S + i)*4;
                global const float4 *second = first + 9*S*4;
                #pragma unroll
                for (int j = 0; j < 4; j++) {
                    const int row = y + ky - 1, column = x + j + kx - 1;
                    const float4 v = (uint)row < H && (uint)column < W
                        ? src[(i*H + row)*W + column] : 0;
                    ADD(sums[j][0], first, v);
                    ADD(sums[j][1], second, v);
                }
            }
    #pragma unroll
    for (int j = 0; j < 4; j++) {
        dst[(s*H + y)*W + x + j] = sums[j][0];
        dst[((s + 1)*H + y)*W + x + j] = sums[j][1];
    }
}"""


def prepare_plain_kernel(source, inputs, expected, global_size, local_sizes=(None,)):
    """Return a bare launch and wait, with the best of `local_sizes`."""
    output = tl.upload(np.zeros_like(expected))
    _, height, width, channel_count = expected.shape
    options = [f"-DH={height}", f"-DW={width}", f"-DS={channel_count // 4}", "-w"]
    kernel = env.compile_kernel(source, options).handle
    kernel.set_args(*(tensor.memory.buffer for tensor in (*inputs, output)))

    def launch(local_size):
        cl.enqueue_nd_range_kernel(env.queue, kernel, global_size, local_size).wait()
        return output  # This keeps the kernel's argument alive.

    fastest = min((functools.partial(launch, size) for size in local_sizes), key=measure_median)
    tl.validate(fastest(), expected, atol=1e-4).require()
    return fastest


def time_copy(tensor):
    target = tensor.to(tensor.descriptor.storage)
    source, nbytes = tensor.memory.buffer, tensor.descriptor.nbytes
    return measure_median(
        lambda: cl.enqueue_copy(env.queue, target.memory.buffer, source, byte_count=nbytes).wait()
    )


def time_torch(function_name, arrays, expected):
    """Return the seconds of torch and torch.compile, each in its faster memory format."""
    if importlib.util.find_spec("torch") is None:
        return {}
    import torch

    torch.backends.cudnn.allow_tf32 = False  # The same float32 arithmetic as ours.
    function = {
        "double": lambda src: src * 2,
        "mean": lambda src: torch.nn.functional.avg_pool2d(src, 3, stride=1, padding=1),
        "convolution": lambda src, weights: torch.nn.functional.conv2d(src, weights, padding=1),
    }[function_name]
    device = "cuda" if env.info.is_gpu else "cpu"
    channels_last = [torch.from_numpy(array).to(device).permute(0, 3, 1, 2) for array in arrays]
    channels_first = [tensor.contiguous() for tensor in channels_last]

    def time_variant(variant, tensors):
        def call():
            result = variant(*tensors)
            if env.info.is_gpu:
                torch.cuda.synchronize()
            return result

        tl.validate(call().permute(0, 2, 3, 1).cpu().numpy(), expected, atol=1e-2).require()
        return measure_median(call)

    variants = {"torch": function, "torch.compile": torch.compile(function, dynamic=False)}
    return {
        name: min(time_variant(variant, tensors) for tensors in (channels_last, channels_first))
        for name, variant in variants.items()
    }


def time_operation(name, operation, tensors, expected, peers, copy_seconds=None):
    """Record `operation` on a buffer and on a texture. Further inputs keep their storage."""
    for storage in "buffer", "texture_2d":
        inputs = [tensors[0].to(storage), *tensors[1:]]
        tl.validate(operation(*inputs), expected, atol=1e-4).require()
        size = f"{inputs[0].descriptor.nbytes / 1e6:.1f}MB"
        kernel_milliseconds = operation.measure_time(*inputs, repeat=9).milliseconds
        case = f"{expected.shape} {storage}, kernel {kernel_milliseconds:.3f} ms"
        record(name, size, case, lambda: operation(*inputs), peers, copy_seconds)


def generate_array(shape):
    return np.random.default_rng(0).integers(-4, 5, shape, np.int8).astype(np.float32)


def benchmark_double(shape):
    array = generate_array(shape)
    tensor, expected = tl.upload(array), array * 2
    local_sizes = [None, (math.gcd(array.size // 4, 256),)]
    peers = {
        "pyopencl": prepare_plain_kernel(
            PLAIN_DOUBLE, [tensor], expected, (array.size // 4,), local_sizes
        )
    }
    if shape != TINY_SHAPE:
        peers |= time_torch("double", [array], expected)
    time_operation("Operation × 2", DOUBLE, [tensor], expected, peers, time_copy(tensor))


def benchmark_mean(shape):
    array = generate_array(shape)
    windows = extract_windows(array, 3)
    expected = sum(windows[..., y, x] for y in range(3) for x in range(3)) / 9
    tensor, (_, height, width, channel_count) = tl.upload(array), shape
    global_size = (-(-width // 64) * 64, height, channel_count // 4)
    peers = {
        "pyopencl": prepare_plain_kernel(
            PLAIN_MEAN, [tensor], expected, global_size, [(64, 1, 1), (64, 1, 4)]
        )
    }
    peers |= time_torch("mean", [array], expected)
    for name, operation in ("Operation 3×3 mean", MEAN), ("  in blocks of 4 rows", BLOCKED_MEAN):
        time_operation(name, operation, [tensor], expected, peers, time_copy(tensor))


def benchmark_convolution():
    array, weights = generate_array((1, 56, 56, 64)), generate_array((64, 3, 3, 64))
    expected = convolve(array, weights).astype(np.float32)
    tensors = [tl.upload(array), tl.upload(weights, "litert_i4o4")]
    peers = {
        "pyopencl": prepare_plain_kernel(
            PLAIN_CONVOLUTION,
            tensors,
            expected,
            (14, 56, 8),
            [None, (1, 1, 1), (14, 1, 1), (14, 8, 1)],
        )
    }
    peers |= time_torch("convolution", [array, weights], expected)
    time_operation("Operation convolution", BLOCKED_CONVOLUTION, tensors, expected, peers)


if __name__ == "__main__":
    print(env.info.name)
    for each_shape in TINY_SHAPE, SMALL_SHAPE, LARGE_SHAPE:
        benchmark_double(each_shape)
    benchmark_mean(LARGE_SHAPE)
    benchmark_convolution()
