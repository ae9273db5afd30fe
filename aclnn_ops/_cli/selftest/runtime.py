"""The self-test's checks of streams, device arrays and late errors."""

from collections.abc import Iterator

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from aclnn_ops._cli.selftest.checks import Check, values


def _chain_across_streams() -> None:
    x, index = values((64, 300), "float32"), np.arange(63, -1, -1, dtype=np.int16)
    with aclnn_ops.Stream():
        rows = aclnn_ops.gather_slices(aclnn_ops.to_device(x), aclnn_ops.to_device(index))
    with aclnn_ops.Stream() as stream:
        total = aclnn_ops.scatter_slices(aclnn_ops.zeros(x.shape, x.dtype), 0, index, rows, "add")
        stream.record().synchronize()
    _reference.check(
        total.numpy(aclnn_ops.empty_pinned(x.shape, x.dtype)), _reference.Expected(x, x.dtype)
    )


def _bad_index_on_the_device() -> None:
    x = values((1000,), "float32")
    target = aclnn_ops.to_device(x)
    aclnn_ops.scatter(target, 0, aclnn_ops.to_device([3, 2**32]), 0, out=target)
    try:
        target.numpy()
    except IndexError:
        _reference.check(target.numpy(), _reference.Expected(x, x.dtype))
    else:
        raise AssertionError("no IndexError was raised")


def checks() -> Iterator[Check]:
    yield "runtime: a chain across streams", _chain_across_streams
    yield "runtime: a bad index on the device", _bad_index_on_the_device
