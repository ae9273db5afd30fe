"""The self-test's checks of the statistics and of standardize."""

import functools
from collections.abc import Iterator

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from aclnn_ops._binding.families import STATISTICS
from aclnn_ops._cli.selftest.checks import (
    SMALL_INTEGERS,
    Check,
    comparison,
    float_types,
    has_our_kernels,
    integers,
    values,
)

# Chosen to reach each tiling: tails, short and long rows, columns, and axes beyond the buffer.
_REDUCTIONS = [
    ((7, 3), 1),
    ((130, 1001), 1),
    ((1001, 130), 0),
    ((20011, 3), 0),
    ((300007,), 0),
    ((5, 6, 7, 9, 8), (0, 2, 4)),
    ((4, 1), 1),
    ((3001, 41), 1),
    ((1501, 33), 0),
    ((2003, 16), 1),
]


def _merge_moments(shape: tuple[int, ...]) -> None:
    """In batches so small, a mean that was rounded to float32 would show in the std."""
    x = values(shape, "float32") + np.float32(1e6)
    total = aclnn_ops.Moments.of(x[:3], 0) + aclnn_ops.Moments.of(x[3:], 0)
    results = total.std().astype(np.float32), total.mean.astype(np.float32)
    _reference.check(results, _reference.std_mean_correction(x, 0))


def checks(device: aclnn_ops.Device) -> Iterator[Check]:
    for dtype in float_types(device):
        for shape, dim in _REDUCTIONS:
            x, label = values(shape, dtype), f"{dtype} {shape} dim {dim}"
            yield comparison("std_mean_correction", label, x, dim)
            yield comparison("reduce_std_with_mean", label, x, x[:1], dim)
            if x.ndim > 1:
                yield comparison("batch_norm_stats", label, x)
    for dtype in SMALL_INTEGERS:
        for shape, dims in [((40, 300, 3), (0, 1)), ((40, 300, 3), (1,)), ((9, 999), (1,))]:
            label = f"{dtype} {shape} dim {dims}"
            yield comparison("std_mean_correction", label, integers(shape, dtype), dims)
    for dtype in (*float_types(device), "uint8"):
        x, weight = values((6, 5, 300), dtype), values((300,), dtype)
        for mode in ("standard", "rms", "l2"):
            yield comparison("standardize", f"{mode}, {dtype}", x, -1, mode, weight=weight, bias=1)
        yield comparison("standardize", f"as a layer norm, {dtype}", x, weight=weight, bias=weight)
        yield comparison("standardize", f"channels last, {dtype}", x, (0, 1))
    hard = {
        "a large mean": values((20000, 2), "float32") + 1e6,
        "inf and NaN": np.array([[np.inf, 1, 1], [2, np.nan, 2]], np.float32),
        "a variance beyond float16": np.array([-300, 0, 300], np.float16),
        "nothing, which gives NaN": np.zeros((0, 3), np.float32),
    }
    if has_our_kernels(device, STATISTICS):  # CANN's operators do not promise an exact 0.
        hard["a constant"] = np.full((20000, 2), 1000.1, np.float32)
    for label, x in hard.items():
        yield comparison("std_mean_correction", f"of {label}", x, 0)
    yield "Moments of a large mean", functools.partial(_merge_moments, (10, 130))
