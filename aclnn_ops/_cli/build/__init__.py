"""`aclnn-ops build`: compiles our Ascend kernels, tests them, and enables those that pass."""

import argparse
import math
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import aclnn_ops
from aclnn_ops._binding.chips import find_chip
from aclnn_ops._binding.declarations import bundle
from aclnn_ops._binding.discovery import CUSTOM_LIBRARY, enabled_families, kernels_prefix
from aclnn_ops._binding.families import FAMILIES
from aclnn_ops._cli.build import processes
from aclnn_ops._cli.build.log import Log
from aclnn_ops._cli.build.prefix import Prefix, copy_into, enable
from aclnn_ops._cli.build.trials import Trials

REPORT = "build-report.txt"
_TOOLS = {"kernel": "bisheng", "host": "the host compiler", "link": "the link"}


class BuildError(Exception):
    """The build has enabled nothing."""


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    modes = parser.add_mutually_exclusive_group()
    for flag, summary in [
        ("--check", "only check the sources against the toolkit's headers"),
        ("--untested", "enable every family without testing it, which needs no NPU"),
        ("--test-only", "compile nothing: test the latest build, and enable what passes"),
    ]:
        modes.add_argument(flag, action="store_true", help=summary)
    parser.add_argument(
        "--prefix", help="install here; then set ACLNN_OPS_PREFIX to the same folder"
    )
    parser.add_argument("--device", help="the NPU to test on (default: npu:0)")
    parser.add_argument(
        "--timeout", type=_seconds, default=300, help="seconds for each test (default: 300)"
    )
    for kind, tool in _TOOLS.items():
        parser.add_argument(
            f"--{kind}-flag",
            action="append",
            default=[],
            metavar="FLAG",
            help=f"one more argument for {tool}, as in --{kind}-flag=-g; may be repeated",
        )


def _script(options: argparse.Namespace, *arguments: str) -> list[str]:
    flags = [f"--{kind}-flag={flag}" for kind in _TOOLS for flag in vars(options)[f"{kind}_flag"]]
    return ["bash", str(bundle() / "source/native/build.sh"), *arguments, *flags]


def _find_npu(options: argparse.Namespace) -> str | None:
    """Return the NPU to test on, without opening it; None if the build is not to be tested."""
    if options.untested:
        return None
    npus = [device for device in aclnn_ops.devices() if device.name.startswith("npu")]
    if not (npus or options.device or options.test_only):
        return None
    name: str = options.device or "npu:0"
    if name not in npus:
        found = ", ".join(map(str, npus)) or "none, and `aclnn-ops info` says why"
        raise BuildError(f"cannot test on {name}; this host's NPUs are: {found}")
    return name


def _compile(options: argparse.Namespace, build: Path, scratch: str, log: Log) -> None:
    command = _script(options, "--prefix", str(build))
    log.note(f"\n===== {shlex.join(command)}")
    environment = os.environ | {"TMPDIR": scratch}  # A script that is killed cannot tidy up.
    with processes.started(command, env=environment, stdout=subprocess.PIPE) as process:
        for line in process.stdout or ():
            # So far the library is only in the staging folder.
            (log.note if line.startswith("Installed ") else log.say)(line.rstrip("\n"))
        if process.wait():
            raise BuildError("the kernels did not build, so nothing has changed")


def _build(options: argparse.Namespace, prefix: Prefix, npu: str | None, log: Log) -> None:
    build = prefix.new_build()
    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(build, Path(scratch), npu or "npu", options.timeout, log)
        chip = trials.describe_host()
        if npu and not find_chip(chip).runs_our_kernels:
            raise BuildError(f"our kernels are for Atlas A2 and A3, but the chip is {chip}")
        if options.test_only:
            copy_into(build, CUSTOM_LIBRARY, prefix.latest())
        else:
            _compile(options, build, scratch, log)
        families = trials.find_good_families() if npu else [*FAMILIES] * options.untested
    enable(build, families)
    if families:
        prefix.switch_to(build)
    elif npu:
        if options.test_only and prefix.latest() == prefix.root:
            prefix.switch_to(build)  # What has failed is the library in use, so it is disabled.
        raise BuildError("no family of kernels passed")
    else:
        # Kernels that are enabled do not make way for untested ones.
        (prefix.keep_waiting if enabled_families(prefix.root) else prefix.switch_to)(build)
        log.say(
            "There is no NPU here, so the new kernels are neither tested nor enabled. On a host "
            "with one, run `aclnn-ops build --test-only`. Or build with --untested to enable them."
        )


def _describe_install(root: Path) -> str:
    ours = enabled_families(root)
    theirs = [family for family in FAMILIES if family not in ours]
    return (
        f"\nEnabled in {root}: {', '.join(ours) or 'none'}\n"
        f"Left to CANN's operators: {', '.join(theirs) or 'none'}\n"
        f"To report a bug, attach {root / REPORT}"
    )


def _build_with_log(
    options: argparse.Namespace, prefix: Prefix, npu: str | None, compilers: str
) -> None:
    with open(prefix.root / REPORT, "w", encoding="utf-8", errors="backslashreplace") as file:
        log = Log(file)
        log.note(f"aclnn-ops build, {time.strftime('%F %T %z')}\n{vars(options)}\n\n{compilers}")
        try:
            _build(options, prefix, npu, log)
        except BuildError as error:
            log.note(f"\n{error}")
            raise
        finally:
            log.say(_describe_install(prefix.root))


def run(options: argparse.Namespace) -> int:
    if options.check:
        return subprocess.call(_script(options, "--check"))
    # What is plainly missing is said before anything is written.
    prefix, compilers = Prefix(Path(options.prefix or kernels_prefix()).resolve()), ""
    if not options.test_only:
        command = _script(options, "--compilers")
        asked = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace")
        if asked.returncode:
            return 1
        compilers = asked.stdout
    try:
        if options.test_only and not (prefix.latest() / CUSTOM_LIBRARY).is_file():
            raise BuildError(f"{prefix.root} has no kernels to test; run `aclnn-ops build` first")
        npu = _find_npu(options)
        with processes.exiting_on_signals(), prefix.locked():
            _build_with_log(options, prefix, npu, compilers)
    except BlockingIOError:
        raise BuildError(f"another build into {prefix.root} is running") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BuildError(f"cannot build into {prefix.root}: {error}") from None
    return 0
