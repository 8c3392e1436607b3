"""Give a correct array a fault, to see what that fault looks like."""

from dataclasses import fields
from typing import Any

import numpy as np

from ..errors import Error, parse_choice
from ..layout.axes import parse_layout
from ..layout.dtypes import Array
from .faults import FAULTS
from .problem import create_snapshot
from .tensor_info import TensorInfo


def inject(expected: object, kind: str, *, layout: str | None = None, **parameters: Any) -> Array:
    """Return `expected` as it looks after one fault. docs/faults.md lists the parameters.

    >>> tl.inject([[1, 2], [3, 4], [5, 6]], "shift", axis="W", by=1).tolist()
    [[0, 0], [1, 2], [3, 4]]
    """
    fault_class = FAULTS[parse_choice("fault", kind, FAULTS)]
    array = create_snapshot("expected", expected)
    if not array.size:
        raise Error(f"`expected` has no values: its shape is {array.shape}.")
    info = TensorInfo(array.shape, parse_layout(array.shape, layout), array.dtype)
    try:
        with np.errstate(all="ignore"):
            return np.array(fault_class(**parameters).apply(array, info), order="C")
    except (TypeError, ValueError, OverflowError) as error:
        names = ", ".join(each.name for each in fields(fault_class))
        raise Error(
            f"Cannot inject {fault_class.kind} into {array.dtype} {array.shape}: "
            f"{str(error).rstrip('.')}. Its parameters are {names}."
        ) from error
