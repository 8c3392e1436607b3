"""How a descriptor becomes an OpenCL image, on the host and in OpenCL C."""

from typing import NamedTuple

import pyopencl as cl

from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import DType


class ImageKind(NamedTuple):
    object_type: cl.mem_object_type
    c_type: str
    coordinate: str  # Formats x, y and z as the argument of read_image and write_image.


IMAGE_KINDS = {
    "image_buffer": ImageKind(cl.mem_object_type.IMAGE1D_BUFFER, "image1d_buffer_t", "(int)({})"),
    "image_2d": ImageKind(cl.mem_object_type.IMAGE2D, "image2d_t", "(int2)({}, {})"),
    "image_3d": ImageKind(cl.mem_object_type.IMAGE3D, "image3d_t", "(int4)({}, {}, {}, 0)"),
    "image_array": ImageKind(
        cl.mem_object_type.IMAGE2D_ARRAY, "image2d_array_t", "(int4)({}, {}, {}, 0)"
    ),
}
CHANNEL_ORDERS = {1: "R", 2: "RG", 3: "RGB", 4: "RGBA"}
TILE_WIDTH = 8  # Of a work-group on an image, which a GPU stores in square tiles.


def get_image_format(descriptor: TensorDescriptor) -> cl.ImageFormat:
    bit_count = descriptor.dtype.itemsize * 8
    if descriptor.dtype.kind == "f":
        channel_type = "FLOAT" if bit_count == 32 else "HALF_FLOAT"
    elif descriptor.dtype.kind == "i":
        channel_type = f"SIGNED_INT{bit_count}"
    else:
        channel_type = f"UNSIGNED_INT{bit_count}"
    channel_order = getattr(cl.channel_order, CHANNEL_ORDERS[descriptor.lanes])
    return cl.ImageFormat(channel_order, getattr(cl.channel_type, channel_type))


def get_image_suffix(dtype: DType) -> str:
    """Return the suffix of read_image and write_image for `dtype`."""
    return {"f": "f", "i": "i"}.get(dtype.kind, "ui")


def get_c_type(dtype: DType) -> str:
    if dtype.kind == "f":
        return {2: "half", 4: "float", 8: "double"}[dtype.itemsize]
    signed_type = {1: "char", 2: "short", 4: "int", 8: "long"}[dtype.itemsize]
    return signed_type if dtype.kind == "i" else f"u{signed_type}"


def create_image(
    context: cl.Context, descriptor: TensorDescriptor, buffer: cl.Buffer | None
) -> cl.Image:
    """Create the image for `descriptor`. A 1D image is a view of `buffer`."""
    return cl.create_image(
        context,
        cl.mem_flags.READ_WRITE,
        get_image_format(descriptor),
        shape=descriptor.extent,
        is_array=descriptor.storage_spec.memory == "image_array",
        buffer=buffer,
    )
