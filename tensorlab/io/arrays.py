"""Load an array from a file of any supported format."""

import io
import math
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..errors import Error, parse_integers
from ..layout.dtypes import Array, as_array, convert
from .dump import Dump, OptionError, check_size
from .formats import read_dump
from .raw import RawDtype, infer_dtype, widen_to_native


def load(
    source: Any,
    *,
    dtype: DTypeLike | None = None,
    shape: Sequence[int] | None = None,
    key: str | None = None,
    channels_first: bool = False,
    reference: Any = None,
) -> Array:
    """Read an array from a NumPy, safetensors, ONNX, text or image file, or from a raw dump.

    `source` is a path, an open binary file, or anything `np.asarray` takes. `key` selects one
    array of an archive or a directory. A raw dump needs `dtype` and is flat without `shape`;
    with a `reference` array or file, both are inferred. `channels_first` declares CHW, BCHW or
    BCHWD data, and moves the channels last.

    >>> import io
    >>> tl.load(io.BytesIO(b"1 2 3\\n4 5 6"), dtype="int8")
    array([[1, 2, 3],
           [4, 5, 6]], dtype=int8)
    >>> dump = io.BytesIO(np.float16([1, 2, 3, 4]).tobytes())
    >>> tl.load(dump, reference=[[1.001, 2], [3, 4]])
    array([[1., 2.],
           [3., 4.]], dtype=float16)
    """
    if reference is not None:
        reference = load(reference)
        if channels_first:
            reference = move_channels_first(reference)
    dump = decode_dump(read_source(source, key), dtype, reference)
    if dump.damage:
        raise Error(f"Cannot load {getattr(source, 'name', source)}: {dump.damage}")
    if shape is not None:
        dump = apply_shape(dump, shape)
    elif reference is not None:
        dump = infer_shape(dump, reference.shape)
    return move_channels_last(dump.values) if channels_first else dump.values


def read_source(source: Any, key: str | None = None) -> Dump:
    """Read a path, an open binary file or an array, and leave a raw dump undecoded."""
    if isinstance(source, Dump):
        return source
    if isinstance(source, str | os.PathLike):
        return read_dump(Path(source).expanduser(), key)
    if isinstance(source, io.TextIOBase):
        raise Error("`source` is open in text mode. Pass its path, or open it with mode 'rb'.")
    if isinstance(source, io.IOBase):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, Path(str(getattr(source, "name", ""))).name or "data")
            _copy_stream(source, path)
            return read_dump(path, key)
    return Dump(source if isinstance(source, np.ndarray) else as_array(source))


def _copy_stream(stream: Any, path: Path) -> None:
    if stream.seekable():
        start = stream.tell()
        check_size(stream.seek(0, io.SEEK_END) - start)
        stream.seek(start)
    with path.open("wb") as file:
        shutil.copyfileobj(stream, file)


def decode_dump(dump: Dump, dtype: DTypeLike | None, reference: Array | None = None) -> Dump:
    """Give a raw dump or text its dtype. For any other format, check that `dtype` agrees."""
    raw_dtype = None if dtype is None else RawDtype.parse(dtype)
    if dump.kind == "raw":
        return _decode_raw(dump, raw_dtype, reference)
    if dump.kind in ("table", "list"):
        return _decode_text(dump, raw_dtype, reference)
    values = as_array(widen_to_native(dump.values))
    if raw_dtype is not None and raw_dtype.dtype.name != dump.values.dtype.name:
        problem = f"The data is {dump.values.dtype.name}, not {raw_dtype}, and not a raw dump."
        raise OptionError(problem, "clear", "dtype")
    return dump.with_values(values)


def _decode_raw(dump: Dump, raw_dtype: RawDtype | None, reference: Array | None) -> Dump:
    nbytes, note = dump.values.size, ""
    if raw_dtype is None:
        if reference is None:
            problem = f"A raw dump ({nbytes:,} bytes) does not say what it holds."
            raise OptionError(problem, "set", "dtype")
        fit = infer_dtype(dump.values, reference)
        raw_dtype = fit.raw_dtype
        note = f"These bytes {'match' if fit.is_match else 'fit best'} as {raw_dtype} (inferred)."
    dump = dump.with_values(raw_dtype.decode(dump.values), note)
    if nbytes % raw_dtype.dtype.itemsize:
        itemsize = raw_dtype.dtype.itemsize
        return replace(
            dump, damage=f"{nbytes:,} bytes are not whole {itemsize}-byte {raw_dtype} values."
        )
    return dump


def _decode_text(dump: Dump, raw_dtype: RawDtype | None, reference: Array | None) -> Dump:
    if raw_dtype is not None and raw_dtype.dtype.name == "bfloat16":
        return dump.with_values(widen_to_native(dump.values.astype(raw_dtype.dtype)))
    if raw_dtype is not None:
        return dump.with_values(convert(dump.values, raw_dtype.dtype))
    if reference is not None and reference.dtype == np.float32 and dump.values.dtype.kind == "f":
        # float32 prints as the shortest decimal that rounds to it, which float64 would not equal.
        with np.errstate(over="ignore"):
            return dump.with_values(dump.values.astype(np.float32), "Read the text as float32.")
    return dump


def apply_shape(dump: Dump, shape: Sequence[int]) -> Dump:
    shape, values = parse_integers("shape", shape, 1), dump.values
    if math.prod(shape) != values.size:
        problem = (
            f"The shape {shape} needs {math.prod(shape):,} values, but the data has "
            f"{values.size:,} ({values.nbytes:,} bytes of {values.dtype}). "
            "It may be padded or cut short."
        )
        raise OptionError(problem, "clear", "shape")
    if not can_reshape(dump, shape) and squeeze_shape(values.shape) != squeeze_shape(shape):
        raise OptionError(f"The data has the shape {values.shape}, not {shape}.", "clear", "shape")
    return replace(dump, values=values.reshape(shape), kind="array")


def infer_shape(dump: Dump, shape: tuple[int, ...]) -> Dump:
    """Give `shape` to a dump that has as many values, and no shape of its own."""
    values = dump.values
    if values.shape == shape or values.size != math.prod(shape) or not can_reshape(dump, shape):
        return dump
    return dump.with_values(values.reshape(shape), f"Inferred the shape {shape}.")


def can_reshape(dump: Dump, shape: tuple[int, ...]) -> bool:
    """A flat array can take any shape, and the lines of a table can stand for several axes."""
    return dump.values.ndim <= 1 or (dump.kind == "table" and len(squeeze_shape(shape)) != 2)


def squeeze_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def move_channels_last(array: Array) -> Array:
    return np.moveaxis(array, 1 if array.ndim > 3 else 0, -1) if array.ndim else array


def move_channels_first(array: Array) -> Array:
    return np.moveaxis(array, -1, 1 if array.ndim > 3 else 0) if array.ndim else array
