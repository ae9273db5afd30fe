"""Gather and scatter, as plain loops over the index."""

from typing import Any

import numpy as np

from aclnn_ops._reference.precision import TOLERANCES, Array, Expected, cancellation

OVERWRITES = (None, "update", "none")
UFUNCS: dict[str, np.ufunc] = {
    **dict.fromkeys(["add", "sum"], np.add),
    **dict.fromkeys(["multiply", "prod", "mul"], np.multiply),
    **dict.fromkeys(["amax", "max"], np.maximum),
    **dict.fromkeys(["amin", "min"], np.minimum),
}


def resolve(index: Array, size: int, negative: str) -> Array:
    """Return the index as intp, with values below 0 only where they are to be skipped."""
    index = np.asarray(index).astype(np.intp)
    lowest = {"raise": 0, "wrap": -size, "skip": np.iinfo(np.intp).min}[negative]
    if index.size and not lowest <= index.min() <= index.max() < size:
        raise IndexError(f"the index is outside [{lowest}, {size})")
    return np.where(index < 0, index + size, index) if negative == "wrap" else index


def _coordinates(index: Array, dim: int) -> tuple[Array, ...]:
    """Return the data's coordinates for each position of the index."""
    coordinates: list[Array] = list(np.indices(index.shape, sparse=True))
    coordinates[dim] = index
    return tuple(coordinates)


def _pad(x: Array, index: Array, dim: int, fill_value: Any) -> tuple[Array, Array]:
    """Append a slice of `fill_value` along `dim`, and point each skipped index at it."""
    if not (index < 0).any():
        return x, index
    shape = list(x.shape)
    shape[dim] = 1
    return np.concatenate([x, np.full(shape, fill_value, x.dtype)], dim), np.maximum(index, -1)


def gather(
    x: Array, index: Array, dim: int = 0, *, negative: str = "raise", fill_value: Any = 0
) -> Expected:
    x, index = _pad(x, resolve(index, x.shape[dim], negative), dim, fill_value)
    return Expected(x[_coordinates(index, dim)], x.dtype.newbyteorder("="))


def gather_slices(
    x: Array, index: Array, dim: int = 0, *, negative: str = "raise", fill_value: Any = 0
) -> Expected:
    x, index = _pad(x, resolve(index, x.shape[dim], negative), dim, fill_value)
    return Expected(np.asarray(np.take(x, index, dim)), x.dtype.newbyteorder("="))


def _exact_mean(data: Array, slots: Array, values: Array, include_self: bool) -> Expected:
    keeps_self = (np.bincount(slots, minlength=data.size) == 0) | include_self
    slots = np.concatenate([np.flatnonzero(keeps_self), slots])
    terms = np.concatenate([data.ravel()[keeps_self], values]).astype(np.float64)
    counts = np.bincount(slots, minlength=data.size)

    def average(weights: Array) -> Array:
        return np.asarray(np.bincount(slots, weights, data.size) / counts)

    mean = average(terms)
    mean += np.nan_to_num(average(terms - mean[slots]))  # The sum's rounding.
    slack = average(np.abs(terms)) * cancellation(data.dtype)
    return Expected(mean.reshape(data.shape), data.dtype, slack.reshape(data.shape))


def _plain_loop(
    data: Array, slots: Array, values: Array, ufunc: np.ufunc, include_self: bool
) -> Expected:
    result, dtype = data.ravel(), data.dtype
    if dtype.name in ("float16", "bfloat16"):
        result, values = result.astype(np.float32), values.astype(np.float32)
    if not include_self:  # The first update of each slot replaces its old value.
        first = np.unique(slots, return_index=True)[1]
        result[slots[first]] = values[first]
        slots, values = np.delete(slots, first), np.delete(values, first)
    ufunc.at(result, slots, values)
    result = result.astype(dtype).reshape(data.shape)
    is_float = dtype.name in TOLERANCES
    return Expected(result, dtype, any_nan=is_float, any_zero=ufunc in (np.maximum, np.minimum))


def scatter(
    data: Array,
    dim: int,
    indices: Array,
    updates: Any,
    reduce: str | None = None,
    *,
    include_self: bool = True,
    negative: str = "raise",
) -> Expected:
    """Run the plain loop over `dim`, in float32 for half types. Only a mean is exact instead."""
    data = data.astype(data.dtype.newbyteorder("="), order="C")
    indices = resolve(indices, data.shape[dim], negative)
    updates = np.asarray(updates, data.dtype)
    if updates.ndim:
        updates = updates[tuple(map(slice, indices.shape))]
    steps = [stride // data.itemsize for stride in data.strides]
    offsets = sum(at * step for at, step in zip(_coordinates(indices, dim), steps, strict=True))
    is_applied = indices >= 0
    slots = np.asarray(offsets)[is_applied]
    values = np.broadcast_to(updates, indices.shape)[is_applied]
    if reduce is None or reduce in OVERWRITES:
        data.ravel()[slots] = values  # NumPy assigns in order, so the last one wins.
        return Expected(data, data.dtype)
    with np.errstate(all="ignore"):
        if reduce == "mean":
            return _exact_mean(data, slots, values, include_self)
        return _plain_loop(data, slots, values, UFUNCS[reduce], include_self)


def scatter_slices(
    data: Array,
    dim: int,
    indices: Array,
    updates: Any,
    reduce: str | None = None,
    *,
    include_self: bool = True,
    negative: str = "raise",
) -> Expected:
    dim %= data.ndim
    before, after = data.shape[:dim], data.shape[dim + 1 :]
    visited = (*before, indices.size, *after)
    index = np.broadcast_to(indices.reshape(indices.size, *[1] * len(after)), visited)
    if np.ndim(updates):
        updates = np.broadcast_to(updates, (*before, *indices.shape, *after)).reshape(visited)
    return scatter(data, dim, index, updates, reduce, include_self=include_self, negative=negative)
