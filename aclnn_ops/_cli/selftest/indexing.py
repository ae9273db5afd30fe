"""The self-test's checks of gather and scatter."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import aclnn_ops
from aclnn_ops._binding.dtypes import TYPE_CODES
from aclnn_ops._cli.selftest.checks import Check, comparison, float_types, values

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


def checks(device: aclnn_ops.Device) -> Iterator[Check]:
    floats = float_types(device)
    rng = np.random.default_rng(0)
    cases: list[tuple[Any, str | None]] = [
        (dtype, None) for dtype in TYPE_CODES if dtype != "complex128"
    ]
    cases += [
        (dtype, reduce)
        for dtype in floats + _INTEGERS
        for reduce in ("add", "multiply", "amax", "amin")
    ]
    cases += [(dtype, "mean") for dtype in floats]
    for number, (dtype, reduce) in enumerate(cases):
        for position, (shape, dim, count) in enumerate(_INDEXINGS):
            visited = (*shape[:dim], count, *shape[dim + 1 :])
            x, updates = values(shape, dtype), values(visited, dtype)
            options: dict[str, Any] = (
                {"include_self": (number + position) % 3 > 0} if reduce else {}
            )
            for suffix, index_shape in (("", visited), ("_slices", (count,))):
                index = rng.integers(0, shape[dim], index_shape).astype(
                    "int32" if position % 2 else "int64"
                )
                label = f"{dtype} {shape} dim {dim} {index.dtype}"
                if reduce is None:
                    yield comparison(f"gather{suffix}", label, x, index, dim)
                label += f" {reduce} {options or ''}"
                arguments = x, dim, index, updates, reduce
                yield comparison(f"scatter{suffix}", label, *arguments, **options)
