"""Installs a GCC from conda-forge under build/, and prints the path of its CMake toolchain file.

    python tools/toolchain.py x86_64 12

What it builds needs glibc 2.28 at most. It may be a cross compiler.
"""

import asyncio
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GLIBC = "2.28"
_SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


async def _install_without_conda(packages: list[str], prefix: Path) -> None:
    import rattler

    host = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=host)
    await rattler.install(records, prefix, show_progress=False)


def _install(packages: list[str], prefix: Path) -> None:
    # The user's own client comes first, because it knows their mirrors.
    if conda := next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None):
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        command = [conda, "create", *options, "--prefix", str(prefix), *packages]
        subprocess.run(command, check=True, stdout=sys.stderr)
    else:
        asyncio.run(_install_without_conda(packages, prefix))


def toolchain_file(machine: str, gcc: str) -> Path:
    """Return the toolchain file of this major version of GCC, installing it if need be."""
    prefix = ROOT / "build" / "toolchains" / f"gcc{gcc}-{machine}"
    path = prefix / "toolchain.cmake"
    if path.exists():
        return path
    shutil.rmtree(prefix, ignore_errors=True)  # An interrupted install.
    subdir = _SUBDIRS[machine]
    _install([f"gxx_impl_{subdir}={gcc}", f"sysroot_{subdir}={GLIBC}"], prefix)
    # conda's GCC would write its own folder into the search path of all that it links.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        text = specs.read_text().replace("%{!static:-rpath ", "%{!static:-rpath-link ")
        specs.unlink()  # It may be a hard link into conda's cache.
        specs.write_text(text)
    tools = f"${{CMAKE_CURRENT_LIST_DIR}}/bin/{machine}-conda-linux-gnu"
    settings = {"C_COMPILER": f"{tools}-gcc", "CXX_COMPILER": f"{tools}-g++"}
    if machine != platform.machine():
        settings |= {"SYSTEM_NAME": "Linux", "SYSTEM_PROCESSOR": machine}
    path.write_text("".join(f'set(CMAKE_{name} "{value}")\n' for name, value in settings.items()))
    return path


if __name__ == "__main__":
    print(toolchain_file(*sys.argv[1:]))
