"""What `aclnn-ops build` runs in subprocesses, since a kernel may crash or hang.

Each job writes its details to stdout. It raises, or returns a text for the build's summary.
"""

from pathlib import Path

import aclnn_ops
from aclnn_ops._cli import info, selftest
from aclnn_ops._cli.build import timing


def describe(_: str) -> str:
    report = info.collect()
    print("\n".join(info.format_report(report)))
    return str(report["devices"]["npu"].get("hardware", "unknown"))


def check(device: str, *groups: str) -> str:
    outcome = selftest.run(aclnn_ops.Device(device), groups, verbose=True)
    if outcome.failures or not outcome.passed:
        raise AssertionError(outcome)
    return str(outcome)


def time(device: str, family: str) -> str:
    return f"{timing.microseconds(family, aclnn_ops.Device(device)):.0f} us"


def main(answer: str, job: str, *arguments: str) -> None:
    try:
        text = globals()[job](*arguments)
    except Exception as error:
        Path(answer).write_text(str(error), "utf-8")
        raise
    Path(answer).write_text(text, "utf-8")
