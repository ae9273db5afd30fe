"""The libraries and the devices that this process has opened."""

import contextlib
import threading
from typing import Any, NamedTuple

from aclnn_ops._binding import loader
from aclnn_ops._binding.acl import Acl
from aclnn_ops._binding.discovery import Install, count_device_nodes
from aclnn_ops._errors import AclError, DeviceUnavailableError
from aclnn_ops._runtime import settings
from aclnn_ops._runtime.open_device import OpenDevice


class Libraries(NamedTuple):
    """What all devices of one kind share. The kinds are npu, sim and cpu."""

    install: Install
    acl: Acl
    provider: loader.Provider


lock: Any = threading.RLock()
libraries: dict[str, Libraries] = {}
opened: dict[tuple[str, int], OpenDevice] = {}
touched: set[str] = set()  # The kinds whose runtime has been initialised, by us or by others.
started: dict[str, Acl] = {}  # The runtimes that we initialised, and so may finalize.
lost: dict[str, str] = {}  # Why a kind can no longer be used.


def _load(kind: str) -> Libraries:
    if kind in lost:
        raise DeviceUnavailableError(lost[kind])
    if kind not in libraries:
        install = loader.locate(kind)
        acl = loader.load_runtime(kind, install)
        touched.add(kind)
        if kind not in started and acl.initialize():
            started[kind] = acl
        provider = loader.load_provider(kind, install, acl)
        if kind == "cpu":
            settings.apply_environment(provider.library)
        libraries[kind] = Libraries(install, acl, provider)
    return libraries[kind]


def _refuse_nesting() -> None:
    if lock._is_owned():
        raise RuntimeError(
            "aclnn_ops was called from a finalizer or a signal handler while another of its calls "
            "was opening a device; nothing was done, so make the call again later"
        )


def open_libraries(kind: str) -> Libraries:
    _refuse_nesting()
    with lock:
        return _load(kind)


def open_device(name: str, kind: str, number: int) -> OpenDevice:
    _refuse_nesting()
    try:
        with lock:
            _, acl, provider = _load(kind)
            if (kind, number) not in opened:
                context = _set_device(acl, number)
                context = acl.ffi.NULL if kind == "cpu" else context
                opened[kind, number] = OpenDevice(name, number, acl, provider, context)
            return opened[kind, number]
    except AclError as error:
        raise DeviceUnavailableError(str(error)) from error


def _set_device(acl: Acl, number: int) -> Any:
    """Take one reference to a device's default context, and return that context."""
    count = acl.device_count()
    if number >= count:
        raise DeviceUnavailableError(f"the runtime reports {count} device(s), numbered from 0")
    callers = acl.current_context()
    try:
        acl.call("aclrtSetDevice", number)
        return acl.current_context()
    finally:
        if callers:
            acl.runtime.aclrtSetCurrentContext(callers)


def count_devices(kind: str) -> int:
    """Count without initialising anything, so that a later fork can still open the devices."""
    _refuse_nesting()
    with lock, contextlib.suppress(DeviceUnavailableError, AclError):
        if kind in libraries and kind not in lost:
            return libraries[kind].acl.device_count()
        if kind not in lost:
            install = loader.locate(kind)
            nodes = count_device_nodes() if kind == "npu" else 0
            return nodes or loader.load_runtime(kind, install).device_count()
    return 0
