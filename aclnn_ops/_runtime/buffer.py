"""A piece of device memory: the queued work that uses it, and the faults behind its contents."""

from aclnn_ops._runtime.faults import KERNEL, NONE, Batch, Faults, combine, only, without
from aclnn_ops._runtime.stream_books import StreamBooks

Extent = tuple[int, int]  # The address of a view's first byte, and the one after its last.

_MAX_PARTS = 256
NO_PARTS: dict[Extent, Faults] = {}


class Buffer:
    """Shared by an array and its views."""

    __slots__ = ("address", "faults", "nbytes", "once", "parts", "uses", "writer", "written")

    def __init__(self, address: int, nbytes: int) -> None:
        self.address = address
        self.nbytes = nbytes
        self.uses: dict[StreamBooks, int] = {}  # Each stream's latest ticket.
        self.writer: StreamBooks | None = None
        self.written = 0  # The writer's ticket.
        self.faults = NONE  # Every read raises these, until the whole buffer is overwritten.
        self.parts = NO_PARTS  # The same for views, until that view is overwritten.
        # Scatters in place that were not applied, here or to an array that this was computed from.
        # The contents are sound, so one read raises these, and they stop no other scatter.
        self.once = NONE

    @property
    def extent(self) -> Extent:
        return self.address, self.address + self.nbytes

    def order_read(self, stream: StreamBooks, ticket: int) -> None:
        """Book a read, which follows the last write."""
        if self.writer is not stream and self.writer is not None:
            stream.follow(self.writer, self.written)
        uses = self.uses
        if stream not in uses:
            for other in [other for other, last in uses.items() if last <= other.finished]:
                del uses[other]
        uses[stream] = ticket

    def order_write(self, stream: StreamBooks, ticket: int) -> None:
        """Book a write, which follows every use, and so stands for them from now on."""
        uses = self.uses
        if len(uses) == 1 and stream in uses:
            uses[stream] = ticket
        else:
            for other, last in uses.items():
                stream.follow(other, last)
            self.uses = {stream: ticket}
        self.writer, self.written = stream, ticket

    def inherited(self, *overwritten: Extent) -> Faults:
        """Return the faults that spoil whatever is computed from the contents."""
        if not self.parts:
            return self.faults
        parts = [faults for part, faults in self.parts.items() if not _within(part, overwritten)]
        return combine(self.faults, *parts)

    def with_inherited(self, faults: Faults) -> Faults:
        """Return the union of those and some others. The usual case is one batch, of one stream."""
        if len(self.faults) == 1 and not (faults or self.parts):
            for batch, mask in self.faults.items():
                return self.faults if mask & batch.suspects else NONE
        return combine(faults, self.inherited())

    def scatter_into(self, batch: Batch, bit: int, inherited: Faults) -> None:
        """Book a scatter in place. A bad index spares it, but a failed kernel does not."""
        if inherited or batch not in self.faults:
            self.faults = combine(self.faults, only(inherited, KERNEL), {batch: KERNEL})
        once = self.once
        if len(once) == 1 and batch in once:
            self.once = {batch: once[batch] | bit}
        else:
            self.once = combine(once, {batch: bit})

    def all_faults(self) -> Faults:
        """Return the faults that a read must look at."""
        return combine(self.faults, *self.parts.values(), self.once)

    def overwrite(
        self, extent: Extent, faults: Faults, once: Faults = NONE, *, is_certain: bool = True
    ) -> None:
        """Book new contents. Until it is certain that they replace the old, both may be there."""
        size = extent[1] - extent[0]
        if is_certain and size >= self.nbytes:
            self.faults, self.parts, self.once = faults, NO_PARTS, once
            return
        if size >= self.nbytes:
            self.faults = combine(self.faults, faults)
        elif size:
            self._overwrite_part(extent, faults, is_certain)
        else:  # An empty view can spoil nothing.
            once = combine(once, only(faults, ~KERNEL))
        if once:
            self.once = combine(self.once, once)

    def _overwrite_part(self, extent: Extent, faults: Faults, is_certain: bool) -> None:
        # Every call adds a kernel that is not known to be good. Those go to the whole, to keep
        # the parts few. All else stays with the bytes that it concerns.
        queued = {
            batch: KERNEL
            for batch, mask in combine(self.faults, faults).items()
            if mask & KERNEL and batch.stream is not None
        }
        pieces = [(self.extent, without(self.faults, queued)), *self.parts.items()]
        if is_certain:
            pieces = [(rest, old) for part, old in pieces if old for rest in _outside(part, extent)]
        parts: dict[Extent, Faults] = {}
        for part, added in (*pieces, (extent, without(faults, queued))):
            if suspects := combine(parts.get(part, NONE), added):
                parts[part] = suspects
        if len(parts) > _MAX_PARTS:
            parts = {self.extent: combine(*parts.values())}
        self.parts, self.faults = parts, queued


def _outside(part: Extent, extent: Extent) -> list[Extent]:
    """Return what is left of a part without the bytes of an extent."""
    sides = (part[0], min(part[1], extent[0])), (max(part[0], extent[1]), part[1])
    return [(begin, end) for begin, end in sides if begin < end]


def _within(part: Extent, extents: tuple[Extent, ...]) -> bool:
    return any(begin <= part[0] and part[1] <= end for begin, end in extents)
