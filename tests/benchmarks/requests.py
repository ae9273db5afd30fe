"""Requests of long-tailed sizes on `cpu`, beside NumPy and PyTorch."""

import statistics
import time

import numpy as np

from tests.benchmarks.report import duration, paragraph, row, table, times
from tests.benchmarks.request_kinds import KINDS, Draw
from tests.benchmarks.section import at_least
from tests.benchmarks.timing import settle

REQUESTS = 1000
PASSES = 7


def check(requests, ours, peers):
    """Compare every way with NumPy's. A result that is long-lived state starts from zeros."""

    def serve(way, request):
        if (state := way(*request)) is way(*request):
            state[...] = 0
        return way(*request).copy()

    for request in requests:
        expected = serve(peers["NumPy"], request)
        for way in (ours, *peers.values()):
            np.testing.assert_allclose(serve(way, request), expected, 1e-3, 1e-4, strict=True)


def mean_times(requests, ways):
    """Return each way's time for a request, from its median pass. The ways take turns."""
    passes = {name: [] for name in ways}
    for _ in range(PASSES):
        for name, way in ways.items():
            settle()
            start = time.perf_counter()
            for request in requests:
                way(*request)
            passes[name].append((time.perf_counter() - start) / len(requests))
    return {name: statistics.median(seconds) for name, seconds in passes.items()}


def speed(run):
    if not run.peers:
        return
    import torch

    about = (
        f"{REQUESTS:,} requests of each kind, from NumPy to NumPy, with sizes from a log-normal "
        "distribution. A time is the mean over them all, so the rare large ones count."
    )
    headings = "Kind", "Median elements", "Ours", "NumPy", "PyTorch", "Speed-up"
    table("Requests whose sizes never repeat", *headings, about=about)
    speedups = {}
    for kind, count_elements in KINDS.items():
        if not run.wants(name := kind.__name__.replace("_", " ")):
            continue
        requests, ours, peers = kind(Draw(REQUESTS), torch)
        check(requests[:20], ours, peers)
        seconds = mean_times(requests, {"Ours": ours, **peers})
        speedups[name] = min(seconds[peer] for peer in peers) / seconds["Ours"]
        elements = statistics.median_low(count_elements(*request) for request in requests)
        row(name, f"{elements:,}", *map(duration, seconds.values()), times(speedups[name]))
    if speedups:
        mean, worst = statistics.geometric_mean(speedups.values()), min(speedups, key=speedups.get)
        paragraph(f"The geometric mean of the speed-ups is {times(mean)}.")
        yield at_least("Requests of new sizes, over the fastest peer", 2, mean)
        yield at_least("The worst kind of request", 0.75, speedups[worst], worst)
