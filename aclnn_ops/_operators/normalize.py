"""Applies statistics to data."""

import math
from typing import Any

import numpy as np

from aclnn_ops._binding.families import ELEMENTWISE
from aclnn_ops._binding.layout import Layout
from aclnn_ops._binding.operators import DOUBLE, IN, INTEGER, OUT_OR_SELF
from aclnn_ops._calls.function import Function, Needs
from aclnn_ops._calls.run import run
from aclnn_ops._calls.vendor import elementwise
from aclnn_ops._operators.arguments import as_array, as_eps, pick
from aclnn_ops._operators.parameters import (
    as_operand,
    as_parameter,
    check_parameter,
    check_types,
    real_type,
)
from aclnn_ops._operators.reductions import result_type
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.checks import as_integer, wrap_dim
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.stream import Stream


def _check(name: str, x: Layout, *others: Any) -> Needs:
    *parameters, dim, has_dim, is_std, eps, dtype = others
    needs = check_types(name, x, eps, dtype)
    axes: tuple[int, ...] = ()
    or_else = "be 1-D, with dim naming its axis"
    if has_dim:
        axes = (dim := wrap_dim(dim, len(x.shape), name),)
        or_else = f"be 1-D along dim {dim}, of size {x.shape[dim]}"
    for key, given in zip(_names(is_std), parameters, strict=True):
        if given is not None:
            check_parameter(given, x, axes, f"{name}: {key}", or_else)
    return needs


def _names(is_std: bool) -> tuple[str, ...]:
    return "mean", "std" if is_std else "invstd", "weight", "bias"


_NORMALIZE = Function(
    "normalize",
    _check,
    elementwise.normalize,
    ELEMENTWISE,
    "aclnnOpsNormalize",
    "x mean mean.value scale scale.value weight weight.value bias bias.value is_std eps out",
    "NORMALIZE",
    **dict.fromkeys(["x", "mean", "scale", "weight", "bias"], IN),
    out=OUT_OR_SELF,
    **dict.fromkeys(["dim", "has_dim", "is_std"], INTEGER),
    eps=DOUBLE,
)


def _as_operands(operands: list[Any], is_std: bool, eps: float) -> tuple[bool, float]:
    """Turn the parameters into arrays and numbers. Return `is_std` and `eps` for the kernel."""
    real = real_type(operands[0])
    for position, key in enumerate(_names(is_std), 1):
        value = operands[position]
        if value is None or type(value) is DeviceArray:
            continue
        if key == "std" and type(value := as_parameter(value, real, "normalize: std")) is float:
            root = math.hypot(value, math.sqrt(eps))
            key, value, is_std, eps = "1 / std", 1 / root if root else math.inf, False, 0.0
        operands[position] = as_operand(value, real, f"normalize: {key}")
    return is_std, eps


def normalize(
    x: Any,
    mean: Any,
    invstd: Any = None,
    *,
    std: Any = None,
    eps: float = 0.0,
    weight: Any = None,
    bias: Any = None,
    dim: int | None = None,
    dtype: Any = None,
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
    axis: int | None = None,
) -> Any:
    """Compute ``(x - mean) * invstd * weight + bias`` in one pass.

    The arithmetic is in float32, or in float64 for a float64 ``x``, and is rounded once.

    Parameters
    ----------
    x : array_like or DeviceArray
        float32, float16, bfloat16 or, on ``cpu``, float64, or integers of 8 or 16 bits, of rank 1
        to 8.
    mean, invstd, weight, bias : number, array_like or DeviceArray
        An array has x's dtype or float32. It has x's rank, with each size 1 or x's own, or is 1-D
        along ``dim``. Unlike in NumPy, nothing is matched to the last axis. The third argument
        multiplies: give a standard deviation as ``std=``.
    std : optional
        In place of ``invstd``; it stands for ``1 / sqrt(std**2 + eps)``.
    eps : float
        Only with ``std``. Without it, a constant feature divides 0 by 0.
    dim : int, optional
        The axis along which 1-D parameters lie. Also called ``axis``.
    dtype : dtype, optional
        Of the result: float32, float16, bfloat16 or, by default, x's. Integers give float32.
    out : array, optional
        Where to put the result. ``out=x`` works in place.
    device, stream : optional
        Where to run. They must agree with each other and with any `DeviceArray`.

    Returns
    -------
    array
        A finished NumPy array. If any operand is a `DeviceArray`, so is the result, and the call
        only enqueues.

    Examples
    --------
    >>> x = np.float32([[0, 10], [4, 30]])
    >>> aclnn_ops.normalize(x, *aclnn_ops.batch_norm_stats(x), dim=1).round(3)
    array([[-1., -1.],
           [ 1.,  1.]], dtype=float32)
    >>> std, mean = aclnn_ops.std_mean_correction(x, dim=1, correction=0, keepdim=True)
    >>> aclnn_ops.normalize(x, mean, std=std, eps=1e-12, weight=[1, 2], bias=5, dim=1)
    array([[4., 7.],
           [4., 7.]], dtype=float32)
    """
    name, is_std = "normalize", std is not None
    if mean is None:
        raise TypeError(f"{name}: mean is None; pass 0 to subtract nothing")
    if is_std == (invstd is not None):
        problem = "not both" if is_std else "or invstd=1 to only subtract the mean"
        raise TypeError(f"{name}: give invstd or std, {problem}")
    if type(eps) is not float or not 0 <= eps < math.inf:
        eps = as_eps(eps, name)
    if eps and not is_std:
        raise ValueError(f"{name}: eps is {eps}, but it applies only with std=")
    if axis is not None:
        dim = pick(f"{name}: dim", dim, dim is not None, axis=axis)
    if dim is not None and type(dim) is not int:
        dim = as_integer(dim, f"{name}: dim")
    if type(x) is not np.ndarray and type(x) is not DeviceArray:
        x = as_array(x, f"{name}: x")

    operands = x, mean, std if is_std else invstd, weight, bias
    for value in operands[1:]:
        if not (
            value is None
            or type(value) is DeviceArray
            or (type(value) is np.ndarray and value.ndim)
        ):
            is_std, eps = _as_operands(converted := list(operands), is_std, eps)
            operands = tuple(converted)
            break
    options = dim or 0, dim is not None, is_std, eps
    dtype = result_type(name, x.dtype, dtype)
    outs = None if out is None else (out,)
    return run(_NORMALIZE, operands, options, x.shape, dtype, outs, device, stream)[0]
