"""The element types that a descriptor can have.

They go by name, so that ml_dtypes is imported only by those who use bfloat16: its import takes
longer than NumPy's.
"""

import functools
import importlib
from typing import Any

import numpy as np

from aclnn_ops._binding.declarations import constants

DType = np.dtype[Any]

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
UINT8: DType = np.dtype(np.uint8)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)

# By size, a type that every gather and scatter can move. CANN would run int16 on its AI CPU.
CARRIERS: dict[int, DType] = {1: np.dtype(np.int8), 2: np.dtype(np.float16), 4: INT32, 8: INT64}

_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 complex64 complex128"
TYPE_CODES = dict(  # aclDataType's values.
    zip(
        f"{_NAMES} float32 float64 bfloat16".split(),
        constants("ACL_", f"{_NAMES.upper()} FLOAT DOUBLE BF16"),
        strict=True,
    )
)
# CANN has codes for these float8 types alone.
FLOAT8_CODES = dict(
    zip(
        ("float8_e5m2", "float8_e4m3fn", "float8_e8m0fnu"),
        constants("ACL_FLOAT8_", "E5M2 E4M3FN E8M0"),
        strict=True,
    )
)


@functools.lru_cache(64)
def name_of(dtype: DType) -> str:
    """Return `dtype.name`, which NumPy works out anew, in Python, every time."""
    return dtype.name


@functools.lru_cache(64)
def type_code(dtype: DType) -> int:
    """Return the aclDataType. An Atlas A2 has no float8, which is only moved, so that is uint8."""
    return TYPE_CODES["uint8" if is_float8(dtype) else name_of(dtype)]


def is_supported(dtype: DType) -> bool:
    return name_of(dtype) in TYPE_CODES or is_float8(dtype)


def is_float8(dtype: DType) -> bool:
    return name_of(dtype).startswith("float8_")


def is_bfloat16(dtype: DType) -> bool:
    return name_of(dtype) == "bfloat16"


def is_half(dtype: DType) -> bool:
    return name_of(dtype) in ("float16", "bfloat16")


def is_float(dtype: DType) -> bool:
    return name_of(dtype) in ("float32", "float16", "bfloat16", "float64")


def native(dtype: DType) -> DType:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def as_dtype(value: Any, subject: str = "dtype") -> DType:
    if isinstance(value, str) and value.startswith(("bfloat16", "float8_")):
        importlib.import_module("ml_dtypes")  # It teaches NumPy the name.
    try:
        dtype: DType = np.dtype(value)
    except (TypeError, ValueError):
        raise TypeError(f"{subject}: {value!r} is not a dtype") from None
    return dtype


def as_supported_dtype(value: Any, subject: str) -> DType:
    """Return a dtype in native byte order, if a device can hold it."""
    dtype = native(as_dtype(value, subject))
    if not is_supported(dtype):
        raise TypeError(f"{subject} has dtype {dtype}; cast it to a numeric or bool dtype")
    return dtype
