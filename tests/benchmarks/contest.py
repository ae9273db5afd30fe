"""Times one case for every contender, and checks our result each time the settings change."""

import contextlib
import math
from dataclasses import dataclass, field

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from aclnn_ops._runtime import settings
from aclnn_ops._runtime.device import use_isa
from tests.benchmarks.floor import floor_time
from tests.benchmarks.timing import median, our_time, peer_time
from tests.benchmarks.workloads import Workload

ONE_THREAD, AVX2, RESIDENT = "One thread", "AVX2", "No transfers"

USUALLY_FASTEST = {"statistics": "JAX", "gather": "ONNX Runtime"}


@dataclass
class Result:
    """Times are in seconds."""

    case: Workload
    nbytes: int  # Of the inputs.
    ours: float
    floor: float
    variants: dict = field(default_factory=dict)  # Ours, under other settings.
    peers: dict = field(default_factory=dict)
    numba: float = math.nan  # A loop of the user's own, which does not count as a peer.

    @property
    def fastest_peer(self):
        return min(self.peers, key=self.peers.get, default="-")

    @property
    def baseline(self):
        return min(self.peers.values(), default=math.nan)

    def speedup(self, variant=None):
        return self.baseline / (self.variants[variant] if variant else self.ours)


def arrays_of(arguments):
    return [argument for argument in arguments if isinstance(argument, np.ndarray)]


def current_isa():
    return settings.get_isa(aclnn_ops.Device("cpu")._open().provider.library)


@contextlib.contextmanager
def _changed(get, put, value):
    saved = get()
    put(value)
    try:
        yield
    finally:
        put(saved)


def threads(count):
    return _changed(aclnn_ops.get_num_threads, aclnn_ops.set_num_threads, count)


def _cpu_variants():
    if aclnn_ops.get_num_threads() > 1:
        yield ONE_THREAD, threads(1)
    if current_isa() == "avx512":
        yield AVX2, _changed(current_isa, use_isa, "avx2")


def _resident_time(case, arguments, expected):
    """Time a call on operands that are on the device already, up to the end of its work."""
    device = aclnn_ops.current_device()
    resident = [aclnn_ops.to_device(a) if isinstance(a, np.ndarray) else a for a in arguments]
    result = case.run(resident)
    fetched = [part.numpy() for part in result] if isinstance(result, tuple) else result.numpy()
    _reference.check(fetched, expected)
    return median(lambda: (case.run(resident), device.synchronize()))


def compete(case, peers, *, numba=None, quick=False):
    """Run on the current device. `quick` leaves out the variants."""
    arguments = case.arguments()
    expected = getattr(_reference, case.op)(*arguments)

    def checked_time():
        _reference.check(case.run(arguments), expected)
        return our_time(lambda: case.run(arguments))

    arrays = arrays_of(arguments)
    nbytes = sum(array.nbytes for array in arrays)
    result = Result(case, nbytes, checked_time(), floor_time(arrays, aclnn_ops.get_num_threads()))
    if aclnn_ops.current_device() != "cpu":
        result.variants[RESIDENT] = _resident_time(case, arguments, expected)
    elif not quick:
        for name, setting in _cpu_variants():
            with setting:
                result.variants[name] = checked_time()
    # The likely winner goes first, since peers that are far behind it are not timed for long.
    for name in sorted(peers, key=lambda name: name != USUALLY_FASTEST.get(case.family)):
        if call := peers[name](case, arguments):
            result.peers[name] = peer_time(call, min(result.peers.values(), default=math.inf))
    if numba and (call := numba(case, arguments)):
        result.numba = peer_time(call, result.baseline)
    if peers:  # Like them, we get the better of two medians.
        result.ours = min(result.ours, our_time(lambda: case.run(arguments)))
    return result
