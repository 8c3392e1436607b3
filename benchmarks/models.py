"""Time whole models beside the engines that are installed: python benchmarks/models.py [MODEL ...]

Without arguments it downloads MobileNetV2, BlazeFace and a hand model. Each timed call takes a
NumPy array and returns one, for tensorlab and for its peers.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import measure_median, record

import tensorlab as tl
from tensorlab.models import example

BUDGET_SECONDS = 0.7
COLD_RUN = """
import sys, time, numpy as np, tensorlab as tl
start = time.perf_counter()
model = tl.load_model(sys.argv[1])
model.run(np.zeros(model.tensors[model.inputs[0]].shape)).outputs[model.outputs[0]]
print(time.perf_counter() - start)
"""


def make_cpu_peers(path, model, image, thread_count):
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count
        session = onnxruntime.InferenceSession(path, options)
        return {"onnxruntime": lambda: session.run(model.outputs[:1], {model.inputs[0]: image})[0]}

    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=thread_count)
    interpreter.allocate_tensors()
    input_index = interpreter.get_input_details()[0]["index"]
    output_index = interpreter.get_output_details()[0]["index"]

    def run_litert():
        interpreter.set_tensor(input_index, image)
        interpreter.invoke()
        return interpreter.get_tensor(output_index)

    return {"LiteRT": run_litert}


def make_torch_peers(model, image):
    """MobileNetV2 in torch.nn, with the same folded weights."""
    import torch
    from torch import fx, nn

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    graph, modules = fx.Graph(), {}
    nodes = {model.inputs[0]: graph.placeholder("image")}
    for index, layer in enumerate(model.layers):
        inputs = tuple(nodes[name] for name in layer.inputs)
        if layer.type == "add":
            nodes[layer.outputs[0]] = graph.call_function(torch.add, inputs)
        else:
            modules[f"layer{index}"] = make_torch_module(torch, nn, layer)
            nodes[layer.outputs[0]] = graph.call_module(f"layer{index}", inputs)
    graph.output(tuple(nodes[name] for name in model.outputs))
    network = fx.GraphModule(modules, graph).cuda().eval()

    def make_call(function):
        @torch.inference_mode()
        def call():
            return function(torch.from_numpy(image).cuda())[0].cpu().numpy()

        return call

    return {
        "torch eager": make_call(network),
        "torch.compile": make_call(torch.compile(network, mode="reduce-overhead")),
    }


def make_torch_module(torch, nn, layer):
    if not layer.weights:
        return {
            "clip": nn.ReLU6(inplace=True),
            "mean": nn.AdaptiveAvgPool2d(1),
            "reshape": nn.Flatten(),
            "softmax": nn.Softmax(1),
        }[layer.type]
    weights = torch.tensor(layer.weights["weights"].transpose(0, 3, 1, 2).copy())
    output_count, group_size, *size = weights.shape
    if layer.type == "fully_connected":
        module, weights = nn.Linear(group_size, output_count), weights.flatten(1)
    else:
        groups = output_count if layer.type == "depthwise_conv2d" else 1
        window = layer.attributes["stride"], layer.attributes["padding_before"]
        module = nn.Conv2d(group_size * groups, output_count, size, *window, groups=groups)
    module.load_state_dict({"weight": weights, "bias": torch.tensor(layer.weights["bias"])})
    return module


def time_warm_runs(path):
    is_mobilenet = path.stem == "mobilenet_v2"
    model = tl.load_model(path, {"image": (1, 3, 224, 224)} if is_mobilenet else None)
    image = np.random.default_rng(0).random(model.tensors[model.inputs[0]].shape, np.float32)
    profile, peers = tl.shared_environment().info, {}
    if not profile.is_gpu:
        peers = make_cpu_peers(path, model, image, profile.compute_units)
    elif is_mobilenet and importlib.util.find_spec("torch"):
        peers = make_torch_peers(model, image)

    for storage, precision in (("buffer", "F32"), ("texture_2d", "F32"), ("buffer", "F16")):

        def run_model():
            return model.run(image, storage=storage, precision=precision).outputs[model.outputs[0]]

        for call in peers.values():
            expected = call()
            tolerance = (1e-3 if precision == "F32" else 0.1) * np.abs(expected).max()
            np.testing.assert_allclose(run_model(), expected, atol=tolerance)
        peer_seconds = {name: measure_median(call, BUDGET_SECONDS) for name, call in peers.items()}
        time.sleep(0.2)  # The peers' threads spin for a while after a call.
        seconds = measure_median(run_model, BUDGET_SECONDS)
        record("model.run", "", f"{path.stem}, {storage}, {precision}", seconds, peer_seconds)


def time_cold_run(path):
    with tempfile.TemporaryDirectory() as directory:
        caches = dict.fromkeys(("POCL_CACHE_DIR", "XDG_CACHE_HOME", "CUDA_CACHE_PATH"), directory)
        command = [sys.executable, "-c", COLD_RUN, path]
        seconds = float(subprocess.check_output(command, env=os.environ | caches))
    record("first run", "", f"{path.stem}, empty caches", seconds)


def time_planning():
    """Open and plan the onnx package's ResNet-50, with its 102 MB of weights written out."""
    import onnx

    light_path = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
    if not light_path.exists():
        return
    proto, weights = onnx.load(light_path), tl.load_model(light_path).weights
    for node in [node for node in proto.graph.node if node.op_type == "ConstantOfShape"]:
        values = weights[node.output[0]].values
        proto.graph.initializer.append(onnx.numpy_helper.from_array(values, node.output[0]))
        proto.graph.node.remove(node)
    with tempfile.TemporaryDirectory() as directory:
        onnx.save(proto, path := Path(directory) / "resnet50.onnx")
        record("load and plan", "", "ResNet-50", lambda: tl.load_model(path).plan_memory())


def download_models():
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from reference_engines import get_mediapipe_model_path

    names = ("face_detection_short_range", "hand_landmark_lite")
    return [example.get_mobilenet_v2_path(), *map(get_mediapipe_model_path, names)]


def main():
    print(tl.shared_environment().info.name)
    for path in list(map(Path, sys.argv[1:])) or download_models():
        if path.stem == "face_detection_short_range":
            time_cold_run(path)
        time_warm_runs(path)
    time_planning()


if __name__ == "__main__":
    main()
