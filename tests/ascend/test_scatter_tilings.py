"""Shapes that reach each tiling of the Ascend scatter, and the edges between them."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import aclnn_ops
from tests import simulator
from tests.ascend.indexing import (
    GROUPS,
    INVERTS,
    LANES,
    LAST_WINS,
    OVERWRITES,
    SELECTS,
    SORTED,
    SORTED_ROWS,
    WINDOWS,
    Tiling,
    check_reported,
    run,
    spoil,
    transposed,
    values,
    watched,
)

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)

# The dtype, reduce and include_self.
PLAIN = [
    ("float32", "add", True),
    ("float16", "add", True),
    (BFLOAT16, "multiply", True),
    (BFLOAT16, "amax", True),
    ("int16", "multiply", True),
    ("int32", "amin", True),
]
COUNTING = [("float32", "mean", True), ("float16", "mean", False), ("float32", "amax", False)]
SCALAR = [("int8", "amin", True), ("uint8", "amax", False), ("int64", "multiply", False)]
REDUCTIONS = PLAIN + COUNTING + SCALAR
ALL = REDUCTIONS + OVERWRITES
INVERTIBLE = [mode for mode in PLAIN + OVERWRITES if mode[0] != "int16"]
NOT_INVERTIBLE = [mode for mode in REDUCTIONS if mode not in INVERTIBLE]

# The cores, the data's shape, the index's, and dim.
DENSE = {
    "strips of many chunks": (1, (90, 7), (5500, 7), 0),
    "batches that join": (40, (3001, 5, 3), (3001, 7, 3), 1),
    "batches with padding": (3, (701, 9, 5), (700, 17, 4), 1),
    "rows of the last axis": (5, (53, 1021), (53, 511), 1),
    "one lane of many chunks": (1, (100,), (20_001,), 0),
    "rank 8": (2, (3, 3, 3, 9, 3, 3, 3, 17), (2, 2, 2, 30, 2, 2, 2, 16), 3),
}
SCATTERS = {
    "strips with a tail": Tiling([LANES], 3, (100, 203), (50, 203), 0, NOT_INVERTIBLE),
    "inverted strips with a tail": Tiling([INVERTS], 2, (70, 203), (60, 203), 0, INVERTIBLE),
    **{name: Tiling([LANES], *dense, NOT_INVERTIBLE) for name, dense in DENSE.items()},
    **{f"inverted {name}": Tiling([INVERTS], *dense, INVERTIBLE) for name, dense in DENSE.items()},
    "inverted stretches": Tiling([INVERTS], 2, (3, 5003), (3, 4100), 1, INVERTIBLE),
    "lanes with few updates": Tiling([LANES], 5, (53, 3021), (53, 111), 1, PLAIN + OVERWRITES),
    "windows of strips": Tiling([WINDOWS], 2, (2, 3, 9000, 5), (2, 2, 3000, 3), 2, ALL[::2]),
    "windows of long lanes": Tiling([WINDOWS], 4, (2, 100_003), (2, 15_001), 1, ALL),
    "selects": Tiling([SELECTS], 48, (2, 5, 9001), (2, 6, 9001), 1, PLAIN + OVERWRITES[1:3]),
    "selects of one slot": Tiling([SELECTS], 3, (1, 9001), (3, 9001), 0, PLAIN),
    "transposed": Tiling(transposed(LANES), 1, (2, 6001, 40), (2, 501, 35), 1, NOT_INVERTIBLE),
    "transposed and inverted": Tiling(
        transposed(INVERTS), 1, (1500, 40), (1900, 40), 0, INVERTIBLE
    ),
    "sorted": Tiling(["sort_updates", SORTED], 48, (1000,), (100_001,), 0, ALL),
    "sorted, in many windows": Tiling(["sort_updates", SORTED], 2, (900_001,), (99_001,), 0, PLAIN),
    "sorted rows": Tiling(["sort_updates", SORTED_ROWS], 5, (300, 35), 9001, 0, PLAIN + COUNTING),
    "sorted strips": Tiling(
        ["sort_updates", SORTED_ROWS], 1, (40, 601), 4100, 0, PLAIN[:1] + COUNTING[2:]
    ),
    "groups of elements": Tiling([GROUPS], 3, (3_000_000,), (101,), 0, REDUCTIONS[::3]),
    "groups in columns": Tiling([GROUPS], 3, (20, 30_000, 3), (20, 2, 2), 1, ALL[::4]),
    "groups of short slices": Tiling([GROUPS], 48, (500, 3), 3000, 0, REDUCTIONS),
    "groups of unaligned slices": Tiling([GROUPS], 40, (200, 101), 700, 0, REDUCTIONS),
    "groups of slices longer than a stage": Tiling([GROUPS], 3, (5, 15_001), 7, 0, REDUCTIONS),
    "groups in batches": Tiling([GROUPS], 3, (300, 20, 17), 3, 1, ALL),
    "last wins": Tiling([LAST_WINS], 40, (200, 101), 5000, 0),
    "last wins, on one core": Tiling([LAST_WINS], 1, (3000, 3), 5000, 0),
    "last wins, in strips": Tiling([LAST_WINS], 1, (5, 45_001), 40, 0),
}


def scatter(tiling, data, index, updates, *arguments, **options):
    name = "scatter" + tiling.suffix
    return run(name, data, tiling.dim, index, updates, *arguments, cores=tiling.cores, **options)


@pytest.mark.parametrize("name", SCATTERS)
def test_scatter(rng, name):
    tiling = SCATTERS[name]
    for number, (dtype, reduce, include_self) in enumerate(tiling.modes, len(name)):
        index, negative = tiling.draw_index(rng, number)
        data, updates = values(rng, tiling.shape, dtype), values(rng, tiling.visited, dtype)
        options = {"include_self": include_self, "negative": negative, "in_place": number % 5 < 2}
        tiling.check_ran(scatter(tiling, data, index, updates, reduce, **options))


@pytest.mark.parametrize("name", [name for name in SCATTERS if "rank 8" not in name])
def test_updates_that_repeat_are_right_and_not_slow(rng, name):
    tiling = SCATTERS[name]
    dtype, reduce, _ = tiling.modes[len(name) % len(tiling.modes)]
    data, (index, _) = values(rng, tiling.shape, dtype), tiling.draw_index(rng, 0)
    # In place, so that no time of a copy hides that of the updates.
    dense = scatter(tiling, data, index, values(rng, tiling.visited, dtype), reduce, in_place=True)
    shapes = itertools.product(*[(size, 1) for size in tiling.visited])
    for updates in [3, *(values(rng, shape, dtype) for shape in list(shapes)[1:])]:
        seen = scatter(tiling, data, index, updates, reduce, in_place=True)
        assert seen.time < 5 * dense.time, np.shape(updates)


@pytest.mark.parametrize("name", [name for name in SCATTERS if not SCATTERS[name].suffix])
def test_updates_that_are_a_corner(rng, name):
    tiling = SCATTERS[name]
    dtype, reduce, _ = tiling.modes[1]
    larger = values(rng, (*tiling.index[:-1], tiling.index[-1] + 3), dtype)
    scatter(tiling, values(rng, tiling.shape, dtype), tiling.draw_index(rng, 0)[0], larger, reduce)


@pytest.mark.parametrize("name", SCATTERS)
def test_a_scatter_reports_the_first_bad_index_and_leaves_its_target_alone(rng, name):
    tiling = SCATTERS[name]
    dtype, reduce, _ = tiling.modes[0]
    call = getattr(aclnn_ops, "scatter" + tiling.suffix)
    data, updates = values(rng, tiling.shape, dtype), values(rng, tiling.visited, dtype)
    target = aclnn_ops.to_device(data, "sim")
    for number, out in enumerate([None, target], len(name)):
        index, negative = tiling.draw_index(rng, number)
        fault = spoil(index, tiling.shape[tiling.dim], negative)
        with watched(tiling.cores) as seen:
            index = aclnn_ops.to_device(index)
            result = call(target, tiling.dim, index, updates, reduce, negative=negative, out=out)
            check_reported(lambda result=result: result, fault)
        tiling.check_ran(seen)
    np.testing.assert_array_equal(target.numpy(), data)


@pytest.mark.parametrize("name", SCATTERS)
def test_updates_from_a_bad_index_are_not_applied(rng, name):
    tiling = SCATTERS[name]
    dtype, reduce, _ = tiling.modes[0]
    call = getattr(aclnn_ops, "scatter" + tiling.suffix)
    data, updates = values(rng, tiling.shape, dtype), values(rng, tiling.visited, dtype)
    with watched(tiling.cores) as seen:
        target = aclnn_ops.to_device(data)
        spoilt = aclnn_ops.gather_slices(updates.reshape(1, -1), aclnn_ops.to_device([1]))
        spoilt = spoilt.reshape(updates.shape)
        call(target, tiling.dim, tiling.draw_index(rng, 0)[0], spoilt, reduce, out=target)
        check_reported(lambda: target, (1, (0,)))
    assert seen.kernels[-len(tiling.kernels) :] == tiling.kernels
    np.testing.assert_array_equal(target.numpy(), data)


def test_a_short_write_checks_its_index_without_a_launch_of_its_own(rng):
    cache, rows = values(rng, (1000, 1024), "float16"), values(rng, (64, 1024), "float16")
    slots = rng.integers(-1, 1000, 64)
    seen = run("scatter_slices", cache, 0, slots, rows, negative="skip", in_place=True)
    assert seen.kernels == [LAST_WINS]


@pytest.mark.parametrize("length", [1_000_003, 5_000_003])
def test_overwriting_one_long_row_in_place_is_nearly_a_plain_copy(rng, length):
    data, row = values(rng, (1, length), "float32"), values(rng, (1, length), "float32")
    gated = run("scatter_slices", data, 0, np.int32([0]), row, in_place=True)
    plain = run("scatter_slices", data, 0, np.int32([-1]), row, negative="skip")
    assert (gated.kernels, plain.kernels[0]) == ([LAST_WINS], "copy_rows")
    assert gated.time < 1.1 * plain.times[0] + 1.5


def test_a_hubs_rows_are_combined_in_order_and_loaded_in_pairs(rng):
    index = np.where(rng.random(9001) < 0.6, 7, rng.integers(0, 300, 9001))
    for dtype, reduce, include_self in [*PLAIN, COUNTING[2]]:
        data, updates = values(rng, (300, 130), dtype), values(rng, (9001, 130), dtype)
        options = {"include_self": include_self, "cores": 5}
        seen = run("scatter_slices", data, 0, index, updates, reduce, **options)
        assert SORTED_ROWS in seen.kernels
        assert seen.copies < 0.6 * index.size


# The kernel, the cores, the data's shape and that of the index.
MEANS = [
    (LANES, 1, (3,), (100_000,)),
    (WINDOWS, 2, (2, 50_000), (2, 100_000)),
    (SORTED, 48, (1000,), (100_000,)),
    (SORTED_ROWS, 4, (20, 2), (100_000,)),
    (GROUPS, 2, (2, 20, 2), (50_000,)),
]


@pytest.mark.parametrize(("kernel", "cores", "shape", "index_shape"), MEANS)
def test_a_mean_of_many_duplicates_is_precise(rng, kernel, cores, shape, index_shape):
    dim = len(shape) - 1 if len(shape) == len(index_shape) else len(shape) - 2
    name = "scatter" if len(shape) == len(index_shape) else "scatter_slices"
    visited = (*shape[:dim], index_shape[-1], *shape[dim + 1 :])
    index = np.where(rng.random(index_shape) < 0.9, 1, rng.integers(0, 3, index_shape))
    # A plain float32 sum drops the same fraction from each of these, and overflows in slot 0.
    updates = np.full(visited, 288.3, np.float32)
    along = np.moveaxis(updates, dim, -1)
    along[..., :4], index[..., :4] = [3e38, 3e38, 3e38, np.inf], [0, 0, 0, 2]
    data = np.full(shape, -0.0, np.float32)
    seen = run(name, data, dim, index, updates, "mean", include_self=False, cores=cores)
    assert kernel in seen.kernels
    np.testing.assert_allclose(seen.result.take(1, dim), 288.3, rtol=2**-20)


@pytest.mark.parametrize("count", [4096, 4097, 10_000])
@pytest.mark.parametrize("hot_slots", [[0], [777], [3, 500, 999], range(1000)], ids=len)
def test_a_slot_is_rounded_once_however_its_updates_overflow_the_list(rng, count, hot_slots):
    index = rng.choice(hot_slots, count)
    for cores, dtype in [(5, "float16"), (2, "float32")]:
        data, updates = values(rng, (2, 1000, 4), dtype), values(rng, (2, count, 4), dtype)
        assert GROUPS in run("scatter_slices", data, 1, index, updates, "add", cores=cores).kernels


@pytest.mark.parametrize(
    ("kind", "count"),
    [("one slot", 2**17 - 1), ("zipf", 2**17), ("ascending", 2**17 + 1), ("all skipped", 2**17)],
)
def test_a_sorted_scatter_keeps_the_order_of_any_distribution(rng, count, kind):
    index = {
        "one slot": np.full(count, 70_000),
        "zipf": rng.zipf(1.2, count) % 90_000,
        "ascending": np.sort(rng.integers(0, 90_000, count)),
        "all skipped": np.full(count, -1),
    }[kind]
    for dtype, reduce, include_self in [PLAIN[0], COUNTING[1], SCALAR[2]]:
        data, updates = values(rng, 90_000, dtype), values(rng, count, dtype)
        options = {"include_self": include_self, "negative": "skip", "in_place": True}
        assert SORTED in run("scatter", data, 0, index, updates, reduce, **options).kernels


@pytest.mark.parametrize(("cores", "slots"), [(20, 72_001), (7, 3000)])
def test_a_sorted_scatter_leaves_its_updates_to_the_vector_unit(rng, cores, slots):
    # Crowds make long parts of a chunk, and the others short ones, whose padding must be left out.
    count = 70_001
    index = np.where(rng.random(count) < 0.3, slots // 2, 0) + rng.integers(-9, slots // 2, count)
    index[:5000] = rng.integers(slots - 90, slots, 5000)
    for dtype, reduce, _ in [mode for mode in INVERTIBLE if mode[0] != "uint8"]:
        data = values(rng, slots, dtype)
        for updates in (values(rng, count, dtype), values(rng, 1, dtype)):
            seen = run("scatter", data, 0, index, updates, reduce, negative="skip", cores=cores)
            assert (seen.kernels[-1], seen.variants[-1]) == (SORTED, "inverted"), (dtype, reduce)
            assert seen.scalarAccesses < count


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_the_scalar_unit_applies_one_number_in_a_sorted_scatter(rng, dtype):
    data, index = values(rng, 20_000, dtype), rng.integers(0, 20_000, 90_000)
    seen = run("scatter", data, 0, index, values(rng, 1, dtype), "mean", cores=20)
    assert (seen.kernels[-1], seen.variants[-1]) == (SORTED, "")


@pytest.mark.parametrize("kind", ["one slot", "crowds", "zipf", "descending", "all skipped"])
def test_an_inverted_scatter_keeps_the_order_of_any_distribution(rng, kind):
    shape = 3, 4100
    index = {
        "one slot": np.full(shape, 2999),
        "crowds": rng.integers(0, 30, shape),  # Too many stragglers for all the rounds.
        "zipf": rng.zipf(1.2, shape) % 3000,
        "descending": np.sort(rng.integers(0, 3000, shape))[:, ::-1],
        "all skipped": np.full(shape, -1),
    }[kind]
    for dtype, reduce, _ in INVERTIBLE:
        data, updates = values(rng, (3, 3000), dtype), values(rng, shape, dtype)
        seen = run("scatter", data, 1, index, updates, reduce, negative="skip", cores=1)
        assert seen.kernels == [INVERTS]
        assert seen.scalarAccesses < 1.5 * index.size


def test_an_inverted_sum_leaves_the_bits_of_other_slots_alone(rng):
    data = np.resize(np.uint32([0x7F800001, 0x80000000, 1]), (4, 1000)).view(np.float32)
    index = rng.integers(0, 500, (4, 1000)) * 2
    with np.errstate(invalid="ignore"):
        seen = run("scatter", data, 1, index, values(rng, index.shape, "float32"), "add", cores=1)
    assert seen.kernels == [INVERTS]
    assert seen.result[:, 1::2].tobytes() == data[:, 1::2].tobytes()


@pytest.mark.parametrize("exponent", [0, 1.1])
def test_a_histogram_is_read_a_few_times_and_shared_out(rng, exponent):
    weights = np.arange(1.0, 50_001) ** -exponent
    index = rng.choice(weights.size, 96 * 4096, p=weights / weights.sum())
    updates = values(rng, index.size, "float32")
    seen = run("scatter", np.zeros(weights.size, np.float32), 0, index, updates, "add")
    assert seen.traffic < 4 * (index.nbytes + updates.nbytes)
    assert seen.busiestCoreWork * simulator.DEFAULT_CORES < 2 * seen.work


@pytest.mark.parametrize(("dtype", "reduce"), [("float32", None), ("float16", "mean")])
def test_the_cost_in_place_does_not_grow_with_the_data(rng, dtype, reduce):
    index = rng.integers(0, 1000, (10, 64))
    updates = values(rng, index.shape, dtype)
    small, large = (
        run("scatter", np.ones((slots, 64), dtype), 0, index, updates, reduce, in_place=True).work
        for slots in (5000, 50_000)
    )
    assert large <= small
