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
    sizes, steps = layout.shape, layout.strides
    left = len(sizes)  # The axes that `...` stands for.
    has_ellipsis = False
    for item in items:
        if item is ... and has_ellipsis:
            raise IndexError("too many indices: a subscript can have only one `...`")
        has_ellipsis |= item is ...
        left -= item is not None and item is not ...
    if left < 0:
        raise IndexError(f"too many indices for a DeviceArray of shape {sizes}")
    offset, axis, pick = 0, 0, None
    shape: Shape = ()
    strides: Shape = ()
    for item in items:
        if item is None:
            shape, strides = (*shape, 1), (*strides, 0)
            continue
        if item is ...:
            shape, strides = shape + sizes[axis : axis + left], strides + steps[axis : axis + left]
            axis += left
            continue
        size, stride = sizes[axis], steps[axis]
        if type(item) is slice:
            chosen = range(size)[item]
            if chosen.step < 0 < stride and len(chosen) > 1 and layout.size:
                raise IndexError(f"a slice of a DeviceArray cannot step backwards; {_REMEDY}")
            offset += chosen.start * stride if chosen else 0
            shape, strides = (*shape, len(chosen)), (*strides, stride * chosen.step)
        elif type(item) is int or not _is_array(item):
            offset += _as_position(item, axis, size) * stride
        elif pick is None:
            pick = Pick(item, len(shape))
            shape, strides = (*shape, size), (*strides, stride)
        else:
            raise TypeError(f"a subscript of a DeviceArray has one array at most; {_REMEDY}")
        axis += 1
    part = Layout(shape + sizes[axis:], layout.dtype, strides + steps[axis:])
    if pick is not None and _has_gap_between_indices(items):  # NumPy puts the index's axes first.
        others = [axis for axis in range(len(part.shape)) if axis != pick.dim]
        part, pick = _with_axes(part, [pick.dim, *others]), Pick(pick.index, 0)
    return offset * layout.dtype.itemsize if layout.size else 0, part, pick


def _has_gap_between_indices(items: tuple[Any, ...]) -> bool:
    """Tell whether a slice, `...` or None stands among the integers and the array."""
    is_basic = [item is None or item is ... or type(item) is slice for item in items]
    places = [place for place, basic in enumerate(is_basic) if not basic]
    return any(is_basic[places[0] : places[-1]])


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
    is_sequence = len(given) == 1 and type(given[0]) is not int
    is_sequence = is_sequence and (type(given[0]) is tuple or np.ndim(given[0]) > 0)
    return tuple([as_integer(item, subject) for item in (given[0] if is_sequence else given)])


def resolve_shape(shape: Shape, given: tuple[Any, ...]) -> Shape:
    """Return the shape that `reshape` asks for, with any -1 worked out."""
    result = wanted = _as_integers(given, "reshape: each size")
    if wanted.count(-1) == 1 and (known := -prod(wanted)) > 0:
        result = tuple([prod(shape) // known if size == -1 else size for size in wanted])
    if prod(result) != prod(shape) or (result and min(result) < 0):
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
