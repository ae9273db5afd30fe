"""The core refuses whatever Python's checks do, which run only afterwards, and nothing else."""

import contextlib

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings

import aclnn_ops
from aclnn_ops import testing
from aclnn_ops._calls.run import _stage
from aclnn_ops.testing._strategy import _OPERATORS

DTYPES = [*"?bBhiIlLefdFD", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
OTHER_SHAPES = [
    lambda shape: (1, *shape),
    lambda shape: (*shape, 1),
    lambda shape: shape[::-1],
    lambda shape: shape[1:],
    lambda shape: (),
    lambda shape: (1,) * 9,
    lambda shape: (0, *shape[1:]),
    lambda shape: (*shape[:-1], 0),
    lambda shape: (*shape[:-1], 1),
    lambda shape: [n + 1 for n in shape],
    lambda shape: [max(n - 1, 0) for n in shape],
]
OTHER_OPTIONS = {
    "dim": [None, -9, -2, -1, 0, 1, 2, 8],
    "dtype": DTYPES,
    "reduce": ["add", "multiply", "amax", "mean"],
    "eps": [0.0, 1.0, 1e39],
    "negative": ["raise", "wrap", "skip"],
}


def changes(arguments):
    """Yield ways to change a valid call, most of which make it wrong."""
    arrays = {key: value for key, value in arguments.items() if isinstance(value, np.ndarray)}
    for key, array in arrays.items():
        yield from ({key: np.zeros(other(array.shape), array.dtype)} for other in OTHER_SHAPES)
        yield from ({key: np.zeros(array.shape, dtype)} for dtype in DTYPES)
    like_the_data = [key for key in arrays if arrays[key].dtype == arrays[0].dtype]
    for dtype in DTYPES:
        yield {key: np.zeros(arrays[key].shape, dtype) for key in like_the_data}
    for key in [key for key in OTHER_OPTIONS if key in arguments]:
        yield from ({key: value} for value in OTHER_OPTIONS[key])


def outcome(operator, arguments):
    args = [value for key, value in arguments.items() if isinstance(key, int)]
    kwargs = {key: value for key, value in arguments.items() if isinstance(key, str)}
    try:
        result = getattr(aclnn_ops, operator)(*args, **kwargs)
        parts = result if isinstance(result, tuple) else [result]
        parts = [part if isinstance(part, np.ndarray) else part.numpy() for part in parts]
        return [(part.shape, part.dtype, part.tobytes()) for part in parts]
    except (TypeError, ValueError, IndexError) as error:  # Any other is a fault of ours.
        with contextlib.suppress(IndexError):
            aclnn_ops.current_device().synchronize()
        return type(error), str(error)


@pytest.mark.parametrize("operator", _OPERATORS)
@pytest.mark.parametrize("where", ["numpy", "cpu", "sim"])
def test_a_call_ends_as_if_it_had_been_checked_first(operator, where):
    device = aclnn_ops.Device("cpu" if where == "numpy" else where)

    def place(value):
        is_moved = where != "numpy" and isinstance(value, np.ndarray)
        return aclnn_ops.to_device(value) if is_moved else value

    @settings(max_examples=settings().max_examples // (15 if where == "sim" else 3))
    @given(testing.calls(operator, max_size=40))
    def compare(call):
        valid = dict(enumerate(call.args)) | call.kwargs
        for change in changes(valid):
            arguments = {key: place(value) for key, value in (valid | change).items()}
            as_usual = outcome(operator, arguments)
            with pytest.MonkeyPatch.context() as patch:
                patch.setitem(getattr(aclnn_ops, operator).__globals__, "run", _stage)
                assert outcome(operator, arguments) == as_usual, change

    with device:
        compare()


@pytest.mark.parametrize("where", ["numpy", "cpu", "sim"])
def test_plain_operands_go_straight_to_the_core(where, monkeypatch):
    """Staging would give the same results, in many times the time."""
    with aclnn_ops.Device("cpu" if where == "numpy" else where) as device:
        place = np.asarray if where == "numpy" else aclnn_ops.to_device
        x, index, ids = map(place, (np.ones((2, 2), np.float32), np.eye(2, dtype=int), [0, 1]))
        monkeypatch.setitem(_stage.__globals__, "_stage", lambda *_: pytest.fail("it was staged"))
        calls = [
            lambda: aclnn_ops.std_mean_correction(x, 0),
            lambda: aclnn_ops.batch_norm_stats(x),
            lambda: aclnn_ops.reduce_std_with_mean(x, x, 0),
            lambda: aclnn_ops.Moments.of(x, 0),
            lambda: aclnn_ops.normalize(x, x, 2),
            lambda: aclnn_ops.standardize(x),
            lambda: aclnn_ops.gather(x, index),
            lambda: aclnn_ops.gather_slices(x, ids),
            lambda: aclnn_ops.scatter(x, 0, index, 1, out=x),
            lambda: aclnn_ops.scatter_slices(x, 0, ids, x, "add"),
            lambda: aclnn_ops.segment_reduce(x, index=index),
            lambda: aclnn_ops.segment_std_mean(x, ids),
        ]
        before = device.counters().launches
        for call in calls:
            call()
        assert device.counters().launches - before == len(calls)
