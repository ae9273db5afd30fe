import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import _reference
from tests.operators import strategies as some
from tests.processes import run_script


def compute(result):
    assert all(isinstance(array, da.Array) for array in result)
    return [np.asarray(array) for array in da.compute(*result, scheduler="synchronous")]


@given(
    st.data(),
    st.sampled_from([*some.FLOATS, np.dtype("f8")]),
    st.sampled_from([0, 1, 10**6]),
    st.booleans(),
)
def test_any_chunks_give_the_same_statistics(data, dtype, correction, keepdim):
    shape = data.draw(some.shapes(max_size=3000).filter(lambda shape: len(shape) < 5))
    x = data.draw(some.numbers(shape, dtype))
    cuts = [sorted(data.draw(st.lists(st.integers(0, size), max_size=2))) for size in shape]
    chunks = [tuple(np.diff([0, *at, size]).tolist()) for at, size in zip(cuts, shape, strict=True)]
    lazy, dim = da.from_array(x, chunks), data.draw(some.dims(x.ndim))
    result = aclnn_ops.std_mean_correction(lazy, dim, correction, keepdim)
    expected = _reference.std_mean_correction(x, dim, correction, keepdim)
    assert (result.std.shape, result.mean.dtype) == (expected[0].value.shape, dtype)
    _reference.check(compute(result), expected)
    if x.ndim > 1:
        _reference.check(compute(aclnn_ops.batch_norm_stats(lazy)), _reference.batch_norm_stats(x))


@pytest.mark.parametrize("device", ["cpu", "sim"])
@pytest.mark.parametrize("offset", [1e4, 1e6])
def test_a_mean_far_beyond_the_spread_in_tiny_uneven_chunks(device, offset):
    x = np.random.default_rng(0).normal(offset, 1, (12, 200)).astype(np.float32)
    result = aclnn_ops.std_mean_correction(da.from_array(x, ((1, 2, 3, 6), 150)), 0, device=device)
    assert _reference.check(compute(result), _reference.std_mean_correction(x, 0)) < 1e-5


def test_a_constant_stays_exact():
    x = da.full((1001, 3), 1000.1, chunks=((333, 1, 667), 2), dtype=np.float64)
    std, mean = compute(aclnn_ops.std_mean_correction(x, 0))
    assert (std.tolist(), mean.tolist()) == ([0] * 3, [1000.1] * 3)


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize("dim", [None, 0, 1])
def test_chunks_of_unknown_size(dim, keepdim):
    x = np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32)
    x[:8, 0] = -1  # One chunk turns out empty.
    lazy = da.from_array(x, (8, 4))
    result = aclnn_ops.std_mean_correction(lazy[lazy[:, 0] > 0], dim, keepdim=keepdim)
    expected = _reference.std_mean_correction(x[x[:, 0] > 0], dim, keepdim=keepdim)
    _reference.check(compute(result), expected)


def test_a_chunk_with_a_large_mean_is_not_copied():
    x = np.random.default_rng(0).normal(1e4, 1, 5000).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view
    shape, meta = (3001, 2000), np.empty((0, 0), np.float32)
    lazy = da.from_array(x, -1).map_blocks(windows, 2000, new_axis=1, chunks=shape, meta=meta)
    tracemalloc.start()
    try:
        result = compute(aclnn_ops.std_mean_correction(lazy, 1, device="cpu"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < lazy.nbytes / 4
    expected = _reference.std_mean_correction(windows(x, 2000)[:9], 1)
    _reference.check([array[:9] for array in result], expected)


def test_results_that_differ_only_in_their_options_are_kept_apart():
    x = da.from_array(np.float32([1, 2, 3, 6]), 2)
    both = [aclnn_ops.std_mean_correction(x, correction=c).std for c in (0, 2)]
    np.testing.assert_allclose(compute(both), np.sqrt([14 / 4, 14 / 2]), 1e-6)


def test_mistakes_are_refused_before_anything_is_computed():
    x = da.ones((4, 4), dtype=np.float32)
    with pytest.raises(TypeError, match="no out or stream"):
        aclnn_ops.batch_norm_stats(x, out=(np.zeros(4), np.zeros(4)))
    with pytest.raises(TypeError, match="dtype int64"):
        aclnn_ops.std_mean_correction(x.astype(int))
    with pytest.raises(TypeError, match="map_blocks"):
        aclnn_ops.gather(x, [[0]])


def test_a_bad_dim_survives_the_trip_from_a_worker():
    with pytest.raises(np.exceptions.AxisError) as caught:
        aclnn_ops.gather([1], [0], 3)
    assert "gather: axis 3" in str(pickle.loads(pickle.dumps(caught.value)))


def test_a_cluster_of_two_processes_with_a_device_each():
    run_script("""
        import dask.array as da, distributed, logging
        from aclnn_ops import _reference
        warnings.simplefilter("ignore")  # Those of distributed's own dependencies.
        x = np.random.default_rng(0).normal(1e4, 1, (1001, 8, 30)).astype(np.float32)
        lazy = da.from_array(x, ((1, 500, 37, 463), (3, 5), 30))
        cluster = distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
            silence_logs=logging.CRITICAL,
        )
        with cluster, cluster.get_client() as client:
            for number, worker in enumerate(client.nthreads()):
                client.run(aclnn_ops.set_default_device, f"sim:{number}", workers=[worker])
            for name in ("batch_norm_stats", "std_mean_correction"):
                result = da.compute(*getattr(aclnn_ops, name)(lazy))
                _reference.check(result, getattr(_reference, name)(x))
            assert all(client.run(lambda: aclnn_ops.current_device().memory_stats().peak).values())
    """)


def test_an_empty_chunk_among_huge_values():
    x = da.from_array(np.full(10, 1e200), ((3, 0, 7),))
    assert compute(aclnn_ops.std_mean_correction(x)) == [0, 1e200]
