"""The segment operators: gather the rows, and reduce each segment's in float64."""

from typing import Any

import numpy as np

from aclnn_ops._reference.indexing import UFUNCS, resolve
from aclnn_ops._reference.precision import Array, Expected, cancellation, result_type


def _used(index: Array, lengths: Array) -> Array:
    lengths = np.asarray(lengths)
    if ((lengths < 0) | (lengths > index.shape[1])).any():
        raise IndexError(f"a length is outside [0, {index.shape[1]}]")
    return np.arange(index.shape[1]) < lengths[:, None]


class _Segments:
    """The rows that belong to a segment, in order, and how many each segment has."""

    def __init__(
        self,
        x: Array,
        offsets: Array | None,
        lengths: Array | None,
        index: Array | None,
        dim: int | None,
        negative: str,
    ) -> None:
        self._axis = 0  # Of the segments, in a result.
        if lengths is not None and index is None:
            x = np.moveaxis(x, 1 if dim is None else dim, 1)
            index = np.arange(x.shape[0] * x.shape[1]).reshape(x.shape[:2])
            x = x.reshape(index.size, *x.shape[2:])
        elif dim is not None:
            x, self._axis = np.moveaxis(x, dim, 0), dim
        slots: Array = np.arange(len(x))
        if index is not None:
            index = np.asarray(index)
            is_used = np.ones(index.shape, bool) if lengths is None else _used(index, lengths)
            slots = np.full(index.shape, -1)
            slots[is_used] = resolve(index[is_used], len(x), negative)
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
        """Return a result, with its segments on their axis."""
        return np.moveaxis(np.where(self.counts > 0, values, fill_value), 0, self._axis)


def segment_reduce(
    x: Array,
    offsets: Array | None = None,
    reduce: str = "add",
    *,
    index: Array | None = None,
    weights: Array | None = None,
    lengths: Array | None = None,
    dim: int | None = None,
    negative: str = "raise",
    fill_value: float = 0,
    dtype: Any = None,
) -> Expected:
    dtype = result_type(x, dtype)
    with np.errstate(all="ignore"):
        segments = _Segments(x, offsets, lengths, index, dim, negative)
        terms = segments.rows
        if weights is not None:
            terms = terms * segments.per_row(weights.ravel()[segments.members].astype(np.float64))
        if reduce == "mean":
            value, magnitude = segments.mean(), segments.average(np.abs(terms))
        elif UFUNCS[reduce] is np.add:
            value, magnitude = segments.reduce(terms), segments.reduce(np.abs(terms))
        else:
            value = segments.filled(segments.reduce(terms, UFUNCS[reduce]), fill_value)
            return Expected(value.astype(dtype), dtype, any_nan=True, any_zero=True)
    slack = segments.filled(magnitude, 0) * cancellation(x.dtype)
    return Expected(segments.filled(value, fill_value), dtype, slack)


def segment_std_mean(
    x: Array,
    offsets: Array | None = None,
    correction: int = 1,
    *,
    index: Array | None = None,
    lengths: Array | None = None,
    dim: int | None = None,
    negative: str = "raise",
    fill_value: float = np.nan,
    dtype: Any = None,
) -> tuple[Expected, Expected]:
    dtype = result_type(x, dtype)
    with np.errstate(all="ignore"):
        segments = _Segments(x, offsets, lengths, index, dim, negative)
        mean = segments.mean()
        squares = segments.reduce(np.square(segments.deviations(mean)))
        freedom = segments.counts - correction
        variance = np.where(freedom > 0, squares / freedom, squares * 0)
        std = np.sqrt(np.where(np.isfinite(variance), variance, np.nan))  # inf data gives NaN.
        slack = segments.filled(segments.average(np.abs(segments.rows)), 0) * cancellation(x.dtype)
    return (
        Expected(segments.filled(std, fill_value), dtype, 0.0),
        Expected(segments.filled(mean, fill_value), dtype, slack),
    )
