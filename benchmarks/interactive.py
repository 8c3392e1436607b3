"""How long the explorer, `compare` and `run_matrix` keep a user waiting, in Python.

Run `python benchmarks/interactive.py`. Each figure is a median, and includes building the
message for the browser.
"""

import asyncio
import contextlib
import io
import itertools
import statistics
import time

import ipywidgets
import numpy as np
from matplotlib.figure import Figure
from measure import measure_median

import tensorlab as tl
from tensorlab.diagnosis.faults import FAULTS

SHAPES = {"small": (2, 2, 3, 5), "1 MB": (1, 256, 341, 3), "64 MB": (1, 2000, 2700, 3)}


def print_result(work: str, seconds: float, remark: str = "") -> None:
    print(f"{work:<52}{1000 * seconds:>9,.1f} ms  {remark}".rstrip(), flush=True)


def measure_changes(control: ipywidgets.Widget, values: list[int]) -> float:
    cycle = itertools.cycle(values)

    def change_control() -> None:
        control.value = next(cycle)

    return measure_median(change_control)


def draw_with_matplotlib(width: int) -> None:
    """Draw the same two panels as images with a label in each cell, and encode a PNG."""
    batch, height, _, channels = SHAPES["small"]
    tensor = tl.upload(tl.sample((batch, height, width, channels)), "texture_2d")
    planes = tensor.download().transpose(0, 1, 3, 2).reshape(batch * height, -1)
    texels = tensor.raw().reshape(tensor.descriptor.extent[1], -1)
    figure = Figure((9.4, 4))
    for plot, cells in zip(figure.subplots(1, 2), (planes, texels), strict=True):
        plot.imshow(cells)
        for (y, x), value in np.ndenumerate(cells):
            plot.text(x, y, f"{value:g}", ha="center", va="center", fontsize=7)
    figure.savefig(io.BytesIO(), format="png")


def measure_peer() -> float:
    with contextlib.redirect_stdout(io.StringIO()):  # It prints terminal control codes.
        peer = ipywidgets.interactive(draw_with_matplotlib, width=(1, 9))
        return measure_changes(peer.children[0], [3, 4])


def benchmark_sizes() -> None:
    for size, shape in SHAPES.items():
        explorer = tl.explore(shape=shape)
        seconds = measure_changes(explorer.controls["W"], [shape[2] + 1, shape[2]])
        assert explorer.report.passed and not explorer.error
        remark = ""
        if size == "small":
            remark = f"{measure_peer() / seconds:.0f}x as fast as interact with matplotlib"
        print_result(f"change W, {size} {shape}", seconds, remark)

        report = explorer.report
        seconds = measure_changes(explorer.controls["at_W"], [1, 2])
        assert explorer.report is report
        assert explorer.selection == (0, 0, explorer.controls["at_W"].value, 0)
        print_result(f"select an element, {size}", seconds)


async def benchmark_faults() -> None:
    """Run in an event loop, as a kernel does: the picture is sent before the diagnosis starts."""
    picture_durations, cause_durations = {}, {}
    for kind in FAULTS:
        explorer = tl.explore(fault=kind)
        shape = explorer.report.comparison and explorer.report.comparison.shape
        if shape and max(shape) > 10:
            continue  # This fault switches to the photo, which is not a small tensor.
        picture_durations[kind] = measure_changes(explorer.controls["W"], [3, 4])
        start = time.perf_counter()
        assert explorer.picture.lines[0].startswith("FAILED") and not explorer.error
        cause_durations[kind] = time.perf_counter() - start
    for work, durations in ("change W", picture_durations), ("then the cause", cause_durations):
        slowest = max(durations, key=durations.__getitem__)
        print_result(
            f"{work}, small, median of {len(durations)} faults",
            statistics.median(durations.values()),
            f"slowest: {slowest}, {1000 * durations[slowest]:.0f} ms",
        )


def benchmark_tables() -> None:
    def compare_storages() -> None:
        assert "texture_2d" in tl.compare((1, 224, 224, 30), access="3x3").html

    print_result("compare (1, 224, 224, 30), with a 3x3 access", measure_median(compare_storages))
    durations = []
    for _ in range(3):
        start = time.perf_counter()
        assert tl.run_matrix().lines[0].startswith("PASSED")
        durations.append(time.perf_counter() - start)
    print_result("run_matrix, 630 round trips", statistics.median(durations))


if __name__ == "__main__":
    print(f"Device: {tl.shared_environment().device.name}")
    benchmark_sizes()
    asyncio.run(benchmark_faults())
    benchmark_tables()
