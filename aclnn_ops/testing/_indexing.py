"""Draws calls of gather and scatter."""

import math
from typing import Any

from hypothesis import strategies as st

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._reference.indexing import OVERWRITES
from aclnn_ops._reference.precision import Array
from aclnn_ops.testing._arrays import FLOATS, INTEGERS, MOVABLE, Shape
from aclnn_ops.testing._call import Call
from aclnn_ops.testing._draw import Draw

# Each reduction with its other names.
_REDUCTIONS: list[list[str | None]] = [
    [None, "update"],
    ["add", "sum"],
    ["multiply", "prod"],
    ["amax"],
    ["amin"],
    ["mean"],
]


def _count(draw: Draw, size: int, lanes: int) -> int:
    """Return how many indices to put along an axis of this size."""
    count = draw.one_of([size, size // 2, 1, 3 * size + 1, 70])
    return min(count, draw.max_size // max(lanes, 1)) if size else 0


def _indexing(draw: Draw, negative: str, *, is_slices: bool) -> tuple[Shape, int, Array]:
    """Return the data's shape, dim and the index."""
    shape = draw.shape()
    dim = draw.option("dim", range(-len(shape), len(shape)))
    visited = [n if is_slices else draw(st.just(n) | st.integers(min(n, 1), n)) for n in shape]
    visited[dim] = 1
    count = visited[dim] = _count(draw, shape[dim], math.prod(visited))
    forms: list[Shape] = [(count,), (count // 2, 2), (1, count, 1), *[()] * bool(shape[dim])]
    index_shape = draw.one_of(forms) if is_slices else tuple(visited)
    return shape, dim, draw.index(index_shape, shape[dim], negative)


def _gather(draw: Draw, operator: str) -> Call:
    dtype = draw.dtype(MOVABLE)
    shape, dim, index = _indexing(draw, "raise", is_slices=operator == "gather_slices")
    return Call(operator, draw.bits(shape, dtype), index, dim=dim)


def _dtypes_for(reduce: str | None) -> list[DType]:
    return MOVABLE if reduce in OVERWRITES else FLOATS if reduce == "mean" else FLOATS + INTEGERS


def _scatter(draw: Draw, operator: str) -> Call:
    possible = [names for names in _REDUCTIONS if draw.allowed(_dtypes_for(names[0]))]
    reduce = draw.option("reduce", draw.one_of(possible or _REDUCTIONS))
    dtype = draw.dtype(_dtypes_for(reduce))
    operand = draw.bits if reduce in OVERWRITES else draw.numbers
    shape, dim, index = _indexing(draw, "raise", is_slices=operator == "scatter_slices")
    if operator == "scatter_slices":
        sizes = [*shape[:dim], *index.shape, *shape[dim:][1:]]
    else:  # Updates may be larger than the index.
        extra = draw.one_of([0, 1])
        sizes = [n + extra * (n < 9 and axis < 3) for axis, n in enumerate(index.shape)]
    updates: Any = operand(tuple(sizes), dtype) if sizes and draw.one_of(range(8)) < 7 else 1
    options = {"reduce": reduce, "include_self": draw.option("include_self", [True, False])}
    return Call(operator, operand(shape, dtype), dim, index, updates, **options)


def gather(draw: Draw) -> Call:
    return _gather(draw, "gather")


def gather_slices(draw: Draw) -> Call:
    return _gather(draw, "gather_slices")


def scatter(draw: Draw) -> Call:
    return _scatter(draw, "scatter")


def scatter_slices(draw: Draw) -> Call:
    return _scatter(draw, "scatter_slices")
