"""Gather and scatter, by element and by whole slices."""

from typing import Any, Literal

from numpy import ndarray

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._binding.operators import OVERWRITE, RAISE
from aclnn_ops._calls.function import Function
from aclnn_ops._calls.run import run
from aclnn_ops._operators.arguments import Default, as_array, as_flag, pick
from aclnn_ops._operators.index_calls import (
    GATHER,
    GATHER_SLICES,
    REDUCTIONS,
    SCATTER,
    SCATTER_SLICES,
)
from aclnn_ops._operators.indices import Negative, as_index, as_negative
from aclnn_ops._operators.numbers import as_number, is_number, round_numbers
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.checks import as_integer
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.stream import Stream

Reduce = Literal[
    "update", "none", "add", "sum", "multiply", "prod", "mul", "amax", "max", "amin", "min", "mean"
]


class _Required:
    """Stands for an argument that Python cannot require, because an alias may precede it."""

    def __repr__(self) -> str:
        return "<required>"


_FIRST_DIM = Default(0)
_REQUIRED: Any = _Required()


def _as_dim(name: str, dim: Any, **aliases: Any) -> int:
    dim = pick(f"{name}: dim", dim, dim is not _FIRST_DIM and dim is not _REQUIRED, **aliases)
    if dim is _REQUIRED:
        raise TypeError(f"{name}: dim is missing")
    return int(as_integer(dim, f"{name}: dim"))


def _gather(
    function: Function,
    x: Any,
    index: Any,
    dim: int,
    negative: Any,
    fill_value: Any,
    out: Any,
    device: Any,
    stream: Any,
) -> Any:
    if type(x) is not ndarray and type(x) is not DeviceArray:
        x = as_array(x, f"{function.name}: x")
    if type(index) is not ndarray and type(index) is not DeviceArray:
        index = as_index(index, f"{function.name}: index", x, dim)
    code, fill = RAISE, None
    if type(negative) is not str or negative != "raise":
        code = as_negative(negative, index, function.name)
        if negative == "skip":
            fill = as_number(fill_value, x.dtype, f"{function.name}: fill_value")
    shape = index.shape
    if function is GATHER_SLICES:
        table = x.shape
        shape = shape + table[1:] if not dim else table[:dim] + shape + table[dim:][1:]
    outs = None if out is None else (out,)
    return run(function, (x, index, fill), (dim, code), shape, x.dtype, outs, device, stream)[0]


def _as_updates(value: Any, dtype: DType, subject: str) -> Any:
    """Return arrays as they are, and round numbers and lists to the data's dtype."""
    if is_number(value):
        return as_number(value, dtype, subject)
    if isinstance(value, list | tuple | range):
        return round_numbers(value, dtype, subject)
    return as_array(value, subject)


def _scatter(
    function: Function,
    data: Any,
    dim: int,
    indices: Any,
    updates: Any,
    reduce: Any,
    include_self: Any,
    negative: Any,
    out: Any,
    device: Any,
    stream: Any,
) -> Any:
    name = function.name
    if indices is _REQUIRED or updates is _REQUIRED:
        raise TypeError(f"{name}: {'indices' if indices is _REQUIRED else 'updates'} is missing")
    if type(data) is not ndarray and type(data) is not DeviceArray:
        data = as_array(data, f"{name}: data")
    if type(indices) is not ndarray and type(indices) is not DeviceArray:
        indices = as_index(indices, f"{name}: indices", data, dim)
    if type(updates) is not ndarray and type(updates) is not DeviceArray:
        convert = as_number if type(updates) is int or type(updates) is float else _as_updates
        updates = convert(updates, data.dtype, f"{name}: updates")
    if type(include_self) is not bool:
        include_self = as_flag(include_self, f"{name}: include_self")
    code = RAISE
    if type(negative) is not str or negative != "raise":
        code = as_negative(negative, indices, name)
    try:
        reduction = REDUCTIONS[reduce]
    except (KeyError, TypeError):
        known = ", ".join(map(repr, REDUCTIONS))
        raise ValueError(f"{name}: reduce is {reduce!r}; it must be one of {known}") from None
    operands = data, indices, updates
    options = dim, reduction, include_self or reduction == OVERWRITE, code
    outs = None if out is None else (out,)
    return run(function, operands, options, data.shape, data.dtype, outs, device, stream)[0]


def gather(
    x: Any,
    index: Any,
    dim: int = _FIRST_DIM,
    *,
    negative: Negative = "raise",
    fill_value: Any = 0,
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
    axis: int | None = None,
    batch_dims: int | None = None,
) -> Any:
    """Pick one element for each index, as ``torch.gather``: ``y[i, j] = x[index[i, j], j]``.

    To pick whole rows, as ``np.take`` does, use `gather_slices`.

    Parameters
    ----------
    x : array_like or DeviceArray
        Any numeric or bool dtype of up to 8 bytes, float8 too, of rank 1 to 8.
    index : array_like or DeviceArray
        Integers in ``[0, x.shape[dim])``, of x's rank and no larger than x off ``dim``. Unlike in
        ``np.take_along_axis``, nothing is broadcast.
    dim : int
        The axis that is indexed. Also called ``axis`` or ``batch_dims``.
    negative : {"raise", "wrap", "skip"}
        What an index below 0 means: an error, a count from the end, or padding.
    fill_value : number
        What padding gives.
    out : array, optional
        Where to put the result. It may overlap an input.
    device, stream : optional
        Where to run. They must agree with each other and with any `DeviceArray`.

    Returns
    -------
    array
        Of the index's shape: a finished NumPy array, or, if any operand is a `DeviceArray`, a
        device array whose work is only enqueued.

    Raises
    ------
    BadIndexError
        For an index out of range. If the index is on the device, reading the result raises it.

    Examples
    --------
    >>> aclnn_ops.gather(np.array([[1, 2], [3, 4]]), [[1, 1], [0, 1]], dim=1)
    array([[2, 2],
           [3, 4]])
    """
    if (
        axis is not None
        or batch_dims is not None
        or (type(dim) is not int and dim is not _FIRST_DIM)
    ):
        dim = _as_dim("gather", dim, axis=axis, batch_dims=batch_dims)
    return _gather(GATHER, x, index, dim, negative, fill_value, out, device, stream)


def gather_slices(
    x: Any,
    index: Any,
    dim: int = _FIRST_DIM,
    *,
    negative: Negative = "raise",
    fill_value: Any = 0,
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
    axis: int | None = None,
) -> Any:
    """Pick whole slices along ``dim``, as ``np.take``: ``y[i, m, n] = x[index[i], m, n]``.

    The index may have any rank; its shape replaces ``dim``. The rest is as in `gather`.

    Examples
    --------
    >>> table = np.array([[0, 0], [1, 10], [2, 20]])
    >>> aclnn_ops.gather_slices(table, [2, 1])
    array([[ 2, 20],
           [ 1, 10]])
    """
    if axis is not None or (type(dim) is not int and dim is not _FIRST_DIM):
        dim = _as_dim("gather_slices", dim, axis=axis)
    return _gather(GATHER_SLICES, x, index, dim, negative, fill_value, out, device, stream)


def scatter(
    data: Any,
    dim: int = _REQUIRED,
    indices: Any = _REQUIRED,
    updates: Any = _REQUIRED,
    reduce: Reduce | None = None,
    *,
    include_self: bool = True,
    negative: Negative = "raise",
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
    axis: int | None = None,
) -> Any:
    """Copy ``data`` and apply one update for each index: ``y[indices[i, j], j] = updates[i, j]``.

    This is PyTorch's ``scatter`` and ``scatter_reduce``. To update whole rows, use
    `scatter_slices`. Duplicates apply in index order, so the last overwrite wins and sums are
    reproducible. Half types accumulate in float32 and round once, and integers wrap.

    Parameters
    ----------
    data : array_like or DeviceArray
        To overwrite, any dtype that `gather` takes; to reduce, floats, signed integers or uint8.
    dim : int
        The axis that is indexed. Also called ``axis``.
    indices : array_like or DeviceArray
        As in `gather`, and no larger than ``updates`` on any axis.
    updates : array, list or number
        An array must have data's dtype. A list or number is rounded to it. An axis of size 1 is
        repeated as needed.
    reduce : {None, "add", "multiply", "amax", "amin", "mean"}
        None, or ``"update"``, overwrites. PyTorch's ``"sum"`` and ``"prod"``, and ONNX's
        ``"none"``, ``"mul"``, ``"max"`` and ``"min"``, are accepted too.
    include_self : bool
        If false, a slot that is hit ignores its old value.
    negative : {"raise", "wrap", "skip"}
        What an index below 0 means: an error, a count from the end, or padding that is ignored.
    out : array, optional
        Where to put the result. ``out=data`` works in place, at a cost that follows the number of
        updates. If the index is bad, or it or the updates were computed from a bad one, nothing
        is changed.
    device, stream : optional
        As in `gather`, like the kind of result and the `BadIndexError`.

    Examples
    --------
    >>> aclnn_ops.scatter(np.zeros(3, np.int32), 0, [2, 0, 2, 2], [5, 6, 7, 8], "add")
    array([ 6,  0, 20], dtype=int32)
    """
    if axis is not None or type(dim) is not int:
        dim = _as_dim("scatter", dim, axis=axis)
    return _scatter(
        SCATTER, data, dim, indices, updates, reduce, include_self, negative, out, device, stream
    )


def scatter_slices(
    data: Any,
    dim: int = _REQUIRED,
    indices: Any = _REQUIRED,
    updates: Any = _REQUIRED,
    reduce: Reduce | None = None,
    *,
    include_self: bool = True,
    negative: Negative = "raise",
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
    axis: int | None = None,
) -> Any:
    """Copy ``data`` and update whole slices: ``y[indices[i], m, n] = updates[i, m, n]``.

    The inverse of `gather_slices`: ``updates`` is a number, or has the shape that
    ``np.take(data, indices, dim)`` would return, or 1 on any axis.
    The rest is as in `scatter`.

    Examples
    --------
    >>> tokens, text_of_token = np.float32([[1, 2], [3, 4], [5, 6]]), [0, 0, 1]
    >>> pooled = np.zeros((2, 2), np.float32)
    >>> aclnn_ops.scatter_slices(pooled, 0, text_of_token, tokens, "mean", include_self=False)
    array([[2., 3.],
           [5., 6.]], dtype=float32)
    """
    if axis is not None or type(dim) is not int:
        dim = _as_dim("scatter_slices", dim, axis=axis)
    return _scatter(
        SCATTER_SLICES,
        data,
        dim,
        indices,
        updates,
        reduce,
        include_self,
        negative,
        out,
        device,
        stream,
    )
