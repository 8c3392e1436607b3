/** @import {Viewer} from "./viewer.js" */
import { listTransitions, playAnimation } from "./animation.js";
import { createButton, createElement, createSelect, resetCanvas } from "./dom.js";
import { buildCode, savePng, saveSvg } from "./export.js";
import { ZOOM_FACTOR } from "./input.js";
import { paintCells } from "./paint_cells.js";

/** @param {string} name @param {(Node | string)[]} children */
function createGroup(name, ...children) {
  return createElement(
    "span",
    { class: "tl-group", role: "group", "aria-label": name },
    ...children,
  );
}

/** @param {Viewer} viewer */
function createGoToGroup(viewer) {
  const storages = viewer.scene.panels.filter((panel) => panel.isStorage);
  const kinds = ["index"];
  if (storages.some((panel) => panel.coordinates[0] !== "offset")) kinds.push("texel");
  if (storages.length) kinds.push("offset", "byte");
  const input = createElement("input", {
    type: "text",
    class: "tl-address",
    "aria-label": "Go to address",
  });
  const updatePlaceholder = () => {
    input.placeholder = viewer.navigator.listComponents(kinds[select.selectedIndex]).join(", ");
  };
  const options = kinds.map((kind) => `Go to ${kind}`);
  const select = createSelect("Kind of address", options, updatePlaceholder);
  updatePlaceholder();
  input.addEventListener("focus", updatePlaceholder);
  input.addEventListener("keydown", ({ key }) => {
    if (key !== "Enter") return;
    viewer.runTask(() => viewer.navigator.goToAddress(kinds[select.selectedIndex], input.value));
  });
  return createGroup("Go to", select, input);
}

/** @param {Viewer} viewer */
function createZoomGroup(viewer) {
  return createGroup(
    "Zoom",
    createButton("−", "Zoom out", () => viewer.zoomBy(1 / ZOOM_FACTOR)),
    createButton("+", "Zoom in", () => viewer.zoomBy(ZOOM_FACTOR)),
    createButton("Fit", "Fit the whole tensor", () => viewer.fitPanels()),
  );
}

/** @param {Viewer} viewer @param {number} count */
function createMismatchGroup({ navigator }, count) {
  const label = `${count.toLocaleString("en")} ${count === 1 ? "mismatch" : "mismatches"}`;
  return createGroup(
    "Mismatches",
    createElement("span", { class: "tl-mismatch-count" }, label),
    createButton("‹", "Previous mismatch", () => navigator.stepToMismatch(-1)),
    createButton("›", "Next mismatch", () => navigator.stepToMismatch(1)),
    createButton("Worst", "Worst mismatch", () => navigator.goToWorstMismatch()),
  );
}

/** @param {Viewer} viewer */
function createColorGroup(viewer) {
  const colorizers = viewer.views
    .map((view) => view.colorizer)
    .filter(({ isError, isHeat, data }) => !(isError || isHeat || data.highlights));
  if (!colorizers.length) return "";
  const defaultRange = colorizers[0].data.range;
  const inputs = ["Minimum", "Maximum"].map((name, end) =>
    createElement("input", {
      type: "number",
      step: "any",
      placeholder: String(Number(defaultRange[end].toPrecision(3))),
      title: `${name} of the value range`,
      "aria-label": `${name} of the value range`,
    }),
  );
  const { valueColormap } = viewer.scene.palette;
  const isRgb = viewer.views.every(
    ({ colorizer, model }) => colorizer.hasRgb && !model.grid.data.isTable,
  );
  const gradient = `background:linear-gradient(90deg,${isRgb ? "#000,#fff" : valueColormap})`;
  const colorBar = createElement("span", { class: "tl-color-bar", style: gradient });
  const range = createElement("span", { class: "tl-range" }, inputs[0], colorBar, inputs[1]);
  range.addEventListener("input", () => {
    for (const colorizer of colorizers) {
      const [low, high] = inputs.map(({ value }, end) =>
        value ? Number(value) : colorizer.data.range[end],
      );
      colorizer.range = [low, high];
    }
    viewer.repaintContent();
  });
  if (colorizers.some(({ data }) => !data.grid.isTable)) return createGroup("Value range", range);

  range.hidden = true;
  const select = createSelect("Cell colours", ["Colour by channel", "Colour by value"], (index) => {
    for (const colorizer of colorizers) colorizer.colorsTablesByValue = index === 1;
    range.hidden = index === 0;
    viewer.element.classList.toggle("tl-by-value", index === 1);
    viewer.repaintContent();
  });
  return createGroup("Colours", select, range);
}

/** @param {Viewer} viewer */
function createAnimateGroup(viewer) {
  if (!listTransitions(viewer.views).length) return "";
  const button = createButton("▶ Animate", "Animate the cells into storage order", async () => {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    await viewer.runTask(() => playAnimation(viewer));
    button.ariaDisabled = null;
  });
  return createGroup("Animation", button);
}

/** @param {Viewer} viewer */
function createStepGroup(viewer) {
  const highlights = viewer.scene.panels.flatMap((panel) => panel.highlights ?? []);
  const lastStep = String(highlights.reduce((last, { step }) => Math.max(last, step), 0));
  if (lastStep === "0") return "";
  const slider = createElement("input", {
    type: "range",
    min: "0",
    max: lastStep,
    value: lastStep,
    "aria-label": "Step",
  });
  const readout = createElement("output", {}, `step ${lastStep} of ${lastStep}`);
  slider.addEventListener("input", () => {
    for (const { model } of viewer.views)
      model.highlights = model.indexHighlights(slider.valueAsNumber);
    readout.textContent = `step ${slider.value} of ${lastStep}`;
    viewer.repaintContent();
  });
  return createGroup("Steps", slider, readout);
}

/** @param {Viewer} viewer */
function createExportGroup(viewer) {
  const copyButton = createButton("Copy Python", "Copy Python", () =>
    viewer.runTask(async () => {
      await navigator.clipboard.writeText(buildCode(viewer));
      copyButton.textContent = "Copied ✓";
      setTimeout(() => copyButton.replaceChildren("Copy Python"), 1500);
    }),
  );
  return createGroup(
    "Export",
    createButton("PNG", "Save PNG", () => viewer.runTask(() => savePng(viewer))),
    createButton("SVG", "Save SVG", () => viewer.runTask(() => saveSvg(viewer))),
    copyButton,
  );
}

/** @param {Viewer} viewer */
export function createToolbar(viewer) {
  const { mismatches } = viewer.scene;
  return createElement(
    "div",
    { class: "tl-toolbar", role: "toolbar", "aria-label": "Tensor viewer" },
    createZoomGroup(viewer),
    createGoToGroup(viewer),
    mismatches ? createMismatchGroup(viewer, mismatches.count) : "",
    createColorGroup(viewer),
    createAnimateGroup(viewer),
    createStepGroup(viewer),
    createExportGroup(viewer),
  );
}

/** @param {Viewer} viewer */
export function createLegend({ scene }) {
  const entries = scene.legend.map(({ label, style }) => {
    const swatch = createElement("canvas");
    const cell = { rectangle: { x: 0, y: 0, width: 21, height: 14 }, style, lines: [] };
    paintCells(resetCanvas(swatch, 20, 13), [cell], scene.palette.neutral);
    const isChannel = scene.palette.channels.includes(style.color) && !style.isHatched;
    return createElement("span", isChannel ? { class: "tl-channel" } : {}, swatch, label);
  });
  return createElement("div", { class: "tl-legend" }, ...entries);
}
