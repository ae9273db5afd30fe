"""Statistics of a Dask array: our kernels take each chunk's moments, and float64 merges them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aclnn_ops._binding.dtypes import FLOAT32, FLOAT64, DType, native
from aclnn_ops._binding.layout import Layout, Shape, dense
from aclnn_ops._runtime.device import find_device
from aclnn_ops._runtime.host import NumpyArray

# From a chunk, dims, dtype and device to (std, mean), with correction 0 and the dims kept.
Kernel = Callable[[Any, Shape, DType, str | None], tuple[Any, Any]]

_MOMENTS = np.dtype([("count", "f8"), ("mean", "f8"), ("squares", "f8")])
# A float32 mean is off by up to 2^-24 of itself. Beyond this many stds, that would show.
_MAX_OFFSET = 16


class Statistic(NamedTuple):
    name: str
    dtype: DType
    dims: Shape
    correction: int
    keepdim: bool
    invert: bool
    eps: float


def layout_of(array: Any) -> Layout:
    if np.isnan(array.shape).any():
        raise ValueError("the Dask array has chunks of unknown size; call compute_chunk_sizes()")
    return dense(array.shape, native(array.dtype))


def _measure(chunk: NumpyArray, kernel: Kernel, dims: Shape, device: str | None) -> NumpyArray:
    dtype = FLOAT64 if chunk.itemsize == 8 else FLOAT32
    std, mean = kernel(chunk, dims, dtype, device)
    moments = np.zeros(mean.shape, _MOMENTS)
    if chunk.size == 0:
        return moments
    moments["mean"] = mean
    is_far = (np.abs(mean) / _MAX_OFFSET > std) & (std > 0)
    if dtype == FLOAT32 and is_far.any():  # A second pass finds what rounding took from the mean.
        rest = kernel(
            np.subtract(chunk, np.where(is_far, mean, 0), dtype=dtype), dims, dtype, device
        )[1]
        moments["mean"] += np.where(is_far, rest, 0)
    moments["count"] = count = chunk.size // mean.size
    moments["squares"] = np.square(std, dtype=np.float64) * count
    return moments


def _merge(parts: NumpyArray, axis: Shape, keepdims: bool) -> NumpyArray:
    counts, means = parts["count"], parts["mean"]
    count = counts.sum(axis, keepdims=True)
    merged = np.zeros(count.shape, _MOMENTS)
    if parts.size:
        with np.errstate(all="ignore"):
            # Summing around one of the means keeps constant data exact.
            pivot = np.where(np.isfinite(means) & (counts > 0), means, -np.inf).max(
                axis, keepdims=True
            )
            pivot[np.isinf(pivot)] = 0
            means = np.where(counts > 0, means, pivot)
            mean = pivot + (counts * (means - pivot)).sum(axis, keepdims=True) / np.maximum(
                count, 1
            )
            squares = (parts["squares"] + counts * (means - mean) ** 2).sum(axis, keepdims=True)
        merged["count"], merged["mean"], merged["squares"] = count, mean, squares
    return merged if keepdims else merged.squeeze(axis)


def _finish(moments: NumpyArray, call: Statistic, count: int, field: str) -> NumpyArray:
    with np.errstate(all="ignore"):
        value = moments[field] if count else np.full(moments.shape, np.nan)
        if field == "squares":
            freedom = count - call.correction
            value = np.sqrt((value / freedom if freedom > 0 else value * 0) + call.eps)
            value = 1 / value if call.invert else value
        return np.array(value, call.dtype)


def reduce(
    x: Any, call: Statistic, kernel: Kernel, out: Any, device: Any, stream: Any
) -> tuple[Any, Any]:
    """Return the lazy spread and mean. Without `device`, each worker uses its own default."""
    import dask.array

    if out is not None or stream is not None:
        raise TypeError(
            f"{call.name}: a Dask array gives lazy results, so it takes no out or stream"
        )
    name = None if device is None else find_device(device, f"{call.name}: device").name
    chunks = [(1,) * len(sizes) if i in call.dims else sizes for i, sizes in enumerate(x.chunks)]
    meta = np.empty((0,) * x.ndim, _MOMENTS)
    parts = x.map_blocks(_measure, kernel, call.dims, name, chunks=tuple(chunks), meta=meta)
    moments = dask.array.reduction(
        parts, _merge, _merge, call.dims, call.keepdim, _MOMENTS, meta=meta
    )
    result = np.empty((0,) * moments.ndim, call.dtype)
    count = math.prod(x.shape[dim] for dim in call.dims)
    spread, mean = (
        moments.map_blocks(_finish, call, count, f, meta=result) for f in ("squares", "mean")
    )
    return spread, mean
