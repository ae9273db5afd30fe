"""Each layout of the CPU gather and scatter, on both sides of the sizes at which it changes."""

import mmap

import ml_dtypes
import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks.contest import threads as using_threads
from tests.cpu.index_cases import LAYOUTS, check, expected_layout, indices, values
from tests.cpu.layouts import last_layout

pytestmark = pytest.mark.usefixtures("isa")

REDUCTIONS = [
    (None, np.int8),
    (None, np.float16),
    ("add", np.float32),
    ("add", ml_dtypes.bfloat16),
    ("multiply", np.int64),
    ("amax", np.float16),
    ("amin", np.float64),
    ("mean", np.float16),
]
layouts = pytest.mark.parametrize("layout", LAYOUTS)


@layouts
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_gather(isa, layout, dtype):
    for shape, dim, count in LAYOUTS[layout]:
        x = values(shape, dtype)
        name = expected_layout(layout, isa, x, dim)
        check("gather", x, indices(shape, dim, count, np.int32), dim, layout=name)
        check("gather", x, indices(shape, dim, count), dim, layout=name)
        check("gather", np.asfortranarray(x), np.asfortranarray(indices(shape, dim, count)), dim)


@layouts
@pytest.mark.parametrize(("reduce", "dtype"), REDUCTIONS)
def test_scatter(isa, layout, reduce, dtype):
    for position, (shape, dim, count) in enumerate(LAYOUTS[layout]):
        x, index = (
            values(shape, dtype),
            indices(shape, dim, count, (np.int32, np.int64)[position % 2]),
        )
        name = expected_layout(layout, isa, x, dim, reduce)
        arguments = x, dim, index, values(index.shape, dtype), reduce
        check("scatter", *arguments, include_self=position % 3 != 1, layout=name)


@pytest.mark.parametrize(("reduce", "dtype"), REDUCTIONS)
@pytest.mark.parametrize("dim", [0, 1])
def test_values_that_run_across_the_index(reduce, dtype, dim):
    for rows, columns in [(15, 70), (16, 1100), (17, 1100), (129, 40), (257, 65), (700, 35)]:
        data = values((rows, columns), dtype)
        index = np.asfortranarray(indices(data.shape, dim, data.shape[dim]))
        for x in (data, np.asfortranarray(data)):
            check("gather", x, index, dim)
            check("scatter", x, dim, index, data[::-1], reduce, include_self=rows % 2 == 0)


@layouts
@pytest.mark.parametrize("bad", [-1, 2**32, 256])
def test_a_bad_index_is_found_in_body_and_tail(layout, bad):
    for shape, dim, count in LAYOUTS[layout]:
        x = values(shape, np.int8)
        for position in (0, -1):
            index = indices(shape, dim, count)
            value = index.flat[position] = bad if bad != 256 else max(bad, shape[dim])
            with pytest.raises(IndexError, match=f"index {value} "):
                aclnn_ops.gather(x, index, dim)
            with pytest.raises(IndexError, match=f"index {value} "):
                aclnn_ops.scatter(x, dim, index, values(index.shape, np.int8))


@pytest.mark.parametrize(("reduce", "dtype"), REDUCTIONS)
def test_slices(reduce, dtype):
    has_table = reduce == "mean" or dtype == ml_dtypes.bfloat16
    name = "slices with a slot table" if has_table else "slices"
    for rows, width, count in [(9, 2, 600), (9, 7, 257), (5000, 33, 3000), (5, 17_000, 9)]:
        table, updates = values((rows, width), dtype), values((count, width), dtype)
        index = indices((rows,), 0, count)
        check("gather_slices", table, index, 0, layout="slices")
        check("scatter_slices", table, 0, index, updates, reduce, layout=name)
        check("scatter_slices", table, 0, index, 3, reduce, include_self=False, layout=name)
        one_each = np.broadcast_to(updates[:, :1], updates.shape)
        check("scatter_slices", table, 0, index, one_each, reduce, layout=name)


@pytest.mark.parametrize(("reduce", "dtype"), REDUCTIONS[2:])
def test_rows_of_every_width_with_runs_of_one_index(reduce, dtype):
    index = np.sort(indices((7,), 0, 40))
    for width in [*range(2, 19), 31, 32, 33, 47, 64, 65, 67, 130]:
        check(
            "scatter_slices",
            values((7, width), dtype),
            0,
            index,
            values((40, width), dtype),
            reduce,
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("threads", [2, 5])
def test_windows_that_follow_a_skewed_index(threads, dtype):
    table, updates = values((900, 4), dtype), values((40_000, 4), dtype)
    skewed = (900 ** np.random.default_rng(0).random(40_000)).astype(np.int64) - 1
    with using_threads(threads):
        for index in (skewed, 899 - skewed, skewed * 0):
            check("scatter_slices", table, 0, index, updates, "add")


@pytest.mark.parametrize(
    ("shape", "dim", "count", "negative"),
    [
        ((220_000, 5), 0, 14_001, "wrap"),
        ((30_000, 37), 0, 1900, "raise"),
        ((9, 120_000), 1, 7999, "skip"),
    ],
)
def test_slots_in_memory_that_are_prefetched(shape, dim, count, negative):
    x, index = np.arange(np.prod(shape)).reshape(shape), indices(shape, dim, count, np.int32)
    index -= 0 if negative == "raise" else shape[dim] // 3
    check("gather", x, index, dim, negative=negative, layout="memory")
    check("scatter", x, dim, index, x[::-1], "add", negative=negative, layout="memory")


def test_threads_share_a_lane_beyond_the_caches_by_windows():
    lane, updates = np.zeros(9_000_000, np.float32), values(5000, np.float32)
    index, sums = indices((90,), 0, 5000), np.zeros(90, np.float32)
    np.add.at(sums, index, updates)
    aclnn_ops.scatter(lane, 0, index * 100_000, updates, "add", out=lane)
    assert last_layout() == "windows"
    assert np.array_equal(lane[::100_000], sums)


def test_threads_copy_the_rows_that_they_update():
    for table, dim in [(values((3000, 64), np.float32), 0), (values((3, 1000, 64), np.float16), 1)]:
        for x in (table, table[..., ::-1]):
            index = indices((x.shape[dim],), 0, 100)
            check("scatter_slices", x, dim, index, np.take(x, index[::-1], dim), "add")


@pytest.mark.parametrize("width", [2048, 2051])  # Rows on cache lines, and astride them.
def test_outputs_that_are_streamed(width):
    x = values((2100, width), np.float32)
    for data, dim, count in [(x, 0, 700), (x, 1, 704), (x.reshape(4, -1), 0, 2)]:
        index = indices(data.shape, dim, count)
        check("gather", data, index, dim)
    check("gather_slices", x, indices((2100,), 0, 2100), 0)
    for data, reduce in [(x, None), (x.astype(np.float16), "add")]:
        index = indices(x.shape, 0, 900)
        check("scatter", data, 0, index, data[:900], reduce)


@pytest.mark.parametrize("mebibytes", [1, 300])
def test_a_large_result_starts_on_a_cache_line(mebibytes):
    result = aclnn_ops.gather_slices(
        np.zeros((1, 2**18), np.float32), [0] * mebibytes, device="cpu"
    )
    assert result.ctypes.data % 64 == 0
    assert result.flags.c_contiguous
    assert result.flags.writeable


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_half_rounds_to_even(dtype):
    data = np.arange(2**16, dtype=np.uint16).view(dtype)
    for factor in (1, 1.5, 0.75, 0.5, 0.01):
        check("scatter", data, 0, np.arange(2**16), np.full(2**16, factor, dtype), "multiply")


def test_offsets_past_32_bits():
    untouched = mmap.mmap(-1, 5 << 30, mmap.MAP_PRIVATE | getattr(mmap, "MAP_NORESERVE", 0))
    lane = np.frombuffer(untouched, np.int8)
    index = np.array([2**32 + 5, 5, 2**31 + 5] * 6)
    aclnn_ops.scatter(lane, 0, index, np.int8([1, 2, 3] * 6), "add", out=lane)
    assert lane[index[:3]].tolist() == [6, 12, 18]
    assert aclnn_ops.gather(lane, index).tolist() == [6, 12, 18] * 6
    rows = lane.reshape(5, -1)[:, :20]
    assert aclnn_ops.gather_slices(rows, [4, 2])[:, 5].tolist() == [6, 18]
    assert aclnn_ops.gather(rows, np.full((1, 20), 4))[0, 5] == 6

    halves = lane.view(np.float16)
    far = np.array([2**31 + 99, 99, 2**31 + 99])
    aclnn_ops.scatter(halves, 0, far, np.float16([1, 2, 4]), "add", out=halves)
    assert halves[far[:2]].tolist() == [5, 2]
    assert aclnn_ops.std_mean_correction(halves[99 :: 2**31]).mean == 3.5


# A view of the data, the shape of its base, dim, and the number of indices.
PANELS = {
    "short last axis": (lambda x: x, (2500, 3), 1, 5),
    "a few short rows": (lambda x: x, (301, 4, 9), 1, 3),
    "a few tiny rows": (lambda x: x, (301, 4, 2), 1, 15),
    "every other": (lambda x: x[:, ::2], (9, 8200), 0, 40),
    "many indices": (lambda x: x[::-1, ::-3], (9, 50), 0, 9000),
    "Fortran": (lambda x: x.T, (70, 33, 7), 0, 40),
    "a tiny axis": (lambda x: x.transpose(0, 3, 2, 1), (9, 2, 5, 90), 2, 6),
}


@pytest.mark.parametrize("name", PANELS)
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
def test_panels(name, dtype):
    view_of, shape, dim, count = PANELS[name]
    x = view_of(abs(values(shape, "f4")).astype(dtype))
    size = x.shape[dim]
    index = np.random.default_rng(0).integers(-size, size, count, "i4" if x.itemsize < 4 else "i8")
    updates = np.take(x, index[::-1], dim) + 10
    for negative in ("wrap", "skip"):
        check("gather_slices", x, index, dim, negative=negative, fill_value=7, layout="panels")
        check("scatter_slices", x, dim, index, updates, negative=negative)
        expected = _reference.scatter_slices(x, dim, index, updates, negative=negative)
        aclnn_ops.scatter_slices(x, dim, index, updates, negative=negative, out=x)
        assert last_layout() == "panels"
        _reference.check(x, expected)
    check("scatter_slices", x, dim, index, 3, negative="skip")
    index, before = index % size, x.copy()
    index[-1] = size
    with pytest.raises(aclnn_ops.BadIndexError, match=rf"position \({count - 1},\)"):
        aclnn_ops.gather_slices(x, index, dim)
    with pytest.raises(aclnn_ops.BadIndexError, match=rf"position \({count - 1},\)"):
        aclnn_ops.scatter_slices(x, dim, index, updates + 1, out=x)
    assert (x == before).all()
