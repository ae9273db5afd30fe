"""The ways to make a device array, and `DeviceArray.astype`."""

from typing import Any

import numpy as np

from aclnn_ops._binding.core import number_record
from aclnn_ops._binding.dtypes import FLOAT64, INT32, DType, as_supported_dtype, is_float
from aclnn_ops._binding.layout import MAX_RANK, Layout, Shape
from aclnn_ops._binding.operators import IN, OUT
from aclnn_ops._calls import copies
from aclnn_ops._calls.function import Function, Needs, check_visits
from aclnn_ops._calls.run import find_device_of, run
from aclnn_ops._calls.staging import check_outs
from aclnn_ops._operators.numbers import as_number, round_numbers
from aclnn_ops._runtime import host
from aclnn_ops._runtime.array import DeviceArray, new_array, upload
from aclnn_ops._runtime.checks import as_shape
from aclnn_ops._runtime.defaults import current_device
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.inputs import as_numpy
from aclnn_ops._runtime.open_device import OpenDevice
from aclnn_ops._runtime.scopes import refuse_in_graph
from aclnn_ops._runtime.stream import Stream, current_place, named_device


def _open(name: str, device: Any, stream: Any = None) -> OpenDevice:
    return (named_device(name, device, stream) or current_device())._open()


def _as_layout(name: str, shape: Any, dtype: Any) -> Layout:
    return Layout(as_shape(shape, name), as_supported_dtype(dtype, f"{name}: the array"))


def _check_device_out(name: str, out: Any) -> None:
    if out is not None and not isinstance(out, DeviceArray):
        raise TypeError(f"{name}: out must be a DeviceArray, not {type(out).__name__}")


def _copy(name: str, source: Any, out: DeviceArray | None, device: Any, stream: Any) -> DeviceArray:
    """Copy in stream order, on the device of the arrays."""
    dtype = as_supported_dtype(source.dtype, f"{name}: array")
    opened = find_device_of(name, (source, out), device, stream)
    assert opened is not None
    check_outs(name, [out], source.shape, dtype)
    check_visits(name, source.size)
    place = current_place(opened, stream)
    if type(source) is not DeviceArray:
        refuse_in_graph(opened, f"{name} from the host")
        has_kernel = opened.is_host and source.ndim <= MAX_RANK and dtype.itemsize <= 8
        source = source if has_kernel and host.layout_of(source) else upload(opened, source)
    if out is None:
        return copies.dense_copy(place, source)  # type: ignore[no-any-return]
    copies.assign(place, source, out)
    return out


def to_device(
    array: Any,
    device: str | Device | None = None,
    *,
    stream: Stream | None = None,
    out: DeviceArray | None = None,
) -> DeviceArray:
    """Copy an array to a device.

    A host array has been read when the call returns, and no stream is waited for. A `DeviceArray`
    is copied in stream order on its own device, and through the host to another.

    Parameters
    ----------
    out : DeviceArray, optional
        An array or a view to refill, such as the fixed input of a model or of a `Graph`. It has the
        array's shape and dtype; a list or a number is rounded to that dtype. Work that is already
        queued still sees its old contents.

    Examples
    --------
    >>> aclnn_ops.to_device(np.ones((2, 3), np.float16), "sim")
    DeviceArray(shape=(2, 3), dtype=float16, device='sim:0')
    """
    _check_device_out("to_device", out)
    opened = _open("to_device", device, stream) if out is None else out._opened
    if isinstance(array, DeviceArray) and array._opened is not opened:
        refuse_in_graph(opened, "to_device from another device")
        array = array.numpy()
    if out is not None and isinstance(array, list | tuple | range | int | float | complex):
        array = round_numbers(array, out.dtype, "to_device: array")
    if not isinstance(array, DeviceArray):
        array = as_numpy(array, "to_device: array")
        if out is None:
            as_supported_dtype(array.dtype, "to_device: array")
            refuse_in_graph(opened, "to_device from the host")
            return upload(opened, array)
    return _copy("to_device", array, out, device, stream)


def _check_cast(name: str, x: Layout, dtype: DType) -> Needs:
    if not ((is_float(x.dtype) or x.dtype.kind in "iub") and is_float(dtype)):
        raise TypeError(
            f"{name}: cannot convert {x.dtype} to {dtype}, only among float32, float16, bfloat16 "
            "and float64, or to those from integers and bool; convert on the host, or use "
            "load_operator with aclnnCast"
        )
    return Needs(float64=FLOAT64 in (x.dtype, dtype))


_CAST = Function("astype", _check_cast, "aclnnOpsCast", "x out", x=IN, out=OUT)


def _astype(x: DeviceArray, dtype: Any, out: Any, stream: Stream | None) -> DeviceArray:
    dtype = as_supported_dtype(dtype, "astype: the result")
    _check_device_out("astype", out)
    if dtype == x._dtype:
        return _copy("astype", x, out, None, stream)
    _check_cast("astype", x._layout, dtype)  # The core takes float8 for uint8.
    if not 1 <= x.ndim <= MAX_RANK:
        source = x if x._strides is None else _copy("astype", x, None, None, stream)
        result = copies.reshaped(_astype(copies.flat(source), dtype, None, stream), x._shape)
        return result if out is None else _copy("astype", result, out, None, stream)
    outs = None if out is None else (out,)
    return run(_CAST, (x,), (), x._shape, dtype, outs, None, stream)[0]  # type: ignore[no-any-return]


DeviceArray._cast = _astype


def empty(shape: int | Shape, dtype: Any, *, device: str | Device | None = None) -> DeviceArray:
    """Return an uninitialised array on a device."""
    layout, opened = _as_layout("empty", shape, dtype), _open("empty", device)
    array, place = new_array(opened, layout.shape, layout.dtype), current_place(opened)
    if not place.is_graph:  # There its first use decides whether it can share memory.
        opened.call(opened.core.aclnnCoreLocate, array._record, place.handle)
    return array


def zeros(
    shape: int | Shape,
    dtype: Any,
    *,
    device: str | Device | None = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """Return an array of zeros on a device. The fill is only enqueued."""
    layout = _as_layout("zeros", shape, dtype)
    check_visits("zeros", layout.size)
    place = current_place(_open("zeros", device, stream), stream)
    # Every fill kernel takes int32. CANN's memset would copy the zeros from the host.
    words = (-(-layout.nbytes // INT32.itemsize),)
    return copies.filled(place, words, INT32, number_record(b"", INT32))._view(layout)


def full(
    shape: int | Shape,
    value: Any,
    dtype: Any,
    *,
    device: str | Device | None = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """Return an array on a device that holds one number everywhere. The fill is only enqueued.

    The number is rounded to ``dtype``. Overflow, or a fraction into integers, is refused.

    Examples
    --------
    >>> aclnn_ops.full(3, -1, np.int32, device="sim").numpy()
    array([-1, -1, -1], dtype=int32)
    """
    layout = _as_layout("full", shape, dtype)
    number = as_number(value, layout.dtype, "full: value")
    if layout.dtype.itemsize > 8:  # No kernel takes complex128.
        return to_device(
            np.broadcast_to(layout.dtype.type(value), layout.shape), device, stream=stream
        )
    check_visits("full", layout.size)
    place = current_place(_open("full", device, stream), stream)
    return copies.filled(place, layout.shape, layout.dtype, number)


def empty_pinned(
    shape: int | Shape, dtype: Any, *, device: str | Device | None = None
) -> NumpyArray:
    """Return an uninitialised NumPy array in page-locked memory, which an NPU copies directly.

    Pinning is slow, so keep the array and reuse it, for example as ``numpy(out=...)``.
    """
    layout, opened = _as_layout("empty_pinned", shape, dtype), _open("empty_pinned", device)
    if layout.nbytes == 0 or opened.is_host:
        return np.empty(layout.shape, layout.dtype)
    handle, keeper = opened.new_handle()
    address = opened.call(opened.core.aclnnCoreAllocatePinned, handle, layout.nbytes)
    return host.view(address, layout, keeper)
