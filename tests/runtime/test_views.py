"""Views, casts, fills and refills."""

import contextlib

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import Stream, gather, scatter, to_device
from aclnn_ops._binding.layout import Layout
from tests import simulator

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@given(st.data())
def test_a_layout_is_reshaped_whenever_numpy_needs_no_copy(data):
    view = np.arange(4 * 6 * 2).reshape(4, 6, 2)[data.draw(st.tuples(*map(st.slices, (4, 6, 2))))]
    view = np.broadcast_to(view, (2, *view.shape)).transpose(data.draw(st.permutations(range(4))))
    shape = view.reshape(data.draw(st.sampled_from([(-1,), (2, -1), (-1, 2), (1, -1, 1, 2)]))).shape
    layout = Layout(view.shape, view.dtype, tuple(s // 8 for s in view.strides)).reshaped(shape)
    assert (layout is not None) == (view.size == 0 or np.shares_memory(view.reshape(shape), view))
    if layout is not None:
        seen = np.lib.stride_tricks.as_strided(view, shape, [8 * s for s in layout.strides])
        np.testing.assert_array_equal(seen, view.reshape(shape))


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda a: a[2], IndexError, "out of bounds for axis 0 with size 2"),
        (lambda a: a[0, 0, 0, 0], IndexError, "too many indices"),
        (lambda a: a[::-1], IndexError, "cannot step backwards.*gather_slices"),
        (lambda a: a[[0], [1]], TypeError, "one array at most.*gather"),
        (lambda a: a[[True, False]], TypeError, "no mask.*flatnonzero"),
        (lambda a: a[[0.5]], TypeError, "cast it to an integer type"),
        (lambda a: a[[2]], aclnn_ops.BadIndexError, r"index 2 .* outside \[-2, 2\)"),
        (lambda a: a[True], TypeError, "not bool"),
        (lambda a: a[0.0], TypeError, "not float"),
        (lambda a: a.__setitem__(0, X[0].astype(float)), TypeError, "cast it to .* float32"),
        (lambda a: a.__setitem__(0, [1, 2]), ValueError, r"\(2,\), which cannot fill .*\(3, 4\)"),
        (lambda a: a.__setitem__([0], X), ValueError, "cannot fill"),
        (lambda a: a.__setitem__(0, 1e40), ValueError, "overflows float32"),
        (lambda a: a.transpose(0, 0, 1), ValueError, "each of the array's 3 axes once"),
        (lambda a: a.transpose(0, 1, 3), np.exceptions.AxisError, "axis 3"),
        (lambda a: a.squeeze(0), ValueError, "axes of size 1"),
        (lambda a: a.item(), ValueError, r"has shape \(2, 3, 4\)"),
        (lambda a: a + 1, TypeError, "no arithmetic.*load_operator"),
        (lambda a: 2 * a, TypeError, "no arithmetic"),
        (lambda a: -a, TypeError, "no arithmetic"),
        (lambda a: X @ a, TypeError, "matmul cannot take a DeviceArray.*load_operator"),
        (lambda a: np.exp(a), TypeError, r"exp cannot take.*\.numpy\(\)"),
        (lambda a: np.sum(a), TypeError, r"load_operator.*\.numpy\(\)"),
        (lambda a: np.argsort(a), TypeError, r"call \.numpy\(\)"),
        (lambda a: a.get(), AttributeError, r"no \.get; use \.numpy\(\)"),
        (lambda a: a.mean(), AttributeError, "use std_mean_correction"),
        (lambda a: float(a[0, 0, 0]), TypeError, r"call \.item\(\)"),
        (lambda a: to_device([1e6], dtype="f2"), ValueError, "overflows float16"),
        (lambda a: to_device(np.int64([2**32]), dtype="i4"), ValueError, "overflows int32"),
        (lambda a: to_device(np.int32([70000]), dtype="f2"), ValueError, "overflows float16"),
        (lambda a: to_device(X, dtype="f2", out=a), TypeError, "out has dtype float32"),
        (lambda a: a == 0, TypeError, "compared by value"),
        (lambda a: a != np.float32(1), TypeError, "compared by value"),
        (lambda a: a == X, TypeError, "compared by value"),
        (lambda a: np.zeros(4) != a, TypeError, "compared by value"),
        (lambda a: a < 0, TypeError, "not supported"),
        (lambda a: a.astype(np.int32), TypeError, "float32 to int32.*load_operator"),
        (lambda a: to_device(X[0], out=a), ValueError, "out has shape"),
        (lambda a: to_device(X.astype(float), out=a), TypeError, "out has dtype"),
        (lambda a: to_device(X, out=X), TypeError, "must be a DeviceArray"),
        (lambda a: to_device(X, "sim:1", out=a), ValueError, "the call is on sim:1"),
        (lambda a: aclnn_ops.full(2, 300, np.uint8), ValueError, "overflows uint8"),
        (lambda a: aclnn_ops.full(2, 0.5, np.int32), ValueError, "not a whole number"),
        (lambda a: aclnn_ops.full(2, [1, 2], np.int32), TypeError, "must be a number"),
    ],
)
def test_misuse_is_refused(device, call, kind, text):
    array = to_device(X)
    with pytest.raises(kind, match=text):
        call(array)
    np.testing.assert_array_equal(array.numpy(), X)


def test_numpys_habits(device):
    array = to_device(X.astype(float), dtype=np.float32)
    assert (array.dtype, array.strides, array[:, ::2].T.strides) == ("f4", X.strides, (4, 32, 48))
    assert (array[1, 2, 3].item(), np.shape(array), np.transpose(array).shape) == (
        23,
        X.shape,
        X.T.shape,
    )
    assert array[to_device(1), :, -1].numpy().tolist() == [15, 19, 23]
    assert to_device(array.T, dtype="f2").numpy().tolist() == X.T.tolist()
    assert to_device([[1.0, 2]], dtype="u1").numpy().dtype == np.uint8
    with aclnn_ops.Graph() as graph:
        to_device(-1, out=array[:, 1])
        array[0, :, 0] = 7
    np.testing.assert_array_equal(array.numpy(), X)
    graph.replay()
    assert array[0].numpy().tolist() == [[7, 1, 2, 3], [7, -1, -1, -1], [7, 9, 10, 11]]


def test_a_view_of_many_axes_is_copied(device):
    host = np.arange(2**10, dtype=np.int16).reshape((2,) * 10)
    np.testing.assert_array_equal(to_device(host).T.copy().numpy(), host.T)


def test_a_failed_kernel_spoils_one_column_until_that_is_overwritten(sim):
    table, stream = to_device(X[0]), Stream()
    simulator.fail_kernel(stream)
    to_device(1, out=table[:, 0], stream=stream)
    with pytest.raises(aclnn_ops.AclError, match="507035"):
        table.numpy()
    np.testing.assert_array_equal(table[:, 1:].numpy(), X[0, :, 1:])
    table[:, 0] = 2
    assert table.numpy()[:, 0].tolist() == [2] * 3


def test_an_array_is_still_found_by_identity(device):
    a, b = to_device(X), to_device(X)
    assert (a in [None, b, a], a in {b}, [row.shape for row in a]) == (True, False, [(3, 4)] * 2)


def by_subscript(base):
    return base[1]


def by_pointer(base):
    return aclnn_ops.from_pointer(base.ptr + 16, 4, np.float32, base.device, owner=base)


@pytest.mark.parametrize("view_of", [by_subscript, by_pointer])
def test_a_view_shares_its_bases_ordering_and_late_errors(device, view_of):
    base, slow = to_device(X[0]), Stream()
    view = view_of(base)
    if device != "cpu":
        simulator.delay(slow, 5)
    scatter(view, 0, [0], 70, out=view, stream=slow)
    assert gather(base.reshape(-1), [4], stream=Stream()).numpy() == 70
    scatter(view, 0, to_device([4]), 1, out=view)
    assert base[0].numpy().tolist() == X[0, 0].tolist()
    with pytest.raises(aclnn_ops.BadIndexError):
        base[:2].numpy()
    del base
    others = [aclnn_ops.zeros((3, 4), np.float32) for _ in range(8)]
    assert view.numpy().tolist() == [70, 5, 6, 7]
    assert not others[0].numpy().any()


def test_a_bad_view_is_mended_by_overwriting_it_and_not_its_neighbour(device):
    base = to_device(X[0])
    gather(X[1, 0], to_device([0, 1, 2, 9]), out=base[1])
    to_device([1, 1, 1, 1], out=base[0])
    for _ in range(2):
        with pytest.raises(aclnn_ops.BadIndexError):
            base.numpy()
    to_device(X[1, 1:], out=base[1:])
    np.testing.assert_array_equal(base.numpy(), [[1] * 4, *X[1, 1:]])


def _some_view(rng, arrays):
    """Take the same narrow view of each array of 360 elements."""
    shapes = [(360,), (4, 90), (12, 30), (3, 5, 24), (2, 3, 4, 15)]
    shape = shapes[rng.integers(len(shapes))]
    key = []
    for size in shape:
        start, step = rng.integers(size), rng.choice([1, 1, 2, 7])
        is_whole = size < 15 and rng.random() < 0.6
        key.append(slice(None) if is_whole else slice(start, start + rng.integers(1, 9), step))
    return [array.reshape(shape)[tuple(key)] for array in arrays]


@pytest.mark.parametrize("seed", range(6))
def test_hundreds_of_views_keep_their_own_late_errors(device, seed):
    rng, table = np.random.default_rng(seed), to_device(np.float32([5]), device)
    sources = [table[to_device([value], device)] for value in range(4)]  # Only the first is good.
    base, blamed = table[to_device([1] * 360, device)], np.ones(360, int)
    for _ in range(300):
        value = rng.choice([0, 0, 0, 0, 1, 2, 3])
        view, values = _some_view(rng, [base, blamed])
        view[...], values[...] = sources[value], value
        for view, values in [_some_view(rng, [base, blamed]) for _ in range(3)]:
            if not values.any():
                assert (view.numpy() == 5).all()
                continue
            with pytest.raises(aclnn_ops.BadIndexError) as caught:
                view.numpy()
            assert caught.value.value in values
    with contextlib.suppress(IndexError):
        device.synchronize()


def test_a_good_update_of_a_spoiled_column_does_not_mend_it(device):
    column = to_device(X[0])[:, 1]
    gather(X[1, 0], to_device([0, 1, 9]), out=column)
    column[to_device([0])] = 7
    for _ in range(2):
        with pytest.raises(aclnn_ops.BadIndexError, match="index 9"):
            column.numpy()


def test_views_that_overlap_are_read_before_they_are_written(device):
    array = to_device(np.arange(10))
    to_device(array[:8], out=array[2:])
    assert array.numpy().tolist() == [0, 1, *range(8)]


def test_a_refill_waits_for_nothing_and_earlier_work_sees_the_old_contents(sim):
    fixed, stream, source = to_device(X), Stream(), X + 1
    simulator.delay(stream, 100)
    earlier, busy = to_device(fixed, stream=stream), stream.record()
    assert to_device(source, out=fixed) is fixed
    source[...] = 0
    assert not busy.done
    np.testing.assert_array_equal([earlier.numpy(), fixed.numpy()], [X, X + 1])


def test_float64_is_cast_only_on_cpu():
    assert to_device(X.astype(float), "cpu").astype("f2").numpy().dtype == np.float16
    with pytest.raises(TypeError, match="no float64"):
        to_device(X, "sim").astype(np.float64)


def test_a_strided_array_on_cpu_is_cast_copied_and_refilled():
    for dtype in ("f4", "c16"):
        host = X.astype(dtype)
        borrowed = aclnn_ops.from_dlpack(host.T)
        np.testing.assert_array_equal(to_device(borrowed, "cpu").numpy(), X.T)
        to_device(host.T + 1, out=borrowed)
        np.testing.assert_array_equal(host, X + 1)
    np.testing.assert_array_equal(aclnn_ops.from_dlpack(X.T).astype("f2").numpy(), X.T)


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5), (1,) * 9])
@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, bool),
        (-3, np.int8),
        (2**63, np.uint64),
        (-0.0, np.float32),
        (0.0, np.float32),
        (np.nan, np.float16),
        (0.1, ml_dtypes.bfloat16),
        (1.5, ml_dtypes.float8_e4m3fn),
        (1 + 2j, np.complex64),
        (1 + 2j, np.complex128),
    ],
)
def test_full_equals_numpys(device, shape, value, dtype):
    got, expected = aclnn_ops.full(shape, value, dtype).numpy(), np.full(shape, value, dtype)
    assert (got.shape, got.dtype, got.tobytes()) == (shape, expected.dtype, expected.tobytes())


def test_a_result_never_has_another_calls_dtype_metadata(device):
    gather(np.zeros(3, np.dtype("i2", metadata={"unit": "m"})), [0])
    assert gather(np.zeros(3, "i2"), [0]).dtype.metadata is None


def test_an_absurd_size_is_refused_at_once(device):
    ones, zeros = (np.broadcast_to(v, (1 << 20, 1 << 20)) for v in (np.float32(1), np.int32(0)))
    for call in (
        lambda: aclnn_ops.std_mean_correction(ones),
        lambda: gather(ones, zeros),
        lambda: aclnn_ops.gather_slices(ones[:1], zeros[0]),
        lambda: scatter(np.zeros((1, 1 << 20), np.float32), 0, zeros, 1),
        lambda: scatter(ones, 0, [[0]], 1),
    ):
        with pytest.raises(ValueError, match=r"would visit \d+ elements"):
            call()
