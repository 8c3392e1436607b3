"""What the text of a kernel proves. A wrong "safe" here would be a crash or a wrong result."""

import pytest

from tensorlab.kernels.analysis import analyze_kernel
from tensorlab.kernels.instrumentation import instrument_kernel

WRITE = "dst_write(b, y, x, d, s, 1);"


@pytest.mark.parametrize(
    "body",
    [
        "*(global int *)8 = 1;",
        "global int *p = 0; p[x] = 1;",
        "float4 v; ((float *)&v)[x] = 1;",
        "float a[4]; if (x) *(a + x) = 1;",
        "float a[4][4]; *(a[0] + x) = 1;",
        "float a[4]; x[a] = 1;",
        "float a[4]; (a)[x] = 1;",
        "float a[4]; vstore4(0, x, a);",
        "dst_memory[x * 1000] = 1;",
        "_item->status[x] = 1;",
        "typedef float T; T *p = 0; p[x] = 1;",
        "#define T float\nT *p = 0; p[x] = 1;",
        "#define T float\nfloat v = (float)*(T *)8;",
        'char c = "text"[x];',
    ],
)
def test_bodies_that_can_crash(body):
    assert analyze_kernel(body, "").can_crash


@pytest.mark.parametrize(
    "preamble",
    [
        "int f(int n) { return f(n + 1) + 1; }",
        "int g(int n); int f(int n) { return g(n); } int g(int n) { return f(n); }",
        "float f(float a[4], int i) { return a[i]; }",
        "void f(float4 *sum) { sum[9] = 0; }",
    ],
)
def test_preambles_that_can_crash(preamble):
    assert analyze_kernel("", preamble).can_crash


@pytest.mark.parametrize(
    "body",
    [
        "float v = x * 2 * (y + 1) * src_width() * 1.f * .5f * 2. * y; int odd = x & 1;",
        "float a[4], other[2][3]; other[x][y] = a[x] * a[y] * sizeof(a);",
        "local float4 tile[4][8]; __local int n[2]; barrier(CLK_LOCAL_MEM_FENCE);",
        '// *p = &v;\n/* a->b */ printf("%d *", x);',
        "#define N 4\nfloat a[N], c[N]; c[x] = N * a[0];",
        "int i = 0; float v = i++ * 2;",
    ],
)
def test_bodies_that_cannot_crash(body):
    assert not analyze_kernel(body, "").can_crash


@pytest.mark.parametrize(
    "prefix",
    ["x++;", "--y;", "(s) += 1;", "{ int d = 0;", "int i, x;", "#define x 0\n", "b <<= 1;"],
)
def test_a_changed_coordinate_is_not_the_own_texel(prefix):
    assert analyze_kernel(f"float4 v; v.x = x == y; {WRITE}", "").accesses_only_own_texel(
        "dst_write"
    )
    assert not analyze_kernel(prefix + WRITE, "").accesses_only_own_texel("dst_write")


@pytest.mark.parametrize(
    "preamble", ["#define x 0", "#define NEXT(v) v++", f"void f(int b, int y) {{ {WRITE} }}"]
)
def test_a_preamble_can_change_the_texel(preamble):
    assert not analyze_kernel(WRITE, preamble).accesses_only_own_texel("dst_write")


@pytest.mark.parametrize(
    ("body", "is_unbounded"),
    [
        ("for (int i = -1; i <= 1; i++) for (int j = 0; j < 4; ++j) v += i;", False),
        ("for (int i = 0; i < 3; i++) i--;", True),
        ("for (int i = 0; i < 3; i--) {}", True),
        ("for (int i = 0; i < 3; j++) {}", True),
        ("for (int i = 0; j < 3; i++) {}", True),
        ("for (int i = 0; i < 3; i++) for (i = 0; i < 1; i++) {}", True),
        ("for (int i = 0; i < 9999; i++) {}", True),
        ("do {} while (x);", True),
        ("again: goto again;", True),
    ],
)
def test_only_short_counted_loops_go_unguarded(body, is_unbounded):
    assert analyze_kernel(body, "").has_unbounded_loops == is_unbounded


def test_each_use_of_an_array_is_checked_and_no_declaration():
    body = "int a[2] = {0, 1}, c[2][2];\nif (x) {} c[a[x]][y] = 1, a[y] = 2;"
    code = instrument_kernel(body, "", is_guarded=True, checks_subscripts=True)
    declarations, uses = code.body.split("\n")
    assert declarations == body.split("\n")[0]
    assert [uses.count(f"_LENGTH({array},") for array in ("a", "c", "c[0]")] == [2, 1, 1]
