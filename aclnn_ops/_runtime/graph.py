"""Graphs, as users see them."""

import math
from typing import NoReturn

from aclnn_ops._runtime.capture import Capture
from aclnn_ops._runtime.cleanups import Lease
from aclnn_ops._runtime.defaults import current_device
from aclnn_ops._runtime.device import Device, find_device
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.locks import is_nested
from aclnn_ops._runtime.replay import Replayer
from aclnn_ops._runtime.scopes import Scope, Scoped
from aclnn_ops._runtime.stream import Stream, current_stream, named_device

_RUNTIME_CALLS = (
    "aclmdlRICaptureBegin",
    "aclmdlRICaptureEnd",
    "aclmdlRIExecuteAsync",
    "aclmdlRIDestroy",
)


class _Contents:
    """All that a graph holds. Its clean-up keeps this until the last replay has finished."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.replayer: Replayer | None = None

    def try_destroy(self) -> bool:
        books = self.capture.books
        self.capture.end()
        uses = self.replayer.uses.items() if self.replayer else ()
        if not all(stream.has_passed(ticket) for stream, ticket in uses):
            return False
        books.context.run(books.acl.release, "aclmdlRIDestroy", self.capture.graph)
        return True


class Graph(Scoped):
    """A sequence of calls that is recorded once and then replayed with one C call.

    In the ``with`` block nothing runs. This thread's calls on the graph's device, which is also
    the block's default, are recorded, and return the arrays that each replay overwrites. Operands
    are device arrays or Python numbers; refill them with ``to_device(..., out=)``. Whatever needs
    the host or a wait raises a `RuntimeError`. The graph keeps all of those arrays until it is
    closed or dropped.

    Examples
    --------
    >>> table, ids = aclnn_ops.to_device([10, 20, 30], "sim"), aclnn_ops.to_device([0], "sim")
    >>> with aclnn_ops.Graph("sim") as graph:
    ...     picked = aclnn_ops.gather(table, ids)
    >>> ids = aclnn_ops.to_device([2], out=ids)
    >>> graph.replay()
    >>> picked.numpy()
    array([30])
    """

    __module__ = "aclnn_ops"
    _device: Device
    _books: DeviceBooks

    def __init__(self, device: str | Device | None = None) -> None:
        self._device = current_device() if device is None else find_device(device)
        self._books = self._device._open()
        self._contents: _Contents | None = None
        self._lease: Lease = None
        # Here and not in the contents: an owner may hold this graph, and both must still go.
        self._owners: dict[int, object] = {}
        self._is_closed = False
        if missing := [
            name for name in _RUNTIME_CALLS if not hasattr(self._books.acl.runtime, name)
        ]:
            raise RuntimeError(
                f"Graph: the runtime of {self._device} has no {missing[0]}, so it cannot capture; "
                "make the calls one by one, or use a later CANN"
            )

    @property
    def device(self) -> Device:
        """The device whose calls it records."""
        return self._device

    def __enter__(self) -> "Graph":
        books = self._books
        if self._is_closed or self._contents is not None:
            raise RuntimeError("a Graph captures only one block; make a new one")
        if books.capture() is not None:
            raise RuntimeError(f"this thread is already in a Graph block on {self._device}")
        if books.pool.limit < math.inf:  # In the block, nothing can wait for memory.
            books.make_room(is_last_resort=True)
        scope = self._enter()
        try:
            contents = self._contents = _Contents(Capture(books, scope))
            self._lease = books.change(books.cleanups.add, contents.try_destroy)
            books.change(contents.capture.begin)
        except BaseException as error:
            scope.leave(type(error))
            raise
        return self

    def _leave(self, scope: Scope, *, failed: bool) -> None:
        contents, is_usable = self._contents, False
        try:
            if contents is not None and self._books.acl.lost is None:
                error = self._books.change(contents.capture.end)
                self._owners, contents.capture.owners = contents.capture.owners, {}
                if error is not None and not failed:
                    raise error
                if not failed:
                    contents.replayer, is_usable = Replayer(contents.capture), True
                    self._books.tidy()  # The capture's stream goes now, and not during a replay.
        finally:
            if not is_usable:
                self._drop()

    def _drop(self) -> None:
        self._contents, self._lease, self._owners, self._is_closed = None, None, {}, True

    def replay(self, *, stream: Stream | None = None) -> None:
        """Enqueue the recorded calls. Order and errors are as if they were made one by one."""
        books, contents = self._books, self._contents
        if stream is not None:
            named_device("replay", self._device, stream)
        books.refuse_in_graph("a replay")
        lease, replayer = self._lease, None if contents is None else contents.replayer
        if replayer is None or lease is None:
            if self._is_closed:
                raise ValueError("replay: the graph is closed, or its block raised")
            raise RuntimeError("replay: nothing has been captured; use `with graph:` first")
        chosen, owners = current_stream(books, stream), self._owners
        if books.is_host:
            replayer.run_now(chosen)
        elif chosen.context is not books.context:
            raise ValueError("replay: the stream is not of the device's default context")
        else:
            books.change(replayer.enqueue, chosen, owners)

    def close(self) -> None:
        """Wait for its replays, and free it. Its results stay valid. Closing twice is harmless."""
        books, contents = self._books, self._contents
        if contents is not None and books.capture() is contents.capture:
            raise RuntimeError("close: the graph's block has not ended")
        uses = contents.replayer.uses.copy() if contents and contents.replayer else {}
        self._drop()
        del contents
        if books.acl.lost is None and not is_nested() and books.capture() is None:
            for stream, ticket in uses.items():
                books.wait(stream, ticket)
            books.tidy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Graph cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<Graph on {self._device}{', closed' if self._is_closed else ''}>"
