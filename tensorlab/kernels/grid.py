"""Which work item computes which texels of the first output."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..device.images import TILE_WIDTH
from ..device.profile import DeviceProfile
from ..errors import Error
from ..layout.axes import AXES
from ..layout.descriptor import TensorDescriptor
from ..layout.index_map import ceil_div, round_up
from .analysis import COORDINATES, analyze_kernel
from .guards import count_texels
from .request import KernelRequest
from .tensor_argument import TensorArgument

CPU_RUN_LENGTH = 256
MIN_GPU_GROUP_SIZE = 32
UNROLLED_ROW_COUNT = 8


class GridOrder(NamedTuple):
    """How a work item's global ID becomes b, y, x, d and s, if the user sets no `work_group`."""

    coordinates: tuple[str, ...]  # Fastest first.
    row_coordinates: tuple[str, ...]  # Those along one row of an image. Empty: a linear launch.
    run_length: int  # How often one work item runs the body along x.
    unrolled_row_count: int = 1  # The same along y.


class LaunchSizes(NamedTuple):
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]


def choose_grid_order(
    request: KernelRequest, arguments: Sequence[TensorArgument], profile: DeviceProfile
) -> GridOrder:
    """Follow the first output's memory, or on a GPU an image, which is stored in square tiles."""
    if not profile.is_gpu:
        return GridOrder(_order_coordinates(request.grid), (), CPU_RUN_LENGTH)
    row_count = UNROLLED_ROW_COUNT if _can_share_reads(request, arguments, profile) else 1
    for argument, descriptor in reversed(list(zip(arguments, request.descriptors, strict=True))):
        has_rows = argument.is_image and len(descriptor.extent) > 1
        if has_rows and not descriptor.storage_spec.is_weights:
            coordinates = _order_coordinates(descriptor)
            row_length = len(descriptor.storage_spec.coordinate_axes[0])
            return GridOrder(coordinates, coordinates[:row_length], 1, row_count)
    return GridOrder(_order_coordinates(request.grid), (), 1, row_count)


def _can_share_reads(
    request: KernelRequest, arguments: Sequence[TensorArgument], profile: DeviceProfile
) -> bool:
    """Return whether unrolling rows lets the compiler merge the reads of overlapping windows."""
    analysis = analyze_kernel(request.definition.body, request.definition.preamble)
    inputs, outputs = arguments[: request.input_count], arguments[request.input_count :]
    return (
        request.grid.size >= profile.min_specialized_size
        and request.grid.sizes["H"] >= UNROLLED_ROW_COUNT
        and not all(analysis.accesses_only_own_texel(f"{each.name}_read") for each in inputs)
        and all(each.unwritten == "fill" for each in outputs)
        and not (analysis.has_unbounded_loops or analysis.uses_printf or request.is_traced)
    )


def _order_coordinates(descriptor: TensorDescriptor) -> tuple[str, ...]:
    slowest_first = dict.fromkeys(dimension.axis for dimension in descriptor.index_map.dimensions)
    axes = dict.fromkeys([*reversed(slowest_first), *AXES])
    return tuple(COORDINATES[AXES.index(axis)] for axis in axes)


def compute_launch_sizes(
    request: KernelRequest, order: GridOrder, profile: DeviceProfile, max_group_size: int
) -> LaunchSizes:
    definition = request.definition
    axes = zip(COORDINATES, count_texels(request.grid), definition.block, strict=True)
    counts = {axis: ceil_div(texel_count, block_size) for axis, texel_count, block_size in axes}
    if local_size := definition.local_size:
        if math.prod(local_size) > max_group_size:
            raise Error(
                f"{definition.describe_work_group()} has {math.prod(local_size):,} work items, "
                f"but {profile.name} allows {max_group_size:,} for this kernel."
            )
        counts["y"] *= definition.split
        x, y, s = (round_up(counts[axis], n) for axis, n in zip("xys", local_size, strict=True))
        return LaunchSizes((x, y, s * counts["d"] * counts["b"]), local_size)

    counts["x"] = ceil_div(counts["x"], order.run_length)
    counts["y"] = ceil_div(counts["y"], order.unrolled_row_count)
    item_count = math.prod(counts.values())
    # Few work items must form small groups, or most compute units get none.
    items_per_unit = round_up(ceil_div(item_count, 4 * profile.compute_units), MIN_GPU_GROUP_SIZE)
    group_size = min(items_per_unit, profile.work_group_size, max_group_size)
    if not order.row_coordinates:
        return LaunchSizes((round_up(item_count, group_size),), (group_size,))
    column_count = math.prod(counts[axis] for axis in order.row_coordinates)
    width = min(TILE_WIDTH, column_count, group_size)
    height = group_size // width
    global_size = round_up(column_count, width), round_up(item_count // column_count, height)
    return LaunchSizes(global_size, (width, height))
