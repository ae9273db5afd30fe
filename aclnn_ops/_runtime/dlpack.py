"""DLPack capsules, in and out.

No deleter is written in Python, since one may be called at any time, even after the interpreter
has gone. NumPy makes the capsules that we export, and we correct their device and dtype.
"""

import ctypes
import functools
from typing import Any, NamedTuple

import numpy as np

from aclnn_ops._binding.declarations import get_ffi
from aclnn_ops._binding.dtypes import TYPE_CODES, as_dtype, name_of
from aclnn_ops._binding.layout import Layout
from aclnn_ops._runtime import host
from aclnn_ops._runtime.open_device import hidden

HOST = (1, 0)  # kDLCPU
HOST_CODES = (1, 3)  # And CUDA's pinned memory.
NPU = 12  # kDLExtDev, which torch_npu uses.
NPU_CODES = (NPU, 21)  # And kDLAscend.

_READ_ONLY, _IS_COPIED = 1, 2
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}  # And 6, bool.
_FLOAT8S = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
# The types that NumPy lacks, by their codes.
_ML_TYPES = {"bfloat16": 4} | {f"float8_{name}": 7 + i for i, name in enumerate(_FLOAT8S)}
# A capsule keeps a pointer to its name, so these must outlive it.
_USED_NAMES = {b"dltensor": b"used_dltensor", b"dltensor_versioned": b"used_dltensor_versioned"}


@functools.cache
def _capsule_function(name: str, result: Any, *parameters: Any) -> Any:
    # A prototype of our own, because ctypes.pythonapi's are shared with other packages.
    return ctypes.PYFUNCTYPE(result, ctypes.py_object, *parameters)((name, ctypes.pythonapi))


def _open(capsule: Any) -> tuple[bytes, Any]:
    name = _capsule_function("PyCapsule_GetName", ctypes.c_char_p)(capsule)
    if name not in _USED_NAMES:
        raise BufferError(f"from_dlpack: the capsule is named {name!r}; it may be used only once")
    address = _capsule_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.c_char_p)(
        capsule, name
    )
    return name, get_ffi().cast(name.decode() + "*", address)


def is_same_device(a: tuple[int, int], b: tuple[int, int]) -> bool:
    return a == b or (a[0] in NPU_CODES and b[0] in NPU_CODES and a[1] == b[1])


def export(
    address: int,
    layout: Layout,
    owner: object,
    device: tuple[int, int],
    max_version: tuple[int, int] | None,
    *,
    writable: bool = True,
    is_copy: bool = False,
) -> Any:
    """Return a capsule that keeps `owner` alive. The memory is never touched."""
    code = _ML_TYPES.get(name_of(layout.dtype))
    bits = (
        Layout(layout.shape, np.dtype(f"u{layout.dtype.itemsize}"), layout.own_strides)
        if code
        else layout
    )
    array = host.view(address, bits, owner, writable=writable)
    if max_version is not None and np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        capsule = array.__dlpack__(max_version=max_version)
    else:
        capsule = array.__dlpack__()
    name, managed = _open(capsule)
    managed.view.device_type, managed.view.device_id = device
    if code:
        managed.view.type_code = code
    if is_copy and name == b"dltensor_versioned":
        managed.flags |= _IS_COPIED
    return capsule


class Imported(NamedTuple):
    address: int
    layout: Layout
    device: tuple[int, int]
    writable: bool
    owner: object  # Dropping it tells the producer that we are done.


def consume(producer: Any) -> Imported:
    """Take over the tensor of an object with `__dlpack__`, or of a bare capsule."""
    if hasattr(producer, "__dlpack__"):
        try:
            capsule = producer.__dlpack__(max_version=(1, 0))
        except TypeError:  # It predates DLPack 1.0.
            capsule = producer.__dlpack__()
    else:
        capsule = producer
    if type(capsule).__name__ != "PyCapsule":
        raise TypeError(f"from_dlpack: {type(producer).__name__} has no __dlpack__; use to_device")
    name, managed = _open(capsule)
    is_versioned = name == b"dltensor_versioned"
    if is_versioned and managed.major != 1:
        raise BufferError(f"from_dlpack: DLPack {managed.major}.x is not supported")

    view = managed.view
    kind = view.type_code, view.bits, view.lanes
    type_name = "bool" if kind == (6, 8, 1) else f"{_KINDS.get(view.type_code)}{view.bits}"
    if view.bits == 8 and 0 <= view.type_code - 7 < len(_FLOAT8S):
        type_name = f"float8_{_FLOAT8S[view.type_code - 7]}"
    if (type_name not in TYPE_CODES and type_name not in _ML_TYPES) or view.lanes != 1:
        raise TypeError(f"from_dlpack: unsupported DLPack type (code, bits, lanes) {kind}")
    dtype = as_dtype(type_name)
    shape = tuple(view.shape[axis] for axis in range(view.rank))
    strides = tuple(view.strides[0 : view.rank]) if view.strides else None
    address, layout = view.data + view.byte_offset, Layout(shape, dtype, strides)
    writable = not (is_versioned and managed.flags & _READ_ONLY)
    # A capsule that nobody has taken over calls the deleter itself, so one of our own asking stays
    # as it is, and no interrupt can lose it. The caller's own must be marked as used.
    owner = capsule
    if capsule is producer:
        _capsule_function("PyCapsule_SetName", ctypes.c_int, ctypes.c_char_p)(
            capsule, _USED_NAMES[name]
        )
        owner = hidden(get_ffi().gc(managed, managed.deleter)) if managed.deleter else None
    return Imported(address, layout, (view.device_type, view.device_id), writable, owner)
