"""Arrays over memory that somebody else owns."""

from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import as_dtype, as_supported_dtype
from aclnn_ops._binding.layout import Layout, Shape, dense
from aclnn_ops._runtime import dlpack, host
from aclnn_ops._runtime.array import DeviceArray, wrap
from aclnn_ops._runtime.buffer import Buffer
from aclnn_ops._runtime.checks import as_address, as_shape
from aclnn_ops._runtime.device import CPU, Device, find_device
from aclnn_ops._runtime.inputs import as_numpy
from aclnn_ops._runtime.scopes import scoped_stream
from aclnn_ops._runtime.stream import Stream, named_device
from aclnn_ops._runtime.submit import Work, submit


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
    books = device._open()
    if books.owners:
        books.tidy()
    buffer = Buffer(address + layout.low, layout.high - layout.low)
    if isinstance(owner, DeviceArray) and owner._books is books:
        begin, end = owner._extent
        if address < end and begin < address + layout.nbytes:
            buffer, writable = owner._buffer, owner._writable
    return wrap(books, buffer, address, layout, owner, writable=writable)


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
    layout = dense(as_shape(shape, "from_pointer"), element)
    array = _borrow("from_pointer", target, address, layout, owner)
    books = array._books
    producer = scoped_stream(books) if stream is None else stream._stream
    if producer is not None and not books.is_host and books.capture() is None:
        work = Work()  # A call that launches nothing, but may have written the array.
        work.touches = work.writes = [0]
        books.change(submit, books, producer, work, [array], [address], [])
    return array


def from_dlpack(obj: Any) -> DeviceArray:
    """Borrow the memory of a PyTorch, JAX or NumPy tensor, or of any DLPack producer.

    A host tensor becomes an array on ``cpu``. An NPU tensor must be contiguous, and its producer
    must have finished writing it: with torch_npu, call ``torch.npu.synchronize()`` first.

    Examples
    --------
    >>> aclnn_ops.from_dlpack(np.zeros((4, 2)).T)
    DeviceArray(shape=(2, 4), dtype=float64, device='cpu')
    """
    if isinstance(obj, DeviceArray):  # Sharing the buffer keeps the ordering between the two.
        return obj._view(obj._address, obj._layout)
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
    if not layout.is_dense:
        raise BufferError("from_dlpack: an NPU tensor must be contiguous; call its .contiguous()")
    return _borrow(
        "from_dlpack", Device(f"npu:{number}"), address, layout, owner, writable=writable
    )
