"""Applies statistics to data."""

import math
import numbers
import struct
from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import FLOAT32, FLOAT64, DType, as_dtype, is_float, is_half
from aclnn_ops._binding.layout import Layout, dense
from aclnn_ops._operators.arguments import as_array, as_eps, pick, wrap_dim
from aclnn_ops._operators.numbers import is_number, round_numbers
from aclnn_ops._operators.reductions import result_type
from aclnn_ops._programs.call import Call, In, Number, Out, Role, Value
from aclnn_ops._programs.runner import run
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.checks import as_integer
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.stream import Stream

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def _as_parameter(value: Any, real: DType, subject: str) -> Any:
    """Return an array, or a float. Lists are rounded to the type of the arithmetic."""
    if isinstance(value, list | tuple):
        return round_numbers(value, real, subject)
    if not is_number(value):
        value = as_array(value, subject)
        if value.ndim or type(value) is DeviceArray:
            return value
        value = value[()]
    if not (isinstance(value, numbers.Real) or is_float(np.asarray(value).dtype)):
        raise TypeError(f"{subject} must be a real number or an array, not {value!r}")
    return float(round_numbers(value, FLOAT64, subject))


def _by_value(number: float, real: DType, subject: str) -> Number:
    try:
        packed = struct.pack("<f" if real is FLOAT32 else "<d", number)
    except OverflowError:
        raise ValueError(f"{subject} is {number}, which overflows float32") from None
    return Number(int.from_bytes(packed, "little"), real)


def _role_of(operand: int, array: Layout, x: Layout, dim: int | None, subject: str) -> Role:
    """Return an array parameter, seen with x's rank."""
    if array.dtype not in (x.dtype, FLOAT32):
        raise TypeError(f"{subject} has dtype {array.dtype}; cast it to x's dtype or to float32")
    shape, rank = array.shape, len(x.shape)
    if not shape or (len(shape) == 1 and dim is not None):
        shape = tuple([array.size if i == dim else 1 for i in range(rank)])
    if len(shape) != rank or any(m not in (1, n) for m, n in zip(shape, x.shape, strict=True)):
        or_else = "or be 1-D, with dim naming its axis"
        if dim is not None:
            or_else = f"or be 1-D along dim {dim}, of size {x.shape[dim]}"
        raise ValueError(
            f"{subject} has shape {array.shape}; it must have the rank of x {x.shape}, with each "
            f"size 1 or x's own, {or_else}"
        )
    return In(operand) if shape == array.shape else In(operand).reshaped(shape)


def _describe(
    name: str,
    x: Layout,
    mean: Any,
    scale: Any,
    weight: Any,
    bias: Any,
    is_std: bool,
    eps: float,
    dim: int | None,
    dtype: DType | None,
) -> Call:
    own = result_type(name, x, None)
    dtype = own if dtype is None else dtype
    if not (dtype in (own, FLOAT32) or is_half(dtype)):
        raise TypeError(f"{name}: dtype is {dtype}; it must be x's, float32, float16 or bfloat16")
    if eps > _LARGEST_FLOAT32 and own != FLOAT64:
        raise ValueError(f"{name}: eps is {eps}, which overflows float32")
    dim = None if dim is None else wrap_dim(dim, len(x.shape), name)
    arguments: dict[str, Any] = {"self": In(0)}
    parameters = {"mean": mean, "scale": scale, "weight": weight, "bias": bias}
    for operand, (key, given) in enumerate(parameters.items(), 1):
        subject = f"{name}: {key if key != 'scale' else 'std' if is_std else 'invstd'}"
        is_array = isinstance(given, Layout)
        arguments[key] = _role_of(operand, given, x, dim, subject) if is_array else None
        arguments[f"{key}Value"] = None if is_array or given is None else Value(operand)
    arguments |= {"scaleIsStd": is_std, "eps": eps, "out": Out(0, may_alias=0)}
    results = (dense(x.shape, dtype),)
    return Call("aclnnOpsNormalize", arguments, results, needs_float64=own == FLOAT64)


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
        float32, float16, bfloat16 or, on ``cpu``, float64, of rank 1 to 8.
    mean, invstd, weight, bias : number, array_like or DeviceArray
        An array has x's dtype or float32. It has x's rank, with each size 1 or x's own, or is 1-D
        along ``dim``. Unlike in NumPy, nothing is matched to the last axis.
    std : optional
        In place of ``invstd``; it stands for ``1 / sqrt(std**2 + eps)``.
    eps : float
        Only with ``std``.
    dim : int, optional
        The axis along which 1-D parameters lie. Also called ``axis``.
    dtype : dtype, optional
        Of the result: float32, float16, bfloat16 or, by default, x's.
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
    >>> aclnn_ops.normalize(x, *aclnn_ops.batch_norm_stats(x, eps=0), dim=1)
    array([[-1., -1.],
           [ 1.,  1.]], dtype=float32)
    >>> std, mean = aclnn_ops.std_mean_correction(x, dim=1, correction=0, keepdim=True)
    >>> aclnn_ops.normalize(x, mean, std=std, weight=[1, 2], bias=5, dim=1)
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

    real = FLOAT64 if x.dtype.itemsize == 8 else FLOAT32
    operands = [x, mean, std if is_std else invstd, weight, bias]
    for position, key in enumerate(("mean", "std" if is_std else "invstd", "weight", "bias"), 1):
        value = operands[position]
        if (
            value is None
            or type(value) is DeviceArray
            or (type(value) is np.ndarray and value.ndim)
        ):
            continue
        if type(value) is not float:
            value = _as_parameter(value, real, f"{name}: {key}")
        if type(value) is float:
            if key == "std":
                root = math.hypot(value, math.sqrt(eps))
                key, value, is_std, eps = "1 / std", 1 / root if root else math.inf, False, 0.0
            value = _by_value(value, real, f"{name}: {key}")
        operands[position] = value

    options = is_std, eps, dim, None if dtype is None else as_dtype(dtype, name)
    outs = None if out is None else (out,)
    return run(name, _describe, tuple(operands), options, outs, device, stream)[0]
