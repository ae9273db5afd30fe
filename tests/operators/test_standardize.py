import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import standardize, testing, to_device
from tests.operators import strategies as some
from tests.operators.strategies import check_call, run_and_check

once = pytest.mark.once_per_device
MODES = ["standard", "rms", "l2"]


def noise(shape, dtype=np.float32):
    return np.random.default_rng(0).normal(3, 2, shape).astype(dtype)


@settings(max_examples=settings().max_examples * 2 // 3)
@given(st.data(), some.placements)
def test_it_matches_float64(target, data, on_device):
    calls = testing.calls("standardize", dtypes=some.number_types(target), max_size=20_000)
    run_and_check(data.draw(calls), on_device)


@once
def test_each_mode_has_its_formula_and_its_eps(target):
    x = np.float32([[3, 4], [3e-3, 4e-3], [3e-13, 4e-13]])
    expected = {
        "standard": [[-0.99998, 0.99998], [-0.156174, 0.156174], [-1.581139e-11, 1.581139e-11]],
        "rms": [[0.848528, 1.131370], [0.632456, 0.843274], [9.486833e-11, 1.264911e-10]],
        "l2": [[0.6, 0.8], [0.6, 0.8], [0.3, 0.4]],
    }
    for mode in MODES:
        np.testing.assert_allclose(standardize(x, mode=mode), expected[mode], 1e-5)
    np.testing.assert_allclose(standardize(x[:1], mode="l2", eps=10), [[0.3, 0.4]], 1e-6)


@once
@pytest.mark.parametrize(("shape", "dim"), [((3, 7), 1), ((3, 777), 1), ((20_000, 2), 0)])
@pytest.mark.parametrize("dtype", ["f4", "f2", "u2"])
def test_a_constant_gives_exactly_the_bias(target, shape, dim, dtype):
    bias = noise(shape[dim])
    x = np.full(shape, 1000.1).astype(dtype)
    result = standardize(x, dim, weight=1e6, bias=bias, dtype=np.float32)
    assert (np.moveaxis(result, dim, -1) == bias).all()


@once
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("length", [5, 100, 20_000])
def test_hard_rows_leave_their_neighbours_alone(target, mode, length):
    x = noise((8, length))
    x[1] += 1e6
    x[2], x[3, 1], x[4, -1] = 0, np.inf, np.nan
    if target.is_cpu:
        x[5:7] *= np.float32([[2.0**100], [2.0**-100]])
    check_call("standardize", x, -1, mode, eps=1e-35 if mode == "l2" else 0.0)
    if target.is_cpu:
        check_call("standardize", x.astype("f8"), -1, mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scale", [2.0**900, 2.0**-900])
def test_float64_has_its_whole_range(mode, scale):
    x, options = noise((3, 50), "f8"), {"mode": mode, "eps": 0, "device": "cpu"}
    np.testing.assert_allclose(standardize(x * scale, **options), standardize(x, **options), 1e-10)


@once
def test_a_parameter_has_the_reduced_axes_in_the_order_of_x(target):
    x, weight = noise((2, 3, 4, 5)), noise((3, 5))
    expected = standardize(x, (1, 3), weight=weight[None, :, None])
    assert (standardize(x, (3, 1), weight=weight) == expected).all()
    assert (standardize(x, axis=[-1, 1], weight=to_device(weight)).numpy() == expected).all()
    scalar = to_device(np.float32(2))
    assert (standardize(x, bias=scalar).numpy() == standardize(x, bias=2)).all()


@once
@pytest.mark.parametrize("dim", [0, 1])
def test_it_works_in_place(target, dim):
    host = noise((33, 101))
    expected, device = standardize(host, dim), to_device(host)
    assert standardize(device, dim, out=device) is device
    assert standardize(host, dim, out=host) is host
    assert (host == expected).all()
    assert (device.numpy() == expected).all()


@once
def test_it_can_be_replayed(target):
    x = to_device(noise((4, 50)))
    with aclnn_ops.Graph() as graph:
        y = standardize(x, 0, "rms", weight=2)
    to_device(-noise((4, 50)), out=x)
    graph.replay()
    assert (y.numpy() == standardize(-noise((4, 50)), 0, "rms", weight=2)).all()


@once
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"mode": "layer"}, ValueError, "mode is 'layer'; it must be one of 'standard', 'rms'"),
        ({"dim": 3}, np.exceptions.AxisError, "axis 3 is out of bounds"),
        ({"dim": ()}, ValueError, "dim is empty"),
        ({"dim": 0, "axis": 1}, TypeError, "dim was given twice"),
        ({"eps": -1}, ValueError, "eps is -1"),
        ({"eps": 1e39}, ValueError, "overflows float32"),
        ({"weight": noise(3)}, ValueError, r"weight has shape \(3,\).*reduced axes, \(4,\)"),
        ({"bias": noise(4, "f8")}, TypeError, "bias has dtype float64"),
        ({"dtype": "i1"}, TypeError, "dtype is int8"),
    ],
)
def test_mistakes_are_named(target, options, error, message):
    with pytest.raises(error, match=f"standardize: .*{message}"):
        standardize(noise((2, 3, 4)), **options)
