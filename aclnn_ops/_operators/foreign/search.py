"""Finds the library that holds an operator."""

import os
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

from aclnn_ops._binding import elf
from aclnn_ops._binding.discovery import CUSTOM_LIBRARY, Install
from aclnn_ops._binding.loader import Provider, open_package
from aclnn_ops._binding.two_stage import Operator
from aclnn_ops._operators.foreign.prototype import Parameter
from aclnn_ops._runtime import registry

_CANN_LIBRARIES = ("libnnopbase.so", "libacl_rt.so", "libascendcl.so")


def _libraries_of_an_npu(name: str, install: Install, provider: Provider) -> Iterator[Path]:
    """Our kernels come first. The rest is in torch_npu's order, so both run the same operator."""
    if provider.is_ours:
        yield from provider.libraries
    packages = [vendor / CUSTOM_LIBRARY for vendor in install.active_vendors()]
    yield from (path for path in packages if elf.exports(path, name))
    yield from install.operator_libraries()
    others = sorted((install.root / "lib64").glob("libopapi_*.so"))
    yield from (path for path in others if elf.exports(path, name))


def _named_library(name: str, library: str, kind: str, install: Install) -> Path:
    # A bare name is one of the install's libraries.
    path = install.library(library) or Path(library).absolute()
    if kind == "cpu":
        raise NotImplementedError(f"{name}: {library} can run on an npu or on sim, but not on cpu")
    if not path.is_file():
        raise NotImplementedError(
            f"{name}: neither {install.root / 'lib64'} nor {path.parent} has {path.name}"
        )
    if kind == "sim" and elf.needs(path, *_CANN_LIBRARIES):
        raise NotImplementedError(
            f"{name}: {library} is linked against CANN; for sim, link it with the flags of "
            "`aclnn-ops config --device sim`"
        )
    return path


def find_operator(
    name: str, parameters: list[Parameter], library: str | os.PathLike[str] | None, kind: str
) -> Operator:
    """Return the operator for a kind of device, or raise NotImplementedError if that lacks it."""
    install, _, provider = registry.open_libraries(kind)
    if library is not None:
        paths = [_named_library(name, os.fspath(library), kind, install)]
    elif kind == "npu":
        paths = list(dict.fromkeys(_libraries_of_an_npu(name, install, provider)))
    else:
        paths = list(provider.libraries)
    kinds = "".join(f"{parameter.kind}, " for parameter in parameters)
    signatures = {
        f"{name}GetWorkspaceSize": f"aclnnStatus(*)({kinds}uint64_t*, aclOpExecutor**)",
        name: "aclnnStatus(*)(void*, uint64_t, aclOpExecutor*, aclrtStream)",
    }
    for path in paths:
        opened = open_package(path, install)
        stages = {stage: opened.find_undeclared(stage, text) for stage, text in signatures.items()}
        if all(stages.values()):
            extensions = (
                provider.library if provider.is_ours and path in provider.libraries else None
            )
            return Operator(name, SimpleNamespace(**stages), extensions, takes_formats=True)
    raise NotImplementedError(
        f"{name} is in none of {', '.join(map(str, paths))}; name its library, or give "
        "load_operator a fallback for devices other than an NPU"
    )
