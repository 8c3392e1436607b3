"""Read the tensor files of other tools: safetensors, ONNX TensorProto and Polygraphy's JSON."""

import base64
import contextlib
import io
import json
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (It registers bfloat16, which safetensors asks NumPy for.)
import safetensors

from ..errors import Error
from .dump import Dump, DumpReaders, check_size
from .numpy_files import read_npy_stream


@contextlib.contextmanager
def _map_safetensors(path: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:  # type: ignore[no-untyped-call]
            yield file
    except safetensors.SafetensorError as error:
        raise Error(f"This safetensors file is damaged or cut short: {error}") from error


def open_safetensors(path: Path) -> DumpReaders:
    with _map_safetensors(path) as file:
        keys = file.keys()
    return {key: partial(_read_safetensor, path, key) for key in keys}


def _read_safetensor(path: Path, key: str) -> Dump:
    with _map_safetensors(path) as file:
        header = file.get_slice(key)
        dtype_name = header.get_dtype()  # Such as F32, BF16, F8_E4M3 or BOOL.
        bit_count = int(dtype_name.split("_")[0].lstrip("BFIUCOL") or 8)
        check_size(math.prod(header.get_shape()) * bit_count // 8)
        try:
            return Dump(file.get_tensor(key))
        except (AttributeError, TypeError) as error:
            raise Error(f"{key!r} has the dtype {dtype_name}, which NumPy lacks.") from error


def read_onnx_tensor(path: Path) -> Dump:
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError as error:
        raise Error(
            "Reading an ONNX .pb file needs the package 'onnx'. "
            "Install tensorlab with its `models` extra."
        ) from error
    check_size(path.stat().st_size)
    try:
        tensor = onnx.load_tensor_from_string(path.read_bytes())
        return Dump(onnx.numpy_helper.to_array(tensor, str(path.parent)).copy())
    except (DecodeError, TypeError, ValueError, KeyError, onnx.checker.ValidationError) as error:
        raise Error(f"It is not a whole ONNX TensorProto: {error}") from error


def open_polygraphy(path: Path) -> DumpReaders:
    """With several runners or iterations in the file, each key starts with those."""
    check_size(path.stat().st_size)
    try:
        runs = [
            (f"{runner}/{index}/", iteration["outputs"])
            for runner, iterations in json.loads(path.read_bytes())["lst"]
            for index, iteration in enumerate(iterations)
        ]
        return {
            (prefix if len(runs) > 1 else "") + name: partial(
                _read_base64, output["values"]["array"]
            )
            for prefix, outputs in runs
            for name, output in outputs.items()
        }
    except (KeyError, TypeError) as error:
        raise Error(f"It is not the JSON that Polygraphy saves: {error!r}") from error


def _read_base64(text: str) -> Dump:
    return read_npy_stream(io.BytesIO(base64.b64decode(text)))
