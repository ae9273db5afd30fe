"""The self-test's checks of normalize, astype, full and the widening of an index."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

import aclnn_ops
from aclnn_ops._binding.dtypes import as_dtype
from aclnn_ops._calls import copies
from aclnn_ops._cli.selftest.checks import (
    SMALL_INTEGERS,
    Check,
    comparison,
    expect_exactly,
    float_types,
    integers,
    refuse_lacking_values,
    values,
)

# The shapes of x, of its statistics, and of its weight and bias. They reach each kind of table.
_NORMALIZATIONS = [
    ((130, 768), (130, 1), (1, 768)),
    ((2001, 49), (2001, 1), (1, 49)),
    ((20011, 3), (1, 3), (20011, 1)),
    ((16, 67, 7, 7), (1, 67, 1, 1), (1, 67, 1, 1)),
    ((3, 40009), (3, 40009), (1, 40009)),
    ((5, 6, 7, 9, 8), (5, 1, 7, 1, 8), (1, 6, 1, 9, 1)),
    ((40, 4, 8, 64), (40, 4, 1, 1), (1, 4, 8, 1)),
    ((300, 256), (1, 256), (300, 1)),
    ((40, 70, 13), (1, 70, 1), (40, 1, 1)),
    ((4001, 13), (4001, 1), (1, 13)),
    ((400, 3, 5, 13), (400, 1, 5, 1), (400, 3, 5, 1)),
]


def _cast(x: Any, target: str) -> None:
    refuse_lacking_values(x)
    # Only wide integers are not exact in float32, and their target is that type.
    expected = x.astype(np.float32).astype(as_dtype(target))
    expect_exactly(aclnn_ops.to_device(x).astype(expected.dtype).numpy(), expected)


def _fill(dtype: str, value: Any) -> None:
    expected = np.full(100003, value, as_dtype(dtype))
    expect_exactly(aclnn_ops.full(expected.shape, value, expected.dtype).numpy(), expected)


def _widen(dtype: str) -> None:
    """Users reach this only through an indexed call, which belongs to another family."""
    index = integers((20011,), dtype)
    with aclnn_ops.Stream() as stream:
        result = copies.widened_index(stream._place, aclnn_ops.to_device(index)).numpy()
    expect_exactly(result.astype(np.int64), index.astype(np.int64))


def _normalize_checks(floats: list[str]) -> Iterator[Check]:
    for dtype in floats:
        for shape, statistics, affine in _NORMALIZATIONS:
            x, label = values(shape, dtype), f"{dtype} {shape} by {statistics}"
            mean, weight = values(statistics, "float32"), values(affine, dtype)
            options = {"std": mean + 1, "eps": 1e-5, "weight": weight, "bias": weight[::-1]}
            yield comparison("normalize", label, x, mean, **options)
        x = values((100003,), dtype)
        yield comparison("normalize", f"{dtype} by numbers", x, 3, 0.5, dtype=np.float16)
    for dtype in SMALL_INTEGERS:
        frame, mean = integers((30, 50, 3), dtype), np.array([124, 116, 104], "f4")
        options = {"std": mean / 2, "dim": 2, "dtype": "float16"}
        yield comparison("normalize", f"{dtype} pixels", frame, mean, **options)


def _cast_checks(floats: list[str]) -> Iterator[Check]:
    samples = {
        "": values((100003,), "float32") - 3,
        ", inf and NaN": np.array([np.inf, -np.inf, np.nan, -0.0]),
    }
    for source, target, remark in itertools.product(floats, floats, samples):
        x = samples[remark].astype(as_dtype(source))
        yield f"astype {source} to {target}{remark}", functools.partial(_cast, x, target)
    whole = [integers((1001,), f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
    for x in (*whole, whole[0] > 0):
        yield f"astype {x.dtype} to float32", functools.partial(_cast, x, "float32")


def checks(device: aclnn_ops.Device) -> Iterator[Check]:
    yield from _normalize_checks(float_types(device))
    yield from _cast_checks(float_types(device))
    for dtype, value in {"int8": -3, "bfloat16": 1.5, "float32": 0.1, "int64": 2**40 + 5}.items():
        yield f"full {dtype}", functools.partial(_fill, dtype, value)
    for dtype in (*SMALL_INTEGERS, "uint32"):
        yield f"an index of {dtype} is widened", functools.partial(_widen, dtype)
