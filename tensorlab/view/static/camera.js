/** @import {Grid} from "./grid.js" */
/** @import {Rectangle} from "./types.js" */
import { clamp } from "./dom.js";

const MAX_CELL_WIDTH = 300;
const MIN_IMAGE_THICKNESS = 28;

/** Maps grid distances to pixels of the viewport, which is the canvas without its rulers. */
export class Camera {
  width = 1;
  height = 1;
  /** The grid point at the viewport's top left corner. */
  x = 0;
  y = 0;
  scale = 1;

  /** @param {Grid} grid */
  constructor(grid) {
    this.grid = grid;
  }

  // A very thin image is stretched, so that it stays visible.
  get scaleX() {
    return Math.max(this.scale, this.computeMinScale(this.grid.columns.length));
  }

  get scaleY() {
    return Math.max(this.scale, this.computeMinScale(this.grid.rows.length));
  }

  /** @param {number} length */
  computeMinScale(length) {
    return this.grid.data.isTable ? 0 : Math.min(MIN_IMAGE_THICKNESS / length, 1);
  }

  get fitScale() {
    const { columns, rows } = this.grid;
    return Math.min(this.width / columns.length, this.height / rows.length, this.maxScale);
  }

  /** A table starts at its legible size, even if the viewport is narrower. */
  get homeScale() {
    return this.grid.data.isTable ? 1 : this.fitScale;
  }

  get maxScale() {
    return Math.max(MAX_CELL_WIDTH / this.grid.columns.unit, 3.5);
  }

  get isHome() {
    return Math.abs(this.scale / this.homeScale - 1) < 1e-6;
  }

  get showsAll() {
    return this.scale <= this.fitScale * 1.001;
  }

  /** @param {number} width @param {number} height */
  resize(width, height) {
    const { isHome } = this;
    Object.assign(this, { width: Math.max(width, 1), height: Math.max(height, 1) });
    if (isHome) this.scale = this.homeScale;
    this.constrain();
  }

  goHome() {
    Object.assign(this, { x: 0, y: 0, scale: this.homeScale });
  }

  /** @param {Camera} other */
  copyFrom({ x, y, scale, isHome }) {
    Object.assign(this, { x, y, scale: isHome ? this.homeScale : scale });
    this.constrain();
  }

  constrain() {
    this.scale = clamp(this.scale, Math.min(this.fitScale, this.homeScale), this.maxScale);
    this.x = clamp(this.x, 0, this.grid.columns.length - this.width / this.scaleX);
    this.y = clamp(this.y, 0, this.grid.rows.length - this.height / this.scaleY);
  }

  /** @param {number} deltaX @param {number} deltaY In pixels. */
  panBy(deltaX, deltaY) {
    this.x += deltaX / this.scaleX;
    this.y += deltaY / this.scaleY;
    this.constrain();
  }

  /** Zoom, and keep the point under the pixel (x, y) there. @param {number} factor */
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    const anchor = this.toGridPoint(x, y);
    this.scale *= factor;
    this.constrain();
    this.x = anchor.x - x / this.scaleX;
    this.y = anchor.y - y / this.scaleY;
    this.constrain();
  }

  /** @param {Rectangle} rectangle In grid distances. */
  centerOn({ x, y, width, height }, scale = this.scale) {
    this.scale = scale;
    this.constrain();
    this.x = x + width / 2 - this.width / 2 / this.scaleX;
    this.y = y + height / 2 - this.height / 2 / this.scaleY;
    this.constrain();
  }

  /** Pan by the least distance that brings `rectangle` into view. @param {Rectangle} rectangle */
  reveal(rectangle) {
    const { x, y, width, height } = this.toPixels(rectangle);
    this.panBy(
      Math.min(x, Math.max(x + width - this.width, 0)),
      Math.min(y, Math.max(y + height - this.height, 0)),
    );
  }

  /** @param {number} x @param {number} y */
  toGridPoint(x, y) {
    return { x: this.x + x / this.scaleX, y: this.y + y / this.scaleY };
  }

  /** @param {Rectangle} rectangle */
  toPixels({ x, y, width, height }) {
    const { scaleX, scaleY } = this;
    return {
      x: (x - this.x) * scaleX,
      y: (y - this.y) * scaleY,
      width: width * scaleX,
      height: height * scaleY,
    };
  }

  /** Return the first and last row and column in view. */
  getVisibleTexels() {
    const { rows, columns } = this.grid;
    const end = this.toGridPoint(this.width, this.height);
    return {
      firstRow: rows.findNumber(this.y),
      lastRow: rows.findNumber(end.y),
      firstColumn: columns.findNumber(this.x),
      lastColumn: columns.findNumber(end.x),
    };
  }
}
