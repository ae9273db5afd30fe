"""Streams and events, as users see them."""

import time
from typing import Any, NoReturn

from aclnn_ops._binding.owned import Handle
from aclnn_ops._runtime.checks import as_address
from aclnn_ops._runtime.cleanups import Lease
from aclnn_ops._runtime.defaults import current_device
from aclnn_ops._runtime.device import Device, find_device
from aclnn_ops._runtime.device_books import DeviceBooks, is_main_thread, pauses
from aclnn_ops._runtime.late_errors import raise_unraised
from aclnn_ops._runtime.locks import is_nested
from aclnn_ops._runtime.scopes import Scoped, open_scopes, scoped_stream
from aclnn_ops._runtime.stream_books import StreamBooks


class Event:
    """A point in a stream, from `Stream.record`. It tells of progress, and never of errors."""

    __module__ = "aclnn_ops"
    _books: DeviceBooks
    _stream: StreamBooks
    _handle: Handle
    _lease: Lease

    def __init__(self) -> None:
        raise TypeError("an Event comes from Stream.record()")

    @property
    def done(self) -> bool:
        """Whether the stream has passed this point. It does not wait."""
        self._books.refuse_in_graph("asking about an event")
        return self._stream.context.run(self._books.acl.has_happened, self._handle)

    def synchronize(self) -> None:
        """Wait until the stream has passed this point."""
        for pause in pauses():
            if self.done or not is_main_thread():
                break
            time.sleep(pause)
        self._stream.context.call("aclrtSynchronizeEvent", self._handle)

    def elapsed_ms(self, later: "Event") -> float:
        """Wait for both events, and return the milliseconds from this one to ``later``."""
        if not isinstance(later, Event):
            raise TypeError(f"elapsed_ms: later must be an Event, not {later!r}")
        if later._stream is not self._stream:
            raise ValueError("elapsed_ms: both events must be recorded on the same stream")
        self.synchronize()
        later.synchronize()
        return self._stream.context.run(self._books.acl.elapsed_ms, self._handle, later._handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Event cannot be copied or pickled")


class Stream(Scoped):
    """A queue of work on a device. Work on different streams may overlap.

    Inside ``with stream:`` it and its device are the defaults of the current thread or asyncio
    task; leaving the block neither waits nor closes. Arrays may move freely between streams: each
    call waits, on the device, for the work that its operands need.

    Examples
    --------
    >>> with aclnn_ops.Stream("sim") as stream:
    ...     x = aclnn_ops.to_device(np.float32([1, 2, 3]))
    ...     std, mean = aclnn_ops.std_mean_correction(x)
    >>> stream.synchronize()
    >>> float(mean.numpy())
    2.0
    """

    __module__ = "aclnn_ops"
    _device: Device
    _books: DeviceBooks
    _stream: StreamBooks

    def __init__(self, device: str | Device | None = None) -> None:
        self._open(current_device() if device is None else device, None)

    def _open(self, device: str | Device, lender: int | None) -> None:
        self._device = find_device(device)
        self._books = books = self._device._open()
        handle = None if lender is None else books.acl.pointer(lender)
        self._stream, self._lease = books.create_stream(lender=handle)

    @classmethod
    def from_handle(cls, handle: int, device: str | Device) -> "Stream":
        """Borrow a stream from pyACL or another library. It is never destroyed by us.

        Our calls follow the work that is on it, and its later work follows them. Call this while
        the stream's own context is current, unless it belongs to the device's default context.
        Keep the result, which is not cheap to make, and close it before you destroy that context.
        """
        stream = object.__new__(cls)
        stream._open(device, as_address(handle, "from_handle: handle"))
        return stream

    @property
    def device(self) -> Device:
        """The device that it belongs to."""
        return self._device

    @property
    def handle(self) -> int:
        """The ``aclrtStream``, as pyACL takes it."""
        stream = self._stream
        self._books.acl.check_usable()
        stream.check_open()
        return self._books.acl.address(stream.handle if stream.lender is None else stream.lender)

    def _advance(self) -> int:
        """Return a ticket that also covers what others have enqueued through the handle."""
        self._books.refuse_in_graph("a synchronisation")
        return self._books.change(self._stream.enqueue)

    def _ask_for_failures(self) -> None:
        self._books.synchronize(self._stream)
        if (lender := self._stream.lender) is None:
            return
        books = self._books
        # If the borrowed stream is one of ours, its books must learn what the runtime says.
        for own in books.change(lambda: [s for s in books.streams if s.handle == lender]):
            books.synchronize(own)
            raise_unraised(books, [own])
        self._stream.context.call("aclrtSynchronizeStream", lender)

    def synchronize(self) -> None:
        """Wait for all work on the stream. Ctrl-C ends the wait, and the work goes on.

        Raises
        ------
        BadIndexError, AclError
            For a bad index or a failed kernel that no read has raised yet.
        """
        self._advance()
        self._ask_for_failures()
        self._books.tidy()
        raise_unraised(self._books, [self._stream])

    async def synchronize_async(self) -> None:
        """Like `synchronize`, but the event loop keeps running. Cancelling ends only the wait."""
        import asyncio  # It is slow to import, and the caller has done so already.

        books, stream = self._books, self._stream
        ticket = self._advance()
        for pause in pauses():
            if books.change(stream.has_passed, ticket):
                break
            await asyncio.sleep(pause)
        if stream.lender is None and stream.submitted == ticket:
            self._ask_for_failures()
        elif stream.lender is not None or stream.verified < ticket:
            await asyncio.to_thread(self._ask_for_failures)  # It waits for later work too.
        books.tidy()
        raise_unraised(books, [stream])

    def record(self) -> Event:
        """Return an event that happens when all work enqueued so far has finished."""
        books, stream = self._books, self._stream
        books.refuse_in_graph("recording an event")
        event = object.__new__(Event)
        event._books, event._stream = books, stream
        owned, event._lease = books.own(stream.context, "aclrtDestroyEvent")

        def record() -> None:
            books.acl.create_event(owned, timed=True)
            books.acl.call("aclrtRecordEvent", owned.cell[0], stream.handle)

        books.change(stream.enqueue, record)
        event._handle = owned.cell[0]
        return event

    def wait(self, event: Event) -> None:
        """Hold back this stream's later work until ``event``.

        The host does not wait, unless the event is from another device or context.
        """
        if not isinstance(event, Event):
            raise TypeError(f"wait: event must be an Event from Stream.record(), not {event!r}")
        books, stream = self._books, self._stream
        books.refuse_in_graph("waiting for an event")
        stream.check_open()
        if event._books is not books or event._stream.context.handle != stream.context.handle:
            event.synchronize()
        else:
            wait = "aclrtStreamWaitEvent", stream.handle, event._handle
            books.change(stream.enqueue, books.acl.call, *wait)

    def close(self) -> None:
        """Wait for its work and free it; its arrays stay valid. Closing twice is harmless."""
        books, stream = self._books, self._stream

        def stop() -> int:
            if not stream.is_closed and stream.lender is None:
                stream.enqueue()  # Covers what others have enqueued through the handle.
            stream.is_closed = True
            return stream.submitted

        can_wait = books.acl.lost is None and not is_nested() and books.capture() is None
        try:
            if can_wait:
                books.wait(stream, books.change(stop))
        finally:
            stream.is_closed = True
            self._lease = None
        if can_wait:
            books.tidy()

    def __enter__(self) -> "Stream":
        self._stream.check_open()
        self._enter()
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Stream cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<Stream on {self._device}{', closed' if self._stream.is_closed else ''}>"


def named_device(subject: str, device: Any, stream: Any) -> Device | None:
    """Return the device that `device=` and `stream=` name, if they name one."""
    named = None if device is None else find_device(device, f"{subject}: device")
    if stream is None:
        return named
    if not isinstance(stream, Stream):
        raise TypeError(
            f"{subject}: stream must be a Stream, not {stream!r}; Stream.from_handle wraps a handle"
        )
    if stream._stream.is_closed:
        raise ValueError(f"{subject}: the stream is closed")
    if named is not None and named is not stream._device:
        raise ValueError(f"{subject}: device is {named}, but the stream is on {stream.device}")
    return stream._device


def current_stream(books: DeviceBooks, stream: Stream | None = None) -> StreamBooks:
    """Return the stream that was given, else that of the nearest block, else this thread's own."""
    if stream is not None:
        return stream._stream
    if open_scopes.get() and (scoped := scoped_stream(books)) is not None:
        return scoped
    return books.threads.stream or books.default_stream()
