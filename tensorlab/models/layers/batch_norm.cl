// Batch normalization at inference: a scale and a bias for each channel.
const Value4 value = src_read(b, y, x, d, s);
dst_write(b, y, x, d, s, fma(value, scale_read(0, 0, 0, 0, s), bias_read(0, 0, 0, 0, s)));
