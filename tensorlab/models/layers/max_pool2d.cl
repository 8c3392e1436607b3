// The maximum of a window. Padding takes no part, so it cannot exceed negative values.
Value4 largest = -INFINITY;
for (int ky = 0; ky < kernel_height; ky++) {
    const int row = y * stride_y + ky * dilation_y - pad_top;
    for (int kx = 0; kx < kernel_width; kx++) {
        const int column = x * stride_x + kx * dilation_x - pad_left;
        if (IS_INSIDE(src, row, column)) largest = fmax(largest, src_read(b, row, column, d, s));
    }
}
dst_write(b, y, x, d, s, largest);
