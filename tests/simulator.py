"""The controls and counters of the bundled libraries, for tests and benchmarks."""

import contextlib
from types import SimpleNamespace

import aclnn_ops
from aclnn_ops._binding.operators import Operator
from aclnn_ops._runtime.launch import launch

DEFAULT_CORES = 48
_NOTHING = Operator(None, "")


def books(device="sim"):
    return aclnn_ops.Device(device)._open()


def pointer(address):
    return books().acl.ffi.cast("void*", address)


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


@contextlib.contextmanager
def cores(count):
    books().acl.call("aclnnOpsSimSetCoreCount", count)
    try:
        yield
    finally:
        books().acl.call("aclnnOpsSimSetCoreCount", DEFAULT_CORES)


def delay(stream, milliseconds):
    """Keep a stream busy."""
    enqueue(stream, "aclnnOpsSimDelay", milliseconds)


def fail_kernel(stream, status=507035):
    """Queue a kernel that fails."""
    enqueue(stream, "aclnnOpsSimFailKernel", status)


def enqueue(stream, name, *arguments):
    opened = stream._opened
    with in_context(stream.device):
        opened.acl.call(name, pointer(stream.handle), *arguments)
    launch(_NOTHING, stream._place, ())  # So that the core knows of work on the stream.


@contextlib.contextmanager
def in_context(device="sim"):
    """Make a device's default context current, for calls of the runtime itself."""
    acl = books(device).acl
    callers = acl.current_context()
    acl.call("aclrtSetCurrentContext", books(device).context)
    try:
        yield
    finally:
        if callers:
            acl.call("aclrtSetCurrentContext", callers)


def waits(device="sim"):
    """Count the synchronisations so far."""
    return books(device).acl.runtime.aclnnOpsCountWaits()
