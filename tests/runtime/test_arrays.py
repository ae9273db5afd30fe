import gc
import pickle
import weakref

import numpy as np
import pytest

import aclnn_ops
from tests import simulator
from tests.operators.strategies import LAYOUTS, MOVABLE, random_bits

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("shape", [(), (0, 3), (5, 7)])
def test_every_dtype_makes_the_round_trip(device, shape):
    for dtype in [*MOVABLE, np.dtype("c16")]:
        x = random_bits(np.random.default_rng(0), shape, dtype)
        array = aclnn_ops.to_device(x)
        assert (array.shape, array.dtype, array.device, array.nbytes) == (
            shape,
            dtype,
            device,
            x.nbytes,
        )
        assert array.numpy().tobytes() == x.tobytes()
        assert aclnn_ops.zeros(shape, dtype).numpy().tobytes() == bytes(x.nbytes)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_both_ways_always_copy(device, layout):
    x, out = layout(X), layout(X * 0)
    array = aclnn_ops.to_device(x)
    x[...] = -1
    array.numpy()[...] = -2
    assert array.numpy(out) is out
    np.testing.assert_array_equal(out, X)


def test_a_device_array_is_copied_on_its_device_or_to_another(device):
    array = aclnn_ops.to_device(X)
    copies = [aclnn_ops.to_device(array, name) for name in (device, "sim:1", "cpu")]
    aclnn_ops.scatter_slices(array, 0, [0, 1], 0, out=array)
    for copy in copies:
        np.testing.assert_array_equal(copy.numpy(), X)


def test_reshape_is_a_view(device):
    array = aclnn_ops.to_device(X)
    view = array.reshape(-1, 4)
    assert (view.shape, view.ptr, len(view), array.reshape((24,)).ndim) == ((6, 4), array.ptr, 6, 1)
    aclnn_ops.scatter_slices(view, 0, [5], 9, out=view)
    assert (array.numpy()[1, 2] == 9).all()


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda a: a.reshape(5, -1), ValueError, "cannot take shape"),
        (lambda a: a.reshape(-1, -1), ValueError, "cannot take shape"),
        (lambda a: a.numpy(X[0]), ValueError, "out has shape"),
        (lambda a: a.numpy(X.astype(float)), TypeError, "out has dtype"),
        (np.asarray, TypeError, r"call \.numpy"),
        (pickle.dumps, TypeError, "cannot be copied or pickled"),
        (bool, TypeError, "no truth value"),
        (
            lambda a: aclnn_ops.gather_slices(a, [0], device="sim:1"),
            ValueError,
            "move it with to_device",
        ),
        (
            lambda a: aclnn_ops.gather_slices(a, aclnn_ops.to_device([0], "sim:1")),
            ValueError,
            "an operand is on sim:1",
        ),
        (lambda a: aclnn_ops.to_device(np.ma.masked_array(X)), TypeError, "masked"),
        (lambda a: aclnn_ops.to_device(["a"]), TypeError, "dtype <U1"),
        (lambda a: aclnn_ops.empty((2, -1), "f4"), ValueError, "negative size"),
        (lambda a: aclnn_ops.empty(2.0, "f4"), TypeError, "must be an integer"),
        (lambda a: aclnn_ops.empty((2**40, 2**40), "f4"), ValueError, "too large"),
        (lambda a: aclnn_ops.empty(2**50, "f4"), aclnn_ops.OutOfMemoryError, "GiB requested"),
        (lambda a: aclnn_ops.from_pointer(0, 3, "f4", a.device), ValueError, "null"),
        (lambda a: aclnn_ops.from_pointer(a.ptr + 1, 3, "f4", a.device), ValueError, "not aligned"),
        (lambda a: aclnn_ops.from_pointer(-4, 3, "f4", a.device), ValueError, "not an address"),
        (lambda a: aclnn_ops.from_pointer(a.ptr, 3, ">f4", a.device), TypeError, "byte order"),
    ],
)
def test_misuse_is_refused(device, call, kind, text):
    with pytest.raises(kind, match=text):
        call(aclnn_ops.to_device(X))


def test_a_borrowed_pointer_may_point_into_a_block(device):
    whole = aclnn_ops.to_device(X)
    part = aclnn_ops.from_pointer(whole.ptr + 12, (3, 2), np.float32, device, owner=whole)
    assert aclnn_ops.std_mean_correction(part, 1).mean.numpy().tolist() == [3.5, 5.5, 7.5]


def test_the_owner_lives_until_queued_work_is_done(sim):
    owner = aclnn_ops.to_device(X)
    alive = weakref.ref(owner)
    mean = aclnn_ops.std_mean_correction(
        aclnn_ops.from_pointer(owner.ptr, 24, "f4", sim, owner=owner)
    ).mean
    del owner
    gc.collect()
    assert alive() is not None
    sim.synchronize()
    assert alive() is None
    assert mean.numpy() == 11.5


def test_pinned_memory_lives_as_long_as_its_views(sim):
    before = simulator.usage().pinnedBytes
    view = aclnn_ops.empty_pinned((3, 3, 4), np.float32)[1:]
    sim.empty_cache()
    assert simulator.usage().pinnedBytes == before + 144
    np.testing.assert_array_equal(aclnn_ops.to_device(X).numpy(view), X)


def test_borrowing_behind_a_busy_stream_does_not_ask_about_every_earlier_array(sim):
    memory, index, stream = aclnn_ops.zeros(4, "f4"), aclnn_ops.to_device([1]), aclnn_ops.Stream()
    sim.synchronize()
    simulator.delay(stream, 1000)
    owners, before = [], simulator.usage().calls
    for _ in range(300):
        array = aclnn_ops.from_pointer(memory.ptr, 4, "f4", sim, owner=(owner := np.zeros(1)))
        aclnn_ops.gather(array, index, stream=stream)
        owners.append(weakref.ref(owner))
    assert simulator.usage().calls - before < 300 * 30
    del array, owner
    stream.synchronize()
    assert [ref() for ref in owners] == [None] * 300
