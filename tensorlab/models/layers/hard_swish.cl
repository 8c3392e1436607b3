// A piecewise polynomial approximation of value * sigmoid(value).
const Value4 value = src_read(b, y, x, d, s);
dst_write(b, y, x, d, s, value * round_value4(clip(value / 6 + 0.5f, 0, 1)));
