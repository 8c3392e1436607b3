"""Translate ONNX convolutions, pooling and resizing into layer definitions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...errors import Error
from ...layout.dtypes import Array
from . import spatial
from .definitions import Definition, require_supported
from .onnx_node import Node
from .spatial import Pair, Window


def to_pair(values: Sequence[int], default: int) -> Pair:
    """A one-dimensional operator works on a single row."""
    return (default,) * (2 - len(values)) + tuple(values)


def read_window(node: Node, kernel_size: Sequence[int]) -> Window:
    spatial.get_image_size(node[0])
    pads = node.attributes.get("pads", [])
    window = Window(
        to_pair(kernel_size, 1),
        to_pair(node.attributes.get("strides", []), 1),
        to_pair(node.attributes.get("dilations", []), 1),
    )
    auto_pad = node.get_text("auto_pad", "NOTSET")
    if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        return window.pad_to_same(node[0], extra_goes_first=auto_pad == "SAME_LOWER")
    require_supported(auto_pad in ("NOTSET", "VALID"), f"auto_pad={auto_pad!r}")
    if auto_pad == "VALID":
        return window
    before, after = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    return replace(window, padding_before=to_pair(before, 0), padding_after=to_pair(after, 0))


def to_ohwi(weights: Array) -> Array:
    """Reorder OIHW or OIW weights."""
    require_supported(weights.ndim in (3, 4), f"a filter of rank {weights.ndim}")
    return weights.transpose(0, 2, 3, 1) if weights.ndim == 4 else to_ohwi(weights[:, :, None])


def convert_convolution(node: Node) -> Definition:
    weights, bias = node[1].get_real_values(), node.get_optional(2)
    window, group_count = read_window(node, weights.shape[2:]), node.attributes.get("group", 1)
    if weights.ndim != node[0].rank or weights.shape[1] * group_count != node[0].sizes["C"]:
        raise Error(
            f"The input shape {node[0].shape} does not match the weights {weights.shape} "
            f"with group={group_count}."
        )
    return spatial.define_convolution(node[0], to_ohwi(weights), bias, window)


def convert_transposed_convolution(node: Node) -> Definition:
    require_supported(node.attributes.get("group", 1) == 1, "a grouped ConvTranspose")
    is_explicit = node.get_text("auto_pad", "NOTSET") in ("NOTSET", "VALID")
    require_supported(is_explicit and "output_shape" not in node.attributes, "automatic padding")
    weights = to_ohwi(node[1].get_real_values().swapaxes(0, 1))
    window = read_window(node, weights.shape[1:3])
    extra = to_pair(node.attributes.get("output_padding", []), 0)
    size = tuple(
        (count - 1) * window.stride[axis]
        + (window.get_span(axis) + extra[axis])
        - (window.padding_before[axis] + window.padding_after[axis])
        for axis, count in enumerate(spatial.get_image_size(node[0]))
    )
    bias = node.get_optional(2)
    return spatial.define_transposed_convolution(node[0], weights, bias, window, size)


def convert_pooling(layer_type: str, node: Node) -> Definition:
    window = read_window(node, node.attributes["kernel_shape"])
    rounds_up = bool(node.attributes.get("ceil_mode"))
    definition = spatial.define_pooling(layer_type, node[0], window, rounds_up=rounds_up)
    if node.attributes.get("count_include_pad"):
        return replace(definition, attributes=definition.attributes | {"counts_padding": True})
    return definition


def convert_global_max_pooling(node: Node) -> Definition:
    return spatial.define_pooling("max_pool2d", node[0], Window(spatial.get_image_size(node[0])))


def read_resized_size(node: Node) -> tuple[Pair, Array]:
    """Return the output's height and width, and their ratios to the input's."""
    shape = np.array(node[0].get_shape())
    axes = list(node.attributes.get("axes", range(len(shape))))
    sizes = shape.copy()
    scales: Array = np.ones(len(shape), np.float32)
    if size_tensor := node.get_optional(3):
        sizes[axes] = size_tensor.get_integers()
        scales = sizes.astype(np.float32) / shape.astype(np.float32)
    else:
        scale_index = 2 if node.opset >= 11 else 1
        scales[axes] = node.attributes.get("scales") or node[scale_index].get_values()
        sizes = np.floor(shape.astype(np.float32) * scales).astype(np.int64)
    is_spatial = len(shape) == 4 and (scales[:2] == 1).all()
    require_supported(is_spatial, f"resizing the shape {node[0].shape} by {scales}")
    size = tuple(sizes[2:].tolist())
    spatial.check_resized_size(size)
    return size, scales[2:]


def compute_source_positions(transform: str, old: int, new: int, scale: np.float32) -> Array:
    """Return where each of `new` outputs samples `old` inputs, in float32 as onnxruntime does."""
    index = np.arange(new, dtype=np.float32)
    match transform:
        case "asymmetric":
            return index / scale
        case "align_corners":
            # The specification uses the fractional size here, and onnxruntime the rounded one.
            is_whole = abs(old * scale - new) < 1e-5 * new
            require_supported(is_whole, f"align_corners with the fractional size {old * scale:g}")
            return index * np.float32(old - 1) / np.float32(max(new - 1, 1))
        case "pytorch_half_pixel" if new == 1:
            return index
    require_supported(
        transform in ("half_pixel", "pytorch_half_pixel"),
        f"coordinate_transformation_mode={transform!r}",
    )
    return (index + 0.5) / scale - 0.5


def convert_resize(node: Node) -> Definition:
    require_supported(not node.attributes.get("antialias"), "antialias")
    policy = node.get_text("keep_aspect_ratio_policy", "stretch")
    require_supported(policy == "stretch", f"keep_aspect_ratio_policy={policy!r}")
    size, scales = read_resized_size(node)
    is_legacy = node.operator == "Upsample" or node.opset < 11
    transform = "asymmetric" if is_legacy else "half_pixel"
    transform = node.get_text("coordinate_transformation_mode", transform)
    axes = zip(spatial.get_image_size(node[0]), size, scales, strict=True)
    positions = [compute_source_positions(transform, *axis) for axis in axes]
    mode = node.get_text("mode", "nearest")
    if mode == "linear":
        steps = [(float(p[-1]) - float(p[0])) / max(len(p) - 1, 1) for p in positions]
        return spatial.define_bilinear_resize(node[0], size, steps, [p[0] for p in positions])
    require_supported(mode == "nearest", f"mode={mode!r}")
    require_supported(not is_legacy or scales.min() >= 1, "downsampling before opset 11")
    match node.get_text("nearest_mode", "floor" if is_legacy else "round_prefer_floor"):
        case "floor":
            rows, columns = map(np.floor, positions)
        case "ceil":
            rows, columns = map(np.ceil, positions)
        case "round_prefer_ceil":
            rows, columns = (np.floor(position + 0.5) for position in positions)
        case _:
            rows, columns = (np.ceil(position - 0.5) for position in positions)
    return spatial.define_nearest_resize(node[0], rows, columns)
