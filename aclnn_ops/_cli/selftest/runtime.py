"""The self-test's checks of streams, graphs and late errors, with the families mixed."""

from collections.abc import Iterator

import numpy as np

import aclnn_ops
from aclnn_ops._cli.selftest.checks import Check, expect_bad_index, expect_exactly, values


def _chain_across_streams() -> None:
    x, index = values((64, 300), "float32"), np.arange(63, -1, -1, dtype=np.int16)
    with aclnn_ops.Stream():
        rows = aclnn_ops.gather_slices(aclnn_ops.to_device(x), aclnn_ops.to_device(index))
    with aclnn_ops.Stream() as stream:
        total = aclnn_ops.scatter_slices(aclnn_ops.zeros(x.shape, x.dtype), 0, index, rows, "add")
        stream.record().synchronize()
    expect_exactly(total.numpy(aclnn_ops.empty_pinned(x.shape, x.dtype)), x)


def _graph_with_indexed_calls() -> None:
    """Each replay reads the index anew, and a bad one leaves the cache as it was."""
    x = values((64, 300), "float32")
    table, cache = aclnn_ops.to_device(x), aclnn_ops.zeros((3, 300), x.dtype)
    ids, slots = aclnn_ops.to_device([0, 0, 0]), aclnn_ops.to_device([2, 1, 0])
    with aclnn_ops.Graph() as graph:
        aclnn_ops.scatter_slices(cache, 0, slots, aclnn_ops.gather_slices(table, ids), out=cache)
    for chosen in ([5, 63, 7], [1, 2, 1]):
        aclnn_ops.to_device(chosen, out=ids)
        graph.replay()
        expect_exactly(cache.numpy(), x[chosen[::-1]])
    aclnn_ops.to_device([9, 64, 9], out=ids)
    graph.replay()
    expect_bad_index(cache.numpy, 64, (1,))
    expect_exactly(cache.numpy(), x[chosen[::-1]])


def _chain_on_views() -> None:
    """Each family takes what another has made, or a view that another has to copy."""
    x, index = values((300, 64), "float32"), np.arange(63, -1, -1, dtype=np.uint8)
    rows = aclnn_ops.gather_slices(aclnn_ops.to_device(x).T, aclnn_ops.to_device(index))
    bags = aclnn_ops.segment_reduce(rows[:, ::2], aclnn_ops.to_device([0, 9, 64]))
    mean = aclnn_ops.std_mean_correction(bags.T, 0, keepdim=True).mean
    centred = aclnn_ops.normalize(bags.T, mean, 1).numpy()
    sums = np.add.reduceat(x.T[::-1, ::2].astype(np.float64), [0, 9]).T
    np.testing.assert_allclose(centred, sums - sums.mean(0), atol=1e-3)


def checks(device: aclnn_ops.Device) -> Iterator[Check]:
    yield "runtime: a chain across streams", _chain_across_streams
    yield "runtime: a chain of all families, on views", _chain_on_views
    yield "runtime: a Graph with indexed calls", _graph_with_indexed_calls
