"""A compile error names the user's own line, in words that a beginner can act on."""

import numpy as np
import pytest

import tensorlab as tl

HERE = "b, y, x, d, s"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"int a = 1;\n\ndst_write({HERE}, oops);", r"line 3: .*'oops'.*\n +dst_write"),
        ("float4 v = src_read(b, y, x, s);", r"src_read\(b, y, x, d, s\) takes 5 arguments; got 4"),
        (f"dst_write({HERE});", r"dst_write\(b, y, x, d, s, value\) takes 6 arguments; got 5"),
        ("int w = src_width;", r"line 1: .*src_width\(\)"),
        ("if (x) {\nif (y) {\n}", r"line 1: the closing brace \} for this \{ is missing"),
        ("if (x)\nx++;\n}", r"line 3: the opening brace \{ for this \} is missing"),
        ("if (x) {\nx = (1;\n}", r"line 2: the closing parenthesis \) for this \( is missing"),
        ("x++;\n# don't (yet", "line 2: a comment in OpenCL C starts with //, not with #"),
        ("x++;  # step", "line 1: a comment in OpenCL C starts with //"),
        (f"scr_read({HERE});", "there is no scr_read.*Did you mean src_read"),
        (f"dst_read({HERE});", "there is no dst_read: inputs have NAME_read"),
        ("local float tile[4];", "`local` memory needs `work_group=`"),
        (f"dst_write({HERE}, (int4)(1));", "line 1: .*int4.*float4"),
    ],
)
def test_mistakes_in_the_body(body, message):
    with pytest.raises(tl.Error, match=f"(?s)The kernel does not compile.*{message}"):
        tl.Operation(body)(np.float32([1]))


def test_a_mistake_in_the_preamble():
    operation = tl.Operation("f(1);", preamble="\nint f(int n) {\n    return oops;\n}")
    with pytest.raises(tl.Error, match=r"preamble line 3: .*'oops'.*\n +return oops;$"):
        operation(np.float32([1]))


def test_check_reports_a_compile_error():
    report = tl.Operation("\noops;").check(np.abs)
    assert not report
    assert "line 2: use of undeclared identifier 'oops'" in report.message
