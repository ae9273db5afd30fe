"""Shapes that reach each tiling of the Ascend gather and scatter, and the edges between them."""

import math

import ml_dtypes
import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import _reference
from tests import simulator
from tests.benchmarks import sim as benchmark

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
SIZES = ["uint8", "float16", "float32", "int64"]

# The data's shape, the index's shape and dim.
TILINGS = {
    "strips with a tail": ((300, 203), (150, 203), 0),
    "strips of many chunks": ((90, 40), (2500, 40), 0),
    "strips of more rows than a copy takes": ((4200, 33), (1500, 33), 0),
    "windows of strips": ((7000, 19), (3500, 19), 0),
    "windows of one lane": ((100_003,), (30_001,), 0),
    "batches that join": ((3001, 5, 3), (3001, 7, 3), 1),
    "batches with padding": ((701, 9, 5), (700, 7, 3), 1),
    "rows of the last axis": ((53, 1021), (53, 511), 1),
    "one lane of many chunks": ((100,), (50_001,), 0),
    "a short axis": ((2, 5, 9001), (2, 6, 9001), 1),
    "one slot": ((1, 9001), (3, 9001), 0),
    "sparse": ((300_000,), (101,), 0),
    "sparse, in batches": ((300, 3000), (300, 2), 1),
    "sparse, in columns": ((40, 5000, 3), (40, 2, 3), 1),
    "rank 8": ((3, 3, 3, 4, 3, 3, 3, 5), (2, 2, 2, 6, 2, 2, 2, 4), 3),
}
# The data's shape, the number of indices and dim.
SLICES = {
    "short rows": ((500, 3), 3000, 0),
    "unaligned rows": ((200, 101), 700, 0),
    "rows longer than a stage": ((5, 45_001), 7, 0),
    "batches": ((300, 20, 17), 5, 1),
    "single elements": ((900, 40), 9, 1),
}
REDUCTIONS = [
    ("float32", "add", True),
    ("float32", "mean", True),
    ("float16", "add", True),
    ("float16", "mean", False),
    (BFLOAT16, "multiply", True),
    (BFLOAT16, "amax", True),
    ("int8", "amin", True),
    ("uint8", "amax", False),
    ("int16", "multiply", True),
    ("int32", "amin", True),
    ("int64", "multiply", False),
    *((dtype, None, True) for dtype in SIZES),
]


@pytest.fixture(params=[1, 40, 48])
def cores(request):
    with aclnn_ops.Device("sim"), simulator.cores(request.param):
        yield request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def values(rng, shape, dtype):
    """Return any integers, or floats whose sums depend on their order and products stay finite."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype) | 1
    return np.exp(rng.uniform(-0.2, 0.2, shape)).astype(dtype)


def run(name, *arguments, **options):
    """Check an operator against the reference, and return what the model counted."""
    simulator.take_counters()
    result = getattr(aclnn_ops, name)(*arguments, **options)
    _reference.check(result, getattr(_reference, name)(*arguments, **options))
    return simulator.take_counters()


def run_in_place(name, data, *arguments, **options):
    target = aclnn_ops.to_device(data)
    simulator.take_counters()
    getattr(aclnn_ops, name)(target, *arguments, out=target, **options)
    _reference.check(target.numpy(), getattr(_reference, name)(data, *arguments, **options))
    return simulator.take_counters()


def traffic(counted):
    return counted.bytesRead + counted.bytesWritten


@pytest.mark.parametrize("tiling", TILINGS)
def test_gather(cores, rng, tiling):
    shape, index_shape, dim = TILINGS[tiling]
    index = rng.integers(0, shape[dim], index_shape)
    for dtype, index_type in zip(SIZES, ["int32", "int64", "int32", "int64"], strict=True):
        run("gather", values(rng, shape, dtype), index.astype(index_type), dim)


@pytest.mark.parametrize("tiling", TILINGS)
def test_scatter(cores, rng, tiling):
    shape, index_shape, dim = TILINGS[tiling]
    index = rng.integers(0, shape[dim], index_shape)
    for number, (dtype, reduce, include_self) in enumerate(REDUCTIONS):
        arguments = (
            values(rng, shape, dtype),
            dim,
            index.astype("int32" if number % 2 else "int64"),
            values(rng, index_shape, dtype),
            reduce,
        )
        (run if number % 3 else run_in_place)("scatter", *arguments, include_self=include_self)


@pytest.mark.parametrize("tiling", TILINGS)
def test_updates_that_are_a_number_or_a_corner(cores, rng, tiling):
    shape, index_shape, dim = TILINGS[tiling]
    data, index = values(rng, shape, "float16"), rng.integers(0, shape[dim], index_shape)
    larger = values(rng, (*index_shape[:-1], index_shape[-1] + 3), "float16")
    for updates in (1.5, larger):
        run("scatter", data, dim, index, updates, "add")


@pytest.mark.parametrize("tiling", SLICES)
def test_slices(cores, rng, tiling):
    shape, count, dim = SLICES[tiling]
    index = rng.integers(0, shape[dim], count)
    taken = (*shape[:dim], count, *shape[dim + 1 :])
    for dtype, reduce, include_self in REDUCTIONS:
        data = values(rng, shape, dtype)
        if reduce is None:
            run("gather_slices", data, index, dim)
        for updates in (values(rng, taken, dtype), 3):
            run("scatter_slices", data, dim, index, updates, reduce, include_self=include_self)


@pytest.mark.parametrize("count", [4095, 4096, 4097, 20_000])
@pytest.mark.parametrize("hot_slots", [[0], [777], [3, 500, 999], range(1000)], ids=len)
def test_a_slot_is_rounded_once_however_its_updates_overflow_the_list(cores, rng, count, hot_slots):
    index = rng.choice(hot_slots, count)
    for dtype, reduce in [("float16", "add"), ("float32", "add"), ("int32", None)]:
        data, updates = values(rng, (1000, 4), dtype), values(rng, (count, 4), dtype)
        run("scatter_slices", data, 0, index, updates, reduce)


@pytest.mark.parametrize("dtype", SIZES)
def test_the_longest_axis_that_one_tile_holds(rng, dtype):
    columns = 64 // np.dtype(dtype).itemsize
    with aclnn_ops.Device("sim"), simulator.cores(1):
        for slots in range(3600, 5600, 97):
            data = values(rng, (slots, columns), dtype)
            index = rng.integers(0, slots, (1500, columns))
            index[0], index[-1] = 0, slots - 1
            run("gather", data, index, 0)
            run("scatter", data, 0, index, values(rng, index.shape, dtype))


@pytest.mark.parametrize("tiling", TILINGS)
@pytest.mark.parametrize("bad", [-1, 2**32, None], ids=["negative", "wrapping", "int32 at size"])
def test_the_first_bad_index_is_reported(cores, rng, tiling, bad):
    shape, index_shape, dim = TILINGS[tiling]
    bad, index_type = (shape[dim], "int32") if bad is None else (bad, "int64")
    data = values(rng, shape, "float32")
    index = rng.integers(0, shape[dim], index_shape, index_type)
    first = index.size * 2 // 3
    index.flat[first], index.flat[[first + 1, -1]] = bad, -7
    with pytest.raises(IndexError) as on_cpu:
        aclnn_ops.gather(data, index, dim, device="cpu")
    fault = str(on_cpu.value).removeprefix("gather")

    target, index = aclnn_ops.to_device(data), aclnn_ops.to_device(index)
    for name, call in [
        ("gather", lambda: aclnn_ops.gather(target, index, dim)),
        ("scatter", lambda: aclnn_ops.scatter(target, dim, index, 2.0)),
        ("scatter", lambda: aclnn_ops.scatter(target, dim, index, 2.0, out=target)),
    ]:
        with pytest.raises(IndexError) as on_sim:
            call().numpy()
        assert str(on_sim.value) == name + fault
    np.testing.assert_array_equal(target.numpy(), data)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "uint32"])
def test_a_narrow_index_is_widened_exactly(cores, dtype):
    limits = np.iinfo(dtype)
    slots = min(limits.max + 1, 70_000)
    index = (np.arange(210_001) % slots).astype(dtype)
    result = aclnn_ops.gather(np.arange(slots), aclnn_ops.to_device(index))
    np.testing.assert_array_equal(result.numpy(), index)
    extreme = limits.min or limits.max
    with pytest.raises(IndexError, match=f" {extreme} "):
        aclnn_ops.gather(np.arange(5), aclnn_ops.to_device(np.array([1, extreme], dtype))).numpy()


@pytest.mark.parametrize("dtype", SIZES)
@pytest.mark.parametrize(("shape", "dim"), [((600, 2000), 0), ((600, 2000), 1), ((9, 140_000), 0)])
def test_dense_work_leaves_the_scalar_unit_little(cores, rng, shape, dim, dtype):
    data, index = values(rng, shape, dtype), rng.integers(0, shape[dim], shape, "int32")
    gathered = run("gather", data, index, dim)
    scattered = run("scatter", data, dim, index, data)
    assert gathered.scalarAccesses < index.size / 1000
    is_short = shape[dim] < 10 and data.itemsize in (2, 4)
    assert scattered.scalarAccesses < index.size * (0.001 if is_short else 2.4)


def test_slices_move_as_rows_and_crowded_indices_keep_every_core_busy(cores, rng):
    table, index = values(rng, (20_000, 384), "float16"), rng.integers(0, 1000, 4000)
    rows = table[index]
    scattered = run_in_place("scatter_slices", table, 0, index, rows, "add")
    assert scattered.busiestCoreWork * cores < 1.5 * scattered.work
    for counted in (run("gather_slices", table, index), scattered):
        assert counted.copies < 2 * index.size
        assert counted.scalarAccesses < 20 * index.size
        assert traffic(counted) < 2.2 * rows.nbytes


@pytest.mark.parametrize(("dtype", "reduce"), [("float32", None), ("float16", "mean")])
def test_the_cost_in_place_does_not_grow_with_the_data(cores, rng, dtype, reduce):
    index = rng.integers(0, 1000, (10, 64))
    updates = values(rng, index.shape, dtype)
    small, large = (
        run_in_place("scatter", np.ones((slots, 64), dtype), 0, index, updates, reduce).work
        for slots in (5000, 50_000)
    )
    assert large <= small


def test_offsets_past_two_to_the_31():
    shape = (2**11 + 1, 2**20)
    size = math.prod(shape)
    with aclnn_ops.Device("sim") as device:
        data = aclnn_ops.zeros(shape, "int8")
        lane = data.reshape(size)
        far = np.array([size - 1, 2**31, 5, 2**31])
        aclnn_ops.scatter(lane, 0, far, np.int8([1, 2, 3, 4]), "add", out=lane)
        assert aclnn_ops.gather(lane, far).numpy().tolist() == [1, 6, 3, 6]
        with pytest.raises(IndexError, match=str(size)):
            aclnn_ops.scatter(lane, 0, aclnn_ops.to_device(far + 1), 9, out=lane).numpy()

        # A dense corner goes through tiles, the last of whose rows lies past 2^31.
        index = np.arange(shape[0] * 64).reshape(-1, 64) % shape[0]
        updates = index.astype("int8")
        aclnn_ops.scatter(data, 1, index, updates, out=data)
        np.testing.assert_array_equal(aclnn_ops.gather(data, index, 1).numpy(), updates)
        aclnn_ops.scatter(data, 0, index, updates, out=data)
        np.testing.assert_array_equal(aclnn_ops.gather(data, index, 0).numpy(), updates)
        last = aclnn_ops.gather_slices(data, [shape[0] - 1]).numpy()[0]
        assert (last[:64] == np.int64(shape[0] - 1).astype("int8")).all()
        assert last[-1] == 1
        del data, lane
        device.synchronize()
        device.empty_cache()


def test_the_benchmark_fails_on_a_wrong_result(monkeypatch):
    assert benchmark.main(["gather-13"]) == 0
    gather = aclnn_ops.gather
    monkeypatch.setattr(aclnn_ops, "gather", lambda *given, **options: -gather(*given, **options))
    assert "gather-13 is wrong" in benchmark.main(["gather-13"])
