"""Does a call in which a kernel would have nothing to visit, and so would check no index.

The host checks an index then, and books what it finds as a kernel's report would be.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aclnn_ops._binding.core import PEEK
from aclnn_ops._calls.function import Function, Needs
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.launch import encode
from aclnn_ops._runtime.open_device import Place


def _peek(name: str, place: Place, index: Any) -> NumpyArray:
    if type(index) is not DeviceArray:
        return index  # type: ignore[no-any-return]
    copy = np.empty(index._shape, index._dtype)
    if copy.size and place.is_graph:
        raise RuntimeError(
            f"{name}: in a Graph block nothing runs, and with empty data this call needs the host, "
            "to check its index"
        )
    return index._copy_to(copy, PEEK) if copy.size else copy


def blame_bad_index(
    function: Function,
    needs: Needs,
    place: Place,
    given: Sequence[Any],
    staged: Sequence[Any],
    options: Sequence[Any],
) -> bool:
    """Return whether an index is bad. `staged` has the inputs on the device, and the outputs."""
    opened, first = place.opened, 0
    for position, allowed in needs.indices.items():
        index = _peek(function.name, place, given[position])
        if (at := allowed.find_bad(index)) is not None:
            value = (int(index.flat[at]) + 2**63) % 2**64 - 2**63
            words, _ = encode(function, place, staged, options, False)
            opened.call(opened.core.aclnnCoreBlame, words, first + at, value)
            return True
        first += index.size
    return False
