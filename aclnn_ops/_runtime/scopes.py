"""`with` blocks that choose a device or a stream, for one thread or asyncio task.

Blocks may end in any order, as those of generators do. And Ctrl-C can stop `__exit__` before its
first line. So each `with` statement gets an `__exit__` of its own, which Python holds exactly as
long as the statement runs: a block whose `__exit__` is gone is over, even if it was never called.
"""

import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.stream_books import StreamBooks

open_scopes: ContextVar[tuple["Scope", ...]] = ContextVar("aclnn_ops.scopes", default=())
_thread = threading.local()


class Scope:
    """One `with` block."""

    def __init__(self, owner: "Scoped") -> None:
        self.owner = owner
        self.is_entered = False
        self.is_open = False
        self.exit: Callable[[], object] | None = None  # A weak reference, while `with` runs.

    @property
    def is_abandoned(self) -> bool:
        return self.exit is not None and self.exit() is None

    def leave(self, kind: type[BaseException] | None = None, *exception: object) -> None:
        if not self.is_entered:  # `__enter__` was called by hand, and made a scope of its own.
            _leave_innermost(self.owner, kind)
            return
        try:
            self.owner._leave(self, failed=kind is not None)
        finally:
            self.is_open = False
            if self in (scopes := open_scopes.get()):
                open_scopes.set(tuple([scope for scope in scopes if scope is not self]))
                self.exit = None  # A task that started inside the block keeps its choice.


def scoped_device() -> Any:
    """Return the Device of the innermost block, if there is one."""
    for scope in open_scopes.get()[::-1]:
        if scope.exit is None or scope.exit() is not None:  # Not abandoned.
            return scope.owner._device
    return None


def scoped_stream(books: DeviceBooks) -> StreamBooks | None:
    """Return the stream of the innermost block that chose one on this device."""
    for scope in open_scopes.get()[::-1]:
        owner = scope.owner
        if owner._stream is not None and owner._books is books and not scope.is_abandoned:
            if owner._stream.is_closed:
                owner._stream.check_open()
            return owner._stream
    return None


def _leave_innermost(owner: "Scoped", kind: type[BaseException] | None, *exception: object) -> None:
    for scope in open_scopes.get()[::-1]:
        if scope.owner is owner:
            scope.leave(kind)
            return


class _Exit:
    """Makes the `__exit__` that a `with` statement looks up, just before it calls `__enter__`."""

    def __get__(self, owner: "Scoped | None", kind: type) -> Callable[..., None]:
        if owner is None:
            return _leave_innermost
        scope = Scope(owner)
        leave = scope.leave
        _thread.upcoming = scope.exit = weakref.ref(leave)
        return leave


class Scoped:
    """The base of what can stand in a `with` statement."""

    _device: Any  # The Device that the block makes the default.
    _books: Any
    _stream: StreamBooks | None = None

    if TYPE_CHECKING:

        def __exit__(self, *exception: object) -> None: ...
    else:
        __exit__ = _Exit()

    def _enter(self) -> Scope:
        upcoming = getattr(_thread, "upcoming", None)
        scope = getattr(upcoming and upcoming(), "__self__", None)
        if scope is None or scope.owner is not self or scope.is_entered:
            scope = Scope(self)
        scope.is_entered = scope.is_open = True
        open_scopes.set((*[old for old in open_scopes.get() if not old.is_abandoned], scope))
        return scope

    def _leave(self, scope: Scope, *, failed: bool) -> None:
        """Do what else the end of a block needs."""
