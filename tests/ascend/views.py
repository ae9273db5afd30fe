"""Strided views on `sim`, for the tests and benchmarks of the Ascend copy."""

import numpy as np

import aclnn_ops
from aclnn_ops._binding.layout import Layout
from aclnn_ops._calls import copies
from aclnn_ops._runtime.launch import launch


def _same_view(on_device, base, view):
    strides = tuple(stride // view.itemsize for stride in view.strides)
    offset = view.ctypes.data - base.ctypes.data
    return on_device._view(Layout(view.shape, view.dtype, strides), offset)


def copy_on_sim(source, read, target, write):
    """Return `target` after `write(target)[...] = read(source)` on sim.

    Both arrays are contiguous, and the two functions make NumPy views of them.
    """
    written = write(target)
    taken = np.broadcast_to(read(source), written.shape)
    from_device, to_device = (aclnn_ops.to_device(array, "sim") for array in (source, target))
    views = _same_view(from_device, source, taken), _same_view(to_device, target, written)
    launch(copies._CAST, to_device._opened.default_stream(), views)
    return to_device.numpy()


def check_copy(result, source, read, target, write):
    """Compare every element with NumPy's, those outside the view included."""
    expected = target.copy()
    write(expected)[...] = read(source)
    assert np.array_equal(result, expected), f"they differ at {np.argwhere(result != expected)[0]}"


def noise(rng, shape, size):
    """Return any bits, in unsigned elements of `size` bytes."""
    bits = np.frombuffer(rng.bytes(int(np.prod(shape)) * size), f"u{size}")
    return bits.reshape(shape)
