"""`with` blocks that choose a device, a stream or a graph, for one thread or asyncio task.

Blocks may end in any order, as those of generators do. And Ctrl-C can stop `__exit__` before its
first line. So each `with` statement gets an `__exit__` of its own, which Python holds exactly as
long as the statement runs: a block whose `__exit__` is gone is over, even if it was never called.
"""

import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar, Token
from typing import TYPE_CHECKING, Any

from aclnn_ops._runtime.open_device import OpenDevice, Place

open_scopes: ContextVar[tuple["Scope", ...]] = ContextVar("aclnn_ops.scopes", default=())
_thread = threading.local()


def _always() -> bool:
    return True


def _never() -> bool:
    return False


class Scope:
    """One `with` block."""

    def __init__(self, owner: "Scoped") -> None:
        self.owner = owner
        self.place: Any = None
        self.token: Token[tuple[Scope, ...]] | None = None  # Set while the block is open.
        self.is_entered = False
        self.applies: Callable[[], object] = _always  # While `with` runs, a weak reference.

    def leave(self, kind: type[BaseException] | None = None, *exception: object) -> None:
        if not self.is_entered:  # `__enter__` was called by hand, and made a scope of its own.
            _leave_innermost(self.owner, kind)
            return
        token, self.token, self.applies = self.token, None, _never
        scopes = open_scopes.get()
        try:
            if token is not None:
                open_scopes.reset(token)
                open_scopes.set(tuple([scope for scope in scopes if scope is not self]))
                self.applies = _always  # A task that started inside the block keeps its choice.
        except ValueError:
            pass  # Another task has ended it, as asyncio does for a generator that was left early.
        finally:
            self.owner._leave(failed=kind is not None)


def scoped_device() -> Any:
    """Return the Device of the innermost block, if there is one."""
    for scope in open_scopes.get()[::-1]:
        if scope.applies():
            return scope.owner._device
    return None


def chosen_place(opened: OpenDevice, stream: Any) -> Place | None:
    """Return the graph that records this call, else `stream`, else the innermost block's."""
    place: Place | None = None if stream is None else stream._place
    for scope in open_scopes.get()[::-1]:
        chosen = scope.place
        if chosen is None or chosen.opened is not opened or not scope.applies():
            continue
        if chosen.is_graph:
            if scope.token is not None and chosen.is_callers():
                chosen.refuse_interruption()
                return chosen  # type: ignore[no-any-return]
        # A task may outlive the stream of the block that it started in.
        elif place is None and (scope.token is not None or not chosen.is_closed):
            place = chosen
    if place is not None and place.is_closed:
        raise ValueError("the stream is closed")
    return place


def is_in_graph(opened: OpenDevice) -> bool:
    for scope in open_scopes.get():
        place = scope.place
        is_graph = place is not None and place.is_graph and place.opened is opened
        if is_graph and scope.token is not None and scope.applies() and place.is_callers():
            return True
    return False


def refuse_in_graph(opened: OpenDevice, what: str) -> None:
    if is_in_graph(opened):
        raise RuntimeError(
            f"{what} needs the host or a wait, but in a Graph block nothing runs; "
            "do it before or after the block"
        )


def _still_needed(scopes: tuple[Scope, ...]) -> list[Scope]:
    """Of the ended blocks that a task has inherited, only the innermost of each sort can apply."""
    needed, sorts = [], set()
    for scope in scopes[::-1]:
        sort = scope.owner._device, type(scope.owner)
        if scope.applies() and (scope.token is not None or sort not in sorts):
            needed.append(scope)
            sorts |= set() if scope.token is not None else {sort}
    return needed[::-1]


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
        _thread.upcoming = scope.applies = weakref.ref(leave)
        return leave


class Scoped:
    """The base of what can stand in a `with` statement."""

    _device: Any  # The Device that the block makes the default.

    if TYPE_CHECKING:

        def __exit__(self, *exception: object) -> None: ...
    else:
        __exit__ = _Exit()

    def _enter(self, place: Place | None = None) -> None:
        upcoming = getattr(_thread, "upcoming", None)
        scope = getattr(upcoming and upcoming(), "__self__", None)
        if scope is None or scope.owner is not self or scope.is_entered:
            scope = Scope(self)
        scope.is_entered, scope.place = True, place
        scope.token = open_scopes.set((*_still_needed(open_scopes.get()), scope))

    def _leave(self, *, failed: bool) -> None:
        """Do what else the end of a block needs."""
