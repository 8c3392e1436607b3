// Paints the axis labels above and left of the viewport, whose corner is the context's origin.

/** @import {Camera} from "./camera.js" */
/** @import {Side} from "./grid.js" */
/** @import {Ruler} from "./types.js" */

export const RULER_THICKNESS = 15;

/** Return the least of 1, 2, 5, 10, 20, ... that is at least `value`. @param {number} value */
function roundUpToTickStep(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) ?? 10);
}

/**
 * Return the labels that fit, each with the pixel interval that it stands for.
 * @param {Side} side @param {Ruler} ruler @param {number} labelLength In pixels.
 * @param {{start: number, scale: number, length: number}} view
 */
function listLabels(side, ruler, labelLength, view) {
  const levels = side.levels.slice(ruler.start, ruler.stop);
  const span = levels.at(-1)?.span ?? side.count;
  const period = levels.reduce((count, level) => count * level.size, 1);
  const pitch =
    levels.findLast((level) => level.size > 1)?.pitch ?? levels[0]?.pitch ?? side.length;
  const runsPerLabel = labelLength / (pitch * view.scale);
  const tickStep = roundUpToTickStep(runsPerLabel);
  if (tickStep > 1 && tickStep >= period) return [];

  const firstRun = Math.floor(side.findNumber(view.start) / span);
  const lastRun = Math.floor(side.findNumber(view.start + view.length / view.scale) / span);
  const labels = [];
  for (let base = firstRun - (firstRun % period); base <= lastRun; base += period) {
    const first = Math.ceil(Math.max(firstRun - base, 0) / tickStep) * tickStep;
    const last = Math.min(period - Math.ceil(runsPerLabel), lastRun - base);
    for (let run = first; run <= last; run += tickStep) {
      const number = (base + run) * span;
      const value =
        ruler.first + side.evaluateQuantity(ruler.quantity, number, ruler.start, ruler.stop);
      const start = (side.computeDistance(number) - view.start) * view.scale;
      const end = (side.computeDistance(number + span - 1) + side.unit - view.start) * view.scale;
      labels.push({
        text: ruler.prefix + value,
        start,
        end,
        isTick: tickStep > 1,
        hasLine: span > 1,
      });
    }
  }
  return labels;
}

/**
 * Paint one ruler along the context's x axis, with its baseline at `y`.
 * @param {CanvasRenderingContext2D} context @param {Side} side @param {Ruler} ruler
 * @param {{start: number, scale: number, length: number}} view
 * @param {number} y @param {boolean} isReversed Whether x decreases along the side.
 */
function paintParallelRuler(context, side, ruler, view, y, isReversed) {
  const sign = isReversed ? -1 : 1;
  for (const label of listLabels(side, ruler, ruler.width + 4, view)) {
    const [start, end] = [Math.max(label.start, 0), Math.min(label.end, view.length)];
    const textWidth = context.measureText(label.text).width;
    if (label.isTick) {
      if (label.start < 0 || start + textWidth > view.length) continue;
      context.fillRect(sign * Math.round(start), y + 2, sign, 4);
      context.fillText(label.text, sign * (start + textWidth / 2), y);
      continue;
    }
    if (end - start >= textWidth - 2) context.fillText(label.text, (sign * (start + end)) / 2, y);
    if (label.hasLine && end > start)
      context.fillRect(sign * start, y + 3, sign * (end - start - 1), 1);
  }
}

/** Paint a table's row and lane labels as horizontal text. @param {CanvasRenderingContext2D} context @param {Camera} camera @param {string} textColor */
function paintTableRowRulers(context, camera, textColor) {
  const { grid } = camera;
  const view = { start: camera.y, scale: camera.scaleY, length: camera.height };
  let x = -grid.data.leftMargin;
  context.textBaseline = "middle";
  for (const ruler of grid.rows.rulers) {
    context.fillStyle = ruler.color || textColor;
    for (const label of listLabels(grid.rows, ruler, 11, view)) {
      const [start, end] = [Math.max(label.start, 0), Math.min(label.end, view.length)];
      if (end - start < 6) continue;
      context.fillText(label.text, x + ruler.width / 2, Math.round((start + end) / 2));
      if (label.hasLine) context.fillRect(x + ruler.width + 2, start, 1, end - start - 1);
    }
    x += ruler.width + 6;
  }
  const [laneRuler] = grid.lanes.rulers;
  if (!laneRuler || grid.laneHeight * camera.scaleY < 11) return;
  context.fillStyle = laneRuler.color;
  const { firstRow, lastRow } = camera.getVisibleTexels();
  for (let row = firstRow; row <= lastRow; row++) {
    for (let lane = 0; lane < grid.lanes.count; lane++) {
      const { y, height } = camera.toPixels(grid.computeRectangle({ row, column: 0, lane }));
      const center = Math.round(y + height / 2);
      if (center < 4 || center > camera.height - 4) continue;
      context.fillText(laneRuler.prefix + lane, x + laneRuler.width / 2, center);
    }
  }
}

/** @param {CanvasRenderingContext2D} context @param {Camera} camera @param {string} textColor */
export function paintRulers(context, camera, textColor) {
  const { columns, rows, data } = camera.grid;
  context.save();
  Object.assign(context, { font: "10px sans-serif", textAlign: "center" });
  /** @param {Side} side @param {{start: number, scale: number, length: number}} view @param {boolean} isReversed */
  const paintSide = (side, view, isReversed) => {
    for (const [number, ruler] of side.rulers.toReversed().entries()) {
      context.fillStyle = ruler.color || textColor;
      paintParallelRuler(context, side, ruler, view, -6 - number * RULER_THICKNESS, isReversed);
    }
  };
  paintSide(columns, { start: camera.x, scale: camera.scaleX, length: camera.width }, false);
  if (data.isTable) {
    paintTableRowRulers(context, camera, textColor);
  } else {
    context.rotate(-Math.PI / 2);
    paintSide(rows, { start: camera.y, scale: camera.scaleY, length: camera.height }, true);
  }
  context.restore();
}
