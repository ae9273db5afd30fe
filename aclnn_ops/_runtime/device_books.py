"""What we know of one open device: its streams, its pool and its clean-ups, under one lock."""

import functools
import gc
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

from aclnn_ops._binding.acl import Acl
from aclnn_ops._binding.loader import Provider
from aclnn_ops._binding.owned import Handle, Owned
from aclnn_ops._errors import AclError
from aclnn_ops._runtime.cleanups import Cleanups, Lease
from aclnn_ops._runtime.context import Context, says_context_is_gone
from aclnn_ops._runtime.locks import BlockedError, exclusive
from aclnn_ops._runtime.pool import Pool, PoolExhaustedError
from aclnn_ops._runtime.stream_books import StreamBooks

Result = TypeVar("Result")


class Capture(Protocol):
    """A `Graph` block that a thread is in."""

    def end_if_abandoned(self) -> bool: ...


class _Defaults(threading.local):
    stream: StreamBooks | None = None
    lease: Lease = None


def pauses() -> Iterator[float]:
    """Yield how long to sleep between polls: an eighth of the wait so far, up to 2 ms."""
    start = time.perf_counter()
    while True:
        waited = time.perf_counter() - start
        yield 0.0 if waited < 2e-4 else min(waited / 8, 2e-3)


def is_main_thread() -> bool:
    """Ctrl-C cannot end a wait inside C, so this thread polls until no wait is left."""
    return threading.current_thread() is threading.main_thread()


class DeviceBooks:
    """The lock is held to enqueue, and never to wait or to compute.

    Methods take it through `change`, except those that are themselves passed to `change`.
    """

    def __init__(
        self, name: str, number: int, acl: Acl, provider: Provider, context: Handle
    ) -> None:
        self.name = name
        self.number = number
        self.acl = acl
        self.provider = provider
        self.is_host = not context  # Its memory is the host's, and its calls run at once.
        self.lock = threading.RLock()
        self.context = Context(acl, context)
        self.pool = Pool(self.context)
        self.cleanups = Cleanups()
        self.streams: set[StreamBooks] = set()  # All that have not been destroyed.
        self.threads = _Defaults()
        self.captures: dict[int, Any] = {}  # By thread.
        self.programs: OrderedDict[Any, Any] = OrderedDict()
        # The owners of borrowed memory that queued work uses, by stream and id, with a ticket.
        self.owners: dict[tuple[StreamBooks, int], tuple[int, object]] = {}

    def change(self, step: Callable[..., Result], *arguments: Any) -> Result:
        """Run a step under the lock. If it needs a wait or memory, see to that and resume it."""
        if self.acl.lost is not None:
            self.acl.check_usable()
        try:
            return exclusive(self.lock, step, arguments)
        except BlockedError as blocked:
            obstacle = blocked.detached()
        return self.resume(obstacle, step, arguments)

    def resume(
        self, obstacle: BlockedError, step: Callable[..., Result], arguments: tuple[Any, ...]
    ) -> Result:
        """Clear what has blocked a step, outside the lock, and go on with it."""
        shortages = 0
        while True:
            if isinstance(obstacle, PoolExhaustedError):
                if (shortages := shortages + 1) == 3:
                    raise obstacle.error() from None
                self.make_room(is_last_resort=shortages == 2)
            else:
                stream, ticket = obstacle.args
                if ticket is None:
                    self.synchronize(stream)
                else:
                    self.wait(stream, ticket)
            try:
                return exclusive(self.lock, step, arguments)
            except BlockedError as blocked:
                obstacle = blocked.detached()

    def make_room(self, *, is_last_resort: bool) -> None:
        if self.capture() is not None:  # Nothing may wait, and no finalizer could be served.
            return
        if is_last_resort:  # Arrays may be held by cycles, or by dropped graphs that still run.
            gc.collect()
            for stream in self.change(lambda: list(self.streams)):
                self.wait(stream, stream.submitted)
        self.wait_for_cache()

    def capture(self) -> Any:
        """Return what this thread is capturing on the device, if anything."""
        capture: Capture | None = self.captures.get(threading.get_ident())
        return None if capture is None or capture.end_if_abandoned() else capture

    def refuse_in_graph(self, what: str) -> None:
        if self.captures and self.capture() is not None:
            raise RuntimeError(
                f"{what} needs the host or a wait, but in a Graph block nothing runs; "
                "do it before or after the block"
            )

    def create_stream(
        self, *, thread: int | None = None, lender: Handle = None
    ) -> tuple[StreamBooks, Lease]:
        """Return a new stream, and a lease whose end closes it."""

        def create() -> tuple[StreamBooks, Lease]:
            self.run_cleanups()
            context = self.context if lender is None else self._callers_context()
            stream = StreamBooks(context, self.context, self.captures)
            stream.thread = thread
            lease = self.cleanups.add(functools.partial(self._destroy_stream, stream))
            self.streams.add(stream)
            stream.create(lender)
            return stream, lease

        return self.change(create)

    def _callers_context(self) -> Context:
        """Return the thread's context, or ours if that is not on this device."""
        current = None if self.is_host else self.acl.current_context()
        if current and current != self.context.handle:
            try:
                if self.acl.current_device() == self.number:
                    return Context(self.acl, current, is_borrowed=True)
            except AclError as error:
                if not says_context_is_gone(error):
                    raise
        return self.context

    def _destroy_stream(self, stream: StreamBooks) -> bool:
        if is_destroyed := stream.try_destroy():
            self.streams.discard(stream)
        return is_destroyed

    def default_stream(self) -> StreamBooks:
        """Return this thread's own stream, which goes when the thread does."""
        if self.threads.stream is None:
            stream, self.threads.lease = self.create_stream(thread=threading.get_ident())
            self.threads.stream = stream
        return self.threads.stream

    def own(self, context: Context, release: str) -> tuple[Owned, Lease]:
        """Return a place for a new handle, and a lease whose end passes it to `release`."""
        owned = self.acl.owned()

        def attempt() -> bool:
            try:
                context.run(self.acl.release, release, owned)
            except AclError as error:
                if not says_context_is_gone(error):
                    raise
            return True

        def add() -> Lease:
            self.run_cleanups(2)  # Frees dropped handles faster than new ones come.
            return self.cleanups.add(attempt)

        return owned, self.change(add)

    def wait(self, stream: StreamBooks, ticket: int) -> None:
        """Block until the ticket's work has finished, whether or not it went well."""

        def poll() -> bool:
            stream.submitted = max(stream.submitted, ticket)  # Its call may have been cut short.
            return stream.has_passed(ticket)

        if ticket > stream.finished:
            self.refuse_in_graph("waiting")
            for pause in pauses():
                if self.change(poll):
                    return
                if pause:
                    time.sleep(pause)

    def synchronize(self, stream: StreamBooks) -> None:
        """Block until all of a stream's work has finished, and find out what went wrong in it."""
        self.refuse_in_graph("a synchronisation")
        if is_main_thread():
            self.wait(stream, stream.submitted)
        ticket = self.change(stream.end_batch)
        try:
            exclusive(stream.sync_lock, stream.context.run, (stream.ask_runtime, ticket))
        except AclError as error:
            if not says_context_is_gone(error):
                raise
            self.change(stream.forget_context)
        self.change(stream.settle)
        if self.owners:
            self.tidy()

    def synchronize_all(self) -> list[StreamBooks]:
        streams = self.change(lambda: list(self.streams))
        for stream in streams:
            if stream.verified < stream.submitted:
                self.synchronize(stream)
            self.wait(stream, stream.verified)  # A failure does not prove that the work has ended.
        self.tidy()
        return streams

    def wait_for_cache(self) -> None:
        """Wait until every cached block is idle."""
        self.tidy()
        for stream, ticket in self.change(self.pool.pending_uses):
            self.wait(stream, ticket)

    def tidy(self) -> None:
        """Do the clean-ups whose time has come."""
        # The owners go only now, outside the lock, since their own finalizers may call us.
        self.change(self._take_idle_owners).clear()
        self.change(self.run_cleanups)

    def _take_idle_owners(self) -> list[object]:
        is_busy: dict[StreamBooks, bool] = {}
        idle = []
        for (stream, number), (ticket, owner) in list(self.owners.items()):
            if ticket > stream.finished and not is_busy.get(stream):
                is_busy[stream] = not stream.has_passed(ticket)
            if ticket <= stream.finished:
                idle.append(owner)
                del self.owners[stream, number]
        return idle

    def run_cleanups(self, limit: int | None = None) -> None:
        if self.cleanups.due and threading.get_ident() not in self.captures:
            self.cleanups.run(limit)

    def empty_cache(self) -> None:
        self.refuse_in_graph("empty_cache")
        self.programs.clear()
        streams = self.synchronize_all()
        self.wait_for_cache()
        for stream in streams:
            self.change(stream.destroy_idle_events)
        self.change(self.pool.trim)
