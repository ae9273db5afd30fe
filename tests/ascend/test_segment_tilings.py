"""The Ascend segment kernels: stages, strips and hubs, and their traffic and balance."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import aclnn_ops
from tests import simulator
from tests.ascend.indexing import run
from tests.benchmarks import modelled, segment_cases, sim_segments
from tests.benchmarks.segment_cases import Segments, bags, one_hub, power_law


def kernels_of(launches):
    return [launch.kernel for launch in launches]


@pytest.mark.parametrize("work", ["weighted", "amax", "std_mean"])
@pytest.mark.parametrize(
    "case",
    [
        Segments("hub", 100, 20, 30_000, one_hub),
        Segments("strips", 100, 300, 6000, power_law, "float16"),
        Segments("no index", 0, 3, 40_000, power_law),
    ],
    ids=lambda case: case.name,
)
def test_cores_share_hubs_without_changing_a_bit(case, work):
    operands, results = case.operands(), []
    for cores in (48, 7):
        with simulator.cores(cores), simulator.timeline() as launches:
            results.append(np.asarray(segment_cases.run(work, operands, device="sim")))
        assert kernels_of(launches) == ["reduce_segments", "merge_hubs"]
        assert cores // 2 < launches[0].cores <= cores
    segment_cases.check(work, operands, results[0])
    assert results[0].tobytes() == results[1].tobytes()


def test_bags_of_equal_length_take_one_launch():
    x, index = np.ones((9, 64), np.float32), np.ones((500, 20), np.int32)
    with simulator.timeline() as launches:
        assert (aclnn_ops.segment_reduce(x, index=index, device="sim") == 20).all()
    assert kernels_of(launches) == ["reduce_segments"]


def along_the_last_axis(lists, shape, rng):
    """Return options that reduce axis 1 of `shape`, or axis 2 of a padded batch."""
    if lists == "lengths":
        return {"lengths": rng.integers(0, shape[2] + 1, shape[0]), "dim": 2}
    offsets = np.int64(np.sort(rng.random(50)) ** 4 * shape[1])
    index = rng.integers(-5, shape[1], (200, 30))
    bags = {"index": index, "negative": "skip", "lengths": rng.integers(0, 31, 200)}
    return {"dim": 1} | ({"offsets": offsets} if lists == "offsets" else bags)


@pytest.mark.parametrize("operator", ["segment_reduce", "segment_std_mean"])
@pytest.mark.parametrize(
    ("lists", "shape", "dtype"),
    [
        ("lengths", (7, 41, 301), "float32"),
        ("lengths", (1, 3, 70_001), "uint8"),
        ("lengths", (9, 41, 299, 3), "float16"),
        ("offsets", (130, 1501), "float16"),
        ("offsets", (130, 1501, 2), "int16"),
        ("bags", (130, 301), "float32"),
    ],
)
def test_short_rows_are_put_side_by_side_first(rng, operator, lists, shape, dtype):
    x, options = rng.integers(0, 200, shape).astype(dtype), along_the_last_axis(lists, shape, rng)
    seen = [run(operator, x, cores=cores, **options) for cores in (48, 5)]
    assert seen[0].kernels.index("reduce_segments") == 1
    assert np.asarray(seen[0].result).tobytes() == np.asarray(seen[1].result).tobytes()


def test_a_few_columns_of_a_large_table_are_read_where_they_lie():
    x = np.ones((70, 10_000), np.float32)
    assert run("segment_reduce", x, index=np.array([[5, 7]]), dim=1).kernels == ["reduce_segments"]


@pytest.mark.parametrize(
    ("work", "case"),
    [
        ("mean", Segments("bags", 1000, 64, 20_000, bags(1, 100))),
        ("weighted", Segments("hub", 1000, 64, 20_000, one_hub)),
        ("std_mean", Segments("hub", 1000, 64, 40_000, one_hub)),
    ],
)
def test_rows_move_once_and_the_cores_share_them_evenly(work, case):
    figures = modelled.measure(sim_segments.as_case("", work, case))
    assert 1 <= figures.requested < 1.1
    assert figures.share < 1.5


@pytest.mark.parametrize("operator", ["segment_reduce", "segment_std_mean"])
@settings(max_examples=settings().max_examples // 2)
@given(
    rows=st.sampled_from([6, 100, 3000]),
    width=st.sampled_from([7, 300]),
    segments=st.sampled_from([3, 40, 700]),
    faults=st.sampled_from([1, 3, 1000]),
    seed=st.integers(0, 1000),
)
def test_bad_offsets_leave_no_result_unwritten(operator, rows, width, segments, faults, seed):
    rng = np.random.default_rng(seed)
    offsets = np.int64(np.sort(rng.random(segments + 1)) ** 8 * rows)  # The last may be hubs.
    offsets[rng.integers(0, segments + 1, faults)] = rng.integers(-2, rows + 3, faults)
    assume((np.diff(offsets, prepend=0, append=rows) < 0).any())
    with aclnn_ops.Device("sim") as device:
        x, offsets = map(aclnn_ops.to_device, (np.ones((rows, width), np.float32), offsets))
        device.empty_cache()  # So that nothing has written the results' memory before.
        results = getattr(aclnn_ops, operator)(x, offsets)
        for result in results if isinstance(results, tuple) else [results]:
            # The model stops a kernel that reads unwritten memory, which would hide the cause.
            with pytest.raises(aclnn_ops.BadIndexError):
                aclnn_ops.std_mean_correction(result).mean.numpy()
