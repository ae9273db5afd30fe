"""Rounds the numbers and lists that callers write to an array's dtype."""

import contextlib
import functools
import math
import numbers
import struct
from typing import Any

import numpy as np

from aclnn_ops._binding.core import NUMBER, TYPES, number_record
from aclnn_ops._binding.dtypes import DType, is_bfloat16, is_float8, is_supported, native
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.inputs import as_numpy

# For the types that `struct` rounds to as NumPy does, what packs a number's whole record.
_PACKERS = {
    np.dtype(letter): struct.Struct(f"<qq{letter}{16 - np.dtype(letter).itemsize}x").pack
    for letter in "efdbBhHiIqQ"
}


def _round_once(values: NumpyArray, dtype: DType) -> NumpyArray:
    # The cast goes through float32. Rounding that step to odd keeps it from rounding twice.
    near = values.astype(np.float32)
    bits = near.view(np.uint32) - (np.abs(near) > np.abs(values)).astype(np.uint32)
    odd = np.where(np.isnan(near), near.view(np.uint32), bits | (near != values))
    return odd.astype(np.uint32).view(np.float32).astype(dtype)


def _as_inexact(values: NumpyArray, dtype: DType, subject: str) -> NumpyArray:
    if (
        dtype in _PACKERS and values.dtype in _PACKERS
    ):  # One pass, unless there is an error to word.
        with contextlib.suppress(FloatingPointError), np.errstate(all="ignore", over="raise"):
            return values.astype(dtype)
    try:
        wide = values.astype(np.complex128 if dtype.kind == "c" else np.float64)
    except OverflowError:
        raise ValueError(f"{subject} holds an integer that overflows {dtype}") from None
    with np.errstate(all="ignore"):
        result = (
            _round_once(wide, dtype)
            if is_bfloat16(dtype) or is_float8(dtype)
            else wide.astype(dtype)
        )
        # Some float8 types have no infinity.
        overflows = (np.isfinite(wide) & ~np.isfinite(result)) | (
            np.isinf(wide) & ~np.isinf(result)
        )
    if overflows.any():
        raise ValueError(f"{subject} holds {wide[overflows][0]}, which overflows {dtype}")
    return result


def _as_integers(values: NumpyArray, dtype: DType, subject: str) -> NumpyArray:
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    suspects = values.ravel().tolist() if values.dtype.kind == "O" else [values.min(), values.max()]
    for item in suspects:
        if not isinstance(item, numbers.Integral | np.bool_) and not (
            math.isfinite(item) and item == int(item)
        ):
            raise ValueError(
                f"{subject} holds {item}, which is not a whole number as {dtype} needs"
            )
        if not low <= int(item) <= high:
            raise ValueError(f"{subject} holds {item}, which overflows {dtype}")
    return values.astype(dtype)


def round_numbers(value: Any, dtype: DType, subject: str) -> NumpyArray:
    """Round a number or nested lists to a dtype. Nothing may overflow or lose a fraction."""
    dtype = native(dtype)
    values = as_numpy(value, subject)
    if values.dtype == dtype or not (values.size and is_supported(dtype)):
        return values.astype(dtype) if not values.size else values
    if is_bfloat16(values.dtype) or is_float8(values.dtype):
        values = values.astype(np.float32)
    allowed = numbers.Complex if dtype.kind == "c" else numbers.Real
    if values.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf") and not (
        values.dtype.kind == "O" and all(isinstance(item, allowed) for item in values.flat)
    ):
        raise TypeError(f"{subject} holds {values.dtype} values, which {dtype} cannot take")
    if dtype.kind not in "biu":
        return _as_inexact(values.reshape(-1), dtype, subject).reshape(values.shape)
    if values.dtype.kind == "f":  # Large ints beside a float have been rounded already.
        values = np.array(value, dtype=object)
    return _as_integers(values, dtype, subject)


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Number | np.generic)


def as_number(value: Any, dtype: DType, subject: str) -> bytes:
    """Round one number, and return its record."""
    kind = type(value)
    if (kind is float or kind is int) and (pack := _PACKERS.get(dtype)):
        try:
            return pack(NUMBER, TYPES[dtype][1], value)
        except (struct.error, OverflowError):
            pass  # It is a whole float, or else the slow way words the error.
    if kind is int or kind is bool:
        return _round_known(value, dtype, subject)
    if kind is float:  # The two zeros are equal, and NaN is not equal to itself.
        return _round_known(value if value and value == value else repr(value), dtype, subject)
    if isinstance(value, np.generic):  # Its bytes, for the same reasons.
        return _round_known((value.tobytes(), value.dtype), dtype, subject)
    if not is_number(value) and not (type(value) is np.ndarray and value.ndim == 0):
        raise TypeError(f"{subject} must be a number, not {type(value).__name__}")
    return _round_one(value, dtype, subject)


@functools.lru_cache(256, typed=True)
def _round_known(value: Any, dtype: DType, subject: str) -> bytes:
    if type(value) is tuple:
        value = np.ndarray((), value[1], value[0])
    return _round_one(float(value) if type(value) is str else value, dtype, subject)


def _round_one(value: Any, dtype: DType, subject: str) -> bytes:
    dtype = native(dtype)
    rounded = round_numbers(value[()] if type(value) is np.ndarray else value, dtype, subject)
    return number_record(rounded.tobytes()[:16], dtype)
