"""Blocks, work-groups, preambles and shape functions, tried on real layers."""

import example_kernels as examples
import numpy as np
import pytest

import tensorlab as tl


def generate_integers(shape, seed=0):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "output_count", "stride"),
    [((2, 9, 11, 5), 10, (1, 1)), ((1, 6, 1, 12), 3, (2, 3)), ((1, 61, 301, 7), 9, (1, 1))],
)
def test_blocked_convolution(shape, output_count, stride):
    array, weights = generate_integers(shape), generate_integers((output_count, 3, 3, shape[3]), 1)
    storages = {"src": "texture_2d", "weights": "litert_i4o4"}
    result = examples.BLOCKED_CONVOLUTION(array, weights, stride=stride, storage=storages)
    assert result.descriptor.storage == "texture_2d"
    np.testing.assert_array_equal(result.download(), examples.convolve(array, weights, stride))


def test_an_array_does_not_take_the_storage_of_the_weights():
    array, weights = generate_integers((1, 4, 5, 3)), generate_integers((6, 3, 3, 3), 1)
    result = examples.DOT_CONVOLUTION(array, tl.upload(weights, "litert_o4i4"))
    assert result.descriptor.storage == "buffer"
    np.testing.assert_array_equal(result.download(), examples.convolve(array, weights))


@pytest.mark.parametrize("shape", [(2, 9, 11, 5), (1, 1, 1, 1), (3, 4, 16, 8)])
def test_depthwise_convolution_with_local_memory(shape):
    array, weights = generate_integers(shape), generate_integers((1, 3, 3, shape[3]), 1)
    result = examples.TILED_DEPTHWISE_CONVOLUTION(array, tl.upload(weights, "litert_depthwise"))
    np.testing.assert_array_equal(result.download(), examples.convolve_depthwise(array, weights))


def test_pooling_with_a_helper_function():
    array = generate_integers((2, 9, 8, 5))
    result = examples.MAX_POOLING(array, size=5, stride=3)
    np.testing.assert_array_equal(result.download(), examples.pool_maximum(array, 5, 3))


def test_softmax_and_concatenation_as_a_gpu_runs_them(gpu_like_env):
    left, right = generate_integers((2, 3, 7, 5)), generate_integers((2, 3, 7, 6), 1)
    joined = examples.CONCATENATION(left, right, env=gpu_like_env)
    expected = examples.compute_softmax(np.concatenate([left, right], axis=-1))
    np.testing.assert_allclose(examples.SOFTMAX(joined).download(), expected, rtol=1e-5)


def test_blocks_and_work_groups_cover_every_texel_once():
    body = """
    for (int i = 0; i < 24; i++) {
        const int bi = b + i % 2, yi = y + i / 2 % 3, di = d + i / 6 % 2, si = s + i / 12;
        dst_write(bi, yi, x, di, si, src_read(bi, yi, x, di, si) + get_local_size(0));
    }"""
    block = {"b": 2, "y": 3, "d": 2, "s": 2}
    operation = tl.Operation(body, block=block, work_group=(4, 2, 2), outside="zero")
    array = tl.sample((3, 7, 5, 3, 18))
    np.testing.assert_array_equal(operation(array).download(), array + 4)


@pytest.mark.parametrize("shape", [(2, 3, 5, 171), (1, 1, 1, 2), (1, 9, 8, 1001)])
def test_softmax_split_among_work_items(shape):
    array = generate_integers(shape)
    result = examples.SPLIT_SOFTMAX(array, storage="texture_2d")
    np.testing.assert_allclose(result.download(), examples.compute_softmax(array), rtol=1e-5)


def test_each_slice_of_a_work_group_combines_only_its_own_parts():
    body = """
    const int4 v = src_read(b, y, x, d, s) * (part_index() + 1);
    const int4 result = 100 * sum_parts(v) + max_parts(v);
    if (part_index() == 0) dst_write(b, y, x, d, s, result);"""
    operation = tl.Operation(body, work_group=(2, 2, 2), split=3)
    array = generate_integers((2, 3, 5, 2, 18)).astype(np.int32)
    expected = 600 * array + np.maximum(array, 3 * array)
    np.testing.assert_array_equal(operation(array).download(), expected)
    assert len(operation.trace_reads(array).accesses) == 2


def test_a_read_outside_by_one_part_is_named():
    operation = tl.Operation("src_read(b, y, x, d, part_index());", split=3)
    with pytest.raises(tl.Error, match=r"called src_read\(b=0, y=0, x=0, d=0, s=2\)"):
        operation(generate_integers((1, 2, 2, 8)))
