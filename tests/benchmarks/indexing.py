"""Sections on everyday uses of gather and scatter."""

import functools
import math

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks import cases
from tests.benchmarks.contests import contest, mean
from tests.benchmarks.report import duration, row, table, times
from tests.benchmarks.section import at_least, at_most
from tests.benchmarks.timing import our_time, peer_time
from tests.benchmarks.workloads import uniform


def _worst(work, target, results):
    worst = min(results, key=lambda result: result.speedup())
    return at_least(f"{work}, worst case", target, worst.speedup(), worst.case.name)


def row_adds(run):
    about = (
        "`scatter_slices` adds 4 million float32 elements into a tenth as many. The names give\n"
        "the length of a row and the distribution of the indices."
    )
    results = contest(run, "Adding rows", cases.ROW_ADDS, about)
    if run.peers and results:
        yield at_least("Row add, geometric mean", 3, mean(r.speedup() for r in results))
        yield _worst("Row add", 1.3, results)


def sparse_scatters(run):
    about = "Nearly all the work is to copy the data, for us as for the peers."
    results = contest(run, "Sparse scatters into a copy", cases.SPARSE, about)
    if run.peers and results:
        yield _worst("Sparse scatter into a copy", 1, results)


def _reordering_peers(x, order, dim):
    import torch

    def with_numpy():
        x[...] = np.take(x, order, dim)

    tensor, index = torch.from_numpy(x), torch.from_numpy(order)
    return {"PyTorch": lambda: tensor.copy_(tensor.index_select(dim, index)), "NumPy": with_numpy}


def beam_reorders(run):
    about = "`gather_slices(x, order, dim, out=x)` on a float16 cache. Every beam moves."
    headings = "Case", "Shape", "Ours", "Fastest peer", "Its time", "Speed-up"
    table("Reordering beams in place", *headings, about=about)
    speedups = {}
    for name, (shape, dim) in cases.BEAMS.items():
        if not run.wants(name):
            continue
        rng, beams = np.random.default_rng(0), shape[dim]
        x = uniform(rng, shape, "float16", (-1, 1))
        order = (np.arange(beams) + rng.integers(1, beams, beams)) % beams
        call = functools.partial(aclnn_ops.gather_slices, x, order, dim, out=x)
        expected = _reference.gather_slices(x, order, dim)
        _reference.check(call(), expected)
        ours, peers = our_time(call), {"-": math.nan}
        if run.peers:
            peers = {peer: peer_time(c) for peer, c in _reordering_peers(x, order, dim).items()}
        fastest = min(peers, key=peers.get)
        speedups[name] = peers[fastest] / ours
        cells = duration(ours), fastest, duration(peers[fastest]), times(speedups[name])
        row(name, str(shape), *cells)
    if run.peers and speedups:
        worst = min(speedups, key=speedups.get)
        yield at_least("Beam reorder in place, worst case", 1, speedups[worst], worst)


def _calls_by_mode(case):
    """Return a checked call for each `negative`. All three share their index's memory."""
    arguments = case.arguments()
    index = arguments[1 if case.op.startswith("gather") else 2]
    chosen = np.random.default_rng(0).random(index.shape) < 0.25
    size, calls = case.shape[case.dim], {}
    indices = {"raise": index.copy(), "wrap": index - size * chosen, "skip": index | -1 * chosen}
    for mode, values in indices.items():
        index[...] = values
        expected = getattr(_reference, case.op)(*arguments, negative=mode)
        _reference.check(case.run(arguments, negative=mode), expected)
        calls[mode] = values, functools.partial(case.run, arguments, negative=mode)
    return index, calls


def negative_modes(run):
    about = "Times over that of the default, with a quarter of the indices negative at random."
    table("Negative indices", "Case", "Shape", '`"wrap"`', '`"skip"`', about=about)
    ratios = {}
    for case in (case for case in cases.NEGATIVE if run.wants(case.name)):
        index, calls = _calls_by_mode(case)
        best = dict.fromkeys(calls, math.inf)
        for _ in range(4):  # In turns, because the machine's speed drifts.
            for mode, (values, call) in calls.items():
                index[...] = values
                best[mode] = min(best[mode], our_time(call, 0.01))
        default = best.pop("raise")
        ratios |= {f"{case.name}, {mode}": time / default for mode, time in best.items()}
        row(case.name, case.describe(), *(times(time / default) for time in best.values()))
    if ratios:
        worst = max(ratios, key=ratios.get)
        yield at_most("Wrap or skip over the default, geometric mean", 1.2, mean(ratios.values()))
        yield at_most("Wrap or skip over the default, worst case", 1.2, ratios[worst], worst)
