// Helpers that every layer's kernel can use. The body in each other file is an Operation's: it
// runs once for each texel (b, y, x, d, s) of `dst`, or for each block that starts there.
// builtin_kernels.py defines BLOCK_X, BLOCK_S, UNROLL_PARTLY and the PRECISION_ flag.

#define UNROLL _Pragma("unroll") for
#define FOR_OWN_PART(index, start, stop) \
    UNROLL_PARTLY (int index = (start) + part_index(); index < (stop); index += part_count())
#define CHANNELS_OF(slice) (4 * (slice) + (int4)(0, 1, 2, 3))
#define IS_INSIDE(name, row, column) \
    ((uint)(row) < name##_height() && (uint)(column) < name##_width())

// The texel of a tensor that is repeated along each axis of size 1.
#define READ_BROADCAST(name) spread_lanes(name##_channels(), name##_read( \
    min(b, name##_batch() - 1), min(y, name##_height() - 1), min(x, name##_width() - 1), \
    min(d, name##_depth() - 1), min(s, name##_slices() - 1)))

static inline Value4 spread_lanes(int channel_count, Value4 texel) {
    return channel_count == 1 ? texel.xxxx : texel;
}

// Unlike clamp(), this keeps NaN, so that an overflow stays visible.
static inline Value4 clip(Value4 value, float low, float high) {
    value = value < low ? (Value4)low : value;
    return value > high ? (Value4)high : value;
}

// sum + weight * value, rounded as the precision demands.
static inline Accum4 multiply_add(Accum4 sum, Value4 weight, Value4 value) {
#ifdef PRECISION_F32
    return fma(weight, value, sum);
#else
    return round_accum4(sum + round_value4(weight * value));
#endif
}

// sum + a 4x4 block of weights times a texel. In F32_F16, as in LiteRT, the four products are
// added in half precision, and only the running sum is float32.
static inline Accum4 multiply_add_block(Accum4 sum, Value16 block, Value4 texel) {
#ifdef PRECISION_F32_F16
    Value4 part = round_value4(block.s0123 * texel.x);
    part = round_value4(fma(block.s4567, texel.yyyy, part));
    part = round_value4(fma(block.s89ab, texel.zzzz, part));
    return sum + round_value4(fma(block.scdef, texel.wwww, part));
#else
    sum = round_accum4(fma(block.s0123, texel.xxxx, sum));
    sum = round_accum4(fma(block.s4567, texel.yyyy, sum));
    sum = round_accum4(fma(block.s89ab, texel.zzzz, sum));
    return round_accum4(fma(block.scdef, texel.wwww, sum));
#endif
}

// The same for two output slices at once, which fills the 8-lane registers of a CPU.
static inline float8 multiply_add_blocks(float8 sum, Value16 first, Value16 second, Value4 texel) {
#ifdef PRECISION_F32
    sum = fma((float8)(first.s0123, second.s0123), (float8)texel.x, sum);
    sum = fma((float8)(first.s4567, second.s4567), (float8)texel.y, sum);
    sum = fma((float8)(first.s89ab, second.s89ab), (float8)texel.z, sum);
    return fma((float8)(first.scdef, second.scdef), (float8)texel.w, sum);
#else
    return (float8)(multiply_add_block(sum.lo, first, texel),
                    multiply_add_block(sum.hi, second, texel));
#endif
}
