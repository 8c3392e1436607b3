// Padding with a constant. `before` (B, H, W, D, C) counts the cells added ahead of each axis.
const int batch = b - before[0], row = y - before[1], column = x - before[2], depth = d - before[3];
const int4 channels = CHANNELS_OF(s) - before[4];

Value4 texel = value;
if (IS_INSIDE(src, row, column) && batch >= 0 && batch < src_batch()
        && depth >= 0 && depth < src_depth()) {
    const int4 c = clamp(channels, (int4)0, (int4)(src_channels() - 1));
    const Value4 inner = before[4] % 4 == 0
        ? src_read(batch, row, column, depth, c.x / 4)
        : (Value4)(src_at(batch, row, column, depth, c.x), src_at(batch, row, column, depth, c.y),
                   src_at(batch, row, column, depth, c.z), src_at(batch, row, column, depth, c.w));
    texel = c == channels ? inner : texel;
}
dst_write(b, y, x, d, s, texel);
