"""Which elements a check compares: its region, its mask, and the masks of masked arrays."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import Error
from ..layout.axes import Shape
from ..layout.dtypes import Array, as_array
from ..layout.stored_tensor import copy_read_only, remove_broadcasting


def split_masked_array(data: Any) -> tuple[Any, Array | None]:
    """Return the data, and where it is not masked; None if nothing is masked."""
    if isinstance(data, list | tuple) and any(isinstance(item, np.ma.MaskedArray) for item in data):
        data = np.ma.stack(data)
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        return data.data, ~np.ma.getmaskarray(data)
    return data, None


def combine_masks(masks: Sequence[Array], shape: Shape) -> Array | None:
    """Return a read-only array of `shape` that is true where all `masks` are; None if none."""
    if not masks:
        return None
    combined = functools.reduce(np.logical_and, map(remove_broadcasting, masks))
    return np.broadcast_to(copy_read_only(np.asarray(combined)), shape)


def parse_mask(mask: object, shape: Shape) -> Array:
    """Return `mask` as a boolean array that broadcasts to `shape`."""
    if isinstance(mask, np.ma.MaskedArray):
        mask = mask.filled(0)
    array = as_array(mask)
    pairs = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or any(mask_size not in (1, size) for mask_size, size in pairs):
        raise Error(f"`mask` needs the shape {shape}, or 1 on some axes; got {array.shape}.")
    if array.dtype != bool:
        invalid_values = array[(array != 0) & (array != 1)]
        if invalid_values.size:
            raise Error(
                f"`mask` must be boolean, or contain only 0 and 1; got {invalid_values[0]}. "
                "It takes one value for each element, not a list of indices."
            )
    return array.astype(bool, copy=False)


def parse_region(region: Any, shape: Shape) -> list[Array]:
    """Return one mask for each axis that `region`, a tuple of slices, restricts."""
    parts = list(region) if isinstance(region, tuple | list) else [region]
    ellipsis = next((number for number, part in enumerate(parts) if part is ...), len(parts))
    leading, trailing = parts[:ellipsis], parts[ellipsis + 1 :]
    parts = [*leading, *[slice(None)] * (len(shape) - len(leading) - len(trailing)), *trailing]
    masks = []
    try:
        for axis, (size, part) in enumerate(zip(shape, parts, strict=True)):
            indices = range(size)[part]
            if indices != range(size):
                mask = np.zeros(size, bool)
                mask[part if isinstance(part, slice) else indices] = True
                masks.append(mask.reshape(-1, *[1] * (len(shape) - axis - 1)))
    except (TypeError, ValueError, IndexError) as error:
        raise Error(f"`region` must be a tuple of slices into {shape}; got {region!r}.") from error
    return masks
