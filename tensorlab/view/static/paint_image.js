// Paints a zoomed-out panel and its minimap, one screen pixel at a time.

/** @import {Camera} from "./camera.js" */
/** @import {Colorizer} from "./colors.js" */
/** @import {Side} from "./grid.js" */
/** @import {PanelModel} from "./panel_model.js" */
/** @import {Region} from "./region.js" */
import { findSample } from "./region.js";

/** @param {Side} side @param {number} start @param {number} scale @param {number} pixelCount */
function findTexelOfEachPixel(side, start, scale, pixelCount) {
  return Int32Array.from({ length: pixelCount }, (_, pixel) =>
    side.findExactNumber(start + (pixel + 0.5) / scale),
  );
}

/**
 * Give each mismatch a pixel if samples are smaller than pixels, so that some were skipped.
 * @param {Uint32Array} output @param {number} width @param {Camera} camera
 * @param {Region} region @param {Uint32Array} pixels
 */
function paintSkippedMismatches(output, width, camera, { rows, columns, mismatchSamples }, pixels) {
  const { grid, scaleX, scaleY } = camera;
  const sampleWidth = columns.step * grid.columns.unit * scaleX;
  if (Math.min(sampleWidth, rows.step * grid.rows.unit * scaleY) >= 1) return;
  for (const sample of mismatchSamples) {
    const row = rows.start + Math.floor(sample / columns.count) * rows.step;
    const column = columns.start + (sample % columns.count) * columns.step;
    const x = Math.floor((grid.columns.computeDistance(column) - camera.x) * scaleX);
    const y = Math.floor((grid.rows.computeDistance(row) - camera.y) * scaleY);
    if (x >= 0 && x < width && y >= 0) output[y * width + x] = pixels[sample];
  }
}

/** A reusable bitmap of a camera's viewport. */
export class ImagePainter {
  canvas = document.createElement("canvas");
  image = new ImageData(1, 1);

  /**
   * Paint `regions` in order, so that later ones cover earlier ones.
   * @param {Camera} camera @param {Region[]} regions @param {Colorizer} colorizer
   */
  paintRegions(camera, regions, colorizer) {
    const [width, height] = [Math.ceil(camera.width), Math.ceil(camera.height)];
    if (this.image.width !== width || this.image.height !== height) {
      Object.assign(this.canvas, { width, height });
      this.image = new ImageData(width, height);
    }
    const output = new Uint32Array(this.image.data.buffer).fill(0);
    const rows = findTexelOfEachPixel(camera.grid.rows, camera.y, camera.scaleY, height);
    const columns = findTexelOfEachPixel(camera.grid.columns, camera.x, camera.scaleX, width);
    for (const region of regions) {
      const samples = columns.map((column) => findSample(region.columns, column));
      const firstX = samples.findIndex((sample) => sample >= 0);
      const lastX = samples.findLastIndex((sample) => sample >= 0);
      if (firstX < 0) continue;
      const pixels = colorizer.getPixels(region);
      for (let y = 0; y < height; y++) {
        const rowStart = findSample(region.rows, rows[y]) * region.columns.count;
        if (rowStart < 0) continue;
        for (let x = firstX; x <= lastX; x++) {
          if (samples[x] >= 0) output[y * width + x] = pixels[rowStart + samples[x]];
        }
      }
      paintSkippedMismatches(output, width, camera, region, pixels);
    }
    this.canvas.getContext("2d")?.putImageData(this.image, 0, 0);
    return this.canvas;
  }
}

/**
 * Draw a ring that is visible on any background.
 * @param {CanvasRenderingContext2D} context
 * @param {number} x @param {number} y @param {number} radius @param {string} color
 */
export function paintRing(context, x, y, radius, color, haloColor = "#fff") {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(context, { strokeStyle: haloColor, lineWidth: 4 }).stroke();
  Object.assign(context, { strokeStyle: color, lineWidth: 2 }).stroke();
}

/**
 * Ring the isolated mismatches of `region`, and the highlights.
 * @param {CanvasRenderingContext2D} context @param {Camera} camera
 * @param {PanelModel} model @param {Region} region @param {string} mismatchColor
 */
export function paintMarkers(context, camera, model, region, mismatchColor, minRadius = 7) {
  const { rows, columns } = camera.grid;
  const markers = region.markers.map((marker) => ({ ...marker, color: mismatchColor }));
  for (const marker of [...markers, ...model.highlights.values()]) {
    const { x, y, width, height } = camera.toPixels({
      x: columns.computeDistance(Math.min(marker.column, columns.count - 1)),
      y: rows.computeDistance(Math.min(marker.row, rows.count - 1)),
      width: columns.unit,
      height: rows.unit,
    });
    const radius = Math.max(minRadius, 0.75 * width);
    paintRing(context, x + width / 2, y + height / 2, radius, marker.color);
  }
}
