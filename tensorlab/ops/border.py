"""Fill the border around each H×W plane."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..device.copy import enqueue_copy, prepare_repeated_writes
from ..device.memory import Memory
from ..device.region import Box
from ..device.tensor import Tensor, upload
from ..errors import Error, parse_choice
from ..layout.axes import Shape
from ..layout.descriptor import TensorDescriptor
from ..validation.borders import BORDER_MODES, parse_border_size, parse_border_value


class Strip(NamedTuple):
    """One side of the border, and the edge that it replicates."""

    box: Box
    edge: Box


def fill_border(
    tensor: Tensor, mode: str, *, value: object = 0, size: int | Sequence[int] | None = None
) -> Tensor:
    """Fill a device tensor's border in place, as `np.pad` would, and return the tensor.

    "replicate" repeats the edge. "constant" writes `value`: one number, or one for each channel.
    `size` fills less than all of the padding.

    >>> t = tl.upload([[5], [7]], "nhwc", dtype="int8", padding=(0, 2, 0, 1))
    >>> tl.fill_border(t, "replicate").raw()
    array([5, 5, 7, 7, 7], dtype=int8)
    """
    if not isinstance(tensor, Tensor):
        raise Error(
            f"`tensor` must come from tl.upload(array, padding=...); got a {type(tensor).__name__}."
        )
    mode = parse_choice("border mode", mode, BORDER_MODES)
    sides = parse_border_size(tensor.descriptor, size)
    if mode == "undefined":
        return tensor
    with tensor.env.lock_and_synchronize():
        constant = None
        if mode == "constant":
            constant = upload(parse_border_value(tensor.descriptor, value), env=tensor.env)
        tensor.prepare_write()
        with prepare_repeated_writes(tensor.memory) as memory:
            for strip in _list_strips(tensor.descriptor, sides):
                if constant is None:
                    _replicate_edge(memory, strip)
                else:
                    enqueue_copy(constant.memory, memory, target_box=strip.box)
        tensor.filled_border = tuple(map(max, tensor.filled_border, sides))
    return tensor


def _list_strips(descriptor: TensorDescriptor, sides: Shape) -> Iterator[Strip]:
    """Yield the left and right strips, then the top and bottom ones, which include the corners."""
    top, right, bottom, left = sides
    height, width = descriptor.sizes["H"], descriptor.sizes["W"]
    rows, columns = ("H", range(height)), ("W", range(-left, width + right))
    for full_axis, axis, indices, edge_index in (
        (rows, "W", range(-left, 0), 0),
        (rows, "W", range(width, width + right), width - 1),
        (columns, "H", range(-top, 0), 0),
        (columns, "H", range(height, height + bottom), height - 1),
    ):
        if indices:
            edge = range(edge_index, edge_index + 1)
            yield Strip((full_axis, (axis, indices)), (full_axis, (axis, edge)))


def _replicate_edge(memory: Memory, strip: Strip) -> None:
    if memory.buffer is not None:
        enqueue_copy(memory, memory, strip.edge, strip.box)
        return
    # One kernel cannot both read and write an image, so the edge goes through a buffer.
    sizes = memory.descriptor.sizes | {axis: len(indices) for axis, indices in strip.edge}
    edge = Memory(memory.env, TensorDescriptor(list(sizes.values()), memory.descriptor.dtype))
    enqueue_copy(memory, edge, source_box=strip.edge)
    enqueue_copy(edge, memory, target_box=strip.box)
