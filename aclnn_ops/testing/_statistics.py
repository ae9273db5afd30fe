"""Draws calls of the statistics."""

from typing import Any

from aclnn_ops.testing._arrays import FLOATS, dims
from aclnn_ops.testing._call import Call
from aclnn_ops.testing._draw import Draw


def _reduction(draw: Draw, rank: int) -> dict[str, Any]:
    return {
        "dim": draw.option("dim", dims(rank)),
        "correction": draw.option("correction", [1, 0, 2, 7, 10**6]),
        "keepdim": draw.option("keepdim", [False, True]),
    }


def std_mean_correction(draw: Draw) -> Call:
    dtype, result_type = draw.float_types()
    x = draw.numbers(draw.shape(), dtype)
    return Call("std_mean_correction", x, **_reduction(draw, x.ndim), dtype=result_type)


def batch_norm_stats(draw: Draw) -> Call:
    dtype, result_type = draw.float_types()
    x = draw.numbers(draw.shape(min_rank=2), dtype)
    return Call("batch_norm_stats", x, eps=draw.option("eps", [1e-5, 0.0, 0.25]), dtype=result_type)


def reduce_std_with_mean(draw: Draw) -> Call:
    dtype, result_type = draw.float_types()
    x = draw.numbers(draw.shape(), dtype)
    shape = tuple(draw.one_of([1, size]) for size in x.shape)
    mean = draw.numbers(shape, draw.one_of([dtype, FLOATS[0]]))
    invert = draw.option("invert", [True] if draw.fixed.get("eps") else [False, True])
    eps = draw.option("eps", [0.0, 1e-3] if invert else [0.0])
    options = _reduction(draw, x.ndim) | {"invert": invert, "eps": eps, "dtype": result_type}
    return Call("reduce_std_with_mean", x, mean, **options)
