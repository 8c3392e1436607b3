"""Pack the modules in static/ into one script, which needs no server and no build step."""

import base64
import functools
import gzip
import hashlib
import json
import re
from pathlib import Path

STATIC_DIRECTORY = Path(__file__).parent / "static"

# An expression for the promise of main.js. A page loads each version once. The modules import
# each other by relative path, so each is rewritten to a blob URL after those that it imports.
LOADER = """(globalThis.tensorlabViewer%(version)s ??= (async () => {
const stream = new Blob([Uint8Array.fromBase64("%(payload)s")]).stream();
const files = await new Response(stream.pipeThrough(new DecompressionStream("gzip"))).json();
const urls = {};
const link = (name) => urls[name] ??= URL.createObjectURL(new Blob(
[files[name].replace(/"\\.\\/(\\w+\\.js)"/g, (_, other) => JSON.stringify(link(other)))],
{type: "text/javascript"}));
const main = await import(link("main.js"));
main.install(files["viewer.css"]);
return main;
})())"""


@functools.cache
def _build_loader() -> str:
    files = {}
    for path in sorted(STATIC_DIRECTORY.glob("*.*")):
        without_comments = re.sub(r"(?s)/\*\*.*?\*/", "", path.read_text(encoding="utf-8"))
        lines = (line.strip() for line in without_comments.splitlines())
        files[path.name] = "\n".join(line for line in lines if line and not line.startswith("//"))
    source = json.dumps(files).encode()
    return LOADER.replace("\n", " ") % {
        "version": hashlib.sha256(source).hexdigest()[:8],
        "payload": compress_to_base64(source, level=9),
    }


def compress_to_base64(data: bytes, level: int) -> str:
    return base64.b64encode(gzip.compress(data, level, mtime=0)).decode()


def build_widget_module() -> str:
    """Return the JavaScript module of the anywidget."""
    # anywidget drops a model's messages if its module takes 2 s to load, so `render` waits instead.
    return (
        f"const loading = {_build_loader()};"
        "export default () => {"
        "const widget = loading.then((main) => main.createWidget());"
        "return {render: async (options) => (await widget).render(options)}; };"
    )


def build_viewer_script() -> str:
    """Return a <script> that turns each saved picture on its page into a viewer."""
    return f"<script data-tensorlab='viewer'>{_build_loader()}</script>"


def remove_viewer_script(html: str) -> str:
    """Remove the viewer from saved HTML, for a page that gets `build_viewer_script()` once.

    >>> remove_viewer_script(f"<p>picture</p>{build_viewer_script()}")
    '<p>picture</p>'
    """
    return re.sub(r"<script data-tensorlab=.*?</script>", "", html)
