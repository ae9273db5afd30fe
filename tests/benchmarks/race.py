"""Times one call of ours beside its peers' calls, as a row of a table."""

import math
from statistics import geometric_mean

from tests.benchmarks.report import duration, row, table, times
from tests.benchmarks.section import at_least
from tests.benchmarks.timing import our_time, peer_time


class Race:
    def __init__(self, title, about):
        table(title, "Case", "Ours", "Fastest peer", "Its time", "Speed-up", about=about)
        self.speedups = {}

    def run(self, name, ours, peers):
        """`peers` maps names to calls, with the likely winner first. Return the speed-ups."""
        seconds, theirs = our_time(ours), {}
        for peer, call in peers.items():
            theirs[peer] = peer_time(call, min(theirs.values(), default=math.inf))
        if not theirs:
            row(name, duration(seconds), "-", "-", "-")
            return {}
        seconds = min(seconds, our_time(ours))  # Like the peers, we get the better of two medians.
        fastest = min(theirs, key=theirs.get)
        self.speedups[name] = theirs[fastest] / seconds
        row(name, duration(seconds), fastest, duration(theirs[fastest]), times(self.speedups[name]))
        return {peer: time / seconds for peer, time in theirs.items()}

    def mean(self, work, target):
        if self.speedups:
            yield at_least(
                f"{work}, geometric mean", target, geometric_mean(self.speedups.values())
            )

    def worst(self, work, target):
        if self.speedups:
            name = min(self.speedups, key=self.speedups.get)
            yield at_least(f"{work}, worst case", target, self.speedups[name], name)


def label(shape):
    return "x".join(map(str, shape))
