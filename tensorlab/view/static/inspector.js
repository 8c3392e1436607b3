/** @import {PanelModel} from "./panel_model.js" */
/** @import {PanelView} from "./panel_view.js" */
/** @import {Index, PanelData, Position, Target} from "./types.js" */
/** @import {Viewer} from "./viewer.js" */
import { createColoredText, createElement, updateChildren } from "./dom.js";
import { formatBits, formatHexadecimal, formatValue } from "./numbers.js";
import { IGNORED, MISMATCH } from "./region.js";

const LINE_HEIGHT = 19;
const POINTER_CLEARANCE = 28;
const MAX_EXPANDED_STORAGE_COUNT = 2;

/** @typedef {{view: PanelView, position: Position}} Match A cell of `view.baseModel`. */

/** Expected memory has the addresses of the actual memory beside it. @param {PanelData} data */
function hasOwnAddress(data) {
  return data.isStorage && data.role !== "expected";
}

/** @param {(Node | string)[]} children */
function createField(...children) {
  return createElement("span", { class: "tl-field" }, ...children, " ");
}

/** @param {string} name @param {string | number} value */
function createNamedField(name, value) {
  return createField(createElement("span", { class: "tl-muted" }, `${name} `), String(value));
}

/** @param {PanelModel} model @param {Index} index */
function formatIndex({ data }, index) {
  const parts = Object.entries(data.axisNames).flatMap(([axis, name]) => [
    ", ",
    createColoredText(`${name}=${index[axis]}`, data.wordColors[name]),
  ]);
  return ["(", ...parts.slice(1), ")"];
}

/** @param {Match} match */
function createAddressLine({ view: { baseModel }, position }) {
  const { data, grid } = baseModel;
  /** @param {string} quantity */
  const evaluate = (quantity) => grid.evaluateQuantity(quantity, position);
  const fields = [createField(createElement("b", {}, data.storage))];
  if (grid.hasQuantity("s")) fields.push(createNamedField("slice", evaluate("s")));
  if (grid.lanes.count > 1) fields.push(createNamedField("lane", position.lane));
  if (data.coordinates[0] !== "offset") {
    const texel = data.coordinates.map(evaluate).join(", ");
    fields.push(createNamedField("texel", data.coordinates.length > 1 ? `(${texel})` : texel));
  }
  const offset = evaluate("offset");
  fields.push(createNamedField("offset", offset), createNamedField("byte", offset * data.itemSize));
  return createElement("div", {}, ...fields);
}

/** Return the address formula with this cell's numbers in it. @param {Match} match */
function createEquationLine({ view: { baseModel }, position }) {
  const { data, grid } = baseModel;
  const { index } = baseModel.getTarget(position);
  const fields = data.equations.map(({ label, quantity, template }) => {
    const terms = template.split(/[{}]/).map((part, number) => {
      if (number % 2 === 0) return part;
      const axis = part.replace("index.", "");
      const value = axis === part ? grid.evaluateQuantity(part, position) : index?.[axis];
      return createColoredText(String(value), data.wordColors[data.axisNames[axis] ?? part]);
    });
    const isTrivial = /^\{[^}]*\}$|^0$/.test(template);
    const result = isTrivial ? "" : ` = ${grid.evaluateQuantity(quantity, position)}`;
    return createField(createColoredText(label, data.wordColors[label]), " = ", ...terms, result);
  });
  return createElement("div", { class: "tl-equations" }, ...(index ? fields : []));
}

/** Describes the hovered or selected cell: its index, values, bits and addresses. */
export class Inspector {
  element = createElement("div", {
    class: "tl-inspector",
    role: "status",
    "aria-label": "Inspector",
  });

  state = "";
  pointerY = 0;
  lift = 0;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    const storages = viewer.scene.panels.filter(hasOwnAddress);
    const expandedCount = storages.filter((panel) => panel.equations.length).length;
    this.expandsAll = expandedCount <= MAX_EXPANDED_STORAGE_COUNT;
    // A fixed height keeps the page still while the pointer moves.
    const lineCount = 1 + storages.length + (this.expandsAll ? expandedCount : 1);
    this.element.style.minHeight = `${lineCount * LINE_HEIGHT}px`;
  }

  /** Return the loaded cell, or start to load it. @param {Match[]} matches Views of one value. @param {Target} target */
  findValue(matches, target) {
    for (const { view, position } of matches) {
      const [shownPosition] = view.findPositions(target);
      const loaded =
        view.baseModel.findCell(position) ?? (shownPosition && view.model.findCell(shownPosition));
      if (loaded) return { ...loaded, data: view.model.data };
    }
    const [{ view, position }] = matches;
    if (view.baseModel.host.request && !view.baseModel.isProbing) {
      this.viewer.runTask(() => view.baseModel.loadProbe(position));
    }
    return null;
  }

  /** @param {Match[]} matches @param {Target} target */
  createValueFields(matches, target) {
    const valued = matches.filter(
      ({ view }) => !view.model.data.highlights || view.model.data.hasBits,
    );
    const groups = Map.groupBy(valued, ({ view }) => view.model.data.valueName);
    const fields = [];
    let flags = 0;
    for (const [name, views] of groups) {
      const loaded = this.findValue(views, target);
      const text = loaded ? formatValue(loaded.region.values[loaded.cell], loaded.data.dtype) : "…";
      const field = createNamedField(name, text);
      fields.push(field);
      if (!loaded) continue;
      flags |= loaded.region.flags[loaded.cell];
      if (!loaded.data.hasBits) continue;
      const bytes = loaded.region.getBytes(loaded.cell);
      const bits = formatBits(bytes, loaded.data.dtype);
      if (groups.size === 1) {
        fields.push(createNamedField("bits", `${formatHexadecimal(bytes)} = ${bits}`));
      } else {
        field.append(
          createElement("span", { class: "tl-muted", title: bits }, `${formatHexadecimal(bytes)} `),
        );
      }
    }
    if (flags & MISMATCH) fields.push(createElement("b", { class: "tl-badge" }, "✕ mismatch"));
    if (flags & IGNORED) fields.push(createField("not compared"));
    return fields;
  }

  /** @param {Target} target */
  createLines(target) {
    const owner = this.viewer.views[target.panel].baseModel;
    const matches = this.viewer.views.flatMap((view) => {
      const isCopy = owner.data.isSource && view.model.data.group !== owner.data.group;
      const [position] = isCopy ? [] : view.baseModel.findPositions(target, owner);
      return position ? [{ view, position }] : [];
    });
    const kind = owner.classifyIndex(target.index);
    const name = target.index ? formatIndex(owner, target.index) : [];
    const title = createElement("b", {}, kind === "element" ? "" : `${kind} `, ...name);
    const firstLine = createElement(
      "div",
      {},
      createField(title),
      ...this.createValueFields(matches, target),
    );
    const source = matches.find(({ view }) => view.model.data.isSource && !owner.data.isSource);
    const sourceIndex = source?.view.baseModel.getTarget(source.position).index;
    if (sourceIndex)
      firstLine.append(
        createField("copied from ", ...formatIndex(source.view.baseModel, sourceIndex)),
      );

    const storages = matches.filter(({ view }) => hasOwnAddress(view.model.data));
    const expanded = storages.find(({ view }) => view.baseModel === owner) ?? storages[0];
    const storageLines = storages.flatMap((match) => {
      const hasEquations =
        match.view.model.data.equations.length && (this.expandsAll || match === expanded);
      return hasEquations
        ? [createAddressLine(match), createEquationLine(match)]
        : [createAddressLine(match)];
    });
    return [firstLine, ...storageLines];
  }

  /** Move above the pointer, if sticking to the window's edge would cover the hovered cell. */
  avoidPointer() {
    const { element, viewer } = this;
    const { top, bottom } = element.getBoundingClientRect();
    const isCovering = viewer.hover && this.pointerY > top + this.lift - POINTER_CLEARANCE / 2;
    const isStuck = top + this.lift < viewer.panelContainer.getBoundingClientRect().bottom - 1;
    this.lift = isCovering && isStuck ? bottom + this.lift - this.pointerY + POINTER_CLEARANCE : 0;
    element.style.translate = this.lift ? `0 ${-this.lift}px` : "";
  }

  update() {
    const { hover, selection, views } = this.viewer;
    const target = hover ?? selection;
    const lines = target ? this.createLines(target) : [];
    const state = JSON.stringify([Boolean(hover), lines.map((line) => line.textContent)]);
    if (state === this.state) return;
    this.state = state;
    // A screen reader announces selections, not each cell that the pointer crosses.
    const politeness = hover ? "off" : "polite";
    if (this.element.ariaLive !== politeness) this.element.ariaLive = politeness;
    this.element.classList.toggle("tl-idle", !target);
    this.avoidPointer();
    if (target) {
      updateChildren(this.element, lines);
      return;
    }
    const hasImage = views.some((view) => !view.model.grid.data.isTable);
    const hint = `Hover over a cell to find it in every panel; click to keep it. ${
      hasImage
        ? "Double-click for values; Ctrl + scroll or pinch to zoom; drag to pan."
        : "Ctrl + scroll to zoom."
    }`;
    this.element.replaceChildren(createElement("div", { class: "tl-muted tl-hint" }, hint));
  }
}
