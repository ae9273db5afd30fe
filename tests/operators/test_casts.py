"""The kernels behind `astype` and `full`."""

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import _reference
from tests.operators.strategies import BFLOAT16, FLOATS, HALVES, MOVABLE, float_types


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


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_integers_convert(target, dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    # At and beside float32's ties, where rounding twice would show.
    ties = [(2**24 + odd << shift) + n for odd in (1, 3) for shift in range(40) for n in (-1, 0, 1)]
    edges = [n for n in (limits.min, limits.max, 0, *ties) if n <= limits.max]
    drawn = rng.integers(limits.min, limits.max, 20_000, dtype)
    x = np.append(np.array(edges, dtype), drawn >> rng.integers(0, limits.bits, 20_000, dtype))
    with np.errstate(over="ignore"):
        for other in FLOATS:
            check_cast(x, x.astype(np.float32).astype(other))
    if target.is_cpu:
        check_cast(x, x.astype(np.float64))
    check_cast(x[:3], x[:3].astype(np.float32))


def test_any_byte_but_zero_is_true(target):
    for dtype in float_types(target):
        check_cast(np.uint8([0, 1, 2, 255] * 9).view(bool), np.array([0, 1, 1, 1] * 9, dtype))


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
