/** @import {PanelView} from "./panel_view.js" */
import { RGB_LANES } from "./colors.js";
import { clamp, createColoredText, createElement, createSelect } from "./dom.js";

/** @param {PanelView} view */
function createLaneSelect(view) {
  const { colorizer, model } = view;
  const { data } = model;
  const name = data.isStorage ? "lane" : "channel";
  const lanes = Array.from({ length: model.grid.lanes.count }, (_, lane) => lane);
  if (colorizer.lane === RGB_LANES) lanes.unshift(RGB_LANES);
  const allLabel = colorizer.isError || colorizer.isHeat ? `all ${name}s` : "RGB";
  const options = lanes.map((lane) => (lane === RGB_LANES ? allLabel : `${name} ${lane}`));
  return createSelect(`Displayed ${name} of ${data.title}`, options, (index) => {
    colorizer.lane = lanes[index];
    view.viewer.repaintContent();
  });
}

/** @param {PanelView} view */
function createChoosers(view) {
  const { choosers, title } = view.model.data;
  const inputs = choosers.map(({ label, count }) =>
    createElement("input", {
      type: "number",
      min: "0",
      max: String(count - 1),
      placeholder: "all",
      "aria-label": `Displayed ${label} of ${title}`,
    }),
  );
  const applyInputs = () => {
    /** @type {Record<string, number>} */
    const choices = {};
    for (const [number, input] of inputs.entries()) {
      if (input.value === "") continue;
      const { label, count } = choosers[number];
      choices[label] = clamp(Math.round(input.valueAsNumber), 0, count - 1);
      input.valueAsNumber = choices[label];
    }
    view.viewer.runTask(() => view.applyChoices(choices));
  };
  return inputs.map((input, number) => {
    input.addEventListener("input", applyInputs);
    return createElement("label", {}, choosers[number].label, input);
  });
}

/** Create a panel's title, summary, formula and choosers. @param {PanelView} view */
export function createPanelHeader(view) {
  const { data, grid, host } = view.model;
  const controls = createElement("span", { class: "tl-panel-controls" });
  if (!grid.data.isTable) {
    if (host.request) controls.append(...createChoosers(view));
    if (grid.lanes.count > 1) controls.append(createLaneSelect(view));
  }
  const formula = data.formula.map((line) => {
    const words = line.split(/(\w+)/);
    const parts = words.map((word) => createColoredText(word, data.wordColors[word.toLowerCase()]));
    return createElement("span", {}, ...parts);
  });
  return createElement(
    "header",
    {},
    createElement("div", { class: "tl-panel-title" }, createElement("b", {}, data.title), controls),
    createElement("div", { class: "tl-muted" }, data.summary),
    createElement("div", { class: "tl-formula" }, ...formula),
  );
}
