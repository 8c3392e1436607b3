// Limit values to [low, high]. ReLU is [0, infinity) and ReLU6 is [0, 6].
dst_write(b, y, x, d, s, clip(src_read(b, y, x, d, s), low, high));
