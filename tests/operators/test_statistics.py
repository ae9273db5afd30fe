import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops._binding.chips import INF_AND_NAN
from tests.operators import strategies as some
from tests.operators.strategies import BFLOAT16, FLOATS, check_call, run_and_check


@pytest.mark.parametrize("operator", ["std_mean_correction", "batch_norm_stats"])
@given(st.data(), some.placements)
def test_both_results_match_float64(target, operator, data, on_device):
    run_and_check(data.draw(some.supported_calls(operator, target)), on_device)


@given(st.data(), some.placements)
def test_std_with_mean_matches_float64(target, data, on_device):
    calls = some.supported_calls("reduce_std_with_mean", target)
    run_and_check(data.draw(calls), on_device)


@given(st.data(), some.generators, st.integers(-(2**14), 2**14))
def test_std_is_unchanged_by_a_shift(target, data, rng, shift):
    x = np.float32(rng.integers(-512, 512, data.draw(some.shapes())) / 256)  # So the sum is exact.
    dim = data.draw(some.dims(x.ndim))
    shifted = aclnn_ops.std_mean_correction(x + shift, dim).std
    np.testing.assert_allclose(shifted, aclnn_ops.std_mean_correction(x, dim).std, rtol=2**-12)


def test_the_second_pass_alone_agrees_with_both(target):
    x = np.random.default_rng(0).normal(3, 2, (9, 130, 7)).astype(np.float32)
    std, mean = aclnn_ops.std_mean_correction(x, (0, 2), keepdim=True)
    again = aclnn_ops.reduce_std_with_mean(x, mean, (0, 2), keepdim=True)
    np.testing.assert_allclose(again, std, rtol=1e-5)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("shape", "dim"),
    [((20000, 2), 0), ((3, 70001), 1), ((33, 5, 777), (0, 2)), ((300, 301), 0), ((999, 7), 1)],
)
def test_a_constant_has_exactly_no_spread(target, shape, dim, dtype):
    x = np.full(shape, 1000.1, dtype)
    std, mean = aclnn_ops.std_mean_correction(x, dim)
    assert not std.any()
    assert (mean == x.flat[0]).all()


@pytest.mark.parametrize(
    ("values", "dtype", "std", "mean"),
    [
        ([-300, 0, 300], np.float16, 300, 0),  # The variance overflows float16.
        ([8191, 8192, 8193], np.float32, 1, 8192),
        ([1, 2, 3], BFLOAT16, 1, 2),
        ([np.inf, 2, 4], np.float32, np.nan, np.inf),
        ([2, 4, np.inf], np.float32, np.nan, np.inf),
        ([2, -np.inf, -np.inf], np.float16, np.nan, -np.inf),
        ([np.inf, 2, -np.inf], np.float32, np.nan, np.nan),
        ([5], np.float32, 0, 5),
        ([np.inf], np.float32, np.nan, np.inf),
        ([], np.float32, np.nan, np.nan),
    ],
)
def test_known_answers(target, values, dtype, std, mean):
    if np.isnan(std):
        target.needs(INF_AND_NAN)
    result = aclnn_ops.std_mean_correction(np.array(values, dtype))
    np.testing.assert_array_equal(np.float64(result), [std, mean])
    assert result.std.shape == result.mean.shape == ()


@pytest.mark.parametrize(
    ("shape", "dim"), [((300_000,), 0), ((50_000, 3), 0), ((4000, 70), 0), ((4000, 9), 1)]
)
def test_small_noise_on_a_large_mean(target, shape, dim):
    x = np.random.default_rng(1).normal(1e6, 1, shape).astype(np.float32)
    check_call("std_mean_correction", x, dim)


@pytest.mark.parametrize("outlier", [0, 1, 12345, -1])
def test_one_outlier_does_not_spoil_the_rest(target, outlier):
    x = np.random.default_rng(2).normal(1, 1e-3, (100_000, 2)).astype(np.float32)
    x[outlier] = 1e4
    check_call("std_mean_correction", x, 0)
    check_call("std_mean_correction", x.T.copy(), 1)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("repeats", [1, 5000])
def test_the_ends_of_the_range(target, sign, repeats):
    scale = 2.0 ** (sign * (100 if target.is_cpu else 54))  # See docs/ascend-statistics.md.
    x = np.tile(np.float32([-1, 0, 1]), repeats) * np.float32(scale)
    expected = scale * np.sqrt(2 * repeats / (3 * repeats - 1))
    for layout, dim in ((x, 0), (np.stack([x] * 20, 1), 0)):
        np.testing.assert_allclose(aclnn_ops.std_mean_correction(layout, dim).std, expected, 1e-6)


def test_without_freedom_the_variance_is_zero(target):
    x = np.float32([[1, 5], [np.nan, 2]])
    std, mean = aclnn_ops.std_mean_correction(x, 1, correction=2**70)
    np.testing.assert_array_equal([std, mean], [[0, np.nan], [3, np.nan]])
    mean, invstd = aclnn_ops.batch_norm_stats(x[:1], eps=0.25)
    np.testing.assert_array_equal([mean, invstd], [[1, 5], [2, 2]])


def test_an_empty_batch_gives_nan_and_no_channel_gives_nothing(target):
    assert np.isnan(aclnn_ops.batch_norm_stats(np.zeros((0, 3, 2), np.float16))).all()
    assert aclnn_ops.batch_norm_stats(np.zeros((4, 0), np.float32)).invstd.shape == (0,)


@pytest.mark.once_per_device
def test_numpy_names_for_dim_and_keepdim(target):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    result = aclnn_ops.std_mean_correction(x, axis=[np.int64(-1)], keepdims=True)
    assert result._fields == ("std", "mean")
    assert result.mean.tolist() == [[1], [4]]
    assert aclnn_ops.batch_norm_stats(x)._fields == ("mean", "invstd")


def test_ddof_is_another_name_for_correction():
    x = np.float32([1, 3])
    calls = [
        lambda **options: aclnn_ops.std_mean_correction(x, **options).std,
        lambda **options: aclnn_ops.reduce_std_with_mean(x, np.float32([2]), **options),
        lambda **options: aclnn_ops.segment_std_mean(x, [0, 2], **options).std,
        aclnn_ops.Moments.of(x).std,
        aclnn_ops.Moments.of(x).var,
    ]
    for call in calls:
        assert call(ddof=0) == 1 != call()
        for correction in (0, 1):  # 1 is the default too.
            with pytest.raises(TypeError, match=r"correction was given twice, .* as ddof"):
                call(correction=correction, ddof=0)
        with pytest.raises(ValueError, match="correction is -1"):
            call(ddof=-1)
