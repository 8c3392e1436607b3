// A matrix product: row b of the input times the weights of four outputs.
Accum4 sum = 0;
FOR_OWN_PART (slice, 0, src_slices())
    sum = multiply_add_block(sum, weights_block(s, 0, 0, 0, slice), src_read(b, 0, 0, 0, slice));
sum = sum_parts(sum);
if (part_index() == 0) dst_write(b, y, x, d, s, clip(sum + bias_read(0, 0, 0, 0, s), low, high));
