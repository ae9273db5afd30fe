"""normalize beside NumPy, PyTorch and JAX, and beside a copy of the same bytes."""

import functools
import math
from statistics import geometric_mean, median

import numpy as np

import aclnn_ops
from tests.benchmarks import normalize_cases
from tests.benchmarks.report import duration, row, table, times
from tests.benchmarks.section import at_least, at_most
from tests.benchmarks.timing import once, our_time, peer_time, settle

SIZES = {"cached": 4 << 20, "memory": 96 << 20}


def with_numpy(case, x, mean, invstd, weight=None, bias=None):
    def call():
        y = x - mean
        y *= invstd
        if weight is not None:
            y *= weight
            y += bias
        return y.astype(x.dtype, copy=False)

    return call


def with_torch(case, x, **given):
    import torch

    x = torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, case.dtype))
    mean, invstd, *affine = map(torch.from_numpy, given.values())
    if case.statistics == (1,) and case.affine in ((1,), None):  # It has one kernel for this.
        channels = [parameter.ravel() for parameter in (mean, invstd**-2, *affine)]
        return functools.partial(torch.nn.functional.batch_norm, x, *channels, eps=1e-30)

    def call():
        y = (x - mean).mul_(invstd)
        return (torch.addcmul(affine[1], y, affine[0], out=y) if affine else y).to(x.dtype)

    return call


def with_jax(case, x, **given):
    import jax

    @jax.jit
    def fused(x, mean, invstd, weight=None, bias=None):
        y = (x.astype("float32") - mean) * invstd
        return (y if weight is None else y * weight + bias).astype(x.dtype)

    arrays = [jax.device_put(array) for array in (x, *given.values())]
    fused(*arrays).block_until_ready()  # Compiles it.
    return lambda: fused(*arrays).block_until_ready()


PEERS = {"JAX": with_jax, "PyTorch": with_torch, "NumPy": with_numpy}


def _over_a_copy(call, x, given):
    """Alternate with a copy that moves as many bytes, since memory's speed drifts."""
    moved = 2 * x.nbytes + sum(parameter.nbytes for parameter in given.values())
    source = np.ones(moved // 2, np.uint8)
    target = aclnn_ops.empty(source.shape, source.dtype)
    copy = functools.partial(aclnn_ops.to_device, source, out=target)
    settle()
    copy()
    return median(once(call) / once(copy) for _ in range(15))


def speed(run):
    about = (
        "x has 4 MiB (`cached`) or 96 MiB (`memory`), and the parameters are float32; "
        "`tests/benchmarks/normalize_cases.py` has the shapes. PyTorch runs its fused `batch_norm` "
        "where that applies, and JAX one jitted expression. The copy is our own, on all threads "
        "with streaming stores, of as many bytes as the call reads and writes."
    )
    headings = "Case", "Ours", "Fastest peer", "Its time", "Speed-up", "Over a copy"
    table("normalize", *headings, about=about)
    speedups, over_copies = {}, {}
    for case in normalize_cases.CASES:
        for size, nbytes in SIZES.items():
            if not run.wants(name := f"{case.name}-{size}"):
                continue
            x, given = case.operands(nbytes)
            call = functools.partial(aclnn_ops.normalize, x, **given)
            normalize_cases.check(call(), x, given)
            ours, fastest, best = our_time(call), "-", math.inf
            for peer, prepare in PEERS.items() if run.peers else ():
                if (seconds := peer_time(prepare(case, x, **given), best)) < best:
                    fastest, best = peer, seconds
            if run.peers:
                speedups[name] = best / ours
            if size == "memory":
                over_copies[name] = _over_a_copy(call, x, given)
            ratios = [times(ratios.get(name, math.nan)) for ratios in (speedups, over_copies)]
            row(name, duration(ours), fastest, duration(best if run.peers else math.nan), *ratios)
    if speedups:
        worst = min(speedups, key=speedups.get)
        yield at_least("normalize, geometric mean", 2, geometric_mean(speedups.values()))
        yield at_least("normalize, worst case", 2, speedups[worst], worst)
    if over_copies:
        worst, mean = max(over_copies, key=over_copies.get), geometric_mean(over_copies.values())
        yield at_most("normalize over a copy, geometric mean", 1.3, mean)
        yield at_most("normalize over a copy, worst case", 1.3, over_copies[worst], worst)
