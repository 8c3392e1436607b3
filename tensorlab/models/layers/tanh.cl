// The hyperbolic tangent.
const Value4 value = src_read(b, y, x, d, s);
dst_write(b, y, x, d, s, tanh(value));
