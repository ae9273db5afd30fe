"""The self-test's checks of normalize, astype, full and the widening of an index."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from aclnn_ops._binding.dtypes import as_dtype
from aclnn_ops._calls import copies
from aclnn_ops._cli.selftest.checks import Check, comparison, float_types, values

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


def _cast(source: str, target: str) -> None:
    x = (values((100003,), "float32") - 3).astype(as_dtype(source))
    x[:3] = np.inf, np.nan, -0.0
    # Every one of these numbers is a float32, so going through that type rounds only once.
    expected = x.astype(np.float32).astype(as_dtype(target))
    result = aclnn_ops.to_device(x).astype(expected.dtype).numpy()
    _reference.check(result, _reference.Expected(expected, expected.dtype, any_nan=True))


def _fill(dtype: str, value: Any) -> None:
    expected = np.full(100003, value, as_dtype(dtype))
    result = aclnn_ops.full(expected.shape, value, expected.dtype).numpy()
    _reference.check(result, _reference.Expected(expected, expected.dtype))


def _widen(dtype: str) -> None:
    """Users reach this only through an indexed call, which belongs to another family."""
    limits = np.iinfo(dtype)
    index = np.random.default_rng(0).integers(limits.min, limits.max, 20011, np.dtype(dtype))
    with aclnn_ops.Stream() as stream:
        result = copies.widened_index(stream._place, aclnn_ops.to_device(index)).numpy()
    _reference.check(result, _reference.Expected(index.astype(np.int64), np.dtype(np.int64)))


def checks(device: aclnn_ops.Device) -> Iterator[Check]:
    floats = float_types(device)
    for dtype in floats:
        for shape, statistics, affine in _NORMALIZATIONS:
            x, label = values(shape, dtype), f"{dtype} {shape} by {statistics}"
            mean, weight = values(statistics, "float32"), values(affine, dtype)
            options = {"std": mean + 1, "eps": 1e-5, "weight": weight, "bias": weight[::-1]}
            yield comparison("normalize", label, x, mean, **options)
        x = values((100003,), dtype)
        yield comparison("normalize", f"{dtype} by numbers", x, 3, 0.5, dtype=np.float16)
        for target in floats:
            yield f"astype {dtype} to {target}", functools.partial(_cast, dtype, target)
    for dtype, value in {"int8": -3, "bfloat16": 1.5, "float32": 0.1, "int64": 2**40 + 5}.items():
        yield f"full {dtype}", functools.partial(_fill, dtype, value)
    for dtype in ("int8", "uint8", "int16", "uint16", "uint32"):
        yield f"an index of {dtype} is widened", functools.partial(_widen, dtype)
