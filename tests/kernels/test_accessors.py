"""The generated accessors against the oracle's own packing, in every storage.

A compile is slow, so each kernel here takes several storages at once.
"""

import itertools

import numpy as np
import oracle
import pytest

import tensorlab as tl

HERE = "b, y, x, d, s"
CUSTOM_STORAGES = [
    tl.Storage("name\n#error in a comment\\", "buffer", "BHSW", lanes=2),
    tl.Storage("red", "image_2d", "BH WC", lanes=1),
    tl.Storage("aligned_rows", "buffer", "BHWC", lanes=1, align=("H", 64)),
    tl.Storage("two_blocks", "buffer", "HOWI", cut=("O", "I"), lanes=(2, 8)),
    tl.Storage("eight_outputs", "buffer", "ISHW", cut="O", lanes=8),
]


def list_storages(shape):
    env = tl.shared_environment()
    descriptors = tl.TensorDescriptor(shape).list_compatible([*tl.STORAGES, *CUSTOM_STORAGES])
    return [each.storage_spec for each in descriptors if not env.problem(each)]


def run_on_each(statement, tensors, storages, **options):
    """Run `statement` from each tensor SRC to an output DST in the matching storage."""
    inputs, outputs = ([f"{name}{n}" for n in range(len(tensors))] for name in ("src", "dst"))
    body = "\n".join(
        statement.replace("SRC", source).replace("DST", target)
        for source, target in zip(inputs, outputs, strict=True)
    )
    operation = tl.Operation(body, inputs, outputs, **options)
    results = operation(*tensors, storage=dict(zip(outputs, storages, strict=True)))
    return results if len(tensors) > 1 else [results]


GENERAL_STORAGES = list_storages((2, 3, 7, 5))
SPECIAL_STORAGES = [
    storage
    for storage in list_storages((2, 3, 7, 16))
    if storage not in GENERAL_STORAGES or storage.name in ("nhwc", "aligned_rows")
]


@pytest.mark.parametrize(
    ("shape", "storages"),
    [((2, 3, 7, 5), storages) for storages in itertools.batched(GENERAL_STORAGES, 7)]
    + [
        ((2, 3, 7, 16), SPECIAL_STORAGES),
        ((1, 3, 7, 5), [tl.STORAGES["litert_depthwise"]]),
        ((2, 3, 7, 1), [tl.STORAGES["single_texture_2d"]]),
    ],
)
def test_read_at_and_write_with_a_border(shape, storages):
    array = tl.sample(shape, "float32", "random")
    tensors = [tl.upload(array, storage, padding=(1, 0, 0, 2)) for storage in storages]
    statement = (
        f"DST_write({HERE}, SRC_read(b, y - 1, x, d, s) + SRC_at({HERE[:-1]}DST_channels() - 1));"
    )
    shifted = np.pad(array[:, :-1], [(0, 0), (1, 0), (0, 0), (0, 0)])
    expected = shifted + array[..., -1:]
    for storage, result in zip(storages, run_on_each(statement, tensors, storages), strict=True):
        if storage.name in oracle.ORDERS:
            expected_raw = oracle.packed(expected, storage.name)
        else:
            expected_raw = tl.pack(expected, result.descriptor)
        np.testing.assert_array_equal(result.raw(), expected_raw, err_msg=storage.name)


WEIGHT_STORAGES = [
    storage
    for storage in list_storages((6, 2, 3, 7))
    if storage.is_weights or storage.name == "buffer"
]


@pytest.mark.parametrize(
    ("shape", "storages"),
    [((6, 2, 3, 7), storages) for storages in itertools.batched(WEIGHT_STORAGES, 6)]
    + [((8, 2, 3, 5), ["hwio", "mnn_filter_image"])],
)
def test_block_in_every_weight_storage(shape, storages):
    weights = tl.sample(shape)
    tensors = [tl.upload(weights, storage, layout="OHWI") for storage in storages]
    # Output batch 4*o + i holds row i of the block: four outputs for one input lane.
    statement = f"DST_write({HERE}, select_row(SRC_block(b / 4, y, x, d, s), b % 4));"
    results = run_on_each(
        statement,
        tensors,
        ["nhwc"] * len(storages),
        shape=(8, 2, 3, 8),
        preamble="""float4 select_row(float16 w, int i) {
            return i == 0 ? w.s0123 : i == 1 ? w.s4567 : i == 2 ? w.s89ab : w.scdef;
        }""",
    )
    padded = np.zeros((8, 2, 3, 8), "f4")
    padded[: shape[0], ..., : shape[3]] = weights
    expected = padded.reshape(2, 4, 2, 3, 2, 4).swapaxes(1, 5).reshape(8, 2, 3, 8)
    for storage, result in zip(storages, results, strict=True):
        np.testing.assert_array_equal(result.download(), expected, err_msg=str(storage))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "bool"])
def test_integers_wrap_in_every_kind_of_memory(dtype):
    array, storages = oracle.random_bits((3, 7, 5), dtype), ["buffer", "texture_2d", "ncnn_planar"]
    tensors = [tl.upload(array, storage) for storage in storages]
    for result in run_on_each(f"DST_write({HERE}, SRC_read({HERE}) * 2);", tensors, storages):
        oracle.same_bits(result.download(), (array * 2).astype(dtype))


def test_every_half_value_rounds_to_nearest_even():
    array = np.arange(1 << 16, dtype="uint16").view("float16").reshape(2, 64, 128, 4)
    storages = ["buffer", "texture_2d", "nchw"]
    for half in array:  # Small enough that a CPU reads the texture as an image.
        tensors = [tl.upload(half, storage) for storage in storages]
        with np.errstate(all="ignore"):
            expected = (half.astype("f4") * np.float32(1.2345)).astype("f2")
        statement = f"DST_write({HERE}, SRC_read({HERE}) * 1.2345f);"
        for result in run_on_each(statement, tensors, storages):
            np.testing.assert_array_equal(result.download(), expected)


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_64_bit_dtypes_with_five_axes(dtype):
    array = tl.sample((2, 3, 2, 4, 5), dtype, "random")
    statement = f"DST_write({HERE}, SRC_read({HERE}) * 2);"
    (result,) = run_on_each(statement, [tl.upload(array)], ["buffer"])
    oracle.same_bits(result.download(), array * 2)


@pytest.mark.parametrize(
    ("storage", "address"),
    [
        ("buffer", "[(((d*S + s)*H + h)*W + w)*B + b]"),
        ("texture_2d", "(int2)((w*B + b)*D + d, h*S + s)"),
    ],
)
def test_the_first_accessor_shows_the_storages_formula(storage, address):
    source = tl.Operation("").source(storage=storage)
    start = source.index("// src:")
    accessor = source[start : source.index("}", start) + 1]
    assert address in accessor
    assert len(accessor.splitlines()) == 6
