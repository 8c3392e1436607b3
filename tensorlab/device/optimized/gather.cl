// The tuned equivalent of tile.cl. Values move as bits, in vectors of four, and each work group
// takes a block that is contiguous in both memories. plan.py builds the Plan and explains its fields.

% set vector_type = {1: "uint", 2: "ulong"}.get(dtype.itemsize, bits_type ~ "4")
typedef {{ bits_type }} Bits;
typedef {{ bits_type }}2 Bits2;
typedef {{ bits_type }}4 Bits4;
typedef {{ vector_type }} Vector;  // A scalar if possible, because loops over scalars vectorize.
#define as_vector as_{{ vector_type }}
#define as_lanes as_{{ bits_type }}4

typedef struct { int start, shift, block_stride, inner_stride; } Addressing;
typedef struct {
    int span, lead, count, period, step, threads, loops, groups, copies, copy_stride;
    Addressing source, target;
} Axis;
typedef struct { int is_adjacent, alignment, limit, width, height; } Side;
typedef struct { Axis axes[5], vector_axis; Side source, target; int copies, is_streaming; } Plan;
typedef struct { int source_offset, target_offset, vector_index, is_element; } Cursor;

#define INLINE static inline __attribute__((always_inline))

% if source_image or target_image
% include "optimized/texel_bits.cl"
% set texel = ("TEXEL % side.width", "TEXEL / side.width % side.height", "TEXEL / side.width / side.height")
#define TEXEL ((uint)offset >> 2)
% endif

% if source_image
% set kind = IMAGE_KINDS[source_image]
#define SOURCE read_only {{ kind.c_type }}
INLINE Vector load_vector(SOURCE source, Side side, int offset) {
    return as_vector(to_bits(read_image{{ dtype | image_suffix }}(source, {{ kind.coordinate.format(*texel) }})));
}
INLINE Bits load(SOURCE source, Side side, int offset) {
    const Bits4 v = as_lanes(load_vector(source, side, offset));
    return offset & 2 ? (offset & 1 ? v.w : v.z) : (offset & 1 ? v.y : v.x);
}
% else
#define SOURCE global const Bits *restrict
INLINE Bits load(SOURCE source, Side side, int offset) { return source[offset]; }
INLINE Vector load_vector(SOURCE source, Side side, int offset) {
    if (side.alignment == 4) return *(global const Vector *)(source + offset);
    global const Bits2 *pairs = (global const Bits2 *)(source + offset);
    if (side.alignment == 2) return as_vector((Bits4)(pairs[0], pairs[1]));
    return as_vector(vload4(0, source + offset));
}
% endif

INLINE int compute_offset(Addressing a, int index) {
    index += a.start;
    return (index >> a.shift) * a.block_stride + (index & ((1 << a.shift) - 1)) * a.inner_stride;
}
INLINE bool is_element(Axis a, int index) {
    return a.count == a.span || (index >= a.lead && index - a.lead < a.count);
}
INLINE int compute_source_offset(Axis a, int index) {
    const uint i = index - a.lead;
    return compute_offset(a.source, a.period < a.count ? i % a.period : i);
}

INLINE Cursor advance(Cursor c, Axis a, int start, int loop) {
    const int index = (start + loop * a.threads) * a.step;
    if (a.step == 4) {
        c.vector_index = index;
    } else {
        c.source_offset += compute_source_offset(a, index);
        c.target_offset += compute_offset(a.target, index);
        c.is_element &= is_element(a, index);
    }
    return c;
}

#define EACH_LANE(F) as_vector((Bits4)(F(0), F(1), F(2), F(3)))
#define LANE_MASK(lane) (is_element(a, index + lane) ? (Bits)~0 : (Bits)0)
#define LOAD_LANE(lane) (index + lane < a.span && is_element(a, index + lane) \
    ? load(source, side, c.source_offset + compute_source_offset(a, index + lane)) : (Bits)0)

INLINE Vector read_vector(SOURCE source, Side side, Axis a, Cursor c) {
    const int index = c.vector_index;
    if (!c.is_element) return 0;
    // The first test holds for all vectors or none, so the compiler can remove the second.
    const bool is_readable = ((a.span - 1) | 3) < side.limit || index + 3 < side.limit;
    if (side.is_adjacent && is_readable && index >= a.lead) {
        const int offset = c.source_offset + compute_source_offset(a, index);
        return load_vector(source, side, offset) & EACH_LANE(LANE_MASK);
    }
    return EACH_LANE(LOAD_LANE);
}

% if target_image
% set kind = IMAGE_KINDS[target_image]
% if target_image == "image_3d"
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
% endif
#define TARGET write_only {{ kind.c_type }}
INLINE void write_vector(TARGET target, Side side, Axis a, Cursor c, Vector vector, bool is_streaming) {
    const int offset = c.target_offset + compute_offset(a.target, c.vector_index);
    write_image{{ dtype | image_suffix }}(target, {{ kind.coordinate.format(*texel) }}, from_bits(as_lanes(vector)));
}
% else
#define TARGET global Bits *restrict
INLINE void write_vector(TARGET target, Side side, Axis a, Cursor c, Vector vector, bool is_streaming) {
    const Bits4 v = as_lanes(vector);
    const int index = c.vector_index, offset = c.target_offset + compute_offset(a.target, index);
    if (side.alignment == 4 && (a.span % 4 == 0 || index + 3 < a.span)) {
#if defined(__x86_64__) && defined(__clang__)
        if (is_streaming) return __builtin_nontemporal_store(vector, (global Vector *)(target + offset));
#endif
        *(global Vector *)(target + offset) = vector;
    } else if (side.alignment == 2 && a.span % 2 == 0) {
        global Bits2 *pairs = (global Bits2 *)(target + offset);
        pairs[0] = v.lo;
        if (index + 2 < a.span) pairs[1] = v.hi;
    } else if (side.is_adjacent && index + 3 < a.span) {
        vstore4(v, 0, target + offset);
    } else {
        target[offset] = v.x;
        if (index + 1 < a.span) target[c.target_offset + compute_offset(a.target, index + 1)] = v.y;
        if (index + 2 < a.span) target[c.target_offset + compute_offset(a.target, index + 2)] = v.z;
        if (index + 3 < a.span) target[c.target_offset + compute_offset(a.target, index + 3)] = v.w;
    }
}
% endif

kernel void gather(SOURCE source, TARGET target, const Plan plan_argument) {
% if constant_plan
    const Plan plan = { {{ constant_plan | join(", ") }} };  // Constants, for the compiler to fold.
% else
    const Plan plan = plan_argument;
% endif

    // The last block along an axis overlaps the one before it instead of passing the end.
    uint group = get_group_id(0), item = get_local_id(0);
    int start[5];
#pragma unroll
    for (int n = 0; n < 5; n++) {
        const Axis a = plan.axes[n];
        const int block = a.threads * a.loops, step_count = (a.span - 1) / a.step + 1;
        const int first = a.groups == 1 ? 0 : min(group % a.groups * block, (uint)(step_count - block));
        start[n] = first + item % a.threads;
        group /= a.groups;
        item /= a.threads;
    }

    for (int copy = 0; copy < plan.copies; copy++) {
        Cursor c5 = {0, 0, 0, 1};
        uint rest = copy;
#pragma unroll
        for (int n = 0; n < 5; n++) {
            c5.target_offset += rest % plan.axes[n].copies * plan.axes[n].copy_stride;
            rest /= plan.axes[n].copies;
        }
% for n in (4, 3, 2, 1, 0)
        for (int k{{ n }} = 0; k{{ n }} < plan.axes[{{ n }}].loops; k{{ n }}++) {
            const Cursor c{{ n }} = advance(c{{ n + 1 }}, plan.axes[{{ n }}], start[{{ n }}], k{{ n }});
% endfor
            const Vector vector = read_vector(source, plan.source, plan.vector_axis, c0);
            write_vector(target, plan.target, plan.vector_axis, c0, vector, plan.is_streaming);
        } } } } }
    }
}
