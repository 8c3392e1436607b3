import itertools
import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_builders import TfliteOperator, TfliteTensor, save_tflite

import tensorlab as tl
from tensorlab.io.model_files.graph import Lifetime
from tensorlab.models.allocation import Request, allocate_arena, allocate_objects


def save_chain(directory, shapes):
    """Save custom operators in a row, with the tensors t0, t1 and so on."""
    tensors = {f"t{index}": TfliteTensor(shape) for index, shape in enumerate(shapes)}
    operators = [TfliteOperator("Custom", *pair) for pair in itertools.pairwise(tensors)]
    return save_tflite(directory / "chain.tflite", tensors, operators)


@pytest.mark.parametrize(
    ("shape", "storage", "extent", "nbytes", "padding_nbytes"),
    [
        ((7,), "single_texture_2d", (7, 1), 14, 0),
        ((3, 10), "texture_2d", (3, 3), 72, 12),
        ((2, 896, 16), "texture_2d", (1792, 4), 57344, 0),
        ((1, 6, 5, 2), "single_texture_2d", (5, 6), 120, 0),
        ((1, 6, 5, 3), "texture_2d", (5, 6), 240, 60),
        ((2, 6, 5, 3, 9), "texture_2d", (30, 18), 4320, 1080),
    ],
)
def test_ranks_map_to_axes_as_in_litert(tmp_path, shape, storage, extent, nbytes, padding_nbytes):
    tensor = tl.load_model(save_chain(tmp_path, [shape, shape])).plan_memory().tensors["t0"]
    assert (tensor.storage, tensor.extent) == (storage, extent)
    assert (tensor.nbytes, tensor.padding_nbytes) == (nbytes, padding_nbytes)


def test_storage_falls_back_to_image_buffer_then_buffer(tmp_path):
    shapes = [(1, 16, 2, 4), (1, 16, 2, 8), (1, 16, 4, 8), (1, 16, 16, 8)]
    limits = tl.Limits(max_bytes=2000, image_buffer=100, image_2d=16)
    plan = tl.load_model(save_chain(tmp_path, shapes)).plan_memory(limits)
    fitting, tall, long, large = plan.tensors.values()
    assert (fitting.storage, fitting.fallback_reason) == ("texture_2d", None)
    assert tall.storage == "image_buffer"
    assert tall.fallback_reason == "texture_2d needs a height of 32, and the limit is 16"
    assert (long.storage, long.problem) == ("buffer", None)
    assert "image_buffer needs a width of 128" in long.fallback_reason
    assert large.problem == "buffer needs a byte count of 4,096, and the limit is 2,000"
    assert not plan.fits
    assert "DO NOT FIT the device: 1. First, 't3'" in repr(plan)


@pytest.mark.parametrize(
    ("device", "row_texel_count"), [("adreno_650", 8), ("mali_g610", 64), ("opencl_minimum", 7)]
)
def test_texture_rows_are_aligned(tmp_path, device, row_texel_count):
    plan = tl.load_model(save_chain(tmp_path, [(1, 5, 7, 4)] * 4)).plan_memory(device)
    nbytes = row_texel_count * 5 * 8
    assert (plan.naive_nbytes, plan.peak_nbytes) == (4 * nbytes, 2 * nbytes)


def test_true_textures_are_reused_only_at_equal_extents(tmp_path):
    model = tl.load_model(save_chain(tmp_path, [(1, 8, 8, 4), (1, 4, 8, 4), (1, 2, 8, 4)]))
    assert model.plan_memory("opencl_minimum").peak_nbytes == 512 + 256 + 128
    plan = model.plan_memory("opencl_minimum", "float32", storage="buffer")
    assert (plan.peak_nbytes, plan.live_nbytes) == (1024 + 512, (1024 + 512, 512 + 256))


@pytest.mark.parametrize("allocate", [allocate_arena, allocate_objects])
@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 12), st.integers(0, 4)), max_size=15))
def test_tensors_that_are_alive_together_never_overlap(allocate, triples):
    requests = [Request(size, Lifetime(first, first + length)) for size, first, length in triples]
    offsets, total = allocate(requests)
    cells = [
        (layer, byte)
        for (size, (first, last), _), offset in zip(requests, offsets, strict=True)
        for layer in range(first, last + 1)
        for byte in range(offset, offset + size)
    ]
    assert len(set(cells)) == len(cells)
    assert all(0 <= byte < total for _, byte in cells)
    assert total <= sum(request.nbytes for request in requests)


def test_bad_arguments_list_the_choices(tmp_path):
    model = tl.load_model(save_chain(tmp_path, [(4,), (4,)]))
    with pytest.raises(tl.Error, match="Did you mean 'adreno_650'"):
        model.plan_memory("adreno650")
    with pytest.raises(tl.Error, match="float16, float32"):
        model.plan_memory(dtype="int8")


def test_inspect_command_needs_no_driver(tmp_path):
    path = save_chain(tmp_path, [(1, 600, 8, 16), (1, 3, 8, 16)])
    script = "import sys; from tensorlab.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "inspect", path, "--device", "opencl_embedded_minimum"]
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    text = subprocess.check_output(command, env=environment, encoding="utf-8")
    assert "texture_2d needs a height of 2,400, and the limit is 2,048" in text
    plan = json.loads(subprocess.check_output([*command, "--json"], env=environment))
    assert [tensor["storage"] for tensor in plan["tensors"]] == ["buffer", "texture_2d"]
    assert plan["peak_nbytes"] == 603 * 8 * 16 * 2
