"""A `Graph` block while it is open: what its calls read, write and check.

The calls go through `submit` as always, but on a stream that CANN captures, and each array is
replaced by a shadow with a buffer of its own. What the shadows hold at the end is what a replay
does to the real buffers. The faults that an input will have are not known yet, so in the shadows
each input is one bit of a batch that stands for "the state before the replay".
"""

import copy
import signal
import threading
import traceback
from typing import Any
from weakref import finalize

from aclnn_ops._errors import AclError
from aclnn_ops._runtime.array import DeviceArray, wrap
from aclnn_ops._runtime.buffer import Buffer, Extent
from aclnn_ops._runtime.cleanups import Lease
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.faults import NONE, Batch, Fault, Faults, combine, known
from aclnn_ops._runtime.scopes import Scope
from aclnn_ops._runtime.submit import Work, make_room_for_reports

_NOT_REPLAYED = "this array is the result of a Graph that has not been replayed"


class Shadow(Buffer):
    """What a capture knows of one buffer."""

    __slots__ = ("check", "initial", "overwritten", "unread")

    def __init__(self, real: Buffer, inputs: Batch, check: int) -> None:
        super().__init__(real.address, real.nbytes)
        self.check = check  # Its number among the inputs.
        # The bit that stands for the real buffer's faults, until all of it is overwritten.
        self.initial = self.once = {inputs: 2 << check}
        self.overwritten: list[Extent] = []  # The views that calls have overwritten.
        # Those of them that came before the first read of its old contents. None without a read.
        self.unread: tuple[Extent, ...] | None = None

    def with_inherited(self, faults: Faults) -> Faults:
        return combine(faults, self.initial, self.inherited())

    def overwrite(
        self, extent: Extent, faults: Faults, once: Faults = NONE, *, is_certain: bool = True
    ) -> None:
        super().overwrite(extent, faults, once, is_certain=is_certain)
        if is_certain and extent[1] - extent[0] >= self.nbytes:
            self.initial = NONE


class Capture:
    def __init__(self, books: DeviceBooks, scope: Scope) -> None:
        self.books = books
        self._scope: Scope | None = scope  # Only until the end, since it holds the Graph.
        self.thread = threading.get_ident()
        self.stream, self._stream_lease = books.create_stream()
        self.batch = self.stream.batch
        self.inputs = Batch(self.stream)
        self.stand_ins: set[int] = set()  # The inputs for which some scatter looks at a report.
        self.shadows_by_buffer: dict[Buffer, Shadow] = {}
        self.scratch: list[Buffer] = []
        self.kept: list[Lease] = []
        self.owners: dict[int, object] = {}  # Of borrowed memory, by id. The Graph takes them over.
        self._handlers = _signal_handlers()
        self._depth = self._count_interruptions()
        self.graph = books.acl.owned()
        self._workspace = 0, 0
        self._unfinished: list[Any] = []  # Holds the stream while the runtime captures it.

    def begin(self) -> None:
        """Start capturing. It needs the device's lock, like all methods that follow."""
        self.books.streams.discard(self.stream)  # Nobody may synchronise it.
        self.stream.capture = self.books.captures[self.thread] = self
        self._unfinished.append(self.stream.handle)
        # In the relaxed mode, a model on another thread may go on copying and allocating.
        mode = self.books.acl.runtime.ACL_MODEL_RI_CAPTURE_MODE_RELAXED
        self.books.context.call("aclmdlRICaptureBegin", self.stream.handle, mode)

    def end(self) -> AclError | None:
        """Stop capturing, and return the runtime's complaint, if any. It may be repeated."""
        error = None
        if self._unfinished:
            try:
                self.books.context.call("aclmdlRICaptureEnd", self.stream.handle, self.graph.cell)
            except AclError as failure:
                error = copy.copy(failure)
                if error.call != "aclmdlRICaptureEnd":  # It was not reached.
                    raise
            self._unfinished.clear()
        if self.stream.capture is not None:
            self.stream.batch = Batch(self.stream)
            self.stream.finished = self.stream.submitted  # Nothing was really queued.
            self.stream.capture = None
        if self.books.captures.get(self.thread) is self:
            del self.books.captures[self.thread]
        self._stream_lease = self._scope = None
        return error

    def end_if_abandoned(self) -> bool:
        """End a capture whose block Ctrl-C has left. This method takes the lock itself."""
        scope = self._scope
        if is_abandoned := scope is None or scope.is_abandoned or not scope.is_open:
            self.books.change(self.end)
        return is_abandoned

    def _count_interruptions(self) -> int:
        return sum(
            frame.f_code.co_name == "__del__" or frame.f_code in self._handlers
            for frame, _ in traceback.walk_stack(None)
        )

    def refuse_interruption(self, name: str) -> None:
        """Keep out a call that is not the block's own, and would run again at every replay."""
        if self._count_interruptions() > self._depth:
            raise RuntimeError(
                f"{name} was called from a finalizer or a signal handler during a Graph block; "
                "nothing was done, so make the call again later"
            )

    def workspace(self, size_class: int, size: int) -> int:
        if self._workspace[1] < size:  # The calls run one after another, so they can share it.
            block, lease = self.books.pool.lend(size_class, size, None)
            self.kept.append(lease)
            self.scratch.append(block)
            self._workspace = block.address, size
        return self._workspace[0]

    def provide(self, checks: list[tuple[Batch, int]]) -> None:
        """Give a report to each input among these checks. A replay fills it beforehand."""
        for batch, check in checks:
            if batch is self.inputs:
                make_room_for_reports(self.books, self.stream, batch, check + 1)
                self.stand_ins.add(check)

    def shadows(self, work: Work, values: list[Any]) -> list[Any]:
        """Note a call, and return its values with a shadow for each array."""
        shadows = [self._shadow(v) if type(v) is DeviceArray else v for v in values]
        for slot, _, _ in work.new_arrays:
            self.shadows_by_buffer[values[slot]._buffer].initial = NONE
            values[slot]._buffer.faults = known(Fault(RuntimeError(_NOT_REPLAYED)))
        for slot in work.reads:
            shadow = self.shadows_by_buffer[values[slot]._buffer]
            if shadow.unread is None and shadow.initial:
                shadow.unread = tuple(shadow.overwritten)
        for slot in work.overwrites:
            self.shadows_by_buffer[values[slot]._buffer].overwritten.append(values[slot]._extent)
        return shadows

    def _shadow(self, array: DeviceArray) -> DeviceArray:
        shadow = self.shadows_by_buffer.get(array._buffer)
        if shadow is None:
            shadow = Shadow(array._buffer, self.inputs, len(self.inputs.checks))
            self.inputs.checks.append(([0], _never_explained, NONE, NONE, None))
            self.shadows_by_buffer[array._buffer] = shadow
        self.kept.append(array._lease)
        if array._owner is not None:
            self.owners[id(array._owner)] = array._owner
        return wrap(self.books, shadow, array._address, array._layout)


def _signal_handlers() -> set[Any]:
    """Return the code of the program's signal handlers, and of `weakref`'s finalizers."""
    handlers = [*map(signal.getsignal, signal.valid_signals()), finalize.__call__]
    return {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}


def _never_explained(position: int, value: int) -> Exception:
    raise AssertionError("the report of a graph's input is read only on the device")
