"""What `normalize` and `standardize` share: their types, and parameters such as a weight."""

import numbers
from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import FLOAT32, FLOAT64, DType, is_float, is_half
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._calls.function import Needs
from aclnn_ops._operators.arguments import as_array
from aclnn_ops._operators.numbers import as_number, is_number, round_numbers
from aclnn_ops._operators.reductions import check_numbers
from aclnn_ops._runtime.array import DeviceArray

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def real_type(x: Any) -> DType:
    """Return the type of the arithmetic on `x`."""
    return FLOAT64 if x.dtype.itemsize == 8 else FLOAT32


def as_parameter(value: Any, real: DType, subject: str) -> Any:
    """Return None, an array, or a float. Lists are rounded to the type of the arithmetic."""
    if value is None or type(value) is DeviceArray or type(value) is float:
        return value
    if type(value) is int and abs(value) <= 2**53:
        return float(value)
    if isinstance(value, list | tuple):
        return round_numbers(value, real, subject)
    if not is_number(value):
        value = as_array(value, subject)
        if value.ndim or type(value) is DeviceArray:
            return value
        value = value[()]
    if not (isinstance(value, numbers.Real) or is_float(np.asarray(value).dtype)):
        raise TypeError(f"{subject} must be a real number or an array, not {value!r}")
    return float(round_numbers(value, FLOAT64, subject))


def as_operand(value: Any, real: DType, subject: str) -> Any:
    """Return a parameter as a call takes it: None, an array, or the record of a number."""
    value = as_parameter(value, real, subject)
    if type(value) is not float:
        return value
    try:
        return as_number(value, real, subject)
    except ValueError:
        raise ValueError(f"{subject} is {value}, which overflows float32") from None


def check_types(name: str, x: Layout, eps: float, dtype: DType) -> Needs:
    check_numbers(name, x)
    if not (dtype in (real_type(x), FLOAT32) or is_half(dtype)):
        own = "x's, " if is_float(x.dtype) else ""
        raise TypeError(f"{name}: dtype is {dtype}; it must be {own}float32, float16 or bfloat16")
    if eps > _LARGEST_FLOAT32 and x.dtype != FLOAT64:
        raise ValueError(f"{name}: eps is {eps}, which overflows float32")
    return Needs(float64=x.dtype == FLOAT64)


def check_parameter(array: Layout, x: Layout, axes: Shape, subject: str, or_else: str) -> None:
    """A parameter may have just these axes of x, or none. `or_else` says so in words."""
    if array.dtype not in (x.dtype, FLOAT32):
        raise TypeError(f"{subject} has dtype {array.dtype}; cast it to x's dtype or to float32")
    shape, rank = array.shape, len(x.shape)
    if len(shape) in (0, len(axes)):
        sizes = dict(zip(axes, shape, strict=False))
        shape = tuple([sizes.get(axis, 1) for axis in range(rank)])
    if len(shape) != rank or any(m not in (1, n) for m, n in zip(shape, x.shape, strict=True)):
        raise ValueError(
            f"{subject} has shape {array.shape}; it must have the rank of x {x.shape}, with each "
            f"size 1 or x's own, or {or_else}"
        )
