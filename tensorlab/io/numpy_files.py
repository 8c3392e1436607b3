"""Read .npy and .npz files, and as much as remains of one that was cut short."""

import io
import math
import mmap
import re
import struct
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from ..errors import Error
from .dump import MAX_ARRAY_BYTES, Dump, DumpReaders, check_size

# The signature, the compression method, and the lengths of the name and of the extra field.
ZIP_MEMBER_HEADER = struct.Struct("<4s4xH16xHH")
READ_SIZE = 1 << 24


def read_npy(path: Path) -> Dump:
    with path.open("rb") as file:
        return read_npy_stream(file)


def read_npy_stream(file: IO[bytes]) -> Dump:
    try:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, is_fortran, dtype = np.lib.format.read_array_header_2_0(file)
    except ValueError as error:
        raise Error(f"Its .npy header is damaged or cut short: {error}") from error
    if dtype.hasobject:
        raise Error("It holds pickled objects, which could run code (allow_pickle is off).")
    if dtype.kind == "V" and dtype.itemsize == 2 and not dtype.names:
        import ml_dtypes

        dtype = np.dtype(ml_dtypes.bfloat16)  # np.save cannot name it.
    count = math.prod(shape)
    check_size(count * dtype.itemsize)
    data = bytearray()
    while chunk := file.read(min(READ_SIZE, count * dtype.itemsize - len(data))):
        data += chunk
    values = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
    if values.size == count:
        return Dump(values.reshape(shape, order="F" if is_fortran else "C"))
    damage = (
        f"It is cut short: the shape {shape} has {count:,} elements, "
        f"but only {values.size:,} elements remain."
    )
    if is_fortran:
        raise Error(damage)
    return Dump(values, damage=damage)


def open_npz(path: Path) -> DumpReaders:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    else:
        names = list(_find_members(path))
    keys = [name.removesuffix(".npy") for name in names if name.endswith(".npy")]
    if not keys:
        raise Error(
            "It is a zip archive with no .npy file in it. Save a PyTorch tensor with "
            "np.save or safetensors, and a spreadsheet as CSV."
        )
    return {key: partial(_read_member, path, key) for key in keys}


def _read_member(path: Path, key: str) -> Dump:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as member:
            return read_npy_stream(member)
    with path.open("rb") as file:
        file.seek(_find_members(path)[f"{key}.npy"])
        _, method, name_size, extra_size = ZIP_MEMBER_HEADER.unpack(
            file.read(ZIP_MEMBER_HEADER.size)
        )
        file.seek(name_size + extra_size, io.SEEK_CUR)
        if method == zipfile.ZIP_STORED:
            dump = read_npy_stream(file)
        else:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(), MAX_ARRAY_BYTES)
            dump = read_npy_stream(io.BytesIO(data))
    return replace(dump, damage=dump.damage or "It is cut short: the zip directory is missing.")


def _find_members(path: Path) -> dict[str, int]:
    """Return each member's offset in an archive whose directory, at its end, is lost."""
    check_size(path.stat().st_size, subject="a damaged archive")
    offsets = {}
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start in [match.start() for match in re.finditer(rb"(?s)PK\x03\x04.{26}", data)]:
            _, _, name_size, _ = ZIP_MEMBER_HEADER.unpack_from(data, start)
            name_start = start + ZIP_MEMBER_HEADER.size
            name = data[name_start : name_start + name_size]
            offsets[name.decode(errors="replace")] = start
    return offsets
