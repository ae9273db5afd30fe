"""Huawei Ascend's aclnn operators for NumPy, without PyTorch.

Importing opens no device and starts no thread. Any thread may call anything.
"""

from aclnn_ops._errors import AclError, BadIndexError, DeviceUnavailableError, OutOfMemoryError
from aclnn_ops._operators.creation import empty, empty_pinned, full, to_device, zeros
from aclnn_ops._operators.foreign import load_operator
from aclnn_ops._operators.moments import Moments
from aclnn_ops._operators.signatures import (
    BatchNormStats,
    StdMean,
    batch_norm_stats,
    gather,
    gather_slices,
    normalize,
    reduce_std_with_mean,
    scatter,
    scatter_slices,
    segment_reduce,
    segment_std_mean,
    standardize,
    std_mean_correction,
)
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.borrowing import from_dlpack, from_pointer
from aclnn_ops._runtime.defaults import current_device, set_default_device
from aclnn_ops._runtime.device import Device, MemoryStats, devices, get_num_threads, set_num_threads
from aclnn_ops._runtime.graph import Graph
from aclnn_ops._runtime.process import install_hooks as _install_hooks
from aclnn_ops._runtime.stream import Event, Stream

_install_hooks()

__version__ = "0.1.0"

__all__ = [
    "AclError",
    "BadIndexError",
    "BatchNormStats",
    "Device",
    "DeviceArray",
    "DeviceUnavailableError",
    "Event",
    "Graph",
    "MemoryStats",
    "Moments",
    "OutOfMemoryError",
    "StdMean",
    "Stream",
    "batch_norm_stats",
    "current_device",
    "devices",
    "empty",
    "empty_pinned",
    "from_dlpack",
    "from_pointer",
    "full",
    "gather",
    "gather_slices",
    "get_num_threads",
    "load_operator",
    "normalize",
    "reduce_std_with_mean",
    "scatter",
    "scatter_slices",
    "segment_reduce",
    "segment_std_mean",
    "set_default_device",
    "set_num_threads",
    "standardize",
    "std_mean_correction",
    "to_device",
    "zeros",
]
