"""What the explorer's controls describe: one tensor, and what is done to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..device.discovery import devices
from ..device.environment import Environment, shared_environment
from ..device.tensor import upload
from ..errors import Error
from ..layout.axes import Shape, to_canonical_axes
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import Array
from ..ops.tile import infer_tile_descriptor
from ..validation.sample_data import photo, sample

NONE = "none"
USER_ARRAY = "your array"
PHOTO = "photo"
# A change should never keep the user waiting long.
MAX_GENERATED_COUNT = 1 << 24
MAX_BYTES = 1 << 28

Values = Mapping[str, Any]  # By control name.
Menus = Mapping[str, tuple[str, ...]]  # The options of those menus that a lesson restricts.


@dataclass(frozen=True, eq=False)
class ExplorerState:
    """Everything that determines the explorer's report.

    >>> state = ExplorerState(tl.TensorDescriptor((2, 3), "int8"), reps=(1, 2))
    >>> state.output.shape, state.create_data().tolist()
    ((2, 6), [[1, 2, 3], [4, 5, 6]])
    """

    source: TensorDescriptor
    reps: Shape
    data: str = "index"
    array: Array | None = None  # The user's.
    beside: str = NONE
    border: str = NONE
    fault: str = NONE
    atol: float = 0
    rtol: float = 0
    device_index: int | None = None  # In tl.devices(). None is the shared environment.
    menus: Menus = field(default_factory=dict)

    def __post_init__(self) -> None:
        descriptors = [self.source, self.output]
        if self.beside != NONE:
            descriptors.append(self.output.stored_as(self.beside))
        for descriptor in descriptors:
            is_generated = self.data != USER_ARRAY
            has_too_many = is_generated and descriptor.size > MAX_GENERATED_COUNT
            if has_too_many or descriptor.nbytes > MAX_BYTES:
                raise Error(
                    f"The explorer takes at most {MAX_BYTES >> 20} MiB, or {MAX_GENERATED_COUNT:,} "
                    f"generated values; {descriptor.shape} has {descriptor.size:,} values in "
                    f"{descriptor.nbytes >> 20:,} MiB of {descriptor.storage}."
                )

    @property
    def is_tiled(self) -> bool:
        return any(multiple != 1 for multiple in self.reps)

    @property
    def is_round_trip(self) -> bool:
        """Whether nothing is done but an upload and an exact check."""
        has_operation = self.is_tiled or any(self.source.padding) or self.fault != NONE
        return not (has_operation or self.atol or self.rtol)

    @property
    def restricts_causes(self) -> bool:
        return "fault" in self.menus or "storage" in self.menus

    @cached_property
    def output(self) -> TensorDescriptor:
        """The tensor after Tile."""
        return infer_tile_descriptor(self.source, self.reps) if self.is_tiled else self.source

    @property
    def env(self) -> Environment:
        if self.device_index is None:
            return shared_environment()
        return shared_environment(devices()[self.device_index])

    def get_tolerances(self) -> dict[str, float]:
        """Return the non-zero tolerances, as keyword arguments."""
        tolerances = {"atol": self.atol, "rtol": self.rtol}
        return {name: value for name, value in tolerances.items() if value}

    def create_data(self) -> Array:
        """Return the values of `source`."""
        source = self.source
        if self.data == PHOTO:
            return _create_photo(source)
        if self.data != USER_ARRAY:
            return sample(source.shape, source.dtype, self.data)
        assert self.array is not None
        if self.array.dtype.name == source.dtype.name:
            return self.array
        return upload(self.array, dtype=source.dtype, env=self.env).download()


def build_state(values: Values, array: Array | None, menus: Menus) -> ExplorerState:
    """Return the state for the controls' `values`, or raise `Error` if they are invalid."""
    layout = values["layout"]
    axes = to_canonical_axes(layout)
    shape = tuple(values[axis] for axis in axes)
    if values["data"] == USER_ARRAY and array is not None:
        shape = array.shape
    padding = 0 if values["border"] == NONE else values["ring"]
    if padding < 0:
        raise Error(f"`ring`, the width of the border, must be at least 0; got {padding}.")
    is_shared_device = devices()[values["device"]] == shared_environment().device
    return ExplorerState(
        source=TensorDescriptor(shape, values["dtype"], values["storage"], layout, padding),
        reps=tuple(values[f"tile_{axis}"] for axis in axes),
        data=values["data"],
        array=array,
        beside=values["beside"],
        border=values["border"],
        fault=values["fault"],
        atol=values["atol"],
        rtol=values["rtol"],
        device_index=None if is_shared_device else values["device"],
        menus=menus,
    )


def get_output_size(values: Values, axis: str) -> int:
    """Return the size of `axis` after Tile, or 1 if it is absent or invalid."""
    if axis not in to_canonical_axes(values["layout"]):
        return 1
    return max(values[axis] * values[f"tile_{axis}"], 1)


def _create_photo(descriptor: TensorDescriptor) -> Array:
    """Return the photo in any shape: its colours repeat along C, and it repeats along B and D."""
    index = dict(zip(descriptor.axes, np.indices(descriptor.shape, sparse=True), strict=True))
    image = photo(descriptor.sizes["H"], descriptor.sizes["W"])
    pixels = image[index.get("H", 0), index.get("W", 0), index.get("C", 0) % 3]
    pixels = np.broadcast_to(pixels, descriptor.shape)
    if descriptor.dtype == np.bool_:
        pixels = pixels > 127
    elif descriptor.dtype == np.int8:
        pixels = pixels.astype(np.int16) - 128
    return pixels.astype(descriptor.dtype, order="C")
