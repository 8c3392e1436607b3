"""Calls: dtypes, precision, parameters, outputs and arguments."""

import dataclasses
import pickle

import numpy as np
import pytest

import tensorlab as tl

HERE = "b, y, x, d, s"
DOUBLE = tl.Operation(f"dst_write({HERE}, src_read({HERE}) * 2);")
ADD = tl.Operation(f"dst_write({HERE}, p_read({HERE}) + q_read({HERE}));", ["p", "q"])


def assert_equal(tensor, expected):
    np.testing.assert_array_equal(tensor.download(), expected, strict=True)


def create_environment(**changes):
    env = tl.Environment()
    env.info = dataclasses.replace(env.info, **changes)
    return env


def test_a_float32_output_is_computed_in_float32():
    square = tl.Operation(f"Value4 v = src_read({HERE}); dst_write({HERE}, v * v);", dtype="f4")
    assert_equal(square(np.float16([300])), np.float32([90000]))


def test_mixed_floats_give_one_result_in_either_order():
    zeros, values = np.float16([0, 0]), np.float32([100000, 1.0001])
    assert_equal(ADD(zeros, values), values)
    assert_equal(ADD(values, zeros), values)


def test_mixed_integers_give_the_wider_dtype():
    assert_equal(ADD(np.int8([1]), np.int32([70000])), np.int32([70001]))


def test_a_literal_without_suffix_is_a_float_unless_the_kernel_uses_doubles():
    tenth = tl.Operation(f"dst_write({HERE}, src_read({HERE}) * 0.1);")
    assert_equal(tenth(np.float32([3])), np.float32([3]) * np.float32(0.1))
    assert_equal(tenth(np.float64([3])), np.float64([3]) * 0.1)


def test_each_precision_matches_numpy_step_by_step(tl_precision):
    channel_sum = tl.Operation(
        """
        Accum sum = 0;
        for (int c = 0; c < src_channels(); c++) sum = round_accum(sum + src_at(b, y, x, d, c));
        dst_write(b, y, x, d, 0, sum);
        """,
        shape=lambda src: (*src[:-1], 1),
    )
    array = tl.sample((2, 3, 4, 300), "float32", "random") / 7
    value_dtype, sum_dtype = {"F32": "ff", "F32_F16": "ef", "F16": "ee"}[tl_precision]
    expected = np.zeros((2, 3, 4, 1), sum_dtype)
    for channel in np.split(array.astype(value_dtype), 300, axis=-1):
        expected += channel
    result = channel_sum(array, precision=tl_precision, storage="texture_2d")
    assert_equal(result, expected.astype(value_dtype).astype("f4"))


def test_outputs_follow_the_first_inputs_layout():
    planes, bias = tl.sample((2, 5, 3, 7)), tl.sample((2, 3, 7, 5))
    result = ADD(planes, bias, layout={"p": "NCHW"})
    assert result.descriptor.layout == "BCHW"
    assert_equal(result, planes + bias.transpose(0, 3, 1, 2))


def test_several_inputs_outputs_and_parameters():
    operation = tl.Operation(
        f"float4 v = a_read({HERE}) + gain * b_read(0, 0, 0, 0, s);"
        f"total_write({HERE}, v); is_large_write({HERE}, convert_uint4(v > limit));",
        inputs=["a", "b"],
        outputs=["total", "is_large"],
        dtype={"is_large": bool},
        parameters={"gain": 1.0, "limit": 50},
    )
    array, bias = tl.sample((2, 3, 2, 4, 5)), tl.sample(5)
    total, is_large = operation(tl.upload(array, "texture_3d"), bias, gain=0.5)
    assert_equal(total, array + bias / 2)
    assert_equal(is_large, array + bias / 2 > 50)


@pytest.mark.parametrize("width", [7, 1 << 16], ids=["arguments", "constants"])
def test_tuple_parameters(width):
    operation = tl.Operation(
        f"dst_write({HERE}, taps[x % 5] * pair.x + pair[1] + offset);",
        inputs=[],
        shape=(width, 1),
        parameters={"taps": (1, 2, 3, 4, 0.5), "pair": (10, -1), "offset": 0.25},
    )
    taps = np.resize(np.float32([1, 2, 3, 4, 0.5]), (width, 1))
    assert_equal(operation(), taps * 10 - 0.75)
    assert_equal(operation(pair=(2, 3)), taps * 2 + 3.25)


def test_a_repeated_call_sees_new_parameters_shapes_and_data():
    sizes = {"width": 2}
    operation = tl.Operation(
        f"dst_write({HERE}, src_at(0, 0, 0, 0, 0) / gain);",
        shape=lambda src: (sizes["width"], 1),
        parameters={"gain": 1.0},
    )
    tensor = tl.upload(np.float32([4]))
    for gain, expected in [(2, 2), (2, 2), (4, 1), (0.0, np.inf), (-0.0, -np.inf), (2, 2)]:
        assert_equal(operation(tensor, gain=gain), np.full((2, 1), expected, "f4"))
    sizes["width"] = 3
    tensor.write([6])
    assert_equal(operation(tensor, gain=2), np.full((3, 1), 3, "f4"))


def test_64_bit_parameters():
    body = f"dst_write({HERE}, p_read({HERE}) * gain + q_read({HERE}) + offset);"
    operation = tl.Operation(body, ["p", "q"], parameters={"gain": 0.1, "offset": 2**40})
    assert_equal(operation([3.0], [1.0]), np.float64([3]) * 0.1 + 1 + 2**40)


def test_a_used_operation_can_be_pickled():
    tensor = tl.upload(np.float32([1]))
    DOUBLE(tensor)
    assert_equal(pickle.loads(pickle.dumps(DOUBLE))(tensor), np.float32([2]))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"if (x == 1) dst_write({HERE}, 5);", [0, 5, 0]),
        ("if (x == 0) dst_write(b, y, 2, d, s, 5);", [0, 0, 5]),
        (f"if (x == 0) {{ x += 1; dst_write({HERE}, 5); }}", [0, 5, 0]),
    ],
)
def test_unwritten_texels_are_zero(body, expected):
    tl.upload(np.full((3, 4), 9, "int8"))  # Leaves its bytes in the pool.
    result = tl.Operation(body, inputs=[], shape=(3, 1), dtype="int8")()
    assert result.raw().reshape(3, 4).tolist() == [[value, 0, 0, 0] for value in expected]


@pytest.mark.parametrize(("storage", "height"), [("buffer", 7), ("texture_2d", 3001)])
@pytest.mark.parametrize(
    ("statement", "select_rows"),
    [
        ("dst_write(b, row, x, d, s, 5);", lambda rows: rows >= 0),
        ("if (row < dst_height()) dst_write(b, row, x, d, s, 5);", lambda rows: rows >= 0),
        ("if (row != 4) dst_write(b, row, x, d, s, 5);", lambda rows: rows != 4),
        ("if (row < dst_height() - 1) dst_write(b, row, x, d, s, 5);", lambda r: r < r.max()),
        ("if (row == 0) dst_write(b, 5, x, d, s, 5);", lambda rows: rows == 5),
        ("dst_write(b, y, x, d, s, 5);", lambda rows: rows % 3 == 0),
    ],
)
def test_unwritten_texels_of_a_block_are_zero(storage, height, statement, select_rows):
    shape = (1, height, 3, 8)
    body = f"for (int i = 0; i < 3; i++) {{ const int row = y + i; {statement} }}"
    operation = tl.Operation(body, inputs=[], shape=shape, block={"y": 3})
    expected = np.zeros(shape, np.float32)
    expected[:, select_rows(np.arange(height))] = 5
    tl.upload(np.full(shape, 9, np.float32), storage)  # Leaves its bytes in the pool.
    assert_equal(operation(storage=storage), expected)


@pytest.mark.parametrize("target", ["buffer", "texture_2d", "texture_3d"])
@pytest.mark.parametrize("shape", [(2, 5, 19, 3, 9), (1, 37, 1, 1, 3)])
def test_a_gpu_launch_in_tiles_covers_every_texel(shape, target):
    array, env = tl.sample(shape), create_environment(is_gpu=True, work_group_size=64)
    assert_equal(DOUBLE(tl.upload(array, "texture_2d", env=env), storage=target), array * 2)


@pytest.mark.parametrize("storage", ["buffer", "image_buffer", "texture_2d", "texture_3d"])
@pytest.mark.parametrize("height", [7, 8, 11])
def test_a_gpu_unrolls_the_rows_of_a_stencil(storage, height):
    env = create_environment(is_gpu=True, work_group_size=16, min_specialized_size=0)
    body = f"if (x) dst_write({HERE}, src_read(b, y - 1, x, d, s) + src_read(b, y, x + 1, d, s));"
    array = tl.sample((2, height, 5, 6))
    padded = np.pad(array, [(0, 0), (1, 0), (0, 1), (0, 0)])
    expected = padded[:, :-1, :-1] + padded[:, 1:, 1:]
    expected[:, :, 0] = 0
    assert_equal(tl.Operation(body, outside="zero")(array, storage=storage, env=env), expected)
    with pytest.raises(tl.Error, match=r"called src_read\(b=0, y=-1, x=1, d=0, s=0\)"):
        tl.Operation(body)(array, storage=storage, env=env)


def test_out_keeps_unwritten_texels_and_earlier_reports():
    reverse_some = tl.Operation(f"if (x) dst_write({HERE}, src_read(b, y, 2 - x, d, s));")
    tensor = tl.upload(np.float32([[1], [2], [3]]), "texture_2d")
    report = tl.validate(tensor, np.zeros((3, 1)))
    assert reverse_some(tensor, out=tensor) is tensor
    assert_equal(tensor, np.float32([[1], [2], [1]]))
    assert [mismatch.actual for mismatch in report.all_mismatches()] == [1, 2, 3]


def test_one_large_image_as_both_inputs():
    array = tl.sample((1, 131, 127, 5))
    tensor = tl.upload(array, "texture_2d")
    assert_equal(ADD(tensor, tensor), array * 2)


@pytest.mark.parametrize(
    ("trusted", "constant_sizes"), [(True, False), (True, True), (False, False)]
)
def test_a_bound_operation_sees_new_contents(tl_env, trusted, constant_sizes):
    shift = tl.Operation(
        f"dst_write({HERE}, src_read(b, y, x + step, d, s));",
        parameters={"step": 0},
        outside="zero",
        trusted=trusted,
    )
    source, target = tl.upload(np.zeros((3, 1), "f4")), tl.upload(np.ones((4, 1), "f4"))
    bound = shift.bind(source, out=target, step=1, constant_sizes=constant_sizes)
    source.write([[1], [2], [3]])
    with tl_env.lock_and_synchronize(profiling=True):
        event = bound.enqueue()
    assert_equal(target, np.float32([[2], [3], [0], [0]]))
    assert 0 < tl_env.get_duration(event) < 60


def test_arguments_beyond_the_devices_limits_take_another_route():
    env = create_environment(max_parameter_bytes=128, max_read_image_count=1)
    array = tl.sample((2, 3, 7, 5))
    source = ADD.source(array, array, storage="texture_2d", env=env)
    assert "_Arguments" not in source
    assert "global const float* restrict q_memory" in source
    assert_equal(ADD(array, array, storage="texture_2d", env=env), array * 2)


def test_an_image_that_the_device_cannot_write_goes_through_a_buffer():
    env, array = create_environment(can_write_3d_images=False), tl.sample((2, 3, 7, 5))
    assert "cl_khr_3d_image_writes" not in DOUBLE.source(storage="texture_3d", env=env)
    assert_equal(DOUBLE(array, storage="texture_3d", env=env), array * 2)
    env = create_environment(can_write_3d_images=True)
    assert "cl_khr_3d_image_writes : enable" in DOUBLE.source(storage="texture_3d", env=env)


def test_features_that_the_device_lacks_are_named():
    env = create_environment(has_float64=False, has_int64=False, max_parameter_bytes=256)
    with pytest.raises(tl.Error, match="cannot compute in float64"):
        DOUBLE(np.float64([1]), env=env)
    with pytest.raises(tl.Error, match="no 64-bit integers"):
        DOUBLE(np.int64([1]), env=env)
    with pytest.raises(tl.Error, match=r"424 bytes of kernel arguments.*allows 256"):
        tl.Operation("", parameters={"taps": [0] * 100})(np.int8([1]), taps=[1] * 100, env=env)


ONE = np.float32([1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tl.Operation(None), "`body` must be a string"),
        (lambda: tl.Operation("", inputs=["a; f()"]), "A name in `inputs` is a letter"),
        (lambda: tl.Operation("", inputs=["dst"]), "'dst' occurs more than once"),
        (lambda: tl.Operation("", parameters={"x": 1}), "'x' is reserved"),
        (lambda: tl.Operation("", parameters={"kernel": 3}), "'kernel' is reserved"),
        (lambda: tl.Operation("", parameters={"gain": "1; f()"}), "`gain` must be a number"),
        (lambda: tl.Operation("", outputs=[]), "at least one output"),
        (lambda: tl.Operation("", inputs=[]), "needs `shape`"),
        (lambda: tl.Operation("", outside={"weights": "zero"}), "`outside` has the key 'weights'"),
        (lambda: tl.Operation("", outside="clamp"), "Unknown outside 'clamp'"),
        (lambda: tl.Operation("", block={"c": 2}), "`block` has the key 'c'"),
        (lambda: tl.Operation("", block={"x": 0}), "`block` must contain only integers"),
        (lambda: tl.Operation("", work_group=(1, 1, 1, 1)), "1 to 3 sizes"),
        (
            lambda: tl.Operation("", work_group=(1 << 20,))(ONE),
            r"`work_group` \(1048576, 1, 1\) is too large",
        ),
        (lambda: tl.Operation("", work_group=(64, 64, 2))(ONE), "has 8,192 work items"),
        (lambda: tl.Operation("", work_group=(64, 32), split=4)(ONE), "with `split` 4 has"),
        (lambda: tl.Operation("", split=0), "`split` must"),
        (lambda: tl.Operation("", timeout=0), "`timeout` must be"),
        (lambda: tl.Operation("", shape=lambda src: None)(ONE), "`shape` must contain"),
        (lambda: tl.Operation("", parameters={"k": (1, 2)})(ONE, k=3), "same length"),
        (lambda: tl.Operation("", parameters={"k": 1})(ONE, k=2**40), "does not fit 32 bits"),
        (lambda: DOUBLE(), r"takes the inputs \('src',\); got 0"),
        (lambda: DOUBLE(ONE, gain=2), "Unknown parameter 'gain'"),
        (lambda: DOUBLE(ONE, precision="F8"), "Unknown precision 'F8'"),
        (lambda: DOUBLE(tl.upload(ONE), layout="B"), "each input is a tensor with its own"),
        (lambda: DOUBLE(ONE, out=ONE), "`out` must hold a tl.Tensor"),
        (lambda: DOUBLE(ONE, out=tl.upload([1, 2])), r"`out` is int64 C \(2,\)"),
        (lambda: DOUBLE.bind(ONE, out=tl.upload(ONE)), "`bind` needs a tl.Tensor"),
        (lambda: DOUBLE(tl.upload(ONE), env=tl.Environment()), "different Environments"),
    ],
)
def test_invalid_arguments(call, message):
    with pytest.raises(tl.Error, match=message):
        call()


def test_the_cell_magic():
    shell = pytest.importorskip("IPython").InteractiveShell.instance()
    shell.run_line_magic("load_ext", "tensorlab")
    shell.user_ns["step"] = 5
    body = f"dst_write({HERE}, src_read({HERE}) + by);"
    shell.run_cell_magic("kernel", "increase(parameters={'by': step})", body)
    assert_equal(shell.user_ns["increase"](ONE), ONE + 5)
    with pytest.raises(tl.Error, match="Write %%kernel NAME"):
        shell.run_cell_magic("kernel", "two words", body)
