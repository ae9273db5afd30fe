"""Runs a NumPy function in place of an operator that the device lacks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aclnn_ops._operators.creation import to_device
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.stream import Stream


def _store(name: str, returned: Any, given: list[NumpyArray], outputs: list[NumpyArray]) -> None:
    """Put what the function returned into the outputs, unless it wrote them itself."""
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    if returned is None or all(any(r is array for array in outputs or given) for r in results):
        return
    if len(results) != len(outputs):
        raise TypeError(
            f"{name}: the fallback returned {len(results)} result(s), but the prototype has "
            f"{len(outputs)} output(s); write into the arguments instead"
        )
    results = [np.array(result) for result in results]  # They may be views of the outputs.
    for result, output in zip(results, outputs, strict=True):
        if (result.shape, result.dtype) != (output.shape, output.dtype):
            raise TypeError(
                f"{name}: the fallback returned {result.dtype} {result.shape} for an output of "
                f"{output.dtype} {output.shape}"
            )
        output[...] = result


def run_fallback(
    name: str,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    outputs: Sequence[DeviceArray],
    stream: Stream | None,
) -> None:
    """Call the function with a NumPy copy of each device array, and copy back what it changes."""
    copies: dict[int, tuple[DeviceArray, NumpyArray, bytes]] = {}

    def on_host(value: Any) -> Any:
        if isinstance(value, list | tuple) and any(isinstance(v, DeviceArray) for v in value):
            return list(map(on_host, value))
        if not isinstance(value, DeviceArray):
            return value
        if id(value) not in copies:
            copy = value.numpy()
            copy.flags.writeable = value._writable
            copies[id(value)] = value, copy, copy.tobytes()
        return copies[id(value)][1]

    returned = function(*map(on_host, arguments))
    _store(name, returned, [copy for _, copy, _ in copies.values()], list(map(on_host, outputs)))
    # Some of CANN's prototypes call an output const, so those count if they have changed.
    for array, copy, before in copies.values():
        if any(array is output for output in outputs) or copy.tobytes() != before:
            to_device(copy, out=array, stream=stream)
