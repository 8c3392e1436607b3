"""The types in which a kernel computes, and how they follow from its tensors' dtypes."""

import functools

import numpy as np

from ..device.images import get_c_type
from ..layout.dtypes import DType


def get_value_type(dtype: DType) -> str:
    """Return the OpenCL C type in which a kernel sees `dtype`: at least 32 bits wide."""
    if dtype.itemsize == 8:
        return get_c_type(dtype)
    return {"f": "float", "i": "int"}.get(dtype.kind, "uint")


@functools.cache
def promote_dtypes(dtypes: tuple[DType, ...]) -> DType:
    """Return the widest of `dtypes` that has the kind of the first: float, signed or unsigned.

    >>> promote_dtypes((np.dtype("float16"), np.dtype("int32"), np.dtype("float32")))
    dtype('float32')
    """
    value_kind = dtypes[0].kind.replace("b", "u")
    same_kind = [dtype for dtype in dtypes if dtype.kind.replace("b", "u") == value_kind]
    return np.result_type(*same_kind)


@functools.cache
def choose_precision(dtypes: tuple[DType, ...]) -> str:
    """Return "F32_F16" if half holds every value of each input and output dtype, else "F32"."""
    return "F32_F16" if np.result_type(*dtypes) == np.float16 else "F32"
