"""The statistics, in float64."""

from typing import Any

import numpy as np

from aclnn_ops._reference.precision import Array, Expected, cancellation, result_type


def _spread(x: Array, mean: Array, dim: Any, correction: int, invert: bool, eps: float) -> Array:
    deviations = x.astype(np.float64) - mean
    squares = np.square(deviations, out=deviations).sum(dim, keepdims=True)
    count = x.size // max(squares.size, 1)
    variance = squares / (count - correction) if count > correction else squares * 0
    variance = np.where(np.isfinite(variance) & (count > 0), variance, np.nan)  # inf data: NaN.
    return np.asarray(1 / np.sqrt(variance + eps) if invert else np.sqrt(variance))


def _moments(
    x: Array, dim: Any, formula: tuple[int, bool, float], keepdim: bool, dtype: Any
) -> tuple[Expected, Expected]:
    dim = dim if dim is None else tuple(np.atleast_1d(dim).tolist())
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64)
        total = wide.sum(dim, keepdims=True)
        count = np.float64(x.size // max(total.size, 1))
        mean = total / count
        mean += np.nan_to_num((wide - mean).sum(dim, keepdims=True) / count)  # The sum's rounding.
        slack = np.abs(wide, out=wide).sum(dim, keepdims=True) / count * cancellation(x.dtype)
        del wide
        spread = _spread(x, mean, dim, *formula)
    if not keepdim:
        spread, mean, slack = (array.squeeze(dim) for array in (spread, mean, slack))
    dtype = result_type(x, dtype)
    return Expected(spread, dtype, 0.0), Expected(mean, dtype, slack)


def std_mean_correction(
    x: Array, dim: Any = None, correction: int = 1, keepdim: bool = False, *, dtype: Any = None
) -> tuple[Expected, Expected]:
    return _moments(x, dim, (correction, False, 0.0), keepdim, dtype)


def batch_norm_stats(
    x: Array, eps: float = 1e-5, *, dtype: Any = None
) -> tuple[Expected, Expected]:
    invstd, mean = _moments(x, (0, *range(2, x.ndim)), (0, True, eps), False, dtype)
    return mean, invstd


def reduce_std_with_mean(
    x: Array,
    mean: Array,
    dim: Any = None,
    correction: int = 1,
    keepdim: bool = False,
    invert: bool = False,
    eps: float = 0.0,
    *,
    dtype: Any = None,
) -> Expected:
    dim = dim if dim is None else tuple(np.atleast_1d(dim).tolist())
    with np.errstate(all="ignore"):
        spread = _spread(x, mean.astype(np.float64), dim, correction, invert, eps)
    dtype = result_type(x, dtype)
    return Expected(spread if keepdim else spread.squeeze(dim), dtype, 0.0)
