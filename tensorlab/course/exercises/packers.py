"""One correct and five faulty packers for the exercise test_a_packer. They take any dtype."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...layout.dtypes import Array

PackFunction = Callable[[Array], Array]


@dataclass(frozen=True, repr=False)
class Packer:
    """A case of the exercise. Feedback shows its description, which the answer cannot see."""

    description: str
    function: PackFunction

    @property
    def is_correct(self) -> bool:
        return self.function is _pack

    def __repr__(self) -> str:
        return f"<{self.description}>"

    def __deepcopy__(self, memo: object) -> "Packer":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # The worker process, where the answer runs, unpickles an anonymous function.
        return _anonymize, (self.function,)


def _anonymize(function: PackFunction) -> PackFunction:
    def packer(a: Array) -> Array:
        a = np.array(a, ndmin=4)
        if a.ndim != 4:
            raise ValueError(f"packer takes a (B, H, W, C) array; got the shape {a.shape}")
        return function(a)

    return packer


def _pack(a: Array, order: str = "shwb", spare_value: int = 0) -> Array:
    """Return the texels of `a` with their axes in `order`, from outermost to innermost."""
    padded = np.pad(a, [(0, 0), (0, 0), (0, 0), (0, -a.shape[3] % 4)], constant_values=spare_value)
    texels = padded.reshape(*a.shape[:3], -1, 4)
    return texels.transpose(*map("bhws".index, order), 4).ravel()


def _pack_with_height_as_row_stride(a: Array) -> Array:
    B, H, W, C = a.shape
    h, w = np.indices((H, W))
    return _pack(a.reshape(B, H * W, C).take(h * H + w, axis=1, mode="wrap"))


PACKERS = [
    Packer("the correct packer", _pack),
    Packer("a packer that reverses the channels", lambda a: _pack(a[..., ::-1])),
    Packer("a packer that leaves 1 in the spare lanes", lambda a: _pack(a, spare_value=1)),
    Packer("a packer that puts the batch outermost", lambda a: _pack(a, "bshw")),
    Packer("a packer that puts h outside the slice", lambda a: _pack(a, "hswb")),
    Packer("a packer that uses H as the row length", _pack_with_height_as_row_stride),
]
