"""What the parts of the self-test are made of."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from aclnn_ops._binding.chips import INF_AND_NAN
from aclnn_ops._binding.dtypes import as_dtype, is_float

# A label, and a function that raises if the check fails.
Check = tuple[str, Callable[[], object]]

SMALL_INTEGERS = ("int8", "uint8", "int16", "uint16")


def float_types(device: aclnn_ops.Device) -> list[str]:
    return ["float32", "float16", "bfloat16", *["float64"] * (device == "cpu")]


def has_our_kernels(device: aclnn_ops.Device, family: str) -> bool:
    return family in device._open().families


@functools.lru_cache(32)
def _draw(shape: tuple[int, ...]) -> Any:
    return np.abs(np.random.default_rng(shape).normal(3, 2, shape))


def values(shape: tuple[int, ...], dtype: str) -> Any:
    """Return small positive numbers, the same ones every time."""
    return _draw(shape).astype(as_dtype(dtype))


def integers(shape: tuple[int, ...], dtype: str) -> Any:
    """Return integers from the whole range of their type, the same ones every time."""
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, limits.dtype, True)


def refuse_lacking_values(*operands: Any) -> None:
    """An operator does not look for inf and NaN on a chip that lacks them, so a check has to."""
    if INF_AND_NAN in aclnn_ops.current_device()._open().lacks:
        for operand in operands:
            is_real = isinstance(operand, np.ndarray) and is_float(operand.dtype)
            if is_real and not np.isfinite(operand).all():
                raise NotImplementedError(INF_AND_NAN)


def expect_exactly(result: Any, expected: Any) -> None:
    _reference.check(result, _reference.Expected(expected, expected.dtype, any_nan=True))


def _compare(operator: str, *arguments: Any, **options: Any) -> None:
    expected = getattr(_reference, operator)(*arguments, **options)
    parts = [expected] if isinstance(expected, _reference.Expected) else expected
    refuse_lacking_values(*arguments, *options.values(), *(part.value for part in parts))
    _reference.check(getattr(aclnn_ops, operator)(*arguments, **options), expected)


def comparison(operator: str, label: str, /, *arguments: Any, **options: Any) -> Check:
    """Return the check of one call against the reference of the same name."""
    return f"{operator} {label}", functools.partial(_compare, operator, *arguments, **options)


def expect_bad_index(read: Callable[[], object], value: int, position: tuple[int, ...]) -> None:
    try:
        read()
    except aclnn_ops.BadIndexError as error:
        if (error.value, error.position) != (value, position):
            raise
    else:
        raise AssertionError(f"the bad value {value} at position {position} was not reported")
