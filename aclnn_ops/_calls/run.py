"""The way of every call: choose the device, make the results, and offer it all to the core."""

import struct
from collections.abc import Sequence
from math import prod
from typing import Any

from numpy import empty, ndarray

from aclnn_ops._binding.acl import BAD_ARGUMENT
from aclnn_ops._binding.core import TYPES, UNFIT
from aclnn_ops._binding.dtypes import WIDER_INDEX, DType
from aclnn_ops._binding.layout import Shape
from aclnn_ops._calls import staging
from aclnn_ops._calls.function import Function, RefusedError
from aclnn_ops._errors import AclError
from aclnn_ops._runtime.array import DeviceArray, as_numpy_out, new_array
from aclnn_ops._runtime.defaults import default_device, defaults
from aclnn_ops._runtime.device import CPU
from aclnn_ops._runtime.launch import keep_owners
from aclnn_ops._runtime.open_device import OpenDevice, Place
from aclnn_ops._runtime.results import LARGE, new_result
from aclnn_ops._runtime.scopes import chosen_place, open_scopes
from aclnn_ops._runtime.stream import Stream, current_place, named_device

# What a mistake in the arguments can lead to before they have been checked.
_SYMPTOMS = (AclError, struct.error, MemoryError, OverflowError, TypeError, ValueError)


def run(
    function: Function,
    operands: tuple[Any, ...],
    options: tuple[Any, ...],
    shape: Shape,
    dtype: DType,
    outs: tuple[Any, ...] | None,
    device: Any,
    stream: Stream | None,
) -> Sequence[Any]:
    """Return a call's results, which all have this shape and dtype.

    Operands are plain NumPy arrays, device arrays, the records of numbers, or None. `outs` has an
    entry for each result, which may be None. Nothing needs to have been checked.

    This is written out in one piece, since a whole call takes only a few microseconds.
    """
    arrays, lead = operands, operands[0]
    if outs is not None:
        arrays += outs
        for out in outs:
            if type(out) is ndarray:
                fits = out.shape == shape and out.dtype == dtype
            else:
                fits = type(out) is DeviceArray and out._writable
                fits = fits and out._shape == shape and out._dtype == dtype
            if not fits:
                return _stage(function, operands, options, shape, dtype, outs, device, stream)

    # The first operand is taken to speak for all. If it does not, the core refuses.
    opened: OpenDevice | None
    is_default, place = device is None and stream is None and not open_scopes.get(), None
    if type(lead) is DeviceArray:
        opened = lead._opened
        if is_default:
            place = opened.threads.stream or opened.default_stream()
        else:
            is_plain = stream is None or (type(stream) is Stream and stream._opened is opened)
            if device is not None or not is_plain or (stream and stream._place.is_closed):
                find_device_of(function.name, arrays, device, stream)  # It raises if they disagree.
            place = current_place(opened, stream)
    elif is_default and defaults.device is CPU:
        opened = CPU._opened
    elif DeviceArray in map(type, arrays):
        opened = find_device_of(function.name, arrays, device, stream)
        place = None if opened is None else current_place(opened, stream)
    else:
        opened = _host_if_chosen(function, device, stream)
    if opened is None or function.family not in opened.families:
        return _stage(function, operands, options, shape, dtype, outs, device, stream, place)

    results: Any = outs
    result = None
    try:
        if outs is None:
            results = ()
            if place is None:
                dtype, _, itemsize = TYPES[dtype]
                make = empty if prod(shape) * itemsize < LARGE else new_result
                for _ in function.no_outs:
                    results += (make(shape, dtype),)
            else:
                for _ in function.no_outs:
                    results += (new_array(opened, shape, dtype),)
            arrays += results
        handle = 0 if place is None else place.handle
        call = function.pack(
            opened.entries[function], handle, outs is not None, id(arrays), *options
        )
        result = opened.run(call)
        if result == 0 or opened.resume(result, opened.run, call) != UNFIT:
            return results  # type: ignore[no-any-return]
    except _SYMPTOMS as error:
        # If stage one has only refused the operands as they are, staging may mend that.
        if not isinstance(error, AclError) or error.code != BAD_ARGUMENT:
            staging.check(function, operands, options, shape, dtype)
            raise
    finally:
        if result != 0 and place is not None:
            keep_owners(place, arrays)
    results, arrays = None, operands + (outs or ())
    if place is None and DeviceArray in map(type, arrays):
        device = next(array for array in arrays if type(array) is DeviceArray).device
    elif (widened := _with_wide_indices(function, operands)) is not None:
        operands = widened
    else:
        return _stage(function, operands, options, shape, dtype, outs, device, stream)
    return run(function, operands, options, shape, dtype, outs, device, stream)


def _with_wide_indices(function: Function, operands: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """Widen any narrow NumPy index. Staging would too, but takes many times a small call's time."""
    widened = None
    for position in function.index_positions:
        index = operands[position]
        if type(index) is ndarray and index.dtype in WIDER_INDEX and index.flags.c_contiguous:
            widened = widened or list(operands)
            widened[position] = index.astype(WIDER_INDEX[index.dtype])
    return None if widened is None else tuple(widened)


def _host_if_chosen(function: Function, device: Any, stream: Any) -> OpenDevice | None:
    """Return cpu if a call on NumPy arrays is to run there, and at once."""
    scopes = open_scopes.get()
    if stream is None and type(device) is str and device == "cpu":
        device = CPU
    elif stream is None and device is None:
        is_in_block = scopes and scopes[-1].owner is CPU and scopes[-1].applies()
        device = CPU if is_in_block else default_device()[0]
    elif stream is not None or device is not CPU:
        device = named_device(function.name, device, stream)
    opened = CPU._opened if device is CPU else None
    if opened is not None and scopes and (len(scopes) > 1 or scopes[0].place is not None):
        place = chosen_place(opened, stream)
        return None if place and place.is_graph else opened
    return opened


def find_device_of(name: str, arrays: Sequence[Any], device: Any, stream: Any) -> OpenDevice | None:
    """Return the device that the arrays, `device` and `stream` agree on, if they name one."""
    opened = None
    if named := named_device(name, device, stream):
        opened = named._opened or named._open()
    for array in arrays:
        if type(array) is DeviceArray and array._opened is not opened:
            if opened is not None:
                raise ValueError(
                    f"{name}: an operand is on {array._opened.name}, but the call is on "
                    f"{opened.name}; move it with to_device"
                )
            opened = array._opened
    return opened


def _stage(
    function: Function,
    operands: tuple[Any, ...],
    options: tuple[Any, ...],
    shape: Shape,
    dtype: DType,
    outs: tuple[Any, ...] | None,
    device: Any,
    stream: Stream | None,
    place: Place | None = None,
) -> Sequence[Any]:
    """Run a call that the core cannot take as it is, or raise what is wrong with it."""
    is_named = True
    opened = find_device_of(function.name, operands + (outs or ()), device, stream)
    if place is None:
        if opened is None:
            chosen, is_named = default_device()
            opened = chosen._open()
        place = current_place(opened, stream)
    dtype, plain = TYPES[dtype][0], None
    needs = staging.check(function, operands, options, shape, dtype)
    if outs is not None:
        plain = [  # Memory maps, matrices and the like are written through plain views.
            out
            if out is None or type(out) is DeviceArray
            else as_numpy_out(out, f"{function.name}: out")
            for out in outs
        ]
    # Uploading a large table takes longer than cpu does with a few of its rows.
    if not is_named and needs.on_few_rows and not place.opened.is_host:
        return run(function, operands, options, shape, dtype, outs, CPU, None)
    try:
        results = staging.run(function, needs, place, operands, options, shape, dtype, plain)
    except RefusedError as refused:
        if is_named:
            raise refused.args[0] from None
        return run(function, operands, options, shape, dtype, outs, CPU, None)
    if outs is None:
        return results
    return [result if out is None else out for out, result in zip(outs, results, strict=True)]
