// Convolution. A work item computes BLOCK_X columns of BLOCK_S output slices, so that each texel
// and each 4x4 block of weights that it reads is used several times. A sum holds two slices.
// On a GPU, several work items may share one block, and each sums a part of the input slices.
const int last_slice = dst_slices() - 1;
float8 sums[(BLOCK_S + 1) / 2][BLOCK_X] = {0};

for (int ky = 0; ky < kernel_height; ky++) {
    const int row = y * stride_y + ky * dilation_y - pad_top;
    if (row < 0 || row >= src_height()) continue;
    for (int kx = 0; kx < kernel_width; kx++) {
        FOR_OWN_PART (slice, 0, src_slices()) {
            Value4 texels[BLOCK_X];
            UNROLL (int i = 0; i < BLOCK_X; i++) {
                const int column = (x + i) * stride_x + kx * dilation_x - pad_left;
                texels[i] = src_read(b, row, clamp(column, 0, src_width() - 1), d, slice);
                if (has_padding && !IS_INSIDE(src, row, column)) texels[i] = 0;
            }
            UNROLL (int j = 0; j < BLOCK_S; j += 2) {
                const Value16 first = weights_block(min(s + j, last_slice), ky, kx, 0, slice);
                const Value16 second = weights_block(min(s + j + 1, last_slice), ky, kx, 0, slice);
                UNROLL (int i = 0; i < BLOCK_X; i++)
                    sums[j / 2][i] = multiply_add_blocks(sums[j / 2][i], first, second, texels[i]);
            }
        }
    }
}

UNROLL (int j = 0; j < BLOCK_S; j++) {
    const Value4 offset = bias_read(0, 0, 0, 0, min(s + j, last_slice));
    UNROLL (int i = 0; i < BLOCK_X; i++) {
        const Accum4 sum = sum_parts(j % 2 ? sums[j / 2][i].hi : sums[j / 2][i].lo);
        if (part_index() > 0 || !IS_INSIDE(dst, y, x + i)) continue;
        Value4 result = round_value4(sum + offset);
        // A fused addition. The residual may have fewer slices; the others count as zero.
        if (has_residual && s + j < residual_slices()) result += residual_read(b, y, x + i, d, s + j);
        dst_write(b, y, x + i, d, s + j, clip(result, low, high));
    }
}
