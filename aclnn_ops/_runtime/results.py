"""Memory for NumPy results."""

import math

import numpy as np

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._runtime import host
from aclnn_ops._runtime.device import CPU
from aclnn_ops._runtime.host import NumpyArray

# The C allocator tends to return large blocks to the system, and faulting them in again costs more
# than a gather does. So from this size up, where its few microseconds vanish, cpu's pool serves.
LARGE = 1 << 20


def new_result(shape: Shape, dtype: DType) -> NumpyArray:
    """Return an uninitialised array in C order."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < LARGE:
        return np.empty(shape, dtype)
    opened = CPU._opened or CPU._open()
    handle, keeper = opened.new_handle()
    address = opened.call(opened.core.aclnnCoreAllocateResult, handle, nbytes)
    return host.view(address, Layout(shape, dtype), keeper)
