"""What the parts of the self-test are made of."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from aclnn_ops._binding.discovery import kernels_prefix
from aclnn_ops._binding.dtypes import as_dtype
from aclnn_ops._cli.prefix import enabled_families

# A label, and a function that raises if the check fails; NotImplementedError skips it.
Check = tuple[str, Callable[[], object]]


def float_types(device: aclnn_ops.Device) -> list[str]:
    return ["float32", "float16", "bfloat16", *["float64"] * (device == "cpu")]


def has_our_kernels(device: aclnn_ops.Device, family: str) -> bool:
    is_enabled = not device.name.startswith("npu") or family in enabled_families(kernels_prefix())
    return is_enabled and device._open().provider.is_ours


def values(shape: tuple[int, ...], dtype: str) -> Any:
    """Return small positive numbers, the same ones every time."""
    return np.abs(np.random.default_rng(shape).normal(3, 2, shape)).astype(as_dtype(dtype))


def _compare(operator: str, *arguments: Any, **options: Any) -> None:
    result = getattr(aclnn_ops, operator)(*arguments, **options)
    _reference.check(result, getattr(_reference, operator)(*arguments, **options))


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
