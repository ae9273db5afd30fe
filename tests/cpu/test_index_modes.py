"""Negative indices, repeated updates and the mean, in each layout of the CPU kernels."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aclnn_ops
from tests.cpu.index_cases import LAYOUTS, check, expected_layout, indices, values
from tests.cpu.layouts import last_layout

pytestmark = pytest.mark.usefixtures("isa")
layouts = pytest.mark.parametrize("layout", LAYOUTS)

FLOATS = [np.float32, np.float16, ml_dtypes.bfloat16, np.float64]
INTEGERS = [np.int8, np.int16, np.int64]


@st.composite
def negative_calls(draw, shapes):
    """Draw data, dim, an index of which a share is negative, and the mode."""
    shape, dim, count = draw(st.sampled_from(shapes))
    x = values(shape, draw(st.sampled_from(FLOATS + INTEGERS)))
    index = indices(shape, dim, count, draw(st.sampled_from([np.int32, np.int64])))
    negative = draw(st.sampled_from(["wrap", "skip"]))
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    chosen = rng.random(index.shape) < draw(st.sampled_from([0.4, 0.02, 1]))
    if negative == "wrap":
        index[chosen] -= shape[dim]
    else:  # Cut to fewer bits, the last two would name slot 0.
        index[chosen] = rng.choice([-1, -(2**16), np.iinfo(index.dtype).min], chosen.sum())
    return x, dim, index, negative


def reductions(x):
    names = [None, "add", "multiply", "amax", "amin"]
    return st.sampled_from(names if x.dtype.kind == "i" else ["mean", *names])


@layouts
@settings(max_examples=20)
@given(data=st.data())
def test_negative_indices(isa, layout, data):
    x, dim, index, negative = data.draw(negative_calls(LAYOUTS[layout]))
    options = {"negative": negative} | ({"fill_value": -7} if negative == "skip" else {})
    check("gather", x, index, dim, **options, layout=expected_layout(layout, isa, x, dim))

    reduce, repeated = data.draw(reductions(x)), data.draw(st.sets(st.integers(0, x.ndim - 1)))
    shape = [1 if axis in repeated else size for axis, size in enumerate(index.shape)]
    options = {"negative": negative, "include_self": data.draw(st.booleans())}
    # Repeated updates may turn a selection's walk along the lanes.
    name = None if repeated else expected_layout(layout, isa, x, dim, reduce)
    check("scatter", x, dim, index, values(shape, x.dtype), reduce, **options, layout=name)


@settings(max_examples=40)
@given(data=st.data())
def test_negative_indices_of_slices(data):
    x, _, index, negative = data.draw(negative_calls([((9,), 0, 600), ((5000,), 0, 3000)]))
    width = data.draw(st.sampled_from([2, 7, 33]))
    x = values((len(x), width), x.dtype)
    options = {"negative": negative} | ({"fill_value": -7} if negative == "skip" else {})
    check("gather_slices", x, index, 0, **options, layout="slices")

    shape = data.draw(st.sampled_from([(len(index), width), (len(index), 1), (1, width)]))
    options = {"negative": negative, "include_self": data.draw(st.booleans())}
    check(
        "scatter_slices", x, 0, index, values(shape, x.dtype), data.draw(reductions(x)), **options
    )
    assert last_layout().startswith("slices")


@layouts
@pytest.mark.parametrize("negative", ["wrap", "skip"])
def test_an_index_just_out_of_range_is_still_bad(layout, negative):
    for shape, dim, count in LAYOUTS[layout][-2:]:
        x, size = values(shape, np.float32), shape[dim]
        for position, bad in [(0, size), (-1, size), (0, -size - 1), (-1, -(2**32))]:
            if bad < 0 and negative == "skip":
                continue
            index, out = indices(shape, dim, count) - size, x.copy()
            index.flat[position] = bad
            with pytest.raises(IndexError, match=f"index {bad} "):
                aclnn_ops.gather(x, index, dim, negative=negative)
            with pytest.raises(IndexError, match=f"index {bad} "):
                aclnn_ops.scatter(x, dim, index, 1, negative=negative)
            with pytest.raises(IndexError, match=f"index {bad} "):
                aclnn_ops.scatter(out, dim, index, 1, negative=negative, out=out)
            assert np.array_equal(out, x)


def means(terms, include_self):
    """Yield the mean of `terms` from each layout. With include_self, the data holds the first."""
    updates = terms[1:] if include_self else terms
    for layout, shape, dim in [
        ("tile", (2,), 0),
        ("slot table", (max(2**20, 256 * len(terms)),), 0),
        ("slices with a slot table", (2, 17), 0),
    ]:
        if shape[0] > 2**22:
            continue
        x, index = np.full(shape, terms[0]), np.zeros(len(updates), np.int32)
        rows = np.broadcast_to(updates, (*shape[1:], len(updates))).T
        result = aclnn_ops.scatter_slices(x, dim, index, rows, "mean", include_self=include_self)
        assert last_layout() == layout
        assert np.array_equal(result[1], x[1], equal_nan=True)
        yield from result[0].ravel()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("include_self", [False, True])
def test_a_mean_of_many_equal_terms_is_that_term(dtype, include_self):
    most = ml_dtypes.finfo(dtype)
    for term, count in [(288.1, 300_000), (most.max, 999), (most.smallest_subnormal, 999)]:
        for mean in means(np.full(count, term, dtype), include_self):
            error = abs(float(mean) - float(dtype(term))) / float(dtype(term))
            assert error <= (2.0**-51 if dtype is np.float64 else 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@settings(max_examples=15)
@given(data=st.data())
def test_a_mean_is_that_of_an_exact_sum(dtype, data):
    numbers = st.floats(width=8 * dtype().itemsize, allow_nan=False, allow_infinity=False)
    terms = data.draw(st.lists(numbers, min_size=2, max_size=6)) * data.draw(st.integers(1, 99))
    exact = sum(map(Fraction, terms)) / len(terms)
    size, most = sum(abs(Fraction(term)) for term in terms) / len(terms), np.finfo(dtype)
    allowed = size * 2 * Fraction(float(most.eps)) + Fraction(float(most.smallest_subnormal))
    for mean in means(np.array(terms, dtype), data.draw(st.booleans())):
        assert abs(Fraction(float(mean)) - exact) <= allowed


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_mean_keeps_infinities(dtype):
    for terms, expected in [
        ([np.inf, 2, 4], np.inf),
        ([2, -np.inf], -np.inf),
        ([np.inf, -np.inf], np.nan),
    ]:
        for mean in means(np.array(terms, dtype), True):
            np.testing.assert_equal(float(mean), expected)
