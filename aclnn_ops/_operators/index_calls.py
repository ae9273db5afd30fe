"""The rules of a gather and a scatter, and how each reaches its kernel."""

import functools
import math
from typing import Any

import numpy as np

from aclnn_ops._binding import families
from aclnn_ops._binding.chips import SCATTER_EXTREMES
from aclnn_ops._binding.core import bits_of, number_record
from aclnn_ops._binding.dtypes import FLOAT64, INT32, DType, is_float, is_supported, name_of
from aclnn_ops._binding.layout import MAX_RANK, Layout, Shape
from aclnn_ops._binding.operators import (
    ADD,
    AMAX,
    AMIN,
    IN,
    INDEX,
    INTEGER,
    MEAN,
    MULTIPLY,
    OVERWRITE,
    RAISE,
    TARGET,
    VALUE,
)
from aclnn_ops._calls import copies
from aclnn_ops._calls.function import Function, Needs, check_visits
from aclnn_ops._calls.vendor import indexing, scatter
from aclnn_ops._calls.vendor.checking import open_gate
from aclnn_ops._calls.vendor.operators import Operators
from aclnn_ops._operators.arguments import check_rank
from aclnn_ops._operators.few_rows import on_few_rows
from aclnn_ops._operators.indices import IndexRange
from aclnn_ops._runtime.array import DeviceArray, upload
from aclnn_ops._runtime.checks import wrap_dim
from aclnn_ops._runtime.launch import launch
from aclnn_ops._runtime.open_device import Place

REDUCTIONS: dict[str | None, int] = {
    **dict.fromkeys([None, "update", "none"], OVERWRITE),
    **dict.fromkeys(["add", "sum"], ADD),
    **dict.fromkeys(["multiply", "prod", "mul"], MULTIPLY),
    **dict.fromkeys(["amax", "max"], AMAX),
    **dict.fromkeys(["amin", "min"], AMIN),
    "mean": MEAN,
}
_REDUCIBLE_INTEGERS = ("int8", "uint8", "int16", "int32", "int64")
_MOST_AVERAGED = 2**32 - 2  # The kernels count a slot's updates, and its old value, in 32 bits.


def _check_within(
    name: str, index: Layout, other: str, shape: Shape, skip: int = -1, limits: Shape | None = None
) -> None:
    for axis, limit in enumerate(limits or shape):
        if index.shape[axis] > limit and axis != skip:
            raise ValueError(
                f"{name}: index shape {index.shape} exceeds {other} shape {shape} in "
                f"dimension {axis}; nothing is broadcast"
            )


def _taken_shape(data: Layout, index: Layout, dim: int) -> Shape:
    return *data.shape[:dim], *index.shape, *data.shape[dim + 1 :]


def _check_index(
    name: str, data_name: str, data: Layout, index: Layout, dim: int, negative: int, is_slices: bool
) -> tuple[IndexRange, Shape]:
    """Check what all four share. Return the index's range, and the shape that the kernel visits."""
    if not is_supported(data.dtype) or data.dtype.itemsize > 8:
        raise TypeError(
            f"{name}: {data_name} has dtype {data.dtype}; cast or view it as a numeric or bool "
            "dtype of 1, 2, 4 or 8 bytes"
        )
    check_rank(data, f"{name}: {data_name}")
    dim = wrap_dim(dim, len(data.shape), name)
    allowed = IndexRange.of(name, index, dim, data.shape[dim], negative)
    if is_slices:
        visited = (*data.shape[:dim], index.size, *data.shape[dim + 1 :])
    elif len(index.shape) != len(data.shape):
        raise ValueError(
            f"{name}: the index {index.shape} and {data_name} {data.shape} must have equal ranks; "
            f"to index whole rows or slices, use {name}_slices"
        )
    else:
        visited = index.shape
        _check_within(name, index, data_name, data.shape, skip=dim)
    check_visits(name, max(math.prod(visited), index.size))
    return allowed, visited


def _check_gather(
    name: str,
    x: Layout,
    index: Layout,
    fill: None,
    dim: int,
    negative: int,
    *_: Any,
    is_slices: bool,
) -> Needs:
    allowed, visited = _check_index(name, "x", x, index, dim, negative, is_slices)
    merges_axes = is_slices and len(index.shape) > 1
    return Needs(
        indices={1: allowed},
        dense={1: index.shape, 3: _taken_shape(x, index, allowed.dim)} if merges_axes else {},
        views=(0, 1, 3),
        only_moves=True,
        without_kernel=None if allowed.size and 0 not in visited else _pad,
        write_back=_write_back,
        on_few_rows=on_few_rows(x, allowed, visited, is_scatter=False),
    )


def _pad(place: Place | None, x: Any, index: Any, fill: bytes | None, out: Any) -> None:
    """No index fits an empty axis, so one that has passed its check is all padding."""
    fill = fill or number_record(b"", out.dtype)
    if place is None:
        out[...] = np.frombuffer(bits_of(fill), out.dtype.newbyteorder("="), 1)[0]
    else:
        copies.fill(place, out, fill)


def _write_back(place: Place, source: Any, target: Any) -> None:
    """Copy a gather's result over its input, as a scatter in place, which a bad index stops."""
    if type(target) is not DeviceArray:
        np.copyto(target, source)
        return
    if families.SCATTER not in place.opened.families:
        on = Operators(place)
        indexing.write_back(on, source, target, open_gate(on, target, source))
        return
    if target.ndim < MAX_RANK:
        source, target, rows = source[None], target[None], copies.zeros(place.opened, (1,), INT32)
    else:
        rows = upload(place.opened, np.arange(len(target)))
    launch(SCATTER_SLICES, place, (target, rows, source, target), (0, OVERWRITE, True, RAISE))


def _check_reducible(name: str, dtype: DType, reduction: int) -> None:
    if reduction == MEAN and not is_float(dtype):
        raise TypeError(f"{name}: a mean of {dtype} would be truncated; cast it to a float type")
    if reduction != OVERWRITE and not (is_float(dtype) or name_of(dtype) in _REDUCIBLE_INTEGERS):
        raise TypeError(
            f"{name}: {dtype} can only be overwritten; to reduce, cast it to a float type, "
            "a signed integer type or uint8"
        )


def _check_slices(name: str, data: Layout, index: Layout, updates: Layout, dim: int) -> None:
    taken = _taken_shape(data, index, dim)
    if len(updates.shape) != len(taken) or any(
        size not in (1, needed) for size, needed in zip(updates.shape, taken, strict=True)
    ):
        raise ValueError(
            f"{name}: updates has shape {updates.shape}; for data {data.shape}, dim {dim} and "
            f"an index {index.shape} it must be {taken}, or 1 on any axis"
        )


def _check_elements(name: str, index: Layout, updates: Layout) -> None:
    if len(updates.shape) != len(index.shape):
        raise ValueError(
            f"{name}: the index {index.shape} and updates {updates.shape} must have equal "
            "ranks; to update whole rows or slices, use scatter_slices"
        )
    if updates.shape != index.shape:
        sizes = zip(updates.shape, index.shape, strict=True)
        limits = tuple([needed if size == 1 else size for size, needed in sizes])
        _check_within(name, index, "updates", updates.shape, limits=limits)


def _check_scatter(
    name: str, data: Layout, index: Layout, updates: Layout | None, *options: Any, is_slices: bool
) -> Needs:
    dim, reduction, _, negative, _ = options
    allowed, visited = _check_index(name, "data", data, index, dim, negative, is_slices)
    dim, rank = allowed.dim, len(index.shape)
    _check_reducible(name, data.dtype, reduction)
    if reduction == MEAN and visited[dim] > _MOST_AVERAGED and 0 not in visited:
        raise ValueError(
            f"{name}: a mean takes fewer than 2**32 - 1 updates along dim, not {visited[dim]}; "
            "split them, and add and count each part"
        )
    dense = {1: index.shape} if is_slices and rank > 1 else {}
    if updates is not None and updates.dtype != data.dtype:
        raise TypeError(
            f"{name}: updates has dtype {updates.dtype}; cast it to data's {data.dtype}"
        )
    if updates is not None and updates.shape and is_slices:
        _check_slices(name, data, index, updates, dim)
        if dense and math.prod(updates.shape[dim : dim + rank]) > 1:
            dense[2] = (*updates.shape[:dim], *index.shape, *updates.shape[dim + rank :])
    elif updates is not None and updates.shape:
        _check_elements(name, index, updates)
    return Needs(
        float64=reduction != OVERWRITE and data.dtype == FLOAT64,
        indices={1: allowed},
        dense=dense,
        views=(1, 2),
        only_moves=reduction == OVERWRITE,
        feature=SCATTER_EXTREMES if reduction in (AMAX, AMIN) else "",
        without_kernel=None if allowed.size and 0 not in visited else _copy_data,
        on_few_rows=on_few_rows(data, allowed, visited, is_scatter=True),
    )


def _copy_data(place: Place | None, data: Any, index: Any, updates: Any, out: Any) -> None:
    if place is None:
        np.copyto(out, data)
    else:
        copies.copy(place, data, out)


def _declare_gather(name: str, *, is_slices: bool) -> Function:
    return Function(
        name,
        functools.partial(_check_gather, is_slices=is_slices),
        functools.partial(indexing.gather, is_slices=is_slices),
        families.GATHER,
        "aclnnOpsGather",
        "x dim index negative fill out",
        "GATHER_SLICES" if is_slices else "GATHER",
        x=IN,
        index=INDEX,
        fill=VALUE,
        out=TARGET,
        dim=INTEGER,
        negative=INTEGER,
    )


def _declare_scatter(name: str, *, is_slices: bool) -> Function:
    return Function(
        name,
        functools.partial(_check_scatter, is_slices=is_slices),
        functools.partial(scatter.scatter, is_slices=is_slices),
        families.SCATTER,
        "aclnnOpsScatter",
        "data dim index updates updates.value reduce include_self negative out",
        "SCATTER_SLICES" if is_slices else "SCATTER",
        data=IN,
        index=INDEX,
        updates=IN,
        out=TARGET,
        **dict.fromkeys(["dim", "reduce", "include_self", "negative"], INTEGER),
    )


GATHER = _declare_gather("gather", is_slices=False)
GATHER_SLICES = _declare_gather("gather_slices", is_slices=True)
SCATTER = _declare_scatter("scatter", is_slices=False)
SCATTER_SLICES = _declare_scatter("scatter_slices", is_slices=True)
