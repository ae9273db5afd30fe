"""The ways to make a device array, or to refill one."""

from typing import Any

import numpy as np

from aclnn_ops._binding.core import number_record
from aclnn_ops._binding.dtypes import FLOAT64, INT32, DType, as_supported_dtype, is_float
from aclnn_ops._binding.families import ELEMENTWISE
from aclnn_ops._binding.layout import MAX_RANK, Layout, Shape
from aclnn_ops._binding.operators import IN, OUT
from aclnn_ops._calls import copies
from aclnn_ops._calls.function import Function, Needs, check_visits
from aclnn_ops._calls.run import find_device_of, run
from aclnn_ops._calls.staging import check_outs
from aclnn_ops._calls.vendor import elementwise
from aclnn_ops._operators.numbers import as_number, is_number, round_numbers
from aclnn_ops._runtime import host
from aclnn_ops._runtime.array import DeviceArray, new_array, upload
from aclnn_ops._runtime.checks import as_shape
from aclnn_ops._runtime.defaults import current_device
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.inputs import as_numpy
from aclnn_ops._runtime.open_device import OpenDevice, Place
from aclnn_ops._runtime.scopes import refuse_in_graph
from aclnn_ops._runtime.stream import Stream, current_place, named_device


def _open(name: str, device: Any, stream: Any = None) -> OpenDevice:
    return (named_device(name, device, stream) or current_device())._open()


def _as_layout(name: str, shape: Any, dtype: Any) -> Layout:
    return Layout(as_shape(shape, name), as_supported_dtype(dtype, f"{name}: the array"))


def _check_device_out(name: str, out: Any) -> None:
    if out is not None and not isinstance(out, DeviceArray):
        raise TypeError(f"{name}: out must be a DeviceArray, not {type(out).__name__}")


def _place_for(name: str, source: Any, out: Any, device: Any, stream: Any) -> Place:
    """Check what a copy and a fill have in common, and return where the call goes."""
    opened = find_device_of(name, (source, out), device, stream)
    assert opened is not None
    if out is not None:
        check_outs(name, [out], out._shape, out._dtype)
    check_visits(name, source.size if out is None else out.size)
    return current_place(opened, stream)


def copy(x: DeviceArray, stream: Any, device: Any = None) -> DeviceArray:
    return copies.dense_copy(_place_for("copy", x, None, device, stream), x)  # type: ignore[no-any-return]


def copy_into(
    name: str, source: Any, out: DeviceArray, device: Any = None, stream: Any = None
) -> DeviceArray:
    """Copy an array of out's dtype and rank in stream order, repeating its axes of size 1."""
    place = _place_for(name, source, out, device, stream)
    if type(source) is not DeviceArray:
        opened = place.opened
        refuse_in_graph(opened, f"{name} from the host")
        has_kernel = opened.is_host and source.ndim <= MAX_RANK and source.itemsize <= 8
        if has_kernel and host.layout_of(source):
            source = source if source.shape == out._shape else np.broadcast_to(source, out._shape)
        else:
            source = upload(opened, source)
    copies.assign(place, source, out)
    return out


def fill_into(
    name: str, value: Any, out: DeviceArray, device: Any = None, stream: Any = None
) -> DeviceArray:
    number = as_number(value, out._dtype, f"{name}: the value")
    copies.fill(_place_for(name, None, out, device, stream), out, number)
    return out


def _copy(name: str, source: Any, out: DeviceArray | None, device: Any, stream: Any) -> DeviceArray:
    if out is None:
        return copy(source, stream, device)
    if source.shape != out._shape or source.dtype != out._dtype:
        check_outs(name, [out], source.shape, as_supported_dtype(source.dtype, f"{name}: array"))
    return copy_into(name, source, out, device, stream)


def to_device(
    array: Any,
    device: str | Device | None = None,
    *,
    dtype: Any = None,
    stream: Stream | None = None,
    out: DeviceArray | None = None,
) -> DeviceArray:
    """Copy an array to a device.

    A host array has been read when the call returns, and no stream is waited for. A `DeviceArray`
    is copied in stream order on its own device, and through the host to another.

    Parameters
    ----------
    dtype : dtype, optional
        What to round the values to. Overflow, or a fraction into integers, is refused. An array
        that is on the device already is converted there, as by `DeviceArray.astype`.
    out : DeviceArray, optional
        An array or a view to refill, such as the fixed input of a model or of a `Graph`. It has the
        array's shape and dtype. A list is rounded to that dtype, and so is a number, which fills
        all of it. Work that is already queued still sees its old contents.

    Examples
    --------
    >>> aclnn_ops.to_device(np.ones((2, 3), np.float16), "sim")
    DeviceArray(shape=(2, 3), dtype=float16, device='sim:0')
    """
    _check_device_out("to_device", out)
    opened = _open("to_device", device, stream) if out is None else out._opened
    if dtype is not None:
        dtype = as_supported_dtype(dtype, "to_device: the result")
        check_outs("to_device", [out], () if out is None else out._shape, dtype)
    if isinstance(array, DeviceArray):
        if array._opened is opened:
            find_device_of("to_device", (array,), device, stream)
            return astype(array, array._dtype if dtype is None else dtype, out, stream, "to_device")
        refuse_in_graph(opened, "to_device from another device")
        array = array.numpy()
    if out is not None and type(array) is not np.ndarray:
        if is_number(array):
            return fill_into("to_device", array, out, device, stream)
        dtype = out._dtype if isinstance(array, list | tuple | range) else dtype
    subject = "to_device: array"
    array = as_numpy(array, subject) if dtype is None else round_numbers(array, dtype, subject)
    if out is not None:
        return _copy("to_device", array, out, device, stream)
    as_supported_dtype(array.dtype, subject)
    refuse_in_graph(opened, "to_device from the host")
    return upload(opened, array)


def _check_cast(name: str, x: Layout, dtype: DType) -> Needs:
    if not ((is_float(x.dtype) or x.dtype.kind in "iub") and is_float(dtype)):
        raise TypeError(
            f"{name}: cannot convert {x.dtype} to {dtype}, only among float32, float16, bfloat16 "
            "and float64, or to those from integers and bool; convert on the host, or use "
            "load_operator with aclnnCast"
        )
    return Needs(float64=FLOAT64 in (x.dtype, dtype))


_CAST = Function(
    "astype", _check_cast, elementwise.cast, ELEMENTWISE, "aclnnOpsCast", "x out", x=IN, out=OUT
)


def astype(x: DeviceArray, dtype: Any, out: Any, stream: Any, name: str = "astype") -> DeviceArray:
    dtype = as_supported_dtype(dtype, "astype: the result")
    _check_device_out(name, out)
    if dtype == x._dtype:
        return _copy(name, x, out, None, stream)
    _check_cast(name, x._layout, dtype)  # The core takes float8 for uint8.
    if not 1 <= x.ndim <= MAX_RANK:
        source = x if x._strides is None else copy(x, stream)
        result = copies.reshaped(astype(copies.flat(source), dtype, None, stream), x._shape)
        return result if out is None else _copy(name, result, out, None, stream)
    outs = None if out is None else (out,)
    return run(_CAST, (x,), (), x._shape, dtype, outs, None, stream)[0]  # type: ignore[no-any-return]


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
