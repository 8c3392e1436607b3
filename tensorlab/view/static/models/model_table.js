// The chart and the sortable table of view/model_inspector.py. Python supplies every text.

/**
 * @typedef {[text: string, sortKey: number | null]} Cell
 * @typedef {[tensorName: string, cells: Cell[]]} Row
 * @typedef {{lines: string[], chart: string, hint: string, columns: string[], rows: Row[]}} Content
 * @typedef {object} Model
 * @property {(name: string) => any} get
 * @property {(name: string, value: unknown) => void} set
 * @property {() => void} save_changes
 * @property {(event: string, callback: () => void) => void} on
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {HTMLElement} parent @param {Tag} tag @param {string} [text] @param {string} [className]
 */
function appendElement(parent, tag, text = "", className = "") {
  const element = Object.assign(document.createElement(tag), { textContent: text, className });
  parent.append(element);
  return element;
}

/** @param {Cell} first @param {Cell} second */
function compareCells([firstText, firstKey], [secondText, secondKey]) {
  if (firstKey !== null && secondKey !== null) return firstKey - secondKey;
  return firstText.localeCompare(secondText, undefined, { numeric: true });
}

/** @param {{model: Model, el: HTMLElement}} options */
function render({ model, el }) {
  /** @type {Content} */
  const { lines, chart, hint, columns, rows } = model.get("content");
  const root = appendElement(el, "div", "", "tl-model tex2jax_ignore mathjax_ignore");
  const summary = appendElement(root, "div", "", "tl-model-summary");
  for (const line of lines) appendElement(summary, "div", line);
  const chartElement = appendElement(root, "div", "", "tl-model-chart");
  chartElement.innerHTML = chart;
  const controls = appendElement(root, "div", "", "tl-model-controls");
  const filter = appendElement(controls, "input");
  Object.assign(filter, {
    type: "search",
    placeholder: "Filter, such as conv2d",
    ariaLabel: "Filter",
  });
  const status = appendElement(controls, "span");
  const scroller = appendElement(root, "div", "", "tl-model-rows");
  const table = appendElement(scroller, "table");
  const header = appendElement(appendElement(table, "thead"), "tr");
  const body = appendElement(table, "tbody");

  /** @param {number} index */
  function toggleSelection(index) {
    model.set("selection", model.get("selection") === rows[index][0] ? null : rows[index][0]);
    model.save_changes();
  }

  const rowElements = rows.map(([name, cells], index) => {
    const element = Object.assign(appendElement(body, "tr"), { title: name, tabIndex: 0 });
    for (const [text, key] of cells)
      appendElement(element, "td", text, key === null ? "" : "tl-number");
    element.addEventListener("click", () => toggleSelection(index));
    element.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.stopPropagation(); // JupyterLab would move the focus to the cell's editor.
      toggleSelection(index);
    });
    return element;
  });
  const marks = [...chartElement.querySelectorAll("[data-row]")].map((element) => {
    const index = Number(element.getAttribute("data-row"));
    element.addEventListener("click", () => {
      toggleSelection(index);
      scroller.scrollTop = rowElements[index].offsetTop - scroller.clientHeight / 2;
    });
    return { element, index };
  });

  for (const [column, title] of columns.entries()) {
    const isNumeric = rows[0][1][column][1] !== null;
    const cell = appendElement(header, "th", "", isNumeric ? "tl-number" : "");
    appendElement(cell, "button", title).addEventListener("click", () => {
      // Sizes and times start with the largest; names and the layer index, with the first.
      const isDescending = cell.ariaSort ? cell.ariaSort === "ascending" : isNumeric && column > 0;
      for (const other of header.children) other.ariaSort = null;
      cell.ariaSort = isDescending ? "descending" : "ascending";
      const sign = isDescending ? -1 : 1;
      const order = [...rows.keys()].sort(
        (i, j) => sign * compareCells(rows[i][1][column], rows[j][1][column]),
      );
      for (const index of order) body.append(rowElements[index]);
      scroller.scrollTop = 0;
    });
  }

  function showState() {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const [index, [name, cells]] of rows.entries()) {
      const text = [name, ...cells.map((cell) => cell[0])].join(" ").toLowerCase();
      rowElements[index].hidden = !words.every((word) => text.includes(word));
      rowElements[index].classList.toggle("tl-selected", name === model.get("selection"));
    }
    for (const { element, index } of marks) {
      element.classList.toggle("tl-filtered", Boolean(rowElements[index].hidden));
      element.classList.toggle("tl-selected", rows[index][0] === model.get("selection"));
    }
    const count = rowElements.filter((element) => !element.hidden).length;
    status.textContent = `${count} of ${rows.length} tensors. ${hint}`;
  }
  filter.addEventListener("input", showState);
  model.on("change:selection", showState);
  showState();
}

export default { render };
