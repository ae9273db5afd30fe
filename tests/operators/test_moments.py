import base64
import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import Moments, _reference, testing
from tests.operators import strategies as some

once = pytest.mark.once_per_device

# Written by the first version that had Moments. Every later one must load it, so never change it.
STORED = """
gASV6QAAAAAAAACMCWFjbG5uX29wc5SMB01vbWVudHOUk5RLA4wWbnVtcHkuX2NvcmUubXVsdGlhcnJheZSMDF9yZWNvbnN0
cnVjdJSTlIwFbnVtcHmUjAduZGFycmF5lJOUSwCFlEMBYpSHlFKUKEsBSwFLAoaUaAaMBWR0eXBllJOUjAJmOJSJiIeUUpQo
SwOMATyUTk5OSv////9K/////0sAdJRiiUMQmpmZmZmZuT8AAAAAAADwf5R0lGJoBWgISwCFlGgKh5RSlChLAUsBSwKGlGgS
iUMQAAAAAAAABEAAAAAAAAD4f5R0lGKHlFKULg==
"""


def check(moments, x, dim, correction=1):
    with np.errstate(all="ignore"):
        results = moments.std(correction).astype(np.float32), moments.mean.astype(np.float32)
    expected = _reference.std_mean_correction(x, dim, correction, dtype=np.float32)
    return _reference.check(results, expected)


def merged_at_random(parts, rng):
    parts = list(parts)
    while len(parts) > 1:
        parts.append(parts.pop(rng.integers(len(parts))) + parts.pop(rng.integers(len(parts))))
    return parts[0]


@once
@settings(max_examples=max(30, settings.default.max_examples // 2))
@given(st.data(), some.generators, st.booleans())
def test_any_batches_in_any_grouping(target, data, rng, on_device):
    call = data.draw(testing.calls("std_mean_correction", dtypes=some.float_types(target)))
    (x,), dim = call.args, call.kwargs["dim"]
    axis = 0 if dim is None else int(np.ravel(dim)[0])
    batches = np.split(x, np.sort(rng.integers(0, x.shape[axis] + 1, 3)), axis)
    parts = [Moments.of(aclnn_ops.to_device(b) if on_device else b, dim) for b in batches]
    check(merged_at_random(parts, rng), x, dim, call.kwargs["correction"])


@pytest.mark.parametrize("rows", [2, 16, 17, 3000])
@pytest.mark.parametrize("dim", [0, 1])
def test_a_large_mean_with_a_small_spread(target, rows, dim):
    """The means of float32 batches are off by up to 1/32 here, which would spoil the std."""
    x = np.random.default_rng(0).normal(1e6, 0.25, (3 * rows, 19)).astype(np.float32)
    x = np.ascontiguousarray(x.T if dim else x)
    total = sum(Moments.of(batch, dim) for batch in np.split(x, 3, dim))
    assert check(total, x, dim) < 1e-5
    np.testing.assert_allclose(total.mean, x.mean(dim, np.float64), rtol=0, atol=1e-5)


@once
def test_constants_inf_and_nan(target):
    x = np.float32([[1000.1, np.inf, 1, -np.inf], [1000.1, 2, np.nan, 2], [1000.1, 4, 2, np.inf]])
    total = Moments.of(x[:1], 0) + Moments.of(x[1:], axis=0)
    np.testing.assert_array_equal(total.mean, [x[0, 0], np.inf, np.nan, np.nan])
    np.testing.assert_array_equal(total.std(), [0, np.nan, np.nan, np.nan])


def test_batches_from_two_devices_merge():
    x = np.random.default_rng(0).normal(288, 5, (50, 3)).astype(np.float32)
    check(Moments.of(x[:9], 0, device="sim") + Moments.of(x[9:], 0, device="cpu"), x, 0)


def test_the_formulas():
    moments = Moments(4, [1, 2], [12, 0])
    assert moments.var().tolist() == [4, 0]
    assert moments.std().tolist() == [2, 0]
    assert moments.var(0).tolist() == [3, 0]
    assert moments.std(4).tolist() == [0, 0]
    assert moments.invstd(1).tolist() == [0.5, 1]
    assert moments.invstd(0)[1] == np.inf
    everything = Moments.of(np.float16([1, 3]), device="cpu")
    assert (everything.count, everything.mean.shape, everything.std().shape) == (2, (), ())


def test_an_empty_batch_changes_nothing():
    moments, empty = Moments(4, [1, 2], [12, 0]), Moments.of(np.empty((0, 2)), 0, device="cpu")
    assert moments + empty == empty + moments == Moments(0, 0, 0) + moments == moments
    assert (Moments(0, 0, 0) + empty).mean.shape == (2,)
    assert np.isnan([empty.mean, empty.std(), empty.var(0), empty.invstd()]).all()


def test_it_cannot_be_changed():
    mean = np.array([1.0, 2.0])
    moments = Moments(4, mean, [12, 0])
    mean[0] = 5
    with pytest.raises(AttributeError, match="cannot be changed"):
        moments.count = 5
    with pytest.raises(ValueError, match="WRITEABLE"):
        moments.mean.flags.writeable = True
    assert {moments: "found"}[Moments(4, [1, 2], [12, 0])] == "found"
    assert moments != Moments(4, [1, 2], [12, 1])


def test_it_pickles_as_a_call_of_its_constructor():
    moments = Moments(3, [[0.1, np.inf]], [[2.5, np.nan]])
    assert pickle.loads(base64.b64decode(STORED)) == moments
    assert pickle.loads(pickle.dumps(moments)) == copy.deepcopy(moments) == moments
    assert pickle.dumps(moments, 0).startswith(b"caclnn_ops\nMoments\n")


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: Moments(-1, 0, 0), ValueError, "count is -1"),
        (lambda: Moments(1.5, 0, 0), TypeError, "count"),
        (lambda: Moments(1, [0, 0], 0), ValueError, r"shape \(2,\)"),
        (lambda: Moments(1, 0, -1), ValueError, "squares holds -1"),
        (lambda: Moments(1, "0", 0), TypeError, "mean"),
        (lambda: Moments(1, 0, 0) + Moments(1, [0], [0]), ValueError, "the same dims"),
        (lambda: Moments(1, 0, 0) + 1, TypeError, "unsupported operand"),
        (lambda: np.zeros(2) + Moments(1, 0, 0), TypeError, "Moments|NumPy"),
        (lambda: Moments(1, 0, 0).std(-1), ValueError, "correction is -1"),
        (lambda: Moments(1, 0, 0).invstd(-1), ValueError, "eps is -1"),
        (lambda: Moments.of(np.arange(3)), TypeError, "Moments.of: x has dtype int64"),
        (lambda: Moments.of(np.ones(3), ()), ValueError, "dim is empty"),
        (lambda: Moments.of(np.ones(3), device="sim"), TypeError, "no float64"),
    ],
)
def test_a_mistake_is_named(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()
