import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import _reference, testing
from tests.operators import strategies as some
from tests.operators.strategies import FLOATS, check_call, run_and_check

once = pytest.mark.once_per_device


def noise(shape, dtype=np.float32):
    return np.random.default_rng(0).normal(3, 2, shape).astype(dtype)


@settings(max_examples=max(40, settings.default.max_examples // 2))
@given(st.data(), some.placements)
def test_it_matches_float64(target, data, on_device):
    run_and_check(
        data.draw(testing.calls("normalize", dtypes=some.number_types(target))), on_device
    )


@once
def test_it_takes_what_the_statistics_return(target):
    host = noise((6, 5, 7, 7))
    for x in (host, aclnn_ops.to_device(host)):
        y = some.to_numpy(aclnn_ops.normalize(x, *aclnn_ops.batch_norm_stats(x, eps=0), dim=1))
        np.testing.assert_allclose(y.mean((0, 2, 3)), 0, atol=1e-6)
        np.testing.assert_allclose(y.std((0, 2, 3)), 1, 1e-5)
        std, mean = aclnn_ops.std_mean_correction(x, correction=0)  # Both 0-d.
        y = some.to_numpy(aclnn_ops.normalize(x, mean, std=std))
        np.testing.assert_allclose([y.mean(), y.std()], [0, 1], atol=1e-5)


@once
def test_it_subtracts_first(target):
    x = np.float32([[2**23 - 1, 2**23, 2**23 + 1]])
    result = aclnn_ops.normalize(x, np.float32([[2**23]]), 0.1)
    np.testing.assert_array_equal(result, np.float32([[-0.1, 0, 0.1]]))


@once
def test_half_types_are_rounded_only_once(target):
    x = np.float16([60000, -60000])
    assert aclnn_ops.normalize(x, -60000, 1000, weight=2.0**-20).tolist() == [114.4375, 0]


@once
@pytest.mark.parametrize("eps", [0.0, 1e-70, 1e-5])
def test_a_std_whose_square_leaves_float32(target, eps):
    far = 2.0 ** (100 if target.has_our_kernels else 60)  # CANN squares it as it is.
    std = np.float32([[far], [1 / far], [-2], [np.inf], [np.nan]])
    x = np.nan_to_num(std, nan=1, posinf=1) * np.float32([-1, 0, 1])
    check_call("normalize", x, 0, std=std, eps=eps)


@once
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_in_place_and_into_an_overlapping_out(target, dtype):
    x, mean = noise((301, 49), dtype), noise((301, 1))
    expected = _reference.normalize(x, mean, 0.5, bias=x[:1])
    for array in (x.copy(), aclnn_ops.to_device(x)):
        assert aclnn_ops.normalize(array, mean, 0.5, bias=array[:1], out=array) is array
        _reference.check(some.to_numpy(array), expected)
    longer = np.concatenate([x, x[:1]])
    aclnn_ops.normalize(longer[:-1], mean, 0.5, bias=x[:1], out=longer[1:])
    _reference.check(longer[1:], expected)


@once
def test_in_place_with_x_as_a_parameter(target):
    x = noise((3, 700))
    expected = _reference.normalize(x, 1, 2, weight=x, bias=x[::-1])
    _reference.check(aclnn_ops.normalize(x, 1, 2, weight=x, bias=x[::-1], out=x), expected)


@once
def test_each_call_uses_its_own_numbers(target):
    x = np.float32([1, 3])
    aclnn_ops.normalize(x, 0.0, std=1.0, bias=0.0)
    assert aclnn_ops.normalize(x, 2, std=3, eps=7, bias=np.float16(1)).tolist() == [0.75, 1.25]


@once
def test_lists_are_parameters_too(target):
    result = aclnn_ops.normalize(np.float16([[1, 2], [3, 6]]), [2, 4], std=(1, 2), axis=-1)
    assert (result.dtype, result.tolist()) == (np.float16, [[-1, -1], [1, 1]])


X = np.ones((3, 3), np.float32)


@pytest.mark.parametrize(
    ("arguments", "options", "kind", "message"),
    [
        ((X, 0), {}, TypeError, "give invstd or std, or invstd=1"),
        ((X, 0, 1), {"std": 1}, TypeError, "not both"),
        ((X, None, 1), {}, TypeError, "mean is None"),
        ((X, 0, 1), {"eps": 1e-5}, ValueError, "only with std="),
        ((X, 0), {"std": X, "eps": -1}, ValueError, "eps is -1"),
        ((X, 0), {"std": X, "eps": 1e40}, ValueError, "overflows float32"),
        ((X, 1e40, 1), {}, ValueError, "mean is 1e\\+40, which overflows float32"),
        ((X, 1j, 1), {}, TypeError, "mean must be a real number"),
        ((X, "0", 1), {}, TypeError, "normalize: mean"),
        ((X, X[0], 1), {}, ValueError, r"mean has shape \(3,\).*with dim naming its axis"),
        ((X, 0, X[0, :2]), {"dim": 1}, ValueError, "invstd has shape .* along dim 1, of size 3"),
        ((X, 0, 1), {"weight": X[:2]}, ValueError, "weight has shape"),
        ((X, 0), {"std": X.astype("f8")}, TypeError, "std has dtype float64; cast it"),
        ((X, 0, 1), {"dim": 2}, np.exceptions.AxisError, "axis 2"),
        ((X, 0, 1), {"dim": 0, "axis": 0}, TypeError, "given twice"),
        ((X, 0, 1), {"dtype": "f8"}, TypeError, "dtype is float64"),
        ((X.astype(int), 0, 1), {}, TypeError, "x has dtype int64; cast it"),
        ((X, np.ma.masked_equal(X, 1), 1), {}, TypeError, "mask"),
        ((X, 0, 1), {"out": X.astype("f2")}, TypeError, "out"),
    ],
)
def test_a_mistake_is_named(arguments, options, kind, message):
    with pytest.raises(kind, match=message):
        aclnn_ops.normalize(*arguments, **options, device="cpu")


def test_sim_refuses_float64():
    with pytest.raises(TypeError, match="no float64"):
        aclnn_ops.normalize(np.ones(3), 0, 1, device="sim")
