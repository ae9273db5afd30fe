"""Draws calls of the segment operators."""

import math
from typing import Any

import numpy as np
from hypothesis import strategies as st

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._reference.precision import Array
from aclnn_ops.testing._arrays import FLOATS, INDEX_TYPES, Shape, generators
from aclnn_ops.testing._call import Call
from aclnn_ops.testing._draw import Draw


def _offsets(draw: Draw, members: int, most_segments: int) -> Array:
    """Return offsets that may have empty segments, a hub, and rows left over at either end."""
    rng = draw(generators)
    segments = min(draw.one_of([3, 1, 20, members // 2, 2 * members, 0]), most_segments)
    offsets = np.sort(rng.integers(0, members + 1, segments + 1))
    if draw.one_of([False, True]):
        offsets //= 10
        offsets[rng.integers(segments + 1) :] += members - members // 10
    if segments and draw.one_of([True, True, False]):
        offsets[[0, -1]] = 0, members
    return _as_list(draw, offsets, members)


def _as_list(draw: Draw, values: Array, highest: int) -> Array:
    fitting = [dtype for dtype in INDEX_TYPES if np.iinfo(dtype).max >= highest]
    return draw.laid_out(values.astype(draw.one_of(INDEX_TYPES[:2] * 3 + fitting)))


def _lengths(draw: Draw, segments: int, padded: int) -> tuple[Array, Array]:
    """Return lengths, some empty and some full, and which of the members are padding."""
    drawn = draw(generators).integers(-padded // 4, padded * 5 // 4 + 1, segments)
    lengths = _as_list(draw, drawn.clip(0, padded), padded)
    return lengths, np.arange(padded) >= lengths[:, None]


def _batch(draw: Draw, x: Array, dim: int | None) -> tuple[Array, dict[str, Any], Shape]:
    axis = 1 if dim is None else dim
    lengths, is_padding = _lengths(draw, len(x), x.shape[axis])
    if x.dtype.kind not in "iu" and x.flags.writeable:
        np.moveaxis(x, axis, 1)[is_padding] = draw.one_of([np.nan, np.inf])
    return x, {"lengths": lengths, "dim": dim}, is_padding.shape


def _segments(draw: Draw, dtype: DType) -> tuple[Array, dict[str, Any], Shape]:
    """Return the data, the arguments that group its rows, and the shape of the list of rows."""
    x = draw.numbers(draw.shape(), dtype)
    dim = draw.option("dim", st.none() | st.integers(-x.ndim, x.ndim - 1))
    axis = (dim or 0) % x.ndim
    may_be_batch = x.ndim > 1 and (dim is None or axis > 0)
    forms = ["bags", "runs", "table", "padded table", *["batch"] * 2 * may_be_batch]
    form = draw.one_of(forms[:3] if draw.fixed.get("lengths", True) is None else forms)
    if form == "batch":
        return _batch(draw, x, dim)
    size = x.shape[axis]
    most = max(draw.max_size // max(math.prod(x.shape[:axis] + x.shape[axis + 1 :]), 1), 1)
    negative = draw.option("negative", ["raise", "wrap", "skip"])
    members = min(draw.one_of([7, 1, 60, 300, most, 0]), most) if size else 0
    options = {"offsets": None, "index": None, "dim": dim, "negative": negative}
    if form == "runs":
        return x, options | {"offsets": _offsets(draw, size, most)}, (size,)
    if form == "bags":
        index = draw.index((members,), size, negative)
        options["offsets"] = _offsets(draw, members, most)
    else:
        segments = min(draw.one_of([3, 1, 40, 0]), most)
        index = draw.index((segments, members // max(segments, 1)), size, negative)
    if form == "padded table":
        options["lengths"], is_padding = _lengths(draw, *index.shape)
        if index.flags.writeable:
            index[is_padding] = np.iinfo(index.dtype).max
    return x, options | {"index": index}, index.shape


def segment_reduce(draw: Draw) -> Call:
    dtype, result_type = draw.float_types()
    x, options, shape = _segments(draw, dtype)
    reduce = draw.option("reduce", ["add", "mean", "amax", "amin", "sum", "max", "min", "add"])
    if reduce in ("add", "sum") and draw.one_of([False, True]):
        weights_type, rng = draw.one_of([dtype, FLOATS[0]]), draw(generators)
        is_integer = weights_type.kind in "iu"
        weights = rng.integers(0, 100, shape) if is_integer else rng.normal(size=shape)
        weights = weights.astype(weights_type)
        options["weights"] = draw.laid_out(weights)
    options["fill_value"] = draw.option("fill_value", [0, -2.5, math.inf, math.nan])
    return Call("segment_reduce", x, reduce=reduce, **options, dtype=result_type)


def segment_std_mean(draw: Draw) -> Call:
    dtype, result_type = draw.float_types()
    x, options, _ = _segments(draw, dtype)
    options["correction"] = draw.option("correction", [1, 0, 2, 7, 10**6])
    options["fill_value"] = draw.option("fill_value", [math.nan, 0, -2.5])
    return Call("segment_std_mean", x, **options, dtype=result_type)
