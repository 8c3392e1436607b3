// Softmax over the axes whose `counts` (B, H, W, D, C) exceed 1. The work item at index 0 of
// those axes normalizes all of their texels, and the others have nothing to do.
const bool spans_channels = counts[4] > 1;
#define FOR_EACH_TEXEL \
    for (int batch = b; batch < b + counts[0]; batch++) \
    for (int row = y; row < y + counts[1]; row++) \
    for (int column = x; column < x + counts[2]; column++) \
    for (int depth = d; depth < d + counts[3]; depth++) \
    FOR_OWN_PART (slice, s, s + (counts[4] + 3) / 4)
#define LOGITS (CHANNELS_OF(slice) < src_channels() \
    ? beta * src_read(batch, row, column, depth, slice) : (float4)-INFINITY)

if ((counts[0] == 1 || b == 0) && (counts[1] == 1 || y == 0) && (counts[2] == 1 || x == 0)
        && (counts[3] == 1 || d == 0) && (!spans_channels || s == 0)) {
    // Subtracting the maximum keeps exp() from overflowing.
    float4 largest = -INFINITY;
    FOR_EACH_TEXEL largest = fmax(largest, LOGITS);
    largest = max_parts(largest);
    if (spans_channels) largest = fmax(fmax(largest.x, largest.y), fmax(largest.z, largest.w));

    float4 sum = 0;
    FOR_EACH_TEXEL sum += exp(LOGITS - largest);
    sum = sum_parts(sum);
    if (spans_channels) sum = sum.x + sum.y + sum.z + sum.w;

    FOR_EACH_TEXEL dst_write(batch, row, column, depth, slice, exp(LOGITS - largest) / sum);
}
