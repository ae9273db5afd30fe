"""The two places where a late error is raised: a read, and an explicit synchronisation."""

from collections.abc import Iterable

from aclnn_ops._runtime.buffer import Buffer
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.faults import Faults, found_in, raise_first, urgency, without
from aclnn_ops._runtime.stream_books import StreamBooks


def wait_for(books: DeviceBooks, faults: Faults) -> None:
    """Block until each of these is known to be good or bad. Their work has then finished."""
    for batch in faults:
        if (stream := batch.stream) is not None:
            books.synchronize(stream)


def raise_if_bad(books: DeviceBooks, buffer: Buffer) -> None:
    """Wait for a buffer's contents, and raise the first fault behind them."""

    def raise_found() -> None:
        found = found_in(faults)
        buffer.once = without(buffer.once, faults)
        raise_first(found)

    books.refuse_in_graph("reading an array")
    if faults := buffer.all_faults():
        wait_for(books, faults)
        if found_in(faults):
            books.change(raise_found)


def raise_unraised(books: DeviceBooks, streams: Iterable[StreamBooks]) -> None:
    """Raise, once, what went wrong on these streams and no read has raised."""

    def raise_news() -> None:
        news = []
        for stream in streams:
            news += [fault for fault in stream.unraised if fault.is_news]
            stream.unraised = []
        if news:
            raise_first(sorted(news, key=urgency))

    books.change(raise_news)
