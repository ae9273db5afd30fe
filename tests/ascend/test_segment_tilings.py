"""The Ascend segment kernels: stages, strips and hubs, and their traffic and balance."""

import numpy as np
import pytest

import aclnn_ops
from tests import simulator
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
