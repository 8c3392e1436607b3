"""The storages of real engines. Each is one row, from which every address is derived."""

from ..errors import Error, parse_choice
from .axes import AXES
from .storage import Storage

TFLITE = "TensorFlow Lite"


def _describe_ncnn(name: str, lanes: int) -> Storage:
    """ncnn aligns each plane and each batch, and packs only channel counts that fill its lanes."""
    plane_axis = "C" if lanes == 1 else "S"
    order, align = f"B{plane_axis}HW", (plane_axis, 16)
    return Storage(
        name, "buffer", order, lanes, "C", align, exact=True, engine="ncnn", batch_align=4096
    )


BUILTIN_STORAGES = (
    Storage("buffer", "buffer", "DSHWB", engine=TFLITE),
    Storage("image_buffer", "image_buffer", "DSHWB", engine=TFLITE),
    Storage("texture_2d", "image_2d", "HS WBD", engine=TFLITE),
    Storage("texture_3d", "image_3d", "DS H WB", engine=TFLITE),
    Storage("texture_array", "image_array", "DS H WB", engine=TFLITE),
    Storage("single_texture_2d", "image_2d", "HS WBD", lanes=None, engine=TFLITE),
    Storage("nhwc", "buffer", "BHWC", lanes=1, engine="NumPy, TensorFlow"),
    Storage("nchw", "buffer", "BCHW", lanes=1, engine="PyTorch, TensorRT (kLINEAR)"),
    Storage("mnn_buffer", "buffer", "SBHW", engine="MNN (NC4HW4)"),
    Storage("nchw4", "buffer", "BSHW", engine="PHWC4, TVM (NCHW4c), TensorRT (kCHW4, int8)"),
    Storage("mnn_image", "image_2d", "BH SW", engine="MNN, Paddle-Lite"),
    _describe_ncnn("ncnn_pack4", lanes=4),
    _describe_ncnn("ncnn_planar", lanes=1),
    Storage("executorch_channels", "image_3d", "BS H W", engine="ExecuTorch"),
    Storage("executorch_width", "image_3d", "BC H S", cut="W", engine="ExecuTorch"),
    Storage("executorch_height", "image_3d", "BC S W", cut="H", engine="ExecuTorch"),
    Storage("mps_image", "image_array", "BS H W", engine="Apple MPS"),
    Storage("onednn_8c", "buffer", "BSHW", lanes=8, engine="oneDNN"),
    Storage("onednn_16c", "buffer", "BSHW", lanes=16, engine="oneDNN"),
    Storage("tensorrt_hwc8", "buffer", "BHWS", lanes=8, engine="TensorRT (kHWC8, 16-bit floats)"),
    _describe_ncnn("ncnn_pack8", lanes=8),
    _describe_ncnn("ncnn_pack16", lanes=16),
    Storage("mnn_buffer8", "buffer", "SBHW", lanes=8, engine="MNN (AVX2, ARM half)"),
    Storage("mnn_buffer16", "buffer", "SBHW", lanes=16, engine="MNN (AVX-512)"),
    Storage("pitched_texture_2d", "buffer", "HSWBD", align=("S", 64), engine="LiteRT on Adreno"),
    # Convolution weights, with O output channels and I input channels.
    Storage("ohwi", "buffer", "OHWI", lanes=1, engine=".tflite files"),
    Storage("oihw", "buffer", "OIHW", lanes=1, engine="ONNX, PyTorch"),
    Storage("hwio", "buffer", "HWIO", lanes=1, engine="TensorFlow"),
    Storage("litert_i4o4", "buffer", "ODHWI", cut=("I", "O"), engine="LiteRT"),
    Storage("litert_o4i4", "buffer", "ODHWI", cut=("O", "I"), engine="LiteRT"),
    Storage("litert_depthwise", "buffer", "SHW", cut="I", engine="LiteRT"),
    Storage("mnn_filter_image", "image_2d", "OHW I", cut=("I", "O"), engine="MNN"),
    Storage("onednn_oihw4i4o", "buffer", "OIHW", cut=("I", "O"), engine="oneDNN"),
    Storage("onednn_oihw8i8o", "buffer", "OIHW", lanes=8, cut=("I", "O"), engine="oneDNN"),
)
STORAGES = {storage.name: storage for storage in BUILTIN_STORAGES}
TFLITE_STORAGES = tuple(storage.name for storage in BUILTIN_STORAGES if storage.engine == TFLITE)

# How NumPy holds an array. A descriptor replaces this order with that of its own layout.
PLAIN = Storage("plain", "buffer", AXES, lanes=1)


def get_storage(storage: str | Storage) -> Storage:
    """Return `storage` itself, or the catalog's row with that name."""
    if isinstance(storage, Storage):
        return storage
    return STORAGES.get(str(storage)) or STORAGES[parse_choice("storage", storage, STORAGES)]


def define_storage(storage: Storage) -> str:
    """Add a row to the catalog and return its name, which every function then accepts.

    >>> name = tl.define_storage(tl.Storage("chw32", "buffer", "BSHW", lanes=32))
    >>> tl.TensorDescriptor((2, 2, 40), "int8", name).nbytes
    256
    >>> del tl.STORAGES[name]
    """
    if not isinstance(storage, Storage):
        raise Error(f"`storage` must be a tl.Storage(name, memory, order); got {storage!r}.")
    if any(builtin.name == storage.name.lower() for builtin in BUILTIN_STORAGES):
        raise Error(f"{storage.name!r} is a built-in storage. Choose another `name`.")
    STORAGES[storage.name] = storage
    return storage.name
