"""Copies, fills and conversions on one device, in stream order."""

from typing import Any

import numpy as np

from aclnn_ops._binding.core import APART, SAME, UNFIT, bits_of, number_record
from aclnn_ops._binding.declarations import get_ffi
from aclnn_ops._binding.dtypes import (
    CARRIERS,
    FLOAT32,
    INT32,
    INT64,
    UINT8,
    DType,
    native,
    type_code,
)
from aclnn_ops._binding.families import ELEMENTWISE
from aclnn_ops._binding.layout import MAX_RANK, Layout, Shape
from aclnn_ops._binding.operators import IN, INTEGER, OUT, VALUE, Operator
from aclnn_ops._calls.function import Kernel
from aclnn_ops._runtime.array import DeviceArray, borrow, new_array
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.launch import launch, pass_on
from aclnn_ops._runtime.open_device import OpenDevice, Place

Array = NumpyArray | DeviceArray

_COPY = Operator(None, "source target", "COPY", source=IN, target=OUT)
_CAST = Kernel(ELEMENTWISE, "aclnnOpsCast", "x out", x=IN, out=OUT)
_FILL = Kernel(ELEMENTWISE, "aclnnOpsFill", "out value", value=VALUE, out=OUT)
_WIDEN = Kernel(ELEMENTWISE, "aclnnOpsWidenIndex", "index out", index=IN, out=OUT)
_CANNS_CAST = Operator("aclnnCast", "x dtype out", x=IN, out=OUT, dtype=INTEGER)
_CANNS_COPY = Operator("aclnnInplaceCopy", "target source", source=IN, target=OUT)
_CANNS_FILL = Operator("aclnnInplaceFillScalar", "out value", value=VALUE, out=OUT)


def reshaped(array: DeviceArray, shape: Shape) -> DeviceArray:
    """Return a dense array in another shape."""
    if array._shape == shape:
        return array
    assert array._strides is None
    return array._view(Layout(shape, array._dtype))


def flat(array: DeviceArray) -> DeviceArray:
    return array if len(array._shape) == 1 else reshaped(array, (array.size,))


def retyped(array: DeviceArray, dtype: DType) -> DeviceArray:
    """Return the same elements as another dtype of their size."""
    return (
        array if array._dtype == dtype else array._view(Layout(array._shape, dtype, array._strides))
    )


def as_bits(array: DeviceArray) -> DeviceArray:
    """Each of CANN's operators lacks some dtypes, so bits move as a type that all of them have."""
    dtype = array._dtype
    return array if dtype is FLOAT32 else retyped(array, CARRIERS[dtype.itemsize])


def repeated(array: DeviceArray, shape: Shape) -> DeviceArray:
    return array if array._shape == shape else array._view(array._layout.repeated(shape))


def zeros(opened: OpenDevice, shape: Shape, dtype: DType) -> DeviceArray:
    """Return zeros to read, which take no memory, and no launch to fill."""
    layout = Layout((1,), dtype).repeated(shape)
    return borrow(opened, opened.core.aclnnCoreZeros(opened.byte), layout, None)


def overlap(opened: OpenDevice, a: Any, b: Any) -> int:
    """Return APART, OVERLAPPING or SAME for two operands that the kernels can use."""
    if type(a) is type(b) is DeviceArray:
        if a is b and 0 not in a._shape:
            return SAME
        if a._buffer is not b._buffer and not (a._buffer[1] or b._buffer[1]):
            return APART  # Two blocks of the pool.
    arguments: list[Any] = []
    for array in (a, b):
        if type(array) is DeviceArray:
            arguments += array._record, 0
        elif type(array) is np.ndarray:
            arguments += get_ffi().NULL, id(array)
        else:
            return APART
    how = opened.call(opened.core.aclnnCoreOverlap, *arguments)
    assert how != UNFIT
    return how


def cast(place: Place, source: DeviceArray, target: DeviceArray) -> None:
    """Convert any view into a dense array, with CANN's own operator."""
    if source._strides is None and len(source._shape) > MAX_RANK:
        source, target = flat(source), flat(target)
    if target.size:
        launch(_CANNS_CAST, place, (source, target), (type_code(target._dtype),))
    else:
        pass_on(place, [source], target)


def fill(place: Place, target: DeviceArray, number: bytes) -> None:
    """Set every element of an array to a number of its type."""
    if not target.size:
        return
    if target._strides is not None:
        copy(place, repeated(filled(place, (), target._dtype, number), target._shape), target)
    elif target._dtype.itemsize > 8:  # No kernel takes complex128, so each is two halves.
        for half, bits in enumerate((bits_of(number)[:8], bits_of(number)[8:])):
            view = target._view(Layout((target.size,), INT64, (2,)), 8 * half)
            fill(place, view, number_record(bits, INT64))
    elif ELEMENTWISE in place.opened.families:
        launch(_FILL, place, (number, flat(target)))
    else:
        _fill_with_canns(place, flat(target), bits_of(number))


def _fill_with_canns(place: Place, target: DeviceArray, bits: bytes) -> None:
    """Integers carry the bits, since a NaN's might not survive. But int16 goes to the AI CPU."""
    carrier = CARRIERS[target._dtype.itemsize]
    if carrier.kind == "f" and np.isnan(np.frombuffer(bits, carrier, 1)):
        pair = filled(place, (1,), INT32, number_record(bits[:2] * 2, INT32))
        copy(place, pair._view(Layout(target._shape, target._dtype, (0,))), target)
    else:
        launch(_CANNS_FILL, place, (number_record(bits, carrier), retyped(target, carrier)))


def filled(place: Place, shape: Shape, dtype: DType, number: bytes) -> DeviceArray:
    array = new_array(place.opened, shape, dtype)
    fill(place, array, number)
    return array


def copy(place: Place, source: Any, target: DeviceArray) -> None:
    """Copy between views of one shape and dtype that are apart. Only cpu takes a NumPy source."""
    opened, shape, size = place.opened, target._shape, target._dtype.itemsize
    are_dense = type(source) is DeviceArray and source._strides is target._strides is None
    if 0 in shape:
        pass_on(place, [source], target)
    elif are_dense and not opened.is_host:
        launch(_COPY, place, (source, target))
    elif size <= 8 and len(shape) <= MAX_RANK:
        if ELEMENTWISE in opened.families:
            launch(_CAST, place, (source, target))
        else:  # An axis of size 1 can send a strided target to the AI CPU.
            launch(_CANNS_COPY, place, (as_bits(source.squeeze()), as_bits(target.squeeze())))
    elif are_dense:
        in_bytes = Layout((target.nbytes,), UINT8)
        copy(place, source._view(in_bytes), target._view(in_bytes))
    elif size > 8:  # No kernel takes complex128, so each is two halves.
        strides = [(*[2 * step for step in a._layout.strides], 1) for a in (source, target)]
        halves = [Layout((*shape, 2), INT64, steps) for steps in strides]
        copy(place, source._view(halves[0]), target._view(halves[1]))
    else:
        axis = shape.index(min(shape))
        for position in range(shape[axis]):
            part = (slice(None),) * axis + (position,)
            copy(place, source[part], target[part])


def dense(place: Place, array: DeviceArray) -> DeviceArray:
    return array if array._strides is None else dense_copy(place, array)


def dense_copy(place: Place, source: Any, shape: Shape | None = None) -> Any:
    """Return a copy in C order, on the source's side, with axes of size 1 repeated to `shape`."""
    shape = source.shape if shape is None else shape
    if type(source) is not DeviceArray:
        return np.broadcast_to(source, shape).astype(native(source.dtype), order="C")
    target = new_array(place.opened, shape, source._dtype)
    copy(place, repeated(source, shape), target)
    return target


def assign(place: Place, source: Array, target: DeviceArray) -> None:
    """Copy as if all of the source were read first. A device array's axes of size 1 repeat."""
    how = overlap(place.opened, source, target)
    if how != SAME:
        apart: Any = source if how == APART else dense_copy(place, source)
        copy(place, repeated(apart, target._shape) if type(apart) is DeviceArray else apart, target)


def widened_index(place: Place, index: DeviceArray) -> DeviceArray:
    """Return an index in a type that the kernels take."""
    if index._dtype.itemsize == 8 or index._dtype == INT32:
        return index
    source = dense(place, index)
    wide = new_array(place.opened, index._shape, INT64)
    if ELEMENTWISE in place.opened.families:
        launch(_WIDEN, place, (flat(source), flat(wide)))
    else:
        cast(place, source, wide)
    return wide
