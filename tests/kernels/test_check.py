"""Operation.check fails wrong kernels and passes right ones."""

import example_kernels as examples
import numpy as np
import pytest

import tensorlab as tl

HERE = "b, y, x, d, s"
# One program holds every variant, since each compile is slow.
FLOAT_VARIANTS = {
    "copy": "v",
    "trunc": "trunc(v)",
    "floor": "floor(v)",
    "rint": "rint(v)",
    "round": "round(v)",
    "sign": "sign(v)",
    "x / fabs(x)": "v / fabs(v)",
    "through half": "round_half4(v)",
    "at least -1000": "fmax(v, -1000)",
    "ignores d": "src_read(b, y, x, 0, s)",
    "ignores b": "src_read(0, y, x, d, s)",
}
INTEGER_VARIANTS = {
    "copy": "v",
    "through short": "convert_int4(convert_short4(v))",
    "through float": "convert_int4(convert_float4(v))",
    "times 100": "v * 100",
    "reciprocal": "100 / (v == 0 ? 1 : v)",
}


def check_variant(variants, name, reference, **options):
    cases = [
        f"if (variant == {n}) dst_write({HERE}, {v});" for n, v in enumerate(variants.values())
    ]
    body = "\n".join([f"Value4 v = src_read({HERE});", *cases])
    operation = tl.Operation(body, parameters={"variant": 0})
    options = {"storages": "buffer"} | options
    return operation.check(reference, variant=list(variants).index(name), **options)


@pytest.mark.parametrize(
    ("right", "wrong", "reference"),
    [
        ("copy", "trunc", np.copy),
        ("rint", "floor", np.rint),
        ("rint", "round", np.rint),
        ("sign", "x / fabs(x)", np.sign),
        ("copy", "through half", np.copy),
        ("copy", "at least -1000", np.copy),
        ("copy", "ignores d", np.copy),
    ],
)
def test_float_kernels(right, wrong, reference):
    check_variant(FLOAT_VARIANTS, right, reference).require()
    assert check_variant(FLOAT_VARIANTS, wrong, reference).mismatches


@pytest.mark.parametrize("wrong", ["through short", "through float"])
def test_integer_kernels(wrong):
    check_variant(INTEGER_VARIANTS, "copy", np.copy, dtypes=np.int32).require()
    report = check_variant(INTEGER_VARIANTS, wrong, np.copy, dtypes=np.int32)
    assert report.mismatches
    assert "nearly all the bits" in report.message


def test_an_integer_reference_is_not_given_a_zero_divisor():
    def divide(array):
        return 100 // np.abs(array) * np.sign(array) + (array == 0) * 12345

    check_variant(INTEGER_VARIANTS, "reciprocal", divide, dtypes="int32").require()


def test_a_reference_that_exceeds_the_output_dtype_fails():
    report = check_variant(INTEGER_VARIANTS, "times 100", lambda a: a * np.int32(100), dtypes="i1")
    assert not report
    assert "int8 cannot hold" in report.message
    check_variant(INTEGER_VARIANTS, "times 100", lambda a: a * np.int8(100), dtypes="i1").require()


def test_the_report_is_on_the_smallest_failing_case():
    report = check_variant(FLOAT_VARIANTS, "ignores b", np.copy)
    assert report.subject == "float32 (2, 1, 3, 2) in buffer"
    np.testing.assert_array_equal(report.inputs["src"], report.comparison.expected)


def test_skipped_texels_are_diagnosed():
    operation = tl.Operation(f"if (s == 0) dst_write({HERE}, src_read({HERE}));")
    report = operation.check(np.copy, storages="buffer")
    assert report.descriptor.shape == (1, 2, 1, 5)
    assert report.findings[0].kind == "unwritten"


def test_skipped_cases_are_listed():
    storages = ["buffer", "ncnn_pack4"]
    report = check_variant(FLOAT_VARIANTS, "copy", np.copy, shapes=(2, 1, 3, 5), storages=storages)
    assert report.subject == "1 case"
    assert [case[:2] for case in report.skipped] == [((2, 1, 3, 5), "ncnn_pack4")]
    assert "Skipped (2, 1, 3, 5) in ncnn_pack4: ncnn_pack4 needs 4 to divide C" in str(report)
    report = check_variant(
        FLOAT_VARIANTS, "copy", np.copy, shapes=(2, 1, 3, 5), storages=storages[1]
    )
    assert not report
    assert "No case could run" in report.message


def test_a_reference_for_four_axes_gets_no_depth_axis():
    report = check_variant(FLOAT_VARIANTS, "ignores d", lambda a: np.einsum("bhwc->bhwc", a))
    assert report
    assert "written for four axes" in report.message


def test_layout_reorders_the_default_shapes():
    report = check_variant(FLOAT_VARIANTS, "ignores b", np.copy, layout="NCHW")
    assert report.subject == "float32 (2, 2, 1, 3) in buffer"


@pytest.mark.parametrize(("dtype", "precision"), [("float32", None), ("float16", "F16")])
def test_a_sum_passes_in_any_order(dtype, precision):
    backward_sum = tl.Operation(
        """
        Accum sum = 0;
        for (int row = src_height() - 1; row >= 0; row--)
            for (int c = src_channels() - 1; c >= 0; c--)
                sum = round_accum(sum + src_at(b, row, x, d, c));
        dst_write(b, y, x, d, s, sum);
        """,
        shape=lambda src: (src[0], 1, src[2], 1),
    )
    shapes = [(2, 3, 7, 5), (3, 5, 2, 11), (1, 9, 2, 17), (1, 40, 30, 64)]
    backward_sum.check(
        lambda a: a.sum(axis=(1, 3), keepdims=True, dtype=np.float64),
        shapes=shapes if precision is None else shapes[:3],
        dtypes=dtype,
        precision=precision,
        storages="buffer",
    ).require()


def test_a_convolution_with_dependent_shapes_and_zero_spare_lanes():
    options = {
        "input_shapes": {"weights": lambda src: (6, 3, 3, src[-1])},
        "storages": [{"src": "texture_2d", "weights": "litert_o4i4"}],
        "stride": (2, 1),
    }
    check = examples.DOT_CONVOLUTION.check
    check(examples.convolve, zero_spare_lanes=["src", "weights"], **options).require()
    report = check(examples.convolve, zero_spare_lanes="src", **options)
    assert not report
    assert "add 'weights' to `zero_spare_lanes`" in report.message


def test_half_partial_sums_may_overflow_on_large_values():
    examples.BLOCKED_CONVOLUTION.check(
        examples.convolve,
        shapes=[[(1, 2, 3, 6), (9, 3, 3, 6)]],
        zero_spare_lanes=["src", "weights"],
        dtypes="float16",
        precision="F16",
        storages="buffer",
    ).require()


def test_a_spare_lane_in_a_maximum_is_found():
    body = f"Value4 v = src_read({HERE}); dst_write({HERE}, fmax(fmax(v.x, v.y), 0));"
    report = tl.Operation(body).check(lambda a: a.clip(0), shapes=(2, 1), storages="buffer")
    assert "spare lanes are 0, and wrong when they hold 60000.0" in report.message


def test_a_zero_from_past_the_edge_is_found():
    body = f"dst_write({HERE}, fmax(src_read({HERE}), src_read(b, y, x + 1, d, s)));"

    def reference(array):
        return np.maximum(array, np.concatenate([array[:, :, 1:], array[:, :, -1:]], axis=2))

    assert tl.Operation(body, outside="zero").check(reference).first[0].actual == 0
    trusted = tl.Operation(body, trusted=True)  # check guards it all the same.
    assert "Out of bounds" in trusted.check(reference).message
    trusted.check(reference, storages="buffer", padding=1, border="replicate").require()


@pytest.mark.skipif(tl.shared_environment().info.is_gpu, reason="It would freeze a screen.")
def test_an_endless_loop_is_a_failed_report():
    report = tl.Operation("while (1) {}").check(np.copy, timeout=0.2)
    assert not report
    assert "did not finish in 0.2 s" in report.message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": []}, "`shapes` is empty"),
        ({"shapes": [(1, 0)]}, "`shapes` must contain only integers"),
        ({"shapes": [[(1, 2), (3, 4)]]}, "one for each of"),
        ({"dtypes": "complex64"}, "complex64"),
        ({"storages": "textur_2d"}, "Did you mean 'texture_2d'"),
        ({"zero_spare_lanes": "weights"}, "`zero_spare_lanes` has the key 'weights'"),
        ({"timeout": -1}, "`timeout` must be"),
        ({"atol": -1}, "`atol` must be"),
        ({"reference": np.ones(3)}, "`reference` must be a function"),
        ({"reference": lambda array: None}, "`reference` must return an array"),
    ],
)
def test_invalid_arguments(options, message):
    with pytest.raises(tl.Error, match=message):
        tl.Operation("").check(**{"reference": np.copy} | options)
