"""A tensor's shape, dtype and storage, and the addresses that follow from them."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..display import Displayable
from ..errors import Error, parse_integers
from .axes import (
    AXES,
    DEFAULT_LAYOUTS,
    DEFAULT_WEIGHT_LAYOUTS,
    Shape,
    parse_layout,
    parse_sides,
    to_canonical_axes,
)
from .catalog import PLAIN, STORAGES, get_storage
from .dtypes import DType, get_stored_dtype, parse_dtype
from .index_map import Dimension, IndexMap, build_index_map, ceil_div
from .storage import Storage

MAX_SCALAR_COUNT = 2**31 - 1  # Kernels compute offsets in a 32-bit int.


class Location(NamedTuple):
    """Where one element is stored. `texel` has x first; `offset` counts scalars."""

    texel: Shape
    lane: int
    offset: int
    slice: int
    byte_offset: int


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class TensorDescriptor(Displayable):
    """Describes how one tensor is stored. It holds no data and needs no OpenCL driver.

    >>> d = tl.TensorDescriptor((2, 3, 7, 5), "float16", "texture_2d")
    >>> d.extent, d.nbytes
    ((14, 6), 672)
    >>> d.locate(1, 2, 6, 4)
    Location(texel=(13, 5), lane=0, offset=332, slice=1, byte_offset=664)
    >>> d.element_at(332), d.element_at(333)
    ((1, 2, 6, 4), None)

    `layout` names the axes of `shape`, and `padding` adds a border around H and W.

    >>> tl.TensorDescriptor((8, 197, 768), "float16", "texture_2d", layout="BWC").extent
    (1576, 192)
    """

    shape: Shape
    dtype: DType
    storage_spec: Storage
    layout: str
    padding: Shape

    def __init__(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = "float32",
        storage: str | Storage = "buffer",
        layout: str | None = None,
        padding: int | Sequence[int] = 0,
    ) -> None:
        shape = parse_integers("shape", shape, minimum=1)
        storage = get_storage(storage)
        if layout is None and storage.is_weights:
            layout = DEFAULT_WEIGHT_LAYOUTS.get(len(shape))
        set_field = super().__setattr__  # The class is frozen.
        set_field("shape", shape)
        set_field("dtype", parse_dtype(dtype))
        set_field("storage_spec", storage)
        set_field("layout", parse_layout(shape, layout))
        set_field("padding", parse_sides("padding", padding))
        if problem := self._find_problem(storage):
            raise Error(problem + self.suggest_storages())

    # The tensor. Each dictionary has all of B, H, W, D and C; an absent axis has size 1.

    @cached_property
    def axes(self) -> str:
        """The layout in canonical letters."""
        return to_canonical_axes(self.layout)

    def get_axis_name(self, axis: str) -> str:
        """Return the layout's own letter for a canonical axis, such as O for B."""
        return dict(zip(self.axes, self.layout, strict=True)).get(axis, axis)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def sizes(self) -> dict[str, int]:
        return dict.fromkeys(AXES, 1) | dict(zip(self.axes, self.shape, strict=True))

    @cached_property
    def padded_sizes(self) -> dict[str, int]:
        top, right, bottom, left = self.padding
        height, width = self.sizes["H"], self.sizes["W"]
        return self.sizes | {"H": top + height + bottom, "W": left + width + right}

    @cached_property
    def origin(self) -> dict[str, int]:
        """The size of the border before the first element."""
        top, _, _, left = self.padding
        return dict.fromkeys(AXES, 0) | {"H": top, "W": left}

    # Its memory. All of this is derived from the index map.

    @cached_property
    def index_map(self) -> IndexMap:
        return build_index_map(self.resolved_storage, self.padded_sizes, self.dtype.itemsize)

    @property
    def resolved_storage(self) -> Storage:
        """The storage, with the layout's own order if it is PLAIN."""
        if self.storage_spec != PLAIN or self.layout in DEFAULT_LAYOUTS.values():
            return self.storage_spec
        absent_axes = "".join(axis for axis in AXES if axis not in self.axes)
        return dataclasses.replace(PLAIN, order=absent_axes + self.axes)

    @property
    def storage(self) -> str:
        return self.storage_spec.name

    @property
    def lane_axis(self) -> str:
        return self.storage_spec.lane_axis

    @cached_property
    def lanes(self) -> int:
        """The number of values in one texel."""
        return self.index_map.axis_strides[self.lane_axis].block_size

    @property
    def slices(self) -> int:
        return ceil_div(self.padded_sizes[self.lane_axis], self.lanes)

    @property
    def strides(self) -> dict[str, int]:
        """The number of scalars from one index, or block of indices, to the next."""
        return {axis: each.block_stride for axis, each in self.index_map.axis_strides.items()}

    @cached_property
    def coordinate_dimensions(self) -> list[tuple[Dimension, ...]]:
        """The dimensions that form each texel coordinate, x first. The lane is not among them."""
        remaining = self.index_map.dimensions
        if self.storage_spec.blocks:
            remaining = remaining[:-1]
        groups = []
        for axes in reversed(self.storage_spec.coordinate_axes[1:]):
            groups.append(remaining[: len(axes)])
            remaining = remaining[len(axes) :]
        return [remaining, *reversed(groups)]

    @cached_property
    def extent(self) -> Shape:
        """The size of the memory object in texels, x first."""
        groups = self.coordinate_dimensions[:-1]
        sides = [math.prod(dimension.size for dimension in group) for group in groups]
        return (*sides, self.scalar_count // self.lanes // math.prod(sides))

    @property
    def scalar_count(self) -> int:
        """The number of values in memory, padding included."""
        return self.index_map.scalar_count

    @cached_property
    def nbytes(self) -> int:
        return self.scalar_count * self.dtype.itemsize

    @property
    def waste(self) -> float:
        """The fraction of memory that is padding."""
        return 1 - self.size / self.scalar_count

    @property
    def has_gaps(self) -> bool:
        return self.index_map.has_gaps

    @cached_property
    def stored_dtype(self) -> DType:
        return get_stored_dtype(self.dtype)

    # Addresses. The first two take integers or arrays of them, and check nothing.

    def compute_offsets(self, index: Mapping[str, Any]) -> Any:
        """Return the offset of an index such as {"H": 2, "C": 4}. The border is below 0."""
        padded_index = {axis: index.get(axis, 0) + self.origin[axis] for axis in AXES}
        return self.index_map.compute_offsets(padded_index)

    def compute_indices(self, offsets: Any) -> tuple[dict[str, Any], Any]:
        """Return the index at `offsets`, and whether it is an element rather than padding."""
        index, is_element = self.index_map.compute_indices(offsets)
        for axis in AXES:
            if self.origin[axis]:
                index[axis] = index[axis] - self.origin[axis]
                is_element = is_element & (index[axis] >= 0)
            is_element = is_element & (index[axis] < self.sizes[axis])
        return index, is_element

    def locate(self, *index: int) -> Location:
        """Return where the element at `index` is stored."""
        index = parse_integers("index", index, minimum=0)
        pairs = zip(index, self.shape, strict=False)
        if len(index) != len(self.shape) or any(value >= size for value, size in pairs):
            raise Error(f"The index {index} is not inside the {self.layout} shape {self.shape}.")
        named_index = dict(zip(self.axes, index, strict=True))
        offset = self.compute_offsets(named_index)
        texel = np.unravel_index(offset // self.lanes, self.extent, order="F")
        lane_index = named_index.get(self.lane_axis, 0) + self.origin[self.lane_axis]
        return Location(
            texel=tuple(int(coordinate) for coordinate in texel),
            lane=offset % self.lanes,
            offset=offset,
            slice=lane_index // self.lanes,
            byte_offset=offset * self.dtype.itemsize,
        )

    def element_at(self, offset: int) -> Shape | None:
        """Return the index of the element at `offset`, or None if that is padding."""
        if not isinstance(offset, int | np.integer) or not 0 <= offset < self.scalar_count:
            last_offset = self.scalar_count - 1
            raise Error(f"`offset` must be an integer from 0 to {last_offset}; got {offset!r}.")
        index, is_element = self.compute_indices(int(offset))
        return tuple(index[axis] for axis in self.axes) if is_element else None

    # Related descriptors.

    def replace(self, **changes: Any) -> "TensorDescriptor":
        """Return a copy with some constructor arguments changed."""
        has_same_rank = np.size(changes.get("shape", self.shape)) == len(self.shape)
        arguments: dict[str, Any] = {
            "shape": self.shape,
            "dtype": self.dtype,
            "storage": self.storage_spec,
            "layout": self.layout if has_same_rank else None,
            "padding": self.padding,
        }
        return TensorDescriptor(**arguments | changes)

    def stored_as(self, storage: str | Storage) -> "TensorDescriptor":
        """Return the same tensor in another storage."""
        storage = get_storage(storage)
        return get_cached_descriptor(self.shape, self.dtype, storage, self.layout, self.padding)

    @cached_property
    def plain(self) -> "TensorDescriptor":
        """The same tensor as a NumPy array holds it."""
        return self.replace(storage=PLAIN, padding=0)

    def list_compatible(self, storages: Iterable[str | Storage]) -> list["TensorDescriptor"]:
        """Return this tensor in each of `storages` that can describe it."""
        specs = [get_storage(storage) for storage in storages]
        return [self.stored_as(spec) for spec in specs if not self._find_problem(spec)]

    def suggest_storages(self, fits: Callable[["TensorDescriptor"], bool] = lambda _: True) -> str:
        """Return a sentence for an error message, naming storages that can hold this tensor."""
        names = [other.storage for other in self.list_compatible(STORAGES) if fits(other)]
        return f" Storages that would work: {', '.join(names[:3])}." if names else ""

    def _find_problem(self, storage: Storage) -> str | None:
        sizes = self.padded_sizes
        for axis in AXES:
            if axis not in storage.axes and sizes[axis] > 1:
                name = self.get_axis_name(axis)
                return (
                    f"{storage.name} has no {name} axis, but the {self.layout} shape {self.shape} "
                    f"has {name} = {sizes[axis]}."
                )
        if storage.is_image and self.dtype.itemsize == 8:
            return (
                f"Textures have no 64-bit formats, so {storage.name} cannot hold {self.dtype}. "
                f"Pass dtype='{self.dtype.name.replace('64', '32')}' to convert it."
            )
        if storage.is_image and storage.lanes is None and sizes["C"] > 4:
            return f"{storage.name} holds at most 4 channels, but C = {sizes['C']}."
        for axis, block_size in storage.blocks.items():
            if storage.exact and block_size and sizes[axis] % block_size:
                name = self.get_axis_name(axis)
                return (
                    f"{storage.name} needs {block_size} to divide {name}, which is {sizes[axis]}."
                )
        scalar_count = build_index_map(storage, sizes, self.dtype.itemsize).scalar_count
        if scalar_count > MAX_SCALAR_COUNT:
            return (
                f"A tensor may take at most {MAX_SCALAR_COUNT:,} values, padding included, but "
                f"{self.shape} takes {scalar_count:,} in {storage.name}. Reduce `shape`."
            )
        return None

    @cached_property
    def _hash(self) -> int:
        return hash(self.__reduce__())

    def __hash__(self) -> int:
        return self._hash  # Every device call looks a descriptor up, so it is computed once.

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.shape, self.dtype, self.storage_spec, self.layout, self.padding
        return TensorDescriptor, arguments

    def __repr__(self) -> str:
        arguments = [str(self.shape), f"'{self.dtype}'", repr(self.storage)]
        if self.layout != DEFAULT_LAYOUTS[len(self.shape)]:
            arguments.append(f"layout={self.layout!r}")
        if any(self.padding):
            arguments.append(f"padding={self.padding}")
        return f"TensorDescriptor({', '.join(arguments)})"


# For hashable arguments. Building a descriptor takes longer than launching a small kernel.
get_cached_descriptor = lru_cache(512)(TensorDescriptor)
