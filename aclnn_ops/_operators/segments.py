"""Reductions over segments of rows: embedding bags, message passing and ragged statistics."""

import math
from typing import Any, Literal

import numpy as np
from numpy import ndarray

from aclnn_ops._binding.chips import SEGMENT_EXTREMES
from aclnn_ops._binding.dtypes import FLOAT32, FLOAT64, DType, is_float, native
from aclnn_ops._binding.families import SEGMENTS
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._binding.operators import (
    ADD,
    AMAX,
    AMIN,
    DOUBLE,
    IN,
    INDEX,
    INTEGER,
    MULTIPLY,
    OUT,
    OVERWRITE,
    RAISE,
)
from aclnn_ops._calls.function import Allowed, Function, Needs, check_visits
from aclnn_ops._calls.run import run
from aclnn_ops._calls.vendor import segments as composed
from aclnn_ops._operators.arguments import (
    DEFAULT_CORRECTION,
    Array,
    as_array,
    as_correction,
    as_pair_of_outs,
    pick,
)
from aclnn_ops._operators.few_rows import on_few_rows
from aclnn_ops._operators.index_calls import REDUCTIONS
from aclnn_ops._operators.indices import IndexRange, Negative, as_index, as_negative
from aclnn_ops._operators.numbers import is_number, round_numbers
from aclnn_ops._operators.reductions import check_numbers, check_result_type, result_type
from aclnn_ops._operators.segment_lists import (
    LengthRange,
    OffsetRange,
    PaddedIndexRange,
    check_lists,
)
from aclnn_ops._operators.statistics import StdMean
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.checks import as_integer, wrap_dim
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.stream import Stream

Reduce = Literal["add", "sum", "mean", "amax", "max", "amin", "min"]

_REDUCTIONS = {name: code for name, code in REDUCTIONS.items() if code not in (OVERWRITE, MULTIPLY)}
_ARRAYS = frozenset([ndarray, DeviceArray, type(None)])  # What needs no conversion.


def _members(x: Layout, index: Layout | None, lengths: Layout | None, dim: int) -> Shape:
    """Return the shape of the list of rows, with its padding."""
    if index is not None:
        return index.shape
    return (x.shape[dim],) if lengths is None else (x.shape[0], x.shape[dim])


def _check_segments(name: str, x: Layout, *others: Any) -> Needs:
    index, offsets, lengths, *_, dim, _, negative, _, dtype = others
    is_batch = lengths is not None and index is None
    check_numbers(name, x, 1 + is_batch)
    check_result_type(name, x, dtype)
    check_lists(name, x, index, offsets, lengths)
    dim = wrap_dim(dim, len(x.shape), name)
    if is_batch and dim == 0:
        raise ValueError(f"{name}: with lengths, axis 0 holds the segments; give another dim")
    members = _members(x, index, lengths, dim)
    before, after = x.shape[is_batch:dim], x.shape[dim + 1 :]
    rows, width = math.prod(members), math.prod(before + after)
    segments = _count_segments(index, offsets, lengths)
    check_visits(name, max(rows, segments) * max(width, 1))
    indices: dict[int, Allowed] = {}
    few_rows = None
    if lengths is not None:
        indices[3] = padding = LengthRange(name, lengths, members[1])
    if index is not None:
        allowed = IndexRange.of(name, index, dim, x.shape[dim], negative)
        indices[1] = allowed if lengths is None else PaddedIndexRange(allowed, padding)
        few_rows = on_few_rows(x, allowed, (*before, rows, *after), is_scatter=False)
    if offsets is not None:
        indices[2] = OffsetRange(name, offsets, rows)
    nothing = None if segments and width else lambda *_: None
    return Needs(x.dtype == FLOAT64, indices, without_kernel=nothing, on_few_rows=few_rows)


def _check_reduce(name: str, x: Layout, *others: Any) -> Needs:
    needs = _check_segments(name, x, *others)
    index, offsets, lengths, weights, dim, reduction, *_ = others
    if weights is not None:
        shape = _members(x, index, lengths, dim)
        if reduction != ADD:
            raise ValueError(f"{name}: weights apply only to reduce='add'; leave them out")
        if weights.dtype not in (x.dtype, FLOAT32):
            allowed = x.dtype if x.dtype == FLOAT32 else f"x's {x.dtype} or float32"
            raise TypeError(f"{name}: weights has dtype {weights.dtype}; cast it to {allowed}")
        if weights.shape != shape:
            raise ValueError(
                f"{name}: weights has shape {weights.shape}; it must be {shape}, one for each row"
            )
    if offsets is not None and reduction in (AMAX, AMIN):
        return needs._replace(feature=SEGMENT_EXTREMES)
    return needs


_LISTS = {"x": IN, "index": INDEX, "offsets": INDEX, "lengths": INDEX}
_PADDING = {"negative": INTEGER, "fill": DOUBLE}
_REDUCE = Function(
    "segment_reduce",
    _check_reduce,
    composed.reduce,
    SEGMENTS,
    "aclnnOpsSegmentReduceV2",
    "x offsets lengths index weights dim reduce negative fill out",
    "SEGMENTS",
    **_LISTS,
    weights=IN,
    out=OUT,
    dim=INTEGER,
    reduce=INTEGER,
    **_PADDING,
)
_STD_MEAN = Function(
    "segment_std_mean",
    _check_segments,
    composed.std_mean,
    SEGMENTS,
    "aclnnOpsSegmentStdMeanV2",
    "x offsets lengths index dim correction negative fill std mean",
    "SEGMENTS",
    **_LISTS,
    std=OUT,
    mean=OUT,
    dim=INTEGER,
    correction=INTEGER,
    **_PADDING,
)


def _count_segments(index: Any, offsets: Any, lengths: Any) -> int:
    """The count may be anything if the lists are not as `check_lists` wants them."""
    if offsets is not None:
        return offsets.size and offsets.size - 1  # type: ignore[no-any-return]
    if lengths is not None:
        return lengths.size  # type: ignore[no-any-return]
    return index.shape[0] if index is not None and index.shape else 0


def _as_operands(
    name: str, x: Any, index: Any, offsets: Any, lengths: Any, dim: Any, axis: Any
) -> tuple[tuple[Any, ...], int]:
    """Return x and the three lists as arrays, and dim as an int."""
    if axis is not None:
        dim = pick(f"{name}: dim", dim, dim is not None, axis=axis)
    if dim is None:
        dim = 1 if lengths is not None and index is None else 0
    elif type(dim) is not int:
        dim = as_integer(dim, f"{name}: dim")
    if x is None or type(x) not in _ARRAYS:
        x = as_array(x, f"{name}: x")
    if type(index) not in _ARRAYS:
        index = as_index(index, f"{name}: index", x, dim)
    if type(offsets) not in _ARRAYS:
        rows = (x, dim) if index is None else (index, 0)
        offsets = as_index(offsets, f"{name}: offsets", *rows)
    if type(lengths) not in _ARRAYS:
        rows = (x, dim) if index is None else (index, 1)
        lengths = as_index(lengths, f"{name}: lengths", *rows)
    return (x, index, offsets, lengths), dim


def _as_weights(weights: Any, x: Array) -> Array:
    subject = "segment_reduce: weights"
    if isinstance(weights, list | tuple | range):
        return round_numbers(weights, FLOAT64 if native(x.dtype) == FLOAT64 else FLOAT32, subject)
    return as_array(weights, subject)


def _as_fill(name: str, fill: Any, dtype: DType) -> float:
    if type(fill) is float and (not fill or not math.isfinite(fill)):  # Every float type has these.
        return fill
    if not is_number(fill) and not (type(fill) is ndarray and fill.ndim == 0):
        raise TypeError(f"{name}: fill_value must be a number, not {type(fill).__name__}")
    return float(round_numbers(fill, dtype if is_float(dtype) else FLOAT64, f"{name}: fill_value"))


def _run(
    function: Function,
    operands: tuple[Any, ...],
    dim: int,
    option: int,
    negative: Any,
    fill: Any,
    dtype: Any,
    outs: Any,
    device: Any,
    stream: Any,
) -> Any:
    x, index, lengths, code = operands[0], operands[1], operands[3], RAISE
    if type(negative) is not str or negative != "raise":
        code = as_negative(negative, index, function.name)
    dtype = result_type(function.name, x.dtype, dtype)
    if type(fill) is not int or fill:
        fill = _as_fill(function.name, fill, dtype)
    shape, count = x.shape, (_count_segments(index, operands[2], lengths),)
    if dim == 0:
        shape = count + shape[1:]
    else:
        after = shape[dim + 1 :] if dim != -1 else ()
        shape = shape[:dim] + count * (lengths is None or index is not None) + after
    return run(function, operands, (dim, option, code, fill), shape, dtype, outs, device, stream)


def segment_reduce(
    x: Any,
    offsets: Any = None,
    reduce: Reduce = "add",
    *,
    index: Any = None,
    weights: Any = None,
    lengths: Any = None,
    dim: int | None = None,
    negative: Negative = "raise",
    fill_value: Any = 0,
    dtype: Any = None,
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
    axis: int | None = None,
) -> Any:
    """Reduce groups of rows in one pass: ``y[s] = x[index[offsets[s]:offsets[s + 1]]].sum(0)``.

    This is PyTorch's ``embedding_bag`` with ``include_last_offset=True``, and the product of a CSR
    matrix with ``x``. The gathered rows are never stored. Unlike a scatter's, a sum keeps its
    precision however many rows it has.

    Parameters
    ----------
    x : array_like or DeviceArray
        float32, float16 or bfloat16, or float64 on cpu, of rank 1 to 8. Integers of 8 and 16 bits
        are read as they are, and give float32.
    offsets : array_like or DeviceArray, optional
        Integers that never fall, one more than there are segments, as a CSR matrix's ``indptr``:
        the last is where the last segment ends. Without them or ``lengths``, ``index`` is 2-D and
        each of its rows is a segment.
    reduce : {"add", "mean", "amax", "amin"}
        ``"sum"``, ``"max"`` and ``"min"`` are accepted too. NaN wins in the last two.
    index : array_like or DeviceArray, optional
        The rows to group, as integers in ``[0, x.shape[dim])``. By default they are x's own.
    weights : array_like or DeviceArray, optional
        For ``"add"``: a factor for each row, in the index's shape if there is one. An array has
        x's dtype or float32. For a padded batch its shape is ``(len(x), x.shape[dim])``.
    lengths : array_like or DeviceArray, optional
        In place of ``offsets``, for a padded batch: segment s is the first ``lengths[s]`` rows of
        ``x[s]``, or entries of ``index[s]``. The padding may hold anything.
    dim : int, optional
        The axis along which x's rows lie: 0 by default, but 1 with ``lengths`` and no index. Also
        called ``axis``.
    negative : {"raise", "wrap", "skip"}
        What an index below 0 means: an error, a count from the end, or padding that is not counted.
    fill_value : number
        What a segment without rows gives.
    dtype : dtype, optional
        ``np.float32`` gives float32 from a half type. Either way the result is rounded once.
    out : array, optional
        Where to put the result. It may overlap an input.
    device, stream : optional
        Where to run. They must agree with each other and with any `DeviceArray`.

    Returns
    -------
    array
        Of x's shape, with an entry for each segment along ``dim``. With ``lengths`` and no index
        it lacks that axis. A finished NumPy array, or, if any operand is a `DeviceArray`, a
        device array whose work is only enqueued.

    Raises
    ------
    BadIndexError
        For an index or a length out of range, or an offset that falls or lies beyond the rows. If
        it is on the device, reading the result raises it.

    Examples
    --------
    >>> table = np.float32([[0, 0], [1, 10], [2, 20]])
    >>> aclnn_ops.segment_reduce(table, [0, 3, 3, 4], index=[1, 2, 2, 1])
    array([[ 5., 50.],
           [ 0.,  0.],
           [ 1., 10.]], dtype=float32)
    >>> aclnn_ops.segment_reduce(table, reduce="mean", index=[[1, 2], [2, -1]], negative="skip")
    array([[ 1.5, 15. ],
           [ 2. , 20. ]], dtype=float32)
    >>> aclnn_ops.segment_reduce(np.float32([[1, 3, np.nan], [4, 5, 6]]), lengths=[2, 3])
    array([ 4., 15.], dtype=float32)
    """
    name = "segment_reduce"
    operands, dim = _as_operands(name, x, index, offsets, lengths, dim, axis)
    if type(weights) not in _ARRAYS:
        weights = _as_weights(weights, operands[0])
    try:
        reduction = _REDUCTIONS[reduce]
    except (KeyError, TypeError):
        known = ", ".join(map(repr, _REDUCTIONS))
        raise ValueError(f"{name}: reduce is {reduce!r}; it must be one of {known}") from None
    operands, outs = (*operands, weights), None if out is None else (out,)
    return _run(
        _REDUCE, operands, dim, reduction, negative, fill_value, dtype, outs, device, stream
    )[0]


def segment_std_mean(
    x: Any,
    offsets: Any = None,
    correction: int = DEFAULT_CORRECTION,
    *,
    index: Any = None,
    lengths: Any = None,
    dim: int | None = None,
    negative: Negative = "raise",
    fill_value: Any = np.nan,
    dtype: Any = None,
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
    axis: int | None = None,
    ddof: int | None = None,
) -> StdMean:
    """Return the standard deviation and the mean of each group of rows, in one pass.

    The rows are grouped as in `segment_reduce`, and measured as `std_mean_correction` measures
    an axis. So a segment of at most ``correction`` rows has a std of 0, where PyTorch gives NaN.
    A segment without rows gives ``fill_value`` in both results. ``out`` is a pair.

    Examples
    --------
    >>> aclnn_ops.segment_std_mean(np.float32([1, 2, 3, 7]), [0, 3, 4, 4])
    StdMean(std=array([ 1.,  0., nan], dtype=float32), mean=array([ 2.,  7., nan], dtype=float32))
    """
    name = "segment_std_mean"
    operands, dim = _as_operands(name, x, index, offsets, lengths, dim, axis)
    correction = as_correction(correction, ddof, name)
    outs = None if out is None else as_pair_of_outs(out, name)
    return StdMean(
        *_run(
            _STD_MEAN, operands, dim, correction, negative, fill_value, dtype, outs, device, stream
        )
    )
