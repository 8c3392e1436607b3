// The logistic function.
const Value4 value = src_read(b, y, x, d, s);
dst_write(b, y, x, d, s, 1 / (1 + exp(-value)));
