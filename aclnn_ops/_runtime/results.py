"""Memory for NumPy results."""

import math

import numpy as np

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._runtime import host
from aclnn_ops._runtime.device import CPU
from aclnn_ops._runtime.host import NumpyArray

# From this size up, the C allocator tends to return pages to the system, and faulting them in
# again costs more than a gather does. So such results come from cpu's pool.
LARGE = 128 << 10


def new_result(shape: Shape, dtype: DType) -> NumpyArray:
    """Return an uninitialised array in C order."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < LARGE:
        return np.empty(shape, dtype)
    opened = CPU._opened or CPU._open()
    handle, keeper = opened.new_handle()
    address = opened.call(opened.core.aclnnCoreAllocateResult, handle, nbytes)
    return host.view(address, Layout(shape, dtype), keeper)
