// Nearest-neighbor resizing and padding from the edge. The host computes, for each axis, the
// source index of every output index.
Value lanes[4];
UNROLL (int lane = 0; lane < 4; lane++) {
    const int c = min(4 * s + lane, dst_channels() - 1);
    lanes[lane] = src_at(
        indices_at(0, 0, 0, 0, b), indices_at(1, 0, 0, 0, y), indices_at(2, 0, 0, 0, x),
        indices_at(3, 0, 0, 0, d), indices_at(4, 0, 0, 0, c));
}
dst_write(b, y, x, d, s, vload4(0, lanes));
