"""Graphs, as users see them."""

import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from typing import Any, NoReturn
from weakref import finalize

from aclnn_ops._binding.chips import GRAPHS
from aclnn_ops._binding.core import UNFIT
from aclnn_ops._runtime.defaults import current_device
from aclnn_ops._runtime.device import Device, find_device
from aclnn_ops._runtime.open_device import Keeper, OpenDevice, Place
from aclnn_ops._runtime.scopes import Scoped, is_in_graph, refuse_in_graph
from aclnn_ops._runtime.stream import Stream, current_place, named_device

_RUNTIME_CALLS = (
    "aclmdlRICaptureBegin",
    "aclmdlRICaptureEnd",
    "aclmdlRIExecuteAsync",
    "aclmdlRIDestroy",
)


def _current_task() -> object:
    asyncio = sys.modules.get("asyncio")  # It is slow to import, and a task has done so already.
    return asyncio and asyncio._get_running_loop() and asyncio.current_task()


class _Recording(Place):
    """A graph as the place of the calls in its block."""

    is_graph = True

    def __init__(self, opened: OpenDevice) -> None:
        super().__init__(opened)
        self.borrowed: dict[tuple[int, int], Any] = {}  # One array for each buffer and owner.
        # The core runs no Python, so a step on the host ends one of its graphs and begins the next.
        self.earlier: list[tuple[int, Keeper, Callable[[Place], None]]] = []
        self.thread, self.task = threading.get_ident(), _current_task()
        handlers = [*map(signal.getsignal, signal.valid_signals()), finalize.__call__]
        self._handlers = {getattr(getattr(h, "func", h), "__code__", None) for h in handlers}
        self._depth = self._count_interruptions()

    def is_callers(self) -> bool:
        """Threads and tasks that start inside the block inherit its scope, but are not recorded."""
        return self.thread == threading.get_ident() and self.task in (None, _current_task())

    def _count_interruptions(self) -> int:
        return sum(
            frame.f_code.co_name == "__del__" or frame.f_code in self._handlers
            for frame, _ in traceback.walk_stack(None)
        )

    def refuse_interruption(self) -> None:
        """Keep out a call that is not the block's own, and would run again at every replay."""
        if self._count_interruptions() > self._depth:
            raise RuntimeError(
                "aclnn_ops was called from a finalizer or a signal handler during a Graph block; "
                "nothing was done, so make the call again later"
            )

    def run_on_host(self, step: Callable[[Place], None]) -> None:
        opened, ended = self.opened, (self.handle, self.keeper, step)
        handle, keeper = opened.new_handle()
        opened.call(opened.core.aclnnCoreBeginGraph, handle)
        opened.call(opened.core.aclnnCoreEndGraph, self.handle)
        self.earlier, self.handle, self.keeper = [*self.earlier, ended], handle, keeper

    def replay(self, place: Place) -> bool:
        """Return False if the core refuses."""
        opened = self.opened
        for handle, _, step in self.earlier:
            if opened.call(opened.core.aclnnCoreReplay, handle, place.handle) == UNFIT:
                return False
            step(place)
        return opened.call(opened.core.aclnnCoreReplay, self.handle, place.handle) != UNFIT

    def keep_owners(self, arrays: Iterable[Any]) -> None:
        self.borrowed.update({(array._buffer[0], id(array._owner)): array for array in arrays})


class Graph(Scoped):
    """A sequence of calls that is recorded once and then replayed with one C call.

    In the ``with`` block nothing runs. The calls of this thread or asyncio task on the graph's
    device, which is also the block's default, are recorded, and return the arrays that each replay
    overwrites. Operands, indices too, are device arrays or Python numbers; refill the arrays with
    ``to_device(..., out=)``. Whatever needs the host or a wait raises a `RuntimeError`. The graph
    keeps its memory until it is closed or dropped, and reuses that of results the block drops.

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

    def __init__(self, device: str | Device | None = None) -> None:
        self._device = current_device() if device is None else find_device(device)
        self._opened = opened = self._device._open()
        self._recording: _Recording | None = None
        self._is_captured = self._is_closed = False
        if GRAPHS in opened.chip.lacks:
            raise NotImplementedError(
                f"Graph: {self._device}, an Ascend {opened.chip.name}, has no {GRAPHS}, since it "
                "cannot capture; make the calls one by one"
            )
        if missing := [name for name in _RUNTIME_CALLS if not hasattr(opened.acl.runtime, name)]:
            raise NotImplementedError(
                f"Graph: the runtime of {self._device} has no {missing[0]}, so it cannot capture; "
                "make the calls one by one, or use a later CANN"
            )

    @property
    def device(self) -> Device:
        """The device whose calls it records."""
        return self._device

    def __enter__(self) -> "Graph":
        opened = self._opened
        if self._is_closed or self._recording is not None:
            raise RuntimeError("a Graph captures only one block; make a new one")
        if is_in_graph(opened):
            raise RuntimeError(f"this thread is already in a Graph block on {self._device}")
        self._recording = recording = _Recording(opened)
        opened.call(opened.core.aclnnCoreBeginGraph, recording.handle)
        self._enter(recording)
        return self

    def _leave(self, *, failed: bool) -> None:
        opened, recording = self._opened, self._recording
        try:
            if recording is not None and not failed and opened.lost is None:
                recording.task = None
                opened.call(opened.core.aclnnCoreEndGraph, recording.handle)
                self._is_captured = True
        finally:
            if not self._is_captured:
                self._drop()

    def _drop(self) -> None:
        """A task that started in the block may hold the recording for long, so empty that too."""
        recording, self._recording, self._is_closed = self._recording, None, True
        if recording is not None:
            recording.keeper, recording.borrowed, recording.earlier = None, {}, []

    def replay(self, *, stream: Stream | None = None) -> None:
        """Enqueue the recorded calls. Order and errors are as if they were made one by one."""
        opened, recording = self._opened, self._recording
        if stream is not None:
            named_device("replay", self._device, stream)
        refuse_in_graph(opened, "a replay")
        if recording is None or not self._is_captured:
            if self._is_closed:
                raise ValueError("replay: the graph is closed, or its block raised")
            raise RuntimeError("replay: nothing has been captured; use `with graph:` first")
        place, borrowed = current_place(opened, stream), recording.borrowed
        try:
            has_run = recording.replay(place)
        finally:
            if borrowed:
                place.keep_owners(borrowed.values())
        if not has_run:
            problem = "the stream is not of the device's default context"
            raise ValueError(f"replay: {'the graph is closed' if self._is_closed else problem}")

    def close(self) -> None:
        """Wait for its replays, and free it. Its results stay valid. Closing twice is harmless."""
        opened, recording = self._opened, self._recording
        if recording is None:
            return
        if not self._is_captured and is_in_graph(opened):
            raise RuntimeError("close: the graph's block has not ended")
        self._is_closed = True
        try:
            if opened.lost is None and self._is_captured:
                for handle in [recording.handle, *(handle for handle, _, _ in recording.earlier)]:
                    opened.call(opened.core.aclnnCoreCloseGraph, handle)
        finally:
            self._drop()
        opened.tidy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Graph cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<Graph on {self._device}{', closed' if self._is_closed else ''}>"
