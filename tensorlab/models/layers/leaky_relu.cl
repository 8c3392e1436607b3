// A ReLU whose negative side has the slope alpha.
const Value4 value = src_read(b, y, x, d, s);
dst_write(b, y, x, d, s, value < 0 ? value * alpha : value);
