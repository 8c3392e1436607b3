// Spread the channels of each input texel over a square of block_size x block_size outputs.
const int cell = y % block_size * block_size + x % block_size;
Value lanes[4];
UNROLL (int lane = 0; lane < 4; lane++) {
    const int c = min(4 * s + lane, dst_channels() - 1);
    const int channel =
        channels_first ? c * block_size * block_size + cell : cell * dst_channels() + c;
    lanes[lane] = src_at(b, y / block_size, x / block_size, d, channel);
}
dst_write(b, y, x, d, s, vload4(0, lanes));
