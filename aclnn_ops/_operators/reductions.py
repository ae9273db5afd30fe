"""What the statistics share: their checks of types and axes, and their options."""

from typing import Any

from aclnn_ops._binding.dtypes import FLOAT32, FLOAT64, DType, as_dtype, is_float, is_half
from aclnn_ops._binding.families import STATISTICS
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._binding.operators import AXES, IN, INTEGER, OUT
from aclnn_ops._calls.function import Function, Needs, check_visits
from aclnn_ops._calls.vendor import statistics
from aclnn_ops._operators.arguments import check_rank
from aclnn_ops._runtime.checks import wrap_dim

Dims = int | tuple[int, ...] | list[int] | None


def result_type(name: str, x_type: DType, dtype: Any) -> DType:
    """Return the option `dtype`, or its default. Neither has been checked."""
    if dtype is not None:
        return as_dtype(dtype, name)
    return FLOAT32 if x_type.kind in "iu" else x_type


def check_numbers(name: str, x: Layout, lowest_rank: int = 1) -> None:
    if not (is_float(x.dtype) or (x.dtype.kind in "iu" and x.dtype.itemsize <= 2)):
        raise TypeError(
            f"{name}: x has dtype {x.dtype}; cast it to float32, float16, bfloat16 or float64, or "
            "to an integer of 8 or 16 bits"
        )
    check_rank(x, f"{name}: x", lowest_rank)


def check_result_type(name: str, x: Layout, dtype: DType) -> None:
    default = result_type(name, x.dtype, None)
    if dtype != default and not (dtype == FLOAT32 and is_half(x.dtype)):
        allowed = f"{x.dtype} or float32" if is_half(x.dtype) else default
        raise TypeError(
            f"{name}: dtype is {dtype}; for this x it must be {allowed}, so cast x instead"
        )


def check_statistic(name: str, x: Layout, dtype: DType, lowest_rank: int = 1) -> Needs:
    check_numbers(name, x, lowest_rank)
    check_result_type(name, x, dtype)
    check_visits(name, x.size)
    return Needs(float64=x.dtype == FLOAT64)


def reduction(
    name: str, shape: Shape, dims: int | Shape | None, keepdim: bool
) -> tuple[int, Shape]:
    """Return a bit for each reduced axis, and the result's shape."""
    rank = len(shape)
    if isinstance(dims, int):
        dim = dims if 0 <= dims < rank else wrap_dim(dims, rank, name)
        kept = [*shape]
        if keepdim:
            kept[dim] = 1
        else:
            del kept[dim]
        return 1 << dim, tuple(kept)
    if dims is None:
        return (1 << rank) - 1, (1,) * (rank * keepdim)
    if not dims:
        raise ValueError(f"{name}: dim is empty; pass None to reduce everything")
    axes = 0
    for dim in dims:
        axes |= 1 << wrap_dim(dim, rank, name)
    if axes.bit_count() < len(dims):
        raise ValueError(f"{name}: dim {dims} names an axis twice")
    kept = [1 if axes >> i & 1 else n for i, n in enumerate(shape) if keepdim or not axes >> i & 1]
    return axes, tuple(kept)


REDUCTION = {"dims": AXES, "correction": INTEGER, "keepdim": INTEGER}


def declare_std_mean(name: str) -> Function:
    return Function(
        name,
        lambda name, x, *options: check_statistic(name, x, options[-1]),
        statistics.std_mean,
        STATISTICS,
        "aclnnStdMeanCorrection",
        "x dims correction keepdim std mean",
        "STATISTICS",
        x=IN,
        std=OUT,
        mean=OUT,
        **REDUCTION,
    )
