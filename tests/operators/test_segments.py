import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import BadIndexError, segment_reduce, segment_std_mean, testing, to_device
from tests.operators import strategies as some
from tests.operators.strategies import check_call, run_and_check, to_numpy

once_per_device = pytest.mark.once_per_device

TABLE = np.float32([[0, 0], [1, 10], [2, 20]])
# One chain, several chains, blocks or stages, and pieces that threads or cores share.
LENGTHS = [3, 100, 1000, 70_001]


@pytest.mark.parametrize("operator", ["segment_reduce", "segment_std_mean"])
@settings(max_examples=settings().max_examples // 2)
@given(st.data(), some.placements)
def test_results_match_float64(target, operator, data, on_device):
    calls = testing.calls(operator, dtypes=some.number_types(target), max_size=8000)
    run_and_check(data.draw(calls), on_device)


@once_per_device
@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8"])
def test_every_operand_may_live_on_the_device(target, dtype):
    offsets, index = np.array([0, 3, 3, 4], dtype), np.array([1, 2, 2, 1], dtype)
    weights = np.float32([1, 2, 3, 4])
    result = segment_reduce(
        to_device(TABLE), to_device(offsets), index=to_device(index), weights=to_device(weights)
    )
    assert result.numpy().tolist() == [[11, 110], [0, 0], [4, 40]]


@once_per_device
def test_padding_is_not_counted_and_neither_is_its_weight(target):
    index = [[1, -1, 2], [-1, -1, -1], [-1, 2, -1]]
    options = {"index": index, "negative": "skip", "fill_value": -7}
    assert segment_reduce(TABLE, reduce="mean", **options)[:, 1].tolist() == [15, -7, 20]
    weights = [[2, np.nan, 3], [np.inf] * 3, [np.nan, 5, np.nan]]
    assert segment_reduce(TABLE, weights=weights, **options)[:, 1].tolist() == [80, -7, 100]
    std, mean = segment_std_mean(TABLE, correction=0, **options)
    assert (std[:, 1].tolist(), mean[:, 1].tolist()) == ([5, -7, 0], [15, -7, 20])


@once_per_device
def test_a_hub_may_be_padding_in_part_or_in_whole(target):
    index = np.tile(np.arange(3), 20_000)
    index[10_000:20_000] = index[30_000:] = -1
    arguments = TABLE + 1, np.array([0, 30_000, 60_000])
    check_call("segment_reduce", *arguments, "amin", index=index, negative="skip", fill_value=9)
    check_call("segment_std_mean", *arguments, index=index, negative="skip")


@once_per_device
def test_the_sign_of_a_zero_fill_is_kept(target):
    for fill in (0.0, -0.0):
        assert np.signbit(segment_reduce(TABLE, [0, 0], fill_value=fill)).all() == np.signbit(fill)


@once_per_device
@pytest.mark.parametrize("length", LENGTHS)
def test_hard_data(target, length):
    if not target.has_our_kernels:  # CANN adds in order, so its error grows with the length.
        length = min(length, 1000)
    rng = np.random.default_rng(length)
    noise, first = rng.normal(size=length), np.arange(length) == 0
    outlier = np.where(first, 1000, noise * 1e-3)
    outlier[1] = -outlier[[0, *range(2, length)]].sum()  # So the mean is nearly 0.
    columns = [
        np.full(length, 1000.1),
        noise + 1e6,
        outlier,
        np.where(first, 0, noise + 1e6),
        np.where(first, np.inf, noise),
        np.where(first[::-1], -np.inf, noise),
        np.where(first, np.inf, np.where(first[::-1], -np.inf, noise)),
        np.where(first[::-1], np.nan, noise),
    ]
    x, offsets = np.stack(columns, 1, dtype=np.float32), np.array([0, length])
    std, mean = check_call("segment_std_mean", x, offsets)
    assert (std[0, 0], mean[0, 0]) == (0, np.float32(1000.1))
    for reduce in ("add", "mean", "amax"):
        check_call("segment_reduce", x, offsets, reduce)


@once_per_device
@pytest.mark.parametrize("length", [*LENGTHS, 128])
def test_small_terms_survive_between_two_that_cancel(target, length):
    x = np.full(length, 2.0**-24, np.float32)
    x[[0, -1]] = 1, -1
    if target.has_our_kernels:
        check_call("segment_reduce", x, np.array([0, length]))
    else:
        assert abs(segment_reduce(x, [0, length]) - x.sum(dtype=float)) <= length * 2.0**-24


@once_per_device
def test_half_types_are_added_in_float32(target):
    assert segment_reduce(np.ones(3000, np.float16), [0, 3000]) == 3000
    assert segment_std_mean(np.float16([-300, 0, 300]), [0, 3]).std == 300
    assert segment_reduce(np.full(9, 60000, np.float16), [0, 9], dtype=np.float32) == 540000


BAD_LISTS = [
    ([0, 3, 2, 4], [0, 1, 2, 0], (2, (2,), 4), "offset 2 .* below the one before"),
    ([-1, 4], [0, 1, 2, 0], (-1, (0,), 4), r"offset -1 .* outside \[0, 4\]"),
    ([0, 5], [0, 1, 2, 0], (5, (1,), 4), r"offset 5 .* outside \[0, 4\]"),
    ([0, 2**32 + 1, 4], [0, 1, 2, 0], (2**32 + 1, (1,), 4), "offset 4294967297"),
    ([-(2**63), 2**63 - 1], [0], (-(2**63), (0,), 1), "offset -9223372036854775808"),
    ([0, 4], None, (4, (1,), 3), r"outside \[0, 3\]"),
    ([7], None, (7, (0,), 3), "offset 7"),
    ([0, 2, 4], [0, 1, 3, 9], (3, (2,), 3), r"index 3 .* outside \[0, 3\)"),
    ([0, 2, 4], [0, -1, 2, 0], (-1, (1,), 3), "do not wrap"),
    ([0, 4], [0, 2**32, 2, 0], (2**32, (1,), 3), "index 4294967296"),
    ([1, 2], [0, 1, 2, 5], (5, (3,), 3), "index 5"),  # In no segment, but x[index] has it.
    (None, [[0, 1], [2, 3]], (3, (1, 1), 3), "index 3"),
]


@once_per_device
@pytest.mark.parametrize("place", [np.array, to_device], ids=["host", "device"])
@pytest.mark.parametrize(("offsets", "index", "fields", "message"), BAD_LISTS)
def test_a_bad_offset_or_index_is_reported(target, place, offsets, index, fields, message):
    offsets, index = (None if values is None else place(values) for values in (offsets, index))
    for operator in (segment_reduce, segment_std_mean):
        with pytest.raises(BadIndexError, match=message) as raised:
            to_numpy(operator(TABLE, offsets, index=index))
        error = pickle.loads(pickle.dumps(raised.value))
        assert (error.value, error.position, error.size) == fields
    assert segment_reduce(TABLE, [0, 3]).tolist() == [[3, 30]]


@settings(max_examples=settings().max_examples // 5)
@given(some.generators, st.sampled_from([1, 3, 300]), st.booleans())
def test_the_first_bad_offset_is_found_among_hubs(target, rng, count, is_in_range):
    rows = 20_000
    offsets = np.sort(rng.integers(0, rows, 400) // rng.choice([1, 50], 400))
    limits = (0, rows) if is_in_range else (-(2**63), 2**63 - 1)
    offsets[rng.integers(0, 399, count)] = rng.integers(*limits, count)
    offsets[-1] = 0
    first = ((np.diff(offsets.astype(object), prepend=0) < 0) | (offsets > rows)).argmax()
    with pytest.raises(BadIndexError) as raised:
        segment_reduce(
            np.ones((5, 40), "f4"), to_device(offsets), index=np.arange(rows) % 5
        ).numpy()
    assert raised.value.position == (first,)


@once_per_device
@pytest.mark.parametrize("place", [np.array, to_device], ids=["host", "device"])
@pytest.mark.parametrize("culprit", ["offsets", "index"])
def test_a_numpy_out_is_unchanged_after_a_bad_list(target, place, culprit):
    lists = {"offsets": np.arange(0, 3001, 3), "index": np.arange(3000) % 3}
    lists[culprit][-1] = 3001
    out = np.full((1000, 2), 7, np.float32)
    with pytest.raises(BadIndexError):
        segment_reduce(TABLE, **{name: place(values) for name, values in lists.items()}, out=out)
    assert (out == 7).all()


@once_per_device
def test_out_may_be_strided_or_the_input(target):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    expected = x[[1, 2, 0]] + x[[2, 0, 1]]
    index, strided = [[1, 2], [2, 0], [0, 1]], np.zeros((4, 3), np.float32).T
    assert segment_reduce(x, index=index, out=strided) is strided
    assert segment_reduce(x, index=index, out=x) is x
    assert x.tolist() == strided.tolist() == expected.tolist()


@once_per_device
def test_few_rows_of_a_byte_swapped_table(target):
    table = np.arange(40_000, dtype=">f4").reshape(-1, 8)
    for negative in ("wrap", "skip"):
        options = {"index": np.array([7, -1, 4000, 7]), "negative": negative}
        check_call("segment_reduce", table, np.array([0, 2, 4]), "mean", **options)
        check_call("segment_std_mean", table, np.array([0, 2, 4]), **options)


@once_per_device
def test_a_graph_replays_with_new_offsets(target):
    table, offsets = to_device(TABLE), to_device(np.array([0, 1, 3]))
    with aclnn_ops.Graph() as graph:
        result = segment_reduce(table, offsets)
    for values, expected in ([0, 1, 3], [0, 30]), ([0, 2, 3], [10, 20]):
        to_device(np.array(values), out=offsets)
        graph.replay()
        assert result.numpy()[:, 1].tolist() == expected
    graph.close()


@once_per_device
@pytest.mark.parametrize(
    ("kind", "message", "arguments", "options"),
    [
        (ValueError, "give offsets", (TABLE,), {}),
        (ValueError, "2-D index", (TABLE,), {"index": [0, 1]}),
        (ValueError, "must be 1-D", (TABLE, [0, 1]), {"index": [[0, 1]]}),
        (ValueError, "one entry more", (TABLE, []), {}),
        (ValueError, "one entry more", (TABLE, [[0, 1]]), {}),
        (TypeError, "offsets has dtype float64", (TABLE, [0.0, 1.5]), {}),
        (TypeError, "index has dtype bool", (TABLE, [0, 1]), {"index": [True]}),
        (TypeError, "cast it to float32", (np.ones(3, "i4"), [0, 1]), {}),
        (ValueError, "rank of 1", (np.float32(1), [0, 1]), {}),
        (ValueError, "reduce is 'multiply'", (TABLE, [0, 1], "multiply"), {}),
        (ValueError, "only to reduce='add'", (TABLE, [0, 1], "mean"), {"weights": [1, 1, 1]}),
        (ValueError, r"must be \(3,\)", (TABLE, [0, 1]), {"weights": [1, 1]}),
        (TypeError, "weights has dtype float64", (TABLE, [0, 1]), {"weights": np.ones(3)}),
        (ValueError, "negative is 'clip'", (TABLE, [0, 1]), {"negative": "clip"}),
        (TypeError, "fill_value must be a number", (TABLE, [0, 1]), {"fill_value": None}),
        (ValueError, "overflows float16", (np.float16([1]), [0, 1]), {"fill_value": 1e6}),
        (TypeError, "dtype is float16", (TABLE, [0, 1]), {"dtype": "f2"}),
        (ValueError, r"2\*\*40", (TABLE,), {"index": np.broadcast_to(0, (2, 2**39))}),
    ],
)
def test_a_bad_argument_is_named(target, kind, message, arguments, options):
    with pytest.raises(kind, match=f"segment_reduce: .*{message}"):
        segment_reduce(*arguments, **options)


@once_per_device
def test_a_negative_correction_is_refused(target):
    with pytest.raises(ValueError, match="correction is -1"):
        segment_std_mean(TABLE, [0, 3], -1)
