"""Does a call without our kernel: on CANN's own operators, or where there is nothing to visit.

Nothing on the device checks an index then, so the host does, and books what it finds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aclnn_ops._binding.core import PEEK
from aclnn_ops._binding.operators import TARGET
from aclnn_ops._calls import vendor
from aclnn_ops._calls.function import Needs
from aclnn_ops._calls.vendor.context import Context
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.launch import encode, pass_on


def compose(
    on: Context, needs: Needs, given: Sequence[Any], staged: list[Any], options: Sequence[Any]
) -> None:
    """`given` holds the caller's inputs, and `staged` those on the device and then the outputs."""
    function, first = on.function, 0
    for position, allowed in needs.indices.items():
        index = given[position]
        if type(index) is DeviceArray:
            index = _peek(on, index)
            if (at := allowed.find_bad(index)) is not None:
                value = (int(index.flat[at]) + 2**63) % 2**64 - 2**63
                return _blame(on, staged, options, first + at, value)
        on.on_host[position] = index
        first += index.size
    if on.is_in_place and function.operand_roles[-1] == TARGET and not on.place.is_graph:
        opened = on.place.opened
        for array in staged[1:-1]:
            if type(array) is DeviceArray and opened.call(
                opened.core.aclnnCoreIsSpoiled, array._record
            ):
                return _blame(on, staged, options, -1, 0)
    if needs.without_kernel is None:
        vendor.COMPOSITIONS[function.entry](on, *staged, *options)
    elif not on.is_in_place:
        needs.without_kernel(on.place, *staged)
        for output in staged[len(given) :]:
            pass_on(on.place, staged[: len(given)], output)
    return None


def _peek(on: Context, index: DeviceArray) -> NumpyArray:
    copy = np.empty(index._shape, index._dtype)
    if copy.size and on.place.is_graph:
        raise RuntimeError(
            f"{on.function.name}: in a Graph block nothing runs, and on {on.place.opened.name} "
            "this call needs the host, to check its index"
        )
    return index._copy_to(copy, PEEK) if copy.size else copy


def _blame(on: Context, staged: list[Any], options: Sequence[Any], at: int, value: int) -> None:
    opened, (words, _) = on.place.opened, encode(on.function, on.place, staged, options, False)
    opened.call(opened.core.aclnnCoreBlame, words, at, value)
