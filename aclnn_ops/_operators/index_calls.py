"""Checks a gather or a scatter from its layouts, and describes the call."""

import functools
import math
from typing import Any

from aclnn_ops._binding.dtypes import FLOAT64, DType, is_float, is_supported, name_of
from aclnn_ops._binding.layout import Layout, Shape, dense
from aclnn_ops._binding.two_stage import Scalar
from aclnn_ops._operators.arguments import check_rank, wrap_dim
from aclnn_ops._operators.few_rows import detour_for
from aclnn_ops._operators.indices import (
    SKIP,
    IndexRange,
)
from aclnn_ops._programs.cache import launch_entry
from aclnn_ops._programs.call import Call, In, Index, Out, Value, check_visits
from aclnn_ops._programs.launches import Slot
from aclnn_ops._programs.lowering import Lowering
from aclnn_ops._runtime.faults import Explain

OVERWRITE, ADD, MULTIPLY, AMAX, AMIN, MEAN = range(6)  # CANN's codes.
REDUCTIONS: dict[str | None, int] = {
    **dict.fromkeys([None, "update", "none"], OVERWRITE),
    **dict.fromkeys(["add", "sum"], ADD),
    **dict.fromkeys(["multiply", "prod", "mul"], MULTIPLY),
    **dict.fromkeys(["amax", "max"], AMAX),
    **dict.fromkeys(["amin", "min"], AMIN),
    "mean": MEAN,
}
_REDUCIBLE_INTEGERS = ("int8", "uint8", "int16", "int32", "int64")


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


def describe_gather(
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


def describe_scatter(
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
