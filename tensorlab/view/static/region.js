/** @import {Position, RegionData, Samples} from "./types.js" */
import { decodeBytes, viewAsDtype } from "./numbers.js";

// The bits of view/regions.py's CellFlag.
export const MISMATCH = 1;
export const IGNORED = 2;
export const BORDER = 4;
export const PADDING = 8;
export const ABSENT = 16;
export const NEAR_MISMATCH = 32;

const CLUSTER_SIZE = 8;
const MAX_ISOLATED_CLUSTER_SAMPLE_COUNT = 6;
const MAX_MARKER_COUNT = 60;

/** Return the sample that stands for texel `number`, or -1. @param {Samples} samples @param {number} number */
export function findSample({ start, step, count }, number) {
  const sample = Math.floor((number - start) / step);
  return number >= 0 && sample >= 0 && sample < count ? sample : -1;
}

/** The values and flags of equally spaced texels, in row, column, lane order. */
export class Region {
  /** @type {{key: string, pixels: Uint32Array} | null} */
  colorCache = null;

  /** @param {RegionData} data @param {string} dtype @param {number} laneCount */
  constructor(data, dtype, laneCount) {
    this.rows = data.rows;
    this.columns = data.columns;
    this.laneCount = laneCount;
    this.bytes = decodeBytes(data.values);
    this.values = viewAsDtype(this.bytes, dtype);
    this.flags = decodeBytes(data.flags);
    // Python may round a step up; these are the finest steps that the region answers.
    this.requestedSteps = { row: data.rows.step, column: data.columns.step };
    /** @type {number[]} */
    this.mismatchSamples = [];
    const sampleCount = data.rows.count * data.columns.count;
    for (let sample = 0; sample < sampleCount; sample++) {
      if (this.flags[sample * laneCount] & NEAR_MISMATCH) this.mismatchSamples.push(sample);
    }
    this.mismatchShare = this.mismatchSamples.length / sampleCount;
    this.markers = this.findIsolatedMismatches();
  }

  /** Return the index in `values` of exactly this cell, or -1. @param {Position} position */
  findCell({ row, column, lane }) {
    const rowSample = findSample(this.rows, row);
    const columnSample = findSample(this.columns, column);
    const isSampled =
      (row - this.rows.start) % this.rows.step === 0 &&
      (column - this.columns.start) % this.columns.step === 0;
    if (rowSample < 0 || columnSample < 0 || !isSampled) return -1;
    return (rowSample * this.columns.count + columnSample) * this.laneCount + lane;
  }

  /** @param {number} cell */
  getBytes(cell) {
    const itemSize = this.bytes.length / this.values.length;
    return this.bytes.subarray(cell * itemSize, (cell + 1) * itemSize);
  }

  /** Find the mismatches that cover too few pixels to be noticed without a marker. */
  findIsolatedMismatches() {
    const { rows, columns } = this;
    /** @type {Map<number, {row: number, column: number, count: number}>} */
    const clusters = new Map();
    for (const sample of this.mismatchSamples) {
      const [row, column] = [Math.floor(sample / columns.count), sample % columns.count];
      const key =
        Math.floor(row / CLUSTER_SIZE) * columns.count + Math.floor(column / CLUSTER_SIZE);
      const cluster = clusters.get(key) ?? { row, column, count: 0 };
      cluster.count++;
      clusters.set(key, cluster);
    }
    const isolated = [...clusters].filter(([key]) => {
      const neighbors = [0, -1, 1, -columns.count, columns.count];
      const counts = neighbors.map((offset) => clusters.get(key + offset)?.count ?? 0);
      return counts.reduce((sum, count) => sum + count) <= MAX_ISOLATED_CLUSTER_SAMPLE_COUNT;
    });
    const markers = isolated.map(([, { row, column }]) => ({
      row: rows.start + row * rows.step + (rows.step >> 1),
      column: columns.start + column * columns.step + (columns.step >> 1),
    }));
    return markers.length <= MAX_MARKER_COUNT ? markers : [];
  }
}
