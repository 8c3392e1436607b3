// A ReLU whose negative side has the learned slope q.
const Value4 value = READ_BROADCAST(p);
dst_write(b, y, x, d, s, value < 0 ? value * READ_BROADCAST(q) : value);
