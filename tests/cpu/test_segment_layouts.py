"""The cpu device's segment kernels: each width of strip, packed rows, hubs, and hard data."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import aclnn_ops
from aclnn_ops import BadIndexError, segment_reduce, segment_std_mean
from tests.benchmarks.contest import threads
from tests.cpu.layouts import last_layout
from tests.operators.strategies import check_call
from tests.operators.test_last_bits import check_one_way_rounding

RNG = np.random.default_rng(0)


def test_every_width_of_strip(isa):
    offsets = np.cumsum([0, 1, 0, 29, 140])
    index, weights = RNG.integers(0, 9, offsets[-1]), RNG.random(offsets[-1], np.float32)
    for width in [*range(1, 18), *range(20, 260, 7), 112, 128, 400, 1025]:
        x = RNG.standard_normal((9, width), np.float32)
        check_call("segment_reduce", x, offsets, "mean", index=index)
        check_call("segment_reduce", x, offsets, index=index, weights=weights)
        check_call("segment_std_mean", x, offsets, index=index)


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8"])
@pytest.mark.parametrize("width", [1, 2, 3, 7, 12])
def test_narrow_rows_that_follow_each_other(isa, width, dtype):
    offsets = np.cumsum([0, *range(35), 128, 129, 160, 4500, 1])
    x = RNG.normal(-5, 1, (offsets[-1], width)).astype(dtype)
    x[[40, -99], 0] = -np.inf
    check_call("segment_std_mean", x, offsets)
    for reduce in ("add", "amax", "amin"):
        check_call("segment_reduce", x, offsets, reduce)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize("length", [60, 200, 5000])
def test_narrow_rows_in_long_segments(isa, length, width, dtype):
    offsets = np.cumsum([1, length // 2, 0, 3 * length, length])
    x, weights = RNG.normal(0, 1, (offsets[-1], 4)).astype(dtype), RNG.random(offsets[-1], "f4")
    for rows in (x[:, :width], x[:, :width].copy(), x[::-1, :width]):
        check_call("segment_std_mean", rows, offsets)
        check_call("segment_reduce", rows, offsets, weights=weights)
        for reduce in ("mean", "amax"):
            check_call("segment_reduce", rows, offsets, reduce)
        batch = rows[: 4 * length].reshape(4, length, width)
        check_call("segment_reduce", batch, lengths=[length, 0, 7, length - 1])


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "u1", "i2", "u2"])
@pytest.mark.parametrize("length", [8, 16, 33, 64, 127, 128, 257, 300])
def test_an_extreme_is_found_at_every_place_of_its_segment(isa, length, dtype):
    limits = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    offsets = np.arange(length + 1) * length
    for reduce, extreme in (("amax", limits.max), ("amin", limits.min)):
        for value in (extreme, np.nan) if dtype[0] == "f" else (extreme,):
            x = RNG.integers(1, 100, (length, length)).astype(dtype)
            np.fill_diagonal(x, value)
            np.testing.assert_array_equal(segment_reduce(x.ravel(), offsets, reduce), value)
        check_call("segment_reduce", RNG.integers(-999, 999, x.size).astype(dtype), offsets, reduce)


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8", "i1"])
@pytest.mark.parametrize("planes", [1, 6])
def test_weights_that_run_beside_the_elements(isa, planes, dtype):
    offsets = np.cumsum([3, *range(70), 128, 129, 1100, 4096, 4500, 1])
    x = RNG.normal(0, 20, (planes, offsets[-1])).astype(dtype)
    weights = RNG.standard_normal(offsets[-1], "f8" if dtype == "f8" else "f4")
    weights[offsets[[9, 40]]] = (
        np.inf,
        np.nan,
    )  # Each lies in the last vector of the segment before.
    for given in (weights, weights.repeat(2)[::2]):
        check_call("segment_reduce", x, offsets, weights=given, dim=1)
        assert planes == 1 or (last_layout() == "segments") == (given is weights)


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8", "i1"])
@pytest.mark.parametrize("step", [1, 2, 3, 9, -1, -2])
def test_single_elements_are_lined_up(isa, step, dtype):
    offsets = np.cumsum([3, *range(100), 0, 1024, 1025, 4096, 1, 4097, 0, 40_000, 1])
    x = RNG.normal(0, 20, offsets[-1] * abs(step)).astype(dtype)[::step]
    weights, index = RNG.standard_normal(len(x), "f4"), RNG.integers(-999, len(x), len(x))
    index[offsets[-3] : offsets[-3] + 3000] = -1  # Whole windows are skipped.
    for options in ({}, {"index": index, "negative": "skip"}, {"index": index, "negative": "wrap"}):
        check_call("segment_std_mean", x, offsets, **options)
        check_call("segment_reduce", x, offsets, weights=weights, **options)
        for reduce in ("mean", "amin"):
            check_call("segment_reduce", x, offsets, reduce, **options)
    batch = x[:50_000].reshape(10, -1)
    options = {"lengths": np.arange(10) * 555, "weights": weights[:50_000].reshape(10, -1)}
    check_call("segment_reduce", batch, **options)
    with pytest.raises(BadIndexError, match=f"index {len(x)} at"):
        segment_reduce(x, offsets, index=np.append(abs(index[:-9]), [len(x)] * 9))


@pytest.mark.parametrize("index_type", ["i4", "i8"])
@pytest.mark.parametrize("negative", ["wrap", "skip"])
def test_a_lone_negative_index_among_many_windows(isa, index_type, negative):
    offsets, index = np.arange(0, 6001, 5), RNG.integers(0, 9, 6000).astype(index_type)
    index[4321] = -2
    x, weights = RNG.standard_normal((9, 16), np.float32), RNG.random(6000, np.float32)
    check_call("segment_reduce", x, offsets, index=index, weights=weights, negative=negative)


@pytest.mark.parametrize("operator", ["segment_reduce", "segment_std_mean"])
def test_threads_share_a_hub_without_changing_a_bit(isa, operator):
    offsets = np.cumsum([0, *RNG.integers(0, 200, 50), 40_000, *RNG.integers(0, 9, 500)])
    x, index = RNG.standard_normal((100, 24), np.float32), RNG.integers(0, 100, offsets[-1])
    with threads(1):
        alone = np.asarray(check_call(operator, x, offsets, index=index))
    for count in (2, 7):
        with threads(count):
            shared = np.asarray(getattr(aclnn_ops, operator)(x, offsets, index=index))
        assert last_layout() == "segments with hubs"
        assert shared.tobytes() == alone.tobytes()


@pytest.mark.parametrize("repeats", [1, 100, 20_000])
@pytest.mark.parametrize(
    ("dtype", "power"), [("f4", 100), ("f4", -100), ("f8", 1000), ("f8", -1000)]
)
def test_squares_may_leave_the_range(isa, dtype, power, repeats):
    x = np.tile(np.array([0, -1, 1], dtype), repeats) * 2.0**power
    std, mean = segment_std_mean(x, [0, len(x)], repeats)
    assert std / 2.0**power == pytest.approx(1, rel=1e-6)
    assert mean == 0


@pytest.mark.parametrize("length", [2, 300, 60_000])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_sum_may_overflow_on_its_way(isa, dtype, length):
    x = np.full(length, np.finfo(dtype).max / 2**0.5, dtype)
    assert segment_reduce(x, [0, length], "mean") == pytest.approx(x[0], rel=1e-6)
    weights = np.repeat(np.array([2, -2], dtype), length // 2)
    assert abs(segment_reduce(x, [0, length], weights=weights)) < x[0] * 1e-6


@pytest.mark.parametrize("length", [100, 1000, 50_000])
def test_float64_keeps_its_spread_beside_a_huge_mean(isa, length):
    x = RNG.normal(1e12, 1, (length, 3))
    std = segment_std_mean(x, [0, length]).std
    np.testing.assert_allclose(std[0], (x - 1e12).std(axis=0, ddof=1), rtol=2**-40)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("width", [1, 5, 21])
@pytest.mark.parametrize(("dtype", "power"), [("f4", 100), (bfloat16, -100), ("f8", 600)])
def test_a_segment_that_leaves_the_range_changes_no_other(isa, dtype, power, width, order):
    offsets = np.cumsum([0, *[10] * 600, 300, 5000, 10])
    x = RNG.normal(3, 1, (offsets[-1], width)).astype(dtype, order=order)
    before, chosen = np.asarray(segment_std_mean(x, offsets)), [0, 150, 151, 511, 600, 601]
    for segment in chosen:
        x[offsets[segment] : offsets[segment + 1]] *= np.array(2.0**power, dtype)
    after = np.asarray(segment_std_mean(x, offsets))
    assert np.delete(after, chosen, 1).tobytes() == np.delete(before, chosen, 1).tobytes()
    scaled = after[:, chosen].astype(float) / 2.0**power
    tolerance = 2.0**-7 if dtype is bfloat16 else 2.0**-16
    np.testing.assert_allclose(scaled, before[:, chosen].astype(float), tolerance)


@pytest.mark.parametrize("width", [1, 5, 21, 600])
@pytest.mark.parametrize("length", [128, 1000, 4096, 9000])
def test_sums_that_round_one_way_stay_within_the_bound(isa, length, width):
    check_one_way_rounding(length, width)


# Each makes an array of (rows, columns) whose rows are not consecutive.
STRIDED = {
    "Fortran": np.asfortranarray,
    "every other": lambda x: x.repeat(2, 1)[:, ::2],
    "backwards": lambda x: np.asfortranarray(x)[::-1, ::-1],
}


@pytest.mark.parametrize("layout", STRIDED)
@pytest.mark.parametrize(("dtype", "width"), [("f4", 37), ("f2", 9), ("f8", 4), ("i1", 150)])
def test_rows_that_are_not_consecutive_are_packed(isa, layout, dtype, width):
    offsets = np.cumsum([2, *RNG.integers(0, 6, 600), 129, 1100, 3])
    x = STRIDED[layout](RNG.normal(0, 20, (offsets[-1] + 1, width)).astype(dtype))
    check_call("segment_std_mean", x, offsets)
    check_call("segment_reduce", x.T, offsets, weights=RNG.random(len(x), np.float32), dim=1)
    for count in (200, len(x)):  # Rows are packed as they are named, or all copied first.
        options = {"index": RNG.integers(-3, len(x), count), "negative": "skip"}
        check_call("segment_reduce", x, offsets[offsets < min(count, 1000)], "amax", **options)
        assert last_layout() == ("packed segments" if count == 200 else "segments")
        with pytest.raises(BadIndexError):
            segment_reduce(x, [0, count], index=options["index"] + len(x))
    batch, lengths = x[:2000].reshape(200, 10, width), RNG.integers(0, 11, 200)
    check_call("segment_reduce", batch, None, "mean", lengths=lengths)
    assert last_layout() == "packed segments"


def test_results_that_are_not_consecutive_are_unpacked(isa):
    x, offsets = RNG.standard_normal((3000, 300), np.float32), np.cumsum([0, *[4] * 700, 200])
    outs = np.zeros((701, 300), np.float32, order="F"), np.zeros((701, 600), np.float32)[:, ::-2]
    segment_std_mean(x, offsets, out=outs)
    assert last_layout() == "packed segments"
    np.testing.assert_allclose(outs, segment_std_mean(x, offsets), 1e-5, 1e-6)


def test_streamed_results(isa):
    x, index = RNG.standard_normal((7, 1024), np.float32), RNG.integers(0, 7, 9000)
    offsets = np.minimum(np.arange(9002), 9000)
    result = segment_reduce(x, offsets, index=index, fill_value=3)
    assert (result[:-1] == x[index]).all()
    assert (result[-1] == 3).all()
