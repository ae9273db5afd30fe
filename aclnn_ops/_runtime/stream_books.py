"""What we know of one stream: which of our calls have finished, and whether any went wrong.

The calls on a stream are numbered, and such a number is a ticket. An event is recorded only when
somebody asks about a ticket, so a chain of calls on one stream costs none.
"""

import threading
from collections import deque
from collections.abc import Callable, Container
from typing import Any

from aclnn_ops._binding.acl import is_kernel_failure, make_error
from aclnn_ops._binding.owned import Handle, Owned
from aclnn_ops._errors import AclError
from aclnn_ops._runtime import reports
from aclnn_ops._runtime.context import Context, says_context_is_gone
from aclnn_ops._runtime.faults import KERNEL, Batch, Fault
from aclnn_ops._runtime.locks import BlockedError

_MAX_MARKS = 4
_MAX_UNRAISED = 256


class MustWaitError(BlockedError):
    """The host has to wait for a stream's ticket, or, without one, to synchronise the stream."""

    def __init__(self, stream: "StreamBooks", ticket: int | None = None) -> None:
        super().__init__(stream, ticket)


class _Mark:
    """An event that happens no earlier than the work of `ticket`."""

    def __init__(self, event: Owned) -> None:
        self.event = event
        self.ticket = 0


class StreamBooks:
    """All methods but `ask_runtime` need the device's lock, and none of them waits."""

    def __init__(
        self, context: Context, device_context: Context, capturing: Container[int]
    ) -> None:
        self.context = context
        self._device_context = device_context  # Ours, which lasts as long as the reports do.
        self.thread: int | None = None  # Whose default stream it is.
        self.handle: Handle = None
        self.lender: Handle = None  # The stream of somebody else, if this one works for it.
        self.capture: Any = None  # The Capture that records this stream, if any.
        self.is_closed = False
        self.submitted = 0
        self.finished = 0
        self.verified = 0  # Finished, and known to have failed or not.
        self.batch = Batch(self)
        self.unraised: list[Fault] = []
        self.sync_lock = threading.RLock()
        self._capturing = capturing  # The threads that may not query anything now.
        self._stream = context.acl.owned()
        self._lenders_event = context.acl.owned()
        self._events: list[Owned] = []
        self._marks: list[_Mark] = []
        self._ended: deque[Batch] = deque()  # They wait for an answer.
        self._answers: deque[list[Any]] = deque()  # Of synchronisations: ticket, status and text.

    def create(self, lender: Handle = None) -> None:
        self.context.call("aclrtCreateStream", self._stream.cell)
        self.handle = self._stream.cell[0]
        if lender is not None:
            self.context.run(
                lambda: self.context.acl.create_event(self._lenders_event, timed=False)
            )
            self.lender = lender
            # If our new stream got the lender's handle, the lender must have been destroyed.
            self.is_closed = lender == self.handle

    def check_open(self) -> None:
        if self.is_closed:
            raise ValueError("the stream is closed")

    def enqueue(self, function: Callable[..., object] | None = None, *arguments: Any) -> int:
        """Give a ticket to a runtime call on this stream that touches no array."""
        self.check_open()
        if self.lender is not None:
            self.follow_lender()
        ticket = self.submitted + 1
        try:
            if function is not None:
                self.context.run(function, *arguments)
        finally:
            self.submitted = ticket
        if self.lender is not None:
            self.lead_lender()
        return ticket

    # Only a stream's synchronisation tells of a failed kernel, and only once. A borrowed stream
    # may be synchronised or destroyed by its owner at any time. So our work runs on a stream of our
    # own, which two events hold in step with the borrowed one.
    def follow_lender(self) -> None:
        """Make our later work wait for what is queued on the borrowed stream."""
        event = self._lenders_event.cell[0]
        self.context.call("aclrtRecordEvent", event, self.lender)
        self.context.call("aclrtStreamWaitEvent", self.handle, event)

    def lead_lender(self) -> None:
        """Make the borrowed stream's later work wait for ours."""
        event = self.context.run(self._mark, self.submitted)
        self.context.call("aclrtStreamWaitEvent", self.lender, event)

    def follow(self, other: "StreamBooks", ticket: int) -> None:
        """Hold back this stream's later work until the other has passed the ticket."""
        if other is self or ticket <= other.finished:
            return
        if other.context.handle != self.context.handle:
            raise MustWaitError(other, ticket)  # An event may not work in another context.
        self.context.call(
            "aclrtStreamWaitEvent", self.handle, self.context.run(other._mark, ticket)
        )

    def _mark(self, ticket: int) -> Handle:
        """Return an event that happens no earlier than the ticket. The context must be current."""
        marks, acl = self._marks, self.context.acl
        marks.sort(key=lambda mark: mark.ticket)
        for mark in marks:
            if mark.ticket >= ticket:
                return mark.event.cell[0]
        if marks and marks[0].ticket <= self.finished:
            mark = marks[0]
        elif len(marks) < _MAX_MARKS:
            self._events.append(event := acl.owned())
            marks.append(mark := _Mark(event))
        else:  # The latest moves, so that the others still come to pass.
            mark = marks[-1]
        if not mark.event.cell[0]:
            acl.create_event(mark.event, timed=False)
        acl.call("aclrtRecordEvent", mark.event.cell[0], self.handle)
        mark.ticket = self.submitted
        return mark.event.cell[0]

    def has_passed(self, ticket: int) -> bool:
        """Say whether the ticket's work has finished. It does not say whether that went well."""
        if (
            self.finished < ticket <= self.submitted
            and threading.get_ident() not in self._capturing
        ):
            self._unless_gone(self._poll, ticket)
        return ticket <= self.finished

    def _poll(self, ticket: int) -> None:
        self._mark(ticket)
        for mark in sorted(self._marks, key=lambda mark: mark.ticket):
            if self.finished < mark.ticket and self.finished < ticket:
                if not self.context.acl.has_happened(mark.event.cell[0]):
                    return
                self.finished = mark.ticket

    def _unless_gone(self, function: Callable[..., object], *arguments: Any) -> None:
        try:
            self.context.run(function, *arguments)
        except AclError as error:
            if not says_context_is_gone(error):
                raise
            self.forget_context()

    def forget_context(self) -> None:
        """Its owner has destroyed the context, and so the stream, its events and its work."""
        self.is_closed = True
        self.handle = None
        self._marks, self._events = [], []
        self._stream, self._lenders_event = self.context.acl.owned(), self.context.acl.owned()
        self._answers.append([self.end_batch(), 0])
        self.settle()

    def end_batch(self) -> int:
        """Start a new batch, just before a synchronisation; return the last ticket of the old."""
        self.batch.last_ticket = self.submitted
        for page in self.batch.pages:  # They go back to the pool only after this.
            page.buffer.uses[self] = self.submitted
        self._ended.append(self.batch)
        self.batch = Batch(self)
        return self.submitted

    def ask_runtime(self, ticket: int) -> None:
        """Synchronise. It needs the context and `sync_lock`, so that answers stay in order."""
        if self.handle is None:
            return
        acl, answer = self.context.acl, [ticket]
        # Reading a failure clears it, so it is filed in the same step: see _binding/owned.py.
        statuses = map(acl.runtime.aclrtSynchronizeStream, [self.handle])
        self._answers.extend(map(answer.__iadd__, zip(statuses)))
        if status := answer[1]:
            error = acl.error(status, "aclrtSynchronizeStream")
            if not is_kernel_failure(status):
                raise error
            answer.append(error.detail)  # type: ignore[arg-type]

    def settle(self) -> None:
        """Apply the answers of synchronisations to the batches."""
        while self._answers:
            ticket, status, *text = self._answers[0]
            if status == 0:
                self._pass(ticket)
            elif is_kernel_failure(status):
                self.fail(make_error(status, "aclrtSynchronizeStream", "".join(text)))
            self._answers.popleft()

    def _pass(self, ticket: int) -> None:
        self.finished = max(self.finished, ticket)
        while self._ended and (batch := self._ended[0]).last_ticket <= ticket:
            if batch.stream is not None:
                reports.read(batch, len(batch.checks), self._device_context)
                self.remember(*batch.found.values())
                batch.close(sum(1 << number for number in batch.found))
            self._ended.popleft()
        self.verified = max(self.verified, ticket)

    def fail(self, error: AclError) -> Fault:
        """Blame every call that is not known to be good, those that came during the wait too."""
        fault, ticket = Fault(error), self.end_batch()
        self.remember(fault)
        while self._ended:
            if (batch := self._ended[0]).stream is not None:
                batch.found = {0: fault}  # Its reports may never have been written.
                batch.close(KERNEL)
            self._ended.popleft()
        self.verified = ticket
        return fault

    def remember(self, *faults: Fault) -> None:
        """Keep faults for the next explicit synchronisation, in case no read raises them."""
        if faults:
            news = [fault for fault in (*self.unraised, *faults) if fault.is_news]
            del news[_MAX_UNRAISED // 2 : -_MAX_UNRAISED // 2]  # The oldest and the latest stay.
            self.unraised = news

    def destroy_idle_events(self) -> None:
        if self.finished >= self.submitted:
            self._marks = []
        if self._events and not self._marks:
            self._unless_gone(self._destroy_events)

    def _destroy_events(self) -> None:
        kept = [mark.event for mark in self._marks]
        for event in self._events:
            if event not in kept:
                self.context.acl.release("aclrtDestroyEvent", event)
        self._events = kept

    def try_destroy(self) -> bool:
        """Close the stream, and free its handles unless work is still queued."""
        self.is_closed = True
        if not self.has_passed(self.submitted):
            return False
        self._unless_gone(self._destroy)
        return True

    def _destroy(self) -> None:
        if self.handle is not None:
            with self.sync_lock:  # Another thread may be in the runtime, but the stream is idle.
                self.ask_runtime(self.end_batch())
                self.handle = None
        self.settle()
        self.batch.close(0)  # It is empty, and would form a cycle.
        self.finished = self.submitted + 1  # A call that was cut short may have booked that ticket.
        self._marks = []
        self._destroy_events()
        self.context.acl.release("aclrtDestroyEvent", self._lenders_event)
        self.context.acl.release("aclrtDestroyStream", self._stream)
