"""The device profile, which decides every choice that depends on the device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pyopencl as cl

from ..layout.descriptor import TensorDescriptor
from ..layout.limits import Limits
from .discovery import Device, is_gpu
from .images import CHANNEL_ORDERS, IMAGE_KINDS, get_image_format

MIN_OPTIMIZED_SIZE = 1 << 12  # Values from which a tuned kernel replaces the plain one.
MIN_SPECIALIZED_SIZE = 1 << 21  # Values from which compiling a shape into a kernel pays off.


@dataclass(frozen=True, repr=False, eq=False)
class DeviceProfile:
    """What a device is and what it supports. It is `env.info`."""

    name: str
    driver: str
    is_gpu: bool
    compute_units: int
    memory_bytes: int
    local_memory_bytes: int
    limits: Limits
    image_formats: dict[str, Sequence[cl.ImageFormat]]
    has_half_arithmetic: bool
    has_float64: bool
    has_int64: bool
    has_denormals: bool
    has_exact_division: bool
    can_write_3d_images: bool
    can_write_image_arrays: bool
    max_parameter_bytes: int
    max_read_image_count: int
    max_write_image_count: int
    max_work_group_size: int
    max_work_item_sizes: tuple[int, ...]
    work_group_size: int  # For tuned kernels. On a CPU it is 1, and a work item runs a long loop.
    min_optimized_size: float
    min_specialized_size: int = MIN_SPECIALIZED_SIZE
    min_direct_image_size: int = MIN_SPECIALIZED_SIZE  # Smaller images are staged in a buffer.
    max_offset_table_length: int = 1 << 16

    def problem(self, descriptor: TensorDescriptor) -> str | None:
        """Return why this device cannot hold `descriptor`, or None if it can."""
        storage = descriptor.storage_spec
        formats = self.image_formats.get(storage.memory, [])
        if storage.is_image and get_image_format(descriptor) not in formats:
            image_format = f"{CHANNEL_ORDERS[descriptor.lanes]} {descriptor.dtype}"
            return f"{storage.name} needs an {image_format} image format, which the device lacks"
        return self.limits.problem(descriptor)

    def can_write(self, descriptor: TensorDescriptor) -> bool:
        """Return whether a kernel can write this memory object directly."""
        memory = descriptor.storage_spec.memory
        if memory == "image_array":
            # Some Adreno drivers store zeros when a kernel writes an array of one layer.
            is_unreliable = "Adreno" in self.name and descriptor.extent[2] == 1
            return self.can_write_image_arrays and not is_unreliable
        return memory != "image_3d" or self.can_write_3d_images

    def __repr__(self) -> str:
        def format_sides(memory: str) -> str:
            sides = self.limits.get_extent_limits(memory).values()
            return " × ".join(f"{side:,}" for side in sides)

        return (
            f"{self.name} ({'GPU' if self.is_gpu else 'CPU'}, {self.compute_units} compute units, "
            f"{self.memory_bytes / 2**30:.1f} GiB), {self.driver}\n"
            f"limits: {self.limits.max_bytes:,} bytes an object; "
            f"image buffer {format_sides('image_buffer')}, 2D {format_sides('image_2d')}, "
            f"3D {format_sides('image_3d')} texels; {self.limits.layers:,} layers\n"
            f"float64: {'yes' if self.has_float64 else 'no'}; "
            f"half arithmetic: {'present but unused' if self.has_half_arithmetic else 'no'}. "
            "F16 computes in float32 and rounds to half after each step"
        )


def query_profile(device: Device, context: cl.Context) -> DeviceProfile:
    extensions = device.extensions.split()
    is_full_profile = device.profile == "FULL_PROFILE"
    is_version_1 = device.version.startswith("OpenCL 1.")
    float_features = device.single_fp_config
    image_kinds = IMAGE_KINDS if device.image_support else {}
    return DeviceProfile(
        name=device.name.strip(),
        driver=" ".join(device.platform.version.split()[:4]),
        is_gpu=is_gpu(device),
        compute_units=device.max_compute_units,
        memory_bytes=device.global_mem_size,
        local_memory_bytes=device.local_mem_size,
        limits=Limits(
            max_bytes=device.max_mem_alloc_size,
            image_buffer=device.image_max_buffer_size,
            image_2d=(device.image2d_max_width, device.image2d_max_height),
            image_3d=(
                device.image3d_max_width,
                device.image3d_max_height,
                device.image3d_max_depth,
            ),
            layers=device.image_max_array_size,
        ),
        image_formats={
            name: cl.get_supported_image_formats(context, cl.mem_flags.READ_WRITE, kind.object_type)
            for name, kind in image_kinds.items()
        },
        has_half_arithmetic="cl_khr_fp16" in extensions,
        has_float64="cl_khr_fp64" in extensions,
        has_int64=is_full_profile or "cles_khr_int64" in extensions,
        has_denormals=bool(float_features & cl.device_fp_config.DENORM),
        has_exact_division=bool(float_features & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT),
        can_write_3d_images="cl_khr_3d_image_writes" in extensions,
        can_write_image_arrays=(
            is_full_profile or not is_version_1 or "cles_khr_2d_image_array_writes" in extensions
        ),
        max_parameter_bytes=device.max_parameter_size,
        max_read_image_count=device.max_read_image_args,
        max_write_image_count=device.max_write_image_args,
        max_work_group_size=device.max_work_group_size,
        max_work_item_sizes=tuple(device.max_work_item_sizes),
        work_group_size=min(256, device.max_work_group_size) if is_gpu(device) else 1,
        # Tuned kernels need 64-bit integers and 1,024 bytes of arguments.
        min_optimized_size=MIN_OPTIMIZED_SIZE if is_full_profile else math.inf,
    )
