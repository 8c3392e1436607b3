"""Name the convention behind a fitted scale, offset or colour matrix."""

import itertools

import numpy as np

from ...layout.dtypes import Array, DType

LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # BT.601.
IMAGENET_STD = np.array([0.229, 0.224, 0.225])
PIXEL_RANGES = {"0..255": (0, 255), "0..1": (0, 1), "-1..1": (-1, 1), "-128..127": (-128, 127)}
# What it means if the scale of each channel is proportional to this power of its std.
STD_POWER_TEXTS = {
    1: "The normalization by the ImageNet mean and std is missing: compute (x - mean) / std.",
    -1: "The ImageNet mean and std were applied once too often: remove that normalization.",
    2: "The values were multiplied by the ImageNet std, not divided: compute (x - mean) / std.",
}


def name_affine_convention(
    scale: Array, offset: Array, quantized_dtype: str | None, expected_dtype: DType
) -> str:
    """Explain actual = scale * expected + offset, with one or C values of each."""
    if scale.size == 1:
        return _name_tensor_convention(scale[0], offset[0], quantized_dtype, expected_dtype)
    if scale.size == 3:
        for (power, text), factor in itertools.product(STD_POWER_TEXTS.items(), (1, 255, 1 / 255)):
            if np.allclose(scale, factor * IMAGENET_STD**power, rtol=4e-3, atol=0):
                return text + (" The division by 255 is missing too." if factor == 255 else "")
    if quantized_dtype and expected_dtype.kind == "f":
        return "They were not dequantized: apply each channel's scale and zero point."
    if (scale == 1).all():
        return "That is a wrong or missing bias or mean: check the value added to each channel."
    return "Check each channel's mean and std, or its weights and bias."


def _name_tensor_convention(
    scale: float, offset: float, quantized_dtype: str | None, expected_dtype: DType
) -> str:
    for (actual_name, actual_range), (expected_name, expected_range) in itertools.permutations(
        PIXEL_RANGES.items(), 2
    ):
        mapped_range = scale * np.array(expected_range) + offset
        if np.allclose(mapped_range, actual_range, rtol=0, atol=0.005 * np.ptp(actual_range)):
            return (
                f"That maps the range {expected_name} to {actual_name}: "
                "use the same range on both sides."
            )
    if quantized_dtype and expected_dtype.kind == "f":
        return (
            f"They were not dequantized from {quantized_dtype}: "
            f"compute (x - {round(offset)}) * {1 / scale:.4g}.".replace("- -", "+ ")
        )
    if scale == 1:
        return "That is a wrong or missing bias, mean or zero point: check the value added."
    return "Check the normalization, and any quantization scale and zero point."


def name_colour_space(matrix: Array) -> str:
    """Explain actual = matrix @ expected."""
    if matrix.shape == (3, 3):
        first_row = matrix[0] / matrix[0].sum()
        if (
            min(np.abs(first_row - luma).max() for luma in (LUMA_WEIGHTS, (0.2126, 0.7152, 0.0722)))
            < 0.02
        ):
            return "This is YCbCr or YUV where RGB was expected: convert it to RGB."
        if np.allclose(matrix[:, 0], matrix[0, 0], rtol=0.02):
            return "This is RGB where YCbCr or YUV was expected: remove the conversion."
    return "Check the colour space, or the weights of a 1x1 convolution."
