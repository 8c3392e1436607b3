"""Five network layers written as Operations, each with a NumPy reference."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import tensorlab as tl


def compute_convolution_shape(src, weights, stride):
    return src[0], -(-src[1] // stride[0]), -(-src[2] // stride[1]), weights[0]


def extract_windows(src, size, stride=(1, 1), fill=0):
    """Return (B, H, W, C, size, size) windows, each centered on a pixel of `src`."""
    border = (size // 2, size // 2)
    padded = np.pad(src, [(0, 0), border, border, (0, 0)], constant_values=fill)
    return sliding_window_view(padded, (size, size), axis=(1, 2))[:, :: stride[0], :: stride[1]]


def convolve(src, weights, stride=(1, 1)):
    windows = extract_windows(src.astype(np.float64), weights.shape[1], stride)
    return np.einsum("bhwiyx,oyxi->bhwo", windows, weights.astype(np.float64), optimize=True)


DOT_CONVOLUTION = tl.Operation(
    """
    Accum4 sum = 0;
    for (int ky = 0; ky < weights_height(); ky++)
        for (int kx = 0; kx < weights_width(); kx++)
            for (int i = 0; i < src_slices(); i++) {
                Value4 v = src_read(b, y * stride[0] + ky - weights_height() / 2,
                                    x * stride[1] + kx - weights_width() / 2, d, i);
                for (int lane = 0; lane < 4 && 4 * s + lane < dst_channels(); lane++)
                    sum[lane] += dot(v, weights_read(4 * s + lane, ky, kx, 0, i));
            }
    dst_write(b, y, x, d, s, sum);
    """,
    ["src", "weights"],
    shape=compute_convolution_shape,
    parameters={"stride": (1, 1)},
    outside={"src": "zero"},
)

BLOCKED_CONVOLUTION = tl.Operation(
    """
    Accum4 sums[4][2] = {0};
    const int last_slice = dst_slices() - 1;
    for (int ky = 0; ky < 3; ky++)
        for (int kx = 0; kx < 3; kx++)
            for (int i = 0; i < src_slices(); i++) {
                const Value16 first = weights_block(s, ky, kx, 0, i);
                const Value16 second = weights_block(min(s + 1, last_slice), ky, kx, 0, i);
                #pragma unroll
                for (int j = 0; j < 4; j++) {
                    const Value4 v = src_read(b, y * stride.s0 + ky - 1,
                                              (x + j) * stride.s1 + kx - 1, d, i);
                    sums[j][0] = accumulate_block(sums[j][0], first, v);
                    sums[j][1] = accumulate_block(sums[j][1], second, v);
                }
            }
    #pragma unroll
    for (int j = 0; j < 4; j++) {
        dst_write(b, y, x + j, d, s, sums[j][0]);
        dst_write(b, y, x + j, d, s + 1, sums[j][1]);
    }
    """,
    ["src", "weights"],
    shape=compute_convolution_shape,
    parameters={"stride": (1, 1)},
    outside={"src": "zero"},
    block={"x": 4, "s": 2},
)


def convolve_depthwise(src, weights):
    return np.einsum("bhwcyx,yxc->bhwc", extract_windows(src, 3), weights[0])


# Each work-group loads its 8 × 4 pixels and their neighbors into local memory once.
TILED_DEPTHWISE_CONVOLUTION = tl.Operation(
    """
    local Value4 tile[4 + 2][8 + 2];
    const int local_x = get_local_id(0), local_y = get_local_id(1);
    for (int row = local_y; row < 4 + 2; row += 4)
        for (int column = local_x; column < 8 + 2; column += 8)
            tile[row][column] = src_read(b, y - local_y + row - 1, x - local_x + column - 1, d, s);
    barrier(CLK_LOCAL_MEM_FENCE);
    Accum4 sum = 0;
    for (int ky = 0; ky < 3; ky++)
        for (int kx = 0; kx < 3; kx++)
            sum += tile[local_y + ky][local_x + kx] * weights_read(0, ky, kx, 0, s);
    dst_write(b, y, x, d, s, sum);
    """,
    ["src", "weights"],
    outside={"src": "zero"},
    work_group=(8, 4, 1),
)


def pool_maximum(src, size, stride):
    return extract_windows(src, size, (stride, stride), -np.inf).max(axis=(-2, -1))


MAX_POOLING = tl.Operation(
    """
    Value4 best = -INFINITY;
    for (int dy = -size / 2; dy <= size / 2; dy++)
        for (int dx = -size / 2; dx <= size / 2; dx++)
            best = fmax(best, read_clamped(b, y * stride + dy, x * stride + dx, d, s));
    dst_write(b, y, x, d, s, best);
    """,
    preamble="""
    Value4 read_clamped(int b, int y, int x, int d, int s) {
        return src_read(b, clamp(y, 0, src_height() - 1), clamp(x, 0, src_width() - 1), d, s);
    }
    """,
    shape=lambda src, stride: (src[0], -(-src[1] // stride), -(-src[2] // stride), src[3]),
    parameters={"size": 3, "stride": 2},
)


def compute_softmax(src):
    exponentials = np.exp(src - src.max(axis=-1, keepdims=True), dtype=np.float64)
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


SOFTMAX = tl.Operation("""
    Value largest = -INFINITY;
    for (int c = 0; c < src_channels(); c++) largest = fmax(largest, src_at(b, y, x, d, c));
    Accum total = 0;
    for (int c = 0; c < src_channels(); c++) total += exp(src_at(b, y, x, d, c) - largest);
    dst_write(b, y, x, d, s, exp(src_read(b, y, x, d, s) - largest) / total);
""")

# Eight work items share each pixel, and each takes every eighth slice.
SPLIT_SOFTMAX = tl.Operation(
    """
    float4 largest = -INFINITY, total = 0;
    for (int i = part_index(); i < src_slices(); i += part_count())
        largest = fmax(largest, read_logits(b, y, x, d, i));
    largest = max_parts(largest);
    largest = fmax(fmax(largest.x, largest.y), fmax(largest.z, largest.w));
    for (int i = part_index(); i < src_slices(); i += part_count())
        total += exp(read_logits(b, y, x, d, i) - largest);
    total = dot(sum_parts(total), (float4)1);
    for (int i = part_index(); i < src_slices(); i += part_count())
        dst_write(b, y, x, d, i, exp(read_logits(b, y, x, d, i) - largest) / total);
    """,
    preamble="""
    float4 read_logits(int b, int y, int x, int d, int s) {
        const int4 is_channel = 4 * s + (int4)(0, 1, 2, 3) < src_channels();
        return is_channel ? src_read(b, y, x, d, s) : (float4)-INFINITY;
    }
    """,
    block={"s": 1 << 16},
    work_group=(4, 2),
    split=8,
)

CONCATENATION = tl.Operation(
    """
    Value lanes[4] = {0};
    for (int c = 4 * s; c < min(4 * s + 4, dst_channels()); c++)
        lanes[c % 4] = c < left_channels() ? left_at(b, y, x, d, c)
                                           : right_at(b, y, x, d, c - left_channels());
    dst_write(b, y, x, d, s, (Value4)(lanes[0], lanes[1], lanes[2], lanes[3]));
    """,
    ["left", "right"],
    shape=lambda left, right: (*left[:-1], left[-1] + right[-1]),
)
