"""The way of every call: choose the device, make the results, and offer it all to the core."""

import struct
from collections.abc import Sequence
from math import prod
from typing import Any

from numpy import empty, ndarray

from aclnn_ops._binding.acl import BAD_ARGUMENT
from aclnn_ops._binding.core import TYPES
from aclnn_ops._binding.dtypes import DType
from aclnn_ops._binding.layout import Shape
from aclnn_ops._calls import staging
from aclnn_ops._calls.function import Function, RefusedError
from aclnn_ops._errors import AclError
from aclnn_ops._runtime.array import DeviceArray, as_numpy_out, new_array
from aclnn_ops._runtime.defaults import default_device, defaults
from aclnn_ops._runtime.device import CPU
from aclnn_ops._runtime.launch import try_launch
from aclnn_ops._runtime.open_device import OpenDevice
from aclnn_ops._runtime.results import LARGE, new_result
from aclnn_ops._runtime.scopes import chosen_place, open_scopes
from aclnn_ops._runtime.stream import Stream, current_place, named_device

# What a mistake in the arguments can lead to before they have been checked.
_SYMPTOMS = (struct.error, MemoryError, OverflowError, TypeError, ValueError)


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

    This is written out for NumPy arrays on cpu, where a whole call takes a few microseconds.
    """
    words, records = [], b""
    for operand in operands:
        if type(operand) is ndarray:
            words.append(id(operand))
        elif operand is None:
            words.append(0)
        elif type(operand) is bytes:
            words.append(1)
            records += operand
        else:
            return _run_anywhere(function, operands, options, shape, dtype, outs, device, stream)
    if stream is not None or open_scopes.get():
        chosen = _chosen_device(function, device, stream)[0]
        place = chosen._opened and chosen_place(chosen._opened, stream)
        opened = CPU._opened if chosen is CPU and not (place and place.is_graph) else None
    elif device is None:
        opened = CPU._opened if defaults.device is CPU else None
    else:
        opened = CPU._opened if device is CPU or (type(device) is str and device == "cpu") else None
    if opened is None:
        return _run_anywhere(function, operands, options, shape, dtype, outs, device, stream)

    dtype, _, itemsize = TYPES[dtype]
    try:
        if outs is None:
            make = empty if prod(shape) * itemsize < LARGE else new_result
            results: Sequence[Any]
            if function.result_count == 1:
                results = (make(shape, dtype),)
                words.append(id(results[0]))
            else:
                results = [make(shape, dtype) for _ in range(function.result_count)]
                words += map(id, results)
        else:
            for out in (results := outs):
                if type(out) is not ndarray or out.shape != shape or out.dtype != dtype:
                    break
                words.append(id(out))
        if len(words) == len(function.operand_roles):
            entry = opened.entries[function]
            call = function.pack(entry, 0, outs is not None, *words, *options) + records
            result = opened.run(call)
            if result == 0 or opened.resume(result, opened.run, call) == 0:
                return results
    except AclError as error:
        if error.code != BAD_ARGUMENT:
            staging.check(function, operands, options, shape, dtype)
            raise
    except _SYMPTOMS:
        staging.check(function, operands, options, shape, dtype)
        raise
    results = ()
    return _run_anywhere(function, operands, options, shape, dtype, outs, device, stream)


def _chosen_device(function: Function, device: Any, stream: Any) -> tuple[Any, bool]:
    """Return the device of a call without device arrays, and whether anybody named it."""
    if device is None and stream is None:
        return default_device()
    return named_device(function.name, device, stream), True


def find_device_of(name: str, arrays: Sequence[Any], device: Any, stream: Any) -> OpenDevice | None:
    """Return the device that the arrays, `device` and `stream` agree on, if they name one."""
    opened = None
    if device is None and type(stream) is Stream and not stream._place.is_closed:
        opened = stream._opened
    elif named := named_device(name, device, stream):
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


def _takes_result(out: Any, shape: Shape, dtype: DType) -> bool:
    is_writable = type(out) is ndarray or (type(out) is DeviceArray and out._writable)
    return is_writable and out.shape == shape and out.dtype == dtype


def _run_anywhere(
    function: Function,
    operands: tuple[Any, ...],
    options: tuple[Any, ...],
    shape: Shape,
    dtype: DType,
    outs: tuple[Any, ...] | None,
    device: Any,
    stream: Stream | None,
) -> Sequence[Any]:
    arrays = operands if outs is None else operands + outs
    opened, is_named = find_device_of(function.name, arrays, device, stream), True
    if opened is None:
        chosen, is_named = default_device()
        opened = chosen._open()
    place, dtype = current_place(opened, stream), TYPES[dtype][0]

    if opened.has_our_kernels and DeviceArray in map(type, arrays):
        results: Sequence[Any] = ()
        try:
            if outs is None:
                results = [new_array(opened, shape, dtype) for _ in range(function.result_count)]
            elif all([_takes_result(out, shape, dtype) for out in outs]):  # noqa: C419
                results = outs
            if results and try_launch(function, place, (*operands, *results), options, bool(outs)):
                return results
        except AclError as error:
            if error.code != BAD_ARGUMENT:
                staging.check(function, operands, options, shape, dtype)
                raise
        except _SYMPTOMS:
            staging.check(function, operands, options, shape, dtype)
            raise

    needs = staging.check(function, operands, options, shape, dtype)
    given = outs or (None,) * function.result_count
    plain = [  # Memory maps, matrices and the like are written through plain views.
        out
        if out is None or type(out) is DeviceArray
        else as_numpy_out(out, f"{function.name}: out")
        for out in given
    ]
    try:
        results = staging.run(function, needs, place, operands, options, shape, dtype, plain)
    except RefusedError as refused:
        if is_named:
            raise refused.args[0] from None
        return run(function, operands, options, shape, dtype, outs, CPU, None)
    return [result if out is None else out for out, result in zip(given, results, strict=True)]
