"""`aclnn-ops selftest`: every operator and dtype against the references, and the runtime too."""

from collections import Counter
from collections.abc import Iterator

import aclnn_ops
from aclnn_ops._cli import info
from aclnn_ops._cli.selftest import elementwise, indexing, runtime, segments, statistics
from aclnn_ops._cli.selftest.checks import Check


def _checks(device: aclnn_ops.Device) -> Iterator[Check]:
    yield from statistics.checks(device)
    yield from elementwise.checks(device)
    yield from indexing.checks(device)
    yield from segments.checks(device)
    yield from runtime.checks()


def run(device: aclnn_ops.Device) -> int:
    print(f"Checking {device}: . passed, s needs `aclnn-ops build`, F failed", flush=True)
    marks: Counter[str] = Counter()
    failures = []
    with device:
        for label, check in _checks(device):
            try:
                check()
                mark = "."
            except NotImplementedError:
                mark = "s"
            except Exception as error:  # Whatever went wrong belongs in the report.
                mark = "F"
                failures.append(f"{label.strip()}: {type(error).__name__}: {error}")
            marks[mark] += 1
            print(mark, end="" if marks.total() % 80 else f" {marks.total()}\n", flush=True)

    print("\n\n----- report: paste all of this into a bug -----")
    print("\n".join(info.format_report(info.collect())))
    print(*(f"FAILED {failure}" for failure in failures), sep="\n")
    print(f"selftest on {device}: {marks['.']} passed, {marks['s']} skipped, {marks['F']} failed")
    return 1 if failures else 0
