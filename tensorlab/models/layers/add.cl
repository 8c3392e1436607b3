// p + q, with broadcasting and a fused activation.
dst_write(b, y, x, d, s, clip(READ_BROADCAST(p) + READ_BROADCAST(q), low, high));
