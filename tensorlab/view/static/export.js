/** @import {Viewer} from "./viewer.js" */
import { createElement, resetCanvas } from "./dom.js";

const MARGIN = 10;
const PIXEL_RATIO = 2;

/** @param {Blob} blob @param {string} fileName */
function downloadBlob(blob, fileName) {
  const url = URL.createObjectURL(blob);
  createElement("a", { href: url, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(url), 10_000);
}

/**
 * Paint the text below `root` where the browser laid it out, except that of controls.
 * @param {CanvasRenderingContext2D} context @param {HTMLElement} root
 */
function paintTextNodes(context, root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  context.textBaseline = "middle";
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    const parent = node.parentElement;
    if (!parent || parent.closest(".tl-toolbar, .tl-panel-controls, .tl-hint")) continue;
    const { color, fontWeight, fontSize, fontFamily, opacity } = getComputedStyle(parent);
    context.font = `${fontWeight} ${fontSize} ${fontFamily}`;
    Object.assign(context, { fillStyle: color, globalAlpha: Number(opacity) });
    for (const word of (node.textContent ?? "").matchAll(/\S+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const { left, top, height } = range.getBoundingClientRect();
      context.fillText(word[0], left, top + height / 2);
    }
  }
}

/** Save the current view, with its inspector and legend. @param {Viewer} viewer */
export async function savePng(viewer) {
  const { element, inspector, views } = viewer;
  for (const view of views) {
    view.isContentStale = true;
    view.paint(getComputedStyle(element).color, PIXEL_RATIO);
  }
  viewer.repaintContent();
  const bounds = element.getBoundingClientRect();
  const top = element.querySelector(".tl-panels")?.getBoundingClientRect().top ?? bounds.top;
  const [width, height] = [bounds.width + 2 * MARGIN, bounds.bottom - top + 2 * MARGIN];
  const canvas = createElement("canvas");
  const context = resetCanvas(canvas, width, height, PIXEL_RATIO);
  context.fillStyle = getComputedStyle(inspector.element).backgroundColor;
  context.fillRect(0, 0, width, height);
  context.translate(MARGIN - bounds.left, MARGIN - top);
  for (const source of element.querySelectorAll("canvas")) {
    const box = source.getBoundingClientRect();
    if (box.width) context.drawImage(source, box.left, box.top, box.width, box.height);
  }
  inspector.element.style.position = "static";
  paintTextNodes(context, element);
  inspector.element.style.position = "";
  downloadBlob(
    await new Promise((resolve) => canvas.toBlob((blob) => blob && resolve(blob))),
    "tensor.png",
  );
}

/** @param {Viewer} viewer */
export async function saveSvg({ host }) {
  downloadBlob(new Blob([await host.getSvg()], { type: "image/svg+xml" }), "tensor.svg");
}

/** Return the host's code, or Python that describes and locates the selection. @param {Viewer} viewer */
export function buildCode({ host, selection, navigator, views }) {
  if (host.getCode()) return host.getCode();
  const { data } = navigator.findModel("offset");
  const lines = ["import tensorlab as tl", "", `d = ${data.code}`];
  const owner = selection && views[selection.panel].baseModel;
  const index = selection?.index;
  if (!index || owner?.data.group !== data.group || owner.classifyIndex(index) !== "element") {
    return [...lines, "tl.show(d)\n"].join("\n");
  }
  const numbers = [...data.layoutAxes].map((axis) => index[axis]);
  const tuple = `(${numbers.join(", ")}${numbers.length === 1 ? "," : ""})`;
  return [...lines, `index = ${tuple}`, "print(d.locate(*index))", "tl.show(d, at=index)\n"].join(
    "\n",
  );
}
