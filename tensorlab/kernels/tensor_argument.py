"""How one tensor is passed to a kernel, and which checks its accessors need."""

import math
from dataclasses import dataclass

from ..device.images import IMAGE_KINDS, get_c_type, get_image_suffix
from ..device.profile import DeviceProfile
from ..layout.descriptor import TensorDescriptor
from ..layout.dtypes import DType
from .addressing import Addressing, build_addressing, find_vector_axis
from .analysis import analyze_kernel
from .c_types import get_value_type
from .guards import ACCESSORS, Accessor, count_texels
from .request import KernelRequest

# From this many elements, a tensor repays a compile for its shape, or mapping its image on a CPU.
LARGE_ELEMENT_COUNT = 1 << 16
MAX_TRACKED_BLOCK_SIZE = 32  # A work item has one bit for each texel of its block.


@dataclass(frozen=True)
class TensorArgument:
    """All that the generated code knows about a tensor, apart from its sizes."""

    name: str
    dtype: DType
    storage_name: str
    memory: str  # The kind of memory object that the kernel receives.
    addressing: Addressing
    accessors: tuple[Accessor, ...]
    outside: str  # "error", "zero", or "unchecked" if no access can be outside.
    is_output: bool
    is_grid_sized: bool  # Whether it has one texel for each texel of the first output.
    # How the texels that the body skips become zero: "keep" (they do not), "clear" (the host does
    # it first), "fill" (each work item does) or "report" (then the host clears and runs again).
    unwritten: str

    @property
    def is_image(self) -> bool:
        return self.memory != "buffer"

    @property
    def description(self) -> str:
        return f"{self.dtype} in {self.storage_name!a}"  # Escaped, since it goes into a comment.

    @property
    def stored_type(self) -> str:
        return get_c_type(self.dtype)

    @property
    def value_type(self) -> str:
        return get_value_type(self.dtype)

    @property
    def image_suffix(self) -> str:
        return get_image_suffix(self.dtype)

    @property
    def reads_blocks(self) -> bool:
        return ACCESSORS["block"] in self.accessors

    @property
    def declaration(self) -> str:
        if self.is_image:
            access = "write_only" if self.is_output else "read_only"
            return f"{access} {IMAGE_KINDS[self.memory].c_type}"
        return f"global {'' if self.is_output else 'const '}{self.stored_type}*"

    @property
    def kernel_parameter(self) -> str:
        """Its entry in the kernel's signature. No output shares memory with another tensor."""
        return f"{self.declaration}{'' if self.is_image else ' restrict'} {self.name}_memory"


def build_tensor_arguments(
    request: KernelRequest, profile: DeviceProfile
) -> tuple[TensorArgument, ...]:
    """Return an argument for each input and each output."""
    arguments: list[TensorArgument] = []
    for index, descriptor in enumerate(request.descriptors):
        is_output = index >= request.input_count
        image_count = sum(each.is_image for each in arguments if each.is_output == is_output)
        image_limit = profile.max_write_image_count if is_output else profile.max_read_image_count
        is_image = image_count < image_limit and _is_passed_as_image(descriptor, is_output, profile)
        arguments.append(_build_tensor_argument(request, index, is_image))
    return tuple(arguments)


def _is_passed_as_image(
    descriptor: TensorDescriptor, is_output: bool, profile: DeviceProfile
) -> bool:
    if not descriptor.storage_spec.is_image:
        return False
    if not profile.is_gpu and descriptor.size >= LARGE_ELEMENT_COUNT:
        return False  # A CPU's image functions are many times slower than its loads.
    # A kernel writes four channels at a time, and cannot write part of an image's texel.
    return not is_output or (find_vector_axis(descriptor) == "C" and profile.can_write(descriptor))


def _build_tensor_argument(request: KernelRequest, index: int, is_image: bool) -> TensorArgument:
    definition, descriptor = request.definition, request.descriptors[index]
    name, is_output = definition.tensor_names[index], index >= request.input_count
    analysis = analyze_kernel(definition.body, definition.preamble)
    addressing = build_addressing(descriptor, is_image)
    accessors = tuple(
        accessor
        for accessor in ACCESSORS.values()
        if (accessor.name == "write") == is_output and analysis.may_use(f"{name}_{accessor.name}")
    )

    texel_counts, grid_counts = count_texels(descriptor), count_texels(request.grid)
    accesses_own_texel = all(
        accessor.name in ("read", "write")
        and analysis.accesses_only_own_texel(f"{name}_{accessor.name}")
        for accessor in accessors
    )
    covers_grid = all(own >= other for own, other in zip(texel_counts, grid_counts, strict=True))
    outside = "error" if is_output else definition.outside[index]
    if definition.has_barrier:  # Work items past the edge of the grid run the body too.
        if definition.is_trusted:
            outside = "zero"
    elif (accesses_own_texel and covers_grid) or (definition.is_trusted and outside == "error"):
        outside = "unchecked"

    return TensorArgument(
        name=name,
        dtype=descriptor.dtype,
        storage_name=descriptor.storage,
        memory=descriptor.storage_spec.memory if is_image else "buffer",
        addressing=addressing,
        accessors=accessors,
        outside=outside,
        is_output=is_output,
        is_grid_sized=texel_counts == grid_counts,
        unwritten=_choose_zeroing(request, descriptor, accesses_own_texel) if is_output else "keep",
    )


def _choose_zeroing(
    request: KernelRequest, output: TensorDescriptor, writes_own_texel: bool
) -> str:
    """Return `TensorArgument.unwritten`. Clearing takes as long as a simple kernel."""
    if not request.zeroes_unwritten:
        return "keep"
    definition, texel_counts = request.definition, count_texels(output)
    written_count = output.size
    if find_vector_axis(output) == "C":
        written_count = 4 * math.prod(texel_counts)
    has_unwritable_padding = written_count != output.scalar_count
    if (
        has_unwritable_padding
        or definition.work_group
        or texel_counts != count_texels(request.grid)
    ):
        return "clear"
    block_size = math.prod(definition.block)
    if block_size == 1:
        return "fill" if writes_own_texel else "clear"
    uses_printf = analyze_kernel(definition.body, definition.preamble).uses_printf
    can_run_twice = not (uses_printf or request.is_traced)
    return "report" if can_run_twice and block_size <= MAX_TRACKED_BLOCK_SIZE else "clear"
