"""The layouts of a device array's views, by NumPy's rules."""

import operator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._runtime.checks import as_integer, wrap_dim

_REMEDY = "use gather or gather_slices, or .numpy() and index on the host"


class Pick(NamedTuple):
    """The integer array of a subscript, and the axis of the view that it indexes."""

    index: Any
    dim: int


def select(layout: Layout, subscript: Any) -> tuple[int, Layout, Pick | None]:
    """Return the offset in bytes and the layout of a view, and what to pick from that view."""
    if type(subscript) is int and layout.shape and layout.is_dense:  # As a loop over rows does.
        row = Layout(layout.shape[1:], layout.dtype)
        return _as_position(subscript, 0, layout.shape[0]) * row.nbytes, row, None
    items = subscript if type(subscript) is tuple else (subscript,)
    axes = list(zip(layout.shape, layout.strides, strict=True))
    is_basic = [item is None or item is ... or type(item) is slice for item in items]
    taken = sum([item is not None and item is not ... for item in items])
    if taken > len(axes) or sum([item is ... for item in items]) > 1:
        raise IndexError(f"too many indices for a DeviceArray of shape {layout.shape}")
    offset, axis, kept, pick = 0, 0, [], None
    for item in items:
        if item is None:
            kept.append((1, 0))
            continue
        if item is ...:
            kept += axes[axis : (axis := axis + len(axes) - taken)]
            continue
        size, stride = axes[axis]
        if type(item) is slice:
            chosen = range(size)[item]
            if len(chosen) > 1 and chosen.step < 0 < stride and layout.size:
                raise IndexError(f"a slice of a DeviceArray cannot step backwards; {_REMEDY}")
            offset += chosen.start * stride if chosen else 0
            kept.append((len(chosen), stride * chosen.step))
        elif not _is_array(item):
            offset += _as_position(item, axis, size) * stride
        elif pick is None:
            pick = Pick(item, len(kept))
            kept.append((size, stride))
        else:
            raise TypeError(f"a subscript of a DeviceArray has one array at most; {_REMEDY}")
        axis += 1
    kept += axes[axis:]
    if pick is not None:
        places = [place for place, basic in enumerate(is_basic) if not basic]
        if any(is_basic[places[0] : places[-1]]):  # NumPy then puts the index's axes first.
            kept.insert(0, kept.pop(pick.dim))
            pick = Pick(pick.index, 0)
    part = Layout(tuple([n for n, _ in kept]), layout.dtype, tuple([s for _, s in kept]))
    return offset * layout.dtype.itemsize if layout.size else 0, part, pick


def _is_array(item: Any) -> bool:
    if isinstance(item, list | tuple | range):
        return True
    return hasattr(item, "shape") and (len(item.shape) > 0 or hasattr(item, "ptr"))


def _as_position(item: Any, axis: int, size: int) -> int:
    if type(item) is not int and (
        isinstance(item, bool | np.bool_) or not hasattr(item, "__index__")
    ):
        raise TypeError(
            "a DeviceArray takes integers, slices and one array of integers, not "
            f"{type(item).__name__}; {_REMEDY}"
        )
    position = operator.index(item)
    if not -size <= position < size:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {size}")
    return position % size


def _as_integers(given: tuple[Any, ...], subject: str) -> Shape:
    """Read integers that were given one by one, or as one sequence."""
    items = given[0] if len(given) == 1 and np.ndim(given[0]) else given
    return tuple([as_integer(item, subject) for item in items])


def resolve_shape(shape: Shape, given: tuple[Any, ...]) -> Shape:
    """Return the shape that `reshape` asks for, with any -1 worked out."""
    result = wanted = _as_integers(given, "reshape: each size")
    known = prod([size for size in wanted if size != -1])
    if wanted.count(-1) == 1 and known > 0:
        result = tuple([prod(shape) // known if size == -1 else size for size in wanted])
    if prod(result) != prod(shape) or min(result, default=0) < 0:
        raise ValueError(f"reshape: an array of shape {shape} cannot take shape {wanted}")
    return result


def _with_axes(layout: Layout, axes: Any) -> Layout:
    shape, strides = layout.shape, layout.strides
    return Layout(tuple([shape[i] for i in axes]), layout.dtype, tuple([strides[i] for i in axes]))


def transposed(layout: Layout, given: tuple[Any, ...]) -> Layout:
    rank = len(layout.shape)
    if not given or (len(given) == 1 and given[0] is None):
        return _with_axes(layout, range(rank)[::-1])
    wanted = _as_integers(given, "transpose: each axis")
    axes = [wrap_dim(axis, rank, "transpose") for axis in wanted]
    if sorted(axes) != list(range(rank)):
        raise ValueError(f"transpose: {wanted} must name each of the array's {rank} axes once")
    return _with_axes(layout, axes)


def squeezed(layout: Layout, axis: Any) -> Layout:
    shape, rank = layout.shape, len(layout.shape)
    if axis is None:
        return _with_axes(layout, [i for i in range(rank) if shape[i] != 1])
    gone = [wrap_dim(i, rank, "squeeze") for i in _as_integers((axis,), "squeeze: each axis")]
    if len(set(gone)) < len(gone) or any(shape[i] != 1 for i in gone):
        raise ValueError(f"squeeze: axis is {axis}; it must name axes of size 1 in {shape}, once")
    return _with_axes(layout, [i for i in range(rank) if i not in gone])
