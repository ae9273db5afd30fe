"""Shapes that reach each tiling of the Ascend gather."""

import numpy as np
import pytest

import aclnn_ops
from tests.ascend.indexing import (
    GATHER_LANES,
    GATHER_WINDOWS,
    RANK_8,
    SIZES,
    Tiling,
    check_reported,
    run,
    spoil,
    transposed,
    values,
    watched,
)

GATHERS = {
    "strips with a tail": Tiling([GATHER_LANES], 2, (300, 203), (150, 203), 0),
    "strips of many chunks": Tiling([GATHER_LANES], 1, (90, 40), (2500, 40), 0),
    "strips of more rows than a copy takes": Tiling([GATHER_LANES], 1, (4200, 4), (4500, 3), 0),
    "batches that join": Tiling([GATHER_LANES], 40, (3001, 5, 3), (3001, 7, 3), 1),
    "batches with padding": Tiling([GATHER_LANES], 3, (701, 9, 5), (700, 7, 3), 1),
    "rows of the last axis": Tiling([GATHER_LANES], 5, (53, 1021), (53, 511), 1),
    "one lane that cores share": Tiling([GATHER_LANES], 48, (100,), (50_001,), 0),
    "one slot": Tiling([GATHER_LANES], 3, (1, 9001), (3, 9001), 0),
    "rank 8": Tiling([GATHER_LANES], 2, *RANK_8),
    "windows of strips": Tiling([GATHER_WINDOWS], 2, (7000, 5), (7500, 3), 0),
    "windows of one lane": Tiling([GATHER_WINDOWS], 4, (200_003,), (100_001,), 0),
    "transposed": Tiling(transposed(GATHER_LANES), 2, (6001, 70), (1001, 70), 0),
    "transposed batches": Tiling(transposed(GATHER_LANES), 1, (2, 6001, 40), (2, 1001, 35), 1),
    "sparse": Tiling(["gather_rows"], 3, (300_000,), (101,), 0),
    "sparse, in batches": Tiling(["gather_rows"], 3, (100, 3000), (100, 2), 1),
    "sparse, in columns": Tiling(["gather_rows"], 3, (20, 5000, 3), (20, 2, 3), 1),
    "short slices": Tiling(["gather_rows"], 48, (500, 3), 3000, 0),
    "unaligned slices": Tiling(["gather_rows"], 40, (200, 101), 700, 0),
    "slices longer than a stage": Tiling(["gather_rows"], 3, (5, 45_001), 7, 0),
    "batches of slices": Tiling(["gather_rows"], 3, (300, 20, 17), 5, 1),
}


@pytest.mark.parametrize("name", GATHERS)
def test_gather(rng, name):
    tiling = GATHERS[name]
    for number, dtype in enumerate(SIZES + SIZES[::-1] + SIZES[:1]):
        index, negative = tiling.draw_index(rng, number)
        data = values(rng, tiling.shape, dtype)
        options = {"negative": negative, "cores": tiling.cores}
        if negative == "skip":
            options["fill_value"] = values(rng, 1, dtype).item()
        tiling.check_ran(run("gather" + tiling.suffix, data, index, tiling.dim, **options))


@pytest.mark.parametrize("name", GATHERS)
def test_a_gather_reports_the_first_bad_index_as_given(rng, name):
    tiling = GATHERS[name]
    gather = getattr(aclnn_ops, "gather" + tiling.suffix)
    data = aclnn_ops.to_device(values(rng, tiling.shape, "float32"), "sim")
    for number in range(3):
        index, negative = tiling.draw_index(rng, number)
        fault = spoil(index, tiling.shape[tiling.dim], negative)
        with watched(tiling.cores) as seen:
            result = gather(data, aclnn_ops.to_device(index), tiling.dim, negative=negative)
            check_reported(lambda result=result: result, fault)
        tiling.check_ran(seen)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "uint32"])
def test_a_narrow_index_is_widened_exactly(dtype):
    limits = np.iinfo(dtype)
    slots = min(limits.max + 1, 70_000)
    index = (np.arange(210_001) % slots).astype(dtype)
    result = aclnn_ops.gather(np.arange(slots), aclnn_ops.to_device(index, "sim"))
    np.testing.assert_array_equal(result.numpy(), index)
    extreme = limits.min or limits.max
    with pytest.raises(IndexError, match=f" {extreme} "):
        aclnn_ops.gather(
            np.arange(5), aclnn_ops.to_device(np.array([1, extreme], dtype), "sim")
        ).numpy()
