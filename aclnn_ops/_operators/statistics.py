"""Standard deviation, mean and batch-norm statistics."""

import math
from typing import Any, NamedTuple

import numpy as np

from aclnn_ops._binding.dtypes import FLOAT32, DType, native
from aclnn_ops._binding.families import STATISTICS
from aclnn_ops._binding.layout import Layout
from aclnn_ops._binding.operators import DOUBLE, IN, INTEGER, OUT
from aclnn_ops._calls.function import Function, Needs
from aclnn_ops._calls.run import run
from aclnn_ops._calls.vendor import statistics as composed
from aclnn_ops._operators import chunked
from aclnn_ops._operators.arguments import (
    DEFAULT_CORRECTION,
    as_array,
    as_correction,
    as_dims,
    as_eps,
    as_flag,
    as_pair_of_outs,
    is_dask,
    pick,
)
from aclnn_ops._operators.reductions import (
    REDUCTION,
    Dims,
    check_statistic,
    declare_std_mean,
    reduction,
    result_type,
)
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.stream import Stream


class StdMean(NamedTuple):
    """The result of `std_mean_correction`."""

    std: Any
    mean: Any


class BatchNormStats(NamedTuple):
    """The result of `batch_norm_stats`."""

    mean: Any
    invstd: Any


StdMean.__module__ = BatchNormStats.__module__ = "aclnn_ops"
_new_pair = tuple.__new__  # Twice as fast as a named tuple's own constructor.


def _as_options(
    name: str, dim: Any, axis: Any, correction: Any, ddof: Any, keepdim: Any, keepdims: Any
) -> tuple[Any, int, bool]:
    """Return dim, correction and keepdim as plain values."""
    if axis is not None or keepdims is not None:
        dim = pick(f"{name}: dim", dim, dim is not None, axis=axis)
        keepdim = pick(f"{name}: keepdim", keepdim, keepdim is not False, keepdims=keepdims)
    correction = as_correction(correction, ddof, name)
    return (
        dim if type(dim) is int or dim is None else as_dims(dim, name),
        correction,
        keepdim if type(keepdim) is bool else as_flag(keepdim, f"{name}: keepdim"),
    )


def _check_std_with_mean(name: str, x: Layout, mean: Layout, *options: Any) -> Needs:
    *_, invert, eps, dtype = options
    needs = check_statistic(name, x, dtype)
    if mean.dtype not in (x.dtype, FLOAT32):
        raise TypeError(f"{name}: mean has dtype {mean.dtype}; cast it to x's dtype or to float32")
    if len(mean.shape) != len(x.shape) or any(
        m not in (1, n) for m, n in zip(mean.shape, x.shape, strict=True)
    ):
        raise ValueError(
            f"{name}: mean has shape {mean.shape}; it needs the rank of x {x.shape}, with each "
            "size 1 or x's own, as keepdim=True gives"
        )
    if eps and not invert:
        raise ValueError(f"{name}: eps is {eps}, but it applies only with invert=True")
    return needs


_STD_MEAN = declare_std_mean("std_mean_correction")
_BATCH_NORM = Function(
    "batch_norm_stats",
    lambda name, x, eps, dtype: check_statistic(name, x, dtype, lowest_rank=2),
    composed.batch_norm,
    STATISTICS,
    "aclnnBatchNormStats",
    "x eps mean invstd",
    "STATISTICS",
    x=IN,
    mean=OUT,
    invstd=OUT,
    eps=DOUBLE,
)
_STD_WITH_MEAN = Function(
    "reduce_std_with_mean",
    _check_std_with_mean,
    composed.std_with_mean,
    STATISTICS,
    "aclnnReduceStdWithMean",
    "x mean dims correction keepdim invert eps out",
    "STATISTICS",
    x=IN,
    mean=IN,
    out=OUT,
    **REDUCTION,
    invert=INTEGER,
    eps=DOUBLE,
)


def _lazy_type(name: str, x: Any, dtype: Any, lowest_rank: int = 1) -> DType:
    """Check a Dask array, and return the dtype of its results."""
    result = result_type(name, native(x.dtype), dtype)
    check_statistic(name, chunked.layout_of(x), result, lowest_rank)
    return result


def std_mean_correction(
    x: Any,
    dim: Dims = None,
    correction: int = DEFAULT_CORRECTION,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
    axis: Dims = None,
    keepdims: bool | None = None,
    ddof: int | None = None,
) -> StdMean:
    """Compute the standard deviation and the mean in one pass.

    Over N elements, ``std = sqrt(sum((x - mean)**2) / (N - correction))``. If
    ``correction >= N > 0``, the std of finite data is 0, where NumPy and PyTorch give NaN or inf.
    N = 0 gives NaN.

    Parameters
    ----------
    x : array_like, DeviceArray or dask.array.Array
        float32, float16, bfloat16 or, on ``cpu``, float64, of rank 1 to 8. Integers of 8 and 16
        bits are read as they are, and give float32.
    dim : int or sequence of int, optional
        The axes to reduce, in any order; all by default. Also called ``axis``.
    correction : int
        0 for the population's std, 1 for the sample's. Also called ``ddof``.
    keepdim : bool
        Keep the reduced axes, with size 1. Also called ``keepdims``.
    dtype : dtype, optional
        ``np.float32`` gives float32 results from a half type. By default they have x's dtype.
    out : pair of arrays, optional
        Where to put the results.
    device, stream : optional
        Where to run. They must agree with each other and with any `DeviceArray`.

    Returns
    -------
    std, mean
        Finished NumPy arrays. For a `DeviceArray` they are device arrays and the call only
        enqueues; for a Dask array they are lazy.

    Examples
    --------
    >>> aclnn_ops.std_mean_correction(np.float32([[1, 2, 3], [2, 4, 6]]), dim=1)
    StdMean(std=array([1., 2.], dtype=float32), mean=array([2., 4.], dtype=float32))
    """
    name = "std_mean_correction"
    dim, correction, keepdim = _as_options(name, dim, axis, correction, ddof, keepdim, keepdims)
    if type(x) is not np.ndarray and type(x) is not DeviceArray:
        if is_dask(x):
            result, (axes, _) = _lazy_type(name, x, dtype), reduction(name, x.shape, dim, keepdim)
            dims = tuple([i for i in range(x.ndim) if axes >> i & 1])
            statistic = chunked.Statistic(name, result, dims, correction, keepdim, False, 0.0)
            return StdMean(*chunked.reduce(x, statistic, out, device, stream))
        x = as_array(x, f"{name}: x")
    axes, shape = reduction(name, x.shape, dim, keepdim)
    dtype = result_type(name, x.dtype, dtype)
    outs = None if out is None else as_pair_of_outs(out, name)
    options = axes, correction, keepdim
    return _new_pair(StdMean, run(_STD_MEAN, (x,), options, shape, dtype, outs, device, stream))


def batch_norm_stats(
    x: Any,
    eps: float = 1e-5,
    *,
    dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
) -> BatchNormStats:
    """Compute each channel's mean and ``invstd = 1 / sqrt(var + eps)``, with the population's var.

    ``x`` has rank 2 to 8, with the channels on axis 1; pass channels-last data as a transposed
    view. Both results have shape ``(C,)``. The rest is as in `std_mean_correction`.

    Examples
    --------
    >>> mean, invstd = aclnn_ops.batch_norm_stats(np.float32([[0, 1], [4, 2]]), eps=0)
    >>> mean, invstd
    (array([2. , 1.5], dtype=float32), array([0.5, 2. ], dtype=float32))
    """
    name = "batch_norm_stats"
    if type(eps) is not float or not 0 <= eps < math.inf:
        eps = as_eps(eps, name)
    if type(x) is not np.ndarray and type(x) is not DeviceArray:
        if is_dask(x):
            formula = (0, *range(2, x.ndim)), 0, False, True, eps
            statistic = chunked.Statistic(name, _lazy_type(name, x, dtype, 2), *formula)
            invstd, mean = chunked.reduce(x, statistic, out, device, stream)
            return BatchNormStats(mean, invstd)
        x = as_array(x, f"{name}: x")
    outs = None if out is None else as_pair_of_outs(out, name)
    dtype = result_type(name, x.dtype, dtype)
    results = run(_BATCH_NORM, (x,), (eps,), x.shape[1:2], dtype, outs, device, stream)
    return _new_pair(BatchNormStats, results)


def reduce_std_with_mean(
    x: Any,
    mean: Any,
    dim: Dims = None,
    correction: int = DEFAULT_CORRECTION,
    keepdim: bool = False,
    invert: bool = False,
    eps: float = 0.0,
    *,
    dtype: Any = None,
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
    axis: Dims = None,
    keepdims: bool | None = None,
    ddof: int | None = None,
) -> Any:
    """Compute the spread of ``x`` around a mean that you already have.

    With ``var = sum((x - mean)**2) / (N - correction)``, it returns ``sqrt(var)``, or with
    ``invert`` ``1 / sqrt(var + eps)``. A nonzero ``eps`` without ``invert`` is refused.

    ``mean`` has x's rank, with each size 1 or x's own, and x's dtype or float32. It is used as
    given, even if it varies along ``dim``. The rest is as in `std_mean_correction`.

    Examples
    --------
    >>> x = np.float32([[3, -3], [4, 4]])
    >>> aclnn_ops.reduce_std_with_mean(x, np.zeros((2, 1), np.float32), dim=1, correction=0)
    array([3., 4.], dtype=float32)
    """
    name = "reduce_std_with_mean"
    dim, correction, keepdim = _as_options(name, dim, axis, correction, ddof, keepdim, keepdims)
    invert, eps = as_flag(invert, f"{name}: invert"), as_eps(eps, name)
    x, mean = as_array(x, f"{name}: x"), as_array(mean, f"{name}: mean")
    axes, shape = reduction(name, x.shape, dim, keepdim)
    dtype = result_type(name, x.dtype, dtype)
    options, outs = (axes, correction, keepdim, invert, eps), None if out is None else (out,)
    return run(_STD_WITH_MEAN, (x, mean), options, shape, dtype, outs, device, stream)[0]
