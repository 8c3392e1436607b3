// The smaller of p and q, with broadcasting.
dst_write(b, y, x, d, s, fmin(READ_BROADCAST(p), READ_BROADCAST(q)));
