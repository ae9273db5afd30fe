"""The sections that time a list of cases against the peers, and their summary."""

import math
import re
from statistics import geometric_mean

from tests.benchmarks import cases
from tests.benchmarks.contest import compete
from tests.benchmarks.report import duration, row, table, times
from tests.benchmarks.section import at_least, at_most
from tests.benchmarks.workloads import WORKLOADS

FAMILIES = ("statistics", "gather", "scatter")
# Every element of these is a scalar access that misses the first cache, for us as for the peers.
BOUND_BY_MISSES = r"gather-(11|15|18)|(gather|scatter)-(long-1d|tall)"


def contest(run, title, chosen, about=None):
    """Time the wanted cases, print their table, and return their results."""
    peers, with_numba = {}, None
    if run.peers:
        from tests.benchmarks.numba_loops import with_numba
        from tests.benchmarks.peers import PEERS as peers

    results = []
    for case in (case for case in chosen if run.wants(case.name)):
        result = compete(case, peers, numba=with_numba, quick=run.quick)
        if not results:
            headings = "Ours", "Fastest peer", "Its time", "Speed-up", "Numba", "Floor"
            table(title, "Case", "Shape", *headings, *result.variants, about=about)
        results.append(result)
        row(
            case.name,
            case.describe(),
            duration(result.ours),
            result.fastest_peer,
            duration(result.baseline),
            times(result.speedup()),
            duration(result.numba),
            duration(result.floor),
            *map(duration, result.variants.values()),
        )
    return results


def by_family(results):
    families = {name: [r for r in results if r.case.family == name] for name in FAMILIES}
    return {name: members for name, members in families.items() if members}


def mean(ratios):
    """Return the geometric mean of the ratios that were measured."""
    measured = [ratio for ratio in ratios if not math.isnan(ratio)]
    return geometric_mean(measured) if measured else math.nan


def _judge_means(run, results, noun, targets):
    for family, members in by_family(results).items() if run.peers else ():
        work = f"{len(members)} {family} {noun}, geometric mean"
        yield at_least(work, targets[family], mean(r.speedup() for r in members))


def workloads(run):
    about = "`tests/benchmarks/workloads.jsonl` has the ranges of their values."
    results = run.results["workloads"] = contest(run, "The 60 workloads", WORKLOADS, about)
    yield from _judge_means(run, results, "workloads", {"statistics": 5, "gather": 3, "scatter": 5})
    if slow := [r for r in results if r.baseline > 100e-6]:
        worst = min(slow, key=lambda r: r.speedup())
        work = "Worst workload whose peer takes over 100 us"
        yield at_least(work, 1.2, worst.speedup(), worst.case.name)


def shapes(run):
    results = run.results["shapes"] = contest(run, "Other shapes", cases.OTHER_SHAPES)
    targets = {"statistics": 5, "gather": 2.5, "scatter": 3.5}
    yield from _judge_means(run, results, "shapes", targets)


def slices(run):
    results = run.results["slices"] = contest(run, "Slices", cases.SLICES)
    targets = {cases.EMBEDDING: 1, cases.MESSAGES: 1.5}
    for result in (r for r in results if r.peers and r.case in targets):
        yield at_least(result.case.name, targets[result.case], result.speedup())


def _summarise(work, results):
    def speedup(types):
        chosen = [r for r in results if r.case.dtype in types]
        return f"{times(mean(r.speedup() for r in chosen))} ({len(chosen)})" if chosen else "-"

    row(
        work,
        speedup({"float32"}),
        speedup({"float16", "bfloat16"}),
        speedup({r.case.dtype for r in results}),
        *(times(mean(r.speedup(variant) for r in results)) for variant in results[0].variants),
        times(mean(r.numba / r.ours for r in results)),
    )


def summary(run):
    nouns = {"workloads": "workloads", "shapes": "other shapes"}
    groups = {
        f"{family.title()}, {noun}": members
        for section, noun in nouns.items()
        for family, members in by_family(run.results.get(section, [])).items()
    }
    if run.peers and groups:
        variants = next(iter(groups.values()))[0].variants
        about = (
            "Geometric means of our speed over the fastest peer of each case, with the number of\n"
            "cases in brackets. The peers keep all their threads in every column."
        )
        headings = "Work", "float32", "Half types", "All types", *variants, "Over Numba"
        table("Large arrays", *headings, about=about)
        for work, members in groups.items():
            _summarise(work, members)

    everything = [result for members in groups.values() for result in members]
    for result in everything if run.peers else ():
        if re.fullmatch(BOUND_BY_MISSES, result.case.name):
            yield at_least(result.case.name, 1.3, result.speedup())
    if large := [r for r in everything if r.case.family == "statistics" and r.nbytes > 32 << 20]:
        worst = max(large, key=lambda r: r.ours / r.floor)
        work = "Statistics over 32 MiB, worst time over the floor"
        yield at_most(work, 1.2, worst.ours / worst.floor, worst.case.name)
