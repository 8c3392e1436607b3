// The chart of errors by layer, in which a click or an arrow key selects a layer.

/** @import {Model} from "../widget.js" */

/** @param {{model: Model, el: HTMLElement}} options */
function render({ model, el }) {
  el.classList.add("tl-layer-selector");
  el.tabIndex = 0;
  el.ariaLabel = "Error by layer. The left and right arrow keys select a layer.";

  function showSelection() {
    const selected = model.get("names").indexOf(model.get("value"));
    for (const [index, column] of el.querySelectorAll(".tl-layer-column").entries()) {
      column.classList.toggle("tl-selected", index === selected);
    }
  }

  function showChart() {
    el.innerHTML = model.get("markup");
    el.hidden = !model.get("markup");
    showSelection();
  }

  /** @param {number} index */
  function selectLayer(index) {
    const name = model.get("names")[index];
    if (name === undefined) return;
    model.set("value", name);
    model.save_changes();
  }

  el.addEventListener("click", (event) => {
    const column = /** @type {Element} */ (event.target).closest(".tl-layer-column");
    if (column) selectLayer([...el.querySelectorAll(".tl-layer-column")].indexOf(column));
  });
  el.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    event.stopPropagation();
    selectLayer(model.get("names").indexOf(model.get("value")) + step);
  });
  model.on("change:markup", showChart);
  model.on("change:value", showSelection);
  showChart();
}

export default { render };
