"""NumPy arrays as addresses and layouts, and back."""

import ctypes
from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._binding.layout import Layout, Shape, dense, strided

NumpyArray = np.ndarray[Any, Any]

# `DATA_POINTERS[id(array) >> 3]` is the array's address. NumPy's ABI fixes that field right after
# the object's header, and reading it there is ten times faster than `array.ctypes.data`.
DATA_POINTERS: Any = ctypes.cast(object.__basicsize__, ctypes.POINTER(ctypes.c_uint64))


def address_of(array: NumpyArray) -> int:
    return int(DATA_POINTERS[id(array) >> 3])


def layout_of(array: NumpyArray) -> Layout | None:
    """Return an array's layout, or None if the kernels cannot use it where it is."""
    shape: Shape = array.shape
    dtype: DType = array.dtype
    size = dtype.itemsize or 1
    if not dtype.isnative or address_of(array) % size:
        return None
    if array.flags.c_contiguous:
        return dense(shape, dtype)
    strides = []
    for step in array.strides:
        if step % size:
            return None
        strides.append(step // size)
    return strided(shape, tuple(strides), dtype)


class _Memory:
    """Shows NumPy some bytes. NumPy keeps this object, and so `owner`, as long as any view."""

    def __init__(self, address: int, size: int, owner: object, *, writable: bool) -> None:
        self.owner = owner
        data = address or 64, not writable  # NumPy refuses a null address, even for no bytes.
        self.__array_interface__ = {"version": 3, "shape": (size,), "typestr": "|u1", "data": data}


def view(address: int, layout: Layout, owner: object, *, writable: bool = True) -> NumpyArray:
    """Return a NumPy array over some memory."""
    memory = _Memory(address + layout.low, layout.high - layout.low, owner, writable=writable)
    strides = [step * layout.dtype.itemsize for step in layout.strides]
    return np.ndarray(layout.shape, layout.dtype, np.asarray(memory), -layout.low, strides)
