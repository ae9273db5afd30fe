"""The ways to make a device array, and `DeviceArray.astype`."""

from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import FLOAT64, DType, as_supported_dtype, is_float
from aclnn_ops._binding.layout import MAX_RANK, Layout, Shape, dense
from aclnn_ops._operators.numbers import as_number, round_numbers
from aclnn_ops._programs.call import Call, In, Out, Value
from aclnn_ops._programs.lowering import Lowering
from aclnn_ops._programs.runner import run
from aclnn_ops._runtime import host
from aclnn_ops._runtime.array import DeviceArray, allocate, upload
from aclnn_ops._runtime.checks import as_shape
from aclnn_ops._runtime.defaults import current_device
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.inputs import as_numpy
from aclnn_ops._runtime.stream import Stream, current_stream, named_device


def _open(name: str, device: Any, stream: Any = None) -> DeviceBooks:
    return (named_device(name, device, stream) or current_device())._open()


def _as_layout(name: str, shape: Any, dtype: Any) -> Layout:
    return dense(as_shape(shape, name), as_supported_dtype(dtype, f"{name}: the array"))


def _lower_copy(lowering: Lowering, given: dict[str, Any]) -> None:
    if given["self"].number != given["out"].number:
        lowering.copy(given["self"], given["out"])


def _describe_copy(name: str, source: Layout) -> Call:
    as_supported_dtype(source.dtype, f"{name}: array")
    arguments = {"self": In(0), "out": Out(0, may_alias=0)}
    return Call("copy", arguments, (dense(source.shape, source.dtype),), lower=_lower_copy)


def _describe_cast(name: str, x: Layout, dtype: DType) -> Call:
    if dtype == x.dtype:
        return _describe_copy(name, x)
    if not (is_float(x.dtype) and is_float(dtype)):
        raise TypeError(
            f"{name}: cannot convert {x.dtype} to {dtype}, only among float32, float16, bfloat16 "
            "and float64; convert on the host, or use load_operator with aclnnCast"
        )
    source, result = In(0), Out(0)
    if x.is_dense or len(x.shape) > MAX_RANK:
        source, result = source.reshaped((x.size,)), result.reshaped((x.size,))
    arguments, results = {"self": source, "out": result}, (dense(x.shape, dtype),)
    return Call("aclnnOpsCast", arguments, results, needs_float64=FLOAT64 in (x.dtype, dtype))


def _lower_zeros(lowering: Lowering, given: dict[str, Any]) -> None:
    lowering.fill_bytes(given["out"], 0)


def _describe_zeros(name: str, layout: Layout) -> Call:
    return Call("zeros", {"out": Out(0)}, (layout,), lower=_lower_zeros)


def _describe_full(name: str, number: DType, layout: Layout) -> Call:
    arguments = {"out": Out(0).reshaped((layout.size,)), "value": Value(0)}
    return Call("aclnnOpsFill", arguments, (layout,))


def _as_device_out(name: str, out: Any) -> tuple[DeviceArray]:
    if not isinstance(out, DeviceArray):
        raise TypeError(f"{name}: out must be a DeviceArray, not {type(out).__name__}")
    return (out,)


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
    outs = None if out is None else _as_device_out("to_device", out)
    books = _open("to_device", device, stream) if out is None else out._books
    if isinstance(array, DeviceArray) and array._books is not books:
        books.refuse_in_graph("to_device from another device")
        array = array.numpy()
    if out is not None and isinstance(array, list | tuple | range | int | float | complex):
        array = round_numbers(array, out.dtype, "to_device: array")
    if not isinstance(array, DeviceArray):
        array = as_numpy(array, "to_device: array")
        if out is None:
            as_supported_dtype(array.dtype, "to_device: array")
            books.refuse_in_graph("to_device from the host")
            return upload(books, array)
    result: DeviceArray = run("to_device", _describe_copy, (array,), (), outs, device, stream)[0]
    return result


def _astype(x: DeviceArray, dtype: Any, out: Any, stream: Stream | None) -> DeviceArray:
    options = (as_supported_dtype(dtype, "astype: the result"),)
    outs = None if out is None else _as_device_out("astype", out)
    result: DeviceArray = run("astype", _describe_cast, (x,), options, outs, None, stream)[0]
    return result


DeviceArray._cast = _astype


def empty(shape: int | Shape, dtype: Any, *, device: str | Device | None = None) -> DeviceArray:
    """Return an uninitialised array on a device."""
    layout, books = _as_layout("empty", shape, dtype), _open("empty", device)
    return allocate(
        books, layout, None if books.is_host or books.capture() else current_stream(books, None)
    )


def zeros(
    shape: int | Shape,
    dtype: Any,
    *,
    device: str | Device | None = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """Return an array of zeros on a device. The fill is only enqueued."""
    options = (_as_layout("zeros", shape, dtype),)
    result: DeviceArray = run("zeros", _describe_zeros, (), options, None, device, stream)[0]
    return result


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
    result: DeviceArray = run("full", _describe_full, (number,), (layout,), None, device, stream)[0]
    return result


def empty_pinned(
    shape: int | Shape, dtype: Any, *, device: str | Device | None = None
) -> NumpyArray:
    """Return an uninitialised NumPy array in page-locked memory, which an NPU copies directly.

    Pinning is slow, so keep the array and reuse it, for example as ``numpy(out=...)``.
    """
    layout, books = _as_layout("empty_pinned", shape, dtype), _open("empty_pinned", device)
    if layout.nbytes == 0 or books.is_host:
        return np.empty(layout.shape, layout.dtype)
    memory, lease = books.own(books.context, "aclrtFreeHost")
    books.context.call("aclrtMallocHost", memory.cell, layout.nbytes)
    return host.view(books.acl.address(memory.cell[0]), layout, lease)
