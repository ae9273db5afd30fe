"""Finds out, in subprocesses, which families of a new library work and how fast they are."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from aclnn_ops._binding.families import FAMILIES
from aclnn_ops._binding.loader import OURS
from aclnn_ops._cli.build import processes, timing
from aclnn_ops._cli.build.log import Log
from aclnn_ops._cli.build.prefix import enable
from aclnn_ops._cli.selftest import RUNTIME


class Answer(NamedTuple):
    is_good: bool
    text: str


@dataclass
class Trials:
    build: Path
    scratch: Path
    device: str
    timeout: float
    log: Log

    def _ask(self, families: list[str], job: str, *arguments: str) -> Answer:
        """Run a job of worker.py, with these families of ours and CANN's operators for the rest."""
        enable(self.build, families)
        variables = {"ACLNN_OPS_PREFIX": str(self.build if families else self.scratch)}
        variables["ACLNN_OPS_PROVIDER"] = OURS if families else ""
        whose = f"our {', '.join(families)}" if families else "CANN's operators"
        self.log.note(f"\n===== {' '.join([job, *arguments])}, with {whose}")
        answer = self.scratch / "answer"
        answer.write_text("")
        # With our search path, it imports the same package whatever the working folder holds.
        code = f"import sys; sys.path[:] = {sys.path!r}\n"
        code += "from aclnn_ops._cli.build.worker import main; main(*sys.argv[1:])"
        command = [sys.executable, "-X", "faulthandler", "-c", code, answer, job, self.device]
        options = {"env": os.environ | variables, "stdout": self.log.file}
        with processes.started([*command, *arguments], **options) as process:
            try:
                status = process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                return Answer(False, f"no answer in {self.timeout:g} s")
        if status < 0:
            return Answer(False, f"crashed: {signal.strsignal(-status)}")
        text = answer.read_text("utf-8").partition("; ")[0]  # The log has the remedy.
        return Answer(status == 0 and text != "", text or f"ended early, with status {status}")

    def describe_host(self) -> str:
        """Write what the host has to the log, and return the name of its chip if that is known."""
        answer = self._ask([], "describe")
        return answer.text if answer.is_good else "unknown"

    def _passes_alone(self, family: str) -> bool:
        checked = self._ask([family], "check", family)
        self.log.say(f"{family:<12} {'passed' if checked.is_good else 'FAILED'}: {checked.text}")
        if not checked.is_good:
            return False
        ours, theirs = self._ask([family], "time", family), self._ask([], "time", family)
        ours_text = ours.text if ours.is_good else f"FAILED ({ours.text})"
        theirs_text = theirs.text if theirs.is_good else f"not timed ({theirs.text})"
        self.log.say(f"{'':<12} {timing.CALLS[family][0]}: ours {ours_text}, CANN's {theirs_text}")
        return ours.is_good

    def _pass_together(self, families: list[str], *other_groups: str) -> bool:
        checked = self._ask(families, "check", *families, *other_groups)
        verdict = "passed" if checked.is_good else "FAILED"
        self.log.say(f"{' + '.join([*families, *other_groups])} {verdict}: {checked.text}")
        return checked.is_good

    def find_good_families(self) -> list[str]:
        self.log.say(f"Testing each family of kernels on {self.device}")
        candidates = [family for family in FAMILIES if self._passes_alone(family)]
        if not candidates or self._pass_together(candidates, RUNTIME):
            return candidates
        other_groups = [RUNTIME]
        if not self._ask([], "check", RUNTIME).is_good:
            self.log.say(f"The {RUNTIME} checks fail without our kernels too, so they do not count")
            other_groups = []
        # One family must not condemn the others, so they join one at a time.
        good: list[str] = []
        for family in candidates:
            if self._pass_together([*good, family], *other_groups):
                good.append(family)
        return good
