// q after p. `starts` (B, H, W, D, C) is where q begins in the output; one entry is not 0.
Value4 texel;
if (b < starts[0] || y < starts[1] || x < starts[2] || d < starts[3] || 4 * s + 3 < starts[4]) {
    texel = p_read(b, y, x, d, s);
} else if (starts[4] % 4 == 0) {
    texel = q_read(b - starts[0], y - starts[1], x - starts[2], d - starts[3], s - starts[4] / 4);
} else {
    // p ends inside a slice, so every channel of q moves to another lane.
    Value lanes[4];
    UNROLL (int lane = 0; lane < 4; lane++) {
        const int c = min(4 * s + lane, dst_channels() - 1);
        lanes[lane] = c < starts[4] ? p_at(b, y, x, d, c) : q_at(b, y, x, d, c - starts[4]);
    }
    texel = vload4(0, lanes);
}
dst_write(b, y, x, d, s, texel);
