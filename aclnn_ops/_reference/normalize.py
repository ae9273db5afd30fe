"""normalize, in float64."""

from typing import Any

import numpy as np

from aclnn_ops._reference.precision import Array, Expected, cancellation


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
    result_type = np.dtype(dtype or x.dtype.newbyteorder("="))
    return Expected(value, result_type, terms * cancellation(x.dtype))
