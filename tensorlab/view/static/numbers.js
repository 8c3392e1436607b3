/** @import {Bytes} from "./types.js" */

/** @type {Record<string, new (buffer: ArrayBuffer) => ArrayLike<number | bigint>>} */
const ARRAY_TYPES = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: Float16Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** @type {Record<string, {exponentBitCount: number, round: (value: number) => number}>} */
const FLOAT_FORMATS = {
  float16: { exponentBitCount: 5, round: Math.f16round },
  float32: { exponentBitCount: 8, round: Math.fround },
  float64: { exponentBitCount: 11, round: Number },
};

const MAX_PLAIN_NUMBER = 1e10;

/** Copy `bytes` to the start of a new buffer, as typed arrays need. @param {Bytes} bytes */
export function decodeBytes(bytes) {
  if (typeof bytes === "string") return Uint8Array.fromBase64(bytes);
  return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength).slice();
}

/** @param {Uint8Array<ArrayBuffer>} bytes @param {string} dtype */
export function viewAsDtype(bytes, dtype) {
  return new ARRAY_TYPES[dtype](bytes.buffer);
}

/**
 * Return the shortest text that converts back to `value` in `dtype`.
 * @param {number | bigint} value @param {string} dtype
 */
export function formatValue(value, dtype) {
  const format = FLOAT_FORMATS[dtype];
  if (!format || typeof value === "bigint") return String(value);
  if (Number.isNaN(value)) return "nan";
  if (!Number.isFinite(value)) return value > 0 ? "inf" : "-inf";
  if (Object.is(value, -0)) return "-0";
  const magnitude = Math.abs(value);
  if (Number.isInteger(value) && magnitude < MAX_PLAIN_NUMBER) return String(value);
  let digitCount = 1;
  while (format.round(Number(value.toPrecision(digitCount))) !== value) digitCount++;
  const shortest = Number(value.toPrecision(digitCount));
  const isPlain = magnitude >= 1e-4 && magnitude < MAX_PLAIN_NUMBER;
  return isPlain ? String(shortest) : shortest.toExponential().replace("+", "");
}

/**
 * Shorten the fraction of a number's text. The ellipsis shows that equal labels may differ.
 * @param {string} text @param {number} maxLength
 */
export function truncateNumber(text, maxLength) {
  if (text.length <= maxLength) return text;
  const [mantissa, exponent] = text.split("e");
  const suffix = exponent ? `…e${exponent}` : "…";
  const kept = mantissa.slice(0, Math.max(maxLength - suffix.length, 0));
  return kept.includes(".") ? kept + suffix : "…";
}

/** @param {Uint8Array} bytes Little-endian. */
export function formatHexadecimal(bytes) {
  return `0x${bytes.toReversed().toHex()}`;
}

/**
 * Return the bits in groups: sign, exponent and fraction for a float; bytes for an integer.
 * @param {Uint8Array} bytes @param {string} dtype
 */
export function formatBits(bytes, dtype) {
  const groups = [...bytes.toReversed()].map((byte) => byte.toString(2).padStart(8, "0"));
  const format = FLOAT_FORMATS[dtype];
  if (!format) return groups.join(" ");
  const bits = groups.join("");
  const fractionStart = 1 + format.exponentBitCount;
  return `${bits[0]} ${bits.slice(1, fractionStart)} ${bits.slice(fractionStart)}`;
}
