"""Run every built-in kernel. `oclgrind python tests/under_oclgrind.py` reports any bad access."""

import dataclasses
import itertools

import example_kernels as examples
import numpy as np
import oracle

import tensorlab as tl

HERE = "b, y, x, d, s"
# Profile changes that select each variant of the kernels. The simulator calls itself a GPU.
TUNED = {"min_optimized_size": 0, "max_offset_table_length": 0, "min_direct_image_size": 0}
PROFILE_CHANGES = {
    "plain": {},
    "offset tables": {"min_optimized_size": 0},
    "tuned for a GPU": TUNED,
    "tuned for a CPU": TUNED | {"work_group_size": 1, "is_gpu": False},
}


def create_environment(profile_name):
    env = tl.Environment()
    assert "Oclgrind" in env.info.name, env.info.name
    env.info = dataclasses.replace(env.info, **PROFILE_CHANGES[profile_name])
    return env


def list_storages(env, shape, dtype="float32"):
    descriptors = tl.TensorDescriptor(shape, dtype).list_compatible(tl.STORAGES)
    return [each.storage for each in descriptors if not env.problem(each)]


def run_copy_kernels(env, profile_index):
    """Upload, download, borders, Tile, conversions and the comparison."""
    cases = [("uint8", (2, 3, 5, 7)), ("float16", (1, 3, 2, 4)), ("float32", (2, 3, 5, 6))]
    for index, (dtype, shape) in enumerate(cases, start=profile_index):
        array, repeats = tl.sample(shape, dtype) % 100, (1, 2, 1, 3)
        # The simulator is slow, so storages alternate between dtypes and between profiles.
        for storage in list_storages(env, shape, dtype)[index % 2 :: 2]:
            tensor = tl.upload(array, storage, layout="BHWC", padding=(1, 2, 0, 1), env=env)
            oracle.same_bits(tensor.download(), array)
            for mode in "constant", "replicate":
                tl.validate_border(tl.fill_border(tensor, mode), mode).require()
            tiled = tl.tile(tensor, repeats, storage="buffer")
            oracle.same_bits(tiled.raw(), oracle.packed(np.tile(array, repeats), "buffer"))
            tl.validate(tensor.to("nchw"), tensor).require()
            tl.validate(tl.upload(array, storage, layout="BHWC", env=env), tensor).require()
        report = tl.validate(tensor, tl.upload(array + 1, "texture_2d", env=env))
        assert (report.mismatches, report.max_abs_error) == (array.size, 1)
        assert tensor.read_offsets(np.array([0])) == tensor.raw()[0]


def run_accessors(env):
    operation = tl.Operation(f"dst_write({HERE}, src_read({HERE}) + src_at(b, y, x, d, 0));")
    for dtype, shape in [("float16", (2, 3, 5, 7)), ("float32", (1, 3, 2, 4))]:
        array = tl.sample(shape, dtype)
        for storage in list_storages(env, shape, dtype):
            tensor = tl.upload(array, storage, padding=(1, 2, 0, 1), env=env)
            tl.validate(operation(tensor), array + array[..., :1]).require()


def run_example_layers(env):
    array, weights = tl.sample((2, 5, 6, 5)) % 7, tl.sample((10, 3, 3, 5)) % 5
    for storage in list_storages(env, weights.shape):
        if tl.STORAGES[storage].is_weights:
            result = examples.BLOCKED_CONVOLUTION(array, tl.upload(weights, storage, env=env))
            tl.validate(result, examples.convolve(array, weights)).require()
    filters = weights[:1]
    layers = [
        (examples.DOT_CONVOLUTION, [array, weights], examples.convolve(array, weights)),
        (
            examples.TILED_DEPTHWISE_CONVOLUTION,
            [array, filters],
            examples.convolve_depthwise(array, filters),
        ),
        (examples.MAX_POOLING, [array], examples.pool_maximum(array, 3, 2)),
        (examples.SOFTMAX, [array], examples.compute_softmax(array)),
        (examples.SPLIT_SOFTMAX, [array], examples.compute_softmax(array)),
        (examples.CONCATENATION, [array, array], np.tile(array, 2)),
    ]
    for (operation, inputs, expected), storage in itertools.product(
        layers, ["buffer", "texture_2d"]
    ):
        tl.validate(operation(*inputs, storage=storage, env=env), expected, rtol=1e-5).require()
    assert len(examples.BLOCKED_CONVOLUTION.trace_reads(array, weights, env=env).writes) == 8


def run_unrolled_stencil():
    env = create_environment("plain")
    env.info = dataclasses.replace(env.info, min_specialized_size=0)
    shift = tl.Operation(f"dst_write({HERE}, src_read(b, y - 1, x, d, s));", outside="zero")
    array = tl.sample((2, 11, 3, 5))
    expected = np.pad(array, [(0, 0), (1, 0), (0, 0), (0, 0)])[:, :-1]
    for storage in "buffer", "image_buffer", "texture_2d", "texture_3d", "texture_array":
        tl.validate(shift(array, storage=storage, env=env), expected).require()


def run_faulty_operations(env):
    """The guards must keep each invalid access from reaching memory."""
    for body in [
        f"dst_write({HERE}, src_read(b, y - 1, x, d, s));",
        "dst_write(b, y, x, d, s + 1, 1);",
        f"float table[2] = {{1, 2}}; dst_write({HERE}, table[x]);",
    ]:
        try:
            tl.Operation(body)(tl.sample((2, 3, 5)), env=env)
        except tl.Error as error:
            assert "Out of bounds" in str(error), error
        else:
            raise AssertionError(f"No error from {body}")


if __name__ == "__main__":
    for profile_number, name in enumerate(PROFILE_CHANGES):
        run_copy_kernels(create_environment(name), profile_number)
    for name in "plain", "tuned for a CPU":
        environment = create_environment(name)
        run_accessors(environment)
        run_example_layers(environment)
        run_faulty_operations(environment)
    run_unrolled_stencil()
