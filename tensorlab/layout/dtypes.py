"""Element types, and conversions between them that never lose data silently."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import Error

Array = NDArray[Any]
DType = np.dtype[Any]

DTYPES = ("float32", "float16", "int32", "int16", "int8", "uint32", "uint16", "uint8", "bool")
BUFFER_ONLY_DTYPES = ("float64", "int64", "uint64")


def parse_dtype(value: DTypeLike | None) -> DType:
    """Return the supported dtype that `value` names, in native byte order."""
    try:
        dtype = np.dtype(value)
        if value is not None and dtype.kind in "biuf" and dtype.itemsize <= 8:
            return np.dtype(dtype.str[1:])
    except (TypeError, ValueError):
        pass
    supported = ", ".join(DTYPES + BUFFER_ONLY_DTYPES)
    raise Error(f"The dtype {value} is not supported. Use one of {supported}.")


def get_stored_dtype(dtype: DType) -> DType:
    """Return the dtype that memory holds for `dtype`: bool is stored as uint8."""
    return np.dtype("uint8") if dtype.kind == "b" else dtype


def view_as_bits(array: Array) -> Array:
    """View `array` as unsigned integers, in which -0 and NaN payloads are ordinary values."""
    return array.view(np.dtype(f"u{array.itemsize}").newbyteorder(array.dtype.byteorder))


def as_array(data: Any) -> Array:
    """Return `data` as a NumPy array of a supported dtype, without a copy if it is one.

    Tensors of torch, CuPy and JAX arrive through DLPack. bfloat16 widens to float32, exactly.
    """
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise Error(
            f"The array has {np.ma.count_masked(data):,} masked value(s), which only tl.validate "
            "can skip. Replace them with `array.filled(value)`."
        )
    try:
        array = _import_dlpack(data) if _exports_dlpack(data) else np.asarray(data)
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise Error(f"Expected a rectangular array of numbers: {error}") from error
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    parse_dtype(array.dtype)
    return array


def _exports_dlpack(data: object) -> bool:
    return not isinstance(data, np.ndarray) and hasattr(data, "__dlpack__")


def _import_dlpack(tensor: Any) -> Array:
    if type(tensor).__module__.startswith("torch"):
        tensor = tensor.detach()  # torch does not export a tensor that records gradients.
        if str(tensor.dtype) == "torch.bfloat16":
            tensor = tensor.float()
    return np.from_dlpack(tensor, device="cpu")


def convert(array: Array, dtype: DType) -> Array:
    """Return `array` as `dtype`. Floats may round; any other change of value is an error."""
    if array.dtype.newbyteorder("=") == dtype:
        return array.astype(dtype, copy=False)
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        if array.dtype.kind == dtype.kind == "f":
            is_changed = np.isinf(result) & np.isfinite(array)
        else:
            # Either comparison alone misses a case: wrapping, or rounding above 2**53.
            is_changed = (result != array) | (result.astype(array.dtype) != array)
    if is_changed.any():
        index = tuple(map(int, np.unravel_index(is_changed.argmax(), is_changed.shape)))
        raise Error(
            f"The value {array[index]} at {index} does not fit {dtype}. Choose a wider dtype, "
            f"or call .astype('{dtype}') first if the change is intended."
        )
    return result


def round_to_half(values: Array, toward_zero: bool = False) -> Array:
    """Round to float16: to nearest even, or toward zero as some GPUs do on a texture write."""
    with np.errstate(all="ignore"):
        half = values.astype(np.float16)
        if toward_zero:
            view_as_bits(half)[np.abs(half) > np.abs(values)] -= 1
    return half
