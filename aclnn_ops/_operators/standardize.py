"""Measures data and applies the result, in one call."""

import math
from typing import Any, Literal

import numpy as np

from aclnn_ops._binding.families import STATISTICS
from aclnn_ops._binding.layout import Layout
from aclnn_ops._binding.operators import AXES, DOUBLE, IN, INTEGER, L2, OUT_OR_SELF, RMS, STANDARD
from aclnn_ops._calls.function import Function, Needs
from aclnn_ops._calls.run import run
from aclnn_ops._calls.vendor import elementwise
from aclnn_ops._operators.arguments import as_array, as_dims, as_eps, pick
from aclnn_ops._operators.parameters import as_operand, check_parameter, check_types, real_type
from aclnn_ops._operators.reductions import Dims, reduction, result_type
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.stream import Stream

Mode = Literal["standard", "rms", "l2"]

# Each mode's code, and its default eps.
_MODES = {"standard": (STANDARD, 1e-5), "rms": (RMS, 1e-5), "l2": (L2, 1e-12)}


def _check(name: str, x: Layout, *others: Any) -> Needs:
    *parameters, reduced, _, eps, dtype = others
    needs = check_types(name, x, eps, dtype)
    axes = tuple([axis for axis in range(len(x.shape)) if reduced >> axis & 1])
    or_else = f"the shape of the reduced axes, {tuple([x.shape[axis] for axis in axes])}"
    for key, given in zip(("weight", "bias"), parameters, strict=True):
        if given is not None:
            check_parameter(given, x, axes, f"{name}: {key}", or_else)
    return needs


_STANDARDIZE = Function(
    "standardize",
    _check,
    elementwise.standardize,
    STATISTICS,
    "aclnnOpsStandardize",
    "x dims mode eps weight weight.value bias bias.value out",
    "STANDARDIZE",
    x=IN,
    weight=IN,
    bias=IN,
    out=OUT_OR_SELF,
    dims=AXES,
    mode=INTEGER,
    eps=DOUBLE,
)


def standardize(
    x: Any,
    dim: Dims = -1,
    mode: Mode = "standard",
    *,
    eps: float | None = None,
    weight: Any = None,
    bias: Any = None,
    dtype: Any = None,
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
    axis: Dims = None,
) -> Any:
    """Measure ``x`` along ``dim`` and apply the result: layer, instance, RMS or L2 normalisation.

    The result is then multiplied by ``weight``, and ``bias`` is added. The statistics stay in
    float32 or wider, and the result is rounded once.

    Parameters
    ----------
    x : array_like or DeviceArray
        As in `normalize`.
    dim : int, sequence of int or None
        The axes to measure along; None means all. Also called ``axis``.
    mode : {"standard", "rms", "l2"}
        ``(x - mean) / sqrt(var + eps)``, with the population's var; ``x / sqrt(mean(x**2) + eps)``;
        or ``x / max(sqrt(sum(x**2)), eps)``.
    eps : float, optional
        By default 1e-5, and 1e-12 for ``"l2"``.
    weight, bias : number, array_like or DeviceArray, optional
        An array has x's dtype or float32. It has the shape of the measured axes, in x's order, or
        x's rank with each size 1 or x's own.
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
    >>> aclnn_ops.standardize(np.float32([[1, 3], [7, 7]]), weight=[1, 2], bias=10).round(3)
    array([[ 9., 12.],
           [10., 10.]], dtype=float32)
    >>> aclnn_ops.standardize(np.int8([[3, 4], [0, 0]]), mode="l2")
    array([[0.6, 0.8],
           [0. , 0. ]], dtype=float32)
    """
    name = "standardize"
    try:
        code, default_eps = _MODES[mode]
    except (KeyError, TypeError):
        known = ", ".join(map(repr, _MODES))
        raise ValueError(f"{name}: mode is {mode!r}; it must be one of {known}") from None
    if eps is None:
        eps = default_eps
    elif type(eps) is not float or not 0 <= eps < math.inf:
        eps = as_eps(eps, name)
    if axis is not None:
        dim = pick(f"{name}: dim", dim, type(dim) is not int or dim != -1, axis=axis)
    if type(x) is not np.ndarray and type(x) is not DeviceArray:
        x = as_array(x, f"{name}: x")
    if weight is not None and not (type(weight) is np.ndarray and weight.ndim):
        weight = as_operand(weight, real_type(x), "standardize: weight")
    if bias is not None and not (type(bias) is np.ndarray and bias.ndim):
        bias = as_operand(bias, real_type(x), "standardize: bias")
    axes, _ = reduction(name, x.shape, dim if type(dim) is int else as_dims(dim, name), False)
    dtype, outs = result_type(name, x.dtype, dtype), None if out is None else (out,)
    operands, options = (x, weight, bias), (axes, code, eps)
    return run(_STANDARDIZE, operands, options, x.shape, dtype, outs, device, stream)[0]
