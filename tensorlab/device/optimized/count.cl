// Count the mismatches of two memories with one index map. A work item tests a run of vectors
// without branching, and applies the exact rule only if the run may hold a mismatch.

% include "compare_values.cl"

% set lanes = "0123456789abcdef"[:width]
#define WIDTH {{ width }}
#define RUN_LENGTH {{ run_length }}
typedef {{ real_type }}{{ width }} Vector;
typedef {{ "int" if real_type == "float" else "long" }}{{ width }} Mask;

% for side, dtype, image in (("actual", actual_dtype, actual_image), ("expected", expected_dtype, expected_image))
% if image
% set kind = IMAGE_KINDS[image]
#define {{ side | upper }}_MEMORY read_only {{ kind.c_type }}
#define load_{{ side }}_vector(n) convert_{{ real_type }}4(read_image{{ dtype | image_suffix }}({{ side }}, \
    {{ kind.coordinate.format("x", "row % grid.height" if image != "image_2d" else "row", "row / grid.height") }}))
% else
#define {{ side | upper }}_MEMORY global const {{ side | capitalize }} *restrict
% if dtype.name == "float16"
#define load_{{ side }}_vector(n) convert_{{ real_type }}{{ width }}(vloada_half{{ width }}(n, {{ side }}))
% else
#define load_{{ side }}_vector(n) \
    convert_{{ real_type }}{{ width }}(((global const {{ dtype | c_type }}{{ width }} *){{ side }})[n])
% endif
% endif
% endfor

// Memory as rows of vectors. `height` rows form one layer of an image.
typedef struct { uint width, height, scalar_count; } Grid;
// The axis that is cut into slices. `stride` counts texels.
typedef struct { uint size, slice_count, stride; } Slicing;

bool is_element(uint offset, Slicing s) {
% if masked_lane_count
    const uint slice = offset / {{ masked_lane_count }} / s.stride % s.slice_count;
    return slice * {{ masked_lane_count }} + offset % {{ masked_lane_count }} < s.size;
% else
    return true;
% endif
}

kernel void count_mismatches(ACTUAL_MEMORY actual, EXPECTED_MEMORY expected, const Grid grid,
                             const Slicing slicing, const Tolerance tolerance, global uint *total) {
    const uint vector_count = grid.scalar_count / WIDTH, step = get_local_size(1);
    const uint x = get_global_id(0), first_row = get_group_id(1) * step * RUN_LENGTH + get_local_id(1);
    if (x >= grid.width) return;
    const uint last_row = (vector_count - 1) / grid.width;
    const Real atol = tolerance.atol, rtol = fmin((Real)tolerance.rtol, (Real)FLT_MAX);

    Mask is_close = -1;
#pragma unroll {{ unroll_count }}
    for (uint k = 0; k < RUN_LENGTH; k++) {
        const uint row = min(first_row + k * step, last_row);
        const uint n = min(row * grid.width + x, vector_count - 1);
        const Vector a = load_actual_vector(n), e = load_expected_vector(n);
        is_close &= fabs(a - e) <= fmin(fabs(e) * rtol + atol, (Real)FLT_MAX);
    }

    uint count = 0;
    if (!all(is_close)) {
        for (uint k = 0; k < RUN_LENGTH; k++) {
            const uint row = first_row + k * step, n = row * grid.width + x;
            if (n >= vector_count) break;
            const Vector a = load_actual_vector(n), e = load_expected_vector(n);
            const Vector distance = fabs(a - e);
            Mask differs = distance > fabs(e) * rtol + atol;
            // The scalar rule decides special values, and integers, which may wrap.
            if ({{ "any(differs) || " if real_type == "double" else "" }}!all(isfinite(distance))) {
% for lane in lanes
                differs.s{{ lane }} = -is_mismatch(a.s{{ lane }}, e.s{{ lane }}, tolerance);
% endfor
            }
% for lane in lanes
            count += differs.s{{ lane }} & is_element(n * WIDTH + 0x{{ lane }}, slicing);
% endfor
        }
    }
% if not actual_image and not expected_image
    if (x == 0 && first_row == 0) {
        for (uint n = vector_count * WIDTH; n < grid.scalar_count; n++)
            count += is_mismatch(load_actual(actual, n), load_expected(expected, n), tolerance)
                && is_element(n, slicing);
    }
% endif
    if (count) atomic_add(total, count);
}
