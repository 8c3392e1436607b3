"""Check what surrounds a tensor's elements: its border, spare lanes and alignment gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import Error, parse_choice
from ..layout.axes import AXES, Shape, parse_layout, parse_sides, to_canonical_axes
from ..layout.catalog import PLAIN
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array, as_array, convert
from ..layout.packing import include_border, pack, unpack
from ..layout.stored_tensor import HostTensor, StoredTensor
from .report import Report
from .validate import validate

BORDER_MODES = ("undefined", "constant", "replicate")


def parse_border_size(descriptor: TensorDescriptor, size: int | Sequence[int] | None) -> Shape:
    """Return the sides to fill or check: all of the padding, unless `size` is less."""
    sides = descriptor.padding if size is None else parse_sides("size", size)
    required_padding = tuple(map(max, sides, descriptor.padding))
    if required_padding != descriptor.padding:
        raise Error(
            f"A border of {sides} does not fit in the padding {descriptor.padding}. "
            f"Upload the tensor with padding={required_padding}."
        )
    return sides


def parse_border_value(descriptor: TensorDescriptor, value: object) -> Array:
    """Return a constant border's value for each channel."""
    values = as_array(value)
    channel_count = descriptor.sizes["C"]
    if values.shape not in ((), (1,), (channel_count,)):
        raise Error(
            f"`value` must be one number, or one for each of {channel_count} channels; "
            f"got {value!r}."
        )
    return convert(np.broadcast_to(values, channel_count), descriptor.dtype)


def validate_border(
    tensor: object,
    mode: str,
    *,
    value: object = 0,
    size: int | Sequence[int] | None = None,
    layout: str | None = None,
) -> Report:
    """Check the border around every H×W plane, corners included.

    `tensor` is a device tensor, or an array with the axes `layout` and a border of `size`.

    >>> image = np.pad(tl.sample((2, 2, 1)), [(1, 1), (1, 1), (0, 0)], "edge")
    >>> tl.validate_border(image, "replicate", size=1)
    PASSED: replicate border: all 12 values match (exact)
    """
    mode = parse_choice("border mode", mode, BORDER_MODES)
    stored = tensor if isinstance(tensor, StoredTensor) else _parse_padded(tensor, size, layout)
    descriptor = stored.descriptor
    top, right, bottom, left = sides = parse_border_size(descriptor, size)
    if mode == "undefined":
        return Report(True, subject="undefined border", message="Any contents are valid.")

    actual = unpack(stored.raw(), include_border(descriptor))[_slice_border(descriptor, sides)]
    interior = np.s_[:, top : top + descriptor.sizes["H"], left : left + descriptor.sizes["W"]]
    is_border = np.ones((1, *actual.shape[1:3], 1, 1), bool)
    is_border[interior] = False
    if mode == "replicate":
        widths = [(0, 0), (top, bottom), (left, right), (0, 0), (0, 0)]
        expected = np.pad(actual[interior], widths, "edge")
    else:
        expected = np.where(is_border, parse_border_value(descriptor, value), actual)

    # The report uses the tensor's own axes, plus H and W if it lacks them.
    report_layout = (
        "".join(axis for axis in "HW" if axis not in descriptor.axes) + descriptor.layout
    )
    axes = to_canonical_axes(report_layout)
    subscripts = f"{AXES}->{''.join(axis for axis in AXES if axis not in axes)}{axes}"
    actual, expected, is_border = (
        np.einsum(subscripts, array)[(0,) * (len(AXES) - len(axes))]
        for array in (actual, expected, is_border)
    )
    shape = [descriptor.sizes[axis] for axis in axes]
    return replace(
        validate(actual, expected, mask=is_border, layout=report_layout),
        subject=f"{mode} border",
        diagnoser=None,
        memory_descriptor=TensorDescriptor(shape, descriptor.dtype, PLAIN, report_layout, sides),
    )


def validate_padding(
    tensor: object,
    expected: int | Sequence[int] | None = None,
    *,
    value: object = 0,
    descriptor: TensorDescriptor | None = None,
) -> Report:
    """Find stray writes: all padding must hold `value`, except where `fill_border` wrote.

    `expected` also checks the border's sizes. `tensor` is a device tensor, or raw memory with its
    `descriptor`. The index of a mismatch is its offset.

    >>> d = tl.TensorDescriptor((2, 3), "int8", "buffer")
    >>> tl.validate_padding([1, 2, 3, 0, 4, 5, 6, 9], descriptor=d).first
    [Mismatch(index=(7,), actual=np.int8(9), expected=np.int8(0))]
    """
    if not isinstance(tensor, StoredTensor):
        if descriptor is None:
            raise Error("An array does not record where its padding is. Pass `descriptor`.")
        tensor = HostTensor(descriptor, tensor)
    descriptor = tensor.descriptor
    if expected is not None and (sides := parse_sides("expected", expected)) != descriptor.padding:
        message = f"`descriptor.padding` is {descriptor.padding}; `expected` is {sides}."
        return Report(False, subject="padding", message=message)

    padded = include_border(descriptor)
    is_in_use = np.zeros(padded.shape, descriptor.dtype)
    is_in_use[_slice_border(descriptor, tensor.filled_border)] = 1
    report = validate(tensor.raw(), value, mask=pack(is_in_use, padded) == 0)
    if expected is not None and not report.compared:
        report = Report(True, message=f"`descriptor.padding` is {descriptor.padding}, as expected.")
    return replace(report, subject="padding", memory_descriptor=descriptor)


def _slice_border(descriptor: TensorDescriptor, sides: Shape) -> tuple[slice, ...]:
    """Return the slices of a padded BHWDC array that cover the elements and `sides` around them."""
    top, right, bottom, left = sides
    y, x = descriptor.origin["H"], descriptor.origin["W"]
    height, width = descriptor.sizes["H"], descriptor.sizes["W"]
    return np.s_[:, y - top : y + height + bottom, x - left : x + width + right]


def _parse_padded(data: object, size: int | Sequence[int] | None, layout: str | None) -> HostTensor:
    array = as_array(data)
    layout = parse_layout(array.shape, layout)
    if size is None or "H" not in layout or "W" not in layout:
        raise Error("An array needs H and W axes, and size= to state how much of it is border.")
    top, right, bottom, left = sides = parse_sides("size", size)
    shape = list(array.shape)
    shape[layout.index("H")] -= top + bottom
    shape[layout.index("W")] -= left + right
    if min(shape) < 1:
        raise Error(f"A border of {sides} leaves no elements inside the shape {array.shape}.")
    return HostTensor(TensorDescriptor(shape, array.dtype, PLAIN, layout, sides), array)
