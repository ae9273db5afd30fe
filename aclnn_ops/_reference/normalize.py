"""normalize and standardize, in float64."""

import math
from typing import Any

import numpy as np

from aclnn_ops._reference.precision import Array, Expected, cancellation, result_type


def normalize(
    x: Array,
    mean: Any,
    invstd: Any = None,
    *,
    std: Any = None,
    eps: float = 0.0,
    weight: Any = None,
    bias: Any = None,
    dim: int | None = None,
    dtype: Any = None,
) -> Expected:
    def widened(parameter: Any, default: float | None = None) -> Array:
        wide = np.asarray(default if parameter is None else parameter).astype(np.float64)
        if wide.ndim != 1 or dim is None:
            return wide
        return wide.reshape([wide.size if i == dim % x.ndim else 1 for i in range(x.ndim)])

    with np.errstate(all="ignore"):
        data, mean = x.astype(np.float64), widened(mean)
        scale = widened(invstd) if std is None else 1 / np.hypot(widened(std), np.sqrt(eps))
        weight, bias = widened(weight, 1), widened(bias, 0)
        value = (data - mean) * scale * weight + bias
        terms = (np.abs(data) + np.abs(mean)) * np.abs(scale * weight) + np.abs(bias)
    dtype = result_type(x, dtype)
    return Expected(value, dtype, terms * cancellation(x.dtype))


def standardize(
    x: Array,
    dim: Any = -1,
    mode: str = "standard",
    *,
    eps: float | None = None,
    weight: Any = None,
    bias: Any = None,
    dtype: Any = None,
) -> Expected:
    dims = range(x.ndim) if dim is None else np.atleast_1d(dim).tolist()
    axes = tuple(sorted(axis % x.ndim for axis in dims))
    kept = tuple(axis for axis in range(x.ndim) if axis not in axes)
    count = np.float64(math.prod(x.shape[axis] for axis in axes))
    eps = (1e-12 if mode == "l2" else 1e-5) if eps is None else eps
    with np.errstate(all="ignore"):
        data, mean = x.astype(np.float64), np.zeros(())
        if mode == "standard":
            mean = data.sum(axes, keepdims=True) / count
            mean += np.nan_to_num((data - mean).sum(axes, keepdims=True) / count)  # Its rounding.
        squares = np.square(data - mean).sum(axes, keepdims=True)
        root = np.maximum(np.sqrt(squares), eps) if mode == "l2" else np.sqrt(squares / count + eps)
        weight, bias = (
            np.expand_dims(given, kept) if np.ndim(given) == len(axes) else given
            for given in (weight, bias)
        )
        expected = normalize(x, mean, 1 / root, weight=weight, bias=bias, dtype=dtype)
        if mode != "standard":
            return expected
        # The mean is itself a sum, and may lose as much as any mean.
        lost = np.abs(data).sum(axes, keepdims=True) / count * cancellation(x.dtype)
        factor = np.abs(np.asarray(1 if weight is None else weight).astype(np.float64)) / root
        return expected._replace(slack=expected.slack + lost * factor)
