"""Turns what callers write into plain values: arrays, ints, tuples of ints, bools and floats."""

import math
import numbers
import sys
from typing import Any

import numpy as np

from aclnn_ops._binding.layout import MAX_RANK, Layout, Shape
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.checks import as_integer
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.inputs import as_numpy

Array = NumpyArray | DeviceArray

_MAX_CORRECTION = 2**63 - 1


class Default(int):
    """A default that can be told from the same value given, so that an alias can conflict."""


DEFAULT_CORRECTION = Default(1)


def is_dask(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def as_array(value: Any, subject: str) -> Array:
    if isinstance(value, DeviceArray):
        return value
    if is_dask(value):
        raise TypeError(
            f"{subject} is a Dask array, which only std_mean_correction and batch_norm_stats take; "
            "use map_blocks, or compute it first"
        )
    return as_numpy(value, subject)


def pick(name: str, value: Any, is_given: bool, **aliases: Any) -> Any:
    """Return an argument that has several names; None means that an alias was left out."""
    given = [alias for alias, other in aliases.items() if other is not None]
    if len(given) + is_given > 1:
        raise TypeError(f"{name} was given twice, the second time as {given[-1]}")
    return aliases[given[0]] if given else value


def as_dims(dim: Any, subject: str) -> Shape | None:
    if dim is None:
        return None
    if isinstance(dim, tuple | list | range) or getattr(dim, "ndim", 0) == 1:
        return tuple([d if type(d) is int else as_integer(d, f"{subject}: each dim") for d in dim])
    return (as_integer(dim, f"{subject}: dim"),)


def as_flag(value: Any, subject: str) -> bool:
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise TypeError(f"{subject} must be True or False, not {value!r}")
    return bool(value)


def as_eps(value: Any, subject: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{subject}: eps must be a number, not {value!r}")
    if value < 0 or not value < (2**1023 if isinstance(value, int) else math.inf):
        raise ValueError(f"{subject}: eps is {value}; it must be finite, and 0 or more")
    return float(value)


def as_correction(correction: Any, ddof: Any, name: str) -> int:
    """Return the argument that has these two names."""
    if ddof is None:
        if correction is DEFAULT_CORRECTION:
            return 1
        if type(correction) is int and 0 <= correction <= _MAX_CORRECTION:
            return correction
    subject = f"{name}: correction"
    if ddof is not None:
        correction = pick(subject, correction, correction is not DEFAULT_CORRECTION, ddof=ddof)
    count = as_integer(correction, subject)
    if count < 0:
        raise ValueError(f"{subject} is {count}; it must be 0 or more")
    return min(count, _MAX_CORRECTION)


def check_rank(array: Layout, subject: str, lowest: int = 1) -> None:
    if not lowest <= len(array.shape) <= MAX_RANK:
        raise ValueError(
            f"{subject} has shape {array.shape}; reshape it to a rank of {lowest} to {MAX_RANK}"
        )


def as_pair_of_outs(out: Any, name: str) -> tuple[Any, ...]:
    if not (isinstance(out, tuple | list) and len(out) == 2):
        raise TypeError(f"{name}: out must be a pair of arrays, one for each result")
    return tuple(out)
