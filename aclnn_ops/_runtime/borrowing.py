"""Arrays over memory that somebody else owns."""

from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import as_dtype, as_supported_dtype
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._runtime import dlpack, host
from aclnn_ops._runtime.array import DeviceArray, borrow
from aclnn_ops._runtime.checks import as_address, as_shape
from aclnn_ops._runtime.device import CPU, Device, find_device
from aclnn_ops._runtime.inputs import as_numpy
from aclnn_ops._runtime.launch import pass_on
from aclnn_ops._runtime.scopes import chosen_place
from aclnn_ops._runtime.stream import Stream, named_device


def _borrow(
    subject: str,
    device: Device,
    address: int,
    layout: Layout,
    owner: object,
    *,
    writable: bool = True,
) -> DeviceArray:
    if layout.size and (address == 0 or address % layout.dtype.itemsize):
        raise ValueError(f"{subject}: {address:#x} is null, or not aligned for {layout.dtype}")
    opened = device._open()
    if opened.borrowed:
        opened.tidy_if_cheap()
    if isinstance(owner, DeviceArray) and owner._opened is opened:
        (low, high), offset = owner._layout.span, address - owner.ptr
        if offset < high and low < offset + layout.nbytes:
            view = owner._view(layout, offset)
            view._owner = owner
            return view
    return borrow(opened, address, layout, owner, writable=writable)


def from_pointer(
    ptr: int,
    shape: int | Shape,
    dtype: Any,
    device: str | Device,
    *,
    owner: object = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """Borrow C-contiguous device memory, such as a pyACL model's output. It is never freed by us.

    Parameters
    ----------
    owner : object, optional
        Kept alive as long as the array, and until our queued work on it has finished. If it
        is a `DeviceArray` that holds the memory, the result is a view of it.
    stream : Stream, optional
        The stream whose work so far produces the contents; by default that of the enclosing
        ``with`` block. Without either, the contents must be ready.
    """
    target = find_device(device)
    named_device("from_pointer", target, stream)
    element = as_supported_dtype(dtype, "from_pointer: the array")
    if not as_dtype(dtype).isnative:
        raise TypeError(f"from_pointer: {np.dtype(dtype)} is not in the device's byte order")
    address = as_address(ptr, "from_pointer: ptr")
    layout = Layout(as_shape(shape, "from_pointer"), element)
    array = _borrow("from_pointer", target, address, layout, owner)
    producer = chosen_place(array._opened, stream)
    if producer is not None and not producer.is_graph and not array._opened.is_host:
        pass_on(producer, (), array)  # As if a call of ours had written it there.
    return array


def from_dlpack(obj: Any) -> DeviceArray:
    """Borrow the memory of a PyTorch, JAX or NumPy tensor, or of any DLPack producer.

    A host tensor becomes an array on ``cpu``. The producer of an NPU tensor must have finished
    writing it: with torch_npu, call ``torch.npu.synchronize()`` first.

    Examples
    --------
    >>> aclnn_ops.from_dlpack(np.zeros((4, 2)).T)
    DeviceArray(shape=(2, 4), dtype=float64, device='cpu')
    """
    if isinstance(obj, DeviceArray):  # Sharing the buffer keeps the ordering between the two.
        return obj._view(obj._layout)
    if isinstance(obj, np.ndarray):  # NumPy itself cannot export bfloat16.
        plain = host.layout_of(as_numpy(obj, "from_dlpack: obj"))
        as_supported_dtype(obj.dtype, "from_dlpack: obj")
        if plain is None:
            raise BufferError("from_dlpack: the array is unaligned or byte-swapped; use to_device")
        address, writable = host.address_of(obj), obj.flags.writeable
        return _borrow("from_dlpack", CPU, address, plain, obj, writable=writable)

    address, layout, (kind, number), writable, owner = dlpack.consume(obj)
    if kind == dlpack.HOST[0]:
        return _borrow("from_dlpack", CPU, address, layout, owner, writable=writable)
    if kind not in dlpack.NPU_CODES:
        raise BufferError(f"from_dlpack: DLPack device type {kind} is neither the host nor an NPU")
    if min(layout.strides, default=0) < 0:
        raise BufferError("from_dlpack: an NPU tensor cannot step backwards; make it contiguous")
    return _borrow(
        "from_dlpack", Device(f"npu:{number}"), address, layout, owner, writable=writable
    )
