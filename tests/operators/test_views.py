"""Strided views of device arrays, beside NumPy's: read, written, and as any operand."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import aclnn_ops
from aclnn_ops import testing, to_device
from aclnn_ops._binding.chips import GRAPHS
from tests.operators import strategies as some

pytestmark = pytest.mark.once_per_device
DTYPES = st.sampled_from(["?", "i1", "f2", "i2", "f4", "u4", "i8", "c16"])
SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, max_side=7)


@st.composite
def views(draw, shape):
    """A function that takes the same view of a NumPy array or a device array of this shape."""
    steps, probe = [], np.empty(shape, bool)
    for _ in range(draw(st.integers(1, 2))):
        axes = draw(st.permutations(range(probe.ndim)))
        key = np.index_exp[draw(hnp.basic_indices(probe.transpose(axes).shape, allow_newaxis=True))]
        key = tuple(forwards(item) if isinstance(item, slice) else item for item in key)
        steps.append((axes, key if ... in key else (*key, ...)))
        probe = probe.transpose(axes)[steps[-1][1]]

    def view_of(array):
        for axes, key in steps:
            array = array.transpose(axes)[key]
        return array

    return view_of


def forwards(item):
    return item if (item.step or 1) > 0 else slice(item.stop, item.start, -item.step)


def numbers(rng, shape, dtype):
    return np.asarray(rng.integers(0, 2 if dtype == "?" else 100, shape), dtype)


def assert_equal(array, expected):
    np.testing.assert_array_equal(array.numpy(), expected, strict=True)


@given(st.data(), SHAPES, DTYPES, some.generators)
def test_a_view_is_read_copied_and_reshaped(target, data, shape, dtype, rng):
    host, view_of = numbers(rng, shape, dtype), data.draw(views(shape))
    base = to_device(host)
    view, expected = view_of(base), view_of(host)
    assert_equal(view, expected)
    assert_equal(view.copy(), expected)
    assert_equal(view.T.squeeze(), expected.T.squeeze())
    assert view.copy().strides == expected.copy().strides or not expected.size
    flat, expected_flat = view.reshape(-1), expected.reshape(-1)
    base[...] = host[...] = 1  # It shows in the one that is not a copy.
    assert_equal(flat, expected_flat)


@given(st.data(), SHAPES, DTYPES, some.generators, st.sampled_from(["number", "host", "device"]))
def test_a_view_is_written_and_nothing_beside_it(target, data, shape, dtype, rng, kind):
    host, view_of = numbers(rng, shape, dtype), data.draw(views(shape))
    base, sizes = to_device(host), view_of(host).shape
    repeated = [size if rng.random() < 0.7 else 1 for size in sizes][rng.integers(2) :]
    value = 1 if kind == "number" else numbers(rng, repeated, dtype)
    view_of(base)[...] = to_device(value) if kind == "device" else value
    view_of(host)[...] = value
    assert_equal(base, host)


@given(st.data(), DTYPES, some.generators)
def test_views_that_overlap_are_read_before_they_are_written(target, data, dtype, rng):
    host = numbers(rng, (5, 5, 5), dtype)
    base, sizes = to_device(host), data.draw(st.tuples(*[st.integers(1, 3)] * 3))

    def part():
        axes, keys = data.draw(st.permutations(range(3))), []
        for size in sizes:
            step = data.draw(st.integers(1, 2))
            start = data.draw(st.integers(0, 4 - (size - 1) * step))
            keys.append(slice(start, start + (size - 1) * step + 1, step))
        return lambda array: array.transpose(axes)[tuple(keys)]

    source, place = part(), part()
    place(base)[...] = source(base)
    place(host)[...] = source(host).copy()
    assert_equal(base, host)


@given(st.data(), hnp.array_shapes(max_dims=4), some.generators, st.booleans())
def test_one_integer_array_picks_and_writes(target, data, shape, rng, is_on_device):
    host = numbers(rng, shape, "f4")
    key = [data.draw(st.sampled_from([0, -1, slice(None), slice(None, None, 2)])) for _ in shape]
    dim = data.draw(st.integers(0, len(shape) - 1))
    ids = rng.permutation(shape[dim])[: rng.integers(1, 5)]
    ids -= shape[dim] * rng.integers(2, size=ids.size)
    ids = ids[None] if rng.integers(2) else ids
    base = to_device(host)
    ours = (*key[:dim], to_device(ids) if is_on_device else ids.tolist(), *key[dim + 1 :])
    numpys = (*key[:dim], ids, *key[dim + 1 :])
    assert_equal(base[ours], host[numpys])
    for value in (7, numbers(rng, host[numpys].shape[rng.integers(2) :], "f4")):
        base[ours] = host[numpys] = value
        assert_equal(base, host)


def as_view(rng, array):
    """Return the array as a strided view on the device, its base, and which bytes lie beside it."""
    array = array.astype(array.dtype.newbyteorder("="))
    axes = rng.permutation(array.ndim)
    key, shape = [], []
    for place, size in enumerate(array.transpose(axes).shape):
        step = rng.integers(1, 3) if place >= array.ndim - 2 else 1
        key.append(slice(step - 1, None, step))
        shape.append(size * step)
    key, back = (*key, ...), np.argsort(axes)
    host, is_beside = np.ones(shape, array.dtype), np.ones(shape, bool)
    host[key], is_beside[key] = array.transpose(axes), False
    base = to_device(host)
    return base[key].transpose(back), base, is_beside


OPERATORS = [
    *("std_mean_correction", "batch_norm_stats", "reduce_std_with_mean"),
    *("normalize", "standardize", "gather", "gather_slices", "scatter", "scatter_slices"),
    *("segment_reduce", "segment_std_mean"),
]


@settings(max_examples=settings().max_examples // 2)
@pytest.mark.parametrize("operator", OPERATORS)
@given(st.data(), some.generators, st.booleans(), st.booleans())
def test_every_operand_and_out_may_be_a_view(target, operator, data, rng, in_place, in_graph):
    call = data.draw(some.supported_calls(operator, target, max_size=1500))
    function = getattr(aclnn_ops, operator)

    def moved(value):
        return as_view(rng, value)[0] if isinstance(value, np.ndarray) else value

    arguments, options = list(map(moved, call.args)), {k: moved(v) for k, v in call.kwargs.items()}
    results = function(*arguments, **options)
    call.check(results)
    results = results if isinstance(results, tuple) else [results]
    outs = [as_view(rng, np.zeros(result.shape, result.dtype)) for result in results]
    x = call.args[0]
    if in_place and len(outs) == 1 and (x.shape, x.dtype) == (results[0].shape, results[0].dtype):
        outs = [as_view(rng, x)]
        arguments[0] = outs[0][0]
    out = outs[0][0] if len(outs) == 1 else tuple(view for view, _, _ in outs)
    values = [*arguments, *options.values()]
    in_graph &= GRAPHS not in target.lacks
    in_graph &= bool(x.size and results[0].size) and not any(type(v) is list for v in values)
    with aclnn_ops.Graph() if in_graph else contextlib.nullcontext() as graph:
        function(*arguments, **options, out=out)
    if in_graph:
        graph.replay()
    call.check(out)
    for _, base, is_beside in outs:
        assert (base.numpy()[is_beside] == np.ones((), base.dtype)).all()


def test_the_two_outs_may_interleave_but_not_share_an_element(target):
    x = np.float32([[1, 2, 3], [3, 6, 9]])
    table = aclnn_ops.zeros((3, 2), np.float32)
    aclnn_ops.std_mean_correction(x, 0, out=(table[:, 0], table[:, 1]))
    testing.Call("std_mean_correction", x, 0).check(tuple(table.T))
    with pytest.raises(ValueError, match="the two arrays of out overlap"):
        aclnn_ops.std_mean_correction(x, 0, out=(table[:, 0], table.reshape(-1)[:3]))


@settings(max_examples=2 * settings().max_examples)
@given(st.data(), st.sampled_from([(24,), (4, 6), (3, 2, 4)]))
def test_each_element_has_its_own_late_error(target, data, shape):
    base, is_bad = aclnn_ops.zeros(24, np.float32), np.zeros(24, bool)
    table = to_device(np.float32([5]))
    for _ in range(data.draw(st.integers(1, 8))):
        seen = data.draw(st.sampled_from([shape, (2, 12)]))
        view_of = data.draw(views(seen))
        view, flags = view_of(base.reshape(seen)), view_of(is_bad.reshape(seen))
        action = data.draw(st.sampled_from(["spoil", "spoil", "mend", "read", "compute"]))
        if not flags.size:
            continue
        if action == "spoil":
            view[...] = table[to_device(np.ones(view.shape, np.int32))]
        elif action == "mend":
            view[...] = 1
        else:
            with pytest.raises(IndexError) if flags.any() else contextlib.nullcontext():
                (view if action == "read" else view.copy()).numpy()
            continue
        flags[...] = action == "spoil"
    for element, flag in zip(base, is_bad, strict=True):
        with pytest.raises(IndexError) if flag else contextlib.nullcontext():
            element.item()
    with contextlib.suppress(IndexError):
        target.device.synchronize()


def test_a_bad_index_spares_a_strided_target_and_its_neighbour(target):
    host = np.arange(12, dtype=np.float16).reshape(3, 2, 2)
    cache = to_device(host)
    keys, values = cache[:, 0], cache[:, 1]
    for update in (
        lambda ids: keys.__setitem__(ids, 9),
        lambda ids: aclnn_ops.gather_slices(keys, ids, out=keys),
    ):
        update(to_device([1, 3, 0]))
        assert_equal(values, host[:, 1])
        with pytest.raises(aclnn_ops.BadIndexError, match=r"index 3 at position \(1,\)"):
            keys.numpy()
        assert_equal(cache, host)


def test_a_sparse_view_is_read_without_its_gaps(target):
    host = np.arange(40 * 1000, dtype=np.int32).reshape(40, 1000)
    column = to_device(host)[:, -1]
    column[to_device([40])] = 0
    with pytest.raises(aclnn_ops.BadIndexError):
        column.numpy()
    before = target.device.counters().downloaded
    assert_equal(column, host[:, -1])
    assert target.device.counters().downloaded - before <= column.nbytes


def _reversed_rows(x):
    return to_device(np.arange(len(x))[::-1].copy())


def _each(x):
    return to_device(np.broadcast_to(np.arange(len(x))[::-1, None], x.shape).copy())


# Each prepares a call on two square views, whose result has that shape too.
CALLS = {
    "gather": lambda x, y: (aclnn_ops.gather, x, _each(x)),
    "gather_slices": lambda x, y: (aclnn_ops.gather_slices, x, _reversed_rows(x)),
    "scatter": lambda x, y: (aclnn_ops.scatter, x, 0, _each(x)[:1], y, "add"),
    "scatter_slices": lambda x, y: (aclnn_ops.scatter_slices, x, 0, _reversed_rows(x)[:1], y[:1]),
    "mean": lambda x, y: (aclnn_ops.scatter_slices, x, 1, _reversed_rows(x), y, "mean"),
    "normalize": lambda x, y: (aclnn_ops.normalize, x, y, 0.5),
    "standardize": lambda x, y: (aclnn_ops.standardize, x, 0),
    "segments": lambda x, y: (aclnn_ops.segment_reduce, x, to_device(np.arange(len(x) + 1))),
    "astype": lambda x, y: (x.astype, np.float32),
}


@given(st.data(), st.sampled_from([2, 64]), st.booleans())
def test_garbage_is_never_read_without_an_error(target, data, size, in_graph):
    """The garbage is NaN, since that is all that a bad gather has to write or to leave."""
    base, half = aclnn_ops.full((4, size, size), 1, np.float32), size // 2
    squares = st.sampled_from([*base, base[0].T, base.reshape(-1, size)[half : half + size]])
    for _ in range(data.draw(st.integers(1, 4))):
        if data.draw(st.booleans()):
            part = data.draw(squares)[:half]
            part[...] = np.nan
            aclnn_ops.gather_slices(part.copy(), to_device([size] * half), out=part)
        x = data.draw(squares)
        function, *arguments = CALLS[data.draw(st.sampled_from(list(CALLS)))](x, data.draw(squares))
        is_captured = in_graph and GRAPHS not in target.lacks
        with aclnn_ops.Graph() if is_captured else contextlib.nullcontext() as graph:
            function(*arguments, out=data.draw(st.just(x) | squares))
        if is_captured:
            graph.replay()
    for rows in base.reshape(-1, half, size):
        for _ in range(2):  # An update that was stopped raises once.
            with contextlib.suppress(IndexError):
                assert not np.isnan(rows.numpy()).any()
    with contextlib.suppress(IndexError):
        target.device.synchronize()
