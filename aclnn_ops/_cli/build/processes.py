"""Subprocesses that cannot outlive the build, however it ends."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

_PR_SET_PDEATHSIG = 1
_SECONDS_TO_DIE = 30  # A process that is stuck in a driver ignores even SIGKILL.


@contextlib.contextmanager
def started(command: Sequence[Any], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Yield a process. After the block it is gone, with all that it has started."""
    prctl = ctypes.CDLL(None).prctl
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),  # For when we are killed.
        **options,
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_SECONDS_TO_DIE)


@contextlib.contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Let `kill` and a closed terminal run the clean-up, as Ctrl-C does."""
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands.
                stack.callback(signal.signal, number, signal.SIG_DFL)
                signal.signal(number, lambda received, _: sys.exit(128 + received))
        yield
