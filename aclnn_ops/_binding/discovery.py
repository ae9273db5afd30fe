"""Finds one CANN install and the custom operator packages beside it. It loads nothing."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from aclnn_ops._binding.declarations import bundle
from aclnn_ops._errors import DeviceUnavailableError

CUSTOM_LIBRARY = "op_api/lib/libcust_opapi.so"
_RUNTIME_NAMES = ("libacl_rt.so", "libascendcl.so")  # From CANN 8.5, and before.
_DEFAULT_ROOTS = [
    f"{parent}/Ascend/{root}"
    for parent in ("/usr/local", "~")
    for root in ("cann", "ascend-toolkit/latest", "nnae/latest", "nnrt/latest")
]


class CannNotFoundError(DeviceUnavailableError):
    """There is no sign of CANN, as opposed to an install that does not work."""


class Install(NamedTuple):
    """A folder laid out like CANN. Only lib64 is searched: devlib and stub hold empty twins."""

    root: Path

    def library(self, *names: str) -> Path | None:
        """Return the first of these libraries that the install has."""
        return next(filter(os.path.isfile, (self.root / "lib64" / name for name in names)), None)

    @property
    def runtime(self) -> Path | None:
        return self.library(*_RUNTIME_NAMES)

    def operator_libraries(self) -> list[Path]:
        """Return the stock libraries that hold our operators, the math library first."""
        # CANN forbids mixing the all-in-one library of old with the ones that replaced it.
        is_split = self.library("libopapi_math.so") is not None
        names = ["libopapi_math.so", "libopapi_nn.so"] if is_split else ["libopapi.so"]
        return [path for name in names if (path := self.library(name))]

    @property
    def operator_packages(self) -> Path:
        return Path(os.environ.get("ASCEND_OPP_PATH") or self.root / "opp")

    def version(self) -> str | None:
        for path in ("share/info/runtime/version.info", "runtime/version.info"):
            fields = _read_fields(self.root / path)
            # In 8.1, Version is the runtime's own number and version_dir is the release.
            for version in (fields.get("version_dir", ""), fields.get("Version", "")):
                if version[:1].isdigit():
                    return version
        return None

    def active_vendors(self) -> list[Path]:
        """Return the custom packages whose kernels CANN will use, in its order of priority."""
        listed = os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":")
        vendors = self.operator_packages / "vendors"
        names = _read_fields(vendors / "config.ini").get("load_priority", "").split(",")
        return [
            *map(Path, filter(None, listed)),
            *(vendors / n.strip() for n in names if n.strip()),
        ]


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").splitlines()
    except OSError:
        return []


def _read_fields(path: Path) -> dict[str, str]:
    pairs = (line.partition("=") for line in read_lines(path))
    return {key.strip(): value.strip() for key, _, value in pairs}


def _loaded_runtimes() -> set[Path]:
    """Return the files of any CANN runtime that torch_npu or pyACL has already loaded."""
    paths = {Path(line.split(maxsplit=5)[-1]) for line in read_lines(Path("/proc/self/maps"))}
    return {path for path in paths if path.name in _RUNTIME_NAMES and bundle() not in path.parents}


def _named_root() -> tuple[str, Path] | None:
    for variable in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_OPP_PATH"):
        if value := os.environ.get(variable):
            return variable, Path(value).parent if variable == "ASCEND_OPP_PATH" else Path(value)
    return None


def find_install() -> Install:
    """Return the install that a variable names, else the loaded one, else one in a usual place."""
    loaded = _loaded_runtimes()
    if named := _named_root():
        variable, root = named
        install = Install(root.absolute())
        if install.runtime is None:
            raise DeviceUnavailableError(
                f"{variable} leads to {root}, which has neither lib64/{_RUNTIME_NAMES[0]} nor "
                f"lib64/{_RUNTIME_NAMES[1]}; source the set_env.sh of a CANN install"
            )
    else:
        roots = [path.parents[1] for path in sorted(loaded)]
        roots += [Path(os.path.expanduser(root)) for root in _DEFAULT_ROOTS]
        found = [Install(root) for root in roots if Install(root).runtime is not None]
        if not found:
            raise CannNotFoundError(
                "CANN was not found: ASCEND_HOME_PATH, ASCEND_TOOLKIT_HOME and ASCEND_OPP_PATH are "
                f"unset, and there is no runtime library under {', '.join(map(str, roots))}"
            )
        install = found[0]
    if loaded and not loaded & {
        (install.root / "lib64" / name).resolve() for name in _RUNTIME_NAMES
    }:
        raise DeviceUnavailableError(
            f"this process already uses {min(loaded)}, which is not part of {install.root}; "
            "point ASCEND_HOME_PATH at the same install"
        )
    return install


def kernels_prefix() -> Path:
    """Return the folder into which `aclnn-ops build` installs our Ascend kernels."""
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return Path(os.environ.get("ACLNN_OPS_PREFIX") or Path(data, "aclnn_ops")).absolute()


def count_device_nodes() -> int:
    """Count the NPUs that the driver shows, without waking it."""
    nodes = sum(bool(re.fullmatch(r"davinci\d+", name)) for name in os.listdir("/dev"))
    visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
    if not visible:
        return nodes
    listed = re.match(r"[\d,]*", visible)  # CANN stops reading at anything else.
    return sum(int(number) < nodes for number in re.findall(r"\d+", listed[0] if listed else ""))
