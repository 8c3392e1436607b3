"""Time the core's public calls beside their peers. Every timed result is also checked."""

import argparse
import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import peers
from measure import format_summary, record

import tensorlab as tl
from tensorlab.layout.dtypes import Array

SIZES = {"tiny": 800, "1MB": 1 << 20, "64MB": 64 << 20, "281MB": 281_000_000, "1GiB": 1 << 30}
# dtype, B and C.
CASES = [
    ("uint8", 1, 3),
    ("float16", 3, 30),
    ("float16", 1, 64),
    ("float32", 1, 3),
    ("float32", 2, 32),
]


def generate_arrays(size: str, divisor: int = 1) -> Iterator[tuple[str, Array]]:
    """Yield BHWC arrays of about `size / divisor` bytes, with planes of no special shape."""
    for dtype, batch, channel_count in CASES:
        pixel_bytes = np.dtype(dtype).itemsize * batch * channel_count
        pixel_count = max(SIZES[size] // (divisor * pixel_bytes), 2)
        height = max(int(math.sqrt(pixel_count * 0.6 / math.ceil(channel_count / 16))), 1)
        shape = (batch, height, math.ceil(pixel_count / height), channel_count)
        yield f"{dtype} {shape}", np.resize(tl.sample(100_003, dtype, "random"), shape)


def check(actual: Any, expected: Array) -> None:
    assert np.array_equal(actual, expected)


def measure_copy(*descriptors: Any) -> float:
    """Return the seconds of a device copy that reads and writes as many bytes."""
    return peers.measure_device_copy(sum(each.nbytes for each in descriptors) // 2)


def time_packing(size: str) -> None:
    for case, array in generate_arrays(size):
        descriptor = tl.TensorDescriptor(array.shape, array.dtype)
        raw = peers.pack_with_numpy(array).reshape(-1)
        check(tl.pack(array, descriptor), raw)
        check(tl.unpack(raw, descriptor), array)
        copy = peers.measure_host_copy((raw.nbytes + array.nbytes) // 2)
        numpy = {"NumPy": lambda: peers.pack_with_numpy(array)}
        record("pack", size, case, lambda: tl.pack(array, descriptor), numpy, copy)
        numpy = {"NumPy": lambda: peers.unpack_with_numpy(raw, array.shape)}
        record("unpack", size, case, lambda: tl.unpack(raw, descriptor), numpy, copy)


def time_transfers(size: str) -> None:
    for case, array in generate_arrays(size):
        tensor = tl.upload(array)
        check(tensor.raw(), peers.pack_with_numpy(array).reshape(-1))
        check(tensor, array)
        copy = None if peers.is_gpu() else measure_copy(tensor.descriptor, tensor.descriptor.plain)
        record("upload", size, case, lambda: tl.upload(array), peers.list_upload_peers(array), copy)
        record(
            "download", size, case, tensor.download, peers.list_download_peers(tensor, array), copy
        )


def time_conversions(size: str) -> None:
    pairs = [("buffer", "nchw"), ("buffer", "nhwc"), ("texture_2d", "nhwc"), ("nhwc", "texture_2d")]
    for case, array in generate_arrays(size):
        for first, second in pairs:
            source = tl.upload(array, first)
            target = source.to(second)
            check(target.raw(), tl.pack(array, target.descriptor))
            copy = measure_copy(source.descriptor, target.descriptor)
            record(f"{first} to {second}", size, case, lambda: source.to(second), copy_seconds=copy)


def time_tile(size: str) -> None:
    for number, (case, array) in enumerate(generate_arrays(size, divisor=12)):
        tensor = tl.upload(array)
        for reps in (1, 3, 4, 1), (2, 1, 3, 2):
            output = tl.tile(tensor, reps)
            check(output, np.tile(array, reps))
            copy = measure_copy(tensor.descriptor, output.descriptor)
            del output
            is_compiled = size == "1GiB" and reps[0] == 1 and number % 2 == 0
            others = peers.list_array_peers(
                lambda module, values: module.tile(values, reps),
                array,
                compiled_function=(lambda values: values.tile(reps)) if is_compiled else None,
            )
            record("tile", size, f"{case} × {reps}", lambda: tl.tile(tensor, reps), others, copy)


def time_borders(size: str) -> None:
    for case, array in generate_arrays(size):
        tensor = tl.fill_border(tl.upload(array, padding=2), "replicate")
        tl.validate_border(tensor, "replicate").require()
        others = peers.list_array_peers(
            lambda module, values: module.pad(values, [(0, 0), (2, 2), (2, 2), (0, 0)], "edge"),
            array,
            torch_function=lambda torch, values: torch.nn.functional.pad(
                values.permute(0, 3, 1, 2), (2,) * 4, "replicate"
            ),
        )
        record("fill_border", size, case, lambda: tl.fill_border(tensor, "replicate"), others)


def assert_allclose(actual: Array, expected: Array, **tolerances: float) -> None:
    with contextlib.suppress(AssertionError):
        np.testing.assert_allclose(actual, expected, **tolerances)


def generate_pairs(size: str) -> Iterator[tuple[str, Array, Array, dict[str, float], bool]]:
    for case, expected in generate_arrays(size):
        is_float = expected.dtype.kind == "f"
        close = expected * expected.dtype.type(1.002) if is_float else expected | 1
        tolerances = {"atol": 1e-4 if is_float else 1, "rtol": 1e-2}
        yield f"{case} passing", close, expected, tolerances, True
        if expected.dtype == np.float32:
            yield f"{case} failing", np.roll(expected, 1), expected, tolerances, False


def time_host_validation(size: str) -> None:
    for case, actual, expected, tolerances, passes in generate_pairs(size):
        assert tl.validate(actual, expected, **tolerances).passed == passes
        record(
            "validate, arrays",
            size,
            case,
            lambda: tl.validate(actual, expected, **tolerances),
            {"assert_allclose": lambda: assert_allclose(actual, expected, **tolerances)},
            peers.measure_host_copy(expected.nbytes),
        )


def time_device_validation(size: str) -> None:
    for case, actual, expected, tolerances, passes in generate_pairs(size):
        is_compiled = size == "281MB" and passes and expected.shape[-1] == 32
        others = peers.list_array_peers(
            lambda module, a, e: bool(module.allclose(a, e, **tolerances)),
            actual,
            expected,
            compiled_function=(lambda a, e: a.isclose(e, **tolerances).all())
            if is_compiled
            else None,
        )
        mismatch_count = tl.validate(actual, expected, **tolerances).mismatches
        for storage in "buffer", "texture_2d":
            tensors = tl.upload(actual, storage), tl.upload(expected, storage)
            assert tl.validate(*tensors, **tolerances).mismatches == mismatch_count
            record(
                f"validate, {storage}",
                size,
                case,
                lambda: tl.validate(*tensors, **tolerances),
                others,
                measure_copy(*(tensor.descriptor for tensor in tensors)),
            )


BENCHMARKS = {
    "packing": time_packing,
    "transfers": time_transfers,
    "conversions": time_conversions,
    "tile": time_tile,
    "borders": time_borders,
    "host_validation": time_host_validation,
    "device_validation": time_device_validation,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["tiny", "1MB", "64MB"])
    options = parser.parse_args()
    print(tl.shared_environment().info)
    for name in options.only:
        for size in options.sizes:
            BENCHMARKS[name](size)
    print(f"\nMedian (worst) over the cases:\n\n{format_summary()}")
