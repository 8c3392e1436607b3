"""Fetch real models, and run them in LiteRT and onnxruntime with every tensor kept."""

import subprocess
import sys
import zipfile
from pathlib import Path

import onnx
import onnxruntime
import platformdirs

MEDIAPIPE = "mediapipe==0.10.21"  # Later wheels contain no models.
CACHE_DIRECTORY = platformdirs.user_cache_path("tensorlab-tests")


def get_mediapipe_model_path(name):
    path = CACHE_DIRECTORY / f"{name}.tflite"
    if not path.exists():
        options = ["--no-deps", "--python-version=3.12", "--only-binary=:all:"]
        options += ["--platform=manylinux_2_28_x86_64", f"--dest={CACHE_DIRECTORY}"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, MEDIAPIPE], check=True)
        with zipfile.ZipFile(next(CACHE_DIRECTORY.glob("mediapipe-*.whl"))) as wheel:
            for member in wheel.namelist():
                if member.endswith(".tflite"):
                    (CACHE_DIRECTORY / Path(member).name).write_bytes(wheel.read(member))
    return path


def run_litert(path, inputs):
    """Return the inputs and the output of every operator, by name."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        str(path),
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    indices = {entry["name"]: entry["index"] for entry in interpreter.get_input_details()}
    for name, array in inputs.items():
        interpreter.resize_tensor_input(indices[name], array.shape)
    interpreter.allocate_tensors()
    for name, array in inputs.items():
        interpreter.set_tensor(indices[name], array)
    interpreter.invoke()
    produced = {index for entry in interpreter._get_ops_details() for index in entry["outputs"]}
    return inputs | {
        entry["name"]: interpreter.get_tensor(entry["index"])
        for entry in interpreter.get_tensor_details()
        if entry["index"] in produced
    }


def run_onnxruntime(path, inputs):
    """Return the inputs and the output of every node, by name, with no graph optimization."""
    model = onnx.load(path)
    names = [name for node in model.graph.node for name in node.output]
    model.graph.ClearField("output")
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return inputs | dict(zip(names, session.run(names, inputs), strict=True))
