"""Runs a captured graph, with the ordering and the late errors that its calls would have had."""

import copy
import functools
import threading
import weakref
from collections.abc import Callable
from itertools import chain, starmap
from typing import Any, NamedTuple

from aclnn_ops._binding.dtypes import INT32
from aclnn_ops._binding.layout import dense
from aclnn_ops._binding.owned import Handle, call_into
from aclnn_ops._binding.two_stage import Scalar, Tensor, keep_executor
from aclnn_ops._runtime import reports
from aclnn_ops._runtime.buffer import NO_PARTS, Buffer, Extent
from aclnn_ops._runtime.capture import Capture
from aclnn_ops._runtime.faults import (
    KERNEL,
    NONE,
    Batch,
    Faults,
    bits_of,
    combine,
    found_in,
    unraised,
    without,
)
from aclnn_ops._runtime.locks import exclusive
from aclnn_ops._runtime.stream_books import MustWaitError, StreamBooks
from aclnn_ops._runtime.submit import (
    MAX_CHECKS,
    find_earlier,
    find_workspace,
    make_room_for_reports,
)

Translate = Callable[[Faults], Faults]  # From the faults of a shadow to those of one replay.
_Sources = dict[int, Faults]  # By the number of an input.
_Outcome = tuple[Batch, Translate, Translate]

_CLEAN, _BAD = 0xFF, 0  # A report full of these bytes holds no fault, or one.


class _Change(NamedTuple):
    """What a replay does to the faults of a buffer that it does not simply overwrite."""

    buffer: Buffer
    is_overwritten: bool  # Wholly.
    views: tuple[Extent, ...]  # Those that it overwrites.
    faults: Faults
    parts: dict[Extent, Faults]
    once: Faults


_replayers: "weakref.WeakSet[Replayer]" = weakref.WeakSet()


def renew_locks() -> None:
    """For a forked child, which lacks the threads that held them."""
    for replayer in _replayers:
        replayer.lock = threading.RLock()


class Replayer:
    def __init__(self, capture: Capture) -> None:
        books = self._books = capture.books
        self._capture = capture
        self._graph = capture.graph.cell[0]
        self.lock = threading.RLock()  # On cpu, replays take turns.
        _replayers.add(self)
        self.uses: dict[StreamBooks, int] = {}  # The latest replay on each stream.
        self._own, self._inputs = capture.batch, capture.inputs
        self._reads: list[Buffer] = []
        self._writes = [*capture.scratch, *(p.buffer for p in self._own.pages + self._inputs.pages)]
        self._sources: list[tuple[int, Buffer, tuple[Extent, ...]]] = []
        self._results: list[tuple[Buffer, Faults, Faults]] = []  # With `faults` and `once`.
        self._changes: list[_Change] = []
        for real, shadow in capture.shadows_by_buffer.items():
            if shadow.unread is not None:
                self._sources.append((shadow.check, real, shadow.unread))
            (self._reads if shadow.writer is None else self._writes).append(real)
            if not shadow.initial and not shadow.parts:
                self._results.append((real, shadow.faults, shadow.once))
            elif shadow.writer is not None:
                views = tuple({e for e in shadow.overwritten if e[1] - e[0] < real.nbytes})
                once = without(shadow.once, shadow.initial)
                change = _Change(real, not shadow.initial, views, shadow.faults, shadow.parts, once)
                self._changes.append(change)
        self._written = [real for real, _, _ in self._results] + [c.buffer for c in self._changes]
        # What each stand-in's report is known to hold.
        self._stand_ins: dict[int, int | None] = dict.fromkeys(capture.stand_ins)
        if self._stand_ins and not books.is_host:
            self._merger = books.context.run(self._keep_merger)

    def _keep_merger(self) -> tuple[Handle, int]:
        """A scatter in place with an empty index does nothing but merge earlier reports."""
        target, index = Tensor(4096, dense((1,), INT32)), Tensor(0, dense((0,), INT32))
        arguments = target, 0, index, None, Scalar(bytes(4), INT32), 0, True, 0, target
        operator = self._books.provider.find("aclnnOpsScatter")
        return keep_executor(self._books.acl, operator, arguments)

    def _read_sources(self) -> tuple[_Sources, _Sources, Faults]:
        """Return each input's bad indices, what each raises once, and the kernels behind all."""
        sources: _Sources = {}
        once: _Sources = {}
        kernels: Faults = {}
        for check, buffer, overwritten in self._sources:
            if buffer.faults or buffer.parts:
                for batch, mask in buffer.inherited(*overwritten).items():
                    mask &= batch.suspects
                    if mask & KERNEL:
                        kernels[batch] = KERNEL
                    if mask & ~KERNEL:
                        sources.setdefault(check, {})[batch] = mask & ~KERNEL
            if buffer.once and (faults := combine(unraised(buffer.once))):
                once[check] = faults
        return sources, once, kernels

    def _translator(self, batch: Batch, first: int, sources: _Sources) -> Translate:
        """It lives as long as the batch, so it must not keep the graph's arrays alive."""
        return functools.partial(_translate, self._own, self._inputs, batch, first, sources)

    def _add_checks(self, batch: Batch, statuses: list[int], translate: Translate) -> None:
        batch.checks += [
            (statuses if captured == [0] else captured, explain, of_index, stopping, translate)
            for captured, explain, of_index, stopping, _ in self._own.checks
        ]

    def _book(self, translate: Translate, translate_once: Translate, kernels: Faults) -> None:
        """Give the buffers their faults, under the device's lock."""
        for buffer, faults, once in self._results:
            faults, once = _with(translate(faults), kernels), translate_once(once)
            buffer.faults, buffer.parts, buffer.once = faults, NO_PARTS, once
        for buffer, is_overwritten, views, faults, parts, once in self._changes:
            if is_overwritten:
                buffer.overwrite(buffer.extent, translate(faults))
            for extent in views:
                buffer.overwrite(extent, NONE)
            for extent, of_part in parts.items():
                buffer.overwrite(extent, translate(of_part), is_certain=False)
            if faults:
                buffer.faults = combine(buffer.faults, kernels)
            # A buffer without any is one that an operator's prototype says is only read.
            buffer.once = combine(buffer.once, translate_once(once), NONE if faults else kernels)

    def _fill_stand_in(self, check: int, byte: int, stream: Handle) -> None:
        if self._stand_ins[check] != byte:
            self._stand_ins[check] = None
            address, books = reports.address_of(self._inputs, check), self._books
            books.context.run(books.acl.fill_async, address, byte, reports.REPORT_BYTES, stream)
            self._stand_ins[check] = byte

    def _merge_into_stand_in(self, check: int, earlier: list[int], stream: StreamBooks) -> None:
        books, (executor, size) = self._books, self._merger
        self._stand_ins[check] = None
        address = reports.address_of(self._inputs, check)
        workspace = find_workspace(books, stream, books.pool.size_class(size), size)
        words, rest = (address, 0, 0, address), (books.context.handle, stream.handle)
        run = books.provider.library.aclnnOpsRun
        if status := run(executor, words, 4, workspace, address, earlier, len(earlier), *rest):
            raise books.provider.find("aclnnOpsScatter").error(books.acl, status, "aclnnOpsRun")

    def enqueue(self, stream: StreamBooks, owners: dict[int, object]) -> None:
        """Replay on a device with streams, under its lock."""
        books, batch, count = self._books, stream.batch, len(self._own.checks)
        stream.check_open()
        first = len(batch.checks)
        if first and first + count > MAX_CHECKS:
            raise MustWaitError(stream)
        make_room_for_reports(books, stream, batch, first + count)
        sources, once, kernels = self._read_sources()
        kernels[batch] = KERNEL
        translate = self._translator(batch, first, sources)
        statuses: list[int] = []
        ticket = stream.submitted + 1

        def book() -> None:
            # Booking ahead would take a second pass over the buffers. So this comes after the
            # launch, and is repeated if Ctrl-C cuts it short.
            if statuses[:1] == [0]:
                self._book(translate, self._translator(batch, first, once), kernels)

        try:
            if stream.lender is not None:
                stream.follow_lender()
            for buffer in self._reads:
                buffer.order_read(stream, ticket)
            for buffer in self._writes:
                buffer.order_write(stream, ticket)
            self.uses[stream] = ticket
            for number, owner in owners.items():
                books.owners[stream, number] = ticket, owner
            for check in self._stand_ins:
                faults = sources.get(check, NONE)
                if found_in(faults):
                    self._fill_stand_in(check, _BAD, stream.handle)
                elif faults and (earlier := find_earlier(books, stream, faults)):
                    self._merge_into_stand_in(check, earlier, stream)
                else:
                    self._fill_stand_in(check, _CLEAN, stream.handle)
            copies = self._plan_copies(batch, first, stream)
            self._add_checks(batch, statuses, translate)
            books.context.run(self._execute, stream.handle, copies, statuses)
            book()
        except BaseException:
            book()
            raise
        finally:
            stream.submitted = ticket
        if any(statuses):
            call = "aclmdlRIExecuteAsync" if statuses[0] else "aclrtMemcpyAsync"
            error = books.acl.error(next(filter(None, statuses)), call)
            if not statuses[0]:  # It runs, but its reports are lost.
                stream.fail(copy.copy(error)).was_raised = True
            raise error
        if stream.lender is not None:
            stream.lead_lender()

    def _plan_copies(self, batch: Batch, first: int, stream: StreamBooks) -> list[Any]:
        """Return the copies that save this replay's reports from being overwritten by the next."""
        acl, copies = self._books.acl, []
        for start, length in reports.runs(0, len(self._own.checks)):
            for check, count in reports.runs(first + start, first + start + length):
                size = count * reports.REPORT_BYTES
                target = acl.pointer(reports.address_of(batch, check))
                source = acl.pointer(reports.address_of(self._own, check - first))
                kind = acl.runtime.ACL_MEMCPY_DEVICE_TO_DEVICE
                copies.append((target, size, source, size, kind, stream.handle))
        return copies

    def _execute(self, stream: Handle, copies: list[Any], statuses: list[int]) -> None:
        runtime = self._books.acl.runtime
        execute = map(runtime.aclmdlRIExecuteAsync, [self._graph], [stream])
        statuses.extend(chain(execute, starmap(runtime.aclrtMemcpyAsync, copies)))  # In one step.

    def run_now(self, stream: StreamBooks) -> None:
        """Replay on cpu, which computes at once, and so must not hold the device's lock."""
        stream.check_open()
        outcomes: list[_Outcome] = []
        try:
            exclusive(self.lock, self._execute_now, (stream.handle, outcomes))
            self._book_now(stream, outcomes)
        except BaseException:
            self._book_now(stream, outcomes)
            raise

    def _book_now(self, stream: StreamBooks, outcomes: list[_Outcome]) -> None:
        for batch, translate, translate_once in outcomes[:1]:
            self._books.change(self._book, translate, translate_once, NONE)
            self._books.change(stream.remember, *batch.found.values())

    def _execute_now(self, stream: Handle, outcomes: list[_Outcome]) -> None:
        """Leave an outcome, unless there is no fault, old or new, and so nothing to book."""
        sources, once, _ = self._read_sources()
        for check in self._stand_ins:
            self._fill_stand_in(check, _BAD if check in sources else _CLEAN, stream)
        acl = self._books.acl
        statuses: list[int] = []

        def read_reports() -> None:
            if statuses == [0] and (
                sources
                or once
                or any(max(words) >= 0 for words in self._first_positions)
                or [b for b in self._written if b.faults or b.once or b.parts]
            ):
                batch = Batch(None)
                batch.pages = self._own.pages
                translate = self._translator(batch, 0, sources)
                self._add_checks(batch, statuses, translate)
                reports.read(batch, len(batch.checks), self._books.context)
                batch.close(sum(1 << number for number in batch.found))
                outcomes.append((batch, translate, self._translator(batch, 0, once)))

        try:
            if status := call_into(statuses, acl.runtime.aclmdlRIExecuteAsync, self._graph, stream):
                raise acl.error(status, "aclmdlRIExecuteAsync")
            read_reports()
        except BaseException:
            read_reports()
            raise

    @functools.cached_property
    def _first_positions(self) -> list[memoryview]:
        """On cpu, a fault is always in its report's first slot."""
        acl, views = self._books.acl, []
        for check, count in reports.runs(0, len(self._own.checks)):
            start = acl.pointer(reports.address_of(self._own, check))
            words = memoryview(acl.ffi.buffer(start, count * reports.REPORT_BYTES)).cast("q")
            views.append(words[:: reports.REPORT_BYTES // 8])
        return views


def _translate(
    own: Batch, inputs: Batch, batch: Batch, first: int, sources: _Sources, faults: Faults
) -> Faults:
    """Move the graph's own bits to where a replay has them, and fill in those of its inputs."""
    mask = (faults.get(own, 0) & ~KERNEL) << first
    if not sources or inputs not in faults:
        return {batch: mask} if mask & batch.suspects else {}
    return combine(*[sources.get(n - 1, NONE) for n in bits_of(faults[inputs])], {batch: mask})


def _with(faults: Faults, kernels: Faults) -> Faults:
    for batch in kernels:
        faults[batch] = faults.get(batch, 0) | KERNEL
    return faults
