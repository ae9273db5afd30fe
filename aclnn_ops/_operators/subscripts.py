"""`x[ids]` and `x[key] = value` for a device array."""

from typing import Any

from aclnn_ops._operators.arguments import Array, as_array
from aclnn_ops._operators.creation import copy_into, fill_into
from aclnn_ops._operators.indexing import gather_slices, scatter_slices
from aclnn_ops._operators.indices import as_index
from aclnn_ops._operators.numbers import is_number, round_numbers
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.views import Pick

_NAME = "DeviceArray[...] ="


def _index_of(view: DeviceArray, pick: Pick) -> Array:
    index = as_index(pick.index, "DeviceArray[...]: the index", view, pick.dim)
    if index.dtype.kind == "b":
        raise TypeError("a DeviceArray takes no mask; index it with np.flatnonzero(mask)")
    return index


def take(view: DeviceArray, pick: Pick) -> Any:
    return gather_slices(view, _index_of(view, pick), pick.dim, negative="wrap")


def _aligned(value: Any, view: DeviceArray, shape: tuple[int, ...]) -> Array:
    """Return an array with the rank of `shape`, which NumPy would broadcast to that."""
    subject = f"{_NAME}: the value"
    is_list = isinstance(value, list | tuple | range)
    array = round_numbers(value, view.dtype, subject) if is_list else as_array(value, subject)
    if array.dtype.newbyteorder("=") != view.dtype:
        raise TypeError(f"{subject} has dtype {array.dtype}; cast it to the array's {view.dtype}")
    sizes = (1,) * (len(shape) - array.ndim) + array.shape
    wanted = (1,) * (array.ndim - len(shape)) + shape
    if any(size not in (1, needed) for size, needed in zip(sizes, wanted, strict=True)):
        raise ValueError(f"{subject} has shape {array.shape}, which cannot fill shape {shape}")
    return array.reshape(sizes[len(sizes) - len(shape) :])


def assign(view: DeviceArray, pick: Pick | None, value: Any) -> None:
    if pick is not None:
        index, dim = _index_of(view, pick), pick.dim
        taken = (*view.shape[:dim], *index.shape, *view.shape[dim + 1 :])
        updates = value if is_number(value) else _aligned(value, view, taken)
        scatter_slices(view, dim, index, updates, negative="wrap", out=view)
    elif is_number(value):
        fill_into(_NAME, value, view)
    else:
        copy_into(_NAME, _aligned(value, view, view.shape), view)
