"""Faults written with NumPy alone, so that they share no code with `inject`."""

from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np
import oracle

import tensorlab as tl


class Case(NamedTuple):
    kinds: str  # Separated by spaces, the main one first.
    expected: np.ndarray
    add_fault: Callable
    parameters: dict | None = None


def create_normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


def create_picture(height=24, width=32):
    texture = np.random.default_rng(0).integers(-12, 13, (height, width, 3))
    return (tl.photo(height, width) + texture).clip(0, 255).astype("u1")


def assign(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def round_toward_zero(values):
    return (values.view("u4") & ~np.uint32(0x1FFF)).view("f4")


def pad_last_axis(array, count):
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, count)])


def view_zero_filled(values, dtype):
    flat = values.ravel()
    return np.concatenate([flat, np.zeros_like(flat)]).view(dtype).reshape(values.shape)


def compute_softmax(values):
    return np.exp(values) / np.exp(values).sum(-1, keepdims=True)


def compute_sigmoid(values):
    return 1 / (1 + np.exp(-values))


DISTINCT = tl.sample((2, 3, 7, 5), pattern="distinct")
RANDOM = tl.sample((2, 3, 7, 5), pattern="random")
RGB = tl.sample((1, 6, 8, 3), "uint8", "random")
ONE_CHANNEL = tl.sample((1, 4, 4, 1))
PLANES = tl.sample((5, 5, 3)).transpose(2, 0, 1)
TILED = np.tile(tl.sample((2, 2, 3)), 2)
LARGE = np.float32([1.5, 65519, 65520, -1e6])
NORMAL = create_normal(1, 12, 10, 8)
PICTURE = create_picture()
CHANNELS_FIRST = PICTURE.transpose(2, 0, 1)[None].astype("f4")
MEAN = np.float32([0.485, 0.456, 0.406]).reshape(3, 1, 1)
STD = np.float32([0.229, 0.224, 0.225]).reshape(3, 1, 1)
YCBCR = np.float32([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]])

REVERSIBLE_CASES = {
    "one channel in texels": Case(
        "layout", ONE_CHANNEL, lambda e: pad_last_axis(e, 3).ravel(), {"written": "buffer"}
    ),
    "RGB in texels": Case(
        "layout",
        tl.sample((1, 256, 256, 3), pattern="random"),
        lambda e: pad_last_axis(e, 1).ravel(),
        {"written": "buffer"},
    ),
    "mnn_image": Case(
        "layout", DISTINCT, lambda e: oracle.packed(e, "mnn_image"), {"written": "mnn_image"}
    ),
    "ncnn planes": Case(
        "stride",
        PLANES,
        lambda e: oracle.packed(e.transpose(1, 2, 0), "ncnn_planar"),
        {"stride": 28},
    ),
    "odd pitch": Case(
        "stride",
        NORMAL,
        lambda e: pad_last_axis(e.reshape(12, 80), 5003).ravel(),
        {"axis": "H", "stride": 5083},
    ),
    "channels first": Case(
        "axis_order", RGB, lambda e: e.transpose(0, 3, 1, 2).reshape(e.shape), {"order": "BCHW"}
    ),
    "H and W exchanged": Case(
        "axis_order", DISTINCT, lambda e: e.swapaxes(1, 2), {"order": "BWHC"}
    ),
    "reshaped": Case(
        "axis_order",
        DISTINCT,
        lambda e: e.reshape(2, 5, 3, 7),
        {"order": "BCHW", "how": "reshaped"},
    ),
    "rolled": Case(
        "shift", DISTINCT, lambda e: np.roll(e, -2, 2), {"axis": "W", "by": -2, "fill": "wrap"}
    ),
    "BGR": Case("channel_order", RGB, lambda e: e[..., ::-1], {"order": (2, 1, 0)}),
    "GBR": Case("channel_order", RGB, lambda e: e[..., [1, 2, 0]], {"order": (1, 2, 0)}),
    "BGRA": Case(
        "channel_order", RGB, lambda e: np.insert(e[..., ::-1], 3, 255, -1), {"alpha": 255}
    ),
    "BGR planes": Case(
        "channel_order",
        CHANNELS_FIRST,
        lambda e: e[:, ::-1],
        {"order": (2, 1, 0), "layout": "BCHW"},
    ),
    "signed bytes": Case("sign", RGB, lambda e: e.view("i1"), {"read_as": "int8"}),
    "two signed bytes": Case(
        "sign", np.uint8([1, 200]), lambda e: e.view("i1"), {"read_as": "int8"}
    ),
    "half as float": Case(
        "reinterpret",
        create_normal(1, 10, 12),
        lambda e: view_zero_filled(e.astype("f2"), "f4"),
        {"written": "float16", "read": "float32"},
    ),
    "bfloat16 as half": Case(
        "reinterpret",
        NORMAL,
        lambda e: e.astype(ml_dtypes.bfloat16).view("f2"),
        {"written": "bfloat16"},
    ),
    "float as half": Case(
        "reinterpret", NORMAL, lambda e: e.ravel().view("f2"), {"written": "float32"}
    ),
    "raw bytes": Case(
        "reinterpret", NORMAL, lambda e: e.ravel().view("u1"), {"written": "float32"}
    ),
    "big-endian": Case("reinterpret", NORMAL, lambda e: e.byteswap(), {"byteswap": True}),
    "times 255": Case("affine", NORMAL, lambda e: 255 * e, {"scale": 255, "offset": 0}),
    "not dequantized": Case(
        "affine",
        NORMAL * 0.7,
        lambda e: np.rint(e / 0.025 - 7).clip(-128, 127).astype("i1"),
        {"scale": 40, "offset": -7, "dtype": "int8"},
    ),
    "times std": Case(
        "affine",
        (CHANNELS_FIRST / 255 - MEAN) / STD,
        lambda e: ((e * STD + MEAN) * 255 - MEAN) * STD,
    ),
    "bias": Case("affine", NORMAL, lambda e: e + np.arange(8, dtype="f4") / 4, {"scale": 1}),
    "one channel 5% high": Case("affine", NORMAL, lambda e: assign(e, (..., 2), e[..., 2] * 1.05)),
    "YCbCr": Case("channel_mix", PICTURE, lambda e: e @ YCBCR.T + np.float32([0, 128, 128])),
    "sigmoid twice": Case(
        "activation",
        compute_sigmoid(NORMAL),
        compute_sigmoid,
        {"function": "sigmoid", "how": "twice"},
    ),
    "sigmoid missing": Case(
        "activation",
        compute_sigmoid(NORMAL),
        lambda e: np.log(e / (1 - e)),
        {"function": "sigmoid", "how": "missing"},
    ),
    "softmax twice": Case(
        "activation",
        compute_softmax(3 * create_normal(2, 10)),
        compute_softmax,
        {"function": "softmax", "how": "twice"},
    ),
    "softmax missing": Case(
        "activation",
        compute_softmax(create_normal(1, 1000)),
        lambda e: np.log(e) + 3,
        {"function": "softmax", "how": "missing"},
    ),
    "ReLU missing": Case(
        "activation",
        np.maximum(NORMAL, 0),
        lambda e: np.where(e > 0, e, -abs(NORMAL)),
        {"function": "relu", "how": "missing"},
    ),
    "ReLU6 missing": Case(
        "activation",
        np.clip(NORMAL * 5, 0, 6),
        lambda e: np.where(e % 6, e, e + (e - 3) * abs(NORMAL)),
        {"function": "relu6"},
    ),
    "upside down": Case("flip", PICTURE, lambda e: e[::-1], {"axis": "H"}),
    "matrix mirrored": Case("flip", create_normal(4, 6), lambda e: e[:, ::-1]),
    "quarter turn": Case("rotation", PICTURE, np.rot90, {"degrees": 90}),
    "half turn": Case("rotation", PICTURE, lambda e: e[::-1, ::-1], {"degrees": 180}),
    "enlarged": Case(
        "resampled", PICTURE, lambda e: e.repeat(2, 0).repeat(2, 1), {"shape": (48, 64, 3)}
    ),
    "header": Case(
        "offset",
        NORMAL,
        lambda e: np.concatenate([create_normal(37, seed=1), e.ravel()]),
        {"by": 37},
    ),
    "too long": Case(
        "size",
        create_normal(1, 71, 3),
        lambda e: np.pad(e.ravel(), (0, 852 - 213)),
        {"shape": (852,)},
    ),
    "unrelated alpha": Case(
        "size",
        RGB,
        lambda e: np.concatenate([e, tl.sample((1, 6, 8, 1), "uint8", "random", 5)], -1),
        {"shape": (1, 6, 8, 4)},
    ),
    "batch axis": Case("shape", PICTURE, lambda e: e[None], {"shape": (1, 24, 32, 3)}),
    "signed BGRA": Case(
        "sign channel_order", PICTURE, lambda e: np.insert(e[..., ::-1], 3, 255, -1).view("i1")
    ),
    "BGR planes in texels": Case(
        "channel_order layout",
        CHANNELS_FIRST,
        lambda e: pad_last_axis(e[:, ::-1].transpose(0, 2, 3, 1), 1).ravel(),
    ),
    "BGR from 0 to 1": Case(
        "channel_order affine", PICTURE, lambda e: e[..., ::-1] / np.float32(255)
    ),
    "mirrored, packed and scaled": Case(
        "flip layout affine", NORMAL, lambda e: oracle.packed(e[:, ::-1], "mnn_image") * 3 + 1
    ),
    "shuffled planes in half": Case(
        "reinterpret channel_order axis_order",
        NORMAL,
        lambda e: view_zero_filled(
            e[..., [3, 1, 7, 0, 2, 6, 5, 4]].transpose(0, 3, 1, 2).astype("f2"), "f4"
        ),
    ),
}

LOSSY_CASES = {
    "mnn_buffer, cut": Case(
        "layout",
        DISTINCT,
        lambda e: oracle.packed(e, "mnn_buffer")[: e.size],
        {"written": "mnn_buffer"},
    ),
    "rows, cut": Case(
        "stride",
        tl.sample((4, 5, 1)),
        lambda e: np.pad(e, [(0, 0), (0, 3), (0, 0)]).ravel()[:20],
        {"stride": 8},
    ),
    "ncnn planes, cut": Case(
        "stride",
        PLANES,
        lambda e: oracle.packed(e.transpose(1, 2, 0), "ncnn_planar")[:75],
        {"stride": 28},
    ),
    "odd pitch, cut": Case(
        "stride",
        NORMAL,
        lambda e: pad_last_axis(e.reshape(12, 80), 13).ravel()[: e.size],
        {"stride": 93, "by": "writer"},
    ),
    "reader's pitch": Case(
        "stride",
        NORMAL,
        lambda e: e.ravel()[np.arange(12)[:, None] * 77 + np.arange(80)],
        {"stride": 77, "by": "reader"},
    ),
    "shifted down": Case(
        "shift",
        DISTINCT,
        lambda e: assign(np.roll(e, 1, 1), np.s_[:, 0], 0),
        {"axis": "H", "by": 1, "fill": "zero"},
    ),
    "edge repeated": Case(
        "shift", DISTINCT, lambda e: e[:, :, [0, 0, 1, 2, 3, 4, 5]], {"fill": "edge"}
    ),
    "ramp shifted": Case(
        "shift",
        tl.sample((2, 3, 7, 5)),
        lambda e: assign(np.roll(e, 1, 2), np.s_[:, :, 0], 0),
        {"axis": "W", "by": 1},
    ),
    "starts early": Case(
        "offset", NORMAL, lambda e: np.pad(e.ravel()[101:], (0, 101)), {"by": -101}
    ),
    "cut short": Case(
        "size", create_normal(1, 24, 40, 3), lambda e: e.ravel()[:2048], {"shape": (2048,)}
    ),
    "int64 as int32": Case(
        "reinterpret",
        np.random.default_rng(0).integers(1, 30000, (1, 32)),
        lambda e: e.view("i4")[:, :32],
        {"written": "int64"},
    ),
    "one lane": Case(
        "lane_broadcast",
        np.tile(ONE_CHANNEL, 4),
        lambda e: e * [1, 0, 0, 0] + [0, 0, 0, 1],
        {"last_lane": 1},
    ),
    "batch repeated": Case("batch", DISTINCT, lambda e: e[[0, 0]], {"rest": None}),
    "batch zero": Case("batch", DISTINCT, lambda e: assign(e, 1, 0), {"rest": 0}),
    "whole texels tiled": Case(
        "tile_by_slice",
        TILED,
        lambda e: assign(e[..., [0, 1, 2, 0, 0, 1]], (..., 3), 0),
        {"channels": 3},
    ),
    "infinity": Case(
        "half_overflow",
        LARGE,
        lambda e: np.float32([1.5, 65504, np.inf, -np.inf]),
        {"clamped": False},
    ),
    "clamped": Case("half_overflow", LARGE, lambda e: e.clip(-65504, 65504), {"clamped": True}),
    "half": Case("half_rounding", RANDOM, lambda e: e.astype("f2"), {"toward_zero": False}),
    "half toward zero": Case("half_rounding", RANDOM, round_toward_zero, {"toward_zero": True}),
    "subnormals": Case(
        "flushed_subnormals", np.float32([0.1, 1e-40, -1e-42]), lambda e: np.float32([0.1, 0, 0])
    ),
    "through float": Case(
        "int_through_float",
        np.int32([5, 17378479]),
        lambda e: np.int32([5, 17378480]),
        {"dtype": "float32"},
    ),
    "through half": Case(
        "int_through_float",
        np.int16([7, 2049]),
        lambda e: np.int16([7, 2048]),
        {"dtype": "float16"},
    ),
    "last slice": Case(
        "unwritten", DISTINCT, lambda e: assign(e, (..., 4), 0), {"axis": "C", "start": 4}
    ),
    "NaN sentinel": Case(
        "unwritten",
        DISTINCT,
        lambda e: assign(e, np.s_[:, :, 3:], np.nan),
        {"axis": "W", "start": 3},
    ),
    "all zero": Case("unwritten", DISTINCT, np.zeros_like, {"start": 0}),
    "bound inside a pixel": Case(
        "unwritten",
        NORMAL,
        lambda e: assign(e.ravel(), np.s_[603:], 0),
        {"axis": None, "start": 603},
    ),
    "packed and unwritten": Case(
        "layout unwritten", NORMAL, lambda e: assign(oracle.packed(e, "mnn_image"), np.s_[700:], 0)
    ),
    "ReLU extra": Case(
        "activation", NORMAL, lambda e: np.maximum(e, 0), {"function": "relu", "how": "extra"}
    ),
    "grey": Case(
        "channel_mix", PICTURE, lambda e: np.rint(e @ YCBCR[:1].T).astype("u1").repeat(3, -1)
    ),
    "grey plane": Case("channel_mix", PICTURE, lambda e: np.rint(e @ YCBCR[0]).astype("u1")),
    "one sample for the mean": Case(
        "resampled",
        create_picture(96, 128).reshape(24, 4, 32, 4, 3).mean((1, 3)),
        lambda e: create_picture(96, 128)[::4, ::4],
    ),
    "box": Case(
        "region",
        NORMAL,
        lambda e: assign(e, np.s_[:, 2:6, 3:8], e[:, 6:10, :5]),
        {"box": {"H": range(2, 6), "W": range(3, 8)}},
    ),
    "two channels": Case(
        "region",
        NORMAL,
        lambda e: assign(e, (..., [1, 6]), create_normal(12, 10, 2, seed=1)),
        {"box": {"C": (1, 6)}},
    ),
    "two values": Case(
        "region",
        NORMAL,
        lambda e: assign(e, (0, [1, 9], [2, 7], [3, 0]), [7, -9]),
        {"indices": ((0, 1, 2, 3), (0, 9, 7, 0))},
    ),
    "all NaN": Case("non_finite", NORMAL, lambda e: e * np.nan, {"count": 960}),
    "one infinity": Case(
        "non_finite",
        NORMAL,
        lambda e: assign(e, (0, 3, 4, 5), np.inf),
        {"indices": ((0, 3, 4, 5),)},
    ),
    "NaN channel": Case(
        "non_finite", NORMAL, lambda e: assign(e, (..., 2), np.nan), {"box": {"C": range(2, 3)}}
    ),
}
CASES = REVERSIBLE_CASES | LOSSY_CASES
