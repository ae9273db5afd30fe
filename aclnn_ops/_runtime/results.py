"""Memory for NumPy results. The pages of large ones are used again."""

import weakref
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

import numpy as np

from aclnn_ops._binding.layout import Layout
from aclnn_ops._runtime.host import NumpyArray, address_of

# From this size up, the C allocator tends to return pages to the system, and faulting them in
# again costs more than a gather does.
LARGE = 128 << 10
_IDLE_BYTES = 256 << 20
# No code of ours runs when a result is dropped, so only a bound on all that we watch, results that
# are alive included, holds at every moment.
_WATCHED_BYTES = 2 * _IDLE_BYTES
_WATCHED_ENTRIES = 32
_IDLE_SECONDS = 2.0
_ALIGNMENT = 64


class _Entry(NamedTuple):
    storage: NumpyArray
    base: Callable[[], object]  # A weak reference to the base of the result and all of its views.
    used_at: float


# By the storage's id, oldest first. Whoever pops an entry owns it, so there is no lock.
_watched: dict[int, _Entry] = {}


def _idle_entries() -> list[tuple[int, _Entry]]:
    return [(key, entry) for key, entry in _watched.copy().items() if entry.base() is None]


def _hold_idle_to_bound() -> int:
    """Free the oldest idle storage that exceeds the bound; return the bytes that are left."""
    idle = _idle_entries()
    total = sum(entry.storage.size for _, entry in idle)
    for key, entry in idle:
        if total > _IDLE_BYTES:
            _watched.pop(key, None)
            total -= entry.storage.size
    return total


def _take_storage(size: int) -> NumpyArray:
    for key, entry in reversed(_watched.copy().items()):
        fits = size <= entry.storage.size <= size + size // 4
        if fits and entry.base() is None and _watched.pop(key, None) is entry:
            return entry.storage
    # Before growing, give back what the current shapes do not use.
    for key, entry in _idle_entries():
        if monotonic() - entry.used_at > _IDLE_SECONDS:
            _watched.pop(key, None)
    _hold_idle_to_bound()
    sizes = {key: entry.storage.size for key, entry in _watched.copy().items()}
    while len(sizes) >= _WATCHED_ENTRIES or sum(sizes.values()) + size > _WATCHED_BYTES:
        oldest = next(iter(sizes))
        del sizes[oldest]
        _watched.pop(oldest, None)
    return np.empty(size, np.uint8)


def new_result(layout: Layout) -> NumpyArray:
    """Return an uninitialised array of a dense layout."""
    if layout.nbytes < LARGE:
        return np.empty(layout.shape, layout.dtype)
    if layout.nbytes > _IDLE_BYTES - _ALIGNMENT:  # Not kept, but streaming stores need whole lines.
        storage = np.empty(layout.nbytes + _ALIGNMENT, np.uint8)
        return np.ndarray(layout.shape, layout.dtype, storage, -address_of(storage) % _ALIGNMENT)
    storage = _take_storage(layout.nbytes + _ALIGNMENT)
    # Through a memoryview, or NumPy would make the storage itself the base of every view.
    base = np.frombuffer(storage.data, np.uint8, layout.nbytes, -address_of(storage) % _ALIGNMENT)
    _watched[id(storage)] = _Entry(storage, weakref.ref(base), monotonic())
    return np.ndarray(layout.shape, layout.dtype, base)


def cached_bytes() -> int:
    return _hold_idle_to_bound()


def empty_cache() -> None:
    for key, _ in _idle_entries():
        _watched.pop(key, None)
