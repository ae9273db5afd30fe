"""Reads the command line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

import aclnn_ops
from aclnn_ops._cli import build, config, demo, info, selftest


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
    commands.choices["selftest"].add_argument(
        "--only", nargs="+", choices=selftest.GROUPS, help="run these groups of checks"
    )
    commands.choices["selftest"].add_argument(
        "--verbose", action="store_true", help="name each check before it runs"
    )
    command = commands.add_parser(
        "info", help="show devices, libraries, and why any is unavailable"
    )
    command.add_argument("--json", action="store_true", help="print JSON")
    summary = "build our Ascend kernels with the CANN toolkit, and enable those that pass selftest"
    build.add_arguments(commands.add_parser("build", help=summary, description=summary))
    summary = "print the compiler's flags for a C or C++ program (by default, both kinds)"
    command = commands.add_parser("config", help=summary, description=summary)
    command.add_argument(
        "--device", choices=["cpu", "sim", "npu"], default="cpu", help="(default: cpu)"
    )
    command.add_argument("--cflags", action="store_true", help="those for compiling")
    command.add_argument("--libs", action="store_true", help="those for linking")
    return parser


def _run(options: argparse.Namespace) -> int:
    if options.command == "info":
        return info.run(as_json=options.json)
    if options.command == "build":
        return build.run(options)
    if options.command == "config":
        return config.run(options.device, cflags=options.cflags, libs=options.libs)
    try:
        device = aclnn_ops.Device(options.device or aclnn_ops.current_device())
    except ValueError as error:  # A bad name, here or in the environment.
        raise aclnn_ops.DeviceUnavailableError(error) from None
    if options.command == "demo":
        return demo.run(device)
    outcome = selftest.run(device, options.only or selftest.GROUPS, verbose=options.verbose)
    return 1 if outcome.failures else 0


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        try:
            return _run(_parser().parse_args(arguments))
        finally:
            print(end="", flush=True)  # So that a closed pipe shows here, and not at exit.
    except (aclnn_ops.DeviceUnavailableError, aclnn_ops.AclError, build.BuildError) as error:
        print(f"aclnn-ops: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would try the unwritten text again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
