"""Statistics of a Dask array: each chunk's `Moments` are measured on its worker, and merged."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from aclnn_ops._binding.dtypes import DType, native
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._operators.moments import Moments
from aclnn_ops._runtime.device import find_device
from aclnn_ops._runtime.host import NumpyArray

_BOTH = np.dtype([("spread", "f8"), ("mean", "f8")])


class Statistic(NamedTuple):
    name: str
    dtype: DType
    dims: Shape
    correction: int
    keepdim: bool
    invert: bool
    eps: float


def layout_of(array: Any) -> Layout:
    """Return enough to check the arguments by: a size that is not known yet counts as 1."""
    return Layout(tuple(1 if math.isnan(n) else n for n in array.shape), native(array.dtype))


def _measure(chunk: NumpyArray, dims: Shape, device: str | None) -> Moments:
    return Moments.of(chunk, dims, device=device)


def _merge(parts: Any, **_: Any) -> Moments:
    """Dask hands over one part, or nested lists of them."""
    if isinstance(parts, Moments):
        return parts
    return sum(map(_merge, parts[1:]), _merge(parts[0]))


def _finish(parts: Any, statistic: Statistic, **_: Any) -> NumpyArray:
    moments = _merge(parts)
    both = np.empty(moments.mean.shape, _BOTH)
    both["mean"] = moments.mean
    both["spread"] = (
        moments.invstd(statistic.eps) if statistic.invert else moments.std(statistic.correction)
    )
    return np.expand_dims(both, statistic.dims) if statistic.keepdim else both


def _round(both: NumpyArray, field: str, dtype: DType) -> NumpyArray:
    with np.errstate(all="ignore"):
        return np.array(both[field], dtype)


def reduce(x: Any, statistic: Statistic, out: Any, device: Any, stream: Any) -> tuple[Any, Any]:
    """Return the lazy spread and mean. Without `device`, each worker uses its own default."""
    import dask.array

    name, dtype, dims, _, keepdim, *_ = statistic
    if out is not None or stream is not None:
        raise TypeError(f"{name}: a Dask array gives lazy results, so it takes no out or stream")
    chosen = None if device is None else find_device(device, f"{name}: device").name
    # With a `meta`, Dask does not try the functions out, which would open a device here.
    meta = np.empty((0,) * x.ndim, _BOTH)
    chunks = tuple((1,) * len(sizes) if i in dims else sizes for i, sizes in enumerate(x.chunks))
    parts = x.map_blocks(_measure, dims, chosen, chunks=chunks, meta=meta)
    both = dask.array.reduction(
        parts,
        _merge,
        functools.partial(_finish, statistic=statistic),
        dims,
        keepdim,
        _BOTH,
        combine=_merge,
        name=name,
        concatenate=False,
        meta=meta,
    )
    result = np.empty((0,) * both.ndim, dtype)
    spread, mean = (both.map_blocks(_round, f, dtype, meta=result) for f in ("spread", "mean"))
    return spread, mean
