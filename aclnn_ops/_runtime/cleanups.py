"""Frees what the program has dropped, without a finalizer.

A finalizer in Python swallows Ctrl-C, and runs in the middle of anything. So an object holds a
lease instead, and a weak reference to the lease appends itself to a list, in C code alone.
"""

import warnings
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aclnn_ops._errors import AclError

_ATTEMPTS = 3

# A lease is a NumPy array because the cycle collector ignores those. It clears weak references to
# other objects before their owners' finalizers run, and such a finalizer may still use the memory.
Lease = Any
new_lease: Callable[[], Lease] = np.empty(0).view


@dataclass
class _Cleanup:
    watcher: weakref.ref[Lease]  # It calls back only while it is itself alive.
    attempt: Callable[[], bool]
    failures: int = 0


class Cleanups:
    """One device's clean-ups. Its methods need the device's lock."""

    def __init__(self) -> None:
        self._waiting: dict[int, _Cleanup] = {}  # By the watcher's id.
        self.due: deque[Any] = deque()

    def add(self, attempt: Callable[[], bool]) -> Lease:
        """Return a lease. Once that is dropped, `attempt` is called until it returns True."""
        lease = new_lease()
        watcher = weakref.ref(lease, self.due.append)
        self._waiting[id(watcher)] = _Cleanup(watcher, attempt)
        return lease

    def run(self, limit: int | None = None) -> None:
        for _ in range(min(len(self.due), limit or len(self.due))):
            key, is_done, failure = id(self.due[0]), True, None
            if (cleanup := self._waiting.get(key)) is not None:
                try:
                    is_done = cleanup.attempt()
                except AclError as error:
                    cleanup.failures += 1
                    is_done, failure = cleanup.failures >= _ATTEMPTS, str(error)
            if is_done:
                self._waiting.pop(key, None)
                self.due.popleft()
            else:
                self.due.rotate(-1)
            if failure is not None:
                warnings.warn(f"a clean-up failed: {failure}", ResourceWarning, stacklevel=1)
