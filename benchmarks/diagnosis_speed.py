"""Time `diagnose` on half-zero activations at two sizes, and measure its peak memory."""

import statistics
import time
import tracemalloc

import numpy as np

import tensorlab as tl

SHAPES = ((1, 224, 224, 32), (1, 708, 708, 32))  # The second has ten times the values.
REPEAT_COUNT = 3


def pack_slices(array):
    return array.reshape(-1, array.shape[-1] // 4, 4).transpose(1, 0, 2).ravel()


def pad_rows(array):
    return np.pad(array.reshape(array.shape[1], -1), [(0, 0), (0, 37)]).ravel()[: array.size]


def zero_last_slice(array):
    return array * (np.arange(array.shape[-1]) < array.shape[-1] - 4).astype(array.dtype)


# The kinds that must be found, and the fault.
FAULTS = {
    "noise only": (set(), lambda x: x),
    "unwritten": ({"unwritten"}, zero_last_slice),
    "layout": ({"layout"}, pack_slices),
    "unusual pitch": ({"stride"}, pad_rows),
    "chain of three": ({"flip", "layout", "affine"}, lambda x: pack_slices(x[:, ::-1]) * 3 + 1),
    "no known fault": (set(), lambda x: np.sin(1e3 * x) ** 2),
}


def main():
    generator = np.random.default_rng(0)
    for shape in SHAPES:
        expected = np.maximum(generator.standard_normal(shape, np.float32), 0)
        noisy = expected * (1 + 1e-3 * generator.standard_normal(shape, np.float32))
        for name, (kinds, add_fault) in FAULTS.items():
            actual, durations = add_fault(noisy), []
            for _ in range(REPEAT_COUNT):
                start = time.perf_counter()
                findings = tl.diagnose(actual, expected)
                durations.append(time.perf_counter() - start)
            assert set(findings[0].kinds if findings else ()) == kinds, findings
            tracemalloc.start()
            tl.diagnose(actual, expected)
            ratio = tracemalloc.get_traced_memory()[1] / (actual.nbytes + expected.nbytes)
            tracemalloc.stop()
            seconds = statistics.median(durations)
            print(f"{shape!s:20}{name:16}{seconds:6.2f} s  peak {ratio:.1f} x the inputs")


if __name__ == "__main__":
    main()
