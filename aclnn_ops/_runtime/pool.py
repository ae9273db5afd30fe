"""A stream-ordered cache of device memory."""

import contextlib
import math
import weakref
from collections import deque
from typing import Any, NamedTuple

from aclnn_ops._binding.acl import OUT_OF_MEMORY, make_error
from aclnn_ops._binding.owned import Owned
from aclnn_ops._errors import AclError, OutOfMemoryError
from aclnn_ops._runtime.buffer import Buffer
from aclnn_ops._runtime.cleanups import Lease, new_lease
from aclnn_ops._runtime.context import Context
from aclnn_ops._runtime.locks import BlockedError
from aclnn_ops._runtime.stream_books import StreamBooks

_GRAIN = 512
_MIN_CACHE = 256 << 20
_MAX_AGE = 4096
_MAX_SIZE = 1 << 62
# aclrtMalloc pads each block, and then rounds one of over 1 MiB up to whole huge pages.
_PADDING = 32
_HUGE_PAGE = 2 << 20
# A few more small blocks cost less than asking the runtime whether a cached one is idle.
_SMALL, _SPARES = 64 << 10, 8
_RECENT = 6  # For each small size.


class MemoryStats(NamedTuple):
    """A device's pool, in bytes. Sizes are those of blocks, which are up to an eighth larger."""

    in_use: int
    cached: int
    peak: int


class PoolExhaustedError(BlockedError):
    """Memory ran out under the lock. Waiting, or collecting garbage, may still free some."""

    def error(self) -> AclError:
        return make_error(*self.args)


class Block(Buffer):
    """One aclrtMalloc, which gives it the alignment and the padding that kernels expect."""

    __slots__ = ("counted", "dropped_at", "lease", "memory", "size")

    def __init__(self, memory: Owned, size: int) -> None:
        super().__init__(0, size)  # The address is 0 while it is being made or freed.
        self.memory = memory
        self.size = size
        self.lease: _LeaseRef | None = None
        self.counted = 0  # What it adds to the bytes in use.
        self.dropped_at = 0  # Time here counts allocations.


class _LeaseRef(weakref.ref[Lease]):
    __slots__ = ("block",)
    block: Block


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step


def format_bytes(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} GiB"


def _is_idle(block: Block) -> bool:
    return all(stream.has_passed(ticket) for stream, ticket in block.uses.items())


class Pool:
    """A dropped block serves its own stream again at once, and others when its work has finished.

    The truth is the set of blocks, each of which is in use while its lease is alive. The free lists
    and the counters follow from that, and are worked out anew if a change was cut short. All
    methods but `size_class` need the device's lock, so none of them waits.

    Lending and taking back cost more than a small kernel. So the pool itself holds on to the leases
    of the latest small blocks, and `array.take_from_pool` reuses any that nobody else holds.
    They count as in use until the pool needs the room or is asked for its statistics.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._blocks: set[Block] = set()
        self._dropped: deque[Any] = deque()
        self._free: dict[int, list[Block]] = {}  # By size, oldest first.
        self._is_changing = False
        self.recent: dict[int, tuple[tuple[Lease, Block], ...]] = {}  # By size, newest first.
        self.allocations = 0
        self._in_use = self._cached = self._peak = 0
        self.limit: float = math.inf

    def size_class(self, size: int) -> int:
        """Round up to one of eight sizes per doubling, so that changing shapes reuse blocks."""
        if size <= 16 * _GRAIN:
            return (size + _GRAIN - 1) & -_GRAIN
        step = 1 << size.bit_length() - 4
        whole_pages = _round_up(size + _PADDING, max(step, _HUGE_PAGE))
        if self._context.handle and whole_pages <= size + size // 8:
            return whole_pages - _PADDING
        return _round_up(size, step)

    def stats(self) -> MemoryStats:
        self._take_back_all()
        self._hold_to_limit(0)
        return MemoryStats(self._in_use, self._cached, self._peak)

    def find(
        self, size_class: int, size: int, stream: StreamBooks | None, is_counted: bool = True
    ) -> Block:
        """Return a block that is ready in the order of `stream`; without one, ready now.

        It stays in the cache, so it serves as workspace only until the pool is next asked.
        """
        if self._dropped or self._is_changing:
            self._take_back()
        self.allocations += 1
        blocks, total = self._free.get(size_class), self._in_use + size_class
        if blocks and (total <= self._peak or not is_counted) and total <= self.limit:
            uses = blocks[-1].uses
            if not uses or (stream in uses and len(uses) == 1):
                return blocks[-1]
        try:
            block = self._obtain(size_class, stream, is_counted)
        except OutOfMemoryError:
            block = self._obtain_tightly(size, stream, is_counted)
        if is_counted:
            self._peak = max(self._peak, self._in_use + block.size)
        return block

    def lend(
        self, size_class: int, size: int, stream: StreamBooks | None, is_counted: bool = True
    ) -> tuple[Block, Lease]:
        """Return such a block, and the lease that keeps it out of the cache."""
        block = self.find(size_class, size, stream, is_counted)
        lease = new_lease()
        reference = _LeaseRef(lease, self._dropped.append)
        reference.block = block
        self._is_changing = True
        block.counted = block.size if is_counted else 0
        block.lease = reference
        self._free[block.size].pop()
        self._in_use += block.counted
        self._cached -= block.size
        self._is_changing = False
        if block.counted == size_class <= _SMALL:
            others = self.recent.get(size_class, ())[: _RECENT - 1]
            self.recent[size_class] = (lease, block), *others
        return block, lease

    def pending_uses(self) -> list[tuple[StreamBooks, int]]:
        """Return the work to wait for before all of the cache can be freed."""
        return [use for block in self._oldest_first() for use in block.uses.items()]

    def trim(self, keep: float = 0) -> None:
        """Free idle blocks, the longest unused first, until `keep` bytes are cached."""
        for block in self._oldest_first():
            if self._cached > keep and _is_idle(block):
                self._release(block)

    def _take_back_all(self) -> None:
        self.recent = {}
        self._take_back()

    def _take_back(self) -> None:
        """Put the blocks whose leases have ended back into the cache."""
        if self._is_changing:
            self._recount()
        self._is_changing = True
        dropped = self._dropped
        while dropped:
            reference = dropped.popleft()
            block = getattr(reference, "block", None)  # Its `lend` may have been cut short.
            if block is not None and block.lease is reference:
                block.lease, block.dropped_at = None, self.allocations
                self._in_use -= block.counted
                self._cached += block.size
                self._free[block.size].append(block)
        self._is_changing = False

    def _recount(self) -> None:
        self._free, self._in_use, self._cached = {}, 0, 0
        for block in sorted(self._blocks, key=lambda block: block.dropped_at):
            if not block.address:
                self._context.run(self._context.acl.release, "aclrtFree", block.memory)
                self._blocks.discard(block)
                continue
            free = self._free.setdefault(block.size, [])
            if block.lease is not None and block.lease() is not None:
                self._in_use += block.counted
            else:
                block.lease = None
                self._cached += block.size
                free.append(block)

    def _oldest_first(self) -> list[Block]:
        self._take_back_all()
        blocks = [block for blocks in self._free.values() for block in blocks]
        return sorted(blocks, key=lambda block: block.dropped_at)

    def _hold_to_limit(self, extra: int) -> bool:
        """Make room for `extra` bytes under the limit, and return whether there is."""
        if self._in_use + self._cached + extra > self.limit:
            self.trim(max(self.limit - self._in_use - extra, 0))
        return self._in_use + self._cached + extra <= self.limit

    def _free_unused(self) -> None:
        """Before growing, give back what the current shapes do not use; a model needs it too."""
        for block in self._oldest_first():
            is_stale = self.allocations - block.dropped_at > _MAX_AGE
            if not is_stale and self._cached <= max(_MIN_CACHE, self._peak):
                return
            if _is_idle(block):
                self._release(block)

    def _release(self, block: Block) -> None:
        self._is_changing = True
        block.address = 0
        self._free[block.size].remove(block)
        self._cached -= block.size
        self._context.run(self._context.acl.release, "aclrtFree", block.memory)
        self._blocks.discard(block)
        self._is_changing = False

    def _reuse(self, size: int, stream: StreamBooks | None) -> Block | None:
        """Move a block that is ready to the end of its list, and return it."""
        blocks = self._free.get(size, [])
        for block in reversed(blocks):
            if all(other is stream or last <= other.finished for other, last in block.uses.items()):
                break
        else:
            if len(blocks) < (_SPARES if size <= _SMALL else 1) or not _is_idle(blocks[0]):
                return None
            block = blocks[0]
        block.uses = {other: last for other, last in block.uses.items() if last > other.finished}
        self._is_changing = True
        blocks.remove(block)
        blocks.append(block)
        self._is_changing = False
        return block

    def _obtain(self, size: int, stream: StreamBooks | None, is_counted: bool) -> Block:
        if size > _MAX_SIZE:
            raise make_error(OUT_OF_MEMORY, "aclrtMalloc", "no device has that much")
        if (
            size <= _SMALL
            and self._in_use + size <= self.limit
            and (block := self._reuse(size, stream))
        ):
            return block
        self._take_back_all()
        fits = not is_counted or self._in_use + size <= self.limit
        if fits and (block := self._reuse(size, stream)):
            return block
        self._free_unused()
        if not fits or (is_counted and not self._hold_to_limit(size)):
            raise make_error(OUT_OF_MEMORY, "aclrtMalloc", "drop arrays or raise the limit")
        acl = self._context.acl
        block = Block(acl.owned(), size)
        block.dropped_at = self.allocations
        # Huge pages only where the block fills them, so that it takes what the books say.
        huge_pages = size <= _HUGE_PAGE // 2 or (size + _PADDING) % _HUGE_PAGE == 0
        self._is_changing = True
        self._blocks.add(block)
        block.address = self._context.run(
            lambda: acl.malloc(block.memory, size, huge_pages=huge_pages)
        )
        self._free.setdefault(size, []).append(block)
        self._cached += size
        self._is_changing = False
        return block

    def _obtain_tightly(self, size: int, stream: StreamBooks | None, is_counted: bool) -> Block:
        """Try again without rounding up, and then without the cache."""
        exact = _round_up(size, _GRAIN)
        with contextlib.suppress(OutOfMemoryError):
            return self._obtain(exact, stream, is_counted)
        self.trim()
        try:
            return self._obtain(exact, stream, is_counted)
        except OutOfMemoryError as error:
            limit = "no limit" if self.limit == math.inf else f"limit {format_bytes(self.limit)}"
            usage = f"{format_bytes(self._in_use)} in use, {format_bytes(self._cached)} cached"
            detail = f"{format_bytes(size)} requested; {usage}, {limit}; {error.detail}"
            raise PoolExhaustedError(error.code, error.call, detail) from None
