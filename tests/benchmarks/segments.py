"""The segment operators beside PyTorch's embedding_bag and SciPy's CSR product."""

import dataclasses
import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import aclnn_ops
from tests.benchmarks import segment_cases
from tests.benchmarks.conditions import _status
from tests.benchmarks.report import duration, mebibytes, row, table, times
from tests.benchmarks.section import at_least, at_most
from tests.benchmarks.segment_cases import Segments, bags, one_hub, power_law
from tests.benchmarks.timing import median, our_time, peer_time

SUMS = "sum", "weighted", "mean"


def _bags(width, table_mebibytes, longest=100):
    name = f"bags-{width}-{'cached' if table_mebibytes < 32 else 'memory'}"
    members = min(200_000, 2**24 // width)
    rows = (table_mebibytes << 18) // width
    return Segments(name + "-short" * (longest < 100), rows, width, members, bags(1, longest))


GRAPH = Segments("graph-128", 100_000, 128, 1_000_000, power_law)
CASES = [
    *(_bags(width, size) for width in (16, 64, 100, 256, 1024, 4096) for size in (4, 256)),
    _bags(32, 256, longest=10),
    _bags(512, 4, longest=10),
    GRAPH,
]


def _with_torch(work, x, offsets, index, weights):
    import torch

    return functools.partial(
        torch.nn.functional.embedding_bag,
        *map(torch.from_numpy, (index, x, offsets)),
        mode={"weighted": "sum", "amax": "max"}.get(work, work),
        per_sample_weights=torch.from_numpy(weights) if work == "weighted" else None,
        include_last_offset=True,
    )


def _with_scipy(work, x, offsets, index, weights):
    from scipy.sparse import csr_array

    if work != "weighted":
        lengths = np.diff(offsets)
        weights = 1 / np.repeat(lengths if work == "mean" else lengths * 0 + 1, lengths)
    matrix = csr_array((weights.astype(x.dtype), index, offsets), (len(offsets) - 1, len(x)))
    return lambda: matrix @ x


def _speedup(work, operands, ours):
    best = peer_time(_with_torch(work, *operands))
    if work in SUMS:
        product = _with_scipy(work, *operands)
        best = min(best, median(product, 0.02, 0))  # It has no threads to keep apart.
    return best / ours


def speed(run):
    about = (
        "float32 bags of 1 to 100 rows (`short`: 1 to 10) with int64 indices, named by the width "
        "of a row, from a table of 4 MiB (`cached`) or 256 MiB (`memory`). The graph has a million "
        "edges, and power-law degrees. Speed-ups are over the faster of `embedding_bag` and "
        "SciPy's CSR product, whose matrix is built beforehand; amax has only the first."
    )
    headings = "Sum", "Speed-up", "Weighted", "Mean", "amax", "`segment_std_mean` over the sum"
    table("Segments", "Case", "Shape", *headings, about=about)
    sums, maxima, moments = {}, [], []
    for case in (case for case in CASES if run.wants(case.name)):
        operands, ours, speedups = case.operands(), {}, {}
        for work in (*SUMS, "amax", "std_mean"):
            call = functools.partial(segment_cases.run, work, operands)
            segment_cases.check(work, operands, call())
            ours[work] = our_time(call)
            if work != "std_mean":
                speedups[work] = _speedup(work, operands, ours[work]) if run.peers else np.nan
        sums |= {f"{case.name}, {work}": speedups[work] for work in SUMS}
        maxima.append(speedups["amax"])
        moments.append(ours["std_mean"] / ours["sum"])
        ratios = map(times, [*speedups.values(), moments[-1]])
        row(case.name, case.describe(), duration(ours["sum"]), *ratios)
    if moments and run.peers:
        worst = min(sums, key=sums.get)
        yield at_least("Segment sums and means, geometric mean", 1.2, geometric_mean(sums.values()))
        yield at_least("Segment sums and means, worst case", 0.9, sums[worst], worst)
        yield at_least("Segment amax, geometric mean", 8, geometric_mean(maxima))
    if moments:
        yield at_most(
            "`segment_std_mean` over the sum, geometric mean", 1.5, geometric_mean(moments)
        )


def _footprint(case, work):
    """Return the peak memory that a process's first call adds to its result, and two times."""
    aclnn_ops.set_default_device("cpu")
    aclnn_ops.segment_reduce(np.ones(1, np.float32), [0, 1])  # Loads the library.
    operands = case.operands()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _status("VmRSS")
    result = segment_cases.run(work, operands)
    extra = _status("VmHWM") - before - np.asarray(result).nbytes
    tenth = dataclasses.replace(case, members=case.members // 10).operands()
    calls = (functools.partial(segment_cases.run, work, given) for given in (tenth, operands))
    return max(extra, 0), *map(median, calls)


def growth(run):
    about = "Peak resident memory of a process's first call, beyond its operands and result."
    headings = "Case", "Shape", "Extra", "A tenth", "All rows", "Ratio"
    table("Segments: memory and growth", *headings, about=about)
    extras, ratios = [], []
    hub = Segments("hub-1024", 1000, 1024, 500_000, one_hub)
    for case, work in (GRAPH, "sum"), (hub, "std_mean"):
        if not run.wants(case.name):
            continue
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            extra, tenth, whole = pool.submit(_footprint, case, work).result()
        extras.append(extra)
        ratios.append(whole / tenth)
        row(
            f"{case.name}, {work}",
            case.describe(),
            mebibytes(extra),
            duration(tenth),
            duration(whole),
            times(ratios[-1]),
        )
    if extras:
        yield at_most("Segments' extra memory, over 16 MiB", 1, max(extras) / 2**24)
        yield at_most("Segments' time for ten times the rows", 12, max(ratios))
