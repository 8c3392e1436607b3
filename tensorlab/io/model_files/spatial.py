"""Define the layers that work on rows and columns: convolutions, pooling and resizing."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from ...errors import Error
from ...layout.dtypes import Array
from .definitions import Definition, get_bias_values, require_supported
from .graph import ModelTensor

Pair = tuple[int, ...]  # (rows, columns)
MAX_WINDOW_VALUE = 2**15  # Products of two such values fit a kernel's 32-bit int.


@dataclass(frozen=True)
class Window:
    """A sliding window. Each field is (rows, columns)."""

    kernel_size: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding_before: Pair = (0, 0)
    padding_after: Pair = (0, 0)

    def __post_init__(self) -> None:
        steps = (*self.kernel_size, *self.stride, *self.dilation)
        padding = (*self.padding_before, *self.padding_after)
        if len(steps) != 6 or len(padding) != 4 or min(steps) < 1 or min(padding) < 0:
            raise Error(f"Invalid {self}.")
        require_supported(max(*steps, *padding) < MAX_WINDOW_VALUE, str(self))

    def get_span(self, axis: int) -> int:
        return (self.kernel_size[axis] - 1) * self.dilation[axis] + 1

    def pad_to_same(self, source: ModelTensor, *, extra_goes_first: bool = False) -> Self:
        """Return this window with the padding that gives ceil(size / stride) outputs."""
        totals = [
            max(self.get_span(axis) - (size - 1) % self.stride[axis] - 1, 0)
            for axis, size in enumerate(get_image_size(source))
        ]
        before = tuple(total // 2 for total in totals)
        after = tuple(total - total // 2 for total in totals)
        if extra_goes_first:
            before, after = after, before
        return replace(self, padding_before=before, padding_after=after)

    def count_outputs(self, source: ModelTensor, *, rounds_up: bool = False) -> Pair:
        counts = []
        for axis, size in enumerate(get_image_size(source)):
            end = self.padding_before[axis] + size
            slack = end + self.padding_after[axis] - self.get_span(axis)
            count, remainder = divmod(slack, self.stride[axis])
            # A partial last window counts only if it starts before the trailing padding.
            if rounds_up and remainder and (count + 1) * self.stride[axis] < end:
                count += 1
            if count < 0:
                raise Error(f"{self} does not fit the input shape {source.shape}.")
            counts.append(count + 1)
        return tuple(counts)


def get_image_size(source: ModelTensor) -> Pair:
    require_supported(source.rank in (3, 4), f"an input of rank {source.rank}")
    return source.sizes["H"], source.sizes["W"]


def define_convolution(
    source: ModelTensor, weights: Array, bias: ModelTensor | None, window: Window
) -> Definition:
    """`weights` is OHWI, where I counts the input channels of one group."""
    output_count, _, _, group_size = weights.shape
    height, width = window.count_outputs(source)
    group_count, remainder = divmod(source.sizes["C"], group_size)
    if remainder or output_count % group_count:
        raise Error(f"The input shape {source.shape} does not match OHWI weights {weights.shape}.")
    if group_count == 1:
        layer_type = "conv2d"
    elif group_count == output_count == source.sizes["C"]:
        layer_type = "depthwise_conv2d"
    else:
        layer_type = "grouped_conv2d"
    shape = source.replace_sizes(H=height, W=width, C=output_count)
    arrays = {"weights": weights, "bias": get_bias_values(bias, output_count)}
    return Definition(layer_type, [source], shape, asdict(window), arrays)


def define_transposed_convolution(
    source: ModelTensor, weights: Array, bias: ModelTensor | None, window: Window, size: Pair
) -> Definition:
    """`weights` is OHWI, and `window` is that of the convolution from the output to `source`."""
    if weights.shape[3] != source.sizes["C"]:
        raise Error(f"The input shape {source.shape} does not match OHWI weights {weights.shape}.")
    shape = source.replace_sizes(H=size[0], W=size[1], C=len(weights))
    arrays = {"weights": weights, "bias": get_bias_values(bias, len(weights))}
    return Definition("transposed_conv2d", [source], shape, asdict(window), arrays)


def define_pooling(
    layer_type: str, source: ModelTensor, window: Window, *, rounds_up: bool = False
) -> Definition:
    height, width = window.count_outputs(source, rounds_up=rounds_up)
    return Definition(layer_type, [source], source.replace_sizes(H=height, W=width), asdict(window))


def define_bilinear_resize(
    source: ModelTensor, size: Pair, scale: Sequence[float], offset: Sequence[float]
) -> Definition:
    """Output index i samples the source at i * scale + offset."""
    attributes = {"scale": tuple(map(float, scale)), "offset": tuple(map(float, offset))}
    shape = source.replace_sizes(H=size[0], W=size[1])
    return Definition("resize_bilinear", [source], shape, attributes)


def define_nearest_resize(source: ModelTensor, rows: Array, columns: Array) -> Definition:
    """`rows` and `columns` hold the source index of each output index."""
    height, width = get_image_size(source)
    tables = {
        "rows": rows.clip(0, height - 1).astype("int32"),
        "columns": columns.clip(0, width - 1).astype("int32"),
    }
    shape = source.replace_sizes(H=len(rows), W=len(columns))
    return Definition("resize_nearest", [source], shape, weights=tables)


def check_resized_size(size: Pair) -> None:
    if len(size) != 2 or not all(1 <= side <= 2**20 for side in size):
        raise Error(f"A resized image has two sides from 1 to {2**20:,}; got {size}.")


def define_depth_to_space(
    source: ModelTensor, block_size: int, *, channels_first: bool = False
) -> Definition:
    """With `channels_first` (ONNX's CRD), the channels of one output are consecutive."""
    height, width = get_image_size(source)
    if block_size < 1 or source.rank != 4 or source.sizes["C"] % block_size**2:
        raise Error(f"block_size {block_size} does not match the input shape {source.shape}.")
    channel_count = source.sizes["C"] // block_size**2
    shape = source.replace_sizes(H=height * block_size, W=width * block_size, C=channel_count)
    attributes = {"block_size": block_size, "channels_first": channels_first}
    return Definition("depth_to_space", [source], shape, attributes)
