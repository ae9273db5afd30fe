"""Contiguous copies of transposed and sliced arrays, beside NumPy's and PyTorch's."""

import functools
import itertools
import math

import numpy as np

import aclnn_ops
from tests.benchmarks.race import Race

# The base's inner axes, or None for a square, and the view of it.
VIEWS = {
    "transpose": (None, lambda x: x.T),
    "transpose-pitch-1024": ((1024,), lambda x: x.T),
    "transpose-tall": ((24,), lambda x: x.T),
    "hwc-to-chw": ((120, 160, 3), lambda x: x.transpose(0, 3, 1, 2)),
    "chw-to-hwc": ((3, 120, 160), lambda x: x.transpose(0, 2, 3, 1)),
    "channels-last": ((64, 28, 28), lambda x: x.transpose(0, 2, 3, 1)),
    "heads": ((128, 12, 64), lambda x: x.transpose(0, 2, 1, 3)),
    "reverse-axes": ((30, 20, 50), lambda x: x.T),
    "columns": ((1500,), lambda x: x[:, 250:1250]),
    "few-columns": ((16,), lambda x: x[:, :10]),
    "every-other": ((2000,), lambda x: x[:, ::2]),
    "rgb-of-rgba": ((500, 4), lambda x: x[..., :3]),
}
SIZES = (1, 8, 64)  # In MiB, of the result.


def _view(inner, take, nbytes, itemsize):
    count = nbytes // itemsize
    if inner is None:
        shape = (math.isqrt(count) + 9,) * 2
    else:
        shape = (max(round(count / take(np.empty((1, *inner), bool)).size), 1), *inner)
    data = np.random.default_rng(0).integers(0, 2**63, math.prod(shape) * itemsize // 8 + 1)
    return take(data.view(f"i{itemsize}")[: math.prod(shape)].reshape(shape))


def _with_torch(view):
    import torch

    return torch.from_numpy(view).contiguous


def speed(run):
    about = (
        "A new contiguous array from a view, named by the bytes of an element and of the result; "
        "`tests/benchmarks/copies.py` has the shapes. The peers are NumPy's `copy` and PyTorch's "
        "`contiguous`."
    )
    race = Race("Copies", about)
    for position, (kind, (inner, take)) in enumerate(VIEWS.items()):
        # Each kind of view meets every element size, and every size of array.
        sizes = itertools.islice(itertools.cycle(SIZES), position, None)
        for itemsize, mebibytes in zip((1, 2, 4, 8), sizes, strict=False):
            if not run.wants(name := f"{kind}, {itemsize} B, {mebibytes} MiB"):
                continue
            view = _view(inner, take, mebibytes << 20, itemsize)
            ours = functools.partial(aclnn_ops.to_device, aclnn_ops.from_dlpack(view))
            assert np.array_equal(np.from_dlpack(ours()), view), name
            race.run(
                name, ours, {"PyTorch": _with_torch(view), "NumPy": view.copy} if run.peers else {}
            )
    yield from race.mean("Copies of views", 1.5)
