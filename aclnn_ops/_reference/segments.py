"""The segment operators: gather the rows, and reduce each segment's in float64."""

from typing import Any

import numpy as np

from aclnn_ops._reference.indexing import UFUNCS, resolve
from aclnn_ops._reference.precision import Array, Expected, cancellation


class _Segments:
    """The rows that belong to a segment, in order, and how many each segment has."""

    def __init__(self, x: Array, offsets: Array | None, index: Array | None, negative: str) -> None:
        slots: Array = np.arange(len(x)) if index is None else resolve(index, len(x), negative)
        if offsets is None:
            offsets = np.arange(len(slots) + 1) * slots.shape[1]
        offsets, slots = np.asarray(offsets).astype(np.intp), slots.ravel()
        if (np.diff(offsets, prepend=0, append=len(slots)) < 0).any():
            raise IndexError(f"the offsets fall, or are outside [0, {len(slots)}]")
        members = np.arange(offsets[0], offsets[-1])
        self.members = members[slots[members] >= 0]
        self.rows = x[slots[self.members]].astype(np.float64)
        self._bounds = np.searchsorted(self.members, offsets)
        self.counts = self.per_row(np.diff(self._bounds))

    def per_row(self, values: Array) -> Array:
        return values.reshape(-1, *[1] * (self.rows.ndim - 1))

    def reduce(self, rows: Array, ufunc: np.ufunc = np.add) -> Array:
        result = np.zeros((len(self.counts), *rows.shape[1:]))
        has_rows = self.counts.ravel() > 0
        result[has_rows] = ufunc.reduceat(rows, self._bounds[:-1][has_rows])
        return result

    def average(self, rows: Array) -> Array:
        return np.asarray(self.reduce(rows) / np.maximum(self.counts, 1))

    def deviations(self, centres: Array) -> Array:
        return np.asarray(self.rows - np.repeat(centres, self.counts.ravel(), axis=0))

    def mean(self) -> Array:
        mean = self.average(self.rows)
        return np.asarray(mean + np.nan_to_num(self.average(self.deviations(mean))))  # Rounding.

    def filled(self, values: Array, fill_value: float) -> Array:
        return np.where(self.counts > 0, values, fill_value)


def segment_reduce(
    x: Array,
    offsets: Array | None = None,
    reduce: str = "add",
    *,
    index: Array | None = None,
    weights: Array | None = None,
    negative: str = "raise",
    fill_value: float = 0,
    dtype: Any = None,
) -> Expected:
    result_type = np.dtype(dtype or x.dtype.newbyteorder("="))
    with np.errstate(all="ignore"):
        segments = _Segments(x, offsets, index, negative)
        terms = segments.rows
        if weights is not None:
            terms = terms * segments.per_row(weights.ravel()[segments.members].astype(np.float64))
        if reduce == "mean":
            value, magnitude = segments.mean(), segments.average(np.abs(terms))
        elif UFUNCS[reduce] is np.add:
            value, magnitude = segments.reduce(terms), segments.reduce(np.abs(terms))
        else:
            value = segments.filled(segments.reduce(terms, UFUNCS[reduce]), fill_value)
            return Expected(value.astype(result_type), result_type, any_nan=True, any_zero=True)
    slack = magnitude * cancellation(x.dtype)
    return Expected(segments.filled(value, fill_value), result_type, slack)


def segment_std_mean(
    x: Array,
    offsets: Array | None = None,
    correction: int = 1,
    *,
    index: Array | None = None,
    negative: str = "raise",
    fill_value: float = np.nan,
    dtype: Any = None,
) -> tuple[Expected, Expected]:
    result_type = np.dtype(dtype or x.dtype.newbyteorder("="))
    with np.errstate(all="ignore"):
        segments = _Segments(x, offsets, index, negative)
        mean = segments.mean()
        squares = segments.reduce(np.square(segments.deviations(mean)))
        freedom = segments.counts - correction
        variance = np.where(freedom > 0, squares / freedom, squares * 0)
        std = np.sqrt(np.where(np.isfinite(variance), variance, np.nan))  # inf data gives NaN.
        slack = segments.average(np.abs(segments.rows)) * cancellation(x.dtype)
    return (
        Expected(segments.filled(std, fill_value), result_type, 0.0),
        Expected(segments.filled(mean, fill_value), result_type, slack),
    )
