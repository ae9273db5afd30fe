"""`aclnn_ops.testing` and the precision rule: they must be able to fail."""

import doctest

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import testing
from tests.processes import run_script


def test_the_example_of_the_module():
    with aclnn_ops.Device("cpu"):
        assert doctest.testmod(testing, globs={"aclnn_ops": aclnn_ops}) == (0, 4)


def test_the_worst_element_is_named():
    x = np.float32([[1, 2, 3], [4, 6, 8]])
    call = testing.Call("std_mean_correction", x, 1)
    assert call.check((np.float32([1, 2]), np.float32([2, 6]))) == 0
    with pytest.raises(AssertionError, match=r"correction: got 2.5 at \(1,\), expected 2.0"):
        call.check((np.float32([1.001, 2.5]), np.float32([2, 6])))


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (np.float32([1, 1]), r"got float32 \(\), expected float64"),
        ((np.ones(1), np.ones(1)), r"got float64 \(1,\), expected float64 \(\)"),
        (np.float64(1), "expected 2 results"),
    ],
)
def test_a_result_of_another_kind_fails(result, text):
    with pytest.raises(AssertionError, match=text):
        testing.Call("std_mean_correction", np.arange(3.0)).check(result)


def test_a_float64_mean_that_was_computed_in_float32_fails():
    x = np.random.default_rng(0).normal(3, 2, (4, 1000))
    call = testing.Call("std_mean_correction", x, 1)
    call.check((x.std(1, ddof=1), x.mean(1)))
    with pytest.raises(AssertionError, match="mean error"):
        call.check((x.std(1, ddof=1), np.float64(x.mean(1, dtype=np.float32))))

    call = testing.Call("scatter", np.zeros(1), 0, np.zeros(1000, int), x[0], "mean")
    call.check(x[0].sum(keepdims=True) / 1001)
    with pytest.raises(AssertionError, match="mean error"):
        call.check(np.float64(np.float32(x[0].sum(keepdims=True) / 1001)))


def test_a_scatters_mean_is_judged_against_the_exact_one():
    updates = np.full(200_000, 7.1, np.float32)
    index = np.zeros(updates.size, int)
    call = testing.Call("scatter", np.float32([0]), 0, index, updates, "mean", include_self=False)
    call.check(updates[:1])
    with pytest.raises(AssertionError, match="mean error"):
        call.check(updates.cumsum()[-1:] / np.float32(updates.size))


def test_an_operand_that_is_written_does_not_change_the_answer():
    data = np.float32([1, 2])
    call = testing.Call("scatter", data, 0, np.array([1]), 5, "add")
    data[1] += 5
    assert call.check(data) == 0


@settings(max_examples=20)
@given(
    testing.calls(
        "scatter", dtypes=["bfloat16", bool], max_size=50, dim=-3, reduce=st.just("amin")
    ),
    testing.calls("reduce_std_with_mean", dim=(1, -1), eps=0.5, dtype="float32", max_size=50),
)
def test_options_can_be_fixed(scatter, std):
    data, dim, *_ = scatter.args
    assert (data.dtype.name, dim, scatter.kwargs["reduce"]) == ("bfloat16", -3, "amin")
    assert data.size <= 50
    assert (std.kwargs["dim"], std.kwargs["invert"], std.kwargs["eps"]) == ((1, -1), True, 0.5)


@pytest.mark.parametrize(
    ("operator", "options", "kind", "text"),
    [
        ("take", {}, ValueError, "operator is 'take'.*gather_slices"),
        ("gather", {"reduce": "add"}, TypeError, "gather has no option 'reduce'"),
        ("gather", {"dtypes": "float32"}, TypeError, "a list of dtypes"),
        ("gather", {"max_size": 0}, ValueError, "max_size is 0"),
        ("scatter", {"dtypes": ["int32"], "reduce": "mean"}, ValueError, "no valid call"),
    ],
)
def test_an_impossible_request_is_named(operator, options, kind, text):
    with pytest.raises(kind, match=text):
        given(testing.calls(operator, **options))(lambda call: None)()


def test_hypothesis_is_optional():
    run_script("""
        import sys
        sys.modules["hypothesis"] = None
        import numpy as np
        from aclnn_ops import testing

        testing.Call("gather", np.arange(3), np.array([2])).check(np.array([2]))
        with np.testing.assert_raises_regex(ImportError, "pip install hypothesis"):
            testing.calls("gather")
    """)
