/** @import {Host, Index, PanelData, Position, RegionData, Samples, Target} from "./types.js" */
import { Grid } from "./grid.js";
import { findSample, Region } from "./region.js";

const AXES = [..."BHWDC"];
const MAX_REGION_COUNT = 8;
const MAX_COPY_COUNT = 256;

/** @param {(axis: string) => number} getValue @returns {Index} */
export function buildIndex(getValue) {
  return Object.fromEntries(AXES.map((axis) => [axis, getValue(axis)]));
}

/** @param {Samples} samples @param {Samples} inner */
function containsSamples(samples, inner) {
  const last = inner.start + (inner.count - 1) * inner.step;
  return findSample(samples, inner.start) >= 0 && findSample(samples, last) >= 0;
}

/** One panel's grid, and the parts of its data that are loaded. */
export class PanelModel {
  /** @type {Region | null} The last texel that was read for the inspector. */
  probe = null;
  isLoading = false;
  isProbing = false;

  /**
   * @param {PanelData} data @param {number} number @param {Host} host
   * @param {Record<string, number>} choices The chosen slice, layer or plane, by chooser label.
   */
  constructor(data, number, host, choices = {}) {
    this.data = data;
    this.number = number;
    this.host = host;
    this.choices = choices;
    this.grid = new Grid(data.grid);
    this.regions = data.regions.map((region) => this.decodeRegion(region));
    this.highlights = this.indexHighlights(Infinity);
  }

  /** Return the highlights up to `lastStep`, by cell key. @param {number} lastStep */
  indexHighlights(lastStep) {
    const cells = this.data.highlights?.filter(({ step }) => step <= lastStep);
    return new Map(cells?.map((cell) => [this.computeCellKey(cell), cell]));
  }

  /** @param {RegionData} region */
  decodeRegion(region) {
    return new Region(region, this.data.dtype, this.grid.lanes.count);
  }

  /** @param {Position} position */
  computeCellKey({ row, column, lane }) {
    return (row * this.grid.columns.count + column) * this.grid.lanes.count + lane;
  }

  /** @param {Position} position @returns {Target} */
  getTarget(position) {
    const { grid, data, number } = this;
    if (!grid.isWithin(grid.data.gapBounds, position)) {
      return { panel: number, index: null, offset: grid.evaluateQuantity("offset", position) };
    }
    const index = buildIndex((axis) => grid.evaluateQuantity(axis, position) - data.origin[axis]);
    return { panel: number, index };
  }

  /** @param {Index | null} index @returns {"element" | "border" | "padding"} */
  classifyIndex(index) {
    const { sizes, paddedSizes, origin } = this.data;
    if (!index || AXES.some((axis) => index[axis] + origin[axis] >= paddedSizes[axis])) {
      return "padding";
    }
    const isElement = AXES.every((axis) => index[axis] >= 0 && index[axis] < sizes[axis]);
    return isElement ? "element" : "border";
  }

  /** @param {Index} index */
  findIndex(index) {
    const { grid, data } = this;
    const position = grid.findPosition(buildIndex((axis) => index[axis] + data.origin[axis]));
    return position && grid.isWithin(grid.data.gapBounds, position) ? position : null;
  }

  /**
   * Return the cells that show `target`: its element, its source in Tile, or its copies.
   * @param {Target} target @param {PanelModel} owner The panel that `target` is in.
   */
  findPositions({ index, offset = 0, panel }, owner) {
    /** @type {(Position | null)[]} */
    let positions = [];
    if (!index) {
      if (panel === this.number) positions = [this.grid.findPosition({ offset })];
    } else if (owner.data.group === this.data.group) {
      positions = [this.findIndex(index)];
    } else if (owner.classifyIndex(index) === "element" && this.data.isSource) {
      positions = [this.findIndex(buildIndex((axis) => index[axis] % this.data.sizes[axis]))];
    } else if (owner.classifyIndex(index) === "element" && owner.data.isSource) {
      positions = this.listCopies(index, owner.data.sizes).map((copy) => this.findIndex(copy));
    }
    return positions.filter((position) => position !== null);
  }

  /** @param {Index} index @param {Index} periods */
  listCopies(index, periods) {
    let copies = [index];
    for (const axis of AXES) {
      const count = Math.ceil((this.data.sizes[axis] - index[axis]) / periods[axis]);
      const values = Array.from(
        { length: Math.min(count, MAX_COPY_COUNT) },
        (_, repeat) => index[axis] + repeat * periods[axis],
      );
      copies = copies.flatMap((copy) => values.map((value) => ({ ...copy, [axis]: value })));
      copies = copies.slice(0, MAX_COPY_COUNT);
    }
    return copies;
  }

  /** Return the loaded region that has exactly this cell, or null. @param {Position} position */
  findCell(position) {
    for (const region of this.probe ? [...this.regions, this.probe] : this.regions) {
      const cell = region.findCell(position);
      if (cell >= 0) return { region, cell };
    }
    return null;
  }

  /** Return a loaded region that covers these samples in enough detail. @param {Samples} rows @param {Samples} columns */
  findRegion(rows, columns) {
    return this.regions.findLast(
      (region) =>
        region.requestedSteps.row <= rows.step &&
        region.requestedSteps.column <= columns.step &&
        containsSamples(region.rows, rows) &&
        containsSamples(region.columns, columns),
    );
  }

  /** @param {Samples} rows @param {Samples} columns */
  async readRegion(rows, columns) {
    const { number: panel, choices } = this;
    const data = await this.host.request?.({ type: "read_region", panel, choices, rows, columns });
    const region = this.decodeRegion(data);
    region.requestedSteps = { row: rows.step, column: columns.step };
    return region;
  }

  /** Read a region and keep it. After an error `isLoading` stays set, which ends the requests. @param {Samples} rows @param {Samples} columns */
  async loadRegion(rows, columns) {
    this.isLoading = true;
    this.regions.push(await this.readRegion(rows, columns));
    if (this.regions.length > MAX_REGION_COUNT) this.regions.splice(1, 1);
    this.isLoading = false;
  }

  /** @param {Position} position */
  async loadProbe({ row, column }) {
    this.isProbing = true;
    this.probe = await this.readRegion(
      { start: row, step: 1, count: 1 },
      { start: column, step: 1, count: 1 },
    );
    this.isProbing = false;
  }
}
