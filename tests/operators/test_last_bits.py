"""What the manual promises of a result's last bits: the worst case of a mean, and its batch."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aclnn_ops
from tests.operators import strategies as some


def means_of_columns(x):
    """Yield the mean of each column, from every operator and layout that has one."""
    length, width = x.shape
    yield aclnn_ops.std_mean_correction(x, 0).mean
    yield aclnn_ops.std_mean_correction(x.T.copy(), 1).mean
    yield aclnn_ops.batch_norm_stats(x.reshape(-1, 4, width).transpose(0, 2, 1).copy()).mean
    yield aclnn_ops.Moments.of(x, 0).mean
    yield aclnn_ops.segment_reduce(x, [0, length], "mean")[0]
    yield aclnn_ops.segment_reduce(x.T.copy(), [0, length], "mean", dim=1)[:, 0]
    for weights in (None, np.ones(length, np.float32)):
        yield aclnn_ops.segment_reduce(x, [0, length], weights=weights)[0].astype(float) / length
    yield aclnn_ops.segment_std_mean(x, [0, length]).mean[0]
    index = np.zeros(x.shape, np.int32)
    yield aclnn_ops.scatter_slices(x[:1], 0, index[:, 0], x, "mean", include_self=False)[0]
    yield aclnn_ops.scatter(x[:1], 0, index, x, "mean", include_self=False)[0]


def check_one_way_rounding(length, width, bound=2.0**-18):
    x = np.full((length, width), 0.99, np.float32)
    for x[0], x[-1] in [(2**24, 0.99), (2**24, -(2**24))]:  # What is added to 2^24 alone is lost.
        exact, magnitude = x.mean(0, float), abs(x).mean(0, float)
        assert (abs(x.cumsum(0)[-1] / length - exact) > magnitude * 2.0**-19).all()
        for way, mean in enumerate(means_of_columns(x)):
            assert (abs(mean - exact) <= magnitude * bound).all(), way


@pytest.mark.parametrize(("length", "width"), [(256, 300), (1000, 21), (4096, 5), (9000, 1)])
def test_a_mean_that_rounds_one_way_stays_within_the_bound(target, length, width):
    check_one_way_rounding(length, width, 2.0**-18 if target.has_our_kernels else length * 2.0**-24)


@given(some.generators, st.sampled_from(some.FLOATS), st.integers(2, 700), st.data())
def test_on_cpu_a_row_or_short_segment_does_not_depend_on_its_batch(rng, dtype, width, data):
    lengths = np.array(data.draw(st.lists(st.integers(0, 128), min_size=2, max_size=40)))
    centres = rng.choice([0, 3, 1000], (len(lengths), 1, 1))
    batch = (rng.normal(size=(len(lengths), 128, width)) + centres).astype(dtype)
    mode = data.draw(st.sampled_from(["standard", "rms", "l2"]))

    def results(x, lengths):
        with aclnn_ops.Device("cpu"):
            yield aclnn_ops.standardize(x[:, 0].copy(), mode=mode)
            yield aclnn_ops.segment_reduce(x, reduce="mean", lengths=lengths)
            yield from aclnn_ops.segment_std_mean(x, lengths=lengths)

    at = data.draw(st.integers(0, len(lengths) - 1))
    alone = list(results(batch[at : at + 1, : max(lengths[at], 1)].copy(), lengths[at : at + 1]))
    for own, shared in zip(alone, list(results(batch, lengths)), strict=True):
        assert own[0].tobytes() == shared[at].tobytes()
