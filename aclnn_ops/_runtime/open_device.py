"""A device that the core has opened, and the handles to what it keeps there."""

import functools
import gc
import itertools
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from aclnn_ops._binding import failures
from aclnn_ops._binding.acl import Acl
from aclnn_ops._binding.chips import find_chip
from aclnn_ops._binding.core import AGAIN, UNFIT, get_core, list_functions
from aclnn_ops._binding.declarations import get_ffi
from aclnn_ops._binding.families import SCATTER
from aclnn_ops._binding.loader import Provider
from aclnn_ops._binding.operators import Operator

Keeper = Any  # Its end releases a handle, by C code alone.

new_holder = np.empty((), object).copy
_FEW_BORROWED = 32


def hidden(value: object) -> Keeper:
    """Hold a value where the cycle collector, which ignores NumPy arrays, cannot see it.

    Otherwise it would run the value's destructor before a finalizer in the same cycle, which may
    still use what that frees.
    """
    holder = new_holder()
    holder[()] = value
    return holder


class Handle(int):
    """The core's name for something. Its `__del__` is set once the core is loaded."""

    __slots__ = ()


class Place:
    """Where calls go: a stream, or a graph whose block is open."""

    is_graph = False

    def __init__(self, opened: "OpenDevice") -> None:
        self.opened = opened
        self.handle, self.keeper = opened.new_handle()
        self.is_closed = False

    def run_on_host(self, step: Callable[["Place"], None]) -> None:
        """Run Python that reads and writes device arrays, as one of this place's calls."""
        step(self)

    def keep_owners(self, arrays: Iterable[Any]) -> None:
        """Keep borrowed memory alive for the work that has just been queued on it."""
        opened = self.opened
        if not opened.is_host:
            opened.borrowed.update(zip(opened.serials, arrays, strict=False))
            if len(opened.borrowed) > opened.borrowed_limit:
                opened.tidy()


class _Entries(dict[Operator, int]):
    """The core's word for each operator that has been used on a device."""

    opened: "OpenDevice"

    def __missing__(self, operator: Operator) -> int:
        opened = self.opened
        return self.setdefault(operator, opened.call(operator.define, opened.byte, opened.provider))


class _Threads(threading.local):
    stream: Place | None = None


class OpenDevice:
    def __init__(self, name: str, number: int, acl: Acl, provider: Provider, context: Any) -> None:
        self.name, self.number = name, number
        self.acl, self.provider, self.context = acl, provider, context
        self.is_host = not context  # Its memory is the host's, and its calls run at once.
        self.families, self.chip = provider.families, find_chip(acl.soc_name())
        self.lacks = () if self.is_host else self.chip.list_gaps(SCATTER in self.families)
        self.lost: str | None = None  # Why it can no longer be used.
        self.core = core = get_core()
        self.run: Callable[[bytes], int] = core.aclnnCoreRun
        self.entries, self.threads = _Entries(), _Threads()
        self.entries.opened = self
        # The borrowed arrays that queued work may be using, by serial numbers.
        self.borrowed: dict[int, Any] = {}
        self.serials = itertools.count()
        self.borrowed_limit, self._oldest_borrowed = 2 * _FEW_BORROWED, -1  # As of the last tidy.
        # A finalizer in Python would swallow a signal. A cache of size 0 makes a method of a C
        # function, in C.
        Handle.__del__ = functools.lru_cache(0)(core.aclnnCoreRelease)  # type: ignore[attr-defined]
        # The core merges reports with our scatter, unless it is given CANN's operators.
        canns = [] if SCATTER in self.families else provider.canns.values()
        functions = list_functions(acl.runtime, acl.descriptors, *provider.ours.values(), *canns)
        self.byte = self.call(core.aclnnCoreOpen, functions, context, number)
        self.handles = itertools.count(self.byte + 256, 256)

    def new_handle(self) -> tuple[int, Keeper]:
        handle = next(self.handles)
        return handle, hidden(Handle(handle))

    def call(self, function: Callable[..., int], *arguments: Any) -> int:
        """Call the core, and return its value or UNFIT."""
        result = function(*arguments)
        return result if result >= 0 else self.resume(result, function, *arguments)

    def resume(self, result: int, function: Callable[..., int], *arguments: Any) -> int:
        """Go on after a result below 0. Between the core's waits, Python handles signals."""
        has_made_room = False
        while result < 0 and result != UNFIT:
            if result != AGAIN:
                failure = failures.describe(result)
                if failure.kind != self.core.ACLNN_CORE_NO_ROOM or has_made_room:
                    raise failures.as_exception(failure, self.lost)
                gc.collect()  # Cycles may be holding arrays, and so may borrowed ones.
                if self.borrowed:
                    self.finish_work()
                has_made_room = True
            result = function(*arguments)
        return result

    def default_stream(self) -> Place:
        """Return this thread's own stream, which goes when the thread does."""
        if (stream := self.threads.stream) is None:
            stream = Place(self)
            self.call(self.core.aclnnCoreCreateStream, stream.handle, threading.get_ident(), 0, 0)
            self.threads.stream = stream
        return stream

    def totals(self) -> Any:
        totals = get_ffi().new("aclnnCoreTotals*")
        self.call(self.core.aclnnCoreGetTotals, self.byte, totals)
        return totals

    def finish_work(self) -> None:
        """Wait for every stream, but raise no late error."""
        self.call(self.core.aclnnCoreSynchronizeDevice, self.byte, 0)
        self.tidy()

    def tidy_if_cheap(self) -> None:
        """Tidying asks about every borrowed array, so while the oldest of many is busy, skip it."""
        if len(self.borrowed) > _FEW_BORROWED:
            oldest = self.borrowed.get(self._oldest_borrowed)
            if oldest is not None and not self.call(self.core.aclnnCoreIsIdle, oldest._buffer[0]):
                return
        self.tidy()

    def tidy(self) -> None:
        """Let go of what has been dropped or borrowed, if its work has finished."""
        seen = set()
        for serial, array in reversed(self.borrowed.copy().items()):
            key = array._buffer[0], id(array._owner)
            if key in seen or self.call(self.core.aclnnCoreIsIdle, key[0]):
                self.borrowed.pop(serial, None)
            seen.add(key)
        left = self.borrowed.copy()
        self.borrowed_limit = 2 * max(len(left), _FEW_BORROWED)
        self._oldest_borrowed = min(left, default=-1)
        if (result := self.core.aclnnCoreTidy(self.byte)) < AGAIN and self.lost is None:
            error = failures.as_exception(failures.describe(result), None)
            warnings.warn(f"a clean-up failed: {error}", ResourceWarning, stacklevel=1)

    def lose(self, reason: str) -> None:
        self.lost = reason
        self.core.aclnnCoreLose(self.byte)
