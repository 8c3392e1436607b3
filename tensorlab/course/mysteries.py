"""Wrong outputs for the bug hunt. This file gives away their causes."""

import numpy as np

from ..errors import parse_choice
from ..layout.dtypes import Array
from ..validation.sample_data import photo
from .cases import pack_as


def mystery(number: int) -> tuple[Array, Array]:
    """Return the (actual, expected) outputs of mystery `number`, from 1 to 5.

    >>> actual, expected = mystery(1)
    >>> actual.shape, expected.shape
    ((11520,), (48, 60, 3))
    """
    image = photo(48, 60)
    pair = np.stack([image, image[:, ::-1]]) / np.float32(255)
    alpha = np.full((48, 60, 1), 255, np.uint8)
    mysteries = {
        "1": (pack_as(image, "mnn_buffer"), image),
        "2": (image.transpose(2, 0, 1).reshape(image.shape), image),
        "3": (np.pad(image.reshape(48, -1), [(0, 0), (0, 12)]).ravel(), image),
        "4": (np.dstack([image[..., ::-1], alpha]).view(np.int8), image),
        "5": (pair[[0, 0]].astype(np.float16).astype(np.float32), pair),
    }
    return mysteries[parse_choice("mystery", number, mysteries)]
