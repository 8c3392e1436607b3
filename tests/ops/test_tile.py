import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl

SMALL = [(11, 11), (7, 13, 27), (2, 17, 27, 31), (4, 2, 13, 27), (5, 3, 11, 11)]
REPS = [(3,), (2, 2), (4, 3, 1, 1), (2, 2, 1, 2), (3, 1, 2), (2, 2, 2)]
CASES = [(shape, dtype) for shape in SMALL for dtype in ("float16", "float32", "int8", "uint8")]
CASES += [((4, 1, 131, 582), dtype) for dtype in ("float16", "float32")]


@pytest.mark.parametrize("reps", REPS, ids=str)
@pytest.mark.parametrize(("shape", "dtype"), CASES, ids=str)
def test_listed_cases(shape, dtype, reps, tl_env):
    a = tl.sample(shape, dtype, "random")
    expected = np.tile(a, reps)
    for storage in oracle.TFLITE:
        if storage == "buffer" or not tl_env.problem(
            tl.TensorDescriptor(expected.shape, dtype, storage)
        ):
            out = tl.tile(tl.upload(a, storage), reps)
            assert out.shape == expected.shape
            oracle.same_bits(out.raw(), oracle.packed(expected, storage))


@settings(max_examples=250)
@given(st.data(), oracle.storages, oracle.storages, oracle.dtypes, oracle.paddings)
def test_any_tile_with_poisoned_padding(each_env, data, first, second, dtype, padding):
    shape, layout = data.draw(oracle.tensors(first))
    a = oracle.random_bits(shape, dtype)
    reps = data.draw(st.lists(st.integers(1, 4), min_size=1, max_size=5))
    raw = oracle.packed(a, first, layout, padding).copy()
    raw[oracle.packed(np.ones_like(a), first, layout, padding) == 0] = 1
    t = tl.Tensor(tl.TensorDescriptor(shape, dtype, first, layout, padding), raw, each_env)
    output = tl.tile(t, reps, storage="buffer")
    for descriptor in output.descriptor.list_compatible([second]):
        if not each_env.problem(descriptor):
            output = tl.tile(t, reps, storage=second)
    expected, descriptor = np.tile(a, reps), output.descriptor
    assert len(reps) > len(shape) or descriptor.layout == layout
    oracle.same_bits(output.raw(), oracle.packed(expected, descriptor.storage, descriptor.layout))


@pytest.mark.parametrize(
    ("shape", "reps"),
    [
        ((1, 301, 403, 3), (1, 3, 4, 1)),
        ((2, 37, 59, 6), (3, 5, 7, 2)),
        ((1, 1, 1, 32), (1, 401, 400, 1)),
    ],
)
def test_large_tiles(shape, reps):
    a = oracle.random_bits(shape, "float32")
    oracle.same_bits(tl.tile(a, reps).raw(), oracle.packed(np.tile(a, reps), "buffer"))


def test_hwdc_keeps_its_layout():
    a = tl.sample((2, 3, 4, 5))
    t = tl.upload(a, "texture_3d", layout="HWDC")
    oracle.same_bits(
        tl.tile(t, (2, 1)).raw(), oracle.packed(np.tile(a, (2, 1)), "texture_3d", "HWDC")
    )
    oracle.same_bits(tl.tile(t, (2, 1, 1, 2, 1)).download(), np.tile(a, (2, 1, 1, 2, 1)))


@pytest.mark.parametrize(
    ("reps", "message"),
    [
        ((), "1 to 5 multiples"),
        ((0, 1), "at least 1"),
        (-1, "at least 1"),
        (1.5, "only integers"),
        ((1,) * 6, "1 to 5 multiples"),
        ((10**12, 10**12), "at most 2,147,483,647"),
    ],
)
def test_invalid_multiples(reps, message):
    with pytest.raises(tl.Error, match=message):
        tl.tile(tl.sample((2, 3)), reps)


def test_life_cycle():
    op, d = tl.Tile(), tl.TensorDescriptor((2, 2, 3), "int8", "texture_2d")
    a = tl.sample(d.shape, d.dtype)

    def assert_error(message, step, *arguments):
        with pytest.raises(tl.Error, match=message):
            step(*arguments)

    assert_error(r"configure\(\) first", op.allocate)
    assert_error("must be int8 HWC", op.configure, d, 2, d)
    assert_error("must be int8 HWC", op.configure, d, 2, tl.TensorDescriptor((2, 2, 6), "int16"))
    assert op.configure(d, 2).shape == (2, 2, 6)
    op.request_padding(output=(1, 0, 2, 0))
    op.request_padding(input=1, output=(0, 3, 1, 0))
    assert_error(r"allocate\(\) first", op.fill, a)
    op.allocate()
    assert_error("froze", op.request_padding, 2)
    assert_error("froze", op.configure, d, 3)
    assert_error(r"fill\(\) first", op.run)
    assert_error("shape", op.fill, a[0])
    op.fill(a)
    first = op.run()
    op.fill(-a)
    oracle.same_bits(op.run().download(), np.tile(-a, 2))
    oracle.same_bits(first.raw(), oracle.packed(np.tile(a, 2), "texture_2d", padding=(1, 3, 2, 0)))
