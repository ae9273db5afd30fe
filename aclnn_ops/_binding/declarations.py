"""Reads headers/ into cffi, on first use: parsing takes longer than the rest of the import."""

import functools
import os
import re
import sys
import threading
import weakref
from pathlib import Path
from typing import Any

from aclnn_ops._errors import DeviceUnavailableError

_parsed: dict[str, Any] = {}
_all: weakref.WeakSet[Any] = weakref.WeakSet()


def unlock_cffi() -> None:
    """cffi locks while it learns a type or a symbol, and a forked child would wait for ever."""
    for ffi in _all:
        ffi._lock = threading.Lock()
    for module, name in (("cffi.cparser", "lock"), ("cffi.model", "global_lock")):
        if hasattr(sys.modules.get(module), name):
            setattr(sys.modules[module], name, threading.Lock())


@functools.cache
def bundle() -> Path:
    """Return the folder that the build installs: libraries, headers and Ascend C sources."""
    # An unbuilt checkout shadows the installed package when Python starts in its root.
    packages = [Path(__file__).parents[1], *(Path(entry, "aclnn_ops") for entry in sys.path)]
    for package in packages:
        if (package / "_lib" / "source").is_dir():
            return (package / "_lib").resolve()
    raise DeviceUnavailableError(
        f"the native libraries are missing from {packages[0]}: run `pip install .` or `make build`"
    )


@functools.cache
def _declarations() -> str:
    headers = bundle() / "source" / "headers"
    paths = [headers / "acl/acl.h", headers / "aclnn/acl_meta.h", headers / "opdev/op_errno.h"]
    text = "".join(path.read_text("utf-8") for path in [*paths, *headers.glob("aclnn_ops/*.h")])
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
    return re.sub(r"^#.*|//.*", "", text, flags=re.MULTILINE)


def parse(declarations: str, *, extending: Any = None) -> Any:
    """Return a new FFI object that knows these declarations."""
    import cffi

    ffi = cffi.FFI()
    _all.add(ffi)
    if extending is not None:
        ffi.include(extending)
    ffi.cdef(declarations, override=True)
    return ffi


def get_ffi() -> Any:
    """Return the one FFI object that knows our headers; types from two would not mix."""
    return _parsed.get("ffi") or _parsed.setdefault("ffi", parse(_declarations()))


def open_library(path: os.PathLike[str], flags: int = os.RTLD_LOCAL, *, ffi: Any = None) -> Any:
    """Open a library for good: queued work may outlive every Python reference to it."""
    return (ffi or get_ffi()).dlopen(os.fspath(path), flags | os.RTLD_NOW | os.RTLD_NODELETE)


def status_name(code: int) -> str:
    """Return the name that CANN's headers give a status."""
    match = re.search(rf"\b(ACL(?:_ERROR|NN_ERR)_\w+) = {code}\b", _declarations())
    return match[1] if match else "an unlisted status"
