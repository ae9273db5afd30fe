"""Which part of a device array a subscript selects."""

import operator
from typing import Any

import numpy as np

from aclnn_ops._binding.layout import Layout

_REMEDY = "use gather_slices to pick along an axis, or .numpy() and index on the host"


def select(layout: Layout, subscript: Any) -> tuple[int, Layout]:
    """Return the offset in bytes and the layout of a contiguous part."""
    if type(subscript) is int and layout.shape and layout.is_dense:  # As a loop over rows does.
        row = Layout(layout.shape[1:], layout.dtype)
        return _as_position(subscript, 0, layout.shape[0]) * row.nbytes, row
    items = subscript if type(subscript) is tuple else (subscript,)
    axes = list(zip(layout.shape, layout.strides, strict=True))
    taken = sum(item is not None and item is not ... for item in items)
    if taken > len(axes) or sum(item is ... for item in items) > 1:
        raise IndexError(f"too many indices for a DeviceArray of shape {layout.shape}")
    offset, axis, kept = 0, 0, []
    for item in items:
        if item is None:
            kept.append((1, 0))
        elif item is ...:
            kept += axes[axis : (axis := axis + len(axes) - taken)]
        else:
            size, stride = axes[axis]
            if isinstance(item, slice):
                chosen = range(size)[item]
                offset += chosen.start * stride if chosen else 0
                kept.append((len(chosen), stride * chosen.step))
            else:
                offset += _as_position(item, axis, size) * stride
            axis += 1
    kept += axes[axis:]
    part = Layout(tuple([n for n, _ in kept]), layout.dtype, tuple([s for _, s in kept]))
    if not part.is_dense:
        raise IndexError(
            f"that part of a DeviceArray of shape {layout.shape} is not contiguous, so it cannot "
            f"be a view; {_REMEDY}"
        )
    return offset * layout.dtype.itemsize, part


def _as_position(item: Any, axis: int, size: int) -> int:
    if type(item) is not int and (
        isinstance(item, bool | np.bool_) or not hasattr(item, "__index__") or np.ndim(item) > 0
    ):
        raise TypeError(
            f"a DeviceArray takes integers and slices, not {type(item).__name__}; {_REMEDY}"
        )
    position = operator.index(item)
    if not -size <= position < size:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {size}")
    return position % size
