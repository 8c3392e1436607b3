/** @import {PanelModel} from "./panel_model.js" */
/** @import {Region} from "./region.js" */
/** @import {CellStyle, Palette, Position} from "./types.js" */
import { clamp } from "./dom.js";
import { ABSENT, BORDER, IGNORED, MISMATCH, NEAR_MISMATCH, PADDING } from "./region.js";

export const RGB_LANES = -1;
// Above this share of mismatches, red would hide the values; the error panel shows them instead.
const MAX_TINTED_SHARE = 0.15;

/** Return an ImageData pixel. @param {number} red @param {number} green @param {number} blue */
function packPixel(red, green, blue, alpha = 255) {
  return ((alpha << 24) | (blue << 16) | (green << 8) | red) >>> 0;
}

/** @param {number} pixel */
function unpackPixel(pixel) {
  return [pixel & 255, (pixel >> 8) & 255, (pixel >> 16) & 255];
}

/** @param {string} color "#rrggbb" */
function parseColor(color, alpha = 255) {
  const [red, green, blue] = Uint8Array.fromHex(color.slice(1));
  return packPixel(red, green, blue, alpha);
}

/** @param {string[]} stops */
function buildColormap(stops) {
  const colors = stops.map((stop) => unpackPixel(parseColor(stop)));
  return Uint32Array.from({ length: 256 }, (_, level) => {
    const position = (level / 255) * (stops.length - 1);
    const stop = Math.min(Math.floor(position), stops.length - 2);
    const [red, green, blue] = colors[stop].map((low, channel) =>
      Math.round(low + (colors[stop + 1][channel] - low) * (position - stop)),
    );
    return packPixel(red, green, blue);
  });
}

/** Turns one panel's values into colours. view/colors.py does the same for SVG and PNG. */
export class Colorizer {
  /** @type {[number, number] | null} The user's value range. */
  range = null;
  colorsTablesByValue = false;

  /** @param {PanelModel} model @param {Palette} palette */
  constructor(model, palette) {
    this.palette = palette;
    this.data = model.data;
    this.isError = model.data.coloring === "error";
    this.isHeat = model.data.coloring === "heat";
    this.hasRgb = model.grid.lanes.count >= 3 && !this.isHeat;
    this.lane = this.hasRgb || this.isHeat ? RGB_LANES : 0;
    this.colormap = buildColormap(this.isError ? palette.errorColormap : palette.valueColormap);
    this.failurePixel = parseColor(palette.failure);
    this.nonFinitePixel = parseColor(palette.nonFinite);
    this.toleratedPixel = parseColor(palette.toleratedError, 150);
    this.neutralPixel = parseColor(palette.neutral, Math.round(255 * palette.neutralOpacity));
  }

  /** Return the position of `value` in the range, from 0 to 255. @param {number} value */
  computeLevel(value) {
    const [low, high] = this.range ?? this.data.range;
    return clamp(Math.round(((value / 2 - low / 2) / (high / 2 - low / 2)) * 255) || 0, 0, 255);
  }

  /** @param {number} value @param {number} flags */
  computeScalarPixel(value, flags) {
    if (this.isError && !(flags & MISMATCH)) {
      return value > 0 && !(flags & IGNORED) ? this.toleratedPixel : this.neutralPixel;
    }
    if (flags & PADDING || (this.isHeat && value === 0)) return this.neutralPixel;
    if (Number.isFinite(value)) return this.colormap[this.computeLevel(value)];
    return this.isError ? this.colormap[255] : this.nonFinitePixel;
  }

  /** @param {Region} region @param {number} cell The texel's first cell. */
  computeTexelPixel({ values, flags, laneCount }, cell) {
    if (flags[cell] & ABSENT) return 0;
    const isNearMismatch = flags[cell] & NEAR_MISMATCH;
    if (this.lane !== RGB_LANES) {
      const laneFlags = flags[cell + this.lane];
      return this.computeScalarPixel(
        Number(values[cell + this.lane]),
        isNearMismatch && laneCount === 1 ? laneFlags | MISMATCH : laneFlags,
      );
    }
    if (this.isError || this.isHeat) {
      let maximum = 0;
      for (let lane = 0; lane < laneCount; lane++) {
        maximum = Math.max(maximum, Number(values[cell + lane]));
      }
      return this.computeScalarPixel(maximum, isNearMismatch ? MISMATCH : flags[cell]);
    }
    const red = Number(values[cell]);
    if (flags[cell + 1] & PADDING) return this.computeScalarPixel(red, flags[cell]);
    const green = Number(values[cell + 1]);
    const blue = Number(values[cell + 2]);
    if (!Number.isFinite(red / 4 + green / 4 + blue / 4)) return this.nonFinitePixel;
    return packPixel(this.computeLevel(red), this.computeLevel(green), this.computeLevel(blue));
  }

  /** Return one pixel for each sample of `region`. @param {Region} region */
  getPixels(region) {
    const key = `${this.lane} ${this.range}`;
    if (region.colorCache?.key === key) return region.colorCache.pixels;
    const pixels = new Uint32Array(region.rows.count * region.columns.count);
    const isTinted = !this.isError && region.mismatchShare < MAX_TINTED_SHARE;
    for (let sample = 0; sample < pixels.length; sample++) {
      const cell = sample * region.laneCount;
      const isRed = isTinted && region.flags[cell] & NEAR_MISMATCH;
      pixels[sample] = isRed ? this.failurePixel : this.computeTexelPixel(region, cell);
    }
    region.colorCache = { key, pixels };
    return pixels;
  }

  /**
   * @param {PanelModel} model @param {Position} position
   * @param {{region: Region, cell: number}} loaded @returns {CellStyle}
   */
  getCellStyle(model, position, { region, cell }) {
    const { palette } = this;
    const flags = region.flags[cell];
    const isHatched = Boolean(flags & (BORDER | PADDING));
    const neutral = { color: palette.neutral, opacity: palette.neutralOpacity, isHatched };
    if (model.data.highlights) {
      const color = model.highlights.get(model.computeCellKey(position))?.color;
      return color ? { color, opacity: 0.6, isHatched } : { ...neutral, isFaded: true };
    }
    if (flags & MISMATCH) {
      return { color: palette.failure, opacity: 1, textColor: "#fff", isHatched, isMismatch: true };
    }
    if (flags & IGNORED) return { ...neutral, isFaded: true };
    if (flags & PADDING) return neutral;

    const isByValue = this.colorsTablesByValue || this.isError || this.isHeat;
    if (model.grid.data.isTable && !isByValue) {
      if (model.data.coloring === "neutral") return neutral;
      const channel = model.grid.evaluateQuantity("C", position);
      const isOddBatch = model.grid.evaluateQuantity("B", position) % 2 === 1;
      const opacity = isOddBatch ? palette.oddBatchOpacity : palette.channelOpacity;
      const color = palette.channels[channel % palette.channels.length];
      return { color, opacity: isHatched ? palette.neutralOpacity : opacity, isHatched };
    }
    if (!model.grid.data.isTable && this.lane !== RGB_LANES && this.lane !== position.lane) {
      return neutral;
    }
    const isRgb = this.lane === RGB_LANES && !(model.grid.data.isTable || isByValue);
    const pixel = isRgb
      ? this.computeTexelPixel(region, cell - position.lane)
      : this.computeScalarPixel(Number(region.values[cell]), flags);
    const [red, green, blue] = unpackPixel(pixel);
    const style = {
      color: `rgb(${red} ${green} ${blue})`,
      opacity: (pixel >>> 24) / 255,
      isHatched,
    };
    if (style.opacity < 1) return style;
    return {
      ...style,
      textColor: 0.299 * red + 0.587 * green + 0.114 * blue > 140 ? "#000" : "#fff",
    };
  }
}
