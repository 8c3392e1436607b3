// Evaluates the sums that view/geometry.py defines. No storage is known here.

/** @import {GridData, Position, SideData} from "./types.js" */
import { clamp } from "./dom.js";

/** The rows, the columns or the lanes of a grid. */
export class Side {
  /** @param {SideData} data */
  constructor(data) {
    this.levels = data.levels;
    this.unit = data.unit;
    this.rulers = data.rulers;
    this.count = this.levels.reduce((count, level) => count * level.size, 1);
    this.length = this.computeDistance(this.count - 1) + this.unit;
  }

  /** Return the distance of a texel from the start of the side. @param {number} number */
  computeDistance(number) {
    let distance = 0;
    for (const { span, size, pitch } of this.levels) {
      distance += (Math.floor(number / span) % size) * pitch;
    }
    return distance;
  }

  /** Return the last texel that starts at or before `distance`. @param {number} distance */
  findNumber(distance) {
    let number = 0;
    for (const { span, size, pitch } of this.levels) {
      const digit = clamp(Math.floor(distance / pitch), 0, size - 1);
      number += digit * span;
      distance -= digit * pitch;
    }
    return number;
  }

  /** Return the texel at `distance`, or -1 between texels. @param {number} distance */
  findExactNumber(distance) {
    const number = this.findNumber(distance);
    const remainder = distance - this.computeDistance(number);
    return remainder >= 0 && remainder <= this.unit ? number : -1;
  }

  /** @param {string} quantity @param {number} number */
  evaluateQuantity(quantity, number, start = 0, stop = this.levels.length) {
    let sum = 0;
    for (const level of this.levels.slice(start, stop)) {
      const digit = level.start + (Math.floor(number / level.span) % level.size);
      sum += digit * (level.steps[quantity] ?? 0);
    }
    return sum;
  }
}

export class Grid {
  /** @param {GridData} data */
  constructor(data) {
    this.data = data;
    this.rows = new Side(data.rows);
    this.columns = new Side(data.columns);
    this.lanes = new Side(data.lanes);
    this.sides = [this.rows, this.columns, this.lanes];
    this.laneHeight = this.rows.unit / this.lanes.count;
    /** Equal for grids of equal geometry, which can share a camera. */
    this.key = JSON.stringify(
      this.sides.map((side) => side.levels.map(({ size, start, pitch }) => [size, start, pitch])),
    );
  }

  /** @param {string} quantity */
  hasQuantity(quantity) {
    return this.sides.some((side) => side.levels.some((level) => quantity in level.steps));
  }

  /** @param {string} quantity @param {Position} position */
  evaluateQuantity(quantity, { row, column, lane }) {
    return (
      this.rows.evaluateQuantity(quantity, row) +
      this.columns.evaluateQuantity(quantity, column) +
      this.lanes.evaluateQuantity(quantity, lane)
    );
  }

  /** @param {Record<string, number>} bounds @param {Position} position */
  isWithin(bounds, position) {
    return Object.entries(bounds).every(
      ([quantity, bound]) => this.evaluateQuantity(quantity, position) < bound,
    );
  }

  /** @param {Position} position */
  hasCell(position) {
    const numbers = [position.row, position.column, position.lane];
    return (
      numbers.every((number, side) => number >= 0 && number < this.sides[side].count) &&
      this.isWithin(this.data.bounds, position)
    );
  }

  /**
   * Return the cell that has these quantities, or null.
   * @param {Record<string, number>} quantities @returns {Position | null}
   */
  findPosition(quantities) {
    const numbers = [0, 0, 0];
    for (const [quantity, value] of Object.entries(quantities)) {
      let remainder = value - this.evaluateQuantity(quantity, { row: 0, column: 0, lane: 0 });
      const terms = this.sides
        .flatMap(({ levels }, side) => levels.map((level) => ({ level, side })))
        .filter(({ level }) => quantity in level.steps && level.size > 1)
        .sort((a, b) => b.level.steps[quantity] - a.level.steps[quantity]);
      for (const { level, side } of terms) {
        const digit = clamp(Math.floor(remainder / level.steps[quantity]), 0, level.size - 1);
        numbers[side] += digit * level.span;
        remainder -= digit * level.steps[quantity];
      }
      if (remainder !== 0) return null;
    }
    const position = { row: numbers[0], column: numbers[1], lane: numbers[2] };
    return this.hasCell(position) ? position : null;
  }

  /** Return a cell's rectangle at zoom 1. @param {Position} position */
  computeRectangle({ row, column, lane }) {
    return {
      x: this.columns.computeDistance(column),
      y: this.rows.computeDistance(row) + lane * this.laneHeight,
      width: this.columns.unit,
      height: this.laneHeight,
    };
  }
}
