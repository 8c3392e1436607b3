"""A storage: one way to arrange a tensor in memory, described as data."""

import operator
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..errors import Error
from .axes import is_axis_list, to_canonical_axes

# The kinds of OpenCL memory object, and the number of coordinates that address a texel in each.
MEMORY_RANKS = {"buffer": 1, "image_buffer": 1, "image_2d": 2, "image_3d": 3, "image_array": 3}
BLOCK_SIZES = (2, 4, 8, 16, 32, 64)


@dataclass(frozen=True)
class Storage:
    """One way to arrange a tensor in memory.

    `order` lists the axes from slowest to fastest; spaces separate those that form a texture's
    z, y and x. An axis that is left out must have size 1. The axis `cut` is split into blocks of
    `lanes` adjacent values (`None`: all channels), and `S` in `order` counts those blocks.

    >>> tl.STORAGES["texture_2d"].order
    'HS WBD'

    To block several axes, list them in `cut`, slowest first, and use their letters in `order`.

    >>> weights = tl.Storage("mine", "buffer", "OIHW", cut=("I", "O"), lanes=(4, 4))
    >>> tl.TensorDescriptor((8, 3, 3, 8), "float32", weights).locate(1, 0, 0, 2).offset
    9

    `align=("S", 16)` rounds the stride of S up to 16 bytes, and `batch_align` does so for B if
    there are several batches. `exact` rejects a partial block.
    """

    name: str
    memory: str
    order: str
    lanes: int | tuple[int, ...] | None = 4
    cut: str | tuple[str, ...] = "C"
    align: tuple[str, int] | None = None
    exact: bool = False
    engine: str = field(default="", compare=False)
    batch_align: int | None = None

    def __post_init__(self) -> None:
        for name in "lanes", "cut", "align":  # A storage is a dictionary key, so it holds no list.
            if isinstance(getattr(self, name), list):
                object.__setattr__(self, name, tuple(getattr(self, name)))
        try:
            rule = self._find_broken_rule()
        except (TypeError, ValueError, AttributeError):
            rule = "`order` and `cut` must be axis letters, with one entry of `lanes` for each cut"
        if rule:
            raise Error(f"In a storage, {rule}; got {self}.")

    @cached_property
    def blocks(self) -> dict[str, int | None]:
        """The block size of each blocked axis, slowest first. The last one forms a texel."""
        if self.lanes == 1:
            return {}
        axes = to_canonical_axes("".join(self.cut))
        sizes = self.lanes if isinstance(self.lanes, tuple) else [self.lanes] * len(axes)
        return dict(zip(axes, sizes, strict=True))

    @cached_property
    def lane_axis(self) -> str:
        """The axis along which the values of one texel lie."""
        return to_canonical_axes("".join(self.cut))[-1:]

    @cached_property
    def coordinate_axes(self) -> list[str]:
        """The axes that form each texel coordinate, x first."""
        return self._resolve_letters(self.order).split()[::-1]

    @cached_property
    def axes(self) -> str:
        """The axes from slowest to fastest."""
        return "".join(reversed(self.coordinate_axes))

    @property
    def aligned_axis(self) -> str | None:
        return self._resolve_letters(self.align[0]) if self.align else None

    @property
    def is_image(self) -> bool:
        return self.memory != "buffer"

    @property
    def is_weights(self) -> bool:
        """Whether it is described by output and input channels, O and I."""
        return not {"O", "I"}.isdisjoint([*self.order, *self.cut])

    @property
    def as_buffer(self) -> "Storage":
        """The same order of values, in a buffer."""
        return replace(self, memory="buffer", order=self.order.replace(" ", ""))

    def _resolve_letters(self, letters: str) -> str:
        return to_canonical_axes(letters.replace("S", self.lane_axis))

    def _find_broken_rule(self) -> str | None:
        if not isinstance(self.name, str) or not self.name:
            return "`name` must be a non-empty string"
        if self.memory not in MEMORY_RANKS:
            return f"`memory` must be one of {', '.join(MEMORY_RANKS)}"
        if len(self.coordinate_axes) != MEMORY_RANKS[self.memory]:
            return f"`order` needs {MEMORY_RANKS[self.memory]} space-separated group(s) of axes"
        if not self.cut or not is_axis_list(to_canonical_axes("".join(self.cut))):
            return "`cut` must name one or more distinct axes"
        if self.lanes in (1, None):
            if len(self.cut) > 1 or self.lane_axis != "C":
                return "`cut` must be C if `lanes` is 1 or None"
        elif not all(isinstance(n, int) and n in BLOCK_SIZES for n in self.blocks.values()):
            return "`lanes` must be 1, 2, 4, 8, 16, 32, 64 or None"
        if self.is_image and (self.blocks.get(self.lane_axis) or 1) > 4:
            return "a texture has at most 4 lanes"
        if not is_axis_list(self.axes) or not {self.lane_axis, *self.blocks} <= set(self.axes):
            return "`order` must contain each cut axis once, and any other axis at most once"
        if len(self.blocks) < 2 and ("S" in self.order) != bool(self.blocks):
            return "`order` must name the cut axis S, or C if `lanes` is 1"
        if self.batch_align is not None and (self.is_image or operator.index(self.batch_align) < 1):
            return "`batch_align` must be a byte count, in buffers only"
        if self.align:
            _, byte_count = self.align
            is_size = isinstance(byte_count, int) and byte_count >= 1
            if self.is_image or self.aligned_axis not in list(self.axes) or not is_size:
                return "`align` must be (a letter of `order`, a byte count), in buffers only"
        return None
