"""Each family of operators from a thousand to 16 million elements, beside NumPy and PyTorch.

A family is a function of float32 data, whose size is the sweep's, and of PyTorch. It returns our
call, and the peers' calls by name. All of them go from NumPy to NumPy.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

import aclnn_ops
from tests.benchmarks import row_sizes
from tests.benchmarks.report import row, table, times
from tests.benchmarks.timing import our_time, peer_time

SIZES = [1 << power for power in (10, 11, 12, 13, 14, 15, 16, 18, 20, 22, 24)]
WIDTH, TABLE_ROWS, RUN = 128, 30_000, 256
SECONDS = 0.03


def _index(size, shape):
    return np.random.default_rng(0).integers(0, size, shape)


@functools.cache
def _table():
    return np.random.default_rng(0).random((TABLE_ROWS, WIDTH), np.float32)


def statistics(x, torch):
    return lambda: aclnn_ops.std_mean_correction(x, 1), {
        "PyTorch": lambda: [part.numpy() for part in torch.std_mean(torch.from_numpy(x), 1)],
        "NumPy": lambda: (x.std(1, ddof=1), x.mean(1)),
    }  # fmt: skip


def normalize(x, torch):
    mean, invstd = x[:1].copy(), x[1:2] + 1
    tensors = torch.from_numpy(mean), torch.from_numpy(invstd)

    def with_numpy():
        y = x - mean
        y *= invstd
        return y

    return lambda: aclnn_ops.normalize(x, mean, invstd), {
        "PyTorch": lambda: (torch.from_numpy(x) - tensors[0]).mul_(tensors[1]).numpy(),
        "NumPy": with_numpy,
    }  # fmt: skip


def standardize(x, torch):
    def with_numpy():
        y = x - x.mean(1, keepdims=True)
        y /= np.sqrt(np.square(y).mean(1, keepdims=True) + 1e-5)
        return y

    return lambda: aclnn_ops.standardize(x), {
        "PyTorch": lambda: torch.layer_norm(torch.from_numpy(x), [WIDTH]).numpy(),
        "NumPy": with_numpy,
    }  # fmt: skip


def gather(x, torch):
    index, rows = _index(WIDTH, x.shape), np.arange(len(x))[:, None]
    return lambda: aclnn_ops.gather(x, index, 1), {
        "PyTorch": lambda: torch.from_numpy(x).gather(1, torch.from_numpy(index)).numpy(),
        "NumPy": lambda: x[rows, index],
    }  # fmt: skip


def scatter(x, torch):
    index, rows = _index(WIDTH, x.shape), np.arange(len(x))[:, None]

    def with_torch():
        tensor = torch.from_numpy(x)
        return tensor.scatter(1, torch.from_numpy(index), tensor).numpy()

    def with_numpy():
        y = x.copy()
        y[rows, index] = x
        return y

    ours = functools.partial(aclnn_ops.scatter, x, 1, index, x)
    return ours, {"PyTorch": with_torch, "NumPy": with_numpy}


def look_ups(x, torch):
    return row_sizes.look_up(_table(), x.size, torch)


def row_writes(x, torch):
    cache = np.zeros((max(TABLE_ROWS, len(x)), WIDTH), np.float32)
    slots = np.random.default_rng(0).permutation(len(cache))[: len(x)]
    theirs = np.zeros_like(cache)
    tensor = torch.from_numpy(theirs)

    def with_torch():
        tensor.index_copy_(0, torch.from_numpy(slots), torch.from_numpy(x))
        return theirs

    def with_numpy():
        theirs[slots] = x
        return theirs

    ours = functools.partial(aclnn_ops.scatter_slices, cache, 0, slots, x, out=cache)
    return ours, {"PyTorch": with_torch, "NumPy": with_numpy}


def bags(x, torch):
    return row_sizes.sum_bags(_table(), x.size, torch)


def runs(x, torch):
    x, ends = x.ravel(), np.arange(0, x.size + 1, RUN)

    def with_torch():
        offsets = torch.from_numpy(ends)
        return torch.segment_reduce(torch.from_numpy(x), "sum", offsets=offsets).numpy()

    return lambda: aclnn_ops.segment_reduce(x, ends), {
        "NumPy": lambda: np.add.reduceat(x, ends[:-1]),
        "PyTorch": with_torch,
    }  # fmt: skip


FAMILIES = {
    "std and mean": statistics,
    "normalize": normalize,
    "standardize": standardize,
    "gather": gather,
    "scatter": scatter,
    "row look-ups": look_ups,
    "row writes": row_writes,
    "sums of bags": bags,
    "1-D segments": runs,
}


class Curve(NamedTuple):
    """Our speed-ups at each of SIZES."""

    over_numpy: list
    over_fastest: list


def parity(sizes, speedups):
    """Return the size from which we never lose: 0 if we never do, and inf if we do at the last."""
    losses = [i for i, speedup in enumerate(speedups) if speedup < 1]
    if not losses or losses[-1] == len(sizes) - 1:
        return math.inf if losses else 0
    around = slice(losses[-1], losses[-1] + 2)
    return math.exp(np.interp(0, np.log(speedups[around]), np.log(sizes[around])))


def _below(speedups):
    size = parity(SIZES, speedups)
    return {0: "never", math.inf: "even at the end"}.get(size) or f"{float(f'{size:.1g}'):,.0f}"


def _measure(family, data, torch):
    curve = Curve([], [])
    for size in SIZES:
        ours, peers = family(data[: size // WIDTH], torch)
        some = slice(None, None, 1 + (size >> 16))
        results = (np.ravel(call())[some] for call in (ours, peers["NumPy"]))
        np.testing.assert_allclose(*results, 1e-4, 1e-5, strict=True)
        seconds, theirs = our_time(ours, SECONDS), {}
        for name, call in peers.items():
            theirs[name] = peer_time(call, min(theirs.values(), default=math.inf), SECONDS)
        seconds = min(seconds, our_time(ours, SECONDS))
        curve.over_numpy.append(theirs["NumPy"] / seconds)
        curve.over_fastest.append(min(theirs.values()) / seconds)
    return curve


def speed(run):
    if not run.peers:
        return ()
    import torch

    about = (
        f"float32 rows of {WIDTH}, from NumPy to NumPy. The first five families work along each "
        f"row, or for `normalize` with a parameter for each column. Look-ups and bags of "
        f"{row_sizes.BAG} read a table of {TABLE_ROWS:,} rows, writes go into one in place, and "
        f"1-D segments have {RUN} elements."
    )
    headings = "NumPy wins below", "Over the faster peer at 65,000", "At 16 million"
    table("From a thousand to 16 million elements", "Family", *headings, about=about)
    data = np.random.default_rng(0).random((SIZES[-1] // WIDTH, WIDTH), np.float32)
    curves = run.results["sweep"] = {}
    for name in filter(run.wants, FAMILIES):
        curve = curves[name] = _measure(FAMILIES[name], data, torch)
        shown = curve.over_fastest[SIZES.index(1 << 16)], curve.over_fastest[-1]
        row(name, _below(curve.over_numpy), *map(times, shown))
    return ()
