"""The same work done by other libraries. Those that are not installed are left out."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
from measure import Call, measure_median

import tensorlab as tl
from tensorlab.layout.dtypes import Array


@functools.cache
def import_optional(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        print(f"({name} is not installed)")
        return None


def is_gpu() -> bool:
    return tl.shared_environment().info.is_gpu


def pack_with_numpy(array: Array) -> Array:
    """BHWC to the `buffer` storage."""
    spare_count = -array.shape[-1] % 4
    padded = np.pad(array, [(0, 0)] * 3 + [(0, spare_count)]) if spare_count else array
    return np.ascontiguousarray(padded.reshape(*array.shape[:3], -1, 4).transpose(3, 1, 2, 0, 4))


def unpack_with_numpy(raw: Array, shape: tuple[int, ...]) -> Array:
    b, h, w, c = shape
    slices = raw.reshape(-1, h, w, b, 4).transpose(3, 1, 2, 0, 4)
    return np.ascontiguousarray(slices.reshape(b, h, w, -1)[..., :c])


def list_upload_peers(array: Array) -> dict[str, Call]:
    """On a GPU, torch's plain transfer. On a CPU, ways to produce the sliced bytes."""
    if is_gpu():
        torch = import_optional("torch")
        if not torch:
            return {}
        return {"torch": lambda: (torch.from_numpy(array).cuda(), torch.cuda.synchronize())}
    peers: dict[str, Call] = {"NumPy": lambda: pack_with_numpy(array)}
    if array.dtype != np.float16 and (expr := import_optional("MNN.expr")):
        dtype = expr.float if array.itemsize == 4 else expr.uint8
        source = expr.const(array, array.shape, expr.NHWC, dtype)
        peers["MNN"] = lambda: expr.convert(source, expr.NC4HW4).fix_as_const()
    if array.shape[0] == 1 and array.shape[3] % 4 == 0 and (ncnn := import_optional("ncnn")):
        planes = np.ascontiguousarray(array[0].transpose(2, 0, 1))  # Its input form, not timed.
        mat = ncnn.Mat(planes).clone()
        peers["ncnn"] = lambda: ncnn.convert_packing(mat, 4)
    return peers


def list_download_peers(tensor: Any, array: Array) -> dict[str, Call]:
    if is_gpu() and (torch := import_optional("torch")):
        return {"torch": torch.from_numpy(array).cuda().cpu}
    return {"NumPy": lambda: unpack_with_numpy(tensor.raw(), tensor.shape)}


def list_array_peers(
    function: Callable[..., Any],
    *arrays: Array,
    torch_function: Callable[..., Any] | None = None,
    compiled_function: Callable[..., Any] | None = None,
) -> dict[str, Call]:
    """Return `function(module, *arrays)` for each array library that runs on tensorlab's device."""
    if not is_gpu():
        return {"NumPy": lambda: function(np, *arrays)}
    peers: dict[str, Call] = {}
    if torch := import_optional("torch"):
        tensors = [torch.from_numpy(array).cuda() for array in arrays]
        eager = functools.partial(torch_function or function, torch)
        peers["torch"] = lambda: (eager(*tensors), torch.cuda.synchronize())
        if compiled_function:
            torch.compiler.reset()
            compiled = torch.compile(compiled_function, dynamic=False)
            peers["torch.compile"] = lambda: (compiled(*tensors), torch.cuda.synchronize())
    if cupy := import_optional("cupy"):
        operands = [cupy.asarray(array) for array in arrays]
        peers["CuPy"] = lambda: (function(cupy, *operands), cupy.cuda.Device().synchronize())
    return peers


@functools.cache
def measure_host_copy(nbytes: int) -> float:
    source, target = np.ones(nbytes, np.uint8), np.ones(nbytes, np.uint8)
    return measure_median(lambda: np.copyto(target, source))


@functools.cache
def measure_device_copy(nbytes: int) -> float:
    if not is_gpu():
        return measure_host_copy(nbytes)
    env = tl.shared_environment()
    source, target = (cl.Buffer(env.context, cl.mem_flags.READ_WRITE, nbytes) for _ in range(2))
    return measure_median(lambda: (cl.enqueue_copy(env.queue, target, source), env.queue.finish()))
