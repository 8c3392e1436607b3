// Compare two tensors in any storages. Each work item takes one run of elements in C order,
// writes a bit for each that does not match, and measures the errors as statistics.py does.

% include "region.cl"
% include "compare_values.cl"

typedef struct {
% for name in partial_dtype.names
    {{ partial_dtype[name] | c_type }} {{ name }};
% endfor
} Partial;

#define FIRST_DECADE {{ decades.start }}
#define DECADE_COUNT {{ decades | length }}

// The position of a value among all floats of the actual dtype.
long compute_rank(double value) {
% if actual_dtype.itemsize == 2
    short bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits < 0 ? SHRT_MIN - bits : bits;
% elif actual_dtype.itemsize == 4
    const int bits = as_int((float)value);
    return bits < 0 ? INT_MIN - bits : bits;
% else
    const long bits = as_long(value);
    return bits < 0 ? LONG_MIN - bits : bits;
% endif
}

double compute_ulp_distance(double actual, double expected) {
% if actual_dtype.kind == "f"
    if (isnan(actual) || isnan(expected)) return INFINITY;
    return abs_diff(compute_rank(actual), compute_rank(expected));
% else
    return isfinite(expected) ? compute_distance(actual, expected) : INFINITY;
% endif
}

void measure(double actual, double expected, bool mismatch, uint flat_index,
             Partial *partial, int *histogram) {
    if (isfinite(actual) && isfinite(expected)) {
        partial->product_sum += actual * expected;
        partial->actual_square_sum += actual * actual;
        partial->expected_square_sum += expected * expected;
    }
    if (is_same(actual, expected) && !mismatch) return;
    double error = compute_distance(actual, expected);
    if (isnan(error)) error = INFINITY;
    const double relative_error = isinf(error) ? INFINITY : error / fabs(expected);
    partial->max_abs_error = fmax(partial->max_abs_error, error);
    partial->max_rel_error = fmax(partial->max_rel_error, relative_error);
    partial->max_ulp_error = fmax(partial->max_ulp_error, compute_ulp_distance(actual, expected));
    partial->error_square_sum += error * error;
    if (mismatch && error > partial->worst_mismatch_error) {
        partial->worst_mismatch_error = error;
        partial->worst_flat_index = flat_index;
    }
    if (isinf(error)) {
        partial->non_finite_count++;
    } else if (error > 0) {
        const int decade = (int)floor(log10(error) + {{ decade_margin }}) - FIRST_DECADE;
        histogram[mismatch * DECADE_COUNT + clamp(decade, 0, DECADE_COUNT - 1)]++;
    }
}

kernel void compare(global const Actual *actual, const Region actual_region,
                    global const Expected *expected, const Region expected_region,
                    global const uchar *selection, const Region selection_region,
                    const Tolerance tolerance, const uint element_count, const uint run_length,
                    global uchar *mismatch_bits, global Partial *partials, global int *histogram) {
    const uint start = get_global_id(0) * run_length;
    if (start >= element_count) return;
    Partial partial = {.worst_mismatch_error = -1};
    int run_histogram[2 * DECADE_COUNT] = {0};

    for (uint n = start; n < min(start + run_length, element_count); n++) {
        if (n % 8 == 0) mismatch_bits[n / 8] = 0;
        const Index index = unravel_index(n, &actual_region);
        if (!selection[compute_offset(index, &selection_region)]) continue;
        const int actual_offset = compute_offset(index, &actual_region);
        const int expected_offset = compute_offset(index, &expected_region);
        const Real a = load_actual(actual, actual_offset), e = load_expected(expected, expected_offset);
% if bits_type
        const bool mismatch = ((global const {{ bits_type }} *)actual)[actual_offset]
            != ((global const {{ bits_type }} *)expected)[expected_offset];
% else
        const bool mismatch = is_mismatch(a, e, tolerance);
% endif
        mismatch_bits[n / 8] |= mismatch << n % 8;
        partial.mismatch_count += mismatch;
        measure(a, e, mismatch, n, &partial, run_histogram);
    }

    partials[get_global_id(0)] = partial;
    for (int bin = 0; bin < 2 * DECADE_COUNT; bin++)
        if (run_histogram[bin]) atomic_add(histogram + bin, run_histogram[bin]);
}
