"""The user's own kernels: one body for every storage, dtype and precision."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..comparison.tolerance import Tolerance
from ..device.environment import Environment
from ..device.tensor import Tensor
from ..errors import Error, parse_integers
from ..layout.catalog import TFLITE_STORAGES
from . import definition
from .analysis import COORDINATES
from .binding import BoundOperation
from .call import (
    CallBuilder,
    LayoutArgument,
    PreparedCall,
    StorageArgument,
    choose_environment,
    parse_out,
)
from .check_cases import CaseGenerator
from .checking import Checker, CheckReport
from .definition import KernelDefinition, expand_by_name, parse_names
from .isolation import run_safely
from .parameters import merge_parameters, parse_parameter
from .program import build_program_spec, generate_source
from .timing import Timing, measure_call
from .trace import Trace, record_trace
from .warm_call import WarmCallCache, compute_call_key


class Operation:
    """An OpenCL C body that runs once for each texel (b, y, x, d, s) of its first output.

    Each input has NAME_read(b, y, x, d, s), which gives four channels, and each output has
    NAME_write(b, y, x, d, s, value). docs/kernels.md describes the rest, and every argument.

    >>> scale = tl.Operation(
    ...     "dst_write(b, y, x, d, s, src_read(b, y, x, d, s) * gain);", parameters={"gain": 2}
    ... )
    >>> scale(np.int16([1, 2, 3]), gain=10, storage="texture_2d").download()
    array([10, 20, 30], dtype=int16)
    """

    def __init__(
        self,
        body: str,
        inputs: str | Sequence[str] = ("src",),
        outputs: str | Sequence[str] = ("dst",),
        *,
        shape: Any = None,
        dtype: Any = None,
        parameters: Mapping[str, float | Sequence[float]] | None = None,
        outside: str | Mapping[str, str] = "error",
        block: Mapping[str, int] | None = None,
        work_group: int | Sequence[int] | None = None,
        split: int = 1,
        preamble: str = "",
        timeout: float = 7,
        trusted: bool = False,
    ) -> None:
        self.inputs, self.outputs = parse_names("inputs", inputs), parse_names("outputs", outputs)
        if not self.outputs:
            raise Error("`outputs` must name at least one output.")
        if not isinstance(parameters, Mapping | None):
            raise Error(f"`parameters` must map names to default values; got {parameters!r}.")
        defaults = dict(parameters or {})
        for name in parse_names("parameters", defaults):
            parse_parameter(name, defaults[name])
        definition.check_name_conflicts([*self.inputs, *self.outputs], list(defaults))
        (split,) = parse_integers("split", [split], minimum=1)
        self.definition = KernelDefinition(
            body=definition.parse_source("body", body),
            preamble=definition.parse_source("preamble", preamble),
            inputs=self.inputs,
            outputs=self.outputs,
            outside=definition.parse_outside(outside, self.inputs),
            block=definition.parse_block(block),
            work_group=definition.parse_work_group(work_group, split),
            split=split,
            timeout=definition.parse_timeout(timeout),
            is_trusted=bool(trusted),
        )
        self.shape, self.dtype = shape, dtype
        self._builder = CallBuilder(self.definition, shape, dtype, defaults)
        self._warm_calls = WarmCallCache()

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self._builder.defaults)

    @property
    def body(self) -> str:
        return self.definition.body

    @property
    def preamble(self) -> str:
        return self.definition.preamble

    @property
    def block(self) -> dict[str, int]:
        sizes = zip(COORDINATES, self.definition.block, strict=True)
        return {axis: size for axis, size in sizes if size > 1}

    @property
    def work_group(self) -> tuple[int, ...] | None:
        return self.definition.work_group

    def __call__(
        self,
        *inputs: object,
        storage: StorageArgument = None,
        layout: LayoutArgument = None,
        precision: str | None = None,
        out: object = None,
        env: Environment | None = None,
        **parameters: Any,
    ) -> Any:
        """Run on arrays or device tensors, and return the output tensor or a tuple of several.

        `storage` is for the outputs and for arrays; by default that of the first device tensor.
        """
        key = None
        if layout is None and out is None and env is None:
            key = compute_call_key(self._builder, inputs, storage, precision, parameters)
        if warm_call := self._warm_calls.get(key):
            outputs = warm_call.run(inputs)
        else:
            prepared = self._builder.prepare_call(
                inputs, storage, layout, precision, out, env, **parameters
            )
            run_safely(*prepared)
            if key:
                self._warm_calls.add(key, prepared)
            outputs = prepared.tensors[len(inputs) :]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def bind(
        self,
        *inputs: Tensor,
        out: Tensor | Sequence[Tensor] | Mapping[str, Tensor],
        precision: str | None = None,
        constant_sizes: bool = False,
        **parameters: Any,
    ) -> BoundOperation:
        """Compile for these tensors, and return an object that launches the kernel on them.

        `out` alone decides the outputs' shapes. With `constant_sizes`, the program contains the
        sizes and parameters, so it runs faster but serves no other shape.

        >>> copy = tl.Operation("dst_write(b, y, x, d, s, src_read(b, y, x, d, s));", trusted=True)
        >>> bound = copy.bind(tl.upload([1.0, 2.0]), out=tl.upload([0.0, 0.0]))
        >>> with bound.env.lock_and_synchronize():
        ...     event = bound.enqueue()
        >>> bound.outputs[0].download()
        array([1., 2.])
        """
        self._builder.check_input_count(inputs)
        outputs = parse_out(out, self.outputs)
        for name, tensor in zip(self.inputs, inputs, strict=True):
            if not isinstance(tensor, Tensor) or any(tensor is output for output in outputs):
                raise Error(
                    f"`bind` needs a tl.Tensor that is not in `out` for the input {name!r}."
                )
        tensors = [*inputs, *outputs]
        choose_environment(None, tensors)
        descriptors = tuple(tensor.descriptor for tensor in tensors)
        request, data = self._builder.build_request(
            descriptors, precision, parameters, constant_sizes=bool(constant_sizes)
        )
        return BoundOperation(PreparedCall(request, tensors, data))

    def source(self, *inputs: object, **options: Any) -> str:
        """Return the whole program that the same call would run; without inputs, for float32.

        >>> "read_imagef" in tl.Operation("src_read(b, y, x, d, s);").source(storage="texture_2d")
        True
        """
        inputs = inputs or (np.zeros((1, 1, 1, 4), np.float32),) * len(self.inputs)
        request, tensors, _ = self._builder.prepare_call(inputs, **options)
        return generate_source(build_program_spec(request, tensors[0].env.info))

    def measure_time(self, *inputs: object, repeat: int = 20, **options: Any) -> Timing:
        """Return the median time of the kernel alone. The other arguments are those of a call.

        >>> copy = tl.Operation("dst_write(b, y, x, d, s, src_read(b, y, x, d, s));")
        >>> copy.measure_time(tl.sample((1, 8, 8, 4))).nbytes
        2048
        """
        (repeat,) = parse_integers("repeat", [repeat], minimum=1)
        prepared = self._builder.prepare_call(inputs, **options)
        return measure_call(prepared, repeat)

    def trace_reads(
        self, *inputs: object, at: Sequence[int] | None = None, **options: Any
    ) -> Trace:
        """Run the kernel, and return what the work item at (b, y, x, s) read and wrote.

        >>> flip = tl.Operation("dst_write(b, y, x, d, s, src_read(b, y, 2 - x, d, s));")
        >>> print(*flip.trace_reads(tl.sample((1, 2, 3, 4)), at=(0, 1, 0, 0)).accesses, sep="\\n")
        src_read(b=0, y=1, x=2, d=0, s=0)
        dst_write(b=0, y=1, x=0, d=0, s=0)
        """
        return record_trace(self._builder.prepare_call(inputs, **options), at)

    def check(
        self,
        reference: Callable[..., Any],
        *,
        dtypes: Any = "float32",
        storages: Any = TFLITE_STORAGES,
        shapes: Any = None,
        input_shapes: Mapping[str, Any] | None = None,
        layout: LayoutArgument = None,
        zero_spare_lanes: str | Sequence[str] = (),
        prepare_inputs: Mapping[str, Callable[..., Any]] | None = None,
        precision: str | None = None,
        padding: int | Sequence[int] | Mapping[str, Any] = 0,
        border: str = "constant",
        atol: float = 0,
        rtol: float = 0,
        timeout: float = 10,
        env: Environment | None = None,
        **parameters: Any,
    ) -> CheckReport:
        """Compare with `reference`, a NumPy function of the inputs; report the smallest failure.

        >>> copy = tl.Operation("dst_write(b, y, x, d, s, src_read(0, y, x, d, s));")
        >>> copy.check(lambda a: a, storages=["buffer"]).subject
        'float32 (2, 1, 3, 2) in buffer'
        """
        if not callable(reference):
            raise Error(f"`reference` must be a function of the input arrays; got {reference!r}.")
        env = choose_environment(env, [])
        guarded = self.definition._replace(
            timeout=definition.parse_timeout(timeout), is_trusted=False
        )
        zeroed_names = dict.fromkeys(parse_names("zero_spare_lanes", zero_spare_lanes), True)
        checker = Checker(
            definition=guarded,
            reference=reference,
            parameters=merge_parameters(self.parameters, parameters),
            has_zero_spare_lanes=expand_by_name(
                "zero_spare_lanes", zeroed_names, self.inputs, False
            ),
            preparers=expand_by_name("prepare_inputs", prepare_inputs, self.inputs, None),
            border=border,
            tolerance=Tolerance(atol, rtol),
            env=env,
        )
        generator = CaseGenerator(
            builder=CallBuilder(guarded, self.shape, self.dtype, self.parameters),
            compute_reference=checker.compute_reference,
            shapes=shapes,
            input_shapes=input_shapes,
            dtypes=dtypes,
            storages=storages,
            layout=layout,
            padding=padding,
            precision=precision,
            parameters=parameters,
            env=env,
        )
        return checker.check_cases(generator.list_cases())

    def __repr__(self) -> str:
        return f"Operation({', '.join(self.inputs)} -> {', '.join(self.outputs)})"
