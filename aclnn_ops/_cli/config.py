"""`aclnn-ops config`: the flags with which a C or C++ program for CANN builds on a device."""

import shlex
from pathlib import Path

from aclnn_ops._binding.declarations import bundle
from aclnn_ops._binding.discovery import (
    CUSTOM_LIBRARY,
    enabled_families,
    find_install,
    kernels_prefix,
)
from aclnn_ops._binding.families import FAMILIES
from aclnn_ops._errors import DeviceUnavailableError


def _include_folders(device: str) -> list[Path]:
    ours = bundle() / "source/headers"
    # Ours come last on an NPU, where they only add what CANN lacks.
    roots = [find_install().root / "include", ours] if device == "npu" else [ours]
    # CANN's samples include both "aclnnop/aclnn_gather.h" and "aclnn_scatter.h".
    return [folder for root in roots for folder in (root, root / "aclnnop")]


def _npu_libraries() -> list[Path]:
    install = find_install()
    # A program takes all of a library's operators, so every family must have been enabled.
    is_enabled = enabled_families(kernels_prefix()) == list(FAMILIES)
    ours = [kernels_prefix() / CUSTOM_LIBRARY] if is_enabled else []
    operators = [*ours, *install.operator_libraries()]
    descriptors = install.library("libnnopbase.so")
    if not (operators and descriptors and install.runtime):
        raise DeviceUnavailableError(
            f"{install.root / 'lib64'} lacks libnnopbase.so or the operators; install CANN's "
            "toolkit and its operator package for this chip"
        )
    return [*operators, descriptors, install.runtime]


def _libraries(device: str) -> list[Path]:
    if device == "npu":
        return _npu_libraries()
    if device == "sim":
        return [bundle() / "sim" / CUSTOM_LIBRARY, bundle() / "sim/lib64/libacl_rt.so"]
    return [bundle() / "cpu/libaclnn_ops_cpu.so"]


def run(device: str, *, cflags: bool, libs: bool) -> int:
    flags = []
    if cflags or not libs:
        flags += [f"-I{folder}" for folder in _include_folders(device)]
    if libs or not cflags:
        libraries = _libraries(device)
        for folder in dict.fromkeys(library.parent for library in libraries):
            flags += [f"-L{folder}", f"-Wl,-rpath,{folder}"]
        flags += [f"-l{library.stem.removeprefix('lib')}" for library in libraries]
    print(shlex.join(flags))
    return 0
