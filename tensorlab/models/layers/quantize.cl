// Round to the nearest value that the quantized tensor can represent, and keep it as a float.
// The limits are those of the integer type, minus the zero point.
const Value4 steps = src_read(b, y, x, d, s) / scale;
const Value4 rounded = rounds_half_to_even ? rint(steps) : round(steps);
dst_write(b, y, x, d, s, clip(rounded, min_steps, max_steps) * scale);
