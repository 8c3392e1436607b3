// p * q, with broadcasting.
dst_write(b, y, x, d, s, READ_BROADCAST(p) * READ_BROADCAST(q));
