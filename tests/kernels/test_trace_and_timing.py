"""trace_reads and measure_time."""

import example_kernels as examples
import numpy as np
import pytest

import tensorlab as tl

HERE = "b, y, x, d, s"
GATHER = tl.Operation(
    f"""
    const int column = src_at(b, y, x, d, 0);
    dst_write({HERE}, src_read(b, y, column, d, s) + src_read(b, y - 1, x, d, s));
    """,
    outside="zero",
)


def test_a_trace_follows_the_data_and_gives_offsets_into_memory():
    array = tl.sample((1, 5, 2, 3))  # NCHW.
    array[0, 0] = [[2, 2, 2], [0, 1, 0]]
    trace = GATHER.trace_reads(array, at=(0, 0, 1, 0), layout="NCHW", storage="texture_2d")
    assert [str(access) for access in trace.accesses] == [
        "src_at(b=0, y=0, x=1, d=0, c=0)",
        "src_read(b=0, y=0, x=2, d=0, s=0)",
        "src_read(b=0, y=-1, x=1, d=0, s=0): outside",
        "dst_write(b=0, y=0, x=1, d=0, s=0)",
    ]
    for access, name in (trace.reads[1], "src"), (trace.writes[0], "dst"):
        assert trace.tensors[name].raw()[list(access.offsets)].tolist() == [*array[0, :4, 0, 2]]
    expected_counts = np.broadcast_to([[1, 1, 4], [2, 1, 0]], (1, 5, 2, 3)).copy()
    expected_counts[:, 0] += 2  # Each of a pixel's two slices calls src_at.
    np.testing.assert_array_equal(trace.read_counts["src"], expected_counts)
    assert (trace.count_cache_lines(), trace.count_cache_lines("src", line_bytes=16)) == (1, 2)
    assert "src: 3 reads (1 outside) in 1 cache line of 64 bytes" in str(trace)


def test_a_trace_of_a_block():
    weights = tl.upload(tl.sample((8, 3, 3, 4)), "litert_i4o4")
    trace = examples.BLOCKED_CONVOLUTION.trace_reads(tl.sample((1, 3, 8, 4)), weights, at=(1, 6, 1))
    assert trace.work_item == (0, 1, 4, 0, 0)
    assert sorted(trace.reads[0].offsets) == list(range(16))
    assert (len(trace.reads), len(trace.writes)) == (9 * (2 + 4), 8)
    assert trace.count_cache_lines("weights") == 18  # A block of float32 is one line.
    assert (trace.read_counts["weights"] == 6).all()  # Once by each work item.


def test_a_long_trace_is_truncated():
    operation = tl.Operation(f"for (int i = 0; i < 20000; i++) src_read({HERE});")
    trace = operation.trace_reads(np.float32([1]))
    assert trace.is_truncated
    assert len(trace.accesses) == 16384
    assert trace.read_counts["src"].tolist() == [20000]


@pytest.mark.parametrize(
    ("at", "message"), [((0, 0), "`at` must be"), ((0, 2, 0, 0), "first output has B=1, H=2")]
)
def test_an_invalid_work_item(at, message):
    with pytest.raises(tl.Error, match=message):
        GATHER.trace_reads(tl.sample((1, 2, 3, 4)), at=at)


def test_a_timing_counts_bytes_and_names_textures_that_went_through_a_buffer():
    copy, array = tl.Operation(f"dst_write({HERE}, src_read({HERE}));"), tl.sample((1, 8, 8, 4))
    timing = copy.measure_time(array, repeat=3)
    assert timing.nbytes == 2 * array.nbytes
    assert timing.gigabytes_per_second == pytest.approx(2048e-9 / timing.seconds)
    assert "through a buffer" not in str(timing)
    timing = copy.measure_time(array, storage={"dst": "executorch_width"}, repeat=3)
    assert "texture of dst through a buffer" in str(timing)


def test_a_faulty_kernel_is_not_timed():
    with pytest.raises(tl.Error, match="Out of bounds"):
        tl.Operation("dst_write(b, y - 1, x, d, s, 1);").measure_time(np.float32([1]))
