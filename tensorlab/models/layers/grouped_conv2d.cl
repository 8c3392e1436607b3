// Convolution in groups of channels. A slice can span several groups, so each lane reads its own
// input channel. The weights are (inputs in a group, H, W, outputs).
const int group_size = weights_batch();
const int outputs_per_group = dst_channels() / (src_channels() / group_size);
const int4 outputs = min(CHANNELS_OF(s), (int4)(dst_channels() - 1));
const int4 first = outputs / outputs_per_group * group_size;

Accum4 sum = 0;
for (int ky = 0; ky < kernel_height; ky++) {
    const int row = y * stride_y + ky * dilation_y - pad_top;
    for (int kx = 0; kx < kernel_width; kx++) {
        const int column = x * stride_x + kx * dilation_x - pad_left;
        if (!IS_INSIDE(src, row, column)) continue;
        for (int i = 0; i < group_size; i++) {
            const Value4 values = (Value4)(
                src_at(b, row, column, d, first.x + i), src_at(b, row, column, d, first.y + i),
                src_at(b, row, column, d, first.z + i), src_at(b, row, column, d, first.w + i));
            sum = multiply_add(sum, weights_read(i, ky, kx, 0, s), values);
        }
    }
}
dst_write(b, y, x, d, s, clip(sum + bias_read(0, 0, 0, 0, s), low, high));
