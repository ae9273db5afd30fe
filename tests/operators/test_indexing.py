import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import testing
from aclnn_ops._binding.chips import SCATTER_EXTREMES
from tests.operators import strategies as some
from tests.operators.strategies import BFLOAT16, MOVABLE, run_and_check


@given(testing.calls("gather"), some.placements)
def test_gather_matches_numpy(target, call, on_device):
    run_and_check(call, on_device)


@given(testing.calls("gather_slices"), some.placements)
def test_gather_slices_matches_take(target, call, on_device):
    run_and_check(call, on_device)


@settings(max_examples=2 * settings().max_examples)  # There are many combinations to cover.
@given(st.data(), some.placements)
def test_scatter_matches_the_plain_loop(target, data, on_device):
    run_and_check(data.draw(some.supported_calls("scatter", target)), on_device)


@given(st.data(), some.placements)
def test_scatter_slices_matches_the_plain_loop(target, data, on_device):
    run_and_check(data.draw(some.supported_calls("scatter_slices", target)), on_device)


@given(
    st.data(),
    st.sampled_from(["scatter", "scatter_slices"]),
    st.sampled_from([aclnn_ops.to_device]) | st.sampled_from(some.LAYOUTS),
)
def test_in_place_equals_a_copy(target, data, operator, place):
    call = data.draw(some.supported_calls(operator, target))
    array = place(call.args[0].astype(call.args[0].dtype.newbyteorder("=")))
    assert getattr(aclnn_ops, operator)(array, *call.args[1:], **call.kwargs, out=array) is array
    call.check(array)


@given(st.data(), some.generators, st.sampled_from(MOVABLE))
def test_gather_undoes_scatter_on_unique_indices(target, data, rng, dtype):
    shape = data.draw(some.shapes())
    dim = data.draw(st.integers(0, len(shape) - 1))
    index = rng.random(shape).argsort(dim).take(range((shape[dim] + 1) // 2), dim)
    updates = some.random_bits(rng, index.shape, dtype)
    scattered = aclnn_ops.scatter(np.zeros(shape, dtype), dim, index, updates)
    assert aclnn_ops.gather(scattered, index, dim).tobytes() == updates.tobytes()


def test_the_last_overwrite_wins(target):
    assert aclnn_ops.scatter_slices(np.zeros(3), 0, [2, 0, 2, 2], [5, 6, 7, 8]).tolist() == [
        6,
        0,
        8,
    ]
    assert aclnn_ops.scatter(np.zeros(3), 0, [2, 0, 2, 2], [5, 6, 7, 8]).tolist() == [6, 0, 8]


def test_only_the_extent_of_the_index_is_visited(target):
    result = aclnn_ops.scatter(np.zeros((2, 3)), 1, [[2, 0]], [[1, 2, 3], [4, 5, 6]])
    assert result.tolist() == [[2, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(("dtype", "total"), [(np.float16, 3000), (BFLOAT16, 3008)])
def test_half_types_round_once(target, dtype, total):
    index, ones = np.zeros(3000, np.int32), np.ones(3000, dtype)
    assert aclnn_ops.scatter(np.zeros(2, dtype), 0, index, ones, "sum").tolist() == [total, 0]


def test_integers_wrap(target):
    assert aclnn_ops.scatter(np.int8([100]), 0, [0, 0], [100, 1], "add").tolist() == [-55]
    assert aclnn_ops.scatter(np.int64([2**62]), 0, [0], [6], "prod").tolist() == [-(2**63)]


@pytest.mark.parametrize(
    ("reduce", "with_self", "without"),
    [("add", 17, 7), ("multiply", 120, 12), ("amax", 10, 4), ("amin", 3, 3), ("mean", 17 / 3, 3.5)],
)
def test_include_self(target, reduce, with_self, without):
    if reduce in ("amax", "amin"):
        target.needs(SCATTER_EXTREMES)
    for include_self, hit in ((True, with_self), (False, without)):
        data = np.float32([10, 20])
        result = aclnn_ops.scatter(data, 0, [0, 0], [3, 4], reduce, include_self=include_self)
        np.testing.assert_allclose(result, [hit, 20], rtol=1e-6)


@pytest.mark.parametrize("reduce", ["amax", "amin"])
def test_nan_wins(target, reduce):
    target.needs(SCATTER_EXTREMES)
    result = aclnn_ops.scatter(
        np.float32([np.nan, 0, 0]), 0, [0, 1, 1, 2], [1, np.nan, 1, 0], reduce
    )
    np.testing.assert_array_equal(result, [np.nan, np.nan, 0])


@pytest.mark.once_per_device
def test_a_number_gives_one_hot(target):
    assert aclnn_ops.scatter(np.zeros((2, 3), bool), 1, [[2], [0]], True).tolist() == [
        [0, 0, 1],
        [1, 0, 0],
    ]


@pytest.mark.once_per_device
@pytest.mark.parametrize(
    ("dtype", "updates", "stored"),
    [
        (np.float16, 0.1, np.float16(0.1)),
        (np.int64, [2**60 + 1, 2.0], 2**60 + 1),
        (np.uint64, 2**64 - 1, 2**64 - 1),
        (np.int8, np.float64(-128), -128),
        (np.complex64, 1 + 2j, 1 + 2j),
        (BFLOAT16, 1 + 2**-8 + 2**-40, 1 + 2**-7),  # Through float32 it would tie, and go down.
        (BFLOAT16, -np.inf, -np.inf),
    ],
)
def test_numbers_are_rounded_to_the_dtype(target, dtype, updates, stored):
    assert aclnn_ops.scatter(np.zeros(1, dtype), 0, [0], updates).tolist() == [stored]


@pytest.mark.once_per_device
def test_other_names_for_dim(target):
    x = [[1, 2], [3, 4]]
    assert aclnn_ops.gather(x, [[1], [0]], axis=1).tolist() == [[2], [3]]
    assert aclnn_ops.gather(x, [[1], [0]], batch_dims=1).tolist() == [[2], [3]]
    assert aclnn_ops.gather_slices(x, 1, axis=-1).tolist() == [2, 4]
    assert aclnn_ops.gather_slices(x, []).shape == (0, 2)
    assert aclnn_ops.scatter(x, axis=1, indices=[[0]], updates=9).tolist() == [[9, 2], [3, 4]]
    assert aclnn_ops.scatter_slices(x, axis=1, indices=[0], updates=9).tolist() == [[9, 2], [9, 4]]
