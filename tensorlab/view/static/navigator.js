// Moves the selection to an index, a texel, an offset or a mismatch.

/** @import {Target} from "./types.js" */
/** @import {Viewer} from "./viewer.js" */
import { buildIndex } from "./panel_model.js";

export class Navigator {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.mismatches = viewer.scene.mismatches;
  }

  /** Return the panel that an address of this kind refers to. @param {string} kind */
  findModel(kind) {
    const { activeView, views } = this.viewer;
    const models = [activeView, ...views.toReversed()].map((view) => view.baseModel);
    return models.find(({ data }) => kind === "index" || data.isStorage) ?? models[0];
  }

  /** Return the names of the numbers in an address of this kind. @param {string} kind */
  listComponents(kind) {
    const { data } = this.findModel(kind);
    if (kind === "index") return [...data.layoutAxes].map((axis) => data.axisNames[axis]);
    return kind === "texel" ? data.coordinates : [kind];
  }

  /** @param {string} kind "index", "texel", "offset" or "byte" @param {string} text */
  goToAddress(kind, text) {
    const model = this.findModel(kind);
    const { data, grid } = model;
    const components = this.listComponents(kind);
    const numbers = text
      .split(/[\s,()[\]]+/)
      .filter(Boolean)
      .map(Number);
    if (numbers.length !== components.length || !numbers.every(Number.isInteger)) {
      const count = components.length === 1 ? "1 integer" : `${components.length} integers`;
      throw new Error(`The ${kind} needs ${count} (${components.join(", ")}); got "${text}".`);
    }
    let position;
    if (kind === "index") {
      position = model.findIndex(buildIndex((axis) => numbers[data.layoutAxes.indexOf(axis)] ?? 0));
      if (position && model.classifyIndex(model.getTarget(position).index) === "padding")
        position = null;
    } else if (kind === "texel") {
      position = grid.findPosition(
        Object.fromEntries(components.map((name, n) => [name, numbers[n]])),
      );
    } else {
      const offset = kind === "byte" ? Math.floor(numbers[0] / data.itemSize) : numbers[0];
      position = grid.findPosition({ offset });
    }
    if (!position) {
      throw new Error(
        `The ${kind} ${numbers.join(", ")} is outside ${data.title}: ${data.summary}.`,
      );
    }
    this.goToTarget(model.getTarget(position));
  }

  /** @param {Target} target */
  goToTarget(target) {
    this.viewer.select(target);
    this.viewer.zoomToSelection();
  }

  /** Return a number that orders the cells of the compared tensor. @param {Target} target */
  computeRank({ panel, index, offset = 0 }) {
    const model = this.viewer.views[panel].baseModel;
    const { isStorage, layoutAxes, paddedSizes } = model.data;
    const position = index && model.findIndex(index);
    if (!position) return offset;
    if (isStorage) return model.grid.evaluateQuantity("offset", position);
    return [...layoutAxes].reduce((rank, axis) => rank * paddedSizes[axis] + index[axis], 0);
  }

  /** Go to the next or the previous mismatch, and wrap around. @param {1 | -1} direction */
  stepToMismatch(direction) {
    const { mismatches, viewer } = this;
    if (!mismatches) return;
    const { selection, views, host } = viewer;
    const model = views[mismatches.panel].baseModel;
    const [position] = selection
      ? model.findPositions(selection, views[selection.panel].baseModel)
      : [];
    const current = position ? model.getTarget(position) : null;
    if (host.request && mismatches.first.length < mismatches.count) {
      const reply = host.request({ type: "find_mismatch", current, direction });
      viewer.runTask(async () => this.goToTarget(await reply));
      return;
    }
    const ordered = direction > 0 ? mismatches.first : mismatches.first.toReversed();
    const rank = current ? this.computeRank(current) : -direction * Infinity;
    const next = ordered.find((target) => direction * (this.computeRank(target) - rank) > 0);
    this.goToTarget(next ?? ordered[0]);
  }

  goToWorstMismatch() {
    if (this.mismatches) this.goToTarget(this.mismatches.worst);
  }
}
