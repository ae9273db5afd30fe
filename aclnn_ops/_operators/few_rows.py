"""Indexes a large table that the kernels cannot use where it is: byte-swapped, or unaligned.

Such an operand is usually copied whole. Here only the rows that the index hits are copied.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import native
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._binding.operators import WRAP
from aclnn_ops._operators.indices import IndexRange
from aclnn_ops._runtime.host import NumpyArray, address_of

_Run = Callable[..., Sequence[Any]]

_MIN_BYTES = 64 << 10  # A smaller table is quicker to copy.
_FEW = 4  # The hit rows are few if the table is this many times their size.


def _plain(array: NumpyArray) -> NumpyArray:
    return array.astype(native(array.dtype), order="C")


def _is_same_view(table: NumpyArray, out: Any) -> bool:
    return isinstance(out, np.ndarray) and all(
        (
            address_of(table) == address_of(out),
            table.strides == out.strides,
            table.dtype == out.dtype,
        )
    )


def on_few_rows(
    data: Layout, allowed: IndexRange, visited: Shape, *, is_scatter: bool
) -> _Run | None:
    """Return the way to run a gather or scatter on the hit rows, if those are few."""
    dim = allowed.dim
    if data.nbytes < _MIN_BYTES:
        return None
    most = math.prod(visited[:dim]) * allowed.layout.size * math.prod(visited[dim + 1 :])
    if _FEW * most > data.size:
        return None

    def run_on_hit_rows(rerun: _Run, operands: Sequence[Any], outs: Any) -> Sequence[Any]:
        table, index, *others = operands
        if is_scatter and not _is_same_view(table, outs[0]):
            return rerun((_plain(table), index, *others), outs)
        index = index.astype(np.int64)
        if allowed.negative == WRAP:
            index[index < 0] += allowed.size
        hit = np.sort(index[index >= 0])
        hit = hit[np.diff(hit, prepend=-1) > 0]  # np.unique would import all of np.ma.
        where = tuple(hit if axis == dim else slice(size) for axis, size in enumerate(visited))
        rows = _plain(table[where])
        operands = rows, np.where(index < 0, -1, hit.searchsorted(index)), *others
        if not is_scatter:
            return rerun(operands, outs)
        rerun(operands, (rows,))
        table[where] = rows
        return [outs[0]]

    return run_on_hit_rows
