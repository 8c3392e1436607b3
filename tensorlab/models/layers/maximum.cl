// The larger of p and q, with broadcasting.
dst_write(b, y, x, d, s, fmax(READ_BROADCAST(p), READ_BROADCAST(q)));
