"""The viewer's speed in JupyterLab and headless Chromium: `python benchmarks/viewer.py`.

Times are taken in the browser, from the input event or the start of the cell to the painted frame.
"""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from jupyter_page import Page, start_browser, start_server

SETUP = """
import gc, numpy as np, psutil, tensorlab as tl
from tensorlab.view.widget import Viewer
rng = np.random.default_rng(0)
array = rng.random((1, 1024, 1024, 16), np.float32)  # 64 MB
"""
FIRST_PICTURE_CELLS = {
    "tensorlab": "tl.show(array)",
    "treescope": "import treescope; treescope.display(array, autovisualize=True)",
    "ipympl": (
        "%matplotlib widget\nimport matplotlib.pyplot as plt\n"
        "plt.close('all'); plt.imshow(array.reshape(4096, 4096));"
    ),
}
LARGE_TENSOR_CELL = """
frame = np.resize(array[0, :540].astype(np.float16).reshape(-1)[:-1], (1, 1080, 1920, 32))
picture = tl.show(tl.upload(frame, "texture_2d"))
picture
"""
CHANGING_CELL = """
viewer = Viewer()
def change_picture(count, last_title):
    for number in range(count):
        viewer.picture = tl.show(tl.sample((2, 1 + number % 3), "int8"))
    viewer.picture = tl.show({last_title: np.zeros(2)})
    gc.collect()
    print(psutil.Process().memory_info().rss)
viewer
"""

# Runs the cell number arguments[0], and waits for a visible canvas that is no longer blank.
TIME_FIRST_PICTURE = """async (number) => {
    const notebook = jupyterapp.shell.currentWidget.content;
    await jupyterapp.commands.execute("notebook:clear-all-cell-outputs");
    notebook.activeCellIndex = number;
    const probe = new OffscreenCanvas(64, 64).getContext("2d", {willReadFrequently: true});
    const listCanvases = (root) => [...root.querySelectorAll("*")].flatMap((element) =>
        element.shadowRoot ? listCanvases(element.shadowRoot) :
        element.tagName == "CANVAS" && element.clientWidth && element.width ? [element] : []);
    const isPainted = (canvas) => {
        probe.reset();
        probe.drawImage(canvas, 0, 0, 64, 64);
        return new Set(new Uint32Array(probe.getImageData(0, 0, 64, 64).data.buffer)).size > 8;
    };
    await new Promise((resolve) => setTimeout(resolve, 300));
    const start = performance.now();
    jupyterapp.commands.execute("notebook:run-cell");
    do await new Promise(requestAnimationFrame);
    while (!listCanvases(notebook.widgets[number].outputArea.node).some(isPainted));
    return performance.now() - start;
}"""

# Sends one event a frame to the storage panel, and returns the intervals between the frames.
TIME_FRAMES = """async (viewer, gesture) => {
    const {canvas} = viewer.views[1];
    const {left, top} = canvas.getBoundingClientRect();
    const send = (type, frame, options) => canvas.dispatchEvent(
        new (type == "wheel" ? WheelEvent : PointerEvent)(type, {
            clientX: left + 110 + 20 * Math.sin(frame / 5),
            clientY: top + 200 + 20 * Math.cos(frame / 5),
            pointerId: 1, cancelable: true, ...options}));
    if (gesture == "pan") send("pointerdown", 0);
    const times = [];
    for (let frame = 1; frame <= 60; frame++) {
        const deltaY = frame % 10 < 5 ? -3 : 3;
        send(gesture == "zoom" ? "wheel" : "pointermove", frame, {ctrlKey: true, deltaY});
        times.push(await new Promise(requestAnimationFrame));
    }
    send("pointercancel", 0);
    send("pointerleave", 0);
    return times.slice(1).map((time, frame) => time - times[frame]);
}"""

# Clicks on the storage panel, selects an element that is not loaded, or moves to such a region.
TIME_ACTION = """async (viewer, action, scale) => {
    const view = viewer.views[1];
    const {rows, columns} = view.model.grid;
    const choose = (side) => Math.floor(Math.random() * side.count);
    const position = {row: choose(rows), column: choose(columns), lane: 1};
    const start = performance.now();
    if (action == "click") {
        viewer.select(view.findTarget({x: 50 * Math.random(), y: 300 * Math.random()}), view);
    } else if (action == "select") {
        viewer.select(view.model.getTarget(position), view);
    } else {
        view.model.regions.length = 1;
        view.camera.centerOn(view.model.grid.computeRectangle(position), scale);
        viewer.onCameraChange(view);
    }
    const isDone = () => view.canvas.ariaBusy == "false" && !view.isContentStale &&
        !viewer.inspector.element.textContent.includes("…");
    do await new Promise(requestAnimationFrame); while (!isDone());
    return performance.now() - start;
}"""
ZOOM_LEVELS = {"10 texels a pixel": 0.0014, "1 texel a pixel": 0.014, "cells with values": 1}


def print_row(name, text):
    print(f"{name:<48}{text}", flush=True)


def measure_first_pictures(page):
    medians = {}
    for number, name in enumerate(FIRST_PICTURE_CELLS, 1):
        durations = []
        for _ in range(4):
            durations.append(page.evaluate(f"({TIME_FIRST_PICTURE})(arguments[0])", number))
            page.run_python("pass")  # Waits for the kernel.
        medians[name] = statistics.median(durations[1:])  # The first run imports modules.
        ratio = medians[name] / medians["tensorlab"]
        print_row(f"first picture of 64 MB: {name}", f"{medians[name]:.0f} ms ({ratio:.1f}x)")


def run_cell(page, number):
    page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {number}")
    page.evaluate("jupyterapp.commands.execute('notebook:run-cell').then(() => null)")


def measure_large_tensor(page, path):
    run_cell(page, 4)
    page.wait_until_painted()

    def time_action(action, scale=0):
        script = f"({TIME_ACTION})(viewer, arguments[0], arguments[1])"
        durations = [page.evaluate_viewer(script, action, scale) for _ in range(7)]
        return f"{statistics.median(durations):.0f} ms"

    print_row("select by a click", time_action("click"))
    print_row("select an element whose value is not loaded", time_action("select"))
    expected = page.run_python("print(float(frame[picture.selection]))")
    actual = page.get_inspector_text().split("value ")[1].split()[0]
    assert abs(float(actual) - float(expected)) <= 1e-3 * float(expected), (actual, expected)
    for name, scale in ZOOM_LEVELS.items():
        print_row(f"new detail: {name}", time_action("move", scale))
        for gesture in ("pan", "zoom", "hover"):
            intervals = page.evaluate_viewer(f"({TIME_FRAMES})(viewer, arguments[0])", gesture)
            median, mean = (1000 / f(intervals) for f in (statistics.median, statistics.mean))
            print_row(f"{gesture}: {name}", f"{median:.0f} frames/s (mean {mean:.0f})")
    page.save_notebook()
    print_row("saved notebook with this picture of noise", f"{path.stat().st_size / 1e3:.0f} kB")


def measure_memory(page):
    run_cell(page, 5)
    sizes = []
    for batches in (range(1), range(1, 11)):  # The first batch fills the caches.
        for batch in batches:
            kernel_bytes = int(page.run_python(f"change_picture(200, 'batch {batch}')"))
            page.wait_for_text(f"batch {batch}")
        page.driver.execute_cdp_cmd("HeapProfiler.collectGarbage", {})
        heap = page.driver.execute_cdp_cmd("Runtime.getHeapUsage", {})
        sizes.append((kernel_bytes, heap["usedSize"]))
    kernel, browser = ((after - before) / 1e6 for before, after in zip(*sizes, strict=True))
    print_row(
        "memory growth over 2,000 changes", f"kernel {kernel:+.1f} MB, browser {browser:+.1f} MB"
    )


def main():
    with (
        tempfile.TemporaryDirectory() as home,
        start_server(Path(home), has_course=False) as server,
        start_browser() as driver,
    ):
        driver.set_script_timeout(120)
        page = Page(driver, server)
        cells = [SETUP, *FIRST_PICTURE_CELLS.values(), LARGE_TENSOR_CELL, CHANGING_CELL]
        path = page.create_notebook(*cells)
        run_cell(page, 0)
        measure_first_pictures(page)
        measure_large_tensor(page, path)
        measure_memory(page)


if __name__ == "__main__":
    main()
