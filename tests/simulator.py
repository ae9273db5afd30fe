"""The controls and counters of the bundled libraries, for tests and benchmarks."""

import contextlib
from types import SimpleNamespace

import aclnn_ops

DEFAULT_CORES = 48


def books(device="sim"):
    return aclnn_ops.Device(device)._open()


def _read_struct(device, kind, fill):
    struct = books(device).acl.ffi.new(f"{kind}*")
    fill(struct)
    return SimpleNamespace(**{field: getattr(struct, field) for field in dir(struct)})


def usage(device="sim"):
    """Return the fields of aclnnOpsUsage: live handles, bytes and call counts."""
    return _read_struct(device, "aclnnOpsUsage", books(device).acl.runtime.aclnnOpsGetUsage)


def take_counters():
    """Return, and reset, the fields of aclnnOpsModelCounters for the launches that have run."""
    take = books().provider.library.aclnnOpsTakeModelCounters
    return _read_struct("sim", "aclnnOpsModelCounters", take)


@contextlib.contextmanager
def timeline(scale_guesses=False):
    """Yield a list that, after the block, holds the fields of each aclnnOpsModelLaunch.

    The block must wait for its work, as a call on NumPy arrays does.
    """
    library, ffi = books().provider.library, books().acl.ffi
    launches = []
    library.aclnnOpsStartModelTimeline(scale_guesses)
    try:
        yield launches
    finally:
        first = ffi.new("aclnnOpsModelLaunch**")
        for i in range(library.aclnnOpsStopModelTimeline(first)):
            fields = {name: getattr(first[0][i], name) for name in dir(first[0][i])}
            for name in ("kernel", "variant"):
                fields[name] = ffi.string(fields[name]).decode()
            launches.append(SimpleNamespace(**fields))


def _set_core_count(count):
    books().acl.call("aclnnOpsSimSetCoreCount", count)
    books().programs.clear()  # Those that are kept were planned for the old count.


@contextlib.contextmanager
def cores(count):
    _set_core_count(count)
    try:
        yield
    finally:
        _set_core_count(DEFAULT_CORES)


def delay(stream, milliseconds):
    """Keep a stream busy."""
    enqueue(stream, "aclnnOpsSimDelay", milliseconds)


def fail_kernel(stream, status=507035):
    """Queue a kernel that fails."""
    enqueue(stream, "aclnnOpsSimFailKernel", status)


def enqueue(stream, name, *arguments):
    books, own = stream._books, stream._stream
    books.change(own.enqueue, books.acl.call, name, own.handle, *arguments)


def waits(device="sim"):
    """Count the synchronisations so far."""
    return books(device).acl.runtime.aclnnOpsCountWaits()
