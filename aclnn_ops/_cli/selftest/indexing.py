"""The self-test's checks of gather and scatter."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import aclnn_ops
from aclnn_ops._binding.dtypes import TYPE_CODES
from aclnn_ops._binding.families import SCATTER
from aclnn_ops._cli.selftest.checks import (
    Check,
    comparison,
    expect_bad_index,
    expect_exactly,
    float_types,
    has_our_kernels,
    values,
)
from aclnn_ops._reference.any_order import for_any_order


class _Indexing(NamedTuple):
    shape: tuple[int, ...]  # The data's.
    dim: int
    length: int  # The index's, along dim.
    suffix: str = ""  # "_slices" for that form of the operator.

    @property
    def visited(self) -> tuple[int, ...]:
        return (*self.shape[: self.dim], self.length, *self.shape[self.dim + 1 :])

    def draw(self, turn: int) -> tuple[Any, str]:
        """Return an index and `negative`. Trying all kinds would take long, so they take turns."""
        negative, size = ["raise", "skip", "raise", "wrap", "raise"][turn % 5], self.shape[self.dim]
        lowest = 0 if negative == "raise" else -size // 2
        shape = self.length if self.suffix else self.visited
        index = np.random.default_rng(turn).integers(
            lowest, size, shape, "i4" if turn % 2 else "i8"
        )
        return index, negative


_INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]
_MOVABLE = [name for name in TYPE_CODES if name != "complex128" and "float8" not in name]
_MOVABLE.append("float8_e4m3fn")
# Every dtype and reduction runs on these.
_SMALL = [
    _Indexing(shape, dim, length, suffix)
    for suffix in ("", "_slices")
    for shape, dim, length in [
        ((7, 3), 0, 5),
        ((33, 1001), 1, 517),
        ((301, 130), 0, 700),
        ((3, 5, 67), 1, 4),
        ((200003,), 0, 1000),
        ((9001, 40), 0, 50),
    ]
]
# These reach the kernels that only larger calls take. One dtype of each size runs on them.
_WINDOWS, _TRANSPOSED = _Indexing((60001,), 0, 30001), _Indexing((6001, 70), 0, 1001)
_SORTED = [_Indexing((1000,), 0, 70001), _Indexing((300, 8), 0, 12001, "_slices")]
_SELECTS = _Indexing((2, 2001), 0, 3)
_FEW_MODES = [("uint8", None), ("float16", "mean"), ("float32", "add"), ("int64", "amax")]


def _gather(indexing: _Indexing, dtype: str, turn: int) -> Check:
    shape, dim, _, suffix = indexing
    index, negative = indexing.draw(turn)
    label = f"{dtype} {shape} dim {dim} {index.dtype} {negative}"
    padding = {"negative": negative, "fill_value": int(negative == "skip")}
    return comparison(f"gather{suffix}", label, values(shape, dtype), index, dim, **padding)


def _gather_reports_bad_index() -> None:
    x, index = aclnn_ops.to_device(values((1000,), "float32")), aclnn_ops.to_device([3, 2**32])
    expect_bad_index(lambda: aclnn_ops.gather(x, index).numpy(), 2**32, (1,))


def gather_checks(device: aclnn_ops.Device) -> Iterator[Check]:
    for number, dtype in enumerate(_MOVABLE):
        for turn, indexing in enumerate(_SMALL, number):
            yield _gather(indexing, dtype, turn)
    for turn, (dtype, _) in enumerate(_FEW_MODES):
        for indexing in (_WINDOWS, _TRANSPOSED):
            yield _gather(indexing, dtype, turn)
    yield "gather reports a bad index", _gather_reports_bad_index


def _scatter(
    indexing: _Indexing, dtype: str, reduce: str | None, turn: int, *, keeps_order: bool
) -> Check:
    shape, dim, _, suffix = indexing
    index, negative = indexing.draw(turn)
    options: dict[str, Any] = {"reduce": reduce, "include_self": not reduce or turn % 3 > 0}
    options["negative"] = negative
    arguments = values(shape, dtype), dim, index, values(indexing.visited, dtype)
    if not keeps_order:
        arguments = for_any_order(f"scatter{suffix}", arguments, **options)
    label = f"{dtype} {shape} dim {dim} {index.dtype} {options}"
    return comparison(f"scatter{suffix}", label, *arguments, **options)


def _scatter_in_place(length: int) -> None:
    """A short index is checked by the kernel that writes, and a long one by a kernel before it."""
    x, index = values((length,), "float32"), np.arange(length)[::-1].copy()
    target, updates = aclnn_ops.to_device(x), aclnn_ops.to_device(x)
    aclnn_ops.scatter(target, 0, aclnn_ops.to_device(index), updates, out=target)
    index[-2] = 2**32
    aclnn_ops.scatter(target, 0, aclnn_ops.to_device(index), 0, out=target)
    expect_bad_index(target.numpy, 2**32, (length - 2,))
    expect_exactly(target.numpy(), x[::-1])


def scatter_checks(device: aclnn_ops.Device) -> Iterator[Check]:
    check = functools.partial(_scatter, keeps_order=has_our_kernels(device, SCATTER))
    floats = float_types(device)
    modes: list[tuple[str, str | None]] = [
        *itertools.product(_MOVABLE, [None]),
        *itertools.product(floats + _INTEGERS, ["add", "multiply", "amax", "amin"]),
        *itertools.product(floats, ["mean"]),
    ]
    for number, (dtype, reduce) in enumerate(modes):
        for turn, indexing in enumerate(_SMALL, number):
            yield check(indexing, dtype, reduce, turn)
    for turn, (dtype, reduce) in enumerate(_FEW_MODES):
        for indexing in (_WINDOWS, _TRANSPOSED, _SELECTS, *_SORTED):
            yield check(indexing, dtype, reduce, turn)
    x, index = values((301, 130), "float16"), np.arange(300, 0, -7)
    for label, updates in (("a number", 2), ("one row", x[:1]), ("one column", x[index, :1])):
        yield comparison("scatter_slices", f"of {label}", x, 0, index, updates, "add")
    for length in (5, 20011):
        label = f"scatter of {length} in place, and then with a bad index"
        yield label, functools.partial(_scatter_in_place, length)
