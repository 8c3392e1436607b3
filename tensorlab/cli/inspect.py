"""`tensorlab inspect`: plan a model's memory for a device, with no driver."""

import argparse
import json
from typing import Any


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "inspect",
        help="plan the memory of a .tflite or .onnx model for a device",
        description="Print each tensor's storage and size, and the model's peak memory. "
        "The exit code is 1 if a tensor does not fit the device.",
    )
    parser.add_argument("model", help="a .tflite or .onnx file")
    parser.add_argument(
        "--device",
        default="adreno_650",
        help="adreno_650 (the default), mali_g610, mali_t860, powervr, opencl_minimum or "
        "opencl_embedded_minimum",
    )
    parser.add_argument("--dtype", default="float16", help="float16 (the default) or float32")
    parser.add_argument("--storage", default="texture_2d", help="the default is texture_2d")
    parser.add_argument(
        "--input-shape",
        action="append",
        default=[],
        type=parse_input_shape,
        metavar="NAME=1,3,224,224",
        help="the shape of an input with dynamic sizes; may be repeated",
    )
    parser.add_argument("--json", action="store_true", help="print the plan as JSON")
    parser.set_defaults(run=inspect_model)


def parse_input_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    if not name or not all(size.strip().isdecimal() for size in sizes.split(",")):
        raise argparse.ArgumentTypeError(f"expected NAME=1,3,224,224; got {text!r}")
    return name, tuple(map(int, sizes.split(",")))


def inspect_model(options: argparse.Namespace) -> int:
    from ..models.model import load_model
    from ..view.model_rows import build_plan_table

    model = load_model(options.model, dict(options.input_shape))
    plan = model.plan_memory(options.device, options.dtype, options.storage)
    if options.json:
        print(json.dumps(plan.to_dict(), indent=2))
    else:
        print(*build_plan_table(plan).format_lines(), "", *plan.format_summary(), sep="\n")
    return 0 if plan.fits else 1
