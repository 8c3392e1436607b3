"""Merge batch normalization, residual sums and clipping into the layer before them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from ..io.model_files.graph import Graph, Layer
from .steps import describe_tensor

CONVOLUTION_TYPES = ("conv2d", "depthwise_conv2d", "grouped_conv2d", "transposed_conv2d")
TYPES_WITH_ACTIVATION = (*CONVOLUTION_TYPES, "fully_connected", "add")


class FusedGraph(NamedTuple):
    """The layers to run, and for each layer that is gone the name of the one that does its work."""

    layers: list[Layer]
    fused_into: dict[str, str]


def fuse_layers(graph: Graph, excluded: Collection[str]) -> FusedGraph:
    """Fuse every layer that can be, except those named in `excluded`."""
    use_counts = Counter([*graph.outputs, *(n for layer in graph.layers for n in layer.inputs)])
    producers: dict[str, Layer] = {}  # By output name, in execution order.
    fused_into = {}

    def get_private_producer(name: str) -> Layer | None:
        """Return the layer that computes a tensor, if the tensor need not exist."""
        is_private = use_counts[name] == 1 and not graph.get_tensor(name).quantization
        return producers.get(name) if is_private else None

    def fuse_into_producer(layer: Layer) -> Layer:
        for source in layer.inputs:
            producer = get_private_producer(source)
            if producer is None or (layer.type == "add" and producer.name in excluded):
                continue
            if fused := fuse_pair(graph, producer, layer):
                del producers[source]
                fused_into[layer.name] = fused.name
                return fuse_residual_padding(fused) if layer.type == "add" else fused
        return layer

    def fuse_residual_padding(convolution: Layer) -> Layer:
        source, residual = convolution.inputs
        padding = get_private_producer(residual)
        if not padding or padding.name in excluded or not appends_zero_channels(graph, padding):
            return convolution
        del producers[residual]
        fused_into[padding.name] = convolution.name
        return replace(convolution, inputs=(source, padding.inputs[0]))

    for layer in graph.layers:
        producers[layer.outputs[0]] = layer if layer.name in excluded else fuse_into_producer(layer)
    return FusedGraph(list(producers.values()), fused_into)


def fuse_pair(graph: Graph, first: Layer, second: Layer) -> Layer | None:
    if first.type not in TYPES_WITH_ACTIVATION or "activation" in first.attributes:
        return None
    if second.type in ("relu", "clip"):
        activation = second.attributes["low"], second.attributes["high"]
        attributes = {**first.attributes, "activation": activation}
        return replace(first, outputs=second.outputs, attributes=attributes)
    if len(first.inputs) > 1:
        return None
    if second.type == "add" and first.type == "conv2d" and len(second.inputs) == 2:
        (residual,) = set(second.inputs) - set(first.outputs)
        if graph.get_tensor(residual).shape == graph.get_tensor(first.outputs[0]).shape:
            inputs = (*first.inputs, residual)
            attributes = {**first.attributes, **second.attributes}
            return replace(first, inputs=inputs, outputs=second.outputs, attributes=attributes)
    if second.type == "batch_norm" and first.type in CONVOLUTION_TYPES:
        scale = second.weights["scale"]
        weights = {
            "weights": first.weights["weights"] * scale[:, None, None, None],
            "bias": first.weights["bias"] * scale + second.weights["bias"],
        }
        return replace(first, outputs=second.outputs, weights=weights)
    return None


def appends_zero_channels(graph: Graph, layer: Layer) -> bool:
    if layer.type != "pad" or layer.attributes["mode"] != "constant" or layer.attributes["value"]:
        return False
    source = describe_tensor(graph, graph.get_tensor(layer.inputs[0]))
    *other_counts, _ = source.order_by_axis(layer.attributes["after"], 0)
    is_cropped = min(layer.attributes["after"]) < 0
    return not (any(layer.attributes["before"]) or any(other_counts) or is_cropped)
