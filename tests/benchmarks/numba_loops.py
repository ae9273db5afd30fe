"""The parallel loops that a demanding user would write in Numba.

They check no index, and Numba cannot compute in the half types, though it can move their bits.
"""

import itertools
import math

import numba
import numpy as np
from numba import prange

from tests.benchmarks.peers import EPS, indexed_part, reduced_axes

_parallel = numba.njit(parallel=True, cache=True)
_reassociated = numba.njit(parallel=True, cache=True, fastmath={"reassoc", "contract"})

REDUCTIONS = (None, "add", "multiply", "amax", "amin")
BLOCK = 256  # Columns that a thread takes at a time.


@_parallel
def _gather_lanes(x, index, out, pieces):
    step = -(-index.shape[1] // pieces)
    for item in prange(len(index) * pieces):
        lane, first = item // pieces, item % pieces * step
        slots, at, to = x[lane], index[lane, first : first + step], out[lane, first : first + step]
        for i in range(len(at)):
            to[i] = slots[at[i]]


@_parallel
def _gather_columns(x, index, out):
    planes, rows, columns = index.shape
    for item in prange(planes * rows):
        plane, row = item // rows, item % rows
        slots, at, to = x[plane], index[plane, row], out[plane, row]
        for column in range(columns):
            to[column] = slots[at[column], column]


@_parallel
def _gather_rows(x, index, out):
    for i in prange(len(index)):
        for column in range(x.shape[1]):
            out[i, column] = x[index[i], column]


@_parallel
def _copy(x, out):
    for i in prange(len(x)):
        out[i] = x[i]


@numba.njit(inline="always")
def _reduced(slot, update, code):
    if code == 1:
        return type(slot)(slot + update)
    if code == 2:
        return type(slot)(slot * update)
    if code == 3:
        return max(slot, update)
    return min(slot, update) if code == 4 else update


@_parallel
def _scatter_lanes(out, index, updates, code):
    for lane in prange(len(index)):
        for i in range(index.shape[1]):
            slot = index[lane, i]
            out[lane, slot] = _reduced(out[lane, slot], updates[lane, i], code)


@_parallel
def _scatter_columns(out, index, updates, code, block):
    planes, rows, columns = index.shape
    blocks = -(-columns // block)
    for item in prange(planes * blocks):
        plane, first = item // blocks, item % blocks * block
        slots = out[plane]
        for row in range(rows):
            at, values = index[plane, row], updates[plane, row]
            for column in range(np.uint64(first), np.uint64(min(first + block, columns))):
                slot = at[column]
                slots[slot, column] = _reduced(slots[slot, column], values[column], code)


@_parallel
def _add_rows(out, index, updates, threads):
    step = -(-len(out) // threads)
    for window in prange(threads):
        low, high = np.uint64(window * step), np.uint64(window * step + step)
        for i in range(len(index)):
            row = index[i]
            if low <= row < high:
                for column in range(out.shape[1]):
                    out[row, column] += updates[i, column]


@_reassociated
def _sum_runs(x, sums, squares):
    """Reduce the first axis and the last."""
    for kept in prange(x.shape[1]):
        total = square = 0.0
        for outer in range(x.shape[0]):
            for i in range(x.shape[2]):
                value = np.float64(x[outer, kept, i])
                total += value
                square += value * value
        sums[kept], squares[kept] = total, square


@_reassociated
def _sum_columns(x, sums, squares, block):
    """Reduce the middle axis."""
    planes, rows, columns = x.shape
    blocks = -(-columns // block)
    for item in prange(planes * blocks):
        plane, first = item // blocks, item % blocks * block
        total, square = sums[plane, first : first + block], squares[plane, first : first + block]
        for row in range(rows):
            values = x[plane, row, first : first + block]
            for i in range(len(values)):
                value = np.float64(values[i])
                total[i] += value
                square[i] += value * value


def _block(planes, columns, most):
    return min(most, math.ceil(columns / math.ceil(numba.get_num_threads() / planes)))


def _statistics(case, x):
    axes = reduced_axes(case)
    reduced = range(x.ndim) if axes is None else [axis % x.ndim for axis in np.atleast_1d(axes)]
    groups = [
        (is_reduced, math.prod(x.shape[axis] for axis in group))
        for is_reduced, group in itertools.groupby(range(x.ndim), lambda axis: axis in reduced)
    ]
    if x.dtype.itemsize < 4 or not 2 <= len(groups) <= 3:
        return None
    ends_reduced = groups[-1][0]
    x = np.ascontiguousarray(x).reshape([1, *(size for _, size in groups)][-3:])
    kept = x.shape[1:2] if ends_reduced else x.shape[::2]
    count = x.size // math.prod(kept)

    def call():
        sums, squares = np.zeros(kept), np.zeros(kept)
        if ends_reduced:
            _sum_runs(x, sums, squares)
        else:
            _sum_columns(x, sums, squares, _block(*kept, 8 * BLOCK))
        mean = sums / count
        centred = squares - sums * mean
        if case.op == "batch_norm_stats":
            return mean.astype(x.dtype), (1 / np.sqrt(centred / count + EPS)).astype(x.dtype)
        return np.sqrt(centred / (count - 1)).astype(x.dtype), mean.astype(x.dtype)

    return call


def _bits(array):
    """An unsigned index also spares Numba its test for negative ones."""
    return np.ascontiguousarray(array).view(f"u{array.itemsize}")


def _around(array, dim):
    """Merge the axes before `dim`, and those after it, if there are any."""
    shape = math.prod(array.shape[:dim]), array.shape[dim], math.prod(array.shape[dim:][1:])
    return array.reshape(shape if shape[2] > 1 else shape[:2])


def _gather(case, x, index, dim):
    dtype, threads = x.dtype, numba.get_num_threads()
    if case.op == "gather_slices":
        x, index = _bits(x), _bits(index)
        shape, loop = (len(index), x.shape[1]), _gather_rows
    else:
        x, index = _around(_bits(indexed_part(x, index, dim)), dim), _around(_bits(index), dim)
        shape, pieces = index.shape, math.ceil(threads / len(index))
        loop = _gather_columns if x.ndim == 3 else lambda *arrays: _gather_lanes(*arrays, pieces)

    def call():
        out = np.empty(shape, x.dtype)
        loop(x, index, out)
        return out.view(dtype)

    return call


def _scatter(case, data, dim, index, updates, reduce):
    dtype, is_slices = data.dtype, case.op == "scatter_slices"
    if reduce not in (["add"] if is_slices else REDUCTIONS) or (reduce and dtype.itemsize == 2):
        return None
    data, updates = map(np.ascontiguousarray if reduce else _bits, (data, updates))
    index, code = _bits(index), REDUCTIONS.index(reduce)
    if not is_slices:
        data, index, updates = (_around(array, dim) for array in (data, index, updates))

    def call():
        out = np.empty_like(data)
        _copy(data.reshape(-1), out.reshape(-1))
        if is_slices:
            _add_rows(out, index, updates, numba.get_num_threads())
        elif out.ndim == 2:
            _scatter_lanes(out, index, updates, code)
        else:
            _scatter_columns(out, index, updates, code, _block(*index.shape[::2], BLOCK))
        return out.view(dtype)

    return call


def with_numba(case, arguments):
    """Return a compiled call, as the functions of `peers` do. Its result may have merged axes."""
    if case.family == "statistics":
        call = _statistics(case, arguments[0])
    else:
        call = (_gather if case.op.startswith("gather") else _scatter)(case, *arguments)
    if call:
        call()
    return call
