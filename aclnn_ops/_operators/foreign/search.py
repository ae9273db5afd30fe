"""Finds the library that holds an operator."""

from collections.abc import Iterator
from pathlib import Path

from aclnn_ops._binding import elf
from aclnn_ops._binding.discovery import CUSTOM_LIBRARY, Install
from aclnn_ops._binding.loader import Provider, open_package
from aclnn_ops._binding.operators import Stages
from aclnn_ops._runtime import registry

_CANN_LIBRARIES = ("libnnopbase.so", "libacl_rt.so", "libascendcl.so")


def _libraries_of_an_npu(name: str, install: Install, provider: Provider) -> Iterator[Path]:
    """Our kernels come first. The rest is in torch_npu's order, so both run the same operator."""
    if provider.is_ours:
        yield from provider.ours
    packages = [vendor / CUSTOM_LIBRARY for vendor in install.active_vendors()]
    yield from (path for path in packages if elf.exports(path, name))
    yield from install.operator_libraries()
    others = sorted((install.root / "lib64").glob("libopapi_*.so"))
    yield from (path for path in others if elf.exports(path, name))
    yield from provider.ours  # If a family has failed its tests, ours are the last resort.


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


def find_stages(name: str, library: str | None, kind: str) -> Stages:
    """Return the operator for a kind of device, or raise NotImplementedError if that lacks it."""
    install, _, provider = registry.open_libraries(kind)
    if library is not None:
        paths = [_named_library(name, library, kind, install)]
    elif kind == "npu":
        paths = list(dict.fromkeys(_libraries_of_an_npu(name, install, provider)))
    else:
        paths = list(provider.ours)
    for path in paths:
        opened = open_package(path, install)
        one, two = (opened.find_undeclared(stage) for stage in (f"{name}GetWorkspaceSize", name))
        if one and two:
            return Stages(one, two, path in provider.ours, is_loaded=True)
    raise NotImplementedError(
        f"{name} is in none of {', '.join(map(str, paths))}; name its library, or give "
        "load_operator a fallback for devices other than an NPU"
    )
