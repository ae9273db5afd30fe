"""The self-test's checks of gather and scatter."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

import aclnn_ops
from aclnn_ops._binding.dtypes import TYPE_CODES
from aclnn_ops._cli.selftest.checks import Check, comparison, float_types, has_our_kernels, values
from aclnn_ops._reference.any_order import for_any_order

_INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]
# The data's shape, dim, and the number of indices along it. Chosen to reach each tiling.
_INDEXINGS = [
    ((7, 3), 0, 5),
    ((33, 1001), 1, 517),
    ((301, 130), 0, 700),
    ((3, 5, 67), 1, 4),
    ((200003,), 0, 1000),
    ((9001, 40), 0, 50),
]


def _dtypes_and_reductions(floats: list[str]) -> Iterator[tuple[str, str | None]]:
    movable = [name for name in TYPE_CODES if name != "complex128" and "float8" not in name]
    yield from itertools.product([*movable, "float8_e4m3fn"], [None])
    yield from itertools.product(floats + _INTEGERS, ["add", "multiply", "amax", "amin"])
    yield from itertools.product(floats, ["mean"])


def _checks_of(
    dtype: str, reduce: str | None, position: int, turn: int, *, keeps_order: bool
) -> Iterator[Check]:
    """Check one layout. Trying every option on it would take too long, so they take turns."""
    shape, dim, count = _INDEXINGS[position]
    visited = (*shape[:dim], count, *shape[dim + 1 :])
    x, updates = values(shape, dtype), values(visited, dtype)
    negative = ["raise", "skip", "raise", "wrap", "raise"][turn % 5]
    options: dict[str, Any] = {"reduce": reduce, "include_self": not reduce or turn % 3 > 0}
    options["negative"] = negative
    lowest = 0 if negative == "raise" else -shape[dim] // 2
    rng = np.random.default_rng(turn)
    for suffix, index_shape in (("", visited), ("_slices", (count,))):
        index = rng.integers(lowest, shape[dim], index_shape, "i4" if position % 2 else "i8")
        label = f"{dtype} {shape} dim {dim} {index.dtype}"
        if reduce is None:
            padding = {"negative": negative, "fill_value": int(negative == "skip")}
            yield comparison(f"gather{suffix}", f"{label} {negative}", x, index, dim, **padding)
        arguments = x, dim, index, updates
        if not keeps_order:
            arguments = for_any_order(f"scatter{suffix}", arguments, **options)
        yield comparison(f"scatter{suffix}", f"{label} {options}", *arguments, **options)


def checks(device: aclnn_ops.Device) -> Iterator[Check]:
    keeps_order = has_our_kernels(device)
    for number, (dtype, reduce) in enumerate(_dtypes_and_reductions(float_types(device))):
        for position in range(len(_INDEXINGS)):
            yield from _checks_of(
                dtype, reduce, position, number + position, keeps_order=keeps_order
            )
    x, index = values((301, 130), "float16"), np.arange(300, 0, -7)
    for label, updates in (("a number", 2), ("one row", x[:1]), ("one column", x[index, :1])):
        yield comparison("scatter_slices", f"of {label}", x, 0, index, updates, "add")
