"""NumPy arrays as addresses and layouts, and back."""

from typing import Any

import numpy as np

from aclnn_ops._binding.core import get_core
from aclnn_ops._binding.dtypes import DType
from aclnn_ops._binding.layout import Layout, Shape

NumpyArray = np.ndarray[Any, Any]


def address_of(array: NumpyArray) -> int:
    address: int = get_core().aclnnCoreNumpyAddress(id(array))
    return address


def layout_of(array: NumpyArray) -> Layout | None:
    """Return an array's layout, or None if the kernels cannot use it where it is."""
    shape: Shape = array.shape
    dtype: DType = array.dtype
    size = dtype.itemsize or 1
    if not dtype.isnative or address_of(array) % size:
        return None
    if array.flags.c_contiguous:
        return Layout(shape, dtype)
    strides = []
    for step in array.strides:
        if step % size:
            return None
        strides.append(step // size)
    return Layout(shape, dtype, tuple(strides))


class _Memory:
    """Shows NumPy some bytes. NumPy keeps this object, and so `owner`, as long as any view."""

    def __init__(self, address: int, size: int, owner: object, *, writable: bool) -> None:
        self.owner = owner
        data = address or 64, not writable  # NumPy refuses a null address, even for no bytes.
        self.__array_interface__ = {"version": 3, "shape": (size,), "typestr": "|u1", "data": data}


def view(address: int, layout: Layout, owner: object, *, writable: bool = True) -> NumpyArray:
    """Return a NumPy array over some memory."""
    low, high = layout.span
    memory = np.asarray(_Memory(address + low, high - low, owner, writable=writable))
    steps = layout.own_strides and [step * layout.dtype.itemsize for step in layout.own_strides]
    return np.ndarray(layout.shape, layout.dtype, memory, -low, steps)
