// Fill a region of the target by repeating a region of the source, whatever their storages.
// With regions of equal size it is a copy, so upload, download, `to` and borders use it too.

% include "region.cl"

typedef {{ bits_type }} Bits;

kernel void tile(global const Bits *source, const Region source_region,
                 global Bits *target, const Region target_region, const uint element_count) {
    if (get_global_id(0) >= element_count) return;
    const Index target_index = unravel_index(get_global_id(0), &target_region);

    Index source_index;
    for (int n = 0; n < AXIS_COUNT; n++)
        source_index.along[n] = target_index.along[n] % source_region.axes[n].size;

    target[compute_offset(target_index, &target_region)] =
        source[compute_offset(source_index, &source_region)];
}
