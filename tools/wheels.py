"""Builds the wheels into dist/, and checks that old hosts can load them. `make wheel` runs this."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from toolchain import GLIBC, ROOT, toolchain_file

# x86-64 gets the GCC that the kernels are tuned with.
GCC = {"x86_64": "12", "aarch64": "14"}
MAX_BYTES = 5 * 2**20


def _run(module: str, *arguments: object) -> str:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}\n{module} failed")
    return done.stdout


def _build(machine: str, folder: Path) -> Path:
    settings = {
        "build-dir": ROOT / "build" / f"wheel-{machine}",
        "cmake.define.CMAKE_TOOLCHAIN_FILE": toolchain_file(machine, GCC[machine]),
        "cmake.define.ACLNN_OPS_PORTABLE": "ON",
    }
    options = [f"--config-setting={name}={value}" for name, value in settings.items()]
    _run("build", "--wheel", "--no-isolation", "--outdir", folder, *options, ROOT)
    tag = f"manylinux_{GLIBC.replace('.', '_')}_{machine}"
    retagged = _run("wheel", "tags", "--remove", "--platform-tag", tag, *folder.glob("*.whl"))
    return folder / retagged.strip()


def _check(wheel: Path, machine: str) -> None:
    report = " ".join(_run("auditwheel", "show", wheel).split())
    found = re.search(rf'platform tag: "manylinux_(\d+)_(\d+)_{machine}"', report)
    if not found or [*map(int, found.groups())] > [*map(int, GLIBC.split("."))]:
        sys.exit(f"{wheel.name} needs more than glibc {GLIBC}: {report}")
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith(".so") and bytes(ROOT / "build") in archive.read(name):
                sys.exit(f"{name} refers to {ROOT / 'build'}, which its users will not have")
    size = wheel.stat().st_size
    print(f"{wheel.name}: {size / 2**20:.2f} MiB, glibc {'.'.join(found.groups())} or later")
    if size >= MAX_BYTES:
        sys.exit(f"{wheel.name} must be under {MAX_BYTES >> 20} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=GCC, help="build the wheel for this machine alone")
    only = parser.parse_args().only
    (ROOT / "dist").mkdir(exist_ok=True)
    for machine in [only] if only else GCC:
        print(f"Building for {machine} with GCC {GCC[machine]}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            wheel = _build(machine, Path(folder))
            _check(wheel, machine)
            shutil.move(wheel, ROOT / "dist" / wheel.name)


if __name__ == "__main__":
    main()
