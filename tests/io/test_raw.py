import ml_dtypes
import numpy as np
import pytest
from reference_networks import load_photo

from tensorlab.io.raw import infer_dtype

GENERATOR = np.random.default_rng(0)
NORMAL = GENERATOR.normal(size=(1, 12, 16, 3)).astype(np.float32)
REFERENCES = {
    "normal": NORMAL,
    "relu": np.maximum(NORMAL, 0),
    "photo": load_photo(32).transpose(0, 2, 3, 1),
    "whole_numbers": np.rint(40 * NORMAL),
}
FAULTS = {
    "none": lambda array: array,
    "transposed": lambda array: array.transpose(0, 3, 1, 2),
    "padded": lambda array: np.pad(array, [(0, 0), (0, 0), (0, 0), (0, 1)]),
    "half_missing": lambda array: array.ravel()[: array.size // 2],
    "scaled": lambda array: array * 255,
}


def infer_name(array, reference):
    return str(infer_dtype(np.frombuffer(array.tobytes(), np.uint8), reference).raw_dtype)


@pytest.mark.parametrize("reference", REFERENCES)
@pytest.mark.parametrize("fault", FAULTS)
def test_float_dtype_is_inferred_through_a_fault(reference, fault):
    reference = REFERENCES[reference]
    dtypes = [np.dtype(each) for each in ("f4", "f2", "f8", ml_dtypes.bfloat16, ">f4")]
    names = [infer_name(FAULTS[fault](reference).astype(dtype), reference) for dtype in dtypes]
    assert names == ["float32", "float16", "float64", "bfloat16", "big-endian float32"]


@pytest.mark.parametrize("reference", REFERENCES)
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_dtype_is_inferred_with_another_order_and_scale(reference, dtype):
    reference = REFERENCES[reference]
    assert infer_name((reference[:, ::-1] / 255).astype(dtype), reference) == dtype


@pytest.mark.parametrize("reference", REFERENCES)
def test_quantized_dump(reference):
    reference = REFERENCES[reference]
    levels = np.rint(255 * (reference - reference.min()) / np.ptp(reference))
    assert infer_name(levels.astype(np.uint8), reference) == "uint8"
    assert infer_name((levels - 128).astype(np.int8), reference) == "int8"


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", "float32"])
@pytest.mark.parametrize("fault", ["none", "transposed", "padded", "half_missing"])
def test_integer_reference(dtype, fault):
    reference = np.rint(30 * NORMAL).astype(np.int64)
    assert infer_name(FAULTS[fault](reference).astype(dtype), reference) == dtype
