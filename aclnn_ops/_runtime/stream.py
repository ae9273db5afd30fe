"""Streams and events, as users see them."""

import time
from typing import Any, NoReturn

from aclnn_ops._binding.declarations import get_ffi
from aclnn_ops._errors import DeviceUnavailableError
from aclnn_ops._runtime.checks import as_address
from aclnn_ops._runtime.defaults import current_device
from aclnn_ops._runtime.device import Device, find_device
from aclnn_ops._runtime.open_device import Keeper, OpenDevice, Place
from aclnn_ops._runtime.scopes import Scoped, chosen_place, refuse_in_graph


class Event:
    """A point in a stream, from `Stream.record`. It tells of progress, and never of errors."""

    __module__ = "aclnn_ops"
    _opened: OpenDevice
    _stream: int  # Its handle.
    _handle: int
    _keeper: Keeper

    def __init__(self) -> None:
        raise TypeError("an Event comes from Stream.record()")

    @property
    def done(self) -> bool:
        """Whether the stream has passed this point. It does not wait."""
        refuse_in_graph(self._opened, "asking about an event")
        return bool(self._opened.call(self._opened.core.aclnnCoreAwait, self._handle, False))

    def synchronize(self) -> None:
        """Wait until the stream has passed this point."""
        refuse_in_graph(self._opened, "waiting for an event")
        self._opened.call(self._opened.core.aclnnCoreAwait, self._handle, True)

    def elapsed_ms(self, later: "Event") -> float:
        """Wait for both events, and return the milliseconds from this one to ``later``."""
        if not isinstance(later, Event):
            raise TypeError(f"elapsed_ms: later must be an Event, not {later!r}")
        if later._stream != self._stream:
            raise ValueError("elapsed_ms: both events must be recorded on the same stream")
        self.synchronize()
        later.synchronize()
        elapsed = get_ffi().new("float*")
        self._opened.call(self._opened.core.aclnnCoreElapsed, self._handle, later._handle, elapsed)
        return float(elapsed[0])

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
    _opened: OpenDevice
    _place: Place

    def __init__(self, device: str | Device | None = None) -> None:
        self._open(current_device() if device is None else device, None)

    def _open(self, device: str | Device, lender: int | None) -> None:
        self._device = find_device(device)
        self._opened = opened = self._device._open()
        self._place = place = Place(opened)
        create = opened.core.aclnnCoreCreateStream
        own = opened.call(create, place.handle, 0, lender is not None, lender or 0)
        self._handle = own if lender is None else lender
        place.is_closed = own == lender  # If ours has got the lender's handle, the lender is gone.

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
        if self._opened.lost is not None:
            raise DeviceUnavailableError(self._opened.lost)
        self._check_open()
        return self._handle

    def _check_open(self) -> None:
        if self._place.is_closed:
            raise ValueError("the stream is closed")

    def _synchronize(self, *, may_wait: bool) -> bool:
        opened = self._opened
        refuse_in_graph(opened, "a synchronisation")
        try:
            return not opened.call(
                opened.core.aclnnCoreSynchronizeStream, self._place.handle, may_wait
            )
        finally:
            opened.tidy()

    def synchronize(self) -> None:
        """Wait for all work on the stream. Ctrl-C ends the wait, and the work goes on.

        Raises
        ------
        BadIndexError, AclError
            For a bad index or a failed kernel that no read has raised yet.
        """
        self._synchronize(may_wait=True)

    async def synchronize_async(self) -> None:
        """Like `synchronize`, but the event loop keeps running. Cancelling ends only the wait."""
        import asyncio  # It is slow to import, and the caller has done so already.

        if self._synchronize(may_wait=False):
            return
        event, start = self.record(), time.perf_counter()
        while not event.done:
            waited = time.perf_counter() - start
            await asyncio.sleep(0 if waited < 2e-4 else min(waited / 8, 2e-3))
        # Only a synchronisation tells of a failed kernel, and it waits for later work too.
        if not self._synchronize(may_wait=False):
            await asyncio.to_thread(self.synchronize)

    def record(self) -> Event:
        """Return an event that happens when all work enqueued so far has finished."""
        opened = self._opened
        refuse_in_graph(opened, "recording an event")
        event = object.__new__(Event)
        event._opened, event._stream = opened, self._place.handle
        event._handle, event._keeper = opened.new_handle()
        opened.call(opened.core.aclnnCoreRecord, self._place.handle, event._handle)
        return event

    def wait(self, event: Event) -> None:
        """Hold back this stream's later work until ``event``.

        The host does not wait, unless the event is from another device or context.
        """
        if not isinstance(event, Event):
            raise TypeError(f"wait: event must be an Event from Stream.record(), not {event!r}")
        opened = self._opened
        refuse_in_graph(opened, "waiting for an event")
        if opened.call(opened.core.aclnnCoreWaitFor, self._place.handle, event._handle):
            event.synchronize()

    def close(self) -> None:
        """Wait for its work and free it; its arrays stay valid. Closing twice is harmless."""
        opened = self._opened
        self._place.is_closed = True
        if opened.lost is None:
            opened.call(opened.core.aclnnCoreCloseStream, self._place.handle)
            opened.tidy()

    def __enter__(self) -> "Stream":
        self._check_open()
        self._enter(self._place)
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Stream cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<Stream on {self._device}{', closed' if self._place.is_closed else ''}>"


def named_device(subject: str, device: Any, stream: Any) -> Device | None:
    """Return the device that `device=` and `stream=` name, if they name one."""
    named = None if device is None else find_device(device, f"{subject}: device")
    if stream is None:
        return named
    if not isinstance(stream, Stream):
        raise TypeError(
            f"{subject}: stream must be a Stream, not {stream!r}; Stream.from_handle wraps a handle"
        )
    if stream._place.is_closed:
        raise ValueError(f"{subject}: the stream is closed")
    if named is not None and named is not stream._device:
        raise ValueError(f"{subject}: device is {named}, but the stream is on {stream.device}")
    return stream._device


def current_place(opened: OpenDevice, stream: Stream | None = None) -> Place:
    """Return where a call goes: the place that was chosen, else this thread's own stream."""
    return chosen_place(opened, stream) or opened.threads.stream or opened.default_stream()
