"""One typical call of each family, to time our kernels beside CANN's operators."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import aclnn_ops
from aclnn_ops._binding.families import ELEMENTWISE, GATHER, SCATTER, SEGMENTS, STATISTICS

ROWS, WIDTH, BAG = 4096, 1024, 16
CALLS_PER_ROUND, ROUNDS = 10, 5

# Each gets a float32 table, and as many random row numbers as it has rows.
CALLS: dict[str, tuple[str, Callable[[Any, Any], object]]] = {
    STATISTICS: ("std_mean_correction", lambda x, ids: aclnn_ops.std_mean_correction(x, 1)),
    ELEMENTWISE: ("normalize", lambda x, ids: aclnn_ops.normalize(x, x[:1], x[1:2])),
    GATHER: ("gather_slices", lambda x, ids: aclnn_ops.gather_slices(x, ids)),
    SCATTER: ("scatter_slices", lambda x, ids: aclnn_ops.scatter_slices(x, 0, ids, x, "add")),
    SEGMENTS: (
        "segment_reduce",
        lambda x, ids: aclnn_ops.segment_reduce(x, index=ids.reshape(-1, BAG)),
    ),
}


def microseconds(family: str, device: aclnn_ops.Device) -> float:
    """Return the time of one call among several that are queued, the host's share included."""
    rng = np.random.default_rng(0)
    x = aclnn_ops.to_device(rng.random((ROWS, WIDTH), np.float32), device)
    ids = aclnn_ops.to_device(rng.integers(0, ROWS, ROWS), device)
    times = []
    for _ in range(1 + ROUNDS):  # The first round loads the kernel and fills the pool.
        start = time.perf_counter()
        for _ in range(CALLS_PER_ROUND):
            CALLS[family][1](x, ids)
        device.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) / CALLS_PER_ROUND * 1e6
