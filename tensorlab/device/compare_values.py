"""The arguments of compare_values.cl, which both comparison kernels include."""

import sys
from typing import Any

import numpy as np

from ..comparison.tolerance import Tolerance
from ..layout.dtypes import DType


def get_template_values(actual: DType, expected: DType, tolerance: Tolerance) -> dict[str, Any]:
    has_float = "f" in (actual.kind, expected.kind)
    is_single = has_float and np.result_type(actual, expected, np.float32) == np.float32
    return {
        "actual_dtype": actual,
        "expected_dtype": expected,
        "real_type": "float" if is_single else "double",
        "wrap": bool(tolerance.wrap),
    }


def encode_tolerance(tolerance: Tolerance) -> bytes:
    rtol = min(tolerance.rtol, sys.float_info.max)  # inf * 0 would be NaN.
    return np.array([tolerance.atol, rtol], np.float64).tobytes()
