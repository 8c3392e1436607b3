// Reshape, transpose and slice. Each output element has a flat index into the source, in the
// file's axis order. That index is then split into the source's coordinates, so one texel can
// draw on four others. Both `steps` and `src_strides` are in the order B, H, W, D, C.
Value lanes[4];
UNROLL (int lane = 0; lane < 4; lane++) {
    const int c = min(4 * s + lane, dst_channels() - 1);
    const int index =
        start + b * steps[0] + y * steps[1] + x * steps[2] + d * steps[3] + c * steps[4];
    lanes[lane] = src_at(
        index / src_strides[0] % src_batch(), index / src_strides[1] % src_height(),
        index / src_strides[2] % src_width(), index / src_strides[3] % src_depth(),
        index / src_strides[4] % src_channels());
}
dst_write(b, y, x, d, s, vload4(0, lanes));
