"""Recognize a file's format, by its signature first, and read one array from it."""

import contextlib
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import Error
from . import images, numpy_files, tensor_files, text
from .dump import Dump, DumpReaders, OptionError, check_size

HEAD_SIZE = 4096
MAX_LISTED_KEY_COUNT = 12
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".log")
RAW_SUFFIXES = (".bin", ".raw", ".dat", ".data", ".dump", ".out")
READ_ERRORS = (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class ArrayFormat:
    """A file that holds one array."""

    read: Callable[[Path], Dump]


@dataclass(frozen=True)
class CollectionFormat:
    """A file or a directory that holds arrays by key."""

    open: Callable[[Path], DumpReaders]
    keeps_order: bool  # The keys are in the order in which the arrays were written.


def _read_raw(path: Path) -> Dump:
    check_size(path.stat().st_size)
    return Dump(np.fromfile(path, np.uint8), "raw")


def _open_directory(directory: Path) -> DumpReaders:
    """A file's key is its relative path without the format's suffix."""
    entries = list(directory.glob("[!.]*"))
    if len(entries) == 1 and entries[0].is_dir():  # Such as Result_0/, which QNN creates.
        directory = entries[0]
    paths = {
        path.relative_to(directory).as_posix(): path
        for path in directory.rglob("*")
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(directory).parts)
    }
    readers: DumpReaders = {}
    for name, path in sorted(paths.items()):
        known_suffixes = (*SUFFIX_FORMATS, *TEXT_SUFFIXES, *RAW_SUFFIXES)
        has_suffix = path.suffix.lower() in known_suffixes or images.has_image_suffix(path)
        key = name.removesuffix(path.suffix) if has_suffix else name
        readers[name if key in readers else key] = partial(read_dump, path)
    return readers


RAW = ArrayFormat(_read_raw)
TEXT = ArrayFormat(text.read_text)
IMAGE = ArrayFormat(images.read_image)
NPY = ArrayFormat(numpy_files.read_npy)
ONNX_TENSOR = ArrayFormat(tensor_files.read_onnx_tensor)
NPZ = CollectionFormat(numpy_files.open_npz, keeps_order=True)
SAFETENSORS = CollectionFormat(tensor_files.open_safetensors, keeps_order=False)
POLYGRAPHY = CollectionFormat(tensor_files.open_polygraphy, keeps_order=True)
DIRECTORY = CollectionFormat(_open_directory, keeps_order=False)

Format = ArrayFormat | CollectionFormat
SUFFIX_FORMATS: dict[str, Format] = {
    ".npy": NPY,
    ".npz": NPZ,
    ".safetensors": SAFETENSORS,
    ".pb": ONNX_TENSOR,
}
SIGNATURE_FORMATS: dict[bytes, Format] = {
    rb"\x93NUMPY": NPY,
    rb"PK\x03\x04": NPZ,
    rb'.{4}\x00{4}\{\s*["}]': SAFETENSORS,
    rb'\s*\{\s*"lst"': POLYGRAPHY,
    # The fields dims and data_type, then the name or the data.
    rb'(\x08[\x80-\xff]{0,4}[\x01-\x7f])+\x10[\x01-\x1a]["*:BJRZ]': ONNX_TENSOR,
}
UNSUPPORTED_SIGNATURES = {
    rb"\x1f\x8b\x08[\x00\x08]|\xfd7zXZ\x00|\x28\xb5\x2f\xfd": "compressed. Decompress it first",
    rb"\x89HDF\r\n|MATLAB \d": "an HDF5 or MATLAB file. Save the array with np.save",
    rb"\x80[\x04\x05]\x95.{4}\x00{4}|\x80\x02\x8a\x0a": "a pickle. Save the array with np.save",
    rb".{4}TFL3|GGUF": "a model, not an array",
    rb"\xff\xfe([\t-~]\x00){4}|\xfe\xff(\x00[\t-~]){4}": "UTF-16 text. Save it as UTF-8",
}


def detect_format(path: Path) -> Format:
    if path.is_dir():
        return DIRECTORY
    if not path.is_file():
        raise Error(
            f"{path} is not a regular file."
            if path.exists()
            else f"There is no file {path.absolute()}."
        )
    with path.open("rb") as file:
        head = file.read(HEAD_SIZE)
    if not head:
        raise Error("The file is empty.")
    for signature, file_format in SIGNATURE_FORMATS.items():
        if re.match(signature, head, re.DOTALL):
            return file_format
    for signature, description in UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            raise Error(f"It is {description}.")
    if images.is_image(path):
        return IMAGE
    suffix = path.suffix.lower()
    has_control_bytes = re.search(rb"[\x00-\x08\x0e-\x1f]", head)
    if not has_control_bytes and (suffix in TEXT_SUFFIXES or text.is_numeric_text(head)):
        return TEXT
    if suffix in (".onnx", ".tflite"):
        raise Error("It is a model, not an array.")
    return SUFFIX_FORMATS.get(suffix, IMAGE if images.has_image_suffix(path) else RAW)


@contextlib.contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Turn what a reader raises into an Error that names the file."""
    try:
        yield
    except OptionError:
        raise
    except READ_ERRORS as error:
        raise Error(f"Cannot load {path.name}: {error}") from error


def list_keys(path: Path) -> list[str]:
    """Return the keys of the arrays at `path`, or none if its format has no keys."""
    with translate_read_errors(path):
        file_format = detect_format(path)
        return list(file_format.open(path)) if isinstance(file_format, CollectionFormat) else []


def read_dump(path: Path, key: str | None = None) -> Dump:
    """Read the array at `path`, or the one that `key` selects there."""
    with translate_read_errors(path):
        file_format = detect_format(path)
        if isinstance(file_format, ArrayFormat):
            return file_format.read(path)
        readers = file_format.open(path)
        return readers[_select_key(list(readers), key)]()


def _select_key(keys: list[str], key: str | None) -> str:
    if not keys:
        raise Error("It holds no arrays.")
    matches = keys if key is None else [each for each in keys if each.lower() == str(key).lower()]
    if key is not None and key in keys:
        return key
    if len(matches) == 1:
        return matches[0]
    listed = ", ".join(keys[:MAX_LISTED_KEY_COUNT]) + (", …" if keys[MAX_LISTED_KEY_COUNT:] else "")
    missing = "" if key is None else f"There is no array {key!r}. "
    raise OptionError(f"{missing}It holds {len(keys)} arrays: {listed}.", "set", "key")
