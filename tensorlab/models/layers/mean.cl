// The mean over the axes on which dst has size 1. The sum is float32 in every precision.
const int batch_count = src_batch() / dst_batch(), row_count = src_height() / dst_height();
const int column_count = src_width() / dst_width(), depth_count = src_depth() / dst_depth();
const int channel_count = src_channels() / dst_channels();

float4 sum = 0;
for (int slice = s; slice < s + (channel_count + 3) / 4; slice++)
    for (int batch = b; batch < b + batch_count; batch++)
        for (int depth = d; depth < d + depth_count; depth++)
            for (int row = y; row < y + row_count; row++)
                for (int column = x; column < x + column_count; column++)
                    sum += src_read(batch, row, column, depth, slice);

if (channel_count > 1) sum = sum.x + sum.y + sum.z + sum.w;  // Spare lanes are zero.
const int count = batch_count * row_count * column_count * depth_count * channel_count;
dst_write(b, y, x, d, s, sum / count);
