"""The Ascend gather and scatter together, at the limits of their tiles, costs and offsets."""

import math

import numpy as np
import pytest

import aclnn_ops
from tests import simulator
from tests.ascend.indexing import (
    GATHER_LANES,
    GATHER_WINDOWS,
    LANES,
    SIZES,
    WINDOWS,
    check_reported,
    run,
    transposed,
    values,
    watched,
)
from tests.benchmarks import sim as benchmark


def test_panels_cover_the_lanes_and_share_one_report(rng):
    data, index = values(rng, (6001, 1100), "int64"), rng.integers(0, 6001, (1000, 1100))
    seen = run("gather", data, index)
    assert seen.kernels == 2 * transposed(GATHER_LANES)
    index[[9, 700], [1099, 0]] = -5, -6  # The first lies in the second panel.
    with watched():
        index = aclnn_ops.to_device(index)
        check_reported(lambda: aclnn_ops.scatter(data, 0, index, 1), (-5, (9, 1099)))


@pytest.mark.parametrize("dtype", SIZES)
def test_axes_on_both_sides_of_the_longest_that_a_tile_holds(rng, dtype):
    kernels = set()
    for slots in range(60_000, 200_000, 13_001):
        data = values(rng, (2, slots // np.dtype(dtype).itemsize), dtype)
        index = rng.integers(0, data.shape[1], (2, 4000))
        index[:, 0], index[:, -1] = 0, data.shape[1] - 1
        kernels.update(run("gather", data, index, 1, cores=1).kernels)
        updates = values(rng, index.shape, dtype)
        kernels.update(run("scatter", data, 1, index, updates, cores=1).kernels)
    assert kernels >= {GATHER_LANES, GATHER_WINDOWS, LANES, WINDOWS}


@pytest.mark.parametrize("dtype", SIZES)
@pytest.mark.parametrize(("shape", "dim"), [((300, 1000), 0), ((300, 1000), 1), ((9, 40_000), 0)])
def test_dense_work_leaves_the_scalar_unit_little(rng, shape, dim, dtype):
    data, index = values(rng, shape, dtype), rng.integers(0, shape[dim], shape, "int32")
    assert run("gather", data, index, dim).scalarAccesses < index.size / 100
    is_short = shape[dim] < 10 and data.itemsize in (2, 4)
    accesses = run("scatter", data, dim, index, data).scalarAccesses
    assert accesses < index.size * (0.01 if is_short else 0.1)


def test_slices_move_as_rows_and_crowded_indices_keep_every_core_busy(rng):
    table, index = values(rng, (20_000, 384), "float16"), rng.integers(0, 1000, 4000)
    rows = table[index]
    scattered = run("scatter_slices", table, 0, index, rows, "add", in_place=True)
    assert scattered.busiestCoreWork * simulator.DEFAULT_CORES < 1.5 * scattered.work
    for seen in (run("gather_slices", table, index), scattered):
        assert seen.copies < 2 * index.size
        assert seen.scalarAccesses < 20 * index.size
        assert seen.traffic < 2.2 * rows.nbytes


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
