"""The segment operators with `lengths` and with `dim`."""

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import BadIndexError, segment_reduce, segment_std_mean, to_device
from tests.operators.strategies import check_call, to_numpy

once = pytest.mark.once_per_device

TABLE = np.float32([[0, 0], [1, 10], [2, 20]])


def noise(shape):
    return np.random.default_rng(0).normal(3, 2, shape).astype(np.float32)


@once
def test_a_padded_batch_loses_its_axis_and_a_table_keeps_it(target):
    x = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
    assert segment_reduce(x, lengths=[2, 0], fill_value=-1).tolist() == [[2, 4], [-1, -1]]
    assert segment_reduce(x, lengths=[1, 2], dim=-1).tolist() == [[0, 2, 4], [13, 17, 21]]
    assert segment_reduce(x, [0, 2, 3], axis=1).tolist() == [[[2, 4], [4, 5]], [[14, 16], [10, 11]]]
    options = {"index": [[2, 1, 99], [1, -5, 99]], "lengths": [2, 1]}
    assert segment_reduce(TABLE, **options).tolist() == [[3, 30], [1, 10]]
    assert segment_reduce(TABLE.T, dim=1, **options).tolist() == [[3, 1], [30, 10]]
    assert segment_std_mean(TABLE, ddof=0, **options).std.tolist() == [[0.5, 5], [0, 0]]


@pytest.mark.parametrize(("padded", "width"), [(9, 5), (300, 70), (9000, 1), (5000, 3)])
def test_padding_is_never_read_into_a_result(target, padded, width):
    lengths = np.array([padded, 0, 1, padded // 2, padded - 1, 2])
    is_padding = np.arange(padded) >= lengths[:, None]
    x, weights = noise((6, padded, width)), noise((6, padded))
    x[is_padding] = weights[is_padding] = np.nan
    check_call("segment_std_mean", x, lengths=lengths)
    check_call("segment_reduce", x, lengths=lengths, weights=weights)
    check_call("segment_reduce", x.swapaxes(1, 2).copy(), None, "amax", lengths=lengths, dim=2)
    index = np.where(is_padding, 2**40, np.arange(padded) % 7 - 1)
    options = {"index": index, "lengths": lengths, "negative": "skip", "weights": weights}
    check_call("segment_reduce", noise((6, width)), **options)


@pytest.mark.parametrize("inner", [1, 10])
def test_a_hub_along_an_inner_axis(target, inner):
    x, offsets = noise((3, 20_000 // inner, inner)), np.array([0, 5, 19_990 // inner])
    check_call("segment_std_mean", x, offsets, dim=1)
    check_call("segment_reduce", x, offsets, "mean", dim=1)


@once
@pytest.mark.parametrize(
    ("on_device", "width"),
    [("", 2), ("", 0), ("lengths", 2), ("index", 2), ("lengths index", 2), ("lengths index", 0)],
)
@pytest.mark.parametrize(
    ("lengths", "index", "fields", "message"),
    [
        ([1, 3, -1], None, (3, (1,), 2), r"length 3 .* outside \[0, 2\]"),
        ([0, 0, -1], None, (-1, (2,), 2), "length -1"),
        ([2**32, 0, 0], None, (2**32, (0,), 2), "length 4294967296"),
        ([1, 4], [[0, 9, 9], [1, 1, 1]], (4, (1,), 3), r"length 4 .* outside \[0, 3\]"),
        ([1, 2], [[0, 9, 9], [1, 7, 8]], (7, (1, 1), 3), r"index 7 .* outside \[0, 3\)"),
    ],
)
def test_a_bad_entry_is_named(target, lengths, index, fields, message, on_device, width):
    x = noise((3, 2, width) if index is None else (3, width))
    lists = {"lengths": lengths} | ({} if index is None else {"index": index})
    lists = {key: to_device(value) if key in on_device else value for key, value in lists.items()}
    out = np.ones((len(lengths), width), np.float32)
    for options in ({}, {"out": out}):
        with pytest.raises(BadIndexError, match=message) as caught:
            to_numpy(segment_reduce(x, **lists, **options))
        assert (caught.value.value, caught.value.position, caught.value.size) == fields
    assert (out == 1).all()


@once
def test_a_graph_reads_its_lengths_at_each_replay(target):
    x, lengths = to_device(TABLE), to_device(np.int32([2, 2, 2]))
    with aclnn_ops.Graph() as graph:
        sums = segment_reduce(x, lengths=lengths)
    to_device([2, 1, 2], out=lengths)
    graph.replay()
    assert sums.numpy().tolist() == [0, 1, 22]


@once
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"offsets": [0, 1]}, TypeError, "give offsets or lengths, not both"),
        ({"dim": 0}, ValueError, "axis 0 holds the segments"),
        ({"dim": -2}, ValueError, "axis 0 holds the segments"),
        ({"dim": 2}, np.exceptions.AxisError, "axis 2 is out of bounds"),
        ({"dim": 1, "axis": 1}, TypeError, "dim was given twice"),
        ({"lengths": [1, 1]}, ValueError, r"lengths has shape \(2,\); it must be \(3,\)"),
        ({"lengths": [1.0, 1, 1]}, TypeError, "lengths has dtype float64"),
        ({"lengths": np.ones((3, 2), bool)}, TypeError, "lengths has dtype bool"),
        ({"index": [0, 1, 2]}, ValueError, "with lengths it must be 2-D"),
        ({"weights": [1, 2, 3]}, ValueError, r"weights has shape \(3,\); it must be \(3, 2\)"),
    ],
)
def test_mistakes_are_named(target, options, error, message):
    with pytest.raises(error, match=f"segment_reduce: .*{message}"):
        segment_reduce(TABLE, **{"lengths": [1, 1, 1]} | options)
