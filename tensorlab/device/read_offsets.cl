// values = source[offsets]

typedef {{ bits_type }} Bits;

kernel void read_offsets(global const Bits *source, global const int *offsets, global Bits *values,
                         const uint count) {
    const uint n = get_global_id(0);
    if (n < count) values[n] = source[offsets[n]];
}
