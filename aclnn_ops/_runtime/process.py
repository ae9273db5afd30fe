"""What becomes of the open devices at a fork and at exit. All hooks for those are here."""

import atexit
import contextlib
import gc
import os
import threading

from aclnn_ops._errors import AclError
from aclnn_ops._runtime import registry
from aclnn_ops._runtime.defaults import defaults
from aclnn_ops._runtime.open_device import OpenDevice


def _kinds_with_a_device_runtime() -> set[str]:
    return registry.touched - {"cpu"} - registry.lost.keys()


def _devices_of(kind: str) -> list[OpenDevice]:
    return [opened for (name, _), opened in registry.opened.items() if name == kind]


def _lose(kind: str, reason: str) -> None:
    registry.lost[kind] = reason
    for opened in _devices_of(kind):
        opened.lose(reason)


def _after_fork_in_child() -> None:
    for kind in _kinds_with_a_device_runtime():
        _lose(
            kind,
            f"{kind} was opened before this process was forked, and its runtime does not survive "
            "a fork; open it only in the workers, or start them with the 'spawn' method",
        )
    defaults.forget()
    registry.lock.release()


def shut_down() -> None:
    """Let queued work finish before its memory goes, and hand back what we started."""
    if _kinds_with_a_device_runtime():
        gc.collect()  # The finalizers of garbage may still want a device.
    is_alone = threading.active_count() == 1  # A daemon thread may be inside the runtime.
    for kind in _kinds_with_a_device_runtime():
        for opened in _devices_of(kind):
            with contextlib.suppress(RuntimeError, KeyboardInterrupt):
                opened.call(opened.core.aclnnCoreSynchronizeDevice, opened.byte, 0)
                if is_alone:
                    opened.call(opened.core.aclnnCoreCloseStreams, opened.byte)
        if not is_alone:
            continue
        _lose(kind, f"{kind} has been shut down, because the process is exiting")
        if acl := registry.started.get(kind):
            with contextlib.suppress(AclError):
                for opened in _devices_of(kind):
                    acl.call("aclrtResetDevice", opened.number)
                acl.finalize()


def install_hooks() -> None:
    """Call this at import, so that the program's own exit handlers run before ours."""
    os.register_at_fork(
        before=registry.lock.acquire,
        after_in_parent=registry.lock.release,
        after_in_child=_after_fork_in_child,
    )
    atexit.register(shut_down)
