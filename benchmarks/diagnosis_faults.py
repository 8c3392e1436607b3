"""Faults with random parameters, written in NumPy and Pillow. None of this uses tensorlab.

Each `create_*` function takes a generator and a BHWC array like the ones that it will get, and
returns a `Fault`, or None if the fault does not suit that array.
"""

from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from diagnosis_data import MEAN, STD

import oracle  # isort: skip (diagnosis_data puts it on the path)

STORAGES = [name for name in oracle.ORDERS if name not in ("nhwc", "nchw", "single_texture_2d")]
YCBCR = np.float32([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]])


@dataclass(frozen=True)
class Fault:
    kind: str
    apply: Callable
    # What the fault does to an array of element numbers, in which 0 marks a lost element.
    move: Callable = lambda numbers: numbers
    must_be_named: bool = False  # It overwrites values, so a repair cannot show that it was found.
    error: float = 0  # The relative rounding error that it adds.


def create_move(kind, function):
    return Fault(kind, function, function)


def create_loss(kind, index, compute_values):
    def assign(array, values):
        array = array.copy()
        array[index] = values
        return array

    return Fault(kind, lambda x: assign(x, compute_values(x[index])), lambda x: assign(x, 0), True)


# Value maps.


def create_affine(generator, array):
    channel_count, deviation = array.shape[-1], array.std()
    form = generator.choice(["tensor", "quantized", "channels", "bias"])
    if form == "quantized" and array.dtype.kind == "f":
        scale = np.ptp(array) / 250
        zero_point = np.rint(-125 - array.min() / scale)

        def quantize(x):
            return np.rint(x / scale + zero_point).clip(-128, 127).astype(np.int8)

        return Fault("affine", quantize, error=scale / deviation)
    if form == "channels":
        scale, offset = 1 / STD, -MEAN / STD
        if channel_count != 3:
            scale, offset = (
                generator.uniform(0.5, 2, channel_count),
                generator.normal(0, deviation, channel_count),
            )
    elif form == "bias":
        scale, offset = 1, generator.normal(0, deviation, channel_count)
    else:
        scale, offset = [
            (255, 0),
            (1 / 255, 0),
            (2, -1),
            (0.5, 0.5),
            (1 / 127.5, -1),
            (generator.uniform(1.2, 9), 0),
        ][generator.integers(6)]
    return Fault("affine", lambda x: (x * np.float64(scale) + offset).astype(np.float32))


def create_channel_mix(generator, array):
    if array.shape[-1] != 3:
        return None
    if generator.random() < 0.3:
        return Fault("channel_mix", lambda x: (x @ YCBCR[:1].T).repeat(3, -1), np.zeros_like, True)
    matrix = (
        YCBCR
        if generator.random() < 0.6
        else np.float32(np.eye(3) + generator.normal(0, 0.2, (3, 3)))
    )
    offset = np.float32([0, 0.5, 0.5]) * np.ptp(array)
    return Fault("channel_mix", lambda x: x @ matrix.T + offset)


def create_extra_activation(generator, array):
    if array.dtype.kind != "f":
        return None
    if array.min() < 0 and np.mean(array < 0) < 0.8 and generator.random() < 0.6:
        return Fault("activation", lambda x: np.maximum(x, 0), np.zeros_like, True)
    if np.abs(array).max() < 6:
        return Fault("activation", lambda x: 1 / (1 + np.exp(-x)))
    return None


# Index maps on the tensor.


def create_channel_order(generator, array):
    count = array.shape[-1]
    order = np.arange(count)[::-1] if generator.random() < 0.5 else generator.permutation(count)
    if (order == np.arange(count)).all():
        return None
    return create_move("channel_order", lambda x: x[..., order])


def create_flip(generator, array):
    axis = generator.integers(1, 3)
    return create_move("flip", lambda x: np.flip(x, axis))


def create_rotation(generator, array):
    turns = generator.integers(1, 4)
    return create_move("rotation", lambda x: np.rot90(x, turns, (1, 2)))


def create_shift(generator, array):
    axis, mode = generator.integers(1, 3), generator.choice(["constant", "edge", "wrap"])
    size = array.shape[axis]
    by = generator.choice([1, 1, 2, generator.integers(1, size // 3 + 1)]) * generator.choice(
        [-1, 1]
    )
    widths = [(abs(by), abs(by)) if each == axis else (0, 0) for each in range(4)]
    return create_move(
        "shift", lambda x: np.pad(x, widths, mode).take(np.arange(size) + abs(by) - by, axis)
    )


# Overwritten values.


def create_unwritten(generator, array):
    axis = generator.integers(1, 4)
    start = max(int(array.shape[axis] * generator.uniform(0.4, 0.9)), 1)
    value = generator.choice([0, 0, 99])
    return create_loss("unwritten", (slice(None),) * axis + (slice(start, None),), lambda _: value)


def create_batch(generator, array):
    if len(array) < 2:
        return None
    if generator.random() < 0.5:
        return create_loss("batch", np.s_[1:], lambda _: 0)
    return Fault(
        "batch",
        lambda x: x[[0] * len(x)],
        lambda x: x * (np.arange(len(x)) == 0)[:, None, None, None],
        True,
    )


def create_lane_broadcast(generator, array):
    lanes = np.arange(array.shape[-1]) % 4
    return create_loss("lane_broadcast", (..., lanes > 0), lambda _: lanes[lanes > 0] == 3)


def choose_box(generator, array):
    starts = [generator.integers(size // 2) for size in array.shape[1:3]]
    return (
        slice(None),
        *(
            slice(start, start + generator.integers(2, size // 2 + 1))
            for start, size in zip(starts, array.shape[1:3], strict=True)
        ),
    )


def create_region(generator, array):
    seed, low, high = generator.integers(2**31), array.min(), array.max()
    index = choose_box(generator, array)
    if array.shape[-1] > 4 and generator.random() < 0.4:
        index = (..., generator.choice(array.shape[-1] - 1, 2, replace=False))
    return create_loss(
        "region", index, lambda x: np.random.default_rng(seed).uniform(low, high, x.shape)
    )


def create_non_finite(generator, array):
    value = generator.choice([np.nan, np.inf])
    if array.dtype.kind != "f":
        return None
    return create_loss("non_finite", choose_box(generator, array), lambda _: value)


# Memory maps. `order` turns BHWC into the order of the reference, which a plain dump has.


def create_layout(generator, array, order):
    storage = generator.choice(STORAGES)
    if storage.startswith("ncnn") and (len(array) > 1 or array.shape[-1] % 4):
        return None
    dump = oracle.packed(array, storage)
    if np.array_equal(dump, array.transpose(order).ravel(), equal_nan=True):
        return None
    itemsize = array.itemsize

    def move(numbers):  # Alignment depends on the item size, so pack one byte at a time.
        parts = [
            oracle.packed((numbers >> shift & 255).astype(f"u{itemsize}"), storage)
            for shift in (0, 8, 16)
        ]
        return sum(part.astype(np.int64) << 8 * position for position, part in enumerate(parts))

    return Fault("layout", lambda x: oracle.packed(x, storage), move)


def create_axis_order(generator, array, order):
    others = [
        each for each in [(0, 1, 2, 3), (0, 3, 1, 2), (0, 2, 1, 3), (0, 3, 2, 1)] if each != order
    ]
    other = others[generator.choice(3, p=[0.6, 0.2, 0.2])]
    return create_move("axis_order", lambda x: x.transpose(other))


def create_stride(generator, array, order):
    shape = array.transpose(order).shape
    row_length = int(np.prod(shape[generator.integers(2, 4) if order[-1] == 2 else 2 :]))
    gap = generator.choice([-row_length % 64 or 64, generator.integers(1, row_length // 2 + 2)])
    count = array.size if generator.random() < 0.5 else None

    def pad_rows(x):
        return np.pad(x.transpose(order).reshape(-1, row_length), [(0, 0), (0, gap)]).ravel()[
            :count
        ]

    return create_move("stride", pad_rows)


def create_plain_dump(generator, array, order):
    return create_move("", lambda x: x.transpose(order))


def create_extra_channel(generator, array, order):
    if array.shape[-1] != 3:
        return None
    alpha = (
        generator.uniform(array.min(), np.nanmax(array[np.isfinite(array)]), (*array.shape[:3], 1))
        if np.isfinite(array.min())
        else 1
    )
    alpha = np.broadcast_to(alpha, (*array.shape[:3], 1))

    def append(x, values):
        return np.concatenate([x, values.astype(x.dtype)], -1).transpose(order)

    return Fault("size", lambda x: append(x, alpha), lambda x: append(x, 0 * alpha))


# Faults of flat memory.


def create_offset(generator, array):
    count = int(
        generator.choice([generator.integers(1, 17), generator.integers(17, array.size // 8 + 18)])
    )
    widths, kept = [
        ((count, 0), slice(None)),  # A header.
        ((count, 0), slice(array.size)),
        ((0, count), slice(count, None)),
    ][generator.integers(3)]
    return create_move("offset", lambda x: np.pad(x.ravel(), widths)[kept])


def create_size(generator, array):
    count = int(array.size * generator.choice([generator.uniform(0.5, 0.95), 1.5, 4]))
    return create_move("size", lambda x: np.pad(x.ravel(), (0, max(count - x.size, 0)))[:count])


def create_reinterpret(generator, array):
    if array.dtype != np.float32:
        return None
    form = generator.choice(["byteswap", "half", "bfloat16", "bytes", "as half"])
    if form == "half":
        return Fault(
            "reinterpret",
            lambda x: np.pad(x.astype("f2").ravel(), (0, x.size)).view("f4"),
            error=1e-3,
        )
    if form == "bfloat16":
        return Fault("reinterpret", lambda x: x.astype(ml_dtypes.bfloat16).view("f2"), error=8e-3)
    if form == "byteswap":
        return Fault("reinterpret", lambda x: x.byteswap())
    return Fault("reinterpret", lambda x: x.ravel().view("u1" if form == "bytes" else "f2"))


def create_sign(generator, array):
    if array.dtype != np.uint8 or np.mean(array > 127) < 0.02:
        return None
    return Fault("sign", lambda x: x.astype(np.int8))


# In the order in which they happen. A chain has at most one fault of each stage.
STAGES = {
    "values": [create_affine, create_affine, create_channel_mix, create_extra_activation],
    "channels": [create_channel_order],
    "geometry": [create_flip, create_rotation, create_shift],
    "loss": [
        create_unwritten,
        create_batch,
        create_lane_broadcast,
        create_region,
        create_non_finite,
    ],
    "memory": [
        create_layout,
        create_layout,
        create_axis_order,
        create_stride,
        create_stride,
        create_extra_channel,
    ],
    "extent": [create_offset, create_size],
    "bytes": [create_reinterpret, create_sign],
}
