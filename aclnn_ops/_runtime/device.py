"""Devices by name."""

import re
import threading
from typing import Any, NamedTuple

from aclnn_ops._errors import DeviceUnavailableError
from aclnn_ops._runtime import registry, settings
from aclnn_ops._runtime.checks import as_integer
from aclnn_ops._runtime.open_device import OpenDevice
from aclnn_ops._runtime.scopes import Scoped, refuse_in_graph

_NO_LIMIT = 2**64 - 1
_by_name: dict[str, "Device"] = {}


class MemoryStats(NamedTuple):
    """A device's pool, in bytes. Sizes are those of blocks, which are rounded up."""

    in_use: int
    cached: int
    peak: int


class Counters(NamedTuple):
    """What `Device.counters` returns."""

    launches: int
    waits: int
    allocations: int
    uploaded: int
    downloaded: int


class Device(Scoped):
    """A place where arrays live and operators run. Creating one opens it.

    Inside ``with device:`` it is the default of the current thread or asyncio task.

    Parameters
    ----------
    name : str
        ``"cpu"``; ``"npu"`` or ``"npu:1"`` for an Ascend NPU; ``"sim"`` or ``"sim:1"`` for our
        Ascend kernels on a slow, strict model.

    Raises
    ------
    DeviceUnavailableError
        If it cannot be opened. The message lists what was tried.

    Examples
    --------
    >>> with aclnn_ops.Device("sim"):
    ...     aclnn_ops.current_device()
    Device('sim:0')
    """

    __module__ = "aclnn_ops"
    _kind: str
    _number: int
    _opened: OpenDevice | None

    def __new__(cls, name: "str | Device") -> "Device":
        device = find_device(name)
        device._open()
        return device

    @property
    def name(self) -> str:
        """The full name, such as ``"cpu"`` or ``"npu:0"``."""
        return "cpu" if self._kind == "cpu" else f"{self._kind}:{self._number}"

    def _open(self) -> OpenDevice:
        if self._opened is None or self._opened.lost is not None:
            try:
                self._opened = registry.open_device(self.name, self._kind, self._number)
            except DeviceUnavailableError as error:
                message = f"cannot use {self.name}: {error}"
                raise DeviceUnavailableError(message) from error
        return self._opened

    def synchronize(self) -> None:
        """Wait for all of this package's work on the device.

        Raises
        ------
        BadIndexError, AclError
            For a bad index or a failed kernel that no read has raised yet, unless it came from
            another thread's default stream, or from a stream that has been closed or dropped.
        """
        opened = self._open()
        refuse_in_graph(opened, "synchronize")
        opened.call(opened.core.aclnnCoreSynchronizeDevice, opened.byte, threading.get_ident())
        opened.tidy()

    def memory_stats(self) -> MemoryStats:
        """Return the bytes ``in_use`` by arrays and graphs, those ``cached``, and the ``peak``.

        NumPy results are not in use; on ``cpu``, the blocks kept for them count as cached.
        """
        opened = self._open()
        opened.tidy()
        totals = opened.totals()
        return MemoryStats(totals.in_use, totals.cached, totals.peak)

    def counters(self) -> Counters:
        """Return this package's totals on the device so far, for all threads. It does not wait.

        Returns
        -------
        launches : int
            Operators and copies on the device that were enqueued. A replay counts as one.
        waits : int
            How often the host has synchronised a stream or an event. On ``cpu`` it never does.
        allocations : int
            Blocks that the pool had to get from the runtime, because it had none to reuse.
        uploaded, downloaded : int
            The bytes of arrays that were copied from the host, and to it.

        Examples
        --------
        >>> device = aclnn_ops.Device("sim")
        >>> x, before = aclnn_ops.zeros(100, np.float32, device=device), device.counters()
        >>> picked = aclnn_ops.gather(x, np.array([3, 5]))  # The index has to be uploaded.
        >>> device.counters().uploaded - before.uploaded
        16
        """
        totals = self._open().totals()
        return Counters(*[getattr(totals, name) for name in Counters._fields])

    def set_memory_limit(self, n: int | None) -> None:
        """Hold the pool, cache included, to ``n`` bytes; ``None`` lifts the limit.

        Arrays that are alive stay. An allocation that does not fit raises `OutOfMemoryError`.
        """
        limit = _NO_LIMIT if n is None else as_integer(n, "set_memory_limit: n")
        if limit < 0:
            raise ValueError(f"set_memory_limit: n is {limit}; it must be 0 or more, or None")
        opened = self._open()
        opened.call(opened.core.aclnnCoreSetLimit, opened.byte, min(limit, _NO_LIMIT))

    def empty_cache(self) -> None:
        """Wait for queued work, and give all cached memory back to the system."""
        opened = self._open()
        refuse_in_graph(opened, "empty_cache")
        opened.finish_work()
        opened.call(opened.core.aclnnCoreEmptyCache, opened.byte)
        if opened.is_host:
            opened.provider.library.aclnnOpsReleaseScratch()
        elif CPU._opened is not None:  # Large NumPy results from every device lie in its pool.
            opened.call(opened.core.aclnnCoreEmptyCache, CPU._opened.byte)

    def __enter__(self) -> "Device":
        self._enter()
        return self

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return other == self.name or (other == self._kind and self._number == 0)
        return self is other

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return find_device, (self.name,)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Device({self.name!r})"


def find_device(name: "str | Device", source: str = "device") -> Device:
    """Return the one Device of this name, without opening it."""
    if isinstance(name, Device):
        return name
    if not isinstance(name, str):
        raise TypeError(f"{source} must be a Device or a name such as 'npu:0', not {name!r}")
    if name not in _by_name:
        match = re.fullmatch(r"(cpu)(?::0)?|(npu|sim)(?::(0|[1-9][0-9]{0,3}))?", name)
        if match is None:
            raise ValueError(
                f"{source} is {name!r}; it must be 'cpu', 'npu', 'sim' or like 'npu:1'"
            )
        device = object.__new__(Device)
        device._kind, device._number = match[1] or match[2], int(match[3] or 0)
        device._opened, device._device = None, device
        _by_name[name] = _by_name.setdefault(device.name, device)
    return _by_name[name]


CPU = find_device("cpu")


def devices() -> list[Device]:
    """List the devices of this machine, NPUs first, without opening any."""
    counts = {kind: registry.count_devices(kind) for kind in ("npu", "cpu", "sim")}
    return [find_device(f"{kind}:{n}") for kind, count in counts.items() for n in range(count)]


def set_num_threads(n: int) -> None:
    """Set the most threads that one call on ``cpu`` uses. Results do not depend on it."""
    count = as_integer(n, "set_num_threads: n")
    settings.set_threads(CPU._open().provider.library, count, "set_num_threads: n")


def use_isa(name: str) -> None:
    """Switch cpu's instruction set, for tests and benchmarks."""
    settings.set_isa(CPU._open().provider.library, name)


def get_num_threads() -> int:
    """Return the most threads that one call on ``cpu`` uses.

    At first it is ``ACLNN_OPS_NUM_THREADS``, else ``OMP_NUM_THREADS``, else the cores that affinity
    and quotas allow. It is never more than 256.
    """
    return int(CPU._open().provider.library.aclnnOpsGetThreadCount())
