"""JupyterLab on loopback, and Chromium to drive it. The browser tests and benchmarks share it."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
from selenium import webdriver
from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

CONFIG = {
    "LabApp": {
        "open_browser": False,
        "expose_app_in_browser": True,
        "news_url": None,
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "extension_manager": "readonly",
    },
}
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--window-size=1280,1400",
]
TIMEOUT_SECONDS = 60
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
# The viewers on the page that are displayed, as instances of viewer.js's Viewer.
VIEWERS = (
    "[...document.querySelectorAll('.tl-viewer')].filter(e => e.clientWidth).map(e => e.viewer)"
)


@contextlib.contextmanager
def start_server(home, has_course=True):
    """Run `tensorlab lab`, or JupyterLab alone, in `home`. Yield the server's record."""
    (home / "jupyter_lab_config.json").write_text(json.dumps(CONFIG))
    settings = home / "lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    names = ["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"]
    program = shutil.which("tensorlab", path=os.path.dirname(sys.executable))
    command = [program, "lab", home / "course"]
    if not has_course:
        command = [sys.executable, "-m", "jupyterlab", home]
    command += ["--ip=127.0.0.1", "--port=0", "--allow-root"]
    with (
        (home / "server.log").open("w") as log,
        subprocess.Popen(
            command, env=os.environ | dict.fromkeys(names, home), stdout=log, stderr=log
        ) as process,
    ):
        try:
            WebDriverWait(None, TIMEOUT_SECONDS).until(
                lambda _: process.poll() is not None or list(home.glob("jpserver-*-open.html"))
            )
            assert process.poll() is None, (home / "server.log").read_text()
            yield json.loads((home / f"jpserver-{process.pid}.json").read_text())
        finally:
            process.terminate()


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class Page:
    """A browser window. `server` may be None for a page that only opens files."""

    def __init__(self, driver, server):
        self.driver, self.server = driver, server

    # Any page.

    def wait_until(self, condition):
        ignored = NoSuchElementException, StaleElementReferenceException
        wait = WebDriverWait(self.driver, TIMEOUT_SECONDS, 0.05, ignored)
        return wait.until(lambda _: condition())

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find_all(self, selector):
        """Return the matching elements that are displayed."""
        script = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.evaluate(script, selector)

    def find(self, selector):
        return self.wait_until(lambda: self.find_all(selector))[0]

    def get_text(self, selector="body"):
        return "\n".join(
            self.evaluate("arguments[0].innerText", e) for e in self.find_all(selector)
        )

    def wait_for_text(self, text, selector=".jp-OutputArea"):
        self.wait_until(lambda: text in self.get_text(selector))

    def click(self, accessible_name):
        self.find(f"[aria-label='{accessible_name}']").click()

    def choose(self, selector, option):
        Select(self.find(selector)).select_by_visible_text(option)

    def type_text(self, selector, text):
        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER)

    # JupyterLab.

    def run_command(self, name, **arguments):
        self.driver.execute_script("jupyterapp.commands.execute(...arguments)", name, arguments)

    def open_notebook(self, name):
        url, token = self.server["url"], self.server["token"]
        self.driver.get(f"{url}lab/workspaces/w{time.time_ns()}/tree/{name}?token={token}")
        self.wait_until_idle()
        self.evaluate("jupyterapp.shell.collapseLeft()")

    def create_notebook(self, *sources):
        """Open a new notebook with these code cells, and return its path."""
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        path = Path(self.server["root_dir"]) / f"test{time.time_ns()}.ipynb"
        nbformat.write(notebook, path)
        self.open_notebook(path.name)
        return path

    def wait_until_idle(self):
        self.wait_until(lambda: self.evaluate(f"{KERNEL}?.status") == "idle")

    def run_cells(self, count):
        for _ in range(count):
            self.run_command("notebook:run-cell-and-select-next")

    def run_python(self, code):
        """Run `code` in the notebook's kernel, outside any cell, and return what it prints."""
        script = f"""
            const future = {KERNEL}.requestExecute({{code: arguments[0]}});
            let text = "";
            future.onIOPub = ({{content}}) => {{ text += content.text ?? content.evalue ?? "" }};
            return future.done.then(() => text.trim());"""
        return self.driver.execute_script(script, code)

    def save_notebook(self):
        self.evaluate("jupyterapp.shell.currentWidget.context.save()")

    def restart_kernel(self):
        self.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_until_idle()

    def shut_down_kernel(self):
        self.evaluate("window.jupyterapp?.shell.currentWidget?.sessionContext?.shutdown()")

    def set_theme(self, name):
        """Switch to "Light" or "Dark"."""
        self.run_command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.wait_until(lambda: name in self.evaluate("document.body.dataset.jpThemeName"))
        self.wait_until(lambda: not self.find_all("#jupyterlab-splash"))

    # The last viewer on the page.

    def evaluate_viewer(self, expression, *arguments):
        """Evaluate JavaScript in which `viewer` is the viewer."""
        self.wait_until(lambda: self.evaluate(f"{VIEWERS}.length"))
        return self.evaluate(f"(viewer => {expression})({VIEWERS}.at(-1))", *arguments)

    def wait_until_painted(self):
        is_painted = "!viewer.frameRequest && viewer.views.every(v => v.canvas.ariaBusy == 'false')"
        self.wait_until(lambda: self.evaluate_viewer(is_painted))

    def locate_cell(self, panel, **index):
        """Return the canvas of the panel number `panel`, and the cell's centre in it."""
        self.wait_until_painted()
        return self.evaluate_viewer(
            """{
                const {model, camera, canvas} = viewer.views[arguments[0]];
                const position = model.findIndex({B: 0, H: 0, W: 0, D: 0, C: 0, ...arguments[1]});
                const cell = camera.toPixels(model.grid.computeRectangle(position));
                const {x, y, width, height} = cell;
                const {leftMargin, topMargin} = model.grid.data;
                return [canvas, leftMargin + x + width / 2, topMargin + y + height / 2];
            }""",
            panel,
            index,
        )

    def hover_cell(self, panel, **index):
        """Put the mouse on a cell, such as H=1, C=4, and return the inspector's text."""
        canvas, x, y = self.locate_cell(panel, **index)
        self.evaluate("arguments[0].scrollIntoView({block: 'center'})", canvas)
        left, top = self.evaluate(
            "(r => [r.left, r.top])(arguments[0].getBoundingClientRect())", canvas
        )
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(left + x), round(top + y))
        actions.perform()
        return self.get_inspector_text()

    def click_cell(self, panel, **index):
        self.hover_cell(panel, **index)
        ActionChains(self.driver).click().perform()
        return self.get_inspector_text()

    def get_inspector_text(self):
        self.wait_until_painted()
        script = "[...viewer.inspector.element.children].map(line => line.textContent.trim())"
        return "\n".join(self.evaluate_viewer(script))
