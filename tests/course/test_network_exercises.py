"""The exercises of lessons 11 to 16 accept other right answers, and explain excess reads."""

import itertools

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.course.network.convolutions import convolve, convolve_depthwise


def pack_weights_in_loops(weights):
    filter_count, height, width, input_count = weights.shape
    memory = np.zeros((-(-filter_count // 4), height, width, -(-input_count // 4), 4, 4))
    for (o, h, w, i), value in np.ndenumerate(weights):
        memory[o // 4, h, w, i // 4, i % 4, o % 4] = value
    return memory.ravel()


def choose_quantization_from_the_top(low, high):
    scale = np.ptp([low, high, 0]) / 255
    return [scale, int(np.rint(127 - max(high, 0) / scale))]


PYTHON_ANSWERS = {
    "convolve_window": lambda window, weights, bias: [
        np.sum(window * one_filter) + bias[o] for o, one_filter in enumerate(weights)
    ],
    "pack_weights": pack_weights_in_loops,
    "snr_db": lambda a, e: (
        20 * np.log10(np.linalg.norm(e.ravel()) / np.linalg.norm((a - e).ravel()))
    ),
    "choose_quantization": choose_quantization_from_the_top,
    "quantize": lambda values, scale, zero: np.floor(values / scale + zero + 0.5).clip(-128, 127),
    "dequantize": lambda integers, scale, zero: integers * scale - zero * scale,
    "filter_scales": lambda weights: [float(abs(each).max()) / 127 for each in weights],
    "largest_drop": lambda snrs: 1 + np.argmin(snrs[1:] - np.minimum.accumulate(snrs)[:-1]),
}

KERNEL_ANSWERS = {
    "pointwise": """
        float sums[4] = {0};
        for (int o = 4 * s; o < min(4 * s + 4, dst_channels()); o++)
            for (int i = 0; i < src_channels(); i++)
                sums[o % 4] += src_at(b, y, x, d, i) * weights_at(o, 0, 0, 0, i);
        dst_write(b, y, x, d, s, (float4)(sums[0], sums[1], sums[2], sums[3]));
    """,
    "blocked_row_sum": """
        float4 left = src_read(b, y, x - 1, d, s), middle = src_read(b, y, x, d, s);
        for (int column = x; column < min(x + 4, src_width()); column++) {
            float4 right = src_read(b, y, column + 1, d, s);
            dst_write(b, y, column, d, s, right + middle + left);
            left = middle;
            middle = right;
        }
    """,
    "shared_row_sum": """
        local float4 row[10];
        int id = get_local_id(0);
        for (int j = id; j < 10; j += 8) row[j] = src_read(b, y, x - id + j - 1, d, s);
        barrier(CLK_LOCAL_MEM_FENCE);
        dst_write(b, y, x, d, s, row[id] + row[id + 1] + row[id + 2]);
    """,
    "global_average_pool": """
        float4 mean = 0;
        int count = src_height() * src_width();
        for (int i = 0; i < count; i++)
            mean += src_read(b, i / src_width(), i % src_width(), d, s) * (1.0f / count);
        dst_write(b, y, x, d, s, mean);
    """,
}


@pytest.mark.parametrize("name", [*PYTHON_ANSWERS, *KERNEL_ANSWERS])
def test_another_right_answer_passes(name):
    feedback = tl.exercise(name).check((PYTHON_ANSWERS | KERNEL_ANSWERS)[name], timeout=30)
    assert feedback, feedback


def test_right_result_with_too_many_reads_fails_with_the_counts():
    rereading_body = """
        for (int j = x; j < x + 4; j++) {
            float4 sides = src_read(b, y, j - 1, d, s) + src_read(b, y, j + 1, d, s);
            dst_write(b, y, j, d, s, sides + src_read(b, y, j, d, s));
        }
    """
    feedback = tl.exercise("blocked_row_sum").check(rereading_body, timeout=30)
    assert not feedback
    # 16 windows of 3 texels, less the 2 that are outside, at 4 values each.
    assert "the result is right, but it reads 184 values of src" in repr(feedback)


def test_convolution_that_ignores_a_parameter_is_told_the_failing_setting():
    exercise = tl.exercise("depthwise_conv2d")
    feedback = exercise.check(exercise.worked.replace(" - pad_left", ""), timeout=30)
    assert not feedback
    assert "wrong with stride_y = 1, stride_x = 2, pad_top = 0, pad_left = 3" in repr(feedback)


def test_references_match_the_definition():
    generator = np.random.default_rng(0)
    src, weights = generator.normal(size=(2, 5, 6, 3)), generator.normal(size=(4, 3, 2, 3))
    full, depthwise = np.zeros((2, 3, 3, 4)), np.zeros((2, 3, 3, 3))
    for y, x, ky, kx in itertools.product(range(3), range(3), range(3), range(2)):
        row, column = 2 * y + ky - 1, 3 * x + kx - 2
        if 0 <= row < 5 and 0 <= column < 6:
            full[:, y, x] += src[:, row, column] @ weights[:, ky, kx].T
            depthwise[:, y, x] += src[:, row, column] * weights[0, ky, kx]
    np.testing.assert_allclose(convolve(src, weights, (2, 3), (1, 2)), full)
    np.testing.assert_allclose(convolve_depthwise(src, weights[:1], (2, 3), (1, 2)), depthwise)
