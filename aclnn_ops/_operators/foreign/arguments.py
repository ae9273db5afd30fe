"""For each C type that `load_operator` knows, the check and conversion of a caller's value."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import as_supported_dtype, type_code
from aclnn_ops._binding.two_stage import Items, Scalar
from aclnn_ops._operators.arguments import as_flag
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.checks import as_integer

Converter = Callable[[Any, str], Any]  # It gets the value, and what to call it in an error.


def _to_tensor(value: Any, subject: str) -> DeviceArray:
    if not isinstance(value, DeviceArray):
        raise TypeError(
            f"{subject} must be a DeviceArray, not {type(value).__name__}; use to_device"
        )
    return value


def _to_integer(kind: str) -> Converter:
    limits = np.iinfo(kind)

    def convert(value: Any, subject: str) -> int:
        number = as_integer(value, subject)
        if not limits.min <= number <= limits.max:
            raise ValueError(f"{subject} is {number}, which overflows {kind}")
        return number

    return convert


class Float(float):
    """Equal only to a float with the same bits, as an option of a cached program must be."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Float) and self.hex() == other.hex()

    def __hash__(self) -> int:
        return hash(self.hex())


def _to_float(value: Any, subject: str) -> Float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{subject} must be a number, not {value!r}")
    return Float(value)


def _to_scalar(value: Any, subject: str) -> Scalar:
    if not isinstance(value, numbers.Number | np.generic):
        raise TypeError(f"{subject} must be a number, not {value!r}")
    number = np.asarray(value)
    return Scalar(number.tobytes(), as_supported_dtype(number.dtype, subject))


def _to_text(value: Any, subject: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{subject} must be a string, not {value!r}")
    return value.encode()


def _to_items(kind: str, convert_item: Converter, plural: str) -> Converter:
    def convert(value: Any, subject: str) -> Items:
        is_vector = isinstance(value, np.ndarray) and value.ndim == 1
        if not (is_vector or isinstance(value, list | tuple | range)):
            raise TypeError(f"{subject} must be a sequence of {plural}, not {value!r}")
        return Items(
            kind, tuple([convert_item(item, f"{subject}[{i}]") for i, item in enumerate(value)])
        )

    return convert


CONVERTERS: dict[str, Converter] = {
    "aclTensor*": _to_tensor,
    "aclScalar*": _to_scalar,
    "aclTensorList*": _to_items("TensorList", _to_tensor, "device arrays"),
    "aclScalarList*": _to_items("ScalarList", _to_scalar, "numbers"),
    "aclIntArray*": _to_items("IntArray", _to_integer("int64"), "integers"),
    "aclFloatArray*": _to_items("FloatArray", _to_float, "numbers"),
    "aclBoolArray*": _to_items("BoolArray", as_flag, "bools"),
    "char*": _to_text,
    "aclDataType": lambda value, subject: type_code(as_supported_dtype(value, subject)),
    "bool": as_flag,
    "float": _to_float,
    "double": _to_float,
    **{
        f"{u}int{bits}_t": _to_integer(f"{u}int{bits}")
        for u in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}
