"""Opens the libraries of one kind of device, in an order that works, and picks its operators."""

import contextlib
import os
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from aclnn_ops._binding import elf
from aclnn_ops._binding.acl import Acl
from aclnn_ops._binding.chips import find_chip
from aclnn_ops._binding.declarations import bundle, open_library
from aclnn_ops._binding.discovery import (
    CUSTOM_LIBRARY,
    Install,
    find_install,
    kernels_prefix,
    read_lines,
)
from aclnn_ops._binding.families import ENABLED_FILE, FAMILIES
from aclnn_ops._binding.operators import Stages
from aclnn_ops._errors import DeviceUnavailableError

OURS, CUSTOM_MATH, STOCK = PROVIDERS = ("aclnn_ops", "custom_math", "stock")


@dataclass(frozen=True)
class Provider:
    """Whose operators run: ours for some families, and for the others those of CANN's libraries."""

    name: str
    ours: dict[Path, Any] = field(default_factory=dict)  # One library at most.
    families: frozenset[str] = frozenset()
    canns: dict[Path, Any] = field(default_factory=dict)  # In order of precedence.

    @property
    def is_ours(self) -> bool:
        return len(self.families) == len(FAMILIES)

    @property
    def library(self) -> Any:
        return next(iter(self.ours.values()))

    def find(self, name: str, *, is_ours: bool) -> Stages:
        libraries = self.ours if is_ours else self.canns
        # Libraries export the same names, so both stages must come from one of them.
        for library in libraries.values():
            one, two = map(library.find_undeclared, (f"{name}GetWorkspaceSize", name))
            if one and two:
                return Stages(one, two, is_ours)
        raise NotImplementedError(
            f"{name} is in none of {list(map(str, libraries))}; install CANN's operator package "
            "for this chip, or our kernels with `aclnn-ops build`"
        )


def _open(path: Path, flags: int = os.RTLD_LOCAL) -> Any:
    try:
        return open_library(path, flags)
    except OSError as error:
        reason = str(error).partition(".  Additionally")[0]
        if "cannot open shared object" in reason and path.exists():
            reason += "; source CANN's set_env.sh before starting Python"
        raise DeviceUnavailableError(reason) from None


def _require(install: Install, *names: str) -> Path:
    path = install.library(*names)
    if path is None:
        raise DeviceUnavailableError(f"{install.root / 'lib64'} has no {' or '.join(names)}")
    return path


def locate(kind: str) -> Install:
    return find_install() if kind == "npu" else Install(bundle() / kind)


def load_runtime(kind: str, install: Install) -> Acl:
    if kind == "cpu":
        library = _open(install.root / "libaclnn_ops_cpu.so")
        return Acl(library, library)
    runtime = _open(install.runtime or _require(install, "libacl_rt.so"))
    if not hasattr(runtime, "aclrtCreateEventExWithFlag"):  # The youngest symbol that we need.
        raise DeviceUnavailableError(f"{install.runtime} is too old: use CANN 8.1 or later")
    return Acl(runtime, _open(_require(install, "libnnopbase.so")))


def _load_ours(path: Path) -> Provider:
    library = _open(path)
    if not hasattr(library, "aclnnOpsGetInterfaceVersion"):
        raise DeviceUnavailableError(f"{path} was not built by `aclnn-ops build`")
    if library.aclnnOpsGetInterfaceVersion() != library.ACLNN_OPS_INTERFACE_VERSION:
        raise DeviceUnavailableError(f"{path} is from another release; run `aclnn-ops build` again")
    return Provider(OURS, {path: library}, frozenset(FAMILIES))


def _load_ours_for(soc_name: str, install: Install) -> Provider:
    prefix = kernels_prefix()
    path, listing = prefix / CUSTOM_LIBRARY, prefix / ENABLED_FILE
    if not os.path.isfile(path):
        raise DeviceUnavailableError(f"{path} does not exist; run `aclnn-ops build`")
    if not find_chip(soc_name).runs_our_kernels:
        raise DeviceUnavailableError(
            f"{path} holds kernels for Atlas A2, but the chip is {soc_name}"
        )
    provider = _load_ours(path)
    if not os.path.exists(listing):
        return provider
    provider = replace(provider, families=provider.families.intersection(read_lines(listing)))
    if provider.is_ours:
        return provider
    return replace(provider, canns=_open_canns(install, _find_statistics_package(install)))


def open_package(path: Path, install: Install) -> Any:
    """Open a library of operators, which may be a custom package's."""
    if "ASCEND_OPP_PATH" not in os.environ and install.operator_libraries():
        # CANN's operators find their kernels through this variable, on first use.
        os.environ["ASCEND_OPP_PATH"] = str(install.operator_packages)
    try:
        return _open(path)
    except DeviceUnavailableError as error:
        if "undefined symbol" not in str(error) or not install.operator_libraries():
            raise
    # Custom packages use the stock libraries without linking them. DEEPBIND keeps the package's own
    # functions from being replaced by their stock twins, now that those are global.
    *others, last = install.operator_libraries()
    for stock in others:
        _open(stock, os.RTLD_GLOBAL)
        with contextlib.suppress(DeviceUnavailableError):
            return _open(path, os.RTLD_DEEPBIND)
    _open(last, os.RTLD_GLOBAL)
    return _open(path, os.RTLD_DEEPBIND)


def _open_canns(install: Install, custom: Path | None) -> dict[Path, Any]:
    paths = [*filter(None, [custom]), *install.operator_libraries()]
    return {path: open_package(path, install) for path in paths}


def _find_statistics_package(install: Install) -> Path | None:
    """Go by its symbols: every ops-math package is called custom_math, unless it is renamed."""
    for library in (vendor / CUSTOM_LIBRARY for vendor in install.active_vendors()):
        # Ours has them too, and may be listed for torch_npu. It replaces none of CANN's kernels.
        if not elf.exports(library, "aclnnOpsGetInterfaceVersion") and any(
            elf.exports(library, name) for name in ("aclnnStdMeanCorrection", "aclnnBatchNormStats")
        ):
            return library
    return None


def _choose_npu_provider(install: Install, chip: str) -> Provider:
    choice = os.environ.get("ACLNN_OPS_PROVIDER") or None
    if choice not in (None, *PROVIDERS):
        raise DeviceUnavailableError(
            f"ACLNN_OPS_PROVIDER is {choice!r}; it must be one of {', '.join(PROVIDERS)}"
        )
    if choice == OURS or (choice is None and os.path.exists(kernels_prefix() / CUSTOM_LIBRARY)):
        try:
            return _load_ours_for(chip, install)
        except DeviceUnavailableError as error:
            if choice == OURS:
                raise
            warnings.warn(f"using CANN's operators: {error}", RuntimeWarning, stacklevel=2)

    # CANN picks kernels by the environment, whichever library calls them; the two must agree.
    custom = _find_statistics_package(install)
    if choice == STOCK and custom:
        raise DeviceUnavailableError(
            f"the stock operators cannot be forced while {custom.parents[2]} is active, since they "
            "would run its kernels; take it out of ASCEND_CUSTOM_OPP_PATH and vendors/config.ini"
        )
    if choice == CUSTOM_MATH and not custom:
        raise DeviceUnavailableError(
            f"no package that has aclnnStdMeanCorrection is listed in ASCEND_CUSTOM_OPP_PATH or "
            f"{install.operator_packages / 'vendors/config.ini'}"
        )
    _require(install, "libopapi_math.so", "libopapi.so")
    return Provider(CUSTOM_MATH if custom else STOCK, canns=_open_canns(install, custom))


def _warn_of_unused_choice(kind: str) -> None:
    choice = os.environ.get("ACLNN_OPS_PROVIDER") or OURS
    if choice == OURS:
        return
    with contextlib.suppress(DeviceUnavailableError):
        if kind == "cpu" and find_install():  # Beside an NPU, cpu does what that cannot.
            return
    message = f"ACLNN_OPS_PROVIDER={choice} applies only to an npu; {kind} runs our own kernels"
    warnings.warn(message, RuntimeWarning, stacklevel=1)


def load_provider(kind: str, install: Install, acl: Acl) -> Provider:
    if kind == "npu":
        return _choose_npu_provider(install, acl.soc_name())
    _warn_of_unused_choice(kind)
    return _load_ours(install.root / ("libaclnn_ops_cpu.so" if kind == "cpu" else CUSTOM_LIBRARY))
