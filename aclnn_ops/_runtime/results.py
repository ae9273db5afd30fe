"""Memory for NumPy results."""

import math

import numpy as np

from aclnn_ops._binding.declarations import get_ffi
from aclnn_ops._binding.dtypes import DType
from aclnn_ops._binding.layout import Shape
from aclnn_ops._runtime.device import CPU
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.open_device import Handle

# The C allocator tends to return large blocks to the system, and faulting them in again costs more
# than a gather does. So from this size up, where its few microseconds vanish, cpu's pool serves.
LARGE = 1 << 20


def new_result(shape: Shape, dtype: DType) -> NumpyArray:
    """Return an uninitialised array in C order."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < LARGE:
        return np.empty(shape, dtype)
    opened, ffi = CPU._opened or CPU._open(), get_ffi()
    handle = Handle(next(opened.handles))
    address = opened.call(opened.core.aclnnCoreAllocateResult, handle, nbytes)
    # The pointer keeps its destructor, and so the handle, alive. `__eq__` serves as one that does
    # nothing. This takes a third of the time of `host.view`.
    pointer = ffi.gc(ffi.cast("char*", address), handle.__eq__)
    return np.ndarray(shape, dtype, ffi.buffer(pointer, nbytes))
