"""The one step that enqueues a call: it allocates, orders, passes on faults and launches."""

from collections.abc import Sequence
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
)
from aclnn_ops._runtime.stream_books import MustWaitError, StreamBooks

# Beyond these the host waits: for unread reports on a stream, and for those that one scatter in
# place would have to look at.
MAX_CHECKS = 4096
_MAX_EARLIER = 64


class Launch(Protocol):
    """One C call that enqueues. `words` holds each slot's address, or a number's bits."""

    def start(
        self,
        stream: StreamBooks,
        words: list[int],
        workspace: int,
        report: int,
        earlier: Sequence[int],
        statuses: list[int],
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
        "workspace",
    )

    def __init__(self) -> None:
        self.new_arrays: list[tuple[int, Layout, int]] = []  # With their size classes.
        self.reads: list[int] = []
        self.indices: list[int] = []  # Those of the reads that are an index.
        self.overwrites: list[int] = []
        self.target: int | None = None  # Of a scatter in place.
        self.touches: list[int] = []  # Said to be only read, by a prototype that may be wrong.
        self.explain: Explain | None = None  # Set if a launch writes a report.
        self.launches: list[Launch] = []
        self.workspace = 0, 0  # The size class and the size that suit every kept executor.


class Page(NamedTuple):
    address: int
    buffer: Buffer
    lease: Lease


def make_room_for_reports(books: DeviceBooks, stream: StreamBooks, batch: Batch, end: int) -> None:
    while len(batch.pages) * reports.REPORTS_PER_PAGE < end:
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
        batch.pages[check // reports.REPORTS_PER_PAGE].buffer.uses[stream] = stream.submitted + 1
    return [reports.address_of(batch, check) for batch, check in checks]


def allocate_results(
    books: DeviceBooks, stream: StreamBooks | None, work: Work, values: list[Any], words: list[int]
) -> None:
    for slot, layout, size_class in work.new_arrays:
        if values[slot] is None:
            values[slot] = array = take_from_pool(books, layout, size_class, stream)
            words[slot] = array._address


def inherited_by(slots: list[int], values: list[Any]) -> Faults:
    faults = NONE
    for slot in slots:
        buffer = values[slot]._buffer
        if buffer.faults or buffer.once or buffer.parts:
            faults = combine(faults, buffer.inherited())
    return faults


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
    if stream.capture is None:
        if books.cleanups.due:
            books.run_cleanups(2)
        allocate_results(books, stream, work, values, words)
    else:
        allocate_results(books, None, work, values, words)
        values = stream.capture.shadows(work, values)

    # First whatever can refuse the call, or make it wait.
    batch, target, explain = stream.batch, work.target, work.explain
    inherited = inherited_by(work.reads, values)
    report, bit, stopping = 0, 0, NONE
    earlier: Sequence[int] = ()
    if target is not None and inherited:
        stopping = only(inherited, ~KERNEL)
        if found_in(stopping):
            book_fault(books, stream, work, values, words, None)
            return
    if explain is not None:
        check = len(batch.checks)
        if check >= MAX_CHECKS and stream.capture is None:
            raise MustWaitError(stream)
        page, place = divmod(check, reports.REPORTS_PER_PAGE)
        if not place:
            make_room_for_reports(books, stream, batch, check + 1)
        report, bit = batch.pages[page].address + place * reports.REPORT_BYTES, 2 << check
        batch.pages[page].buffer.uses[stream] = stream.submitted + 1
        if stopping:
            earlier = find_earlier(books, stream, stopping)
    workspace = find_workspace(books, stream, *work.workspace) if work.workspace[1] else 0

    ticket = stream.submitted + 1
    statuses: list[int] = []
    try:
        if stream.lender is not None:
            stream.follow_lender()
        for slot in work.reads:
            array = values[slot]
            array._buffer.order_read(stream, ticket)
            if array._owner is not None:
                books.owners[stream, id(array._owner)] = ticket, array._owner
        if target is not None or work.overwrites or work.touches:
            _order_writes(books, stream, ticket, work, values)

        if explain is not None:
            of_index = inherited_by(work.indices, values) if inherited else NONE
            batch.checks.append((statuses, explain, of_index, stopping, None))
        faults = {**inherited, batch: inherited.get(batch, 0) | KERNEL | bit}
        for slot, _, _ in work.new_arrays:
            buffer = values[slot]._buffer
            buffer.uses[stream] = buffer.written = ticket
            buffer.writer = stream
            buffer.faults = faults
        if target is not None:
            buffer = values[target]._buffer
            if inherited or batch not in buffer.faults:
                buffer.faults = combine(buffer.faults, only(faults, KERNEL))
            buffer.once = combine(buffer.once, {batch: bit})
        for slot in work.touches:
            buffer = values[slot]._buffer
            buffer.once = combine(buffer.once, {batch: KERNEL})
        for slot in work.overwrites:
            values[slot]._buffer.overwrite(values[slot]._extent, faults, is_certain=False)

        for launch in work.launches[len(started) :] if started else work.launches:
            launch.start(stream, words, workspace, report, earlier, statuses)
            started.append(launch)
    finally:
        stream.submitted = ticket
    for slot in work.overwrites:
        values[slot]._buffer.overwrite(values[slot]._extent, faults)
    if stream.lender is not None:
        stream.lead_lender()


def _order_writes(
    books: DeviceBooks, stream: StreamBooks, ticket: int, work: Work, values: list[Any]
) -> None:
    for slot in (work.target, *work.overwrites, *work.touches):
        if slot is not None:
            array = values[slot]
            array._buffer.order_write(stream, ticket)
            if array._owner is not None:
                books.owners[stream, id(array._owner)] = ticket, array._owner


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
    inherited = inherited_by(work.reads, values)
    causes = inherited if error is None else inherited_by(work.indices, values)
    found = found_in(only(causes, ~KERNEL)) or found_in(causes)
    fault = Fault(found[0].error, found[0]) if found or error is None else Fault(error)
    stream.remember(fault)
    if work.target is not None:
        buffer = values[work.target]._buffer
        buffer.faults = combine(buffer.faults, only(inherited, KERNEL))
        buffer.once = combine(buffer.once, known(fault))
    pass_on(work, values, combine(inherited, known(fault)))


def pass_on(work: Work, values: list[Any], faults: Faults, *, is_certain: bool = True) -> None:
    """Give the results of a call that has no ticket their faults."""
    for slot, _, _ in work.new_arrays:
        values[slot]._buffer.faults = faults
    for slot in work.overwrites:
        values[slot]._buffer.overwrite(values[slot]._extent, faults, is_certain=is_certain)
