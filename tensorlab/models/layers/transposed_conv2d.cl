// Transposed convolution: sum over the input texels whose window covers this output.
Accum4 sum = 0;
for (int ky = 0; ky < kernel_height; ky++) {
    const int top = y + pad_top - ky * dilation_y;
    for (int kx = 0; kx < kernel_width; kx++) {
        const int left = x + pad_left - kx * dilation_x;
        const int row = top / stride_y, column = left / stride_x;
        if (top % stride_y || left % stride_x || !IS_INSIDE(src, row, column)) continue;
        for (int slice = 0; slice < src_slices(); slice++) {
            const Value16 block = weights_block(s, ky, kx, 0, slice);
            sum = multiply_add_block(sum, block, src_read(b, row, column, d, slice));
        }
    }
}
dst_write(b, y, x, d, s, clip(sum + bias_read(0, 0, 0, 0, s), low, high));
