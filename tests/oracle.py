"""Each engine's layout as NumPy pads and transposes, sharing no code with tensorlab."""

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

DTYPES = ["float32", "float16", "int32", "int16", "int8", "uint32", "uint16", "uint8", "bool"]
WIDE_DTYPES = ["float64", "int64", "uint64"]
TFLITE = ["buffer", "image_buffer", "texture_2d", "texture_3d", "texture_array"]

# Name: the axis that is cut, its lanes, and the order in memory, with p for the lane.
ORDERS = {
    "buffer": ("c", 4, "dchwbp"),
    "image_buffer": ("c", 4, "dchwbp"),
    "texture_2d": ("c", 4, "hcwbdp"),
    "texture_3d": ("c", 4, "dchwbp"),
    "texture_array": ("c", 4, "dchwbp"),
    "single_texture_2d": ("c", 1, "hwbdcp"),
    "nhwc": ("c", 1, "dbhwcp"),
    "nchw": ("c", 1, "dbchwp"),
    "mnn_buffer": ("c", 4, "dcbhwp"),
    "nchw4": ("c", 4, "dbchwp"),
    "mnn_image": ("c", 4, "dbhcwp"),
    "ncnn_pack4": ("c", 4, "dbchwp"),
    "ncnn_planar": ("c", 1, "dbchwp"),
    "executorch_channels": ("c", 4, "dbchwp"),
    "executorch_width": ("w", 4, "dbchwp"),
    "executorch_height": ("h", 4, "dbchwp"),
    "mps_image": ("c", 4, "dbchwp"),
    "onednn_8c": ("c", 8, "dbchwp"),
    "onednn_16c": ("c", 16, "dbchwp"),
    "tensorrt_hwc8": ("c", 8, "dbhwcp"),
    "ncnn_pack8": ("c", 8, "dbchwp"),
    "ncnn_pack16": ("c", 16, "dbchwp"),
    "mnn_buffer8": ("c", 8, "dcbhwp"),
    "mnn_buffer16": ("c", 16, "dcbhwp"),
    "pitched_texture_2d": ("c", 4, "hcwbdp"),
}
# Name: the number of leading axes in that order that form a row, and the row's alignment in bytes.
ALIGNMENTS = {name: (3, 16) for name in ORDERS if name.startswith("ncnn")}
ALIGNMENTS["pitched_texture_2d"] = (2, 64)


def ceil_div(dividend, divisor):
    return (dividend + divisor - 1) // divisor


def address_onednn(k):
    def address(o, p, i, O, P, I):
        offset = (((o // k) * ceil_div(I, k) + i // k) * P + p) * k * k + i % k * k + o % k
        return offset, ceil_div(O, k) * ceil_div(I, k) * P * k * k

    return address


def address_litert(inner):
    def address(o, p, i, O, P, I):
        block = (o // 4 * P + p) * ceil_div(I, 4) + i // 4
        return block * 16 + inner(o % 4, i % 4), ceil_div(O, 4) * P * ceil_div(I, 4) * 16

    return address


def address_mnn_filter(o, p, i, O, P, I):
    width, height = 4 * ceil_div(I, 4), ceil_div(O, 4) * P
    return ((o // 4 * P + p) * width + i) * 4 + o % 4, width * height * 4


# The engines' published formulas: (o, p = h*W + w, i, O, P = H*W, I) to (offset, value count).
WEIGHT_ADDRESSES = {
    "ohwi": lambda o, p, i, O, P, I: ((o * P + p) * I + i, O * P * I),
    "oihw": lambda o, p, i, O, P, I: ((o * I + i) * P + p, O * P * I),
    "hwio": lambda o, p, i, O, P, I: ((p * I + i) * O + o, O * P * I),
    "litert_i4o4": address_litert(lambda o, i: i * 4 + o),
    "litert_o4i4": address_litert(lambda o, i: o * 4 + i),
    "litert_depthwise": lambda o, p, i, O, P, I: (
        (i // 4 * P + p) * 4 + i % 4,
        ceil_div(I, 4) * P * 4,
    ),
    "mnn_filter_image": address_mnn_filter,
    "onednn_oihw4i4o": address_onednn(4),
    "onednn_oihw8i8o": address_onednn(8),
}


def pack_weights(ohwi, storage):
    values = ohwi.reshape(ohwi.shape[0], -1, ohwi.shape[-1])
    offsets, count = WEIGHT_ADDRESSES[storage](*np.indices(values.shape), *values.shape)
    raw = np.zeros(count, "uint8" if ohwi.dtype == bool else ohwi.dtype)
    raw[offsets] = values
    return raw


def five_axes(array, layout=None):
    layout = layout or ["C", "WC", "HWC", "BHWC", "BHWDC"][array.ndim - 1]
    layout = layout.replace("N", "B").replace("O", "B").replace("I", "C")
    layout += "".join(axis for axis in "BHWDC" if axis not in layout)
    array = array.reshape(array.shape + (1,) * (5 - array.ndim))
    return array.transpose([layout.index(axis) for axis in "BHWDC"])


def ringed(array, padding, layout=None, **how):
    top, right, bottom, left = padding
    return np.pad(
        five_axes(array, layout), [(0, 0), (top, bottom), (left, right), (0, 0), (0, 0)], **how
    )


def packed(array, storage, layout=None, padding=(0, 0, 0, 0)):
    a = ringed(array.astype("uint8") if array.dtype == bool else array, padding, layout)
    if storage in WEIGHT_ADDRESSES:
        if layout is None and array.ndim == 2:
            a = ringed(array, padding, "OI")
        return pack_weights(a.transpose(0, 3, 1, 2, 4), storage)
    cut, lanes, order = ORDERS[storage]
    batch_count = len(a)
    axis = "bhwdc".index(cut)
    a = np.pad(a, [(0, -a.shape[n] % lanes if n == axis else 0) for n in range(5)])
    a = a.reshape(*a.shape[:axis], -1, lanes, *a.shape[axis + 1 :])
    names = "bhwdc".replace(cut, cut + "p")
    a = a.transpose([names.index(letter) for letter in order])
    if storage in ALIGNMENTS:
        row_rank, byte_count = ALIGNMENTS[storage]
        a = a.reshape(np.prod(a.shape[:row_rank]), -1)
        a = np.pad(a, [(0, 0), (0, -a.shape[1] % (byte_count // a.itemsize))])
    if storage.startswith("ncnn") and batch_count > 1:
        a = a.reshape(batch_count, -1)
        a = np.pad(a, [(0, 0), (0, -a.shape[1] % (4096 // a.itemsize))])
    return a.reshape(-1)


def random_bits(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype) == bool:
        return rng.random(shape) < 0.5
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return rng.integers(0, 256, size, dtype="uint8").view(dtype).reshape(shape)


def same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


@st.composite
def tensors(draw, *storages):
    """A shape and a layout, in any axis order, that all of `storages` can hold on any device."""
    has_depth = all(name in [*TFLITE, "single_texture_2d", "litert_i4o4"] for name in storages)
    axes = draw(st.permutations("BHWDC" if has_depth else "BHWC"))
    axes = axes[: draw(st.integers(1, len(axes)))]
    if draw(st.booleans()):
        axes = ["C", "WC", "HWC", "BHWC", "BHWDC"][len(axes) - 1]
    sizes = {axis: draw(st.integers(1, 19 if axis == "C" else 7)) for axis in axes}
    if "B" in sizes and "litert_depthwise" in storages:
        sizes["B"] = 1
    if "single_texture_2d" in storages:
        sizes["C"] = draw(st.sampled_from([1, 4]))
    for name in storages:
        if name.startswith("ncnn_pack"):
            sizes["C"] = ceil_div(sizes.get("C", 1), ORDERS[name][1]) * ORDERS[name][1]
    assume("single_texture_2d" not in storages or sizes["C"] <= 4)
    return tuple(sizes.values()), "".join(sizes)


storages = st.sampled_from([*ORDERS, *WEIGHT_ADDRESSES])
dtypes = st.sampled_from(DTYPES)
paddings = st.just((0, 0, 0, 0)) | st.tuples(*[st.integers(0, 3)] * 4)
