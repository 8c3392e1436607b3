"""The devices that a model can be planned for, and LiteRT's choice of storage on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import parse_choice
from ..layout.descriptor import TensorDescriptor
from ..layout.limits import Limits

MIB = 2**20
TEXTURE_STORAGES = ("texture_2d", "texture_3d", "texture_array")
FALLBACK_STORAGES = ("image_buffer", "buffer")


@dataclass(frozen=True)
class Target:
    """A device to plan for. A limit that no report confirms is None, and is not checked.

    `row_alignment` is None if a 2D texture cannot lie in a buffer. Otherwise its rows are padded
    to that many texels, or bytes where `aligns_rows_in_bytes`, as LiteRT reads Adreno's figure.
    """

    name: str
    limits: Limits
    row_alignment: int | None = 1
    aligns_rows_in_bytes: bool = False
    texel_channel_counts: tuple[int, ...] = (1, 2, 4)  # OpenCL has no three-channel float format.

    def find_problem(self, descriptor: TensorDescriptor) -> str | None:
        if descriptor.lanes not in self.texel_channel_counts:
            return f"there is no texture format with {descriptor.lanes} channels"
        return self.limits.problem(descriptor)


# The phone GPUs are from published clinfo reports; the minimums are from the OpenCL specification.
TARGETS = {
    target.name: target
    for target in (
        Target(
            "adreno_650",
            Limits(952 * MIB, 2**27, 16384, (16384, 16384, 2048), 2048),
            row_alignment=64,
            aligns_rows_in_bytes=True,
        ),
        Target("mali_g610", Limits(None, 65536, 65536, 65536, 2048), row_alignment=64),
        Target("mali_t860", Limits(None, 65536, 65536, 65536, 2048), row_alignment=16),
        Target("powervr", Limits(None, 8192, 8192, (8192, 8192, 2048), 2048), row_alignment=64),
        Target("opencl_minimum", Limits(32 * MIB, 65536, 16384, 2048, 2048), row_alignment=None),
        Target(
            "opencl_embedded_minimum",
            Limits(None, 2048, 2048, 2048, 256),
            row_alignment=None,
            texel_channel_counts=(4,),
        ),
    )
}


def get_target(device: str | Limits | Target) -> Target:
    if isinstance(device, Target):
        return device
    if isinstance(device, Limits):
        return Target("custom limits", device)
    return TARGETS[parse_choice("device", device, TARGETS)]


class StorageChoice(NamedTuple):
    """`fallback_reason` says why the preferred storage was not used; `problem`, why none fits."""

    descriptor: TensorDescriptor
    fallback_reason: str | None = None
    problem: str | None = None


def choose_storage(
    tensor: TensorDescriptor, preferred: str, find_problem: Callable[[TensorDescriptor], str | None]
) -> StorageChoice:
    """Choose as LiteRT does: a narrow texel, the preferred storage, an image buffer, a buffer."""
    channel_count = tensor.sizes["C"]
    if channel_count < 4 and preferred in TEXTURE_STORAGES:
        narrow = tensor.stored_as("single_texture_2d")
        if not find_problem(narrow):
            return StorageChoice(narrow)
    reasons = []
    candidates = [preferred] if preferred == "buffer" else [preferred, *FALLBACK_STORAGES]
    for storage in dict.fromkeys(candidates):
        if storage == "single_texture_2d" and channel_count > 4:
            reasons.append(f"single_texture_2d holds at most 4 channels, and C is {channel_count}")
        elif problem := find_problem(tensor.stored_as(storage)):
            reasons.append(problem)
        else:
            return StorageChoice(tensor.stored_as(storage), "; ".join(reasons) or None)
    return StorageChoice(tensor.stored_as("buffer"), "; ".join(reasons[:-1]) or None, reasons[-1])
