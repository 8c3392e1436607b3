"""Open a model file with the reader for its format."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...errors import Error
from .builder import MAX_FILE_BYTES, check_count
from .graph import Graph

# The schema libraries do not verify a file: they fail wherever an offset or a field is invalid.
DAMAGE_ERRORS = (
    struct.error,
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def read_graph(path: Path, input_shapes: Mapping[str, Sequence[int]]) -> Graph:
    """Read the .tflite or .onnx file at `path`."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise Error(f"The model file {str(path)!r} does not exist.")
    if suffix not in (".tflite", ".onnx"):
        raise Error(f"A model file must end in .tflite or .onnx; got {path.name!r}.")
    try:
        check_count("bytes", path.stat().st_size, MAX_FILE_BYTES)
        if suffix == ".tflite":
            from .tflite_reader import read_tflite

            return read_tflite(path, input_shapes)
        from .onnx_reader import read_onnx

        return read_onnx(path, input_shapes)
    except ModuleNotFoundError as error:
        raise Error(
            f"Reading {suffix} files needs the package {error.name!r}. "
            "Install tensorlab's `models` extra."
        ) from error
    except Error as error:
        raise Error(f"Cannot load {path.name!r}. {error}") from error
    except DAMAGE_ERRORS as error:
        raise Error(f"Cannot load {path.name!r}: the file is damaged ({error!r}).") from error
