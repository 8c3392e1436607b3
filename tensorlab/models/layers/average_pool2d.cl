// The mean of a window. As in LiteRT, the sum is float32 in every precision.
float4 sum = 0;
int count = 0;
for (int ky = 0; ky < kernel_height; ky++) {
    const int row = y * stride_y + ky * dilation_y - pad_top;
    for (int kx = 0; kx < kernel_width; kx++) {
        const int column = x * stride_x + kx * dilation_x - pad_left;
        if (IS_INSIDE(src, row, column)) {
            sum += src_read(b, row, column, d, s);
            count++;
        } else if (counts_padding) {
            // With ONNX's ceil_mode, the last window can pass the end of the padding too.
            count += row < src_height() + pad_bottom && column < src_width() + pad_right;
        }
    }
}
dst_write(b, y, x, d, s, sum / max(count, 1));
