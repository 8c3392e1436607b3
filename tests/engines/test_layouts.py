"""The catalog's MNN and ncnn rows against the engines' own memory."""

import ctypes

import ncnn
import numpy as np
import pytest
from MNN import expr

import tensorlab as tl


def read_floats(address, count):
    return np.array((ctypes.c_float * count).from_address(address))


@pytest.mark.parametrize("shape", [(2, 3, 7, 5), (1, 4, 5, 3), (3, 2, 5, 8)])
def test_mnn_nc4hw4(shape):
    array = tl.sample(shape)
    descriptor = tl.TensorDescriptor(shape, array.dtype, "mnn_buffer")
    converted = expr.convert(expr.const(array, shape, expr.NHWC), expr.NC4HW4)
    raw = read_floats(converted.read().ctypes.data, descriptor.scalar_count)
    np.testing.assert_array_equal(raw, tl.pack(array, descriptor))


@pytest.mark.parametrize("batch_count", [1, 3])
@pytest.mark.parametrize(
    ("storage", "lane_count"),
    [("ncnn_planar", 1), ("ncnn_pack4", 4), ("ncnn_pack8", 8), ("ncnn_pack16", 16)],
)
def test_ncnn(storage, lane_count, batch_count):
    array = tl.sample((batch_count, 3 * lane_count, 5, 7))
    mat = ncnn.convert_packing(ncnn.Mat(array, batch_index=0).clone(), lane_count)
    descriptor = tl.TensorDescriptor(array.shape, array.dtype, storage, "NCHW")
    assert mat.elempack == lane_count
    assert mat.cstep * lane_count == descriptor.strides["C"]
    first_batch = mat.batch(0)
    first_batch.elemsize, first_batch.elempack = 4, 1  # NumPy sees only an unpacked Mat.
    raw = read_floats(np.asarray(first_batch).ctypes.data, descriptor.scalar_count)
    np.testing.assert_array_equal(tl.unpack(raw, descriptor), array)  # Gaps are uninitialized.
