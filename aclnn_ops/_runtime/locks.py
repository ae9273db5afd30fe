"""The one way to hold a lock of ours."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


class BlockedError(Exception):
    """A step cannot go on until something is done that must not be done under the lock."""

    def detached(self) -> "BlockedError":
        """Return a copy that holds no frames, which would keep a call's arrays in a cycle."""
        return type(self)(*self.args)


class _Thread(threading.local):
    def __init__(self) -> None:
        # A lock and not a flag, because Ctrl-C cannot split `with lock`.
        self.busy: Any = threading.RLock()


_thread = _Thread()


def is_nested() -> bool:
    """Whether a finalizer or a signal handler has interrupted this thread inside `exclusive`."""
    return bool(_thread.busy._is_owned())


def exclusive(lock: Any, step: Callable[..., Result], arguments: tuple[Any, ...] = ()) -> Result:
    """Run a short step under an RLock. A thread enters one step at a time, so none can deadlock."""
    busy = _thread.busy
    if busy._is_owned():
        raise RuntimeError(
            "aclnn_ops was called from a finalizer or a signal handler while another of its calls "
            "was changing a device's books; nothing was done, so make the call again later"
        )
    try:
        with busy, lock:
            return step(*arguments)
    except BaseException:
        for held in (lock, busy):  # A debugger can raise just before `with` lets go.
            if held._is_owned():
                held.release()
        raise
