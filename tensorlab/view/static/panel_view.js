/** @import {Side} from "./grid.js" */
/** @import {Position, Target} from "./types.js" */
/** @import {Viewer} from "./viewer.js" */
import { Camera } from "./camera.js";
import { Colorizer, RGB_LANES } from "./colors.js";
import { clamp, createElement, resetCanvas } from "./dom.js";
import { KEYBOARD_HELP, listenToKeyboard, listenToPointer } from "./input.js";
import { Minimap } from "./minimap.js";
import { listVisibleCells, paintCells, paintTexelOutlines, showsCells } from "./paint_cells.js";
import { ImagePainter, paintMarkers, paintRing } from "./paint_image.js";
import { paintRulers } from "./paint_rulers.js";
import { createPanelHeader } from "./panel_header.js";
import { PanelModel } from "./panel_model.js";
import { findSample } from "./region.js";

const EDGE = 3; // Room for the outline of the last row and column.
const SAMPLE_PIXEL_COUNT = 1.5;
const SNAP_DISTANCE = 9;

/**
 * Return the samples of the texels `first` to `last`, extended by the share `margin` at each end.
 * @param {Side} side @param {number} first @param {number} last
 * @param {number} step @param {number} margin
 */
function buildSamples(side, first, last, step, margin) {
  const extension = Math.ceil((last - first + 1) * margin);
  const start = Math.max(first - extension, 0);
  const stop = Math.min(last + extension, side.count - 1);
  return { start, step, count: Math.floor((stop - start) / step) + 1 };
}

/** One panel on the page: its header, canvas and minimap. */
export class PanelView {
  painter = new ImagePainter();
  /** The cells and rulers, kept so that hovering repaints only the outlines. */
  contentCanvas = createElement("canvas");
  isContentStale = true;
  paintedOutlines = "";
  latestChoices = {};
  /** Set while the animation draws the cells. */
  hidesCells = false;

  /** @param {PanelModel} model @param {Viewer} viewer */
  constructor(model, viewer) {
    this.viewer = viewer;
    /** The whole panel; `model` is the part that the choosers select. */
    this.baseModel = model;
    this.model = model;
    this.camera = new Camera(model.grid);
    this.colorizer = new Colorizer(model, viewer.scene.palette);
    this.canvas = createElement("canvas", {
      class: "tl-canvas",
      tabindex: "0",
      role: "application",
      "aria-label": `${model.data.title}: ${model.data.summary}`,
      "aria-description": KEYBOARD_HELP,
    });
    this.minimap = new Minimap(this);
    this.header = createPanelHeader(this);
    this.body = createElement("div", { class: "tl-panel-body" }, this.canvas, this.minimap.canvas);
    const kind = model.grid.data.isTable ? "tl-table" : "tl-image";
    this.element = createElement("section", { class: `tl-panel ${kind}` }, this.header, this.body);
    this.canvas.addEventListener("focus", () => viewer.setActiveView(this));
    listenToPointer(this);
    listenToKeyboard(this);
  }

  /** Return the canvas height at which the whole image fills `width`. @param {number} width */
  measureHeight(width) {
    const { columns, rows, data } = this.baseModel.grid;
    const scale = (width - data.leftMargin - EDGE) / columns.length;
    return Math.round(rows.length * scale) + data.topMargin;
  }

  /** @param {number} availableWidth @param {number} imageHeight */
  resize(availableWidth, imageHeight) {
    const { columns, rows, data } = this.model.grid;
    const width = availableWidth - data.leftMargin - EDGE;
    if (data.isTable) this.camera.resize(Math.min(columns.length, width), rows.length);
    else this.camera.resize(width, imageHeight - data.topMargin);
    this.isContentStale = true;
  }

  /** Show only the chosen slice, layer or plane. @param {Record<string, number>} choices */
  async applyChoices(choices) {
    const { number, host } = this.baseModel;
    this.latestChoices = choices;
    let model = this.baseModel;
    if (Object.keys(choices).length) {
      const data = await host.request?.({ type: "choose", panel: number, choices });
      model = new PanelModel(data, number, host, choices);
    }
    if (choices !== this.latestChoices) return;
    const previousCamera = this.camera;
    this.model = model;
    this.camera = new Camera(model.grid);
    this.camera.goHome();
    this.viewer.resizePanels();
    // Stepping from one slice to the next keeps the region in view.
    const { rows, columns } = previousCamera.grid;
    if (rows.length === model.grid.rows.length && columns.length === model.grid.columns.length) {
      this.camera.copyFrom(previousCamera);
    }
  }

  /** @param {MouseEvent} event */
  toViewportPoint(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const { leftMargin, topMargin } = this.model.grid.data;
    return { x: event.clientX - left - leftMargin, y: event.clientY - top - topMargin };
  }

  /** @param {Target | null} target */
  findPositions(target) {
    return target ? this.model.findPositions(target, this.viewer.views[target.panel].model) : [];
  }

  /** Return the cell under a pixel of the viewport. @param {{x: number, y: number}} point */
  findTarget({ x, y }) {
    const { model, camera } = this;
    const { rows, columns, lanes, laneHeight } = model.grid;
    if (x < 0 || y < 0) return null;
    const point = camera.toGridPoint(x, y);
    const position = {
      row: rows.findExactNumber(point.y),
      column: columns.findExactNumber(point.x),
      lane: this.colorizer.lane === RGB_LANES ? 0 : this.colorizer.lane,
    };
    if (showsCells(camera)) {
      const lane = Math.floor((point.y - rows.computeDistance(position.row)) / laneHeight);
      position.lane = clamp(lane, 0, lanes.count - 1);
      return model.grid.hasCell(position) ? model.getTarget(position) : null;
    }
    const mismatch = this.findNearbyMismatch(x, y);
    if (mismatch) return model.getTarget(mismatch);
    if (!model.grid.hasCell(position)) return null;
    // A pixel shows one sample of many texels. That one's value is loaded.
    const region = this.findBestRegion();
    if (
      findSample(region.rows, position.row) >= 0 &&
      findSample(region.columns, position.column) >= 0
    ) {
      position.row -= (position.row - region.rows.start) % region.rows.step;
      position.column -= (position.column - region.columns.start) % region.columns.step;
    }
    return model.getTarget(position);
  }

  /** Return a ringed mismatch close to a pixel. @param {number} x @param {number} y */
  findNearbyMismatch(x, y) {
    if (!this.findBestRegion().markers.length) return undefined;
    const targets = this.viewer.scene.mismatches?.first ?? [];
    return targets
      .flatMap((target) => this.findPositions(target))
      .find((position) => {
        const cell = this.camera.toPixels(this.model.grid.computeRectangle(position));
        return (
          Math.hypot(cell.x + cell.width / 2 - x, cell.y + cell.height / 2 - y) < SNAP_DISTANCE
        );
      });
  }

  /** @param {number} deltaX @param {number} deltaY */
  moveSelection(deltaX, deltaY) {
    const { grid } = this.model;
    const { firstRow, firstColumn } = this.camera.getVisibleTexels();
    const [current] = this.findPositions(this.viewer.selection);
    let position = { row: firstRow, column: firstColumn, lane: 0 };
    if (current) {
      const line = current.row * grid.lanes.count + current.lane + deltaY;
      const row = Math.floor(line / grid.lanes.count);
      position = { row, column: current.column + deltaX, lane: line - row * grid.lanes.count };
    }
    if (!grid.hasCell(position)) return;
    this.camera.reveal(grid.computeRectangle(position));
    this.viewer.onCameraChange(this);
    this.viewer.select(this.model.getTarget(position), this);
  }

  /** Return the samples that the viewport needs. @param {number} margin */
  getVisibleSamples(margin) {
    const { camera } = this;
    const { rows, columns, lanes } = camera.grid;
    const { firstRow, lastRow, firstColumn, lastColumn } = camera.getVisibleTexels();
    const pixelCount = SAMPLE_PIXEL_COUNT * Math.sqrt(Math.max(lanes.count / 4, 1));
    const rowStep = Math.ceil(pixelCount / (rows.unit * camera.scaleY));
    const columnStep = Math.ceil(pixelCount / (columns.unit * camera.scaleX));
    return {
      rows: buildSamples(rows, firstRow, lastRow, rowStep, margin),
      columns: buildSamples(columns, firstColumn, lastColumn, columnStep, margin),
    };
  }

  findBestRegion() {
    const { rows, columns } = this.getVisibleSamples(0);
    return this.model.findRegion(rows, columns) ?? this.model.regions[0];
  }

  /** Request the region in view, if it is not loaded. */
  loadDetail() {
    const { model } = this;
    const visible = this.getVisibleSamples(0);
    const isLoaded = Boolean(model.findRegion(visible.rows, visible.columns));
    if (this.canvas.ariaBusy !== String(!isLoaded)) this.canvas.ariaBusy = String(!isLoaded);
    if (isLoaded || model.isLoading || !model.host.request) return;
    const margin = visible.rows.count * visible.columns.count < 4000 ? 1 : 0.1;
    const { rows, columns } = this.getVisibleSamples(margin);
    this.viewer.runTask(async () => {
      await model.loadRegion(rows, columns);
      this.isContentStale = true;
    });
  }

  /** @param {CanvasRenderingContext2D} context */
  clipToViewport(context) {
    const { leftMargin, topMargin } = this.model.grid.data;
    const overhang = this.camera.showsAll ? EDGE - 1 : 0;
    context.translate(leftMargin, topMargin);
    context.beginPath();
    context.rect(
      -overhang,
      -overhang,
      this.camera.width + 2 * overhang,
      this.camera.height + 2 * overhang,
    );
    context.clip();
  }

  /** @param {CanvasRenderingContext2D} context @param {string} textColor */
  paintContent(context, textColor) {
    const { model, camera, colorizer } = this;
    const { grid } = model;
    const { rows, columns } = this.getVisibleSamples(0);
    const loaded = model.findRegion(rows, columns);
    context.save();
    this.clipToViewport(context);
    if (loaded && showsCells(camera)) {
      const cells = listVisibleCells(model, camera, colorizer);
      if (!this.hidesCells) paintCells(context, cells, textColor);
      if (grid.lanes.count > 1) {
        const color = grid.data.isTable ? colorizer.palette.neutral : textColor;
        paintTexelOutlines(context, cells, grid.lanes.count, color);
      }
    } else {
      const coarseToFine = model.regions.toSorted((a, b) => b.rows.step - a.rows.step);
      context.drawImage(
        this.painter.paintRegions(camera, loaded ? [loaded] : coarseToFine, colorizer),
        0,
        0,
      );
      paintMarkers(context, camera, model, loaded ?? model.regions[0], colorizer.palette.failure);
    }
    context.restore();
    context.translate(grid.data.leftMargin, grid.data.topMargin);
    paintRulers(context, camera, textColor);
  }

  /** @param {CanvasRenderingContext2D} context @param {Position} position @param {string} color @param {number} lineWidth */
  paintOutline(context, position, color, lineWidth) {
    const { x, y, width, height } = this.camera.toPixels(
      this.model.grid.computeRectangle(position),
    );
    if (!showsCells(this.camera)) {
      paintRing(context, x + width / 2, y + height / 2, 2 + 1.5 * lineWidth, "#fff", "#000");
      return;
    }
    context.beginPath();
    context.roundRect(
      Math.round(x) - 0.5,
      Math.round(y) - 0.5,
      Math.round(width),
      Math.round(height),
      2,
    );
    if (!this.model.grid.data.isTable) {
      Object.assign(context, { strokeStyle: "#000", lineWidth: lineWidth + 3 }).stroke();
      color = "#ffe600";
    }
    Object.assign(context, { strokeStyle: color, lineWidth }).stroke();
  }

  /** @param {string} textColor @param {number} ratio Device pixels in one CSS pixel. */
  paint(textColor, ratio = devicePixelRatio) {
    const { camera, viewer } = this;
    const width = camera.width + camera.grid.data.leftMargin + EDGE;
    const height = camera.height + camera.grid.data.topMargin + EDGE;
    const hovered = this.findPositions(viewer.hover);
    const selected = this.findPositions(viewer.selection);
    const outlines = JSON.stringify([hovered, selected]);
    if (!this.isContentStale && outlines === this.paintedOutlines) return;
    this.paintedOutlines = outlines;
    if (this.isContentStale) {
      this.loadDetail();
      this.paintContent(resetCanvas(this.contentCanvas, width, height, ratio), textColor);
      this.minimap.paint(textColor);
      // One finger scrolls the page until there is something to pan.
      this.canvas.style.touchAction = camera.isHome ? "pan-y" : "none";
      this.isContentStale = false;
    }
    const context = resetCanvas(this.canvas, width, height, ratio);
    context.drawImage(this.contentCanvas, 0, 0, width, height);
    this.clipToViewport(context);
    for (const position of hovered) this.paintOutline(context, position, textColor, 1.5);
    for (const position of selected) this.paintOutline(context, position, textColor, 2.5);
  }
}
