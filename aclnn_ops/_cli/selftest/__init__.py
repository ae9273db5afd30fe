"""`aclnn-ops selftest`: every operator and dtype against the references, and the runtime too."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

import aclnn_ops
from aclnn_ops._binding.families import ELEMENTWISE, FAMILIES, GATHER, SCATTER, SEGMENTS, STATISTICS
from aclnn_ops._cli import info
from aclnn_ops._cli.selftest import elementwise, indexing, runtime, segments, statistics, views
from aclnn_ops._cli.selftest.checks import Check

RUNTIME = "runtime"
GROUPS = (*FAMILIES, RUNTIME)

# `aclnn-ops build` judges each family of kernels by its group, so a family's checks call that
# family alone. Checks that mix families belong to the runtime.
SOURCES: list[tuple[str, Callable[[aclnn_ops.Device], Iterator[Check]]]] = [
    (STATISTICS, statistics.checks),
    (ELEMENTWISE, elementwise.checks),
    (ELEMENTWISE, views.checks),
    (GATHER, indexing.gather_checks),
    (SCATTER, indexing.scatter_checks),
    (SEGMENTS, segments.checks),
    (RUNTIME, runtime.checks),
]


@dataclass
class Outcome:
    passed: int = 0
    failures: list[str] = field(default_factory=list)
    skips: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # By lack.

    def add(self, check: Check, lacks: Collection[str]) -> str:
        """Run a check, and return its mark. Only what the device is known to lack is skipped."""
        label, function = check
        try:
            function()
        except Exception as error:  # Whatever went wrong belongs in the report.
            for lack in lacks:
                if isinstance(error, NotImplementedError) and lack in str(error):
                    self.skips[lack].append(label)
                    return "s"
            self.failures.append(f"{label}: {type(error).__name__}: {error}")
            return "F"
        self.passed += 1
        return "."

    def __str__(self) -> str:
        skipped = sum(map(len, self.skips.values()))
        return f"{self.passed} passed, {skipped} skipped, {len(self.failures)} failed"


def _checks(device: aclnn_ops.Device, groups: Collection[str]) -> Iterator[Check]:
    for group, source in SOURCES:
        if group in groups:
            yield from source(device)


def run(device: aclnn_ops.Device, groups: Collection[str], *, verbose: bool) -> Outcome:
    print(f"Checking {device}: . passed, s skipped, F failed", flush=True)
    outcome, lacks = Outcome(), device._open().lacks
    with device:
        for number, check in enumerate(_checks(device, groups), 1):
            if verbose:  # Before the check, which may hang or crash.
                print(check[0], end=" ", flush=True)
            end = "\n" if verbose else "" if number % 80 else f" {number}\n"
            print(outcome.add(check, lacks), end=end, flush=True)

    print("\n\n----- report: paste all of this into a bug -----")
    print("\n".join(info.format_report(info.collect())), end="\n\n")
    for lack, labels in outcome.skips.items():
        print(f"SKIPPED {len(labels)}, since {device} has no {lack}")
    for failure in outcome.failures:
        print(f"FAILED {failure}")
    print(f"selftest on {device}: {outcome}", flush=True)
    return outcome
