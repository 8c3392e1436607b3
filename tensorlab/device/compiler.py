"""From a template to OpenCL C, and from OpenCL C to a kernel."""

import functools
import re
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import jinja2
import numpy as np
import pyopencl as cl

from ..errors import Error
from .images import IMAGE_KINDS, get_c_type, get_image_suffix

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    line_statement_prefix="%",
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
)
_templates.globals["IMAGE_KINDS"] = IMAGE_KINDS
_templates.filters.update(c_type=get_c_type, image_suffix=get_image_suffix)

RAW_BYTES = np.dtype("V1")
NO_CACHE: Any = False  # Drivers cache binaries themselves; pyopencl would add a second cache.


class CompileError(Error):
    """The driver rejected a kernel. The message is its build log."""


class Kernel:
    """The one kernel of a program, with its own set of arguments."""

    def __init__(self, program: cl.Program, device: cl.Device) -> None:
        self.program = program
        self.handle = program.all_kernels()[0]
        self.max_work_group_size: int = self.handle.get_work_group_info(
            cl.kernel_work_group_info.WORK_GROUP_SIZE, device
        )
        self._has_argument_types = False

    def set_arguments(self, arguments: Sequence[Any]) -> None:
        """Set memory objects, NumPy scalars, and structs as bytes."""
        if not self._has_argument_types:  # Without them, setting a value is slower than a launch.
            self.handle.set_scalar_arg_dtypes(
                [RAW_BYTES if isinstance(each, bytes | np.generic) else None for each in arguments]
            )
            self._has_argument_types = True
        self.handle.set_args(*arguments)


@functools.lru_cache(256)
def render_template(file_name: str, **values: Hashable) -> str:
    """Return the OpenCL C of a .cl file in this package, with `values` filled in."""
    return _templates.get_template(file_name).render(values)


def build_kernel(context: cl.Context, source: str, options: Sequence[str]) -> Kernel:
    """Compile `source`, which defines one kernel."""
    try:
        # NVIDIA writes a log for every build, which pyopencl reports as a warning.
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program = cl.Program(context, source).build(["-w", *options], cache_dir=NO_CACHE)
    except cl.Error as error:
        log = re.sub(r"(?s)\A.*?Build on [^\n]*|\(options: .*\Z", "", str(error))
        raise CompileError(log.strip()) from None
    return Kernel(program, context.devices[0])
