"""A faulty kernel raises tl.Error, and the process and its tensors survive."""

import signal
import threading

import numpy as np
import pytest

import tensorlab as tl

HERE = "b, y, x, d, s"
cpu_only = pytest.mark.skipif(
    tl.shared_environment().info.is_gpu, reason="A GPU that drives a screen would freeze it."
)
COLLATZ = """
    float v = src_at(b, y, x, d, 0);
    while (v != 1) v = fmod(v, 2) > 0 ? 3 * v + 1 : v / 2;
    dst_write(b, y, x, d, s, v);
"""


@pytest.mark.parametrize("shape", [(2, 3, 7, 5), (2, 3001, 7, 5)], ids=["small", "large"])
def test_a_read_outside_names_the_first_work_item(shape):
    shift = tl.Operation(f"dst_write({HERE}, src_read(b, y, x + by, d, s));", parameters={"by": 1})
    tensor = tl.upload(tl.sample(shape), "texture_2d")
    message = r"\(b=0, y=0, x=6, d=0, s=0\) called src_read\(b=0, y=0, x=7, d=0, s=0\)"
    for _ in range(2):  # The second call finds a clean status buffer.
        with pytest.raises(tl.Error, match=message):
            shift(tensor)


def test_outside_applies_to_each_input():
    body = f"dst_write({HERE}, src_read(b, y, x - 1, d, s) + weights_read({HERE}));"
    operation = tl.Operation(body, ["src", "weights"], outside={"src": "zero"})
    ones = np.ones((2, 1), "f4")
    assert operation(ones, ones).download().tolist() == [[1], [2]]
    with pytest.raises(tl.Error, match=r"weights_read\(b=0, y=0, x=1,.*weights has B=1, H=1, W=1"):
        operation(ones, ones[:1])


def test_a_write_outside_the_work_items_block_is_an_error():
    operation = tl.Operation("dst_write(b, y, x + 2, d, s, 1);", block={"x": 2}, outside="zero")
    with pytest.raises(tl.Error, match=r"\(b=0, y=0, x=2, .*called dst_write\(b=0, y=0, x=4,"):
        operation(np.ones((3, 1), "f4"))


def test_an_array_index_that_depends_on_the_data():
    body = f"float table[3] = {{5, 6, 7}};\ndst_write({HERE}, table[src_at(b, y, x, d, 0)]);"
    lookup = tl.Operation(body, dtype="float32")
    assert lookup(np.int32([[2], [0]])).download().tolist() == [[7], [5]]
    with pytest.raises(tl.Error, match=r"x=1.*index -1000000 in an array of length 3, at line 2"):
        lookup(np.int32([[2], [-1000000]]))


@pytest.mark.parametrize(("length", "work_group"), [(50_000_000, None), (50_000, (8, 8))])
def test_an_array_that_would_overflow_the_stack(length, work_group):
    body = f"float values[N];\nvalues[x] = 1;\ndst_write({HERE}, values[y]);"
    operation = tl.Operation(body, preamble=f"#define N {length}", work_group=work_group)
    with pytest.raises(tl.Error, match="line 2: an array may take at most 1,048,576 bytes"):
        operation(np.float32([0]))


def test_a_long_loop_stops_at_its_timeout():
    """It would end by itself within seconds, so a GPU may run it."""
    body = f"float v = x;\nfor (int i = 0; i < count; i++) v = sin(v) + 1;\ndst_write({HERE}, v);"
    operation = tl.Operation(body, parameters={"count": 1}, timeout=0.02)
    with pytest.raises(tl.Error, match=r"did not finish in 0.02 s.*line 2:\n +for"):
        operation(np.float32([0]), count=20_000_000)
    assert operation(np.float32([0])).download() == 1


@cpu_only
def test_an_endless_loop_that_depends_on_the_data():
    collatz, tensor = tl.Operation(COLLATZ, timeout=0.2), tl.upload(np.full((300, 200, 1), 6, "f4"))
    assert (collatz(tensor).download() == 1).all()
    tensor.write(np.zeros(tensor.shape))
    with pytest.raises(tl.Error, match=r"did not finish in 0.2 s.*line 3:\n +while"):
        collatz(tensor)
    assert not tensor.download().any()


@cpu_only
@pytest.mark.parametrize(
    ("body", "options", "location"),
    [
        ("spin();", {"preamble": "void spin(void) {\n for (;;) {}\n}"}, "line 2 of the preamble"),
        ("again: if (x >= 0) goto again;", {}, "line 1"),
        ("do barrier(CLK_LOCAL_MEM_FENCE); while (1);", {"work_group": 4}, "line 1"),
    ],
)
def test_other_endless_loops(body, options, location):
    with pytest.raises(tl.Error, match=f"did not finish.*{location}"):
        tl.Operation(body, timeout=0.1, **options)(np.float32([0]))


@cpu_only
def test_an_interrupt_stops_an_endless_loop():
    collatz = tl.Operation(COLLATZ, timeout=1000)
    assert collatz(np.float32([6])).download() == 1
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        collatz(np.float32([0]))
    assert collatz(np.float32([6])).download() == 1


@cpu_only
def test_a_stray_pointer_that_depends_on_the_data():
    body = f"""
        float4 v = 7;
        ((volatile float *)&v)[(long)src_at(b, y, x, d, 0)] = 1;
        dst_write({HERE}, v);
    """
    operation, tensor = tl.Operation(body), tl.upload(np.float32([1, 0]))
    assert operation(tensor).download().tolist() == [7, 1]
    tensor.write([2.0**50, 0])
    with pytest.raises(tl.Error, match="crashed its process"):
        operation(tensor)
    assert tensor.download().tolist() == [2.0**50, 0]
    report = operation.check(np.abs, storages="buffer", prepare_inputs={"src": lambda a: a * 2**50})
    assert not report
    assert "crashed its process" in report.message


def test_printf_reaches_sys_stdout_and_is_limited(capsys):
    operation = tl.Operation(f'if (x) printf("x=%d\\n", x); dst_write({HERE}, x);')
    assert operation(np.zeros((2, 1), "f4")).download().tolist() == [[0], [1]]
    assert capsys.readouterr().out == "x=1\n"
    operation(np.zeros((5000, 1), "f4"))
    *lines, note = capsys.readouterr().out.splitlines()
    assert len(lines) == 1000
    assert "first 1,000 calls" in note
    assert not operation.check(np.abs, shapes=(2, 1), storages="buffer")
    assert capsys.readouterr().out == "printf in float32 (2, 1) in buffer:\nx=1\n"
