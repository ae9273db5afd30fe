"""The self-test's checks of the segment operators."""

from collections.abc import Iterator

import numpy as np

import aclnn_ops
from aclnn_ops._cli.selftest.checks import Check, comparison, float_types, values

# Empty segments, many to a stage, several stages to one, and a hub that the cores share.
_OFFSETS = np.cumsum([0, 0, 1, 2, 3, 0, 0, 17, 100, 1500, 5, *[1] * 300, 0])


def _reports_bad_offsets() -> None:
    offsets = aclnn_ops.to_device(np.array([0, 3, 2, 4]))
    try:
        aclnn_ops.segment_reduce(values((4, 8), "float32"), offsets).numpy()
    except aclnn_ops.BadIndexError as error:
        if (error.value, error.position) == (2, (2,)):
            return
    raise AssertionError("the offset 2 at position 2 was not reported")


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
