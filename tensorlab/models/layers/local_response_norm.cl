// Divide each channel by a power of the mean square of the `size` channels around it.
Value squares[4];
for (int lane = 0; lane < 4; lane++) {
    const int first = 4 * s + lane - (size - 1) / 2;
    squares[lane] = 0;
    for (int c = max(first, 0); c < min(first + size, src_channels()); c++)
        squares[lane] += src_at(b, y, x, d, c) * src_at(b, y, x, d, c);
}
const Value4 divisor = pow(bias + alpha / size * vload4(0, squares), (Value4)beta);
dst_write(b, y, x, d, s, src_read(b, y, x, d, s) / divisor);
