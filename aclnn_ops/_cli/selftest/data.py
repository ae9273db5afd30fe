"""The self-test's checks of data as it arrives: integers, padded batches, and `standardize`."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from aclnn_ops._cli.selftest.checks import Check, comparison, float_types, values

_SMALL_INTEGERS = ("int8", "uint8", "int16", "uint16")


def _integers(shape: tuple[int, ...], dtype: str) -> Any:
    """Return integers from the whole range of their type, the same ones every time."""
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, True)


def _casts(x: Any) -> None:
    expected = x.astype(np.float32)
    result = aclnn_ops.to_device(x).astype(np.float32).numpy()
    _reference.check(result, _reference.Expected(expected, expected.dtype))


def _reports_bad_length() -> None:
    lengths = aclnn_ops.to_device(np.array([4, 0, 5]))
    try:
        aclnn_ops.segment_reduce(values((3, 4, 8), "float32"), lengths=lengths).numpy()
    except aclnn_ops.BadIndexError as error:
        if (error.value, error.position) == (5, (2,)):
            return
    raise AssertionError("the length 5 at position 2 was not reported")


def elementwise_checks(device: aclnn_ops.Device) -> Iterator[Check]:
    for dtype in (*_SMALL_INTEGERS, "int32", "uint32", "int64", "uint64"):
        yield f"astype from {dtype}", functools.partial(_casts, _integers((1001,), dtype))
    yield "astype from bool", functools.partial(_casts, _integers((1001,), "int8") > 0)
    for dtype in _SMALL_INTEGERS:
        frame, mean = _integers((30, 50, 3), dtype), np.array([124, 116, 104], "f4")
        options = {"std": mean / 2, "dim": 2, "dtype": "float16"}
        yield comparison("normalize", f"{dtype} pixels", frame, mean, **options)


def statistics_checks(device: aclnn_ops.Device) -> Iterator[Check]:
    for dtype in _SMALL_INTEGERS:
        for dim in ((0, 1), 1):
            x = _integers((40, 300, 3), dtype)
            yield comparison("std_mean_correction", f"{dtype}, dim {dim}", x, dim)
        yield comparison("std_mean_correction", f"{dtype}, rows", _integers((9, 999), dtype), 1)


def standardize_checks(device: aclnn_ops.Device) -> Iterator[Check]:
    for dtype in (*float_types(device), "uint8"):
        x, weight = values((6, 5, 300), dtype), values((300,), dtype)
        for mode in ("standard", "rms", "l2"):
            yield comparison("standardize", f"{mode}, {dtype}", x, -1, mode, weight=weight, bias=1)
        yield comparison("standardize", f"channels last, {dtype}", x, (0, 1))


def segment_checks(device: aclnn_ops.Device) -> Iterator[Check]:
    lengths = np.array([600, 0, 1, 299, 17])
    batch = values((5, 600, 20), "float32")
    batch[np.arange(600) >= lengths[:, None]] = np.nan
    yield comparison("segment_std_mean", "of a padded batch", batch, lengths=lengths)
    options = {"lengths": lengths, "weights": batch[..., 0].copy()}
    yield comparison("segment_reduce", "of a padded batch, with weights", batch, **options)
    index = np.where(np.isnan(batch[..., 0]), 10**6, _integers((5, 600), "uint8"))
    for dtype in _SMALL_INTEGERS:
        table, label = _integers((256, 40), dtype), f"of {dtype} rows, with a padded index"
        yield comparison("segment_reduce", label, table, index=index, lengths=lengths)
    for dim in (1, 2):
        x, offsets = values((3, 20, 20), "float32"), np.array([0, 7, 7, 20])
        yield comparison("segment_reduce", f"along dim {dim}", x, offsets, "amax", dim=dim)
    yield "segment_reduce reports a bad length", _reports_bad_length


def checks(device: aclnn_ops.Device) -> Iterator[Check]:
    """All of the above. Each part needs other families of kernels."""
    for part in (elementwise_checks, statistics_checks, standardize_checks, segment_checks):
        yield from part(device)
