"""What a section of the speed benchmark is given, and what it gives back.

A section is a generator function of a `Run`, listed in `speed.SECTIONS`. It checks our results,
prints tables with `report.table` and `report.row`, and yields a `Target` for each thing it judges.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass
class Run:
    device: str = "cpu"
    peers: bool = True  # Whether PyTorch, ONNX Runtime, JAX and Numba may be imported and timed.
    quick: bool = False
    cases: str = ""  # A regular expression.
    results: dict = field(default_factory=dict)  # By section, for the summary and the chart.

    def wants(self, case_name):
        return re.search(self.cases, case_name) is not None


class Target(NamedTuple):
    work: str
    target: str
    measured: str
    is_met: bool


def at_least(work, target, ratio, case_name=None):
    return Target(work, f"at least {target}x", _measured(ratio, case_name), ratio >= target)


def at_most(work, target, ratio, case_name=None):
    return Target(work, f"at most {target}x", _measured(ratio, case_name), ratio <= target)


def _measured(ratio, case_name):
    return f"{ratio:.2f}x ({case_name})" if case_name else f"{ratio:.2f}x"
