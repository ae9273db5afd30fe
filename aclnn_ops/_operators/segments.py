"""Reductions over segments of rows: embedding bags, message passing and ragged statistics."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy import ndarray

from aclnn_ops._binding.dtypes import FLOAT32, FLOAT64, DType, as_dtype, is_float, native
from aclnn_ops._binding.layout import Layout
from aclnn_ops._binding.operators import (
    ADD,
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
from aclnn_ops._errors import BadIndexError
from aclnn_ops._operators.arguments import Array, as_array, as_pair_of_outs
from aclnn_ops._operators.few_rows import on_few_rows
from aclnn_ops._operators.index_calls import REDUCTIONS
from aclnn_ops._operators.indices import IndexRange, Negative, as_index, as_negative
from aclnn_ops._operators.numbers import is_number, round_numbers
from aclnn_ops._operators.reductions import check_floats, check_result_type
from aclnn_ops._operators.statistics import StdMean, as_correction
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.stream import Stream

Reduce = Literal["add", "sum", "mean", "amax", "max", "amin", "min"]

_REDUCTIONS = {name: code for name, code in REDUCTIONS.items() if code not in (OVERWRITE, MULTIPLY)}
_ARRAYS = frozenset([ndarray, DeviceArray, type(None)])  # What needs no conversion.


class _OffsetRange(NamedTuple):
    """Offsets never fall, and lie in [0, rows]."""

    name: str
    layout: Layout
    rows: int

    def find_bad(self, offsets: NumpyArray) -> int | None:
        is_bad = (offsets < 0) | (offsets > self.rows)
        is_bad[1:] |= offsets[1:] < offsets[:-1]
        position = int(is_bad.argmax())
        return position if is_bad[position] else None

    def explain(self, position: int, value: int) -> BadIndexError:
        value = value % 2**64 if self.layout.dtype.kind == "u" else value
        problem = "is below the one before it"
        if not 0 <= value <= self.rows:
            problem = f"is outside [0, {self.rows}], as there are {self.rows} rows to group"
        message = f"{self.name}: offset {value} at position ({position},) {problem}"
        return BadIndexError(message, value, (position,), self.rows)


def _check_lists(name: str, offsets: Layout | None, index: Layout | None) -> None:
    if offsets is None:
        if index is None or len(index.shape) != 2:
            given = "there is no index" if index is None else f"the index has shape {index.shape}"
            raise ValueError(
                f"{name}: {given}; give offsets, or a 2-D index with a row for each segment"
            )
        return
    if offsets.dtype.kind not in "iu":
        raise TypeError(f"{name}: offsets has dtype {offsets.dtype}; cast it to an integer type")
    if len(offsets.shape) != 1 or not offsets.size:
        raise ValueError(
            f"{name}: offsets has shape {offsets.shape}; it must be 1-D, with one entry more than "
            "there are segments"
        )
    if index is not None and len(index.shape) != 1:
        raise ValueError(
            f"{name}: the index has shape {index.shape}; with offsets it must be 1-D, so flatten it"
        )


def _check_segments(
    name: str, x: Layout, index: Layout | None, offsets: Layout | None, *others: Any
) -> Needs:
    *_, negative, _, dtype = others
    check_floats(name, x)
    check_result_type(name, x, dtype)
    _check_lists(name, offsets, index)
    rows, width = x.shape[0] if index is None else index.size, math.prod(x.shape[1:])
    segments = _count_segments(offsets, index)
    check_visits(name, max(rows, segments) * max(width, 1))
    indices: dict[int, Allowed] = {}
    few_rows = None
    if index is not None:
        indices[1] = allowed = IndexRange.of(name, index, 0, x.shape[0], negative)
        few_rows = on_few_rows(x, allowed, (rows, *x.shape[1:]), is_scatter=False)
    if offsets is not None:
        indices[2] = _OffsetRange(name, offsets, rows)
    nothing = None if segments and width else lambda *_: None
    return Needs(x.dtype == FLOAT64, indices, without_kernel=nothing, on_few_rows=few_rows)


def _check_reduce(name: str, x: Layout, index: Layout | None, *others: Any) -> Needs:
    needs = _check_segments(name, x, index, *others)
    _, weights, reduction, *_ = others
    if weights is not None:
        shape = x.shape[:1] if index is None else index.shape
        if reduction != ADD:
            raise ValueError(f"{name}: weights apply only to reduce='add'; leave them out")
        if weights.dtype not in (x.dtype, FLOAT32):
            allowed = x.dtype if x.dtype == FLOAT32 else f"x's {x.dtype} or float32"
            raise TypeError(f"{name}: weights has dtype {weights.dtype}; cast it to {allowed}")
        if weights.shape != shape:
            raise ValueError(
                f"{name}: weights has shape {weights.shape}; it must be {shape}, one for each row"
            )
    return needs


_LISTS = {"x": IN, "index": INDEX, "offsets": INDEX}
_PADDING = {"negative": INTEGER, "fill": DOUBLE}
_REDUCE = Function(
    "segment_reduce",
    _check_reduce,
    "aclnnOpsSegmentReduce",
    "x offsets index weights reduce negative fill out",
    "SEGMENTS",
    **_LISTS,
    weights=IN,
    out=OUT,
    reduce=INTEGER,
    **_PADDING,
)
_STD_MEAN = Function(
    "segment_std_mean",
    _check_segments,
    "aclnnOpsSegmentStdMean",
    "x offsets index correction negative fill std mean",
    "SEGMENTS",
    **_LISTS,
    std=OUT,
    mean=OUT,
    correction=INTEGER,
    **_PADDING,
)


def _count_segments(offsets: Any, index: Any) -> int:
    """It may be anything if the two are not as `_check_lists` wants them."""
    if offsets is not None:
        return offsets.size and offsets.size - 1  # type: ignore[no-any-return]
    return index.shape[0] if index is not None and index.shape else 0


def _as_operands(name: str, x: Any, index: Any, offsets: Any) -> tuple[Any, Any, Any]:
    if x is None or type(x) not in _ARRAYS:
        x = as_array(x, f"{name}: x")
    if type(index) not in _ARRAYS:
        index = as_index(index, f"{name}: index", x, 0)
    if type(offsets) not in _ARRAYS:
        offsets = as_index(offsets, f"{name}: offsets", x if index is None else index, 0)
    return x, index, offsets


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
    option: int,
    negative: Any,
    fill: Any,
    dtype: Any,
    outs: Any,
    device: Any,
    stream: Any,
) -> Any:
    x, index, code = operands[0], operands[1], RAISE
    if type(negative) is not str or negative != "raise":
        code = as_negative(negative, index, function.name)
    dtype = x.dtype if dtype is None else as_dtype(dtype, function.name)
    if type(fill) is not int or fill:
        fill = _as_fill(function.name, fill, dtype)
    shape = (_count_segments(operands[2], index), *x.shape[1:])
    return run(function, operands, (option, code, fill), shape, dtype, outs, device, stream)


def segment_reduce(
    x: Any,
    offsets: Any = None,
    reduce: Reduce = "add",
    *,
    index: Any = None,
    weights: Any = None,
    negative: Negative = "raise",
    fill_value: Any = 0,
    dtype: Any = None,
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
) -> Any:
    """Reduce groups of rows in one pass: ``y[s] = x[index[offsets[s]:offsets[s + 1]]].sum(0)``.

    This is PyTorch's ``embedding_bag`` with ``include_last_offset=True``, and the product of a CSR
    matrix with ``x``. The gathered rows are never stored. Unlike a scatter's, a sum keeps its
    precision however many rows it has.

    Parameters
    ----------
    x : array_like or DeviceArray
        float32, float16 or bfloat16, or float64 on cpu, of rank 1 to 8. Its rows lie along axis 0.
    offsets : array_like or DeviceArray, optional
        Integers that never fall, one more than there are segments, as a CSR matrix's ``indptr``.
        Without them, ``index`` is 2-D and each of its rows is a segment.
    reduce : {"add", "mean", "amax", "amin"}
        ``"sum"``, ``"max"`` and ``"min"`` are accepted too. NaN wins in the last two.
    index : array_like or DeviceArray, optional
        The rows to group, as integers in ``[0, len(x))``. Without it they are x's own.
    weights : array_like or DeviceArray, optional
        For ``"add"``: a factor for each row, in the index's shape if there is one. An array has
        x's dtype or float32.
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
        Of shape ``(segments, *x.shape[1:])``: a finished NumPy array, or, if any operand is a
        `DeviceArray`, a device array whose work is only enqueued.

    Raises
    ------
    BadIndexError
        For an index out of range, or an offset that falls or lies beyond the rows. If it is on
        the device, reading the result raises it.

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
    """
    name = "segment_reduce"
    x, index, offsets = _as_operands(name, x, index, offsets)
    if type(weights) not in _ARRAYS:
        weights = _as_weights(weights, x)
    try:
        reduction = _REDUCTIONS[reduce]
    except (KeyError, TypeError):
        known = ", ".join(map(repr, _REDUCTIONS))
        raise ValueError(f"{name}: reduce is {reduce!r}; it must be one of {known}") from None
    operands, outs = (x, index, offsets, weights), None if out is None else (out,)
    return _run(_REDUCE, operands, reduction, negative, fill_value, dtype, outs, device, stream)[0]


def segment_std_mean(
    x: Any,
    offsets: Any = None,
    correction: int = 1,
    *,
    index: Any = None,
    negative: Negative = "raise",
    fill_value: Any = np.nan,
    dtype: Any = None,
    out: Any = None,
    device: str | Device | None = None,
    stream: Stream | None = None,
) -> StdMean:
    """Return the standard deviation and the mean of each group of rows, in one pass.

    The rows are grouped as in `segment_reduce`, and measured as `std_mean_correction` measures
    axis 0. So a segment of at most ``correction`` rows has a std of 0, where PyTorch gives NaN.
    A segment without rows gives ``fill_value`` in both results. ``out`` is a pair.

    Examples
    --------
    >>> aclnn_ops.segment_std_mean(np.float32([1, 2, 3, 7]), [0, 3, 4, 4])
    StdMean(std=array([ 1.,  0., nan], dtype=float32), mean=array([ 2.,  7., nan], dtype=float32))
    """
    name = "segment_std_mean"
    operands = _as_operands(name, x, index, offsets)
    correction = as_correction(correction, name)
    outs = None if out is None else as_pair_of_outs(out, name)
    return StdMean(
        *_run(_STD_MEAN, operands, correction, negative, fill_value, dtype, outs, device, stream)
    )
