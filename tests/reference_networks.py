"""Trained networks, run in float32, half and int8 arithmetic by code that tensorlab does not share.

Every run gives a dict of layer name to NCHW array, in execution order.
"""

import functools
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import matplotlib.cbook
import numpy as np
import pytest
from PIL import Image

REPOSITORIES = {"mobilenet": "timm/mobilenetv2_100.ra_in1k", "resnet": "timm/resnet18.a1_in1k"}


@dataclass(frozen=True)
class Layer:
    """A convolution with folded batch normalization, an optional residual and a clamp."""

    name: str
    source: str
    weights: np.ndarray
    bias: np.ndarray
    stride: int
    pads: tuple  # top, left, bottom, right
    maximum: float | None  # 6 for ReLU6, infinity for ReLU, None for no activation.
    residual: str | None = None

    @property
    def is_depthwise(self):
        return self.weights.shape[1] == 1


@functools.cache
def load_network(network):
    hub = pytest.importorskip("huggingface_hub")
    from safetensors.numpy import load_file

    weights = load_file(hub.hf_hub_download(REPOSITORIES[network], "model.safetensors"))
    layers = []

    def add(name, norm, maximum, stride=1, source=None, residual=None):
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        kernel = weights[f"{name}.weight"] * scale[:, None, None, None]
        source = source or (layers[-1].name if layers else "input")
        pads = (kernel.shape[-1] // 2,) * 4
        layers.append(Layer(name, source, kernel, bias, stride, pads, maximum, residual))
        return name

    if network == "mobilenet":
        add("conv_stem", "bn1", 6, stride=2)
        add("blocks.0.0.conv_dw", "blocks.0.0.bn1", 6)
        previous = add("blocks.0.0.conv_pw", "blocks.0.0.bn2", None)
        for stage, (count, stride) in enumerate([(2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)]):
            for index in range(count):
                block = f"blocks.{stage + 1}.{index}"
                add(f"{block}.conv_pw", f"{block}.bn1", 6)
                add(f"{block}.conv_dw", f"{block}.bn2", 6, stride=1 if index else stride)
                residual = previous if index else None
                previous = add(f"{block}.conv_pwl", f"{block}.bn3", None, residual=residual)
        add("conv_head", "bn2", 6)
    else:  # Without the max pooling, so that every layer is a convolution.
        previous = add("conv1", "bn1", np.inf, stride=2)
        for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
            stride, residual = 1, previous
            if f"{block}.downsample.0.weight" in weights:
                stride = 2
                residual = add(f"{block}.downsample.0", f"{block}.downsample.1", None, stride)
            add(f"{block}.conv1", f"{block}.bn1", np.inf, stride, source=previous)
            previous = add(f"{block}.conv2", f"{block}.bn2", np.inf, residual=residual)
    return tuple(layers)


def load_photo(side, variant=0):
    """Return a normalized NCHW crop of a real photograph."""
    with matplotlib.cbook.get_sample_data("grace_hopper.jpg") as file:
        box = (30 * variant, 45 * variant, 512 - 20 * variant, 512 - 5 * variant)
        pixels = np.asarray(Image.open(file).crop(box).resize((side, side)), np.float32) / 255
    normalized = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return normalized.transpose(2, 0, 1)[None].astype(np.float32)


def plant_fault(layers, index, fault):
    layer = layers[index]
    weights = layer.weights.copy()
    if fault == "padding":
        top, left, bottom, right = layer.pads
        layer = replace(layer, pads=(0, 0, top + bottom, left + right))
    elif fault == "no_activation":
        layer = replace(layer, maximum=None)
    elif fault == "no_bias":
        layer = replace(layer, bias=np.zeros_like(layer.bias))
    elif fault == "transposed_kernel":
        layer = replace(layer, weights=weights.swapaxes(2, 3).copy())
    elif fault == "last_slice":
        weights[-4:] = 0
        layer = replace(layer, weights=weights)
    else:
        raise ValueError(fault)
    return (*layers[:index], layer, *layers[index + 1 :])


def run_float(layers, image, storage=np.float32, accumulator=np.float32):
    """Round weights and activations to `storage`, and each partial sum to `accumulator`."""

    def round_to(values, dtype):
        return values.astype(dtype).astype(np.float32)

    tensors = {"input": round_to(image[0], storage)}
    for layer in layers:
        top, left, bottom, right = layer.pads
        padded = np.pad(tensors[layer.source], ((0, 0), (top, bottom), (left, right)))
        weights = round_to(layer.weights, storage)
        windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape[2:], (1, 2))
        windows = windows[:, :: layer.stride, :: layer.stride]
        total = round_to(layer.bias, storage)[:, None, None]
        step = len(padded) if accumulator == np.float32 or layer.is_depthwise else 16
        for y, x in np.ndindex(weights.shape[2:]):
            for start in range(0, len(padded), step):
                values = windows[start : start + step, :, :, y, x]
                if layer.is_depthwise:
                    term = weights[:, :, y, x, None] * values
                else:
                    term = np.tensordot(weights[:, start : start + step, y, x], values, 1)
                total = round_to(total + term, accumulator)
        if layer.residual:
            total = total + tensors[layer.residual]
        if layer.maximum:
            total = total.clip(0, layer.maximum)
        tensors[layer.name] = round_to(total, storage)
    return {layer.name: tensors[layer.name][None] for layer in layers}


def run_int8(layers, image, per_channel=True):
    """Quantize with ONNX Runtime, run there, and give the dequantized activations."""
    onnx = pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):
        inputs = iter([{"input": load_photo(image.shape[-1], variant)} for variant in range(4)])

        def get_next(self):
            return next(self.inputs, None)

    with tempfile.TemporaryDirectory() as directory:
        source, target = Path(directory, "float.onnx"), Path(directory, "int8.onnx")
        onnx.save(build_onnx_model(layers, image.shape), source)
        quantization.quantize_static(source, target, Calibration(), per_channel=per_channel)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        outputs = onnxruntime.InferenceSession(target, options).run(None, {"input": image})
    return {layer.name: output for layer, output in zip(layers, outputs, strict=True)}


def build_onnx_model(layers, input_shape):
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants = [], []

    def add_constant(name, value):
        constants.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name

    for layer in layers:
        name = layer.name
        inputs = [add_constant(f"{name}.w", layer.weights), add_constant(f"{name}.b", layer.bias)]
        node = helper.make_node(
            "Conv",
            [layer.source, *inputs],
            [f"{name}.sum"],
            strides=[layer.stride] * 2,
            pads=layer.pads,
            group=len(layer.weights) if layer.is_depthwise else 1,
        )
        nodes.append(node)
        if layer.residual:
            nodes.append(helper.make_node("Add", [f"{name}.sum", layer.residual], [f"{name}.add"]))
        if layer.maximum == np.inf:
            nodes.append(helper.make_node("Relu", nodes[-1].output, [name]))
        elif layer.maximum:
            bounds = [add_constant(f"{name}.min", 0), add_constant(f"{name}.max", layer.maximum)]
            nodes.append(helper.make_node("Clip", [*nodes[-1].output, *bounds], [name]))
        nodes[-1].output[0] = name
    graph = helper.make_graph(
        nodes,
        "network",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, input_shape)],
        [helper.make_tensor_value_info(each.name, TensorProto.FLOAT, None) for each in layers],
        constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
