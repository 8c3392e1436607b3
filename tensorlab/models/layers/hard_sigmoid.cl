// A piecewise linear approximation of the logistic function.
const Value4 value = src_read(b, y, x, d, s);
dst_write(b, y, x, d, s, clip(value * alpha + beta, 0, 1));
