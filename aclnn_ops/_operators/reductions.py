"""The checks of types and axes that the statistics share."""

from aclnn_ops._binding.dtypes import FLOAT32, DType, is_float, is_half
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._operators.arguments import check_rank, wrap_dim

Dims = int | tuple[int, ...] | list[int] | None


def result_type(name: str, x: Layout, dtype: DType | None, lowest_rank: int = 1) -> DType:
    if not is_float(x.dtype):
        raise TypeError(
            f"{name}: x has dtype {x.dtype}; cast it to float32, float16, bfloat16 or float64"
        )
    check_rank(x, f"{name}: x", lowest_rank)
    if dtype is None or dtype == x.dtype or (dtype == FLOAT32 and is_half(x.dtype)):
        return x.dtype if dtype is None else dtype
    allowed = f"{x.dtype} or float32" if is_half(x.dtype) else x.dtype
    raise TypeError(f"{name}: dtype is {dtype}; for this x it must be {allowed}, so cast x instead")


def reduction(name: str, shape: Shape, dims: Shape | None, keepdim: bool) -> tuple[Shape, Shape]:
    """Return the sorted dims, and the result's shape."""
    rank = len(shape)
    if dims == ():
        raise ValueError(f"{name}: dim is empty; pass None to reduce everything")
    reduced = sorted(range(rank) if dims is None else [wrap_dim(dim, rank, name) for dim in dims])
    if len(set(reduced)) < len(reduced):
        raise ValueError(f"{name}: dim {dims} names an axis twice")
    kept = [1 if i in reduced else n for i, n in enumerate(shape) if keepdim or i not in reduced]
    return tuple(reduced), tuple(kept)
