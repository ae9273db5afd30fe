"""What the tests of the Ascend gather and scatter share."""

import contextlib
from types import SimpleNamespace

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests import simulator


def values(rng, shape, dtype):
    """Return any integers, or floats whose sums depend on their order and products stay finite."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype) | 1
    return np.exp(rng.random(shape, np.float32) * 0.4 - 0.2).astype(dtype)


@contextlib.contextmanager
def watched(cores=simulator.DEFAULT_CORES):
    """Yield an object that, after the block, has the model's counters, `kernels` and `time`."""
    seen = SimpleNamespace()
    with aclnn_ops.Device("sim"), simulator.cores(cores):
        simulator.take_counters()
        with simulator.timeline() as launches:
            yield seen
    vars(seen).update(vars(simulator.take_counters()))
    seen.kernels = [launch.kernel for launch in launches]
    seen.times = [launch.time for launch in launches]
    seen.time = sum(seen.times)
    seen.traffic = seen.bytesRead + seen.bytesWritten


def run(name, data, *arguments, cores=simulator.DEFAULT_CORES, in_place=False, **options):
    """Check an operator against the reference, and return what watched() saw, and the result."""
    with watched(cores) as seen:
        if in_place:
            target = aclnn_ops.to_device(data)
            result = getattr(aclnn_ops, name)(target, *arguments, out=target, **options).numpy()
        else:
            result = getattr(aclnn_ops, name)(data, *arguments, **options)
    _reference.check(result, getattr(_reference, name)(data, *arguments, **options))
    seen.result = result
    return seen
