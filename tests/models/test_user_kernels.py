import pytest
from model_builders import compute_relative_error

import tensorlab as tl

WINDOW = {"stride_y": 1, "stride_x": 1, "pad_top": 0, "pad_left": 0}
CONVOLUTION = """
Accum4 sum = 0;
for (int ky = 0; ky < weights_height(); ky++)
    for (int kx = 0; kx < weights_width(); kx++)
        for (int i = 0; i < src_slices(); i++) {
            Value4 v = src_read(b, y * stride_y + ky - pad_top, x * stride_x + kx - pad_left, d, i);
            sum = accumulate_block(sum, weights_block(s, ky, kx, 0, i), v);
        }
"""


def make_convolution(inputs, result, **options):
    options = {"parameters": WINDOW, "outside": {"src": "zero"}} | options
    return tl.Operation(f"{CONVOLUTION} dst_write(b, y, x, d, s, {result});", inputs, **options)


def make_binary(expression):
    body = "Value4 u = p_read(b, y, x, d, s), v = q_read(b, y, x, d, s);"
    return tl.Operation(f"{body} dst_write(b, y, x, d, s, {expression});", ["p", "q"])


def find_first_mismatch(network, kernels):
    tensors = network.model.run(network.image, kernels=kernels).tensors
    errors = {
        name: compute_relative_error(tensors[name], network.expected[name]) for name in tensors
    }
    return next((name for name, error in errors.items() if not error < 1e-5), None)


@pytest.mark.parametrize(
    "operation",
    [
        make_convolution(["src", "weights"], "sum"),
        make_convolution(["src", "weights", "bias"], "sum + bias_read(0, 0, 0, 0, s)"),
        make_convolution(
            ["src", "weights", "bias"],
            "clamp(sum + bias_read(0, 0, 0, 0, s), low, high)",
            parameters=WINDOW | {"low": 0.0, "high": 0.0},
        ),
    ],
    ids=["without bias", "with bias", "with activation"],
)
def test_convolution_may_omit_bias_and_activation(network, operation):
    assert find_first_mismatch(network, {"conv2d": operation}) is None


def test_kernel_is_chosen_by_name_then_type_or_by_a_function(network):
    correct, wrong = make_binary("u + v"), make_binary("u - v")
    assert find_first_mismatch(network, {"add": wrong}) == "sum"
    assert find_first_mismatch(network, {"add": wrong, "sum": correct}) is None
    doubling = make_convolution(["src", "weights"], "sum * 2")

    def choose_kernel(layer):
        return doubling if layer.attributes["kernel_size"] == (1, 1) else None

    assert find_first_mismatch(network, {"conv2d": choose_kernel}) == "projected"


def test_replaced_activation_is_not_fused_and_skipped_texels_are_zero(network):
    skipping = tl.Operation("if (y > 0) dst_write(b, y, x, d, s, (Value4)7);")
    run = network.model.run(network.image, kernels={"relu": skipping})
    assert "rectified" not in run.fused_into
    assert run.tensors["rectified"][0, 0, :, 0].tolist() == [0, 7, 7, 7, 7]


@pytest.mark.parametrize(
    ("kernels", "message"),
    [
        ({"conv": make_binary("u")}, "Did you mean 'conv2d'"),
        ({"add": "dst_write();"}, "layer 'sum' must be a tl.Operation"),
        ({"mean": make_binary("u")}, r"mean layer 'pooled' has the inputs \('p', 'q'\)"),
        ({"conv2d": make_binary("u")}, r"'stem' must declare.*'stride_y': 2, 'pad_top': 1"),
        ({"add": make_binary("u + w")}, r"(?s)In the layer 'sum'.*u \+ w"),
        (
            {"conv2d": make_convolution(["src", "weights"], "sum", outside="error")},
            r"(?s)In the layer 'stem'.*src_read",
        ),
    ],
)
def test_unsuitable_kernel_is_an_error_that_names_the_layer(network, kernels, message):
    with pytest.raises(tl.Error, match=message):
        network.model.run(network.image, kernels=kernels)
