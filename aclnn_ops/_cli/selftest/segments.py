"""The self-test's checks of the segment operators."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import aclnn_ops
from aclnn_ops._binding.families import SEGMENTS
from aclnn_ops._binding.operators import ADD, DOUBLE, IN, INDEX, INTEGER, OUT, RAISE
from aclnn_ops._calls.function import Kernel
from aclnn_ops._cli.selftest.checks import (
    SMALL_INTEGERS,
    Check,
    comparison,
    expect_bad_index,
    float_types,
    has_our_kernels,
    integers,
    values,
)
from aclnn_ops._runtime.launch import launch

# Empty segments, many to a stage, several stages to one, and a hub that the cores share.
_OFFSETS = np.cumsum([0, 0, 1, 2, 3, 0, 0, 17, 100, 1500, 5, *[1] * 300, 0])


class _AsFromC(Kernel):
    """An entry point that gets its operands as they are, even if its result is empty."""

    def explain(
        self, operands: Sequence[Any], options: list[int], at: int, value: int
    ) -> Exception:
        return aclnn_ops.BadIndexError(f"{value} at position {at}", value, (at,), 0)


_REDUCE_FROM_C = _AsFromC(
    SEGMENTS,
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


def _reports_bad_length() -> None:
    x, lengths = values((3, 4, 8), "float32"), aclnn_ops.to_device([4, 0, 5])
    expect_bad_index(lambda: aclnn_ops.segment_reduce(x, lengths=lengths).numpy(), 5, (2,))


def _checks_offsets_alone() -> None:
    """With an empty result, a C program gets the kernel that only checks. Python needs none."""
    with aclnn_ops.Stream() as stream:
        x, out = aclnn_ops.empty((4, 0), np.float32), aclnn_ops.empty((3, 0), np.float32)
        operands = x, aclnn_ops.to_device([0, 3, 2, 4]), None, None, out
        launch(_REDUCE_FROM_C, stream._place, operands, (ADD, RAISE, 0))
        expect_bad_index(stream.synchronize, 2, (2,))


def _padded_checks() -> Iterator[Check]:
    lengths = np.array([600, 0, 1, 299, 17])
    is_padding = np.arange(600) >= lengths[:, None]
    for padding in (1e30, np.nan):
        batch, label = values((5, 600, 20), "float32"), f"of a batch padded with {padding}"
        batch[is_padding] = padding
        yield comparison("segment_std_mean", label, batch, lengths=lengths, fill_value=0)
        weights = values((5, 600), "float32")
        yield comparison("segment_reduce", label, batch, lengths=lengths, weights=weights)
    index = np.where(is_padding, 10**6, integers((5, 600), "uint8").astype(np.int64))
    for dtype in SMALL_INTEGERS:
        table, label = integers((256, 40), dtype), f"of {dtype} rows, with a padded index"
        yield comparison("segment_reduce", label, table, index=index, lengths=lengths)
    yield "segment_reduce reports a bad length", _reports_bad_length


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
            yield comparison("segment_std_mean", label, x, _OFFSETS, fill_value=-1, **wrap)
        x = values((rows, 20), dtype)
        for reduce in ("mean", "amax", "amin"):
            yield comparison("segment_reduce", f"{reduce}, {dtype}", x, _OFFSETS, reduce)
    table = np.abs(index[:600]).reshape(40, 15).astype(np.int32)
    yield comparison("segment_reduce", "with a 2-D index", values((50, 64), "float32"), index=table)
    x, offsets = values((3, 20, 20), "float32"), np.array([0, 7, 7, 20])
    for dim, reduce in itertools.product((1, 2), ("add", "amax")):
        yield comparison("segment_reduce", f"{reduce} along dim {dim}", x, offsets, reduce, dim=dim)
    x = values((rows, 3), "float32")
    hard = {"a large mean": x + 1e6, "inf": np.where(x > 9, np.inf, x)}
    if has_our_kernels(device, SEGMENTS):  # CANN's operators do not promise an exact 0.
        hard["a constant"] = np.full_like(x, 1000.1)
    for label, x in hard.items():
        yield comparison("segment_std_mean", f"of {label}", x, _OFFSETS, fill_value=0)
    yield comparison(
        "segment_std_mean", "with NaN for nothing", values((4, 3), "float16"), [0, 0, 4]
    )
    yield from _padded_checks()
    yield "segment_reduce reports a bad offset", _reports_bad_offsets
    if has_our_kernels(device, SEGMENTS):
        yield "aclnnOpsSegmentReduce checks offsets without results", _checks_offsets_alone
