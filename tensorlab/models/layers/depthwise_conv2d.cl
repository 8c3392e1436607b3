// Depthwise convolution: each channel has its own filter, so the four lanes never mix.
// A work item computes BLOCK_X columns, which share their weights.
Accum4 sums[BLOCK_X];
UNROLL (int i = 0; i < BLOCK_X; i++) sums[i] = 0;

const int left = x * stride_x - pad_left;
for (int ky = 0; ky < kernel_height; ky++) {
    const int row = y * stride_y + ky * dilation_y - pad_top;
    if (row < 0 || row >= src_height()) continue;
    UNROLL (int kx = 0; kx < kernel_width; kx++) {
        const Value4 weight = weights_read(0, ky, kx, 0, s);
        UNROLL (int i = 0; i < BLOCK_X; i++) {
            const int column = left + i * stride_x + kx * dilation_x;
            const Value4 texel = src_read(b, row, clamp(column, 0, src_width() - 1), d, s);
            sums[i] = multiply_add(sums[i], weight, IS_INSIDE(src, row, column) ? texel : 0);
        }
    }
}

const Value4 offset = bias_read(0, 0, 0, 0, s);
UNROLL (int i = 0; i < BLOCK_X; i++)
    dst_write(b, y, x + i, d, s, clip(sums[i] + offset, low, high));
