// The same values, such as those of a dequantize layer: the device holds real values already.
dst_write(b, y, x, d, s, src_read(b, y, x, d, s));
