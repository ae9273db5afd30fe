"""Draws calls of the segment operators."""

import math
from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._reference.precision import Array
from aclnn_ops.testing._arrays import FLOATS, INDEX_TYPES, generators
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
    fitting = [dtype for dtype in INDEX_TYPES if np.iinfo(dtype).max >= members]
    return draw.laid_out(offsets.astype(draw.one_of(INDEX_TYPES[:2] * 3 + fitting)))


def _segments(draw: Draw, dtype: DType) -> tuple[Array, dict[str, Any]]:
    """Return the data, and the arguments that group its rows."""
    x = draw.numbers(draw.shape(), dtype)
    most = max(draw.max_size // max(math.prod(x.shape[1:]), 1), 1)
    negative = draw.option("negative", ["raise", "wrap", "skip"])
    form = draw.one_of(["bags", "runs", "table"])
    members = min(draw.one_of([7, 1, 60, 300, most, 0]), most) if len(x) else 0
    offsets = index = None
    if form == "table":
        segments = min(draw.one_of([3, 1, 40, 0]), most)
        index = draw.index((segments, members // max(segments, 1)), len(x), negative)
    else:
        index = draw.index((members,), len(x), negative) if form == "bags" else None
        offsets = _offsets(draw, len(x if index is None else index), most)
    return x, {"offsets": offsets, "index": index, "negative": negative}


def segment_reduce(draw: Draw) -> Call:
    dtype, result_type = draw.float_types()
    x, options = _segments(draw, dtype)
    reduce = draw.option("reduce", ["add", "mean", "amax", "amin", "sum", "max", "min", "add"])
    if reduce in ("add", "sum") and draw.one_of([False, True]):
        shape = x.shape[:1] if options["index"] is None else options["index"].shape
        weights = draw(generators).normal(size=shape).astype(draw.one_of([dtype, FLOATS[0]]))
        options["weights"] = draw.laid_out(weights)
    options["fill_value"] = draw.option("fill_value", [0, -2.5, math.inf, math.nan])
    return Call("segment_reduce", x, reduce=reduce, **options, dtype=result_type)


def segment_std_mean(draw: Draw) -> Call:
    dtype, result_type = draw.float_types()
    x, options = _segments(draw, dtype)
    options["correction"] = draw.option("correction", [1, 0, 2, 7, 10**6])
    options["fill_value"] = draw.option("fill_value", [math.nan, 0, -2.5])
    return Call("segment_std_mean", x, **options, dtype=result_type)
