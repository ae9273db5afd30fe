"""Ways to hold the same values in memory. Each function returns a new, writable array."""

from collections.abc import Callable

import numpy as np

from aclnn_ops._reference.precision import Array


def _fortran(array: Array) -> Array:
    return np.array(array, order="F")


def _channels_last(array: Array) -> Array:
    return np.moveaxis(np.moveaxis(array, 1 % array.ndim, -1).copy(), -1, 1 % array.ndim)


def _sliced(array: Array) -> Array:
    larger = np.zeros([n + 1 for n in array.shape[:-1]] + [2 * array.shape[-1] + 1], array.dtype)
    view = (
        larger[(*[slice(1, None)] * (array.ndim - 1), slice(1, None, 2))]
        if array.ndim < 5
        else larger[(*map(slice, array.shape),)]
    )
    view[...] = array
    return view


def _reversed(array: Array) -> Array:
    return np.flip(np.flip(array).copy())


def _unaligned(array: Array) -> Array:
    view = np.ndarray(array.shape, array.dtype, np.zeros(array.nbytes + 1, np.uint8), offset=1)
    view[...] = array
    return view


def _byte_swapped(array: Array) -> Array:
    is_numpys_own = array.dtype.type.__module__ == "numpy"  # ml_dtypes has one byte order.
    return array.astype(array.dtype.newbyteorder()) if is_numpys_own else array.copy()


LAYOUTS: list[Callable[[Array], Array]] = [
    np.copy,
    _fortran,
    _channels_last,
    _sliced,
    _reversed,
    _unaligned,
    _byte_swapped,
]
