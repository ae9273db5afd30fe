"""Gather and scatter, by element and by whole slices."""

import functools
import math
from typing import Any, Literal

from numpy import ndarray

from aclnn_ops._binding.dtypes import FLOAT64, DType, is_float, is_supported, name_of
from aclnn_ops._binding.layout import Layout, Shape, dense
from aclnn_ops._binding.two_stage import Scalar
from aclnn_ops._operators.arguments import as_array, as_flag, check_rank, pick, wrap_dim
from aclnn_ops._operators.few_rows import detour_for
from aclnn_ops._operators.indices import (
    NEGATIVES,
    RAISE,
    SKIP,
    IndexRange,
    Negative,
    as_index,
    as_negative,
)
from aclnn_ops._operators.numbers import as_number, is_number, round_numbers
from aclnn_ops._programs.call import Call, In, Index, Out, Value, check_visits
from aclnn_ops._programs.launches import Slot
from aclnn_ops._programs.lowering import Lowering
from aclnn_ops._programs.runner import launch_entry, run
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.checks import as_integer
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.faults import Explain
from aclnn_ops._runtime.stream import Stream

Reduce = Literal[
    "update", "none", "add", "sum", "multiply", "prod", "mul", "amax", "max", "amin", "min", "mean"
]

OVERWRITE, ADD, MULTIPLY, AMAX, AMIN, MEAN = range(6)  # CANN's codes.
REDUCTIONS: dict[str | None, int] = {
    **dict.fromkeys([None, "update", "none"], OVERWRITE),
    **dict.fromkeys(["add", "sum"], ADD),
    **dict.fromkeys(["multiply", "prod", "mul"], MULTIPLY),
    **dict.fromkeys(["amax", "max"], AMAX),
    **dict.fromkeys(["amin", "min"], AMIN),
    "mean": MEAN,
}
_UPDATES = {name: f"{name}: updates" for name in ("scatter", "scatter_slices")}
_REDUCIBLE_INTEGERS = ("int8", "uint8", "int16", "int32", "int64")


class _Default(int):
    """A default that can be told from the same value given, so that an alias can conflict."""


class _Required:
    """Stands for an argument that Python cannot require, because an alias may precede it."""

    def __repr__(self) -> str:
        return "<required>"


_FIRST_DIM = _Default(0)
_REQUIRED: Any = _Required()


def _as_dim(name: str, dim: Any, **aliases: Any) -> int:
    dim = pick(f"{name}: dim", dim, dim is not _FIRST_DIM and dim is not _REQUIRED, **aliases)
    if dim is _REQUIRED:
        raise TypeError(f"{name}: dim is missing")
    return int(as_integer(dim, f"{name}: dim"))


def _check_within(
    name: str, index: Layout, other: str, shape: Shape, skip: int = -1, limits: Shape | None = None
) -> None:
    for axis, (size, limit) in enumerate(zip(index.shape, limits or shape, strict=True)):
        if size > limit and axis != skip:
            raise ValueError(
                f"{name}: index shape {index.shape} exceeds {other} shape {shape} in "
                f"dimension {axis}; nothing is broadcast"
            )


def _taken_shape(data: Layout, index: Layout, dim: int) -> Shape:
    return *data.shape[:dim], *index.shape, *data.shape[dim + 1 :]


def _explain_slices(allowed: IndexRange, visited: Shape, position: int, value: int) -> Exception:
    dim = allowed.dim
    return allowed.explain(position // math.prod(visited[dim + 1 :]) % visited[dim], value)


def _describe_index(
    name: str, data_name: str, data: Layout, index: Layout, dim: int, negative: int
) -> tuple[IndexRange, Index, Shape, Explain | None]:
    """Check what all four share. Return the index's range, role and shape as the kernel sees it."""
    if not is_supported(data.dtype) or data.dtype.itemsize > 8:
        raise TypeError(
            f"{name}: {data_name} has dtype {data.dtype}; cast or view it as a numeric or bool "
            "dtype of 1, 2, 4 or 8 bytes"
        )
    check_rank(data, f"{name}: {data_name}")
    rank = len(data.shape)
    dim = wrap_dim(dim, rank, name)
    allowed = IndexRange.of(name, index, dim, data.shape[dim], negative)
    role = Index(1, allowed.find_bad)
    explain: Explain = allowed.explain
    if name.endswith("_slices"):  # The index is repeated over each slice, with strides of 0.
        visited = (*data.shape[:dim], index.size, *data.shape[dim + 1 :])
        role.reshaped((index.size,) + (1,) * (rank - dim - 1)).repeated(visited)
        explain = functools.partial(_explain_slices, allowed, visited)
    elif len(index.shape) != rank:
        raise ValueError(
            f"{name}: the index {index.shape} and {data_name} {data.shape} must have equal ranks; "
            f"to index whole rows or slices, use {name}_slices"
        )
    else:
        visited = index.shape
        _check_within(name, index, data_name, data.shape, skip=dim)
    check_visits(name, max(math.prod(visited), index.size))
    return allowed, role, visited, explain if allowed.size and 0 not in visited else None


def _has_long_rows(x: Layout, dim: int) -> bool:
    """Whether a gather in place beats a copy: threads share each row's bytes, but not the rows."""
    run = 1
    for size, stride in zip(x.shape[:dim:-1], x.strides[:dim:-1], strict=True):
        if size > 1 and stride != run:
            break
        run *= size
    return run * x.dtype.itemsize >= max(256, x.shape[dim])


def _describe_gather(
    name: str, x: Layout, index: Layout, dim: int, negative: int, fill: int
) -> Call:
    allowed, indices, visited, explain = _describe_index(name, "x", x, index, dim, negative)
    out, shape = Out(0), index.shape
    if name == "gather_slices":
        if _has_long_rows(x, allowed.dim):
            out = Out(0, may_alias=0, only_on_host=True)
        out, shape = out.reshaped(visited), _taken_shape(x, index, allowed.dim)
    arguments = {
        "self": In(0, is_sparse=True),
        "dim": allowed.dim,
        "index": indices,
        "negative": allowed.negative,
        "fill": Scalar(fill.to_bytes(8, "little"), x.dtype) if fill else None,
        "out": out,
    }
    lower = None if allowed.size else _lower_gather_of_nothing
    detour = detour_for(x, allowed, visited, is_scatter=False)
    results = (dense(shape, x.dtype),)
    return Call("aclnnOpsGather", arguments, results, explain, lower=lower, detour=detour)


def _lower_gather_of_nothing(lowering: Lowering, given: dict[str, Any]) -> None:
    """No index fits an empty axis, so one that has passed its check is all padding."""
    if given["out"].layout.size and given["negative"] == SKIP:
        x = given["self"].layout
        shape = tuple([size or 1 for size in x.shape])
        unread = lowering.temporary((1,), x.dtype)
        lowering.fill_bytes(unread, 0)
        launch_entry(lowering, given | {"self": Slot(unread.number, unread.layout.repeated(shape))})


def _check_reducible(name: str, dtype: DType, reduction: int) -> None:
    if reduction == MEAN and not is_float(dtype):
        raise TypeError(f"{name}: a mean of {dtype} would be truncated; cast it to a float type")
    if reduction != OVERWRITE and not (is_float(dtype) or name_of(dtype) in _REDUCIBLE_INTEGERS):
        raise TypeError(
            f"{name}: {dtype} can only be overwritten; to reduce, cast it to a float type, "
            "a signed integer type or uint8"
        )


def _describe_updates(
    name: str, data: Layout, index: Layout, updates: Layout, dim: int, visited: Shape
) -> In:
    if updates.dtype != data.dtype:
        raise TypeError(
            f"{name}: updates has dtype {updates.dtype}; cast it to data's {data.dtype}"
        )
    if not updates.shape:
        return In(2).repeated(visited)
    if name == "scatter_slices":
        taken = _taken_shape(data, index, dim)
        if len(updates.shape) != len(taken) or any(
            size not in (1, needed) for size, needed in zip(updates.shape, taken, strict=True)
        ):
            raise ValueError(
                f"{name}: updates has shape {updates.shape}; for data {data.shape}, dim {dim} and "
                f"an index {index.shape} it must be {taken}, or 1 on any axis"
            )
        return In(2).repeated(taken).reshaped(visited)
    if len(updates.shape) != len(index.shape):
        raise ValueError(
            f"{name}: the index {index.shape} and updates {updates.shape} must have equal "
            "ranks; to update whole rows or slices, use scatter_slices"
        )
    if 1 not in updates.shape:
        _check_within(name, index, "updates", updates.shape)
        return In(2, is_sparse=True)
    shape = tuple(
        [n if size == 1 else size for size, n in zip(updates.shape, visited, strict=True)]
    )
    _check_within(name, index, "updates", updates.shape, limits=shape)
    return In(2).repeated(shape)


def _describe_scatter(
    name: str,
    data: Layout,
    index: Layout,
    updates: Layout | DType,
    dim: int,
    reduction: int,
    include_self: bool,
    negative: int,
) -> Call:
    allowed, indices, visited, explain = _describe_index(name, "data", data, index, dim, negative)
    _check_reducible(name, data.dtype, reduction)
    source = None
    if isinstance(updates, Layout):
        source = _describe_updates(name, data, index, updates, allowed.dim, visited)
    arguments = {
        "self": In(0, is_sparse=True),
        "dim": allowed.dim,
        "index": indices,
        "src": source,
        "value": Value(2) if source is None else None,
        "reduce": reduction,
        "includeSelf": include_self or reduction == OVERWRITE,
        "negative": allowed.negative,
        "out": Out(0, may_alias=0, updates=True),
    }
    needs_float64 = reduction != OVERWRITE and data.dtype == FLOAT64
    detour = detour_for(data, allowed, visited, is_scatter=True)
    results = (dense(data.shape, data.dtype),)
    return Call("aclnnOpsScatter", arguments, results, explain, needs_float64, detour=detour)


def _gather(
    name: str,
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
        x = as_array(x, f"{name}: x")
    if type(index) is not ndarray and type(index) is not DeviceArray:
        index = as_index(index, f"{name}: index", x, dim)
    options = dim, RAISE, 0
    if type(negative) is not str or negative != "raise":
        code = as_negative(negative, name)
        fill = as_number(fill_value, x.dtype, f"{name}: fill_value").bits if code == SKIP else 0
        options = dim, code, fill
    outs = None if out is None else (out,)
    return run(name, _describe_gather, (x, index), options, outs, device, stream)[0]


def _as_updates(value: Any, dtype: DType, subject: str) -> Any:
    """Return arrays as they are, and round numbers and lists to the data's dtype."""
    if is_number(value):
        return as_number(value, dtype, subject)
    if isinstance(value, list | tuple | range):
        return round_numbers(value, dtype, subject)
    return as_array(value, subject)


def _scatter(
    name: str,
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
    if indices is _REQUIRED or updates is _REQUIRED:
        raise TypeError(f"{name}: {'indices' if indices is _REQUIRED else 'updates'} is missing")
    if type(data) is not ndarray and type(data) is not DeviceArray:
        data = as_array(data, f"{name}: data")
    if type(indices) is not ndarray and type(indices) is not DeviceArray:
        indices = as_index(indices, f"{name}: indices", data, dim)
    if type(updates) is not ndarray and type(updates) is not DeviceArray:
        convert = as_number if type(updates) is int or type(updates) is float else _as_updates
        updates = convert(updates, data.dtype, _UPDATES[name])
    if type(include_self) is not bool:
        include_self = as_flag(include_self, f"{name}: include_self")
    try:
        options = dim, REDUCTIONS[reduce], include_self, NEGATIVES[negative]
    except (KeyError, TypeError):
        as_negative(negative, name)
        known = ", ".join(map(repr, REDUCTIONS))
        raise ValueError(f"{name}: reduce is {reduce!r}; it must be one of {known}") from None
    outs = None if out is None else (out,)
    return run(name, _describe_scatter, (data, indices, updates), options, outs, device, stream)[0]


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
    return _gather("gather", x, index, dim, negative, fill_value, out, device, stream)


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
    return _gather("gather_slices", x, index, dim, negative, fill_value, out, device, stream)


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
        "scatter", data, dim, indices, updates, reduce, include_self, negative, out, device, stream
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
        "scatter_slices",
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
