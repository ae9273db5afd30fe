"""Bad arguments and bad indices: the error names the cause, and nothing changes."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.exceptions import AxisError

import aclnn_ops
from aclnn_ops import (
    batch_norm_stats,
    gather,
    gather_slices,
    reduce_std_with_mean,
    scatter,
    scatter_slices,
    segment_reduce,
)
from aclnn_ops import std_mean_correction as std
from tests.operators import strategies as some

X = np.ones((4, 8), np.float32)
INDEX = np.zeros((4, 8), np.int64)
ROW = np.zeros(4, np.float32)
MANY = np.broadcast_to(np.int8(0), (2**32 - 1, 1))

BAD_CALLS = [
    (lambda: std(INDEX), TypeError, "std_mean_correction: x has dtype int64; cast"),
    (lambda: std(np.ma.masked_array(X)), TypeError, "masked array"),
    (lambda: std([np.ma.masked_array(X)]), TypeError, "is a masked array"),
    (lambda: std([[1.0], [1.0, 2.0]]), ValueError, "x is not an array"),
    (lambda: std(np.array(["a"])), TypeError, "dtype <U1"),
    (lambda: std(np.float32(1)), ValueError, "rank of 1 to 8"),
    (lambda: std(X.reshape(*[1] * 8, -1)), ValueError, "rank of 1 to 8"),
    (lambda: std(X, 2), AxisError, "std_mean_correction: axis 2 is out of bounds"),
    (lambda: std(X, (0, -2)), ValueError, r"dim \(0, -2\) names an axis twice"),
    (lambda: std(X, ()), ValueError, "dim is empty"),
    (lambda: std(X, 1.0), TypeError, "dim must be an integer, not 1.0"),
    (lambda: std(X, True), TypeError, "dim must be an integer"),
    (lambda: std(X, (0, 1.0)), TypeError, "each dim must be an integer"),
    (lambda: std(X, 0, axis=1), TypeError, "given twice"),
    (lambda: std(X, correction=-1), ValueError, "correction is -1"),
    (lambda: std(X, correction=0.5), TypeError, "correction must be an integer"),
    (lambda: std(X, keepdim="no"), TypeError, "True or False"),
    (lambda: std(X, dtype=np.float16), TypeError, "dtype is float16"),
    (lambda: std(X, 1, out=ROW), TypeError, "out must be a pair"),
    (lambda: std(X, 1, out=(ROW, ROW)), ValueError, "the two arrays of out overlap"),
    (lambda: std(X, 0, out=(ROW, ROW)), ValueError, r"out\[0\] has shape \(4,\)"),
    (lambda: std(X, device="gpu"), ValueError, "device is 'gpu'"),
    (lambda: std(X, device=0), TypeError, "device must be a Device or a name"),
    (lambda: std(X, stream=1234), TypeError, "Stream.from_handle"),
    (lambda: batch_norm_stats(ROW), ValueError, "rank of 2 to 8"),
    (lambda: batch_norm_stats(X, -1e-5), ValueError, "eps is -1e-05"),
    (lambda: batch_norm_stats(X, np.nan), ValueError, "eps is nan"),
    (lambda: batch_norm_stats(X, "1"), TypeError, "eps must be a number"),
    (lambda: reduce_std_with_mean(X, ROW), ValueError, r"mean has shape \(4,\)"),
    (lambda: reduce_std_with_mean(X, X[:2]), ValueError, r"mean has shape \(2, 8\)"),
    (lambda: reduce_std_with_mean(X, X.astype("f2")), TypeError, "mean has dtype float16"),
    (lambda: reduce_std_with_mean(X, X, eps=0.1), ValueError, "only with invert"),
    (lambda: gather(X, [0, 1]), ValueError, "equal ranks.*gather_slices"),
    (
        lambda: gather(X[:2], INDEX, 1),
        ValueError,
        r"\(4, 8\) exceeds x shape \(2, 8\) in dimension 0",
    ),
    (lambda: gather(X, X), TypeError, "index has dtype float32"),
    (lambda: gather(X, INDEX > 0), TypeError, "index has dtype bool"),
    (lambda: gather(X.astype(complex), INDEX), TypeError, "complex128"),
    (lambda: gather(X.astype(object), INDEX), TypeError, "object"),
    (lambda: gather(X, INDEX, -3), AxisError, "gather: axis -3"),
    (lambda: gather(X, INDEX, 0, axis=1), TypeError, "given twice"),
    (lambda: gather(X, INDEX, out=INDEX), TypeError, "out has dtype int64"),
    (lambda: gather(X, INDEX, out=[0]), TypeError, "out must be an array"),
    (lambda: gather(X, INDEX, out=np.broadcast_to(X, X.shape)), ValueError, "read-only"),
    (
        lambda: gather(ROW, [0, 0], out=np.ndarray(2, "f4", ROW.copy(), 0, 0)),
        ValueError,
        "overlaps itself",
    ),
    (lambda: gather(ROW, [2**70]), IndexError, "1180591620717411303424"),
    (lambda: gather(ROW[:0], [0]), IndexError, r"outside \[0, 0\)"),
    (lambda: gather_slices(X[:, :0], [4]), IndexError, r"index 4 at position \(0,\)"),
    (lambda: scatter(X, 0, INDEX), TypeError, "updates is missing"),
    (lambda: scatter(X, 0, [0], 1), ValueError, "scatter_slices"),
    (lambda: scatter(X, 0, INDEX, X[0]), ValueError, "equal ranks"),
    (lambda: scatter(X, 0, INDEX, X[:, :7]), ValueError, r"updates shape \(4, 7\) in dimension 1"),
    (lambda: scatter(X, 0, INDEX, X.astype(float)), TypeError, "updates has dtype float64"),
    (lambda: scatter(X, 0, INDEX, X, "largest"), ValueError, "reduce is 'largest'.*'amax'"),
    (lambda: scatter(X, 0, INDEX, X, ["add"]), ValueError, "reduce is"),
    (lambda: scatter(INDEX, 0, INDEX, 1, "mean"), TypeError, "mean of int64"),
    (lambda: scatter(INDEX > 0, 0, INDEX, 1, "add"), TypeError, "bool can only be overwritten"),
    (lambda: scatter(INDEX, 0, INDEX, 1.5), ValueError, "1.5, which is not a whole number"),
    (lambda: scatter(INDEX, 0, INDEX, np.nan), ValueError, "not a whole number"),
    (lambda: scatter(INDEX[0], 0, [0, 0, 0], [0, 0.5, 1]), ValueError, "not a whole number"),
    (lambda: scatter(INDEX, 0, INDEX, 2**63), ValueError, "overflows int64"),
    (lambda: scatter(INDEX.astype("u1"), 0, INDEX, -1), ValueError, "overflows uint8"),
    (lambda: scatter(X.astype("f2"), 0, INDEX, 70000), ValueError, "overflows float16"),
    (lambda: scatter(X, 0, INDEX, 10**400), ValueError, "overflows float32"),
    (lambda: scatter(X, 0, INDEX, 1j), TypeError, "complex128 values"),
    (lambda: scatter(X, 0, INDEX, None), TypeError, "updates has dtype object"),
    (lambda: scatter_slices(X, 0, [0, 1], X), ValueError, r"must be \(2, 8\)"),
    (
        lambda: scatter(X, 0, MANY, 1, "mean"),
        ValueError,
        r"scatter: a mean takes fewer than 2\*\*32",
    ),
    (lambda: scatter_slices(X, 1, MANY, 1, "mean"), ValueError, "along dim, not 4294967295"),
    (
        lambda: scatter(ROW, 0, np.broadcast_to(0, 2**32), 1, "mean", out=ROW),
        ValueError,
        "along dim, not 4294967296",
    ),
]


@pytest.mark.once_per_device
@pytest.mark.parametrize(("call", "kind", "text"), BAD_CALLS, ids=[text for *_, text in BAD_CALLS])
def test_a_bad_argument_is_named(target, call, kind, text):
    std(X, 1), std(X, (0, 1)), gather(X, INDEX)  # A cached plan must not let a near miss through.
    with pytest.raises(kind, match=text) as caught:
        call()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert (X == 1).all()
    assert not ROW.any()


@pytest.mark.once_per_device
def test_float64_arithmetic_needs_the_cpu(target):
    x = np.ones(3)
    assert gather(x, [0]).tolist() == [1]
    for call in (lambda: std(x).mean, lambda: scatter(x, 0, [0], 1, "multiply")[0]):
        if target.is_cpu:
            assert call() == 1
        else:
            with pytest.raises(TypeError, match="no float64 arithmetic; cast"):
                call()


JUNK = st.sampled_from(
    [
        None,
        0,
        1,
        -1,
        9,
        2**70,
        0.5,
        np.nan,
        True,
        "add",
        b"x",
        (),
        (0,),
        [1, 0],
        [[0]],
        {},
        object(),
        X,
        INDEX,
        ROW,
        X[:0],
        INDEX[0],
        np.int8(1),
        np.array(0),
    ]
)


@pytest.mark.once_per_device
@pytest.mark.parametrize(
    ("operator", "good"),
    [
        (std, (X, 0, 1, False)),
        (batch_norm_stats, (X, 0.1)),
        (reduce_std_with_mean, (X, X, 0, 1, False, True, 0.1)),
        (gather, (X, INDEX, 0)),
        (gather_slices, (X, INDEX, 0)),
        (scatter, (X, 0, INDEX, X, "add")),
        (scatter_slices, (X, 0, INDEX[:, 0], X, "add")),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
@given(changes=st.dictionaries(st.integers(0, 6), JUNK, min_size=1, max_size=2))
def test_any_argument_gives_a_result_or_an_error_that_names_the_operator(
    target, operator, good, changes
):
    arguments = [changes.get(position, value) for position, value in enumerate(good)]
    try:
        message = f"{operator.__name__}: {operator(*arguments)}"
    except (TypeError, ValueError, IndexError) as error:
        message = str(error)
    assert message.startswith(f"{operator.__name__}: ")


BAD_VALUES = [
    ("i8", -1),
    ("i8", 2**32),
    ("i8", -(2**63)),
    ("i4", -(2**31)),
    ("i4", None),
    ("i8", None),
    ("i1", -1),
    ("u8", 2**64 - 1),
    ("u4", 2**32 - 1),
]


@given(
    st.data(),
    some.generators,
    st.sampled_from(BAD_VALUES),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_the_first_bad_index_is_named_and_nothing_changes(
    target, data, rng, bad, is_gather, is_slices, is_on_device
):
    shape = data.draw(some.shapes().filter(all))
    dim = data.draw(st.integers(0, len(shape) - 1))
    index = rng.integers(0, min(shape[dim], 127), shape[dim] if is_slices else shape, bad[0])
    value = shape[dim] if bad[1] is None else bad[1]
    positions = rng.integers(0, index.size, 3)
    index.flat[positions] = value
    where = tuple(map(int, np.unravel_index(positions.min(), index.shape)))
    index = data.draw(st.sampled_from(some.LAYOUTS))(index)
    index = aclnn_ops.to_device(index) if is_on_device else index
    x = rng.random(shape, np.float32).astype(data.draw(st.sampled_from(some.FLOATS)))
    before, out = x.copy(), data.draw(st.sampled_from([None, x, x.copy()]))

    def call():
        if is_gather:
            return (gather_slices if is_slices else gather)(x, index, dim, out=out)
        reduce = data.draw(st.sampled_from([None, "add"]))
        return (scatter_slices if is_slices else scatter)(x, dim, index, before, reduce, out=out)

    with pytest.raises(IndexError) as caught:
        some.to_numpy(call())
    assert f"index {value} at position {where} is outside [0, {shape[dim]})" in str(caught.value)
    assert x.tobytes() == before.tobytes()
    assert out is None or out.tobytes() == before.tobytes()


HUGE = 2**35


@pytest.mark.once_per_device
@pytest.mark.parametrize("dtype", ["i1", "i4", "i8"])
@pytest.mark.parametrize(
    ("values", "shape", "call", "position"),
    [
        ([0, 9], (HUGE, 2), lambda index: scatter(X, 0, index, 1, "add"), (0, 1)),
        ([[0], [9]], (2, HUGE), lambda index: scatter(X, 1, index, 1), (1, 0)),
        ([[0], [9]], (2, HUGE), lambda index: scatter_slices(X, 0, index, 1), (1, 0)),
        ([[0], [9]], (2, HUGE), lambda index: gather_slices(X[:, :0], index), (1, 0)),
        ([[0], [9]], (2, HUGE), lambda index: segment_reduce(X, index=index), (1, 0)),
        (9, HUGE, lambda index: segment_reduce(X, [0, 0], index=index), (0,)),
        (0, HUGE, lambda index: segment_reduce(X, [0, HUGE, 9], index=index), (2,)),
        (9, HUGE, lambda offsets: segment_reduce(X[:, :0], offsets), (0,)),
        (
            [[9], [0], [9]],
            (3, HUGE),
            lambda index: segment_reduce(X, index=index, lengths=[0, HUGE, 1]),
            (2, 0),
        ),
        (
            [0] * (2**18 - 1) + [9],
            (2**17, 2**18),
            lambda index: segment_reduce(X, index=index, lengths=np.arange(2**17) + 2**17 + 1),
            (2**17 - 1, 2**18 - 1),
        ),
    ],
)
def test_a_bad_value_is_found_without_expanding_a_broadcast(
    target, dtype, values, shape, call, position
):
    index = np.broadcast_to(np.array(values, dtype), shape)
    if target.has_our_kernels:
        with pytest.raises(aclnn_ops.BadIndexError) as caught:
            call(index)
        assert (caught.value.value, caught.value.position) == (9, position)
    else:
        with pytest.raises(NotImplementedError, match="index beyond int32"):
            call(index)
