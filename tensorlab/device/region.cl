// A box of a tensor's indices, with the index map that gives their offsets. region.py fills it in.

#define AXIS_COUNT 5

typedef struct { int start, size, block_size, block_stride, inner_stride; } Axis;
typedef struct { Axis axes[AXIS_COUNT]; } Region;
typedef struct { int along[AXIS_COUNT]; } Index;

// The index, within the region, of its element number `flat_index` in C order.
Index unravel_index(uint flat_index, const Region *region) {
    Index index;
    for (int n = AXIS_COUNT - 1; n >= 0; n--) {
        index.along[n] = flat_index % region->axes[n].size;
        flat_index /= region->axes[n].size;
    }
    return index;
}

int compute_offset(Index index, const Region *region) {
    int offset = 0;
    for (int n = 0; n < AXIS_COUNT; n++) {
        const Axis axis = region->axes[n];
        const uint i = axis.start + index.along[n];
        offset += i / axis.block_size * axis.block_stride + i % axis.block_size * axis.inner_stride;
    }
    return offset;
}
