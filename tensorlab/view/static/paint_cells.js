// Paints a zoomed-in panel: a cell for each lane, with more text as the cell grows.

/** @import {Camera} from "./camera.js" */
/** @import {Colorizer} from "./colors.js" */
/** @import {PanelModel} from "./panel_model.js" */
/** @import {Region} from "./region.js" */
/** @import {CellStyle, Position, Rectangle} from "./types.js" */
import { MONOSPACE } from "./dom.js";
import { formatBits, formatHexadecimal, formatValue, truncateNumber } from "./numbers.js";
import { ABSENT } from "./region.js";

const CHARACTER_WIDTH = 6.65; // At 11 px.
const SMALL_CHARACTER_WIDTH = 6.05; // At 10 px.
const LINE_HEIGHT = 14;
const MIN_TEXT_HEIGHT = 11;
const MIN_TEXT_WIDTH = 24;

/** @typedef {{position: Position, rectangle: Rectangle, style: CellStyle, lines: string[]}} Cell */

/** Whether the camera is close enough to draw cells. @param {Camera} camera */
export function showsCells({ grid, scaleX, scaleY }) {
  const isLegible = grid.laneHeight * scaleY >= MIN_TEXT_HEIGHT && grid.columns.unit * scaleX >= 36;
  return grid.data.isTable || isLegible;
}

/**
 * @param {PanelModel} model @param {Position} position
 * @param {{region: Region, cell: number}} loaded @param {Rectangle} rectangle
 */
function listTextLines(model, position, { region, cell }, { width, height }) {
  const { data, grid } = model;
  if (height < MIN_TEXT_HEIGHT || width < MIN_TEXT_WIDTH) return [];
  if (data.highlights) return [model.highlights.get(model.computeCellKey(position))?.label ?? ""];
  const maxLength = Math.floor((width - 4) / CHARACTER_WIDTH);
  if (data.labels && height < 2 * LINE_HEIGHT)
    return [truncateNumber(data.labels[cell], maxLength)];

  const lines = [truncateNumber(formatValue(region.values[cell], data.dtype), maxLength)];
  if (height < 2 * LINE_HEIGHT) return lines;
  const details = [];
  if (data.isStorage) {
    const offset = `offset ${grid.evaluateQuantity("offset", position)}`;
    details.push(
      grid.lanes.count > 1
        ? [`lane ${position.lane} · ${offset}`, `lane ${position.lane}`]
        : [offset],
    );
  } else if (grid.lanes.count > 1) {
    details.push([`${data.axisNames.C}=${position.lane}`]);
  }
  if (data.hasBits) {
    const bytes = region.getBytes(cell);
    details.push([formatBits(bytes, data.dtype), formatHexadecimal(bytes)]);
  }
  for (const alternatives of details) {
    const line = alternatives.find((text) => text.length * SMALL_CHARACTER_WIDTH < width - 6);
    if (line && (lines.length + 1) * LINE_HEIGHT <= height) lines.push(line);
  }
  return lines;
}

/**
 * Return the loaded cells in view.
 * @param {PanelModel} model @param {Camera} camera @param {Colorizer} colorizer
 */
export function listVisibleCells(model, camera, colorizer) {
  const { firstRow, lastRow, firstColumn, lastColumn } = camera.getVisibleTexels();
  /** @type {Cell[]} */
  const cells = [];
  for (let row = firstRow; row <= lastRow; row++) {
    for (let column = firstColumn; column <= lastColumn; column++) {
      const texel = model.findCell({ row, column, lane: 0 });
      if (!texel) continue;
      for (let lane = 0; lane < model.grid.lanes.count; lane++) {
        const loaded = { region: texel.region, cell: texel.cell + lane };
        if (loaded.region.flags[loaded.cell] & ABSENT) continue;
        const position = { row, column, lane };
        const rectangle = camera.toPixels(model.grid.computeRectangle(position));
        const style = colorizer.getCellStyle(model, position, loaded);
        const lines = listTextLines(model, position, loaded, rectangle);
        cells.push({ position, rectangle, style, lines });
      }
    }
  }
  return cells;
}

/** @param {CanvasRenderingContext2D} context @param {Rectangle} rectangle @param {string} color */
function paintHatching(context, { x, y, width, height }, color) {
  context.beginPath();
  // The strokes stay at the sides, clear of the label.
  for (const left of [x + 1, x + 4, x + width - 8, x + width - 5]) {
    context.moveTo(left, y + height);
    context.lineTo(left + 4, y);
  }
  Object.assign(context, { strokeStyle: color, lineWidth: 1, globalAlpha: 0.55 }).stroke();
}

/** @param {CanvasRenderingContext2D} context @param {Rectangle} rectangle */
function paintCross(context, { x, y }) {
  const path = new Path2D(`M${x + 2} ${y + 2}l4 4m0 -4l-4 4`);
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.3, globalAlpha: 1 }).stroke(path);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Omit<Cell, "position">[]} cells @param {string} textColor
 */
export function paintCells(context, cells, textColor) {
  context.save();
  for (const { rectangle, style } of cells) {
    const [x, y] = [Math.round(rectangle.x), Math.round(rectangle.y)];
    const width = Math.round(rectangle.x + rectangle.width) - x - 1;
    const height = Math.round(rectangle.y + rectangle.height) - y - 1;
    context.fillStyle = style.color;
    context.globalAlpha = style.isFaded ? style.opacity / 2 : style.opacity;
    context.fillRect(x, y, width, height);
    if (style.isHatched)
      paintHatching(context, { x, y, width, height }, style.textColor ?? textColor);
    if (style.isMismatch) paintCross(context, { x, y, width, height });
  }
  Object.assign(context, { textAlign: "center", textBaseline: "middle" });
  // Setting the font is slow, so each line number takes one pass.
  for (let lineNumber = 0; lineNumber < 3; lineNumber++) {
    context.font = `${lineNumber ? 10 : 11}px ${MONOSPACE}`;
    for (const { rectangle, style, lines } of cells) {
      if (!lines[lineNumber]) continue;
      const centerY = rectangle.y + rectangle.height / 2;
      context.fillStyle = style.textColor ?? textColor;
      context.globalAlpha = style.isFaded ? 0.5 : lineNumber ? 0.75 : 1;
      context.fillText(
        lines[lineNumber],
        Math.round(rectangle.x + rectangle.width / 2 + (style.isMismatch ? 1 : -0.5)),
        Math.round(centerY + (lineNumber - (lines.length - 1) / 2) * LINE_HEIGHT),
      );
    }
  }
  context.restore();
}

/**
 * Outline each texel, which shows that its lanes belong together.
 * @param {CanvasRenderingContext2D} context @param {Cell[]} cells
 * @param {number} laneCount @param {string} color
 */
export function paintTexelOutlines(context, cells, laneCount, color) {
  context.beginPath();
  for (const { position, rectangle } of cells) {
    if (position.lane > 0) continue;
    const [x, y] = [Math.round(rectangle.x), Math.round(rectangle.y)];
    const width = Math.round(rectangle.x + rectangle.width) - x;
    const height = Math.round(rectangle.y + rectangle.height * laneCount) - y;
    context.rect(x - 0.5, y - 0.5, width, height);
  }
  Object.assign(context, { strokeStyle: color, lineWidth: 1 }).stroke();
}
