"""The core refuses whatever Python's checks do, which run only afterwards, and nothing else."""

import contextlib

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import testing
from aclnn_ops._calls.run import _stage
from aclnn_ops.testing._strategy import _OPERATORS

DTYPES = [*"?bBhiIlLefdFD", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
SPOIL_AN_ARRAY = st.one_of(
    st.sampled_from(DTYPES).map(lambda dtype: lambda a: np.zeros(a.shape, dtype)),
    st.sampled_from(
        [
            lambda a: a[None],
            lambda a: a[..., None],
            lambda a: a.T,
            lambda a: a.ravel(),
            lambda a: np.zeros((), a.dtype),
            lambda a: np.zeros(a.shape[1:], a.dtype),
            lambda a: np.zeros((1,) * 9, a.dtype),
            lambda a: np.zeros((0, *a.shape[1:]), a.dtype),
            lambda a: np.zeros((*a.shape[:-1], 0), a.dtype),
            lambda a: np.zeros((*a.shape[:-1], 1), a.dtype),
            lambda a: np.zeros([n + 1 for n in a.shape], a.dtype),
            lambda a: np.zeros([max(n - 1, 0) for n in a.shape], a.dtype),
        ]
    ),
)
OTHER_OPTIONS = {
    "dim": st.integers(-9, 9),
    "dtype": st.sampled_from(DTYPES),
    "reduce": st.sampled_from(["add", "multiply", "amax", "mean"]),
    "eps": st.sampled_from([0.0, 1.0, 1e39]),
    "negative": st.sampled_from(["raise", "wrap", "skip"]),
}


def spoiled(draw, call):
    """Return a valid call's arguments, with one of them changed."""
    arguments = dict(enumerate(call.args)) | call.kwargs
    arrays = [key for key, value in arguments.items() if isinstance(value, np.ndarray)]
    key = draw(st.sampled_from(arrays * 2 + [key for key in OTHER_OPTIONS if key in arguments]))
    arguments[key] = (
        draw(SPOIL_AN_ARRAY)(arguments[key]) if key in arrays else draw(OTHER_OPTIONS[key])
    )
    return arguments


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

    @given(testing.calls(operator, max_size=40), st.data())
    def compare(call, data):
        arguments = spoiled(data.draw, call)
        if where != "numpy":
            arguments = {
                key: aclnn_ops.to_device(value) if isinstance(value, np.ndarray) else value
                for key, value in arguments.items()
            }
        as_usual = outcome(operator, arguments)
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(getattr(aclnn_ops, operator).__globals__, "run", _stage)
            assert outcome(operator, arguments) == as_usual

    with device:
        compare()
