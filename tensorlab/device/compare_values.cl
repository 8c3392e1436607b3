// When two values match: comparison/tolerance.py, step for step.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF  // A fused multiply-add would round the bound differently.

typedef {{ real_type }} Real;  // The type in which NumPy compares these two dtypes.
typedef struct { double atol, rtol; } Tolerance;

% for side, dtype in (("actual", actual_dtype), ("expected", expected_dtype))
typedef {{ dtype | c_type }} {{ side | capitalize }};
% if dtype.name == "float16"
#define load_{{ side }}(memory, offset) vload_half(offset, memory)
% else
#define load_{{ side }}(memory, offset) memory[offset]
% endif
% endfor

double compute_distance(double actual, double expected) {
    const double distance = fabs(actual - expected);
% if wrap
    const double modulus = {{ 256 ** actual_dtype.itemsize }}.0;
    return fmin(fmod(distance, modulus), modulus - fmod(distance, modulus));
% else
    return distance;
% endif
}

bool is_same(double actual, double expected) {
    return actual == expected || (isnan(actual) && isnan(expected));
}

bool is_mismatch(Real actual, Real expected, Tolerance tolerance) {
    if (!isfinite(actual) || !isfinite(expected)) return !is_same(actual, expected);
% if real_type == "float"
    const float distance = fabs(actual - expected);
    const float bound = fabs(expected) * fmin((float)tolerance.rtol, FLT_MAX) + (float)tolerance.atol;
    if (!isinf(distance)) return distance > bound;
% endif
    return compute_distance(actual, expected) > fabs((double)expected) * tolerance.rtol + tolerance.atol;
}
