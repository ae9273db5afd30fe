"""The kernels behind `astype` and `full`."""

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import _reference
from tests.operators.strategies import BFLOAT16, FLOATS, HALVES, MOVABLE


def check_cast(x, expected):
    result = aclnn_ops.to_device(x).astype(expected.dtype).numpy()
    _reference.check(result, _reference.Expected(expected, expected.dtype, any_nan=True))


def every(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def around_ties(dtype, wide):
    """Return the numbers at and beside each midpoint of a half type, and what they round to."""
    infinity = np.array(np.inf, dtype).view(np.uint16)
    lower = np.arange(infinity, dtype=np.uint16)
    values = lower.view(dtype).astype(np.float64)
    steps = np.diff(values)
    ties = (values + np.append(steps, steps[-1]) / 2).astype(wide)
    x = np.concatenate([np.nextafter(ties, wide(0)), ties, np.nextafter(ties, wide(np.inf))])
    rounded = np.concatenate([lower, lower + lower % 2, lower + 1]).view(dtype)
    return np.concatenate([x, -x]), np.concatenate([rounded, -rounded])


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_every_half_converts(target, dtype):
    with np.errstate(all="ignore"):
        for other in {*FLOATS, *[np.dtype("f8")] * target.is_cpu} - {dtype}:
            check_cast(every(dtype), every(dtype).astype(np.float32).astype(other))


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_rounding_is_to_nearest_even_and_happens_once(target, dtype):
    check_cast(*around_ties(dtype, np.float32))
    if target.is_cpu:
        x, expected = around_ties(dtype, np.float64)
        check_cast(x, expected)
        result = aclnn_ops.normalize(x, 0, 1, dtype=dtype)
        _reference.check(result, _reference.Expected(expected, dtype))


@pytest.mark.parametrize("count", [1, 15, 100])
def test_a_signalling_nan_stays_a_nan(target, count):
    x = np.full(count, 0x7F800001, np.uint32).view(np.float32)
    check_cast(x, np.full(count, np.nan, BFLOAT16))


@pytest.mark.parametrize("size", [1, 2, 4, 8])
def test_a_fill_of_each_element_size(target, size):
    dtype = next(dtype for dtype in MOVABLE if dtype.kind == "i" and dtype.itemsize == size)
    value = int.from_bytes(bytes(range(1, size + 1)), "little")
    for count in (1, 9, 70_001):
        assert (aclnn_ops.full(count, value, dtype).numpy() == value).all()
