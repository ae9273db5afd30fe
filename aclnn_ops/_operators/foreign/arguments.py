"""For each C type that `load_operator` knows, the check and conversion of a caller's value."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from aclnn_ops._binding import core, operators
from aclnn_ops._binding.dtypes import (
    FLOAT8_CODES,
    TYPE_CODES,
    as_supported_dtype,
    is_float8,
    name_of,
)
from aclnn_ops._operators.arguments import as_flag
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.checks import as_integer
from aclnn_ops._runtime.launch import Arrays

Converter = Callable[[Any, str], Any]  # It gets the value, and what to call it in an error.


def _to_type_code(value: Any, subject: str) -> int:
    name = name_of(as_supported_dtype(value, subject))
    if (code := TYPE_CODES.get(name, FLOAT8_CODES.get(name))) is None:
        known = ", ".join(FLOAT8_CODES)
        raise TypeError(f"{subject} is {name}, for which CANN has no type; it has {known}")
    return code


def _to_tensor(value: Any, subject: str) -> DeviceArray:
    if not isinstance(value, DeviceArray):
        raise TypeError(
            f"{subject} must be a DeviceArray, not {type(value).__name__}; use to_device"
        )
    if is_float8(value._dtype):
        _to_type_code(value._dtype, subject)
    return value


def _to_integer(kind: str) -> Converter:
    limits = np.iinfo(kind)

    def convert(value: Any, subject: str) -> int:
        number = as_integer(value, subject)
        if not limits.min <= number <= limits.max:
            raise ValueError(f"{subject} is {number}, which overflows {kind}")
        return number

    return convert


def _to_double(value: Any, subject: str) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{subject} must be a number, not {value!r}")
    return float(value)


def _to_float(value: Any, subject: str) -> float:
    with np.errstate(over="ignore"):  # As in C, it becomes infinite.
        return float(np.float32(_to_double(value, subject)))


def _to_scalar(value: Any, subject: str) -> bytes:
    if not isinstance(value, numbers.Number | np.generic):
        raise TypeError(f"{subject} must be a number, not {value!r}")
    number = np.asarray(value)
    number = number.astype(np.float32) if is_float8(number.dtype) else number  # That is exact.
    return core.number_record(number.tobytes(), as_supported_dtype(number.dtype, subject))


def _to_text(value: Any, subject: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{subject} must be a string, not {value!r}")
    return core.list_record(core.TEXT, len(value.encode()), value.encode())


def _to_items(convert_item: Converter, plural: str, join: Callable[[list[Any]], Any]) -> Converter:
    def convert(value: Any, subject: str) -> Any:
        is_vector = isinstance(value, np.ndarray) and value.ndim == 1
        if not (is_vector or isinstance(value, list | tuple | range)):
            raise TypeError(f"{subject} must be a sequence of {plural}, not {value!r}")
        return join([convert_item(item, f"{subject}[{i}]") for i, item in enumerate(value)])

    return convert


def _join_scalars(records: list[bytes]) -> bytes:
    return core.list_record(core.NUMBERS, len(records), b"".join(records))


def _join_as(kind: int, dtype: str) -> Callable[[list[Any]], bytes]:
    def join(items: list[Any]) -> bytes:
        array = np.array(items, dtype)
        return core.list_record(kind, array.nbytes, array.tobytes())

    return join


# For each type, its converter and the role of its parameter. A tensor's depends on its use.
PARAMETERS: dict[str, tuple[Converter, operators.Role]] = {
    "": (lambda value, subject: value, operators.VALUE),  # A fallback's, which takes anything.
    "aclTensor*": (_to_tensor, operators.IN),
    "aclScalar*": (_to_scalar, operators.VALUE),
    "aclTensorList*": (_to_items(_to_tensor, "device arrays", Arrays), operators.IN),
    "aclScalarList*": (_to_items(_to_scalar, "numbers", _join_scalars), operators.VALUE),
    "aclIntArray*": (
        _to_items(_to_integer("int64"), "integers", _join_as(core.INTEGERS, "int64")),
        operators.VALUE,
    ),
    "aclFloatArray*": (
        _to_items(_to_float, "numbers", _join_as(core.FLOATS, "float32")),
        operators.VALUE,
    ),
    "aclBoolArray*": (_to_items(as_flag, "bools", _join_as(core.BOOLS, "bool")), operators.VALUE),
    "char*": (_to_text, operators.VALUE),
    "aclDataType": (_to_type_code, operators.INTEGER),
    "bool": (as_flag, operators.INTEGER),
    "float": (_to_float, operators.FLOAT),
    "double": (_to_double, operators.DOUBLE),
    **{
        f"{u}int{bits}_t": (_to_integer(f"{u}int{bits}"), role)
        for u, role in (("", operators.INTEGER), ("u", operators.UNSIGNED))
        for bits in (8, 16, 32, 64)
    },
}
