"""The self-test's checks of the segment operators."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import aclnn_ops
from aclnn_ops._binding.families import SEGMENTS
from aclnn_ops._binding.operators import ADD, DOUBLE, IN, INDEX, INTEGER, OUT, RAISE, Operator
from aclnn_ops._cli.selftest.checks import (
    Check,
    comparison,
    expect_bad_index,
    float_types,
    has_our_kernels,
    values,
)
from aclnn_ops._runtime.launch import launch

# Empty segments, many to a stage, several stages to one, and a hub that the cores share.
_OFFSETS = np.cumsum([0, 0, 1, 2, 3, 0, 0, 17, 100, 1500, 5, *[1] * 300, 0])


class _AsFromC(Operator):
    """An entry point that gets its operands as they are, even if its result is empty."""

    def explain(
        self, operands: Sequence[Any], options: list[int], at: int, value: int
    ) -> Exception:
        return aclnn_ops.BadIndexError(f"{value} at position {at}", value, (at,), 0)


_REDUCE_FROM_C = _AsFromC(
    "aclnnOpsSegmentReduce",
    "x offsets index weights reduce negative fill out",
    x=IN,
    offsets=INDEX,
    index=INDEX,
    weights=IN,
    out=OUT,
    reduce=INTEGER,
    negative=INTEGER,
    fill=DOUBLE,
)


def _reports_bad_offsets() -> None:
    x, offsets = values((4, 8), "float32"), aclnn_ops.to_device([0, 3, 2, 4])
    expect_bad_index(lambda: aclnn_ops.segment_reduce(x, offsets).numpy(), 2, (2,))


def _checks_offsets_alone() -> None:
    """With an empty result, a C program gets the kernel that only checks. Python needs none."""
    with aclnn_ops.Stream() as stream:
        x, out = aclnn_ops.empty((4, 0), np.float32), aclnn_ops.empty((3, 0), np.float32)
        operands = x, aclnn_ops.to_device([0, 3, 2, 4]), None, None, out
        launch(_REDUCE_FROM_C, stream._place, operands, (ADD, RAISE, 0))
        expect_bad_index(stream.synchronize, 2, (2,))


def checks(device: aclnn_ops.Device) -> Iterator[Check]:
    rows = int(_OFFSETS[-1])
    index = np.random.default_rng(0).integers(-5, 50, rows)
    for dtype in float_types(device):
        for width in (3, 300):
            x, label = values((50, width), dtype), f"{dtype}, rows of {width}"
            weights = values((rows,), dtype) / 8
            skip, wrap = ({"index": index, "negative": mode} for mode in ("skip", "wrap"))
            yield comparison(
                "segment_reduce", f"add, {label}", x, _OFFSETS, weights=weights, **skip
            )
            yield comparison("segment_std_mean", label, x, _OFFSETS, **wrap)
        x = values((rows, 20), dtype)
        for reduce in ("mean", "amax", "amin"):
            yield comparison("segment_reduce", f"{reduce}, {dtype}", x, _OFFSETS, reduce)
    table = np.abs(index[:600]).reshape(40, 15).astype(np.int32)
    yield comparison("segment_reduce", "with a 2-D index", values((50, 64), "float32"), index=table)
    hard = values((rows, 3), "float32") * np.array([0, 1, 1], "f4") + np.array(
        [1000.1, 1e6, 0], "f4"
    )
    hard[[5, 700], 2] = np.inf
    yield comparison("segment_std_mean", "of a constant, a large mean and inf", hard, _OFFSETS)
    yield "segment_reduce reports a bad offset", _reports_bad_offsets
    if has_our_kernels(device, SEGMENTS):
        yield "aclnnOpsSegmentReduce checks offsets without results", _checks_offsets_alone
