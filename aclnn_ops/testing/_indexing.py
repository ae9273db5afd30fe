"""Draws calls of gather and scatter."""

import math

from hypothesis import strategies as st

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._reference.any_order import for_any_order
from aclnn_ops._reference.indexing import OVERWRITES
from aclnn_ops._reference.precision import Array
from aclnn_ops.testing._arrays import FLOAT8S, FLOATS, INTEGERS, MOVABLE, Shape
from aclnn_ops.testing._call import Call
from aclnn_ops.testing._draw import Draw

# Each reduction with its other names.
_REDUCTIONS: list[list[str | None]] = [
    [None, "update", "none"],
    ["add", "sum"],
    ["multiply", "prod", "mul"],
    ["amax", "max"],
    ["amin", "min"],
    ["mean"],
]
_NEGATIVE = ["raise", "skip", "wrap"]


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
    dtype, negative = draw.dtype(MOVABLE + FLOAT8S), draw.option("negative", _NEGATIVE)
    shape, dim, index = _indexing(draw, negative, is_slices=operator == "gather_slices")
    fills = [0, 1, *[-2] * (dtype.kind not in "bu"), *[math.nan] * (dtype in FLOATS)]
    fill_value = draw.option("fill_value", fills if negative == "skip" else [0])
    options = {"dim": dim, "negative": negative, "fill_value": fill_value}
    return Call(operator, draw.bits(shape, dtype), index, **options)


def _dtypes_for(reduce: str | None) -> list[DType]:
    if reduce in OVERWRITES:
        return MOVABLE + FLOAT8S
    return FLOATS if reduce == "mean" else FLOATS + INTEGERS


def _shape_of_updates(draw: Draw, data: Shape, dim: int, index: Shape, *, is_slices: bool) -> Shape:
    """Return () for a number."""
    shape = (*data[:dim], *index, *data[dim:][1:]) if is_slices else index
    form = draw.one_of(["exact"] * 4 + ["larger"] * 2 + ["repeated", "number"])
    if form == "larger" and not is_slices:
        return tuple(size + (size < 9 and axis < 3) for axis, size in enumerate(shape))
    if form == "repeated":
        return tuple(draw.one_of([size, 1]) for size in shape)
    return () if form == "number" else shape


def _scatter(draw: Draw, operator: str) -> Call:
    possible = [names for names in _REDUCTIONS if draw.allowed(_dtypes_for(names[0]))]
    reduce = draw.option("reduce", draw.one_of(possible or _REDUCTIONS))
    options = {
        "reduce": reduce,
        "include_self": draw.option("include_self", [True, False]),
        "negative": draw.option("negative", _NEGATIVE),
    }
    dtype, is_slices = draw.dtype(_dtypes_for(reduce)), operator == "scatter_slices"
    operand = draw.bits if reduce in OVERWRITES else draw.numbers
    shape, dim, index = _indexing(draw, options["negative"], is_slices=is_slices)
    sizes = _shape_of_updates(draw, shape, dim, index.shape, is_slices=is_slices)
    arguments = operand(shape, dtype), dim, index, operand(sizes, dtype) if sizes else 1
    if draw.any_order:
        arguments = for_any_order(operator, arguments, **options)
    return Call(operator, *arguments, **options)


def gather(draw: Draw) -> Call:
    return _gather(draw, "gather")


def gather_slices(draw: Draw) -> Call:
    return _gather(draw, "gather_slices")


def scatter(draw: Draw) -> Call:
    return _scatter(draw, "scatter")


def scatter_slices(draw: Draw) -> Call:
    return _scatter(draw, "scatter_slices")
