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
from aclnn_ops._binding.layout import MAX_RANK, Layout, Shape
from aclnn_ops._binding.operators import IN, INTEGER, OUT, UPDATE, VALUE, Operator
from aclnn_ops._runtime.array import DeviceArray, borrow, new_array
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.launch import launch, pass_on
from aclnn_ops._runtime.open_device import OpenDevice, Place

Array = NumpyArray | DeviceArray

_INTEGERS = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}

_COPY = Operator("copy", "source target", "COPY", source=IN, target=OUT)
_GATHER = Operator("aclnnGather", "x dim index out", x=IN, index=IN, out=OUT, dim=INTEGER)
_CAST = Operator("aclnnOpsCast", "x out", x=IN, out=OUT)
_FILL = Operator("aclnnOpsFill", "out value", value=VALUE, out=OUT)
_WIDEN = Operator("aclnnOpsWidenIndex", "index out", index=IN, out=OUT)
_CANNS_CAST = Operator("aclnnCast", "x dtype out", x=IN, out=OUT, dtype=INTEGER)
_CANNS_CAST_BACK = Operator("aclnnCast", "x dtype out", x=IN, out=UPDATE, dtype=INTEGER)
_CANNS_FILL = Operator("aclnnInplaceFillScalar", "out value", value=VALUE, out=OUT)


def reshaped(array: DeviceArray, shape: Shape) -> DeviceArray:
    """Return a dense array in another shape."""
    return array if array._shape == shape else array._view(Layout(shape, array._dtype))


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


def zero_index(opened: OpenDevice, shape: Shape) -> DeviceArray:
    """Return an index of zeros that takes no memory, and no launch to fill."""
    layout = Layout((1,), INT32).repeated(shape)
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


def cast(place: Place, source: DeviceArray, target: DeviceArray, *, updates: bool = False) -> None:
    """Convert any view into a dense array, with CANN's own operator."""
    if source._strides is None and len(source._shape) > MAX_RANK:
        source, target = flat(source), flat(target)
    if target.size:
        operator = _CANNS_CAST_BACK if updates else _CANNS_CAST
        launch(operator, place, (source, target), (type_code(target._dtype),))
    else:
        pass_on(place, [source], target)


def fill(place: Place, target: DeviceArray, number: bytes) -> None:
    """Set every element of a dense array to a number of its type."""
    if not target.size:
        return
    if place.opened.has_our_kernels:
        launch(_FILL, place, (number, flat(target)))
    else:  # Integer types carry the bits, since a float's NaN might not survive.
        carrier = _INTEGERS[target._dtype.itemsize]
        bits = number_record(bits_of(number), carrier)
        launch(_CANNS_FILL, place, (bits, target._view(Layout((target.size,), carrier))))


def filled(place: Place, shape: Shape, dtype: DType, number: bytes) -> DeviceArray:
    array = new_array(place.opened, shape, dtype)
    fill(place, array, number)
    return array


def copy(place: Place, source: Array, target: DeviceArray) -> None:
    """Copy between views of one shape and dtype that are apart. Only cpu takes a NumPy source."""
    opened = place.opened
    if not target.size:
        pass_on(place, [source], target)
    elif opened.is_host:
        _copy_on_host(place, source, target)
    elif isinstance(source, DeviceArray) and source._strides is None:
        launch(_COPY, place, (source, target))
    elif isinstance(source, DeviceArray):
        _copy_repeated(place, source, target)


def _copy_on_host(place: Place, source: Any, target: DeviceArray) -> None:
    shape, size = target._shape, target._dtype.itemsize
    if size <= 8 and len(shape) <= MAX_RANK:
        launch(_CAST, place, (source, target))
    elif source._strides is None and target._strides is None:
        in_bytes = Layout((target.nbytes,), UINT8)
        launch(_CAST, place, (source._view(in_bytes), target._view(in_bytes)))
    elif size > 8:  # No kernel takes complex128, so each is two halves.
        strides = [(*[2 * step for step in a._layout.strides], 1) for a in (source, target)]
        halves = [Layout((*shape, 2), INT64, steps) for steps in strides]
        _copy_on_host(place, source._view(halves[0]), target._view(halves[1]))
    else:
        axis = shape.index(min(shape))
        for position in range(shape[axis]):
            _copy_on_host(place, _take(source, axis, position), _take(target, axis, position))


def _take(array: DeviceArray, axis: int, position: int) -> DeviceArray:
    shape, strides = list(array._shape), list(array._layout.strides)
    del shape[axis]
    offset = position * strides.pop(axis) * array._dtype.itemsize
    return array._view(Layout(tuple(shape), array._dtype, tuple(strides)), offset)


def _copy_repeated(place: Place, source: DeviceArray, target: DeviceArray) -> None:
    """Spell out the repeated axes of a view. Ours gather position 0 along one of them."""
    axes = [(n, s) for n, s in zip(source._shape, source._layout.strides, strict=True) if n > 1]
    shape, strides = tuple([n for n, _ in axes]), tuple([s for _, s in axes])
    dtype = CARRIERS[source._dtype.itemsize]
    if len(shape) > MAX_RANK:
        raise ValueError(f"an operand has over {MAX_RANK} axes; repeat those of size 1 yourself")
    target = target._view(Layout(shape, dtype))
    if not place.opened.has_our_kernels:
        cast(place, source._view(Layout(shape, dtype, strides)), target)
        return
    dim = strides.index(0)
    data = source._view(Layout((*shape[:dim], 1, *shape[dim + 1 :]), dtype, strides))
    launch(_GATHER, place, (data, zero_index(place.opened, shape), target), (dim,))


def dense_copy(place: Place, source: Any, shape: Shape | None = None) -> Any:
    """Return a copy in C order, on the source's side, with axes of size 1 repeated to `shape`."""
    shape = source.shape if shape is None else shape
    if type(source) is not DeviceArray:
        return np.broadcast_to(source, shape).astype(native(source.dtype), order="C")
    target = new_array(place.opened, shape, source._dtype)
    copy(place, repeated(source, shape), target)
    return target


def assign(place: Place, source: Array, target: DeviceArray) -> None:
    """Copy as if all of the source were read first."""
    how = overlap(place.opened, source, target)
    if how != SAME:
        copy(place, source if how == APART else dense_copy(place, source), target)


def widened_index(place: Place, index: DeviceArray) -> DeviceArray:
    """Return an index in a type that the kernels take."""
    if index._dtype.itemsize == 8 or index._dtype == INT32:
        return index
    source = index if index._strides is None else dense_copy(place, index)
    wide = new_array(place.opened, index._shape, INT64)
    if place.opened.has_our_kernels:
        launch(_WIDEN, place, (flat(source), flat(wide)))
    else:
        cast(place, source, wide)
    return wide
