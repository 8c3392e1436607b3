"""Generate the whole OpenCL C program around an Operation's body."""

import functools
import itertools
from dataclasses import dataclass

import jinja2

from ..device.profile import DeviceProfile
from ..errors import Error
from ..layout.descriptor import TensorDescriptor
from . import guards
from .addressing import BORDER_FIELDS, SHAPE_FIELDS, SIZE_FIELDS, list_sizes
from .analysis import COORDINATES, KernelAnalysis, analyze_kernel
from .c_types import get_value_type, promote_dtypes
from .definition import KernelDefinition
from .grid import GridOrder, choose_grid_order
from .instrumentation import instrument_kernel
from .parameters import ParameterSpec
from .request import KernelRequest
from .tensor_argument import LARGE_ELEMENT_COUNT, TensorArgument, build_tensor_arguments

BODY_MARKER = "// The body"
PREAMBLE_MARKER = "// The preamble"
POINTER_BYTES = 8

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)


@dataclass(frozen=True)
class ProgramSpec:
    """The variables of templates/operation.cl.jinja. Equal specs give equal source."""

    definition: KernelDefinition
    tensors: tuple[TensorArgument, ...]
    parameters: tuple[ParameterSpec, ...]
    precision: str
    value_type: str
    grid_order: GridOrder
    has_constant_sizes: bool
    compiled_sizes: tuple[tuple[int | None, ...], ...]  # Of each tensor. None: an argument.
    defers_violations: bool  # Whether a bounds check only sets a flag, which is faster.
    read_count_offsets: tuple[int, ...] | None  # Into the trace buffer, if there is one.

    @property
    def analysis(self) -> KernelAnalysis:
        return analyze_kernel(self.definition.body, self.definition.preamble)

    @property
    def inputs(self) -> tuple[TensorArgument, ...]:
        return tuple(tensor for tensor in self.tensors if not tensor.is_output)

    @property
    def outputs(self) -> tuple[TensorArgument, ...]:
        return tuple(tensor for tensor in self.tensors if tensor.is_output)

    @property
    def block(self) -> dict[str, int]:
        return dict(zip(COORDINATES, self.definition.block, strict=True))

    @property
    def has_half_values(self) -> bool:
        return self.precision != "F32"

    @property
    def has_half_sums(self) -> bool:
        return self.precision == "F16"

    @property
    def uses_double(self) -> bool:
        has_double_tensor = any(tensor.value_type == "double" for tensor in self.tensors)
        return has_double_tensor or self.analysis.uses_double

    @property
    def writes_3d_image(self) -> bool:
        return any(tensor.memory == "image_3d" for tensor in self.outputs)

    @property
    def is_traced(self) -> bool:
        return self.read_count_offsets is not None

    @functools.cached_property
    def guards_loops(self) -> bool:
        return self.analysis.has_unbounded_loops and not self.definition.is_trusted

    @property
    def limits_printf(self) -> bool:
        return self.analysis.uses_printf and not self.definition.is_trusted

    @property
    def checks_subscripts(self) -> bool:
        """Without pointers, `sizeof` gives the length of whatever is subscripted."""
        analysis = self.analysis
        return analysis.has_subscripts and not (analysis.can_crash or self.definition.is_trusted)

    @property
    def has_status(self) -> bool:
        """Whether the kernel has anything to tell the host."""
        has_checked_access = any(tensor.outside == "error" for tensor in self.tensors)
        has_guard = self.guards_loops or self.limits_printf or self.checks_subscripts
        reports_unwritten = any(tensor.unwritten == "report" for tensor in self.outputs)
        return has_checked_access or has_guard or reports_unwritten

    @functools.cached_property
    def has_arguments(self) -> bool:
        """Whether the kernel takes the `_Arguments` struct."""
        return not (self.has_constant_sizes and all(each.literals for each in self.parameters))

    @property
    def kernel_arguments(self) -> list[str]:
        arguments = [tensor.kernel_parameter for tensor in self.tensors]
        if self.is_traced:
            arguments.append("global int *_trace")
        if self.has_status:
            arguments.append("global int *_status")
        if self.has_arguments:
            arguments.append("const _Arguments _arguments")
        return arguments

    @property
    def build_options(self) -> tuple[str, ...]:
        """Make 0.1 a float, so that `float4 * 0.1` compiles, unless the program uses doubles."""
        return () if self.uses_double else ("-cl-single-precision-constant",)


def build_program_spec(request: KernelRequest, profile: DeviceProfile) -> ProgramSpec:
    """Make every choice that depends on the tensors or on the device."""
    descriptors = request.descriptors
    inputs = descriptors[: request.input_count]
    has_constant_sizes = request.constant_sizes
    if has_constant_sizes is None:
        has_constant_sizes = any(each.size >= LARGE_ELEMENT_COUNT for each in descriptors)
    if _count_argument_bytes(request, has_constant_sizes=False) > profile.max_parameter_bytes:
        has_constant_sizes = True
    read_count_offsets = itertools.accumulate(
        (each.size for each in inputs), initial=guards.TRACE_RECORDS_END
    )
    tensors = build_tensor_arguments(request, profile)
    spec = ProgramSpec(
        definition=request.definition,
        tensors=tensors,
        parameters=request.parameters,
        precision=request.precision,
        value_type=get_value_type(promote_dtypes(tuple(d.dtype for d in inputs or [request.grid]))),
        grid_order=choose_grid_order(request, tensors, profile),
        has_constant_sizes=has_constant_sizes,
        compiled_sizes=tuple(
            list_sizes(each) if has_constant_sizes else _list_trivial_sizes(request, each)
            for each in descriptors
        ),
        defers_violations=has_constant_sizes
        and not (request.records_violation or request.definition.work_group),
        read_count_offsets=tuple(read_count_offsets) if request.is_traced else None,
    )
    _check_device_support(request, spec, profile)
    return spec


@functools.lru_cache(256)
def generate_source(spec: ProgramSpec) -> str:
    definition = spec.definition
    code = instrument_kernel(
        definition.body,
        definition.preamble,
        is_guarded=not definition.is_trusted,
        checks_subscripts=spec.checks_subscripts,
    )
    return _TEMPLATES.get_template("operation.cl.jinja").render(
        spec=spec,
        code=code,
        guards=guards,
        shape_fields=SHAPE_FIELDS,
        size_fields=SIZE_FIELDS,
        body_marker=BODY_MARKER,
        preamble_marker=PREAMBLE_MARKER,
    )


def _list_trivial_sizes(
    request: KernelRequest, descriptor: TensorDescriptor
) -> tuple[int | None, ...]:
    """A bound kernel compiles in an absent batch, depth or border, which few layers have."""
    sizes: dict[str, int] = {}
    if request.constant_sizes is not None:
        for axis, field in ("B", "batch"), ("D", "depth"):
            if descriptor.sizes[axis] == 1:
                sizes[axis] = sizes[field] = 1
        if not any(descriptor.padding):
            sizes |= dict.fromkeys(BORDER_FIELDS, 0)
    return tuple(map(sizes.get, SIZE_FIELDS))


def _count_argument_bytes(request: KernelRequest, has_constant_sizes: bool) -> int:
    byte_count = POINTER_BYTES * (len(request.descriptors) + 1 + request.is_traced)
    if not has_constant_sizes:
        byte_count += 4 * len(SIZE_FIELDS) * len(request.descriptors)
    if not has_constant_sizes or not all(each.literals for each in request.parameters):
        byte_count += sum(each.itemsize * (each.length or 1) for each in request.parameters)
    return byte_count


def _check_device_support(
    request: KernelRequest, spec: ProgramSpec, profile: DeviceProfile
) -> None:
    if spec.uses_double and not profile.has_float64:
        raise Error(f"{profile.name} cannot compute in float64. Use float32 tensors and `float`.")
    has_long_tensor = any(tensor.value_type.endswith("long") for tensor in spec.tensors)
    if has_long_tensor and not profile.has_int64:
        raise Error(f"{profile.name} has no 64-bit integers. Use int32 or uint32 tensors.")
    byte_count = _count_argument_bytes(request, spec.has_constant_sizes)
    if byte_count > profile.max_parameter_bytes:
        raise Error(
            f"The tensors and parameters take {byte_count:,} bytes of kernel arguments, but "
            f"{profile.name} allows {profile.max_parameter_bytes:,}. Pass long tuples as inputs."
        )
    if local_size := request.definition.local_size:
        limits = tuple(profile.max_work_item_sizes[:3])
        if any(size > limit for size, limit in zip(local_size, limits, strict=True)):
            work_group = request.definition.describe_work_group()
            raise Error(f"{work_group} is too large: {profile.name} allows {limits}.")
