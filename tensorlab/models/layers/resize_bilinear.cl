// Bilinear resizing. The scale and offset express both align_corners and half-pixel centers.
const float row = clamp(y * scale_y + offset_y, 0.0f, src_height() - 1.0f);
const float column = clamp(x * scale_x + offset_x, 0.0f, src_width() - 1.0f);
const int top = row, bottom = min(top + 1, src_height() - 1);
const int left = column, right = min(left + 1, src_width() - 1);

const float weight_x = column - left, weight_y = row - top;
const Value4 upper = mix(src_read(b, top, left, d, s), src_read(b, top, right, d, s), weight_x);
const Value4 lower =
    mix(src_read(b, bottom, left, d, s), src_read(b, bottom, right, d, s), weight_x);
dst_write(b, y, x, d, s, mix(upper, lower, weight_y));
