"""The segment operators' cases of `make bench-sim`."""

import numpy as np

from tests.benchmarks import modelled, segment_cases
from tests.benchmarks.segment_cases import Segments, bags, one_hub, power_law


def as_case(family, work, segments, small=False):
    def prepare():
        x, offsets, index, weights = operands = segments.operands()
        results = (len(offsets) - 1) * (2 if work == "std_mean" else 1)
        lists = [offsets, index, weights if work == "weighted" else None]
        return modelled.Job(
            lambda: segment_cases.run(work, operands, device="sim"),
            lambda result: segment_cases.check(work, operands, result),
            int(offsets[-1] + results) * x[0].nbytes
            + sum(array.nbytes for array in lists if isinstance(array, np.ndarray)),
        )

    return modelled.Case(f"{segments.name}-{work}", family, prepare, small)


# The tables are large enough that L2, which starts out empty, seldom holds a row again.
CASES = [
    as_case("bags", "sum", Segments("bags-64", 10**6, 64, 200_000, bags(1, 100))),
    as_case("bags", "weighted", Segments("bags-64", 10**6, 64, 200_000, bags(1, 100))),
    as_case("bags", "mean", Segments("short-bags-64", 10**6, 64, 100_000, bags(1, 4))),
    as_case("bags", "mean", Segments("bags-128-f16", 10**6, 128, 100_000, bags(1, 100), "float16")),
    as_case("bags", "amax", Segments("bags-100", 500_000, 100, 100_000, bags(1, 100))),
    as_case("bags", "sum", Segments("bags-1024", 50_000, 1024, 10_000, bags(1, 100))),
    as_case(
        "bags", "sum", Segments("few-bags-128", 100_000, 128, 10_000, bags(1, 100)), small=True
    ),
    as_case("bags", "std_mean", Segments("bags-128", 500_000, 128, 50_000, bags(1, 100))),
    as_case("bags", "mean", Segments("sequences-128", 0, 128, 100_000, bags(500, 2000))),
    as_case("messages", "sum", Segments("graph-128", 500_000, 128, 100_000, power_law)),
    as_case("messages", "mean", Segments("edges-64", 0, 64, 200_000, power_law)),
    as_case("messages", "sum", Segments("hub-64", 10**6, 64, 200_000, one_hub)),
    as_case("messages", "std_mean", Segments("hub-128", 500_000, 128, 50_000, one_hub)),
]
