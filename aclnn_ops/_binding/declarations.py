"""The C interface as cffi knows it from headers/, and libraries opened with it."""

import ctypes
import functools
import os
import sys
from pathlib import Path
from typing import Any

from aclnn_ops._errors import DeviceUnavailableError

_parsed: dict[str, Any] = {}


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


def _load_declarations() -> Any:
    """Run the module that the build made of the headers."""
    path = bundle() / "declarations.py"
    if not path.is_file():
        raise DeviceUnavailableError(f"{path} is missing: run `pip install .` or `make build`")
    names: dict[str, Any] = {}
    exec(compile(path.read_bytes(), path, "exec"), names)
    return names["ffi"]


def get_ffi() -> Any:
    """Return the one FFI object that knows our headers; types from two would not mix."""
    return _parsed.get("ffi") or _parsed.setdefault("ffi", _load_declarations())


class Library:
    """An open library. Its attributes are the declared functions that it has, and the constants."""

    def __init__(self, path: os.PathLike[str], flags: int) -> None:
        # For good: queued work may outlive every Python reference to it.
        self._path, self._flags = os.fspath(path), flags | os.RTLD_NOW | os.RTLD_NODELETE
        self._opened = get_ffi().dlopen(self._path, self._flags)

    def __getattr__(self, name: str) -> Any:
        try:
            found = getattr(self._opened, name)
        except get_ffi().error as error:
            raise AttributeError(error) from None
        setattr(self, name, found)
        return found

    def find_undeclared(self, name: str) -> int | None:
        """Return the address of a function that our headers need not declare, if it is there."""
        symbol = getattr(ctypes.CDLL(self._path, self._flags), name, None)
        return None if symbol is None else ctypes.cast(symbol, ctypes.c_void_p).value


def open_library(path: os.PathLike[str], flags: int = os.RTLD_LOCAL) -> Any:
    return Library(path, flags)


@functools.cache
def _status_names() -> dict[int, str]:
    constants = get_ffi().dlopen(None)
    names = [name for name in dir(constants) if name.startswith(("ACL_ERROR_", "ACLNN_ERR_"))]
    return {getattr(constants, name): name for name in names}


def status_name(code: int) -> str:
    """Return the name that CANN's headers give a status."""
    return _status_names().get(code, "an unlisted status")


def constants(prefix: str, names: str) -> list[int]:
    """Return the values of the headers' constants with this prefix, so none is typed out twice."""
    return [get_ffi().integer_const(prefix + name) for name in names.split()]
