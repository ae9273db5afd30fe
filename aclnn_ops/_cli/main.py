"""Reads the command line."""

import argparse
import os
import signal
import subprocess
import sys
from collections.abc import Sequence

import aclnn_ops
from aclnn_ops._binding.declarations import bundle
from aclnn_ops._binding.discovery import kernels_prefix
from aclnn_ops._cli import config, demo, info, selftest


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aclnn-ops", description="Ascend's aclnn operators for NumPy."
    )
    parser.add_argument("--version", action="version", version=aclnn_ops.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in [
        ("demo", "run every operator, and show its error and its time beside NumPy"),
        ("selftest", "check every operator and dtype, and print a report for a bug"),
    ]:
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument(
            "--device", help="such as npu:1, cpu or sim (default: the usual choice)"
        )
    command = commands.add_parser(
        "info", help="show devices, libraries, and why any is unavailable"
    )
    command.add_argument("--json", action="store_true", help="print JSON")
    command = commands.add_parser("build", help="build our Ascend kernels with the CANN toolkit")
    command.add_argument("--check", action="store_true", help="only check them against its headers")
    command.add_argument(
        "--prefix", help="install here; then set ACLNN_OPS_PREFIX to the same folder"
    )
    summary = "print the compiler's flags for a C or C++ program (by default, both kinds)"
    command = commands.add_parser("config", help=summary, description=summary)
    command.add_argument(
        "--device", choices=["cpu", "sim", "npu"], default="cpu", help="(default: cpu)"
    )
    command.add_argument("--cflags", action="store_true", help="those for compiling")
    command.add_argument("--libs", action="store_true", help="those for linking")
    return parser


def _build(prefix: str | None, *, check: bool) -> int:
    script = bundle() / "source/native/build.sh"
    options = ["--check"] if check else ["--prefix", prefix or os.fspath(kernels_prefix())]
    return subprocess.call(["bash", script, *options])


def _run(options: argparse.Namespace) -> int:
    if options.command == "info":
        return info.run(as_json=options.json)
    if options.command == "build":
        return _build(options.prefix, check=options.check)
    if options.command == "config":
        return config.run(options.device, cflags=options.cflags, libs=options.libs)
    try:
        device = aclnn_ops.Device(options.device or aclnn_ops.current_device())
    except ValueError as error:  # A bad name, here or in the environment.
        raise aclnn_ops.DeviceUnavailableError(error) from None
    return demo.run(device) if options.command == "demo" else selftest.run(device)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        try:
            return _run(_parser().parse_args(arguments))
        finally:
            print(end="", flush=True)  # So that a closed pipe shows here, and not at exit.
    except (aclnn_ops.DeviceUnavailableError, aclnn_ops.AclError) as error:
        print(f"aclnn-ops: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would try the unwritten text again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
