"""Turns whatever holds an array on the host into a NumPy array, without losing anything.

No other library is imported here. Their objects are known by their attributes.
"""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from aclnn_ops._runtime import dlpack, host
from aclnn_ops._runtime.host import NumpyArray

_PLAIN = (int, float, complex, str, bytes, np.generic, type(None))
_NUMBERS = {int, float}
_FILE_LIBRARIES = ("h5py", "h5netcdf", "netCDF4", "zarr", "tensorstore")
_MAX_NESTING = 64  # NumPy's highest rank.


def _library_of(value: Any) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def _held_by(value: Any) -> Iterator[Any]:
    """Yield what a wrapper keeps in its attributes."""
    if isinstance(value, memoryview):
        yield value.obj
    yield from getattr(value, "__dict__", {}).values()


def _is_masked(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return hasattr(type(value), "mask")
    return hasattr(type(value), "get_mask")  # PyTorch's MaskedTensor.


def _has_dask_graph(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None


def _is_lazy(value: Any) -> bool:
    if isinstance(value, type):
        return False
    if _has_dask_graph(value):
        return True
    libraries = _library_of(value)
    if "xarray" in libraries:  # A variable of a file that was opened without Dask.
        return not getattr(value, "_in_memory", True)
    if "polars" in libraries:
        return hasattr(type(value), "collect")
    return not libraries.isdisjoint(_FILE_LIBRARIES) and hasattr(type(value), "shape")


def _refuse_mask(subject: str) -> TypeError:
    return TypeError(f"{subject} is a masked array, whose mask would be lost; use its .filled()")


def _refuse_gaps(subject: str) -> TypeError:
    return TypeError(f"{subject} has missing values, which would be lost; fill or drop them first")


def _object_to_lazy(value: Any, subject: str, is_bare: bool) -> None:
    """Warn of lazy data that the caller named itself, and refuse any that a container hides."""
    kind = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
    remedy = "load the part that you need yourself. The statistics also take a bare Dask array"
    if not is_bare:
        raise TypeError(f"{subject} is lazy data ({kind}), which would be loaded whole; {remedy}")
    message = f"{subject} is lazy data ({kind}), and is loaded whole; {remedy}"
    warnings.warn(message, RuntimeWarning, stacklevel=1)


def _wraps_dask(value: Any) -> bool:
    return _has_dask_graph(value) and "dask" not in _library_of(value)


def _from_pandas(value: Any, subject: str) -> NumpyArray:
    is_frame = value.ndim == 2
    dtypes = list(value.dtypes) if is_frame else [value.dtype]
    # In a plain float column NaN is a value. The other kinds mark gaps apart from their values.
    has_mask = [
        dtype.name == "category" or type(getattr(dtype, "na_value", None)).__name__ == "NAType"
        for dtype in dtypes
    ]
    if not any(has_mask):
        return np.asarray(value)
    if np.asarray((value.iloc[:, has_mask] if is_frame else value).isna()).any():
        raise _refuse_gaps(subject)
    dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in dtypes):
        return np.asarray(value.to_numpy(np.result_type(*dtypes)))
    return np.asarray(value)


def _has_nulls(value: Any) -> bool:
    """Tell whether an Arrow or Polars array or table has gaps, which NumPy would turn into NaN."""
    if hasattr(type(value), "itercolumns"):
        return any(map(_has_nulls, value.itercolumns()))
    count = value.null_count if hasattr(type(value), "null_count") else 0
    return bool(np.any(np.asarray(count() if callable(count) else count)))


def _from_dlpack(value: Any, subject: str) -> NumpyArray:
    try:
        address, layout, device, writable, owner = dlpack.consume(value)
    except (BufferError, RuntimeError, TypeError) as error:
        raise TypeError(f"{subject} cannot be read as a host array: {error}") from None
    if device[0] not in dlpack.HOST_CODES:
        raise TypeError(f"{subject} is not in host memory; use from_dlpack, or copy it to the host")
    return host.view(address, layout, owner, writable=writable)


def _from_protocols(value: Any, subject: str) -> NumpyArray:
    """Ask the object itself for an array, which may come back masked."""
    offers_dlpack = hasattr(type(value), "__dlpack__")
    if offers_dlpack and not hasattr(value, "__array__"):
        return _from_dlpack(value, subject)
    try:
        array: NumpyArray = np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"{subject} is not an array: {error}") from None
    except (TypeError, RuntimeError) as error:
        if offers_dlpack and isinstance(error, TypeError):  # Such as PyTorch's bfloat16.
            return _from_dlpack(value, subject)
        raise TypeError(f"{subject} cannot be read as an array: {error}") from None
    return array


def _is_plain(sequence: Sequence[Any]) -> bool:
    """Tell whether nested lists hold only numbers and plain arrays. It runs at C speed."""
    if _NUMBERS.issuperset(map(type, sequence)):
        return True
    rows = [sequence]
    for _ in range(_MAX_NESTING):
        kinds = set(map(type, itertools.chain.from_iterable(rows)))
        others = {kind for kind in kinds if not issubclass(kind, _PLAIN)} - {np.ndarray}
        if not others or not others <= {list, tuple}:
            return not others
        items = itertools.chain.from_iterable(rows)
        rows = list({id(item): item for item in items if type(item) in others}.values())
    return False


def _is_sequence(value: Any) -> bool:
    """Tell whether NumPy would read this item by item."""
    kind = type(value)
    if isinstance(value, (*_PLAIN, dict, range)) or not hasattr(kind, "__len__"):
        return False
    protocols = "__array__", "__array_interface__", "__array_struct__", "__dlpack__"
    if not hasattr(kind, "__getitem__") or any(hasattr(value, name) for name in protocols):
        return False
    try:
        memoryview(value).release()
    except TypeError:
        return isinstance(value, Sequence)
    return False


def _convert(value: Any, subject: str, depth: int) -> NumpyArray:
    if _is_masked(value):
        raise _refuse_mask(subject)
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if "pandas" in _library_of(value) and hasattr(value, "isna"):
        return _from_pandas(value, subject)
    if lazy := [held for held in (value, *_held_by(value)) if _is_lazy(held)]:
        _object_to_lazy(lazy[0], subject, lazy[0] is value and not (depth or _wraps_dask(value)))
    if _has_nulls(value):
        raise _refuse_gaps(subject)
    if isinstance(value, list | tuple) or _is_sequence(value):
        if depth == _MAX_NESTING:
            raise ValueError(f"{subject} is not an array: it is nested too deeply")
        if not _is_plain(value):
            value = [v if isinstance(v, _PLAIN) else _convert(v, subject, depth + 1) for v in value]
    array = _from_protocols(value, subject)
    # A wrapper may hand out the bare data of a masked array that it holds.
    if _is_masked(array) or any(
        isinstance(held, np.ndarray) and _is_masked(held) and np.may_share_memory(held, array)
        for held in _held_by(value)
    ):
        raise _refuse_mask(subject)
    return np.asarray(array)


def as_numpy(value: Any, subject: str) -> NumpyArray:
    """Convert an array-like, without a copy where it has memory of its own."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, _PLAIN) or (type(value) in (list, tuple) and _is_plain(value)):
        try:
            return np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{subject} is not an array: {error}") from None
    return _convert(value, subject, 0)
