"""Runs a NumPy function in place of an operator that the device lacks."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aclnn_ops._binding.core import PEEK
from aclnn_ops._binding.dtypes import UINT8
from aclnn_ops._binding.operators import IN, OUT, Role
from aclnn_ops._calls import copies
from aclnn_ops._runtime.array import DeviceArray, new_array, upload
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.launch import pass_on
from aclnn_ops._runtime.open_device import Place

# Each device array among a call's arguments, in their order, and what the operator does with it.
Uses = Sequence[tuple[DeviceArray, Role]]


def _store(name: str, returned: Any, outputs: list[NumpyArray]) -> None:
    """Put what the function returned into the outputs, unless it wrote them itself."""
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    if returned is None or all(any(r is array for array in outputs) for r in results):
        return
    if len(results) != len(outputs):
        raise TypeError(
            f"{name}: the fallback returned {len(results)} result(s), but the operator has "
            f"{len(outputs)} output(s); write into the arguments instead, or name the outputs"
        )
    results = [np.array(result) for result in results]  # They may be views of the outputs.
    for result, output in zip(results, outputs, strict=True):
        if (result.shape, result.dtype) != (output.shape, output.dtype):
            raise TypeError(
                f"{name}: the fallback returned {result.dtype} {result.shape} for an output of "
                f"{output.dtype} {output.shape}"
            )
        output[...] = result


def _compute(
    name: str, function: Callable[..., Any], arguments: Sequence[Any], uses: Uses
) -> dict[DeviceArray, NumpyArray]:
    """Call the function with a NumPy copy of each device array, and return those of the outputs."""
    on_host = {array: array._copy_to(np.empty(array.shape, array.dtype), PEEK) for array, _ in uses}
    outputs = [array for array, role in uses if role is not IN]
    for array, copy in on_host.items():
        copy.flags.writeable = array in outputs

    def convert(value: Any) -> Any:
        if isinstance(value, list | tuple) and any(type(item) is DeviceArray for item in value):
            return list(map(convert, value))
        return on_host[value] if type(value) is DeviceArray else value

    written = [on_host[array] for array in outputs]
    _store(name, function(*map(convert, arguments)), written)
    return dict(zip(outputs, written, strict=True))


def _run(
    name: str, function: Callable[..., Any], arguments: Sequence[Any], uses: Uses, place: Place
) -> None:
    # An array without elements holds the inputs' late errors, since an output may be an input too.
    errors = new_array(place.opened, (0,), UINT8)
    pass_on(place, [array for array, role in uses if role is not OUT], errors)
    # Garbage might make the function raise an error of its own, which would hide the real one.
    if errors._read(0, PEEK):
        for array, role in uses:
            if role is not IN:
                pass_on(place, [errors], array, role)
        return
    results = _compute(name, function, arguments, uses)
    for array, source in [(array, upload(place.opened, new)) for array, new in results.items()]:
        pass_on(place, [errors], source)
        copies.copy(place, source, array)


def run_fallback(
    name: str, function: Callable[..., Any], arguments: Sequence[Any], uses: Uses, place: Place
) -> None:
    place.run_on_host(functools.partial(_run, name, function, arguments, uses))
