"""What the tests of the Ascend gather and scatter share."""

import contextlib
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import _reference
from tests import simulator

SIZES = ["uint8", "float16", "float32", "int64"]
NEGATIVES = ["raise", "wrap", "skip"]

# The dtype, reduce and include_self.
OVERWRITES = [(dtype, None, True) for dtype in SIZES]

TRANSPOSE = "transpose_operands"
GATHER_LANES, GATHER_WINDOWS = "gather_lanes", "gather_windows"
LANES, WINDOWS, SELECTS = "scatter_lanes", "scatter_windows", "scatter_selects"
GROUPS, LAST_WINS = "scatter_groups", "scatter_last_wins"
INVERTS, SORTED, SORTED_ROWS = "scatter_inverts", "scatter_sorted", "scatter_sorted_rows"


class Tiling(NamedTuple):
    """A call that takes these kernels. An `index` that is a number counts slices."""

    kernels: list
    cores: int
    shape: tuple
    index: tuple | int
    dim: int
    modes: list = OVERWRITES

    @property
    def suffix(self):
        return "_slices" if isinstance(self.index, int) else ""

    @property
    def visited(self):
        if not self.suffix:
            return self.index
        return (*self.shape[: self.dim], self.index, *self.shape[self.dim + 1 :])

    def draw_index(self, rng, number):
        """Return an index and its policy. Consecutive numbers go through all kinds of them."""
        negative, slots = NEGATIVES[number % 3], self.shape[self.dim]
        index = rng.integers(0, slots, self.index, "int32" if number % 2 else "int64")
        below = {"raise": index, "wrap": index - slots, "skip": -1 - 9 * index}[negative]
        return np.where(rng.random(self.index) < 0.3, below, index), negative

    def check_ran(self, seen):
        ran = [name for name in seen.kernels if name not in ("check_index", "copy_rows")]
        assert ran == self.kernels


def transposed(kernel):
    return [TRANSPOSE, kernel, TRANSPOSE]


RANK_8 = (3, 3, 3, 4, 3, 3, 3, 5), (2, 2, 2, 6, 2, 2, 2, 4), 3


def values(rng, shape, dtype):
    """Return any integers, or floats whose sums depend on their order and products stay finite."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype) | 1
    return np.exp(rng.random(shape, np.float32) * 0.4 - 0.2).astype(dtype)


@contextlib.contextmanager
def watched(cores=simulator.DEFAULT_CORES):
    """Yield an object that, after the block, has the model's counters, `kernels` and `time`."""
    seen = SimpleNamespace()
    with aclnn_ops.Device("sim"), simulator.cores(cores):
        simulator.take_counters()
        with simulator.timeline() as launches:
            yield seen
    vars(seen).update(vars(simulator.take_counters()))
    seen.kernels = [launch.kernel for launch in launches]
    seen.variants = [launch.variant for launch in launches]
    seen.times = [launch.time for launch in launches]
    seen.time = sum(seen.times)
    seen.traffic = seen.bytesRead + seen.bytesWritten


def run(name, data, *arguments, cores=simulator.DEFAULT_CORES, in_place=False, **options):
    """Check an operator against the reference, and return what watched() saw, and the result."""
    with watched(cores) as seen:
        if in_place:
            target = aclnn_ops.to_device(data)
            result = getattr(aclnn_ops, name)(target, *arguments, out=target, **options).numpy()
        else:
            result = getattr(aclnn_ops, name)(data, *arguments, **options)
    _reference.check(result, getattr(_reference, name)(data, *arguments, **options))
    seen.result = result
    return seen


def spoil(index, slots, negative):
    """Put bad values into an index, and return the first one's value and position."""
    bad = slots if index.dtype == np.int32 else 2**32
    if negative != "skip" and slots % 2:
        bad = -1 if negative == "raise" else -slots - 1
    first = min(index.size * 2 // 3, index.size - 2)
    index.flat[first], index.flat[[first + 1, -1]] = bad, slots + 7
    return bad, np.unravel_index(first, index.shape)


def check_reported(call, fault):
    with pytest.raises(aclnn_ops.BadIndexError) as caught:
        call().numpy()
    assert (caught.value.value, caught.value.position) == fault
