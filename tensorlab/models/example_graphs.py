"""Build the examples as ONNX graphs. timm's MobileNetV2 weights come without a graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..layout.dtypes import Array

Sizes = tuple[int | str, ...]

GRAPH_VERSION = 1  # Part of the cached file's path. Increase it when the graph changes.
BATCH_NORM_EPSILON = 1e-5
BLOCK_COUNTS = (1, 2, 3, 4, 3, 3, 1)  # For each stage.
STRIDES = (1, 2, 2, 2, 1, 2, 1)  # Of the first block of each stage.


class GraphWriter:
    """Appends nodes. A node and its output have the same name."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Array] = {}

    def add_node(self, operator: str, name: str, inputs: list[str], **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def add_constant(self, name: str, values: Array | float) -> str:
        self.constants[name] = np.asarray(values, np.float32)
        return name

    def add_convolution(self, source: str, name: str, norm_name: str, stride: int = 1) -> str:
        """Add a convolution with its batch normalization folded in, as exporters do."""
        gamma, beta, mean, variance = (
            self.weights[f"{norm_name}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gamma / np.sqrt(variance + BATCH_NORM_EPSILON)
        filters = self.weights[f"{name}.weight"] * scale[:, None, None, None]
        output_count, group_size, size, _ = filters.shape
        inputs = [
            source,
            self.add_constant(f"{name}.weight", filters),
            self.add_constant(f"{name}.bias", beta - mean * scale),
        ]
        group = output_count if group_size == 1 else 1
        pads, strides = [size // 2] * 4, [stride] * 2
        return self.add_node("Conv", name, inputs, group=group, pads=pads, strides=strides)

    def add_relu6(self, source: str) -> str:
        limits = [self.add_constant("zero", 0), self.add_constant("six", 6)]
        return self.add_node("Clip", f"{source}.relu6", [source, *limits])

    def add_block(self, source: str, name: str, stride: int) -> str:
        """Expand with a 1x1 convolution, filter each channel, and project back."""
        if f"{name}.conv_pwl.weight" not in self.weights:  # The first block does not expand.
            filtered = self.add_convolution(source, f"{name}.conv_dw", f"{name}.bn1", stride)
            return self.add_convolution(self.add_relu6(filtered), f"{name}.conv_pw", f"{name}.bn2")
        expanded = self.add_relu6(self.add_convolution(source, f"{name}.conv_pw", f"{name}.bn1"))
        filtered = self.add_convolution(expanded, f"{name}.conv_dw", f"{name}.bn2", stride)
        return self.add_convolution(self.add_relu6(filtered), f"{name}.conv_pwl", f"{name}.bn3")

    def build_model(self, image_sizes: Sizes, outputs: Mapping[str, Sizes]) -> onnx.ModelProto:
        values = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, sizes)
            for name, sizes in {"image": image_sizes, **outputs}.items()
        ]
        constants = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        graph = helper.make_graph(self.nodes, "example", values[:1], values[1:], constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def build_mobilenet_v2(weights: Mapping[str, Array]) -> onnx.ModelProto:
    writer = GraphWriter(weights)
    features = writer.add_relu6(writer.add_convolution("image", "conv_stem", "bn1", stride=2))
    for stage, (block_count, stride) in enumerate(zip(BLOCK_COUNTS, STRIDES, strict=True)):
        features = writer.add_block(features, f"blocks.{stage}.0", stride)
        for index in range(1, block_count):
            name = f"blocks.{stage}.{index}"
            residual = writer.add_block(features, name, stride=1)
            features = writer.add_node("Add", f"{name}.add", [features, residual])
    features = writer.add_relu6(writer.add_convolution(features, "conv_head", "bn2"))
    features = writer.add_node("GlobalAveragePool", "global_pool", [features])
    features = writer.add_node("Flatten", "flatten", [features])
    classifier = [
        writer.add_constant(n, weights[n]) for n in ("classifier.weight", "classifier.bias")
    ]
    logits = writer.add_node("Gemm", "logits", [features, *classifier], transB=1)
    writer.add_node("Softmax", "probabilities", [logits])
    outputs = dict.fromkeys(("logits", "probabilities"), ("batch", 1000))
    return writer.build_model(("batch", 3, "height", "width"), outputs)


def build_tiny_model() -> onnx.ModelProto:
    writer = GraphWriter({})
    weights = writer.add_constant("weights", np.ones((5, 3, 3, 3)))
    sums = writer.add_node("Conv", "sums", ["image", weights], pads=[1, 1, 1, 1])
    writer.add_node("Relu", "features", [sums])
    return writer.build_model(("batch", 3, 8, 8), {"features": ("batch", 5, 8, 8)})
