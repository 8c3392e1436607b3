// The entry point, for widgets and for saved outputs.

import { createElement } from "./dom.js";
import { Viewer } from "./viewer.js";

export { createWidget } from "./widget.js";

/** @param {string} base64 */
function decompressJson(base64) {
  const stream = new Blob([Uint8Array.fromBase64(base64)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Replace a still image by a viewer of its embedded scene. @param {HTMLElement} container */
async function mountSavedViewer(container) {
  const still = /** @type {HTMLImageElement} */ (container.querySelector("img"));
  const viewer = new Viewer(await decompressJson(container.dataset.scene ?? ""), {
    request: null,
    onSelect() {},
    getCode: () => "",
    getSvg: async () => new TextDecoder().decode(Uint8Array.fromBase64(still.src.split(",")[1])),
  });
  still.style.display = "none";
  container.append(viewer.element);
  viewer.start(null);
}

// A saved output that is hidden behind its live widget has no size, and gets no viewer.
const sizeObserver = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (!contentRect.width) continue;
    sizeObserver.unobserve(target);
    const element = /** @type {SavedSceneElement} */ (target);
    element.mounting ??= mountSavedViewer(element);
  }
});

class SavedSceneElement extends HTMLElement {
  /** @type {Promise<void> | null} */
  mounting = null;

  connectedCallback() {
    sizeObserver.observe(this);
  }

  disconnectedCallback() {
    sizeObserver.unobserve(this);
  }
}

/** Add the style sheet, and activate the page's saved outputs. @param {string} css */
export function install(css) {
  document.head.append(createElement("style", {}, css));
  if (!customElements.get("tensorlab-scene")) {
    customElements.define("tensorlab-scene", SavedSceneElement);
  }
}
