import copy
import dataclasses
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pyopencl as cl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.device import pool
from tensorlab.device.copy import enqueue_copy
from tensorlab.device.optimized import pinned


@pytest.mark.parametrize("d", tl.matrix_cases(), ids=str)
def test_round_trip_matrix(d):
    tl.round_trip(d.shape, d.dtype, d.storage, layout=d.layout).require()
    a = tl.sample(d.shape, d.dtype, "sine")
    raw = tl.upload(a, d.storage, layout=d.layout).raw()
    oracle.same_bits(raw, oracle.packed(a, d.storage, d.layout))


@pytest.mark.parametrize(("width", "height", "dtype"), [(1, 2, "float32"), (2, 1, "float16")])
def test_plain_texture(width, height, dtype):
    tl.round_trip((height, width, 4), dtype, "texture_2d").require()
    assert tl.TensorDescriptor((height, width, 4), dtype, "texture_2d").extent == (width, height)


def test_round_trip_catches_a_bug_that_both_directions_share(monkeypatch):
    def use_wrong_order(memory):
        is_sliced = memory.descriptor.storage == "buffer"
        return memory.view(memory.descriptor.stored_as("nchw4")) if is_sliced else memory

    monkeypatch.setattr(
        "tensorlab.device.tensor.enqueue_copy",
        lambda source, target: enqueue_copy(use_wrong_order(source), use_wrong_order(target)),
    )
    report = tl.round_trip((2, 3, 7, 5))
    assert not report
    assert "device memory differs from tl.pack" in str(report)


@settings(max_examples=200)
@given(st.data(), oracle.storages, oracle.storages, oracle.dtypes, oracle.paddings)
def test_any_bits_survive_upload_to_and_download(each_env, data, first, second, dtype, padding):
    shape, layout = data.draw(oracle.tensors(first, second))
    a = oracle.random_bits(shape, dtype)
    t = tl.upload(a, first, layout=layout, padding=padding, env=each_env)
    raw = oracle.packed(a, first, layout, padding)
    oracle.same_bits(t.raw(), raw)
    oracle.same_bits(t.download(), a)
    oracle.same_bits(t.to(second).raw(), oracle.packed(a, second, layout, padding))
    offsets = np.random.default_rng(0).integers(raw.size, size=(3, 5))
    oracle.same_bits(t.read_offsets(offsets), raw[offsets])


@pytest.mark.parametrize("storage", oracle.TFLITE)
def test_every_half_survives(storage):
    a = np.arange(1 << 16, dtype="uint16").view("float16").reshape(128, 128, 4)
    oracle.same_bits(tl.upload(a, storage).to("texture_2d").download(), a)


@pytest.mark.parametrize("dtype", oracle.WIDE_DTYPES)
def test_wide_dtypes_in_buffers(dtype):
    a = oracle.random_bits((2, 3, 7, 5), dtype)
    t = tl.upload(a)
    oracle.same_bits(t.to("nchw").raw(), oracle.packed(a, "nchw"))
    oracle.same_bits(t.download(), a)


@pytest.mark.parametrize(
    ("shape", "dtype", "first", "second", "padding"),
    [
        ((1, 1201, 1187, 3), "uint8", "buffer", "nchw", (0, 0, 0, 0)),
        ((3, 219, 223, 30), "float16", "texture_2d", "onednn_16c", (0, 0, 0, 0)),
        ((2, 181, 187, 64), "float32", "texture_3d", "executorch_width", (1, 2, 0, 3)),
        ((1, 2051, 2047, 1), "int16", "ncnn_planar", "texture_array", (0, 0, 0, 0)),
        ((515, 3, 3, 509), "float16", "litert_i4o4", "mnn_filter_image", (0, 0, 0, 0)),
        ((4_200_003,), "int32", "buffer", "nhwc", (0, 0, 0, 0)),
    ],
)
def test_large_tensors_with_their_own_kernels(shape, dtype, first, second, padding):
    a = oracle.random_bits(shape, dtype)
    t = tl.upload(a, first, padding=padding)
    oracle.same_bits(t.raw(), oracle.packed(a, first, padding=padding))
    oracle.same_bits(t.download(), a)
    oracle.same_bits(t.to(second).raw(), oracle.packed(a, second, padding=padding))


@pytest.mark.parametrize("storage", ["texture_2d", "texture_3d", "executorch_height"])
@pytest.mark.parametrize("dtype", ["int8", "float16"])
def test_gpu_code_paths_on_any_device(gpu_like_env, monkeypatch, storage, dtype):
    monkeypatch.setattr(pinned, "MIN_TRANSFER_BYTES", 0)
    a = oracle.random_bits((2, 3, 7, 5), dtype)
    t = tl.fill_border(tl.upload(a, storage, padding=1, env=gpu_like_env), "replicate")
    oracle.same_bits(t.raw(), oracle.packed(oracle.ringed(a, (1,) * 4, mode="edge"), storage))
    oracle.same_bits(t.download(), a)


@pytest.mark.parametrize(
    ("storage", "kind"),
    [
        ("buffer", "BUFFER"),
        ("image_buffer", "IMAGE1D_BUFFER"),
        ("texture_2d", "IMAGE2D"),
        ("texture_3d", "IMAGE3D"),
        ("texture_array", "IMAGE2D_ARRAY"),
    ],
)
def test_each_storage_is_the_real_object(storage, kind):
    memory = tl.upload(tl.sample((2, 3, 7, 5), "float16"), storage).memory
    assert (memory.image or memory.buffer).type == getattr(cl.mem_object_type, kind)
    assert not memory.image or memory.image.format.channel_data_type == cl.channel_type.HALF_FLOAT


def test_arrays_as_people_make_them(tmp_path):
    a = tl.sample((2, 3, 7, 5), "int32")
    np.save(tmp_path / "a.npy", a)
    read_only = a.copy()
    read_only.flags.writeable = False
    for variant in (
        a.tolist(),
        np.asfortranarray(a),
        a[::-1, :, ::-1].copy()[::-1, :, ::-1],
        read_only,
        a.astype(">i4"),
        np.load(tmp_path / "a.npy", mmap_mode="r"),
        np.frombuffer(b"x" + a.tobytes(), "int32", offset=1).reshape(a.shape),
        np.broadcast_to(a[:1], a.shape),
        tl.upload(a),
    ):
        clean = np.array(variant, "int32", order="C")
        t = tl.upload(variant, "texture_2d", dtype="int32")
        oracle.same_bits(t.raw(), oracle.packed(clean, "texture_2d"))
        oracle.same_bits(tl.pack(variant, t.descriptor), t.raw())
        assert tl.validate(variant, clean)


def test_big_endian_nan_payloads_survive():
    bits = np.array([0x7F800001, 0xFFC12345, 0x80000000, 1], ">u4")
    assert tl.upload(bits.view(">f4")).download().view("uint32").tolist() == bits.tolist()


@pytest.mark.parametrize(
    ("data", "dtype", "says"),
    [
        ([1.5], None, "dtype='float32'"),
        ([1, 300], "uint8", r"300 at \(1,\)"),
        ([-1], "uint32", "-1"),
        (np.uint32([2**31]), "int32", "2147483648"),
        ([1.5], "int32", "1.5"),
        ([np.nan], "int8", "nan"),
        ([2049], "float16", "2049"),
        ([1e6], "float16", "1000000"),
        ([2], "bool", "does not fit"),
        ([[1], [2, 3]], "int8", "rectangular"),
        (["a"], None, "not supported"),
        ([1j], "float32", "complex"),
        (np.zeros((0, 3), "int8"), None, "at least 1"),
    ],
)
def test_nothing_narrows_silently(data, dtype, says):
    with pytest.raises(tl.Error, match=says):
        tl.upload(data, "texture_2d", dtype=dtype)


def test_limits_and_missing_formats_name_a_storage_that_works(monkeypatch):
    env = tl.Environment()
    monkeypatch.setattr(cl, "Image", None)  # Any allocation would raise TypeError.
    too_wide = np.zeros((env.device.image2d_max_width + 1, 4), "int8")
    with pytest.raises(tl.Error, match=r"needs a width of .* would work: buffer"):
        tl.upload(too_wide, "texture_2d", env=env)
    with pytest.raises(tl.Error, match=r"RGB float32 .* would work: buffer"):
        tl.upload(np.zeros((2, 2, 3), "float32"), "single_texture_2d", env=env)
    assert "texture_2d" not in env.supported_storages("int64")


def test_a_tensor_owns_its_data():
    a = tl.sample((3, 4))
    t = tl.upload(a, "nhwc")
    duplicate = copy.deepcopy(t)
    for array in a, t.download(), t.raw(), np.asarray(t):
        array[...] = 0
    duplicate.write(a)
    oracle.same_bits(t.download(), tl.sample((3, 4)))


@pytest.mark.parametrize("storage", ["buffer", "texture_2d"])
def test_the_pool_is_bounded_and_can_be_cleared(storage):
    env = tl.Environment()
    idle_sizes = []
    for width in range(1, 100):
        tl.upload(np.zeros((width, 4), "int8"), storage, env=env)
        idle_sizes.append(env.pool.nbytes)
    assert 0 < max(idle_sizes) <= pool.MAX_IDLE_COUNT * 400
    env.pool.clear()
    assert env.pool.nbytes == 0
    env.pool.max_bytes = 1000
    tl.upload(np.zeros((300, 4), "int8"), storage, env=env)
    assert env.pool.nbytes == 0


@pytest.mark.parametrize("storage", ["buffer", "image_buffer", "texture_2d"])
def test_a_snapshot_survives_writes(storage):
    array = tl.sample((2, 3, 5))
    tensor = tl.upload(array, storage, padding=1)
    memory, raw, snapshot = tensor.memory, tensor.raw(), tensor.snapshot()
    assert snapshot.memory is memory
    tl.fill_border(tensor, "replicate")
    second_snapshot = tensor.snapshot()
    tensor.write(-array)
    oracle.same_bits(snapshot.raw(), raw)
    assert tl.validate_border(second_snapshot, "replicate")
    assert tensor.memory is memory
    with pytest.raises(tl.Error, match="read-only snapshot"):
        snapshot.write(array)


def test_dlpack_exporters_are_arrays():
    class Exporter:
        def __dlpack__(self, **options):
            return array.__dlpack__(**options)

    array = tl.sample((2, 3, 5))
    oracle.same_bits(tl.upload(Exporter(), "texture_2d").download(), array)
    assert tl.validate(Exporter(), array)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_torch_tensors(device, dtype):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    array = tl.sample((2, 5, 3))
    tensor = torch.tensor(array, device=device, dtype=getattr(torch, dtype), requires_grad=True)
    oracle.same_bits(tl.upload(tensor.permute(2, 0, 1)).download(), array.transpose(2, 0, 1))
    assert tl.validate(tensor, array)


def test_cupy_arrays():
    cupy = pytest.importorskip("cupy")
    array = tl.sample((2, 5, 3))
    oracle.same_bits(tl.upload(cupy.asarray(array)[:, ::2]).download(), array[:, ::2])


def test_a_kernels_own_work_group_limit_is_respected(monkeypatch):
    env = tl.Environment()
    env.info = dataclasses.replace(env.info, is_gpu=True, work_group_size=64)
    compile_kernel, enqueue_kernel, local_sizes = env.compile_kernel, env.enqueue_kernel, []

    def record_launch(kernel, arguments, global_size, local_size):
        local_sizes.append(local_size[0])
        return enqueue_kernel(kernel, arguments, global_size, local_size)

    def compile_limited_kernel(source):
        kernel = compile_kernel(source)
        kernel.max_work_group_size = 8
        return kernel

    env.compile_kernel, env.enqueue_kernel = compile_limited_kernel, record_launch
    for shape in (2, 3, 5), (64, 64, 5), (70_001,):
        array = tl.sample(shape)
        oracle.same_bits(tl.upload(array, env=env).raw(), oracle.packed(array, "buffer"))
    assert len(local_sizes) == 3
    assert max(local_sizes) <= 8


def test_small_shapes_share_one_kernel():
    env, sources = tl.Environment(), set()
    compile_kernel = env.compile_kernel
    env.compile_kernel = lambda source: sources.add(source) or compile_kernel(source)
    for size, storage in enumerate(oracle.TFLITE * 3, 1):
        tl.tile(tl.upload(tl.sample((2, size, 3, size)), storage, env=env), 2).download()
    assert len(sources) == 1


def test_threads_share_an_environment():
    double = tl.Operation("dst_write(b, y, x, d, s, src_read(b, y, x, d, s) * 2);")

    def check_result(seed):
        a = tl.sample((2, 3, 1 + seed % 5, 5), "int32", "distinct", seed)
        t = double(tl.tile(tl.upload(a, oracle.TFLITE[seed % 3]), (2, 1)))
        return np.array_equal(t.download(), np.tile(a, (2, 1)) * 2)

    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(check_result, range(300)))


def test_choosing_a_device(monkeypatch):
    first = tl.devices()[0]
    assert tl.Environment(0).device == tl.Environment(first.name[:6].upper()).device == first
    with pytest.raises(tl.Error, match="no device 'abacus'"):
        tl.Environment("abacus")
    monkeypatch.setenv("PYOPENCL_CTX", "0:0")
    assert tl.Environment().device == first
    monkeypatch.setenv("PYOPENCL_CTX", "abacus")
    with pytest.raises(tl.Error, match="PYOPENCL_CTX=abacus"):
        tl.Environment()


def test_without_a_driver_the_error_says_how_to_get_one(tmp_path):
    code = "import tensorlab as tl; assert tl.devices() == []; tl.upload([1])"
    hidden = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    run = subprocess.run([sys.executable, "-c", code], env=os.environ | hidden, capture_output=True)
    assert b"tensorlab.errors.Error: No OpenCL device" in run.stderr
    assert b"pocl-opencl-icd" in run.stderr


@pytest.mark.parametrize(
    ("row", "order"),
    [
        (tl.Storage("mine", "image_2d", "BW SH"), "bwchp"),
        (tl.Storage("mine", "buffer", "WSBH"), "wcbhp"),
    ],
)
def test_define_storage_supports_upload_tile_operations_and_diagnosis(row, order, monkeypatch):
    monkeypatch.setitem(tl.STORAGES, "mine", None)
    monkeypatch.setitem(oracle.ORDERS, "mine", ("c", 4, "d" + order))
    array, name = tl.sample((2, 3, 7, 5)), tl.define_storage(row)
    tensor = tl.upload(array).to(name)
    np.testing.assert_array_equal(tensor.raw(), oracle.packed(array, name))
    np.testing.assert_array_equal(tl.tile(tensor, 2).raw(), oracle.packed(np.tile(array, 2), name))
    double = tl.Operation("dst_write(b, y, x, d, s, src_read(b, y, x, d, s) * 2);")
    np.testing.assert_array_equal(double(tensor).raw(), oracle.packed(array * 2, name))
    assert tl.diagnose(tensor.raw(), array)[0].parameters["written"] == name
    assert "mine: " in repr(tl.show(tensor))
