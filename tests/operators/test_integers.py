"""Integers of 8 and 16 bits as the data of the statistics, normalize and the segments."""

import ml_dtypes
import numpy as np
import pytest

import aclnn_ops
from tests.operators.strategies import SMALL_INTEGERS, check_call

once = pytest.mark.once_per_device
each_type = pytest.mark.parametrize("dtype", SMALL_INTEGERS, ids=str)

CALLS = {
    "std_mean_correction": lambda x, **options: aclnn_ops.std_mean_correction(x, 1, **options),
    "batch_norm_stats": aclnn_ops.batch_norm_stats,
    "reduce_std_with_mean": lambda x, **options: aclnn_ops.reduce_std_with_mean(x, x, **options),
    "normalize": lambda x, **options: aclnn_ops.normalize(x, 0, 1, **options),
    "standardize": aclnn_ops.standardize,
    "segment_reduce": lambda x, **options: aclnn_ops.segment_reduce(x, [0, 2], **options),
    "segment_std_mean": lambda x, **options: aclnn_ops.segment_std_mean(x, [0, 2], **options),
}


def every(dtype):
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)


@each_type
def test_every_value_is_read_exactly(target, dtype):
    x = every(dtype).reshape(1, -1)
    assert (aclnn_ops.normalize(x, 0, 1) == x).all()
    assert (aclnn_ops.normalize(np.zeros_like(x), x, -1) == x).all()
    assert (aclnn_ops.std_mean_correction(x.repeat(17, 0)[:, ::5], 0).mean == x[:, ::5]).all()
    assert (aclnn_ops.segment_reduce(x, [0, 1]) == x).all()


@once
@each_type
@pytest.mark.parametrize("length", [3, 100, 70_001])
def test_a_tiny_spread_at_either_end_of_the_range(target, dtype, length):
    limits = np.iinfo(dtype)
    x = np.array([limits.max, limits.max, limits.min], dtype).repeat(length).reshape(3, -1)
    x[1:, length // 2] ^= 1
    for data, dim in ((x, 1), (x.T.copy(), 0)):
        std, mean = check_call("std_mean_correction", data, dim)
        assert (std[0], mean[0]) == (0, limits.max)
    np.testing.assert_allclose(aclnn_ops.Moments.of(x, 1).var(), x.var(1, ddof=1), 1e-4)


@once
def test_one_call_turns_frames_into_planes(target):
    frames = np.random.default_rng(0).integers(0, 256, (2, 37, 201, 3), np.uint8)
    mean, std = np.float32([124, 116, 104]), np.float32([58, 57, 57])
    check_call("normalize", frames.transpose(0, 3, 1, 2), mean, std=std, dim=1, dtype="f2")


@once
@pytest.mark.parametrize("name", CALLS)
def test_no_float32_copy_is_made(target, name):
    x = aclnn_ops.to_device(np.ones((64, 4096), np.uint8))
    target.device.synchronize()
    target.device.empty_cache()
    before = target.device.memory_stats()
    result = CALLS[name](x)
    target.device.synchronize()
    after = target.device.memory_stats()
    parts = result if isinstance(result, tuple) else [result]
    assert {part.dtype for part in parts} == {np.dtype("f4")}
    taken = after.in_use + after.cached - before.in_use - before.cached
    copies = 2 if target.has_our_kernels else 4 * 5  # CANN's operators work on float32 copies.
    assert taken - sum(part.nbytes for part in parts) < copies * x.nbytes


@once
@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "?", ml_dtypes.float8_e4m3fn])
def test_other_types_are_told_to_cast(target, name, dtype):
    x = np.ones((2, 3), dtype)
    for data in (x, aclnn_ops.to_device(x)):
        for options in ({}, {"dtype": "f4"}):
            with pytest.raises(TypeError, match=f"{name}: x has dtype {x.dtype}; cast it"):
                CALLS[name](data, **options)


@once
@pytest.mark.parametrize("name", CALLS)
def test_a_result_is_never_an_integer(target, name):
    with pytest.raises(TypeError, match=f"{name}: dtype is uint8.* must be float32"):
        CALLS[name](np.ones((2, 3), np.uint8), dtype=np.uint8)
