"""Checks of the plain arguments that several public functions share."""

import math
import operator
from typing import Any

import numpy as np

from aclnn_ops._binding.layout import Shape


def as_integer(value: Any, subject: str) -> int:
    if type(value) is int:
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__") or np.ndim(value) > 0:
        raise TypeError(f"{subject} must be an integer, not {value!r}")
    return int(operator.index(value))


def as_address(value: Any, subject: str) -> int:
    address = as_integer(value, subject)
    if not 0 <= address < 1 << 64:
        raise ValueError(f"{subject} is {address}, which is not an address")
    return address


def as_shape(shape: Any, subject: str) -> Shape:
    sizes = shape if type(shape) is tuple or np.ndim(shape) else (shape,)
    result = tuple([as_integer(size, f"{subject}: each size") for size in sizes])
    if min(result, default=0) < 0:
        raise ValueError(f"{subject}: shape {result} has a negative size")
    if math.prod([size or 1 for size in result]) >= 1 << 56:
        raise ValueError(f"{subject}: shape {result} is too large")
    return result


class AxisError(np.exceptions.AxisError):
    """NumPy's own loses its fields in the pickling that Dask installs for all exceptions."""

    def __reduce__(self) -> tuple[Any, ...]:
        return AxisError, self.args


def wrap_dim(dim: int, rank: int, subject: str) -> int:
    if not -rank <= dim < rank:
        raise AxisError(dim, rank, subject)
    return dim % rank
