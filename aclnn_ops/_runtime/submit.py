"""The one step that enqueues a call: it allocates, orders, passes on faults and launches."""

from typing import Any, NamedTuple, Protocol

from aclnn_ops._binding.layout import Layout
from aclnn_ops._runtime import reports
from aclnn_ops._runtime.array import take_from_pool
from aclnn_ops._runtime.buffer import Buffer
from aclnn_ops._runtime.cleanups import Lease
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.faults import (
    KERNEL,
    NONE,
    Batch,
    Explain,
    Fault,
    Faults,
    combine,
    found_in,
    known,
    only,
    unraised,
)
from aclnn_ops._runtime.reports import (
    REPORT_BYTES,
    REPORTS_PER_PAGE,
    WORKSPACE_BYTES,
    WORKSPACE_OFFSET,
)
from aclnn_ops._runtime.stream_books import MustWaitError, StreamBooks

# Beyond these the host waits: for unread reports on a stream, and for those that one scatter in
# place would have to look at.
MAX_CHECKS = 16 * REPORTS_PER_PAGE
_MAX_EARLIER = 64


class Launch(Protocol):
    """One C call that enqueues. `words` holds each slot's address, or a number's bits."""

    def start(
        self,
        stream: StreamBooks,
        words: list[int],
        workspace: int,
        report: int,
        earlier: list[int] | None,
        statuses: Any,
    ) -> None:
        """Enqueue, or raise. A launch that writes the report appends its status to `statuses`."""

    def run_now(self, words: list[int]) -> None:
        """The same on cpu, where it has finished on return."""


class Work:
    """What a program does on the device. Arrays go by their slot in the call's list of values."""

    __slots__ = (
        "explain",
        "indices",
        "launches",
        "new_arrays",
        "overwrites",
        "reads",
        "target",
        "touches",
        "workspace_class",
        "workspace_size",
        "writes",
    )

    def __init__(self) -> None:
        self.new_arrays: list[tuple[int, Layout, int]] = []  # With their size classes.
        self.reads: list[int] = []
        self.indices: list[int] = []  # Those of the reads that are an index.
        self.overwrites: list[int] = []
        self.target: int | None = None  # Of a scatter in place.
        self.touches: list[int] = []  # Said to be only read, by a prototype that may be wrong.
        self.writes: list[int] = []  # The last three together.
        self.explain: Explain | None = None  # Set if a launch writes a report.
        self.launches: list[Launch] = []
        self.workspace_size = self.workspace_class = 0  # Enough for every kept executor.


class Page(NamedTuple):
    address: int
    buffer: Buffer
    lease: Lease


def make_room_for_reports(books: DeviceBooks, stream: StreamBooks, batch: Batch, end: int) -> None:
    while len(batch.pages) * REPORTS_PER_PAGE < end:
        user = stream if stream.capture is None else None
        block, lease = books.pool.lend(reports.PAGE_BYTES, reports.PAGE_BYTES, user, False)
        batch.pages.append(Page(block.address, block, lease))


def find_workspace(books: DeviceBooks, stream: StreamBooks, size_class: int, size: int) -> int:
    """Return memory for the stream's next ticket. Nothing may be allocated before its launch."""
    if stream.capture is not None:
        return int(stream.capture.workspace(size_class, size))
    block = books.pool.find(size_class, size, stream)
    block.uses[stream] = stream.submitted + 1
    return block.address


def find_earlier(books: DeviceBooks, stream: StreamBooks, stopping: Faults) -> list[int]:
    """Return the unread reports that can stop a scatter with the stream's next ticket."""
    checks = reports.pending(stopping)
    if stream.capture is not None:
        stream.capture.provide(checks)
    elif len(checks) > _MAX_EARLIER:
        raise MustWaitError(checks[-1][0].stream)
    for batch, check in checks:
        batch.pages[check // REPORTS_PER_PAGE].buffer.uses[stream] = stream.submitted + 1
    return [reports.address_of(batch, check) for batch, check in checks]


def allocate_results(
    books: DeviceBooks, stream: StreamBooks | None, work: Work, values: list[Any], words: list[int]
) -> None:
    for slot, layout, size_class in work.new_arrays:
        if values[slot] is None:  # Or else the call has been resumed.
            values[slot] = array = take_from_pool(books, layout, size_class, stream, True)
            words[slot] = array._address


def inherited_by(slots: list[int], values: list[Any]) -> Faults:
    faults = NONE
    for slot in slots:
        buffer = values[slot]._buffer
        if buffer.faults or buffer.once or buffer.parts:
            faults = buffer.with_inherited(faults)
    return faults


def once_from(slots: list[int], values: list[Any]) -> Faults:
    """Return what a result must raise once: its inputs' unapplied scatters that nobody has seen."""
    once = NONE
    for slot in slots:
        if faults := values[slot]._buffer.once:
            once = combine(once, unraised(faults))
    return once


def submit(
    books: DeviceBooks,
    stream: StreamBooks,
    work: Work,
    values: list[Any],
    words: list[int],
    started: list[Launch],
) -> None:
    """Enqueue under the device's lock. After a wait for memory it resumes, beyond `started`."""
    if stream.is_closed:
        stream.check_open()
    if stream.capture is not None:
        allocate_results(books, None, work, values, words)
        values = stream.capture.shadows(work, values)
    else:
        if books.cleanups.due:
            books.run_cleanups(2)
        if work.new_arrays:
            allocate_results(books, stream, work, values, words)

    batch, target, explain = stream.batch, work.target, work.explain
    ticket = stream.submitted + 1
    try:
        if stream.lender is not None:
            stream.follow_lender()
        # The usual operand needs one store here, so that is written out.
        inherited = once = NONE
        for slot in work.reads:
            array = values[slot]
            buffer = array._buffer
            uses = buffer.uses
            if stream in uses and (buffer.writer is stream or buffer.writer is None):
                uses[stream] = ticket
            else:
                buffer.order_read(stream, ticket)
            if buffer.faults or buffer.once or buffer.parts:
                inherited = buffer.with_inherited(inherited)
                if buffer.once and target is None:
                    once = combine(once, unraised(buffer.once))
            if array._owner is not None:
                books.owners[stream, id(array._owner)] = ticket, array._owner
        for slot in work.writes:
            array = values[slot]
            array._buffer.order_write(stream, ticket)
            if array._owner is not None:
                books.owners[stream, id(array._owner)] = ticket, array._owner

        # Then whatever else can refuse the call or make it wait, before any fault is passed on.
        stopping = only(inherited, ~KERNEL) if inherited and target is not None else NONE
        if stopping and found_in(stopping):
            book_fault(books, stream, work, values, words, None)
            return
        workspace = report = bit = 0
        earlier = None
        statuses: Any = None
        if explain is not None:
            check = len(batch.checks)
            place = check % REPORTS_PER_PAGE
            if not place:
                if check >= MAX_CHECKS and stream.capture is None:
                    raise MustWaitError(stream)
                make_room_for_reports(books, stream, batch, check + 1)
            page = batch.pages[check // REPORTS_PER_PAGE][0]
            report, bit, workspace = (
                page + place * REPORT_BYTES,
                2 << check,
                page + WORKSPACE_OFFSET,
            )
            if stopping:
                earlier = find_earlier(books, stream, stopping)
        if work.workspace_size > (WORKSPACE_BYTES if workspace else 0):
            workspace = find_workspace(books, stream, work.workspace_class, work.workspace_size)

        if explain is not None:
            of_index = inherited_by(work.indices, values) if inherited else NONE
            batch.checks.append((statuses := [], explain, of_index, stopping, None))
        if inherited:
            faults = {**inherited, batch: inherited.get(batch, 0) | KERNEL | bit}
        else:
            faults = {batch: KERNEL | bit}
        for slot, _, _ in work.new_arrays:
            buffer = values[slot]._buffer
            buffer.uses[stream] = buffer.written = ticket
            buffer.writer = stream
            buffer.faults, buffer.once = faults, once
        if target is not None:
            values[target]._buffer.scatter_into(batch, bit, inherited)
        elif work.writes:
            for slot in work.touches:
                buffer = values[slot]._buffer
                buffer.once = combine(buffer.once, {batch: KERNEL})
            for slot in work.overwrites:
                values[slot]._buffer.overwrite(values[slot]._extent, faults, once, is_certain=False)

        for launch in work.launches[len(started) :] if started else work.launches:
            launch.start(stream, words, workspace, report, earlier, statuses)
            started.append(launch)
    finally:
        stream.submitted = ticket
    for slot in work.overwrites:
        values[slot]._buffer.overwrite(values[slot]._extent, faults, once)
    if stream.lender is not None:
        stream.lead_lender()


def book_fault(
    books: DeviceBooks,
    stream: StreamBooks,
    work: Work,
    values: list[Any],
    words: list[int],
    error: Exception | None,
) -> None:
    """Give a call that is not run the faults that it would have got, under the device's lock.

    `error` is a bad index that the host found. Without one, the call is a scatter in place that
    is fed by a known fault.
    """
    allocate_results(books, None if books.is_host else stream, work, values, words)
    # The host may have stopped before it uploaded some operands.
    inherited = inherited_by([slot for slot in work.reads if values[slot] is not None], values)
    causes = inherited if error is None else inherited_by(work.indices, values)
    found = found_in(only(causes, ~KERNEL)) or found_in(causes)
    fault = Fault.caused_by(found) if found or error is None else Fault(error)
    stream.remember(fault)
    if work.target is not None:
        buffer = values[work.target]._buffer
        buffer.faults = combine(buffer.faults, only(inherited, KERNEL))
        buffer.once = combine(buffer.once, known(fault))
    pass_on(work, values, combine(inherited, known(fault)), NONE)


def pass_on(
    work: Work, values: list[Any], faults: Faults, once: Faults, is_certain: bool = True
) -> None:
    """Give the results of a call that has no ticket their faults, under the device's lock."""
    for slot, _, _ in work.new_arrays:
        buffer = values[slot]._buffer
        buffer.faults, buffer.once = faults, once
    for slot in work.overwrites:
        values[slot]._buffer.overwrite(values[slot]._extent, faults, once, is_certain=is_certain)
