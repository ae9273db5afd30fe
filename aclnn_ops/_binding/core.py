"""The core library of src/core/, and the records in which it takes arrays and numbers."""

import functools
import struct
from typing import Any

import numpy as np

from aclnn_ops._binding.declarations import bundle, constants, get_ffi, open_library
from aclnn_ops._binding.dtypes import (
    FLOAT8_CODES,
    TYPE_CODES,
    DType,
    is_float8,
    is_supported,
    name_of,
    native,
    type_code,
)
from aclnn_ops._errors import DeviceUnavailableError

AGAIN, UNFIT, VISIT_BITS = constants("ACLNN_CORE_", "AGAIN UNFIT VISIT_BITS")
DENSE, STRIDED, NUMBER, TEXT = constants("ACLNN_CORE_", "DENSE STRIDED NUMBER TEXT")
NUMBERS, INTEGERS, FLOATS, BOOLS = constants("ACLNN_CORE_", "NUMBERS INTEGERS FLOATS BOOLS")
READ, PEEK, EXPORT = constants("ACLNN_CORE_", "READ PEEK EXPORT")
APART, SAME = constants("ACLNN_CORE_", "APART SAME")
(REPORT_SLOTS,) = constants("ACLNN_OPS_INDEX_", "REPORT_SLOTS")

_NUMBER_HEAD = struct.Struct("<qq")


class Recorded:
    """The base of `DeviceArray`, which puts two of its fields where the core looks for them."""

    __slots__ = ("_owner", "_record")
    _owner: object  # Keeps borrowed memory alive.
    _record: bytes  # The buffer and the layout, as the core takes them.


@functools.cache
def get_core() -> Any:
    try:
        core = open_library(bundle() / "libaclnn_ops_core.so")
    except OSError as error:
        raise DeviceUnavailableError(f"{error}: run `pip install .` or `make build`") from None
    (device_array,) = Recorded.__subclasses__()
    objects = list(map(id, (None, np.ndarray, device_array, bytes, tuple)))
    starts = [object.__basicsize__, bytes.__basicsize__ - 1, tuple.__basicsize__]
    core.aclnnCoreSetObjects(get_ffi().new("aclnnCoreObjects*", objects + starts))
    for letter in "?bBhHiIlLqQefdFD":
        core.aclnnCoreSetNumpyType(np.dtype(letter).num, _type_of(np.dtype(letter)))
    _check_layouts(core, object.__new__(device_array))
    return core


def _check_layouts(core: Any, recorded: Recorded) -> None:
    """The core reads Python's and NumPy's structures itself, so see that they are as it expects."""
    array, fields = np.zeros((5, 6), np.int16)[1:, ::2], get_ffi().new("int64_t[1024]")
    recorded._owner, recorded._record = None, struct.pack("8q", DENSE, 1, 0, 0, 64, 7, 1, 9)
    expected = [_type_of(array.dtype), True, array.ctypes.data, 2, 4, 3, 6, 2, 7, True, 64, 1, 9, 1]
    probes = array, recorded
    if core.aclnnCoreProbe(id(probes), fields) or list(fields[0 : len(expected)]) != expected:
        raise DeviceUnavailableError(f"this Python, or NumPy {np.__version__}, has unknown objects")


def _type_of(dtype: DType) -> int:
    own = FLOAT8_CODES.get(name_of(dtype), dtype.num) if is_float8(dtype) else 0
    return type_code(dtype) | dtype.itemsize << 8 | own << 16


class _Types(dict[DType, tuple[DType, int, int]]):
    """For each dtype: the same in native order and without metadata, the core's type, the size."""

    def __missing__(self, dtype: DType) -> tuple[DType, int, int]:
        if not is_supported(dtype):
            return native(dtype), 0, dtype.itemsize  # The core refuses it.
        plain = np.dtype(name_of(dtype))
        get_core().aclnnCoreSetNumpyType(plain.num, _type_of(plain))
        return self.setdefault(dtype, (plain, _type_of(plain), plain.itemsize))


TYPES = _Types()


def dtype_of(core_type: int) -> DType:
    known = {code: dtype for dtype, code, _ in TYPES.copy().values()}
    names = {code: name for name, code in TYPE_CODES.items()}
    return known[core_type] if core_type in known else np.dtype(names[core_type & 0xFF])


def number_record(bits: bytes, dtype: DType) -> bytes:
    return _NUMBER_HEAD.pack(NUMBER, TYPES[dtype][1]) + bits.ljust(16, b"\0")


def number_of(value: float, dtype: DType) -> bytes:
    return number_record(np.array(value, dtype).tobytes(), dtype)


def bits_of(number: bytes) -> bytes:
    return number[_NUMBER_HEAD.size :]


def list_record(kind: int, count: int, contents: bytes) -> bytes:
    return struct.pack("<qq", kind, count) + contents + bytes(-len(contents) % 8)


def list_functions(*libraries: Any) -> list[Any]:
    """Return the table that opens a device, each function from the first library that has it."""
    ffi, table = get_ffi(), []
    for name in ffi.string(get_core().aclnnCoreListFunctions()).decode().split(","):
        found = [getattr(library, name) for library in libraries if hasattr(library, name)]
        if not found and not name.startswith(("aclmdl", "aclnn")):
            raise DeviceUnavailableError(f"the runtime has no {name}: use CANN 8.1 or later")
        table.append(ffi.cast("void*", found[0] if found else 0))
    return table
