"""What becomes of the open devices at a fork and at exit. All hooks for those are here."""

import atexit
import contextlib
import gc
import os
import threading
from typing import Any

from aclnn_ops._binding.two_stage import never_destroy
from aclnn_ops._errors import AclError
from aclnn_ops._runtime import registry
from aclnn_ops._runtime.context import Context
from aclnn_ops._runtime.defaults import defaults
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.replay import renew_locks

_held_for_fork: list[Any] = []


def _kinds_with_a_device_runtime() -> set[str]:
    return registry.touched - {"cpu"} - registry.lost.keys()


def _devices_of(kind: str) -> list[DeviceBooks]:
    return [books for (name, _), books in registry.opened.items() if name == kind]


def _lose(kind: str, reason: str) -> None:
    registry.lost[kind] = reason
    for books in _devices_of(kind):
        books.acl.lost = reason
        never_destroy(books)


def _before_fork() -> None:
    """A child inherits cpu's books, so no other thread may be halfway through them."""
    registry.lock.acquire()
    _held_for_fork.append(registry.lock)
    for books in _devices_of("cpu"):
        books.lock.acquire()
        _held_for_fork.append(books.lock)


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().release()


def _after_fork_in_child() -> None:
    for kind in _kinds_with_a_device_runtime():
        _lose(
            kind,
            f"{kind} was opened before this process was forked, and its runtime does not survive "
            "a fork; open it only in the workers, or start them with the 'spawn' method",
        )
    for books in _devices_of("cpu"):  # Threads that held these are not in the child.
        for stream in books.streams:
            stream.sync_lock = threading.RLock()
        for thread, capture in list(books.captures.items()):
            if thread != threading.get_ident():
                capture.end()
    renew_locks()
    defaults.forget()
    _after_fork()


def _finish_work(books: DeviceBooks, *, frees_handles: bool) -> None:
    # Another library may have reset the device, and then its handles must not be touched.
    Context(books.acl, books.context.handle, is_borrowed=True).run(tuple)
    streams = books.synchronize_all()
    for stream in streams if frees_handles else ():
        books.change(stream.try_destroy)


def shut_down() -> None:
    """Let queued work finish before its memory goes, and hand back what we started."""
    if _kinds_with_a_device_runtime():
        gc.collect()  # The finalizers of garbage may still want a device.
    is_alone = threading.active_count() == 1  # A daemon thread may be inside the runtime.
    for kind in _kinds_with_a_device_runtime():
        for books in _devices_of(kind):
            with contextlib.suppress(RuntimeError, KeyboardInterrupt):
                _finish_work(books, frees_handles=is_alone)
        if not is_alone:
            continue
        _lose(kind, f"{kind} has been shut down, because the process is exiting")
        if acl := registry.started.get(kind):
            with contextlib.suppress(AclError):
                for books in _devices_of(kind):
                    acl.call("aclrtResetDevice", books.number)
                acl.finalize()


def install_hooks() -> None:
    """Call this at import, so that the program's own exit handlers run before ours."""
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
    atexit.register(shut_down)
