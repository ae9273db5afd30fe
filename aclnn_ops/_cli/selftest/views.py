"""The self-test's checks of copies from and into strided views."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import aclnn_ops
from aclnn_ops._cli.selftest.checks import Check, expect_exactly, integers

View = Callable[[Any], Any]

# An array's shape, and a view of it. Between them they take each kernel that copies.
_VIEWS: dict[str, tuple[tuple[int, ...], View]] = {
    "parts of rows": ((301, 700), lambda x: x[1:, 3:650]),
    "swapped heads": ((3, 70, 9, 128), lambda x: x.transpose(0, 2, 1, 3)),
    "channels first": ((101, 203, 3), lambda x: x.transpose(2, 0, 1)),
    "every other element": ((70001,), lambda x: x[::2]),
    "a column": ((3001, 100), lambda x: x[:, 7]),
    "a transpose": ((512, 768), lambda x: x.T),
    "transposes with tails": ((48, 127, 125), lambda x: x.transpose(0, 2, 1)),
}


def _copy_both_ways(shape: tuple[int, ...], view: View, dtype: str) -> None:
    x = integers(shape, dtype)
    on_device = aclnn_ops.to_device(x)
    expect_exactly(view(on_device).copy().numpy(), view(x))
    view(x)[...] = ~view(x)
    view(on_device)[...] = aclnn_ops.to_device(view(x))
    expect_exactly(on_device.numpy(), x)  # The gaps of the view are as they were.


def _repeat_row(dtype: str) -> None:
    x, row = integers((3001, 7), dtype), integers((1, 5), dtype)
    on_device = aclnn_ops.to_device(x)
    x[:, 1:6], on_device[:, 1:6] = row, aclnn_ops.to_device(row)
    expect_exactly(on_device.numpy(), x)


def checks(device: aclnn_ops.Device) -> Iterator[Check]:
    for dtype in ("uint8", "int16", "int32", "int64"):
        for name, (shape, view) in _VIEWS.items():
            label = f"copy {dtype} {shape}, from and into {name}"
            yield label, functools.partial(_copy_both_ways, shape, view, dtype)
        yield f"copy {dtype}, one row into many", functools.partial(_repeat_row, dtype)
