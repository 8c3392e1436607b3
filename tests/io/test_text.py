import io

import numpy as np
import pytest

import tensorlab as tl

TABLE = [[1.5, -2.25, 0.0], [4e-05, 500.0, 6.125]]


def load_text(text, name="dump.txt", **options):
    file = io.BytesIO(text.encode())
    file.name = name
    return tl.load(file, **options)


@pytest.mark.parametrize(
    "text",
    [
        "1.5\t-2.25\t0\t\n4e-05\t500\t6.125\t\n",  # MNN ends each value with a tab.
        "1.5 -2.25 0\n  4e-05   500 6.125",
        "\ufeff1.5,-2.25,0\r\n4e-05,500,6.125\r\n",
        "1.5, -2.25, 0,\r4E-05, +500, 6.125,",
        "1.5;-2.25;0\n\n;;\n4e-05;500;6.125\n\n",
        "1.5|-2.25|0\n4e-05|500|6.125",
        "1,5;-2,25;0\n4e-05;500;6,125",
        "1,5\t-2,25\t0\n4e-05\t500\t6,125",
        '"1,5","-2,25",0\n4e-05,500,"6,125"',
        '"1.5","-2.25","0"\n"4e-05","500","6.125"',
        "# saved today\n1.5 \N{MINUS SIGN}2.25 0\n4e-05 500 6.125",
        "Output of layer 3\n\na,b,c\n1.5,-2.25,0\n4e-05,500,6.125",
        "shape: 2 3 1 1\n1.5 -2.25 0\n4e-05 500 6.125",
        ",0,1,2\n0,1.5,-2.25,0.0\n1,4e-05,500.0,6.125",
        "0,1,2\n1.5,-2.25,0.0\n0.00004,500.0,6.125",
        str(TABLE),
        str(np.array(TABLE)),
        repr(np.float32(TABLE)).replace("float32", "float64"),
        str([list(row) for row in np.array(TABLE)]),
        "output: tensor([[1.5, -2.25, 0.],\n [4e-05, 500., 6.125]], device='cuda:0')",
        "shape=[2, 3]\n[[1.5, -2.25, 0], [4e-05, 500, 6.125]]",
        "[1.5, -2.25, 0]\n[4e-05, 500, 6.125]\n",
        "float x[2][3] = {{1.5f, -2.25f, 0.f},\n {4e-05f, 500.f, 6.125f}};",
    ],
)
@pytest.mark.parametrize("name", ["dump.txt", "dump.bin"])
def test_text_as_people_save_it(text, name):
    np.testing.assert_array_equal(load_text(text, name), np.array(TABLE), strict=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7", [7]),
        ("value\n1.5\n2.5\n", [1.5, 2.5]),
        ("1,2,3", [1, 2, 3]),
        ("0,1,2\n3,4,5", [[0, 1, 2], [3, 4, 5]]),
        ("1 2 3\n4 5 6\n7", [1, 2, 3, 4, 5, 6, 7]),
        ("1,2,3\n4,5,6\n7", [1, 2, 3, 4, 5, 6, 7]),
        ("9007199254740993 1", [2**53 + 1, 1]),
        ("nan -inf INF -nan(ind)", [np.nan, -np.inf, np.inf, np.nan]),
        ("[[True, False]]", [[1, 0]]),
    ],
)
def test_shapes_and_dtypes(text, expected):
    np.testing.assert_array_equal(load_text(text), np.array(expected), strict=True)


def test_round_trip_through_numpy(tmp_path):
    array = np.random.default_rng(0).normal(size=(2, 3, 4, 30)).astype(np.float32)
    np.savetxt(tmp_path / "a.csv", array.reshape(-1, 30), delimiter=",", header="values")
    loaded = tl.load(tmp_path / "a.csv", dtype="float32", shape=array.shape)
    np.testing.assert_array_equal(loaded, array, strict=True)
    printed = np.array2string(array, floatmode="unique")
    np.testing.assert_array_equal(load_text(printed, reference=array), array, strict=True)


def test_unrelated_text_dumps_do_not_pass_as_raw_numbers():
    first, second = (
        load_text(text, "a.bin", dtype="float32") for text in ("0.1 0.2\n", "0.7 0.9\n")
    )
    assert tl.validate(first, second, atol=1e-3).mismatches == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n3 x\n5 6", "line 2, column 2, 'x' is not a number"),
        ("x 2 3\n4 5 6", "line 1, column 1, 'x' is not a number"),
        ("1,2,3\n4,,6", "line 2, column 2, a value is missing"),
        ("1 2\n3 4 5\n6 7", "3 values in line 2, but 2 in line 1"),
        ("1,234;5,678\n2,000;3,000", "comma in '1,234' is ambiguous"),
        ("1,234.5;2\n3;4", "comma in '1,234.5' is ambiguous"),
        ("0,5\n1,05", "line 2, '1,05' may be one number or two"),
        (str(np.zeros(5000)), r'printed with "\.\.\."'),
        ("[[1, 2], [3]]", "1 values in row 2, but 2 in row 1"),
        ("[[1, 2], 3]", "not form one rectangular list"),
        ("[[1, 2], [3, 4", "cut short"),
        ("[1, 2, 3", "cut short"),
        ("#DIV/0!,2\n3,4", "'#DIV/0!' is not a number"),
        ("N/A\n3\n4", "line 1, column 1, 'N/A' is not a number"),
        ("hello\nworld", "'world' is not a number"),
        ("# nothing", "no numbers"),
    ],
)
def test_ambiguous_text_gets_an_error_with_its_cause(text, message):
    with pytest.raises(tl.Error, match=message):
        load_text(text)


def test_dtype_must_hold_the_numbers():
    with pytest.raises(tl.Error, match=r"300.*int8"):
        load_text("1 300", dtype="int8")
