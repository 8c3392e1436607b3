from typing import NamedTuple

import numpy as np
import onnx
import pytest
from model_builders import make_node, make_random, save_onnx
from onnx.reference import ReferenceEvaluator

import tensorlab as tl


class Network(NamedTuple):
    model: object
    image: np.ndarray
    expected: dict


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    """A small residual network, with every tensor from onnx's reference evaluator."""
    nodes = [
        make_node("Conv", "image w1 b1", "stem", strides=[2, 1], pads=[1, 1, 1, 1]),
        make_node("BatchNormalization", "stem gamma beta mean variance", "normalized"),
        make_node("Clip", "normalized zero six", "clipped"),
        make_node("Conv", "clipped w2 b2", "filtered", group=6, pads=[1, 1, 1, 1]),
        make_node("Add", "clipped filtered", "sum"),
        make_node("Relu", "sum", "rectified"),
        make_node("Conv", "rectified w3", "projected"),
        make_node("GlobalAveragePool", "projected", "pooled"),
    ]
    shapes = {"w1": (6, 3, 3, 3), "w2": (6, 1, 3, 3), "w3": (9, 6, 1, 1)}
    shapes |= dict.fromkeys(["b1", "b2", "gamma", "beta", "mean"], (6,))
    constants = {n: make_random(*shape, seed=i) for i, (n, shape) in enumerate(shapes.items())}
    constants |= {"variance": np.float32([1, 2, 3, 4, 5, 6])}
    constants |= {"zero": np.float32(0), "six": np.float32(6)}
    image = make_random(2, 3, 9, 7)
    path = tmp_path_factory.mktemp("network") / "network.onnx"
    save_onnx(path, nodes, {"image": image}, constants)
    expected = ReferenceEvaluator(onnx.load(path)).run(None, {"image": image}, intermediate=True)
    return Network(tl.load_model(path), image, expected)
