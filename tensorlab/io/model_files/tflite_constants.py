"""Decode the dtypes, quantization and constant data of .tflite tensors."""

import math
from typing import Any

import ml_dtypes
import numpy as np
import tflite

from ...errors import Error
from ...layout.axes import Shape
from ...layout.dtypes import Array, DType
from .graph import Quantization

DTYPES_BY_CODE = {
    getattr(tflite.TensorType, name.upper()): np.dtype(name)
    for name in (
        *("float16", "float32", "float64", "complex64", "complex128", "bool"),
        *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    )
} | {
    tflite.TensorType.BFLOAT16: np.dtype(ml_dtypes.bfloat16),
    tflite.TensorType.INT4: np.dtype("int8"),
}
INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}


def read_vector(vector: Array | int) -> Array:
    """The schema classes return 0 for a vector that is absent."""
    return np.zeros(0, np.int32) if isinstance(vector, int) else vector


def read_integers(vector: Array | int) -> Shape:
    return tuple(read_vector(vector).tolist())


def read_dtype(tensor: Any) -> DType:
    """Strings, resources and variants have no numeric dtype."""
    return DTYPES_BY_CODE.get(tensor.Type(), np.dtype(object))


def read_quantization(tensor: Any) -> Quantization | None:
    parameters = tensor.Quantization()
    if not parameters or not parameters.ScaleLength() or read_dtype(tensor).kind not in "iu":
        return None
    zero_point = read_vector(parameters.ZeroPointAsNumpy())
    if not zero_point.size:
        zero_point = np.zeros(1, np.int64)
    return Quantization(parameters.ScaleAsNumpy(), zero_point, parameters.QuantizedDimension())


def read_buffer(model: Any, tensor: Any, file_bytes: bytes) -> Array:
    """Return the tensor's bytes, which are empty unless it is a constant."""
    if not tensor.Buffer() < model.BuffersLength():
        raise Error(f"The buffer index {tensor.Buffer()} is out of range.")
    buffer = model.Buffers(tensor.Buffer())
    if buffer.Offset() > 1:  # The data follows the FlatBuffer in the same file.
        return np.frombuffer(file_bytes, np.uint8, buffer.Size(), buffer.Offset())
    return read_vector(buffer.DataAsNumpy())


def decode_values(tensor: Any, data: Array, shape: Shape) -> Array:
    if tensor.Type() == tflite.TensorType.INT4:
        nibbles = np.stack([data << 4, data], axis=1).view(np.int8) >> 4
        values = nibbles.reshape(-1)[: math.prod(shape)]
    else:
        values = data.view(read_dtype(tensor))
    if sparsity := tensor.Sparsity():
        return densify_values(values, sparsity, shape)
    return values.reshape(shape)


def densify_values(values: Array, sparsity: Any, shape: Shape) -> Array:
    """Expand a tensor whose levels are each dense or in compressed sparse row form."""
    order = read_integers(sparsity.TraversalOrderAsNumpy())
    blocked_axes = read_integers(sparsity.BlockMapAsNumpy())
    level_indices: list[Array] = []  # For each level so far, the index of every stored entry.
    entry_count = 1
    for level in range(len(order)):
        metadata = sparsity.DimMetadata(level)
        if metadata.Format() == tflite.DimensionType.DENSE:
            if entry_count * metadata.DenseSize() > math.prod(shape):
                raise Error(f"A sparse tensor has more entries than its shape {shape}.")
            child_counts = np.full(entry_count, metadata.DenseSize())
            indices = np.tile(np.arange(metadata.DenseSize()), entry_count)
        else:
            segments = read_index_vector(metadata.ArraySegmentsType(), metadata.ArraySegments())
            indices = read_index_vector(metadata.ArrayIndicesType(), metadata.ArrayIndices())
            child_counts = np.diff(segments)
            if child_counts.sum() != len(indices):
                raise Error("The segments of a sparse tensor do not match its indices.")
        level_indices = [*(np.repeat(parent, child_counts) for parent in level_indices), indices]
        entry_count = len(indices)
    index = [level_indices[order.index(axis)] for axis in range(len(shape))]
    for number, axis in enumerate(blocked_axes):
        level = order.index(len(shape) + number)
        index[axis] = index[axis] * sparsity.DimMetadata(level).DenseSize() + level_indices[level]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(index)] = values
    return dense


def read_index_vector(vector_type: int, table: Any) -> Array:
    vector = INDEX_VECTORS[vector_type]()
    vector.Init(table.Bytes, table.Pos)
    return read_vector(vector.ValuesAsNumpy()).astype(np.int64)
