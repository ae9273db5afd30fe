"""The libraries and the devices that this process has opened."""

import threading
from typing import NamedTuple

from aclnn_ops._binding import loader
from aclnn_ops._binding.acl import Acl
from aclnn_ops._binding.discovery import Install, count_device_nodes
from aclnn_ops._binding.owned import Handle
from aclnn_ops._errors import AclError, DeviceUnavailableError
from aclnn_ops._runtime import settings
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.locks import exclusive


class Libraries(NamedTuple):
    """What all devices of one kind share. The kinds are npu, sim and cpu."""

    install: Install
    acl: Acl
    provider: loader.Provider


lock = threading.RLock()
libraries: dict[str, Libraries] = {}
opened: dict[tuple[str, int], DeviceBooks] = {}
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


def open_libraries(kind: str) -> Libraries:
    return exclusive(lock, _load, (kind,))


def open_device(name: str, kind: str, number: int) -> DeviceBooks:
    def open_once() -> DeviceBooks:
        _, acl, provider = _load(kind)
        if (kind, number) not in opened:
            context = _set_device(acl, number)
            context = acl.null if kind == "cpu" else context
            opened[kind, number] = DeviceBooks(name, number, acl, provider, context)
        return opened[kind, number]

    try:
        return exclusive(lock, open_once)
    except AclError as error:
        raise DeviceUnavailableError(str(error)) from error


def _set_device(acl: Acl, number: int) -> Handle:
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

    def count() -> int:
        if kind in libraries:
            return libraries[kind].acl.device_count()
        install = loader.locate(kind)
        nodes = count_device_nodes() if kind == "npu" else 0
        return nodes or loader.load_runtime(kind, install).device_count()

    try:
        return 0 if kind in lost else exclusive(lock, count)
    except (DeviceUnavailableError, AclError):
        return 0
